import pytest

import socp_margin as sm
from tests.agreement.richer import by_hand, hospitals

X, y, SITE = hospitals()
RATES = {"north": 0.3, "south": 0.35, "west": 0.4}


@pytest.mark.parametrize(
    "more", [{}, {"l1_ratio": 1.0}, {"signs": [1, 0, -1, 0, 1], "mean_radius": 0.1}]
)
def test_backends_agree_on_the_objective_of_a_richer_problem(more):
    problem = sm.MarginProblem.from_data(X, y, RATES, 0.4, subgroups=SITE, **more)
    comparison = sm.compare(problem, ["native", "spheres", "clarabel", "scs"])
    expected = by_hand(X, y, RATES, 0.4, SITE, **more)[0]
    rows = {row.backend: row for row in comparison.rows}
    assert comparison.agree, str(comparison)
    assert rows["spheres"].status == "unsupported"
    assert rows["native"].status == ("unsupported" if more else "optimal")
    assert rows["clarabel"].objective == pytest.approx(expected, rel=1e-6)
    assert rows["scs"].objective == pytest.approx(expected, rel=1e-4)

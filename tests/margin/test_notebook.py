from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import socp_margin as sm
from socp_margin.conic.calling import Calls
from socp_margin.conic.status import Status
from tests.support import blobs

X, y = blobs()
FRAME = pd.DataFrame(X, columns=["<b>a", "<b>b", "<b>c", "<b>d"])
LABELS = np.where(y, "<b>yes", "<b>no")
SITES = np.where(np.arange(len(y)) % 2, "<b>north", "<b>south")


def solved(rate=0.45, **settings):
    problem = sm.MarginProblem.from_data(FRAME, LABELS, rate, rate, pos_label="<b>yes", **settings)
    return sm.solve(problem)


def test_a_solution_shows_its_rates_and_weights_with_names_as_text():
    solution = solved(subgroups=SITES)
    page = solution._repr_html_()
    assert "<b>" not in page
    assert "<td>class &lt;b&gt;yes, subgroup &lt;b&gt;north</td><td>45%</td>" in page
    assert f"<td>&lt;b&gt;c</td><td>{solution.w[2]:.6g}</td>" in page


def test_only_the_chosen_features_are_listed():
    page = solved(max_features=1)._repr_html_()
    assert "on 1 of 4 features" in page
    assert sum(f"&lt;b&gt;{name}<" in page for name in "abcd") == 1


def test_a_kernel_has_no_weights_to_show():
    assert "<th>weight</th>" not in solved(kernel="rbf")._repr_html_()


# A norm is bounded below, so no solution is unbounded.
@pytest.mark.parametrize("status", [each for each in Status if each != Status.UNBOUNDED])
def test_any_status_is_shown(status):
    found = solved()
    if status not in (Status.OPTIMAL, Status.FEASIBLE):
        found = replace(found, plane=None)
    assert f"<td>{status.value}</td>" in replace(found, status=status)._repr_html_()


@pytest.mark.parametrize(
    "settings", [{}, {"subgroups": SITES}, {"signs": [1, 1, 1, 1]}, {"max_features": 2}]
)
def test_showing_an_infeasible_solution_solves_nothing(settings, monkeypatch):
    solution = solved(0.001, **settings)
    monkeypatch.setattr(Calls, "__init__", lambda *_: pytest.fail("A backend was called."))
    assert "No classifier meets" in solution._repr_html_()
    assert "infeasible" in repr(solution)

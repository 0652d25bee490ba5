"""The rules of agreement, on rows that no two honest backends would give."""

import pytest

from socp_margin.comparison.verdict import Results, Row

BEST = Row("p", "first", "optimal", w_difference=0.0, gap=0.0)


@pytest.mark.parametrize(
    ("gap", "difference", "agree"),
    [(0.0, 9e-7, True), (0.0, 2e-6, False), (5e-7, 2e-3, True), (5e-7, 4e-3, False)],
)
def test_weights_may_differ_only_as_far_as_their_gap_allows(gap, difference, agree):
    results = Results((BEST, Row("p", "second", "optimal", w_difference=difference, gap=gap)), {})
    assert results.agree is agree
    assert (f"second differs in w by {difference:.0e} on p" in results.verdict) is not agree


def test_optimal_and_infeasible_conflict_on_the_same_problem_only():
    results = Results((BEST, Row("p", "second", "infeasible")), {})
    assert not results.agree
    assert results.verdict == "The backends do not agree: p has conflicting answers."
    assert Results((BEST, Row("q", "second", "infeasible")), {}).agree

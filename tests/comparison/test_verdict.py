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


@pytest.mark.parametrize(
    ("status", "worse", "objection"),
    [
        ("optimal", 9e-6, None),
        ("optimal", 2e-5, "differs in the objective by 2e-05"),
        ("optimal", -2e-5, "differs in the objective by 2e-05"),
        ("feasible", 0.5, None),
        ("feasible", -9e-6, None),
        ("feasible", -2e-5, "beats the verified optimum by 2e-05"),
        ("unbounded", None, "conflicting answers"),
    ],
)
def test_programs_agree_on_status_and_objective(status, worse, objection):
    second = Row("p", "second", status, objective_difference=worse, tol=1e-6)
    results = Results((BEST, second), {})
    assert results.agree if objection is None else objection in results.verdict


def test_a_feasible_point_contradicts_only_infeasibility():
    point = Row("p", "second", "feasible")
    assert not Results((Row("p", "first", "infeasible"), point), {}).agree
    assert Results((Row("p", "first", "unbounded"), point), {}).agree


def test_a_long_list_of_objections_is_cut():
    rows = tuple(Row(f"p{k}", "first", "limit") for k in range(50))
    assert Results(rows, {}).verdict.endswith("p4 has no verified answer; and 45 more.")


def test_one_inaccurate_backend_is_no_disagreement():
    rough = Row("p", "third", "inaccurate")
    results = Results((BEST, Row("p", "second", "optimal", w_difference=0.0, gap=0.0), rough), {})
    assert not results.agree
    assert results.verdict == "The verified answers agree, but third ended as inaccurate on p."
    alone = Results((BEST, rough), {})
    assert alone.verdict == "Nothing can be compared: third ended as inaccurate on p."

"""The summary of rows whose times are chosen, against figures worked by hand."""

import pytest

from socp_margin.comparison.summary import summarise, summary_cells
from socp_margin.comparison.verdict import Row

ROWS = [
    Row("p", "a", "optimal", seconds=0.03, solver_seconds=0.01),
    Row("p", "b", "optimal", seconds=0.09),
    Row("q", "a", "infeasible", seconds=0.24, solver_seconds=0.07),
    Row("q", "b", "inaccurate", seconds=0.001, refused=True),
]


def test_shifted_geometric_means():
    a, b = summarise(ROWS, None).values()
    assert a.seconds == pytest.approx((0.04 * 0.25) ** 0.5 - 0.01)
    assert a.solver_seconds == pytest.approx((0.02 * 0.08) ** 0.5 - 0.01)
    assert b.seconds == pytest.approx((0.1 * 2.41) ** 0.5 - 0.01)
    assert b.solver_seconds is None
    assert summarise(ROWS, 60)["b"].seconds == pytest.approx((0.1 * 60.01) ** 0.5 - 0.01)


def test_the_solvers_penalty_is_on_the_solvers_clock():
    rows = [ROWS[0], Row("p", "b", "optimal", seconds=0.09, solver_seconds=0.03), *ROWS[2:]]
    assert summarise(rows, None)["b"].solver_seconds == pytest.approx((0.04 * 0.71) ** 0.5 - 0.01)


def test_a_quick_wrong_answer_wins_nothing():
    summary = summarise(ROWS, None)
    assert (summary["a"].ratios, summary["b"].ratios) == ((1, 1), (pytest.approx(3), None))
    assert summary_cells(summary)[2] == ["b", "50%", "1", "0.4809", "5.3×", "-", "0%", "0%", "50%"]


def test_declining_a_problem_costs_no_time():
    rows = [
        Row("plain", "quick", "optimal", seconds=0.001),
        Row("plain", "general", "optimal", seconds=0.056),
        Row("plain", "absent", "unsupported"),
        Row("l1", "quick", "unsupported"),
        Row("l1", "general", "optimal", seconds=3.0),
        Row("l1", "absent", "unsupported"),
    ]
    summary = summarise(rows, time_limit=60)
    quick, general, _ = summary.values()
    assert (quick.seconds, general.seconds) == pytest.approx((0.001, 0.056))
    assert (quick.declined, quick.verified, quick.ratios, quick.profile) == (1, 1, (1, None), (1,))
    assert general.profile == pytest.approx((56,))
    assert summary_cells(summary)[2][:6] == ["general", "0", "100%", "0", "0.0560", "56.0×"]


def test_backends_that_share_no_problem_have_no_times():
    rows = [
        Row("p", "a", "optimal", seconds=1.0),
        Row("p", "b", "unsupported"),
        Row("q", "a", "unsupported"),
        Row("q", "b", "optimal", seconds=2.0),
    ]
    assert summary_cells(summarise(rows, None))[1] == ["a", "1", "100%", "0", *"------"]

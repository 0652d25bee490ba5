"""Integer programs, where a solver's word is reported and never taken for a proof."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.comparison.verdict import Results, Row
from socp_margin.conic import Affine, Cone, Linear, registry

DISC = Cone("disc", Affine({}, 3.5), Affine({"x": np.eye(2)}))
# The sum lies between 0.6 and 0.9, where no whole number does.
GAP = Linear("gap", Affine({"x": [[2, 2], [-2, -2]]}, [-1.2, 1.8]))


def knapsack(*blocks):
    """Maximise 5x + 4y with 6x + 4y ≤ 24, x + 2y ≤ 6 and x, y ≥ 0: 20 at (4, 0), or 21 if relaxed.

    Within ``DISC`` it is 19, at (3, 1).
    """
    limits = Linear("limits", Affine({"x": [[-6, -4], [-1, -2], [1, 0], [0, 1]]}, [24, 6, 0, 0]))
    return sm.ConicProgram(
        {"x": 2}, Affine({"x": [5, 4]}), [limits, *blocks], maximise=True, integers={"x": True}
    )


@pytest.fixture(scope="module")
def comparison():
    return sm.compare({"knapsack": knapsack(), "none": knapsack(GAP)})


def test_integer_solvers_agree_without_being_verified(comparison):
    assert comparison.agree
    assert comparison.verdict == (
        "Both backends agree. On knapsack, none, the answer is a solver's claim, not verified."
    )
    assert [(row.backend, row.status, row.claim, row.refused) for row in comparison.rows] == [
        ("highs", "feasible", "optimal", False),
        ("scip", "feasible", "optimal", False),
        ("highs", "unverified", "infeasible", False),
        ("scip", "unverified", "infeasible", False),
    ]
    for row in comparison.rows[:2]:
        assert (row.objective, row.bound) == pytest.approx((20, 20))
        assert row.objective_difference == 0
    for standing in comparison.summary.values():
        assert (standing.verified, standing.claimed) == (0, 1)
        assert standing.seconds > 0


def test_the_files_say_what_is_not_verified(comparison, tmp_path):
    for suffix in ("txt", "md", "json", "csv"):
        comparison.write(tmp_path / f"c.{suffix}")
    for suffix in ("txt", "md"):
        assert "own, and are not verified" in (tmp_path / f"c.{suffix}").read_text()
    assert json.loads((tmp_path / "c.json").read_text())["rows"][0]["bound"] == pytest.approx(20)
    first = next(csv.DictReader((tmp_path / "c.csv").read_text().splitlines()))
    assert (first["claim"], first["summary_claimed"]) == ("optimal", "1.0")


def test_a_long_report_marks_the_claimed_answers(comparison):
    copies = [replace(row, problem=f"{row.problem} again") for row in comparison.rows]
    text = repr(sm.Comparison((*comparison.rows, *copies), {}))
    assert "20 (claimed)" in text
    assert "infeasible (claimed)" in text


def test_the_default_backends_are_those_that_take_the_program():
    (row,) = sm.compare(knapsack(DISC)).rows
    assert (row.backend, row.objective) == ("scip", pytest.approx(19))


def test_without_scip_its_row_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(registry._INTEGER, "scip", "absent_package:Backend")
    comparison = sm.compare(knapsack(DISC))
    (row,) = comparison.rows
    assert (row.backend, row.status, "pip install" in row.note) == ("scip", "unavailable", True)
    assert not comparison.agree


def test_a_continuous_backend_that_is_named_abstains():
    comparison = sm.compare(knapsack(), ["clarabel", "highs"])
    assert comparison.agree
    assert comparison.rows[0].status == "unsupported"
    assert "integer variables" in comparison.rows[0].note


def test_the_command_reads_an_integer_file(run):
    sm.export(knapsack(), "knapsack.cbf")
    assert run("compare knapsack.cbf -o c.json")[0] == 0
    rows = json.loads(Path("c.json").read_text())["rows"]
    assert {row["backend"]: row["objective"] for row in rows} == {"highs": 20, "scip": 20}


def test_max_features_is_verified_on_native_and_claimed_on_scip():
    # Each feature alone gives t = 2/(mean − 2), so the second is the best, at 0.5.
    sides = sm.Moments([3, 6, 4], np.eye(3)), sm.Moments([0, 0, 0], np.eye(3))
    comparison = sm.compare(sm.MarginProblem(*sides, max_fnr=0.5, max_fpr=0.5, max_features=1))
    assert comparison.verdict == "Both backends agree."
    native, scip = comparison.rows
    assert (native.backend, native.status, native.bound) == ("native", "optimal", None)
    assert (scip.backend, scip.status, scip.claim) == ("scip", "feasible", "optimal")
    assert (native.objective, scip.objective, scip.bound) == pytest.approx([0.5] * 3, rel=1e-5)


def point(claim, worse=0.0, backend="second"):
    return Row(
        "p", backend, "feasible", objective_difference=worse, tol=1e-6, claim=claim, integer=True
    )


def no_point(claim):
    return Row("p", "second", "unverified", claim=claim, integer=True)


@pytest.mark.parametrize(
    ("second", "objection"),
    [
        (point("optimal", 9e-6), None),
        (point("optimal", 2e-5), "second claims is beaten by 2e-05"),
        (point("optimal", -2e-5), "first claims is beaten by 2e-05"),
        (point("limit", 0.5), None),
        (point("limit", -0.5), "first claims is beaten by 5e-01"),
        (replace(point("limit", -0.5), status="limit", t=1.0), "first claims is beaten"),
        (no_point("infeasible"), "claimed to be infeasible"),
        (no_point("unbounded"), "conflicting answers"),
    ],
)
def test_a_checked_point_refutes_a_claim(second, objection):
    results = Results((point("optimal", backend="first"), second), {})
    assert results.agree is (objection is None)
    assert (objection or "not verified") in results.verdict


def test_points_found_at_a_limit_settle_nothing():
    results = Results((point("limit", backend="first"), point("limit")), {})
    assert not results.agree
    assert results.verdict == "Nothing can be compared: no backend finished p."

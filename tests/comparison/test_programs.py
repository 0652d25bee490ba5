"""Programs beside problems, settings, repeats, and the reports of many."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.comparison import running
from socp_margin.conic import Affine, Backend, Cone, Linear, RawResult, Termination
from socp_margin.geometry import shapes
from tests.conic.direct import Clarabel, Scs
from tests.faulty import Pessimist, Tilted
from tests.support import line_problem

ABOVE, BELOW = Linear("above", Affine({"x": 1}, -1)), Linear("below", Affine({"x": -1}))
UNBOUNDED = sm.ConicProgram({"x": None}, Affine({"x": -1}), [ABOVE])
INFEASIBLE = UNBOUNDED.with_blocks(BELOW)


def disc(radius=5):
    """The most of 3x + 4y on a disc, which is five times its radius."""
    cone = Cone("disc", Affine({}, radius), Affine({"p": np.eye(2)}))
    return sm.ConicProgram({"p": 2}, Affine({"p": [3, 4]}), [cone], maximise=True)


class Timid(Clarabel):
    """Gives a point halfway to the optimum, and no duals."""

    def solve(self, program, options):
        raw = super().solve(program, options)
        return replace(raw, values={k: v / 2 for k, v in raw.values.items()}, duals={})


class Listening(Clarabel):
    def __init__(self, failing=()):
        self.heard, self.failing = [], failing

    def solve(self, program, options):
        self.heard.append((program, options))
        if len(self.heard) in self.failing:
            return RawResult(Termination.LIMIT)
        return replace(super().solve(program, options), solver_seconds=1e-6)


def test_problems_and_programs_together():
    given = [disc(), line_problem(), INFEASIBLE, UNBOUNDED]
    comparison = sm.compare(given, [Clarabel(), Scs(), "auto"])
    assert comparison.verdict.startswith("All 3 backends agree")
    assert [(row.problem, row.status, row.objective) for row in comparison.rows[::3]] == [
        ("program 1", "optimal", pytest.approx(25)),
        ("problem 2", "optimal", pytest.approx(2)),
        ("program 3", "infeasible", None),
        ("program 4", "unbounded", None),
    ]
    assert [(s.verified, s.refused) for s in comparison.summary.values()] == [(1, 0)] * 3


def test_a_feasible_point_and_a_missing_solver_abstain():
    comparison = sm.compare(disc(), [Clarabel(), Timid(), "cvxpy:ABSENT", "native"])
    statuses = [row.status for row in comparison.rows]
    assert statuses == ["optimal", "feasible", "unavailable", "unsupported"]
    assert comparison.agree
    assert comparison.rows[1].objective_difference == pytest.approx(0.5)
    assert not any(row.refused for row in comparison.rows)
    assert [each.attempted for each in comparison.summary.values()] == [1, 1, 0, 0]
    assert repr(comparison.summary).count("not run") == 2


def test_refused_claims_are_counted(problem):
    summary = sm.compare([disc(), INFEASIBLE, problem], [Pessimist(), Tilted()]).summary
    assert (summary["Pessimist"].verified, summary["Pessimist"].refused) == (0, 3)
    assert summary["Tilted"].refused == 1


def test_a_widest_margin_of_zero_is_a_claim_of_infeasibility():
    overlapping = line_problem().with_rates(0.01, 0.01)
    for row in sm.compare(overlapping, ["native", "clarabel", "scs"]).rows:
        assert (row.status, row.claim, row.refused) == ("infeasible", "infeasible", False)


def test_a_classifier_claimed_for_an_infeasible_problem_is_refused():
    class Optimist(Backend):
        conditioning = "never"

        def solve(self, program, options):
            return RawResult(Termination.CONVERGED, {"w": np.ones(1)})

    (row,) = sm.compare(line_problem().with_rates(0.01, 0.01), Optimist()).rows
    assert (row.claim, row.refused) == ("optimal", True)


def test_a_claim_is_refused_even_if_a_retry_is_verified():
    class Hasty(Listening):
        def solve(self, program, options):
            raw = super().solve(program, options)
            return RawResult(Termination.INFEASIBLE) if len(self.heard) == 2 else raw

    (row,) = sm.compare(disc(), Hasty()).rows
    assert (row.claim, row.refused, row.status) == ("infeasible", True, "optimal")


def test_one_backend_under_several_settings(problem):
    backends = {"scs": [{}, {"max_iters": 1}], "Brief": {"backend": "ecos", "max_iter": 1}}
    comparison = sm.compare(problem, backends)
    assert [(row.backend, row.status == "optimal") for row in comparison.rows] == [
        ("scs", True),
        ("scs (max_iters=1)", False),
        ("Brief", False),
    ]
    assert "Brief is ecos with max_iter=1." in str(comparison)
    assert {"scs", "ecos"} <= comparison.versions.keys()


def test_a_backends_own_limits_override_the_shared_ones():
    first, second = Listening(), Listening()
    comparison = sm.compare(disc(), {first: {"tol": 1e-4, "x": 1}, second: None}, tol=1e-6)
    assert list(comparison.summary) == ["Listening", "Listening 2"]
    heard = [(each.heard[-1][1].tol, each.heard[-1][1].extra) for each in (first, second)]
    assert heard == [(1e-4, {"x": 1}), (1e-6, {})]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"repeats": 0}, "repeats must"),
        ({"backends": {"scs": 500}}, "options of 'scs'"),
        ({"backends": {"scs": {"tol": 2}}}, "tol must"),
        ({"backends": {"quick": {"max_iters": 5}}}, "Unknown backend 'quick'"),
        ({"backends": {"scs": {"max_itres": 5}}}, "max_itres"),
        ({"backends": [3]}, "backend must"),
        ({"problem": "a.cbf"}, "read_program"),
        ({"problem": []}, "nothing to compare"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.compare(**{"problem": disc(), "backends": ["scs"]} | arguments)


def test_the_parts_of_the_time_add_up():
    (row,) = sm.compare(disc(), Listening()).rows
    parts = row.solver_seconds, row.modelling_seconds, row.checking_seconds
    assert parts[0] == 1e-6
    assert min(parts) > 0
    assert sum(parts) == pytest.approx(row.seconds)


def test_one_bad_repeat_is_not_hidden():
    # A solve tries once more after a limit of the solver's own, so the bad repeat is two calls.
    assert sm.compare(disc(), Listening(failing=[3, 4]), repeats=3).rows[0].status == "limit"


def test_no_run_profits_from_another(problem, monkeypatch):
    backend, program = Listening(), replace(disc(), maximise=False)
    sm.compare(program, backend, repeats=3)
    assert len({id(program), *(id(seen) for seen, _ in backend.heard[1:])}) == 4

    sm.solve(problem)
    formed, gram = [], shapes.gram
    monkeypatch.setattr(shapes, "gram", lambda root: formed.append(len(root)) or gram(root))
    sm.compare([problem, problem.program], "native", repeats=3)
    assert formed.count(30) == 2 * 2 * 3  # each class, of each problem, in each run


def test_a_long_run_shows_progress(monkeypatch, capsys):
    lines = running.lines
    monkeypatch.setattr(running, "lines", lambda work: lines(work, quiet=0))
    sm.compare(disc(), Clarabel(), repeats=2)
    assert capsys.readouterr().err == "Solving: 50%\nSolving: 100%\n"


def test_fifty_problems_take_a_line_each(tmp_path):
    programs = {f"<r{r}>": disc(r) for r in range(1, 51)}
    comparison = sm.compare(programs, [Clarabel(), "native", Timid()])
    lines = str(comparison).splitlines()
    assert len(lines) < 75
    assert lines[2] == "Summary of 50 problems"
    assert ["<r50>", "250"] in [line.split()[:2] for line in lines]
    for suffix in ("html", "md", "json", "csv"):
        comparison.write(tmp_path / f"out.{suffix}")
    for page in (tmp_path / "out.html").read_text("utf-8"), comparison._repr_html_():
        assert "<r1>" not in page
        assert page.index("Summary") < page.index("&lt;r1&gt;") < page.index("GiB")
    content = json.loads((tmp_path / "out.json").read_text("utf-8"))
    assert [each["verified"] for each in content["summary"]] == [1, 0, 0]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines()))
    assert (len(rows), rows[0]["ratio"], rows[0]["hardware"]) == (150, "1.0", content["hardware"])


def test_like_notes_are_given_once():
    discs = [disc(radius) for radius in (1, 10, 100, 1000, 10_000)]
    comparison = sm.compare(discs, "scs", max_iter=1)
    assert len({row.note for row in comparison.rows}) > 1
    assert str(comparison).count("stopped without a verified answer") == 1

"""Run one backend on one problem, and note what it claimed and where the time went."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from socp_margin._util.uncached import uncached
from socp_margin.comparison.setup import Entry, Problem
from socp_margin.comparison.verdict import UNAVAILABLE, UNSUPPORTED, VERIFIED, Outcome, Row
from socp_margin.conic import Backend, ConicProgram, RawResult, Termination
from socp_margin.conic.calling import Calls, SolveArguments, UnsupportedError
from socp_margin.conic.registry import NotInstalledError
from socp_margin.conic.solving import solve_program
from socp_margin.conic.status import Status
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem, conditions_of
from socp_margin.margin.solve.distance import solve_problem
from socp_margin.moments.moments import Moments
from socp_margin.solving import choose


class _Attempt(NamedTuple):
    """One call of a backend: what it claimed, and what it was asked."""

    claim: str
    tol: float
    variables: Collection[str]
    has_objective: bool


class _Watched(Calls):
    """Calls that keep each attempt, and the time spent inside the backend."""

    def __init__(self, backend: Backend, name: str, arguments: SolveArguments) -> None:
        super().__init__(backend, name, arguments)
        self.attempts: list[_Attempt] = []
        self.backend_seconds = 0.0

    def solve(self, program: ConicProgram, tol: float) -> RawResult:
        started = time.perf_counter()
        raw = super().solve(program, tol)
        self.backend_seconds += time.perf_counter() - started
        converged = raw.termination == Termination.CONVERGED
        claim = str(Status.OPTIMAL if converged else raw.termination)
        self.attempts.append(_Attempt(claim, tol, program.variables, bool(program.objective.terms)))
        return raw


def warm_up(entry: Entry, kinds: set[bool]) -> tuple[str, ...]:
    """Make a backend's first calls, which import what it needs, and return its ``packages``.

    ``kinds`` holds True if programs are to come, and False if problems are. A misspelt name or
    option raises here, before any time is spent.
    """
    tiny = MarginProblem(Moments([3], [[1]]), Moments([0], [[1]]), 0.5, 0.5)
    arguments, packages = SolveArguments(None, None, None, entry.arguments.extra), list[str]()
    for problem in (tiny.program if kind else tiny for kind in sorted(kinds)):
        try:
            backend, _ = choose(problem, entry.backend)
        except NotInstalledError:
            return ()
        packages += backend.packages
        try:
            _solved("", problem, _Watched(backend, entry.label, arguments))
        except Exception as error:  # any other fault will be a row
            if arguments.extra and type(error) is InputError:
                raise
    return tuple(packages)


def measure(name: str, problem: Problem, entry: Entry) -> Outcome:
    """Solve from empty caches. A backend's refusal, absence or failure is a row like any other."""
    problem = uncached(problem)
    try:
        backend, _ = choose(problem, entry.backend)
        return _solved(name, problem, _Watched(backend, entry.label, entry.arguments))
    except UnsupportedError as error:
        status, note = UNSUPPORTED, str(error)
    except NotInstalledError as error:
        status, note = UNAVAILABLE, str(error)
    except Exception as error:
        status, note = Status.FAILED.value, f"{entry.label}: {error!r}"
    return Outcome(Row(name, entry.label, status, note=note))


def typical(repeats: Sequence[Outcome]) -> Outcome:
    """The run of median time: among those without a verified answer, if there are any."""
    runs = [each for each in repeats if each.row.status not in VERIFIED] or repeats
    return sorted(runs, key=lambda each: each.row.seconds or 0.0)[(len(runs) - 1) // 2]


def _solved(name: str, problem: Problem, calls: _Watched) -> Outcome:
    row, plane, sign = Row(name, calls.name, ""), None, 1.0
    if isinstance(problem, ConicProgram):
        answer = solve_program(problem, calls)
        status, message, seconds = answer.status, answer.message, answer.seconds
        sign = -1.0 if problem.maximise else 1.0
        row = replace(
            row,
            objective=_finite(answer.objective),
            violation=_finite(max(answer.residuals.values(), default=None)),
            gap=_finite(answer.gap),
            tol=calls.attempts[0].tol,
        )
    else:
        solution = solve_problem(problem, calls)
        status, seconds = solution.status, solution.seconds
        message = "" if status in VERIFIED else solution.message  # advice would take more solves
        row = replace(row, tol=calls.arguments.tol or calls.backend.default_tol)
        if solution.gap is not None:
            conditions = conditions_of(problem)
            if not (conditions.l1_ratio or conditions.blocks):  # or else many w may be as good
                plane = solution.w, solution.b
            row = replace(row, t=solution.t, objective=solution.objective)
            row = replace(row, violation=solution.violation, gap=solution.gap)
    solver = calls.solver_seconds
    claim, refused = _first_claim(problem, calls.attempts, status)
    row = replace(
        row,
        status=status.value,
        note="" if status in VERIFIED else message,
        iterations=calls.iterations,
        claim=claim,
        refused=refused,
        seconds=seconds,
        solver_seconds=solver,
        modelling_seconds=None if solver is None else max(calls.backend_seconds - solver, 0.0),
        checking_seconds=seconds - calls.backend_seconds,
    )
    return Outcome(row, plane, sign)


def _first_claim(problem: Problem, attempts: list[_Attempt], status: Status) -> tuple[str, bool]:
    """What the solver first said of the problem, and whether the check refused it."""
    first, *later = attempts
    claim = first.claim
    if claim == Status.UNBOUNDED and later and first.has_objective and not later[0].has_objective:
        return claim, False  # the ray passed, and the later calls seek a point for it to start from
    # A margin problem may be posed without t, as the widest margin. That form is always feasible,
    # and its optimum of zero is the solver's way to say that no classifier exists.
    widest = isinstance(problem, MarginProblem) and conditions_of(problem).geometric
    widest = widest and "t" not in first.variables
    if widest and (claim, status) == (Status.OPTIMAL, Status.INFEASIBLE):
        claim = status.value
    upheld = status == claim or (claim, status) == (Status.OPTIMAL, Status.FEASIBLE)
    return claim, claim in VERIFIED and (bool(later) or not upheld)


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None

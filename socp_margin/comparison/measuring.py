"""Run one backend on one problem, and note what it claimed and where the time went."""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from socp_margin._util.uncached import uncached
from socp_margin.comparison.setup import Entry, Problem, has_integers
from socp_margin.comparison.verdict import (
    UNAVAILABLE,
    UNSUPPORTED,
    VERIFIED,
    Outcome,
    Row,
    answer_of,
    is_claimed,
)
from socp_margin.conic import Affine, Backend, Cone, ConicProgram, Linear, RawResult, Termination
from socp_margin.conic.calling import Calls, SolveArguments, UnsupportedError
from socp_margin.conic.registry import NotInstalledError
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.status import Status
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solving import solve_problem
from socp_margin.models.base import Reading
from socp_margin.models.reading import is_model, read_model
from socp_margin.models.solving import solve_reading
from socp_margin.moments.moments import Moments
from socp_margin.solving import choose

_Solvable: TypeAlias = MarginProblem | ConicProgram | Reading


class _RecordedCall(NamedTuple):
    """One call of a backend: what it claimed, and what it was asked."""

    claim: str
    tol: float
    variables: Collection[str]
    has_objective: bool


class _RecordingCalls(Calls):
    """Calls that keep each attempt, and the time spent inside the backend."""

    def __init__(self, backend: Backend, name: str, arguments: SolveArguments) -> None:
        super().__init__(backend, name, arguments)
        self.attempts: list[_RecordedCall] = []
        self.backend_seconds = 0.0

    def solve(self, program: ConicProgram, tol: float, **hints: Any) -> RawResult:
        started = time.perf_counter()
        raw = super().solve(program, tol, **hints)
        self.backend_seconds += time.perf_counter() - started
        converged = raw.termination == Termination.CONVERGED
        claim = str(Status.OPTIMAL if converged else raw.termination)
        has_objective = bool(program.objective.terms) or program.squares is not None
        self.attempts.append(_RecordedCall(claim, tol, program.variables, has_objective))
        return raw


def warm_up(entry: Entry, tiny_problems: Iterable[Problem]) -> tuple[str, ...]:
    """Make a backend's first calls, which import what it needs, and return its ``packages``.

    A misspelt name or option raises here, before any time is spent.
    """
    arguments = replace(entry.arguments, tol=None, max_iter=None, time_limit=None)
    packages: list[str] = []
    for problem in tiny_problems:
        try:
            backend, _ = choose(problem, entry.backend)
        except NotInstalledError:
            return ()
        packages += backend.packages
        try:
            _solve("", problem, _RecordingCalls(backend, entry.label, arguments))
        except Exception as error:
            # Only a bad option raises. Any other fault will show as a row of the comparison.
            if arguments.extra and type(error) is InputError:
                raise
    return tuple(packages)


def tiny_problems_like(problems: Collection[Problem]) -> list[Problem]:
    """A tiny problem of each kind that is to come."""
    tiny = MarginProblem(Moments([3], [[1]]), Moments([0], [[1]]), max_fnr=0.5, max_fpr=0.5)
    is_program = [not isinstance(problem, MarginProblem) for problem in problems]
    alike: list[Problem] = []
    if not all(is_program):
        alike.append(tiny)
    if any(is_program):
        alike.append(tiny.program)
    if any(map(has_integers, problems)):
        n = Affine({"n": 1.0})
        floor = Linear("floor", Affine({"n": 1.0}, -0.5))
        linear = ConicProgram({"n": None}, n, [floor], integers={"n": True})
        alike += [linear, linear.with_blocks(Cone("ceiling", Affine({}, 2.0), n))]
    return alike


def measure(name: str, problem: Problem, entry: Entry) -> Outcome:
    """Solve from empty caches. A backend's refusal, absence or failure is a row like any other."""
    fresh = read_model(problem) if is_model(problem) else uncached(problem)
    try:
        backend, _ = choose(fresh.program if isinstance(fresh, Reading) else fresh, entry.backend)
        return _solve(name, fresh, _RecordingCalls(backend, entry.label, entry.arguments))
    except UnsupportedError as error:
        row = Row(name, entry.label, UNSUPPORTED, note=str(error))
    except NotInstalledError as error:
        row = Row(name, entry.label, UNAVAILABLE, note=str(error))
    except Exception as error:
        row = Row(name, entry.label, Status.FAILED.value, note=f"{entry.label}: {error!r}")
    return Outcome(row)


def median_run(repeats: Sequence[Outcome]) -> Outcome:
    """The run of median time: among those without an answer, if there are any."""
    runs = [run for run in repeats if not answer_of(run.row)] or repeats
    by_time = sorted(runs, key=lambda run: run.row.seconds or 0.0)
    return by_time[(len(by_time) - 1) // 2]


def _solve(name: str, problem: _Solvable, calls: _RecordingCalls) -> Outcome:
    """The answer's figures, with what the solver claimed and where the time went."""
    if isinstance(problem, Reading):
        outcome = _program_outcome(name, solve_reading(problem, calls), calls)
    elif isinstance(problem, ConicProgram):
        outcome = _program_outcome(name, solve_program(problem, calls), calls)
    else:
        outcome = _solve_margin_problem(name, problem, calls)
    row = outcome.row
    claim, refused = _first_claim(problem, calls.attempts, Status(row.status))
    if row.integer:
        # An integer solver may be called again for other reasons than a claim that was refused.
        claim = row.claim or claim
        refused = claim in VERIFIED and claim != answer_of(replace(row, claim=claim))
    modelling_seconds = None
    if calls.solver_seconds is not None:
        modelling_seconds = max(calls.backend_seconds - calls.solver_seconds, 0.0)
    row = replace(
        row,
        note="" if is_claimed(row) else row.note,
        iterations=calls.iterations,
        claim=claim,
        refused=refused,
        solver_seconds=calls.solver_seconds,
        modelling_seconds=modelling_seconds,
    )
    return outcome._replace(row=row)


def _program_outcome(name: str, solution: ProgramSolution, calls: _RecordingCalls) -> Outcome:
    row = replace(
        _row_of(name, solution, calls),
        objective=_finite(solution.objective),
        violation=_finite(max(solution.residuals.values(), default=None)),
        gap=_finite(solution.gap),
        tol=calls.attempts[0].tol,
        integer=solution.program.has_integers,
    )
    return Outcome(row, sign=-1.0 if solution.program.maximise else 1.0)


def _solve_margin_problem(name: str, problem: MarginProblem, calls: _RecordingCalls) -> Outcome:
    solution = solve_problem(problem, calls)
    tol = calls.arguments.tol or calls.backend.default_tol
    row = replace(_row_of(name, solution, calls), tol=tol, integer=problem.conditions.has_integers)
    if solution.gap is None and not (row.integer and solution.status == Status.FEASIBLE):
        return Outcome(row)
    row = replace(
        row,
        t=solution.t,
        objective=solution.objective,
        violation=solution.violation,
        # An integer solver gives no proof, which leaves only the trivial gap of 1.
        gap=None if row.integer and solution.gap == 1 else solution.gap,
    )
    if problem.conditions.l1_ratio or problem.conditions.blocks or row.integer:
        return Outcome(row)  # Many w may be as good, so only the objective is compared.
    return Outcome(row, plane=(solution.w, solution.b))


def _row_of(name: str, solution: Solution | ProgramSolution, calls: _RecordingCalls) -> Row:
    """The fields that both kinds of solution have."""
    return Row(
        problem=name,
        backend=calls.name,
        status=solution.status.value,
        # The message of an infeasible solution is not read, because its advice takes more solves.
        note="" if solution.status in VERIFIED else solution.message,
        seconds=solution.seconds,
        checking_seconds=solution.seconds - calls.backend_seconds,
        claim=solution.claim,
        bound=_finite(solution.bound),
    )


def _first_claim(
    problem: _Solvable, attempts: list[_RecordedCall], status: Status
) -> tuple[str, bool]:
    """What the solver first said of the problem, and whether the check refused it."""
    first, *later = attempts
    claim = first.claim
    if claim == Status.UNBOUNDED and later and first.has_objective and not later[0].has_objective:
        # The ray passed the check, and the later calls seek a point for it to start from.
        return claim, False
    # A margin problem may be posed without t, as the widest margin. That form is always feasible,
    # and its optimum of zero is the solver's way to say that no classifier exists.
    posed_without_t = (
        isinstance(problem, MarginProblem)
        and problem.conditions.is_plain_distance
        and "t" not in first.variables
    )
    if posed_without_t and claim == Status.OPTIMAL and status == Status.INFEASIBLE:
        claim = status.value
    upheld = status == claim or (claim == Status.OPTIMAL and status == Status.FEASIBLE)
    was_retried = bool(later)
    return claim, claim in VERIFIED and (was_retried or not upheld)


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None

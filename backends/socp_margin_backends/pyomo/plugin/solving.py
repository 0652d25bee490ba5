"""Solve a parsed model through the check that judges every conic program."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from pyomo.contrib.solver.common.results import TerminationCondition

from socp_margin._util.types import Array, is_count, is_number
from socp_margin.conic import Termination
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.check import errors_of
from socp_margin.conic.retrying import retry
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status
from socp_margin_backends import clarabel_options
from socp_margin_backends.direct_clarabel import DirectClarabel
from socp_margin_backends.pyomo.reader.formulation import EPIGRAPH, Formulation
from socp_margin_backends.pyomo.reader.model import ParsedModel

OPTIMAL = TerminationCondition.convergenceCriteriaSatisfied

_VERIFIED = {
    Status.OPTIMAL: OPTIMAL,
    Status.INFEASIBLE: TerminationCondition.provenInfeasible,
    Status.UNBOUNDED: TerminationCondition.unbounded,
}
_CLAIMS = {
    Termination.CONVERGED: OPTIMAL,
    Termination.INFEASIBLE: TerminationCondition.provenInfeasible,
    Termination.UNBOUNDED: TerminationCondition.unbounded,
    Termination.LIMIT: TerminationCondition.iterationLimit,
    Termination.FAILED: TerminationCondition.error,
}

# A rotated cone is balanced again if it is off by more than these factors. A verified answer is
# doubted only when it is far off, while an unverified one has nothing to lose.
_IMBALANCE_IF_VERIFIED = 30.0
_IMBALANCE_IF_UNVERIFIED = 3.0
# Below this size, the check measures the objective's error absolutely.
_SMALL_OBJECTIVE = 1e-3
# Whoever loosens Clarabel's tolerances loosens the check too, or no answer could pass it. The check
# allows this multiple of the loosest tolerance, up to a limit at which it still means something.
_CHECK_PER_TOLERANCE = 100
_LOOSEST_CHECK = 0.1
# A time limit must be positive, so one that has run out is passed on as this many seconds.
_NO_TIME_LEFT = 1e-12


class _Stage(NamedTuple):
    """One way to pose a model with rotated cones, and the most balances to try it under."""

    balances: int
    conditioning: Literal["never", "always"] = "never"
    in_units_of_point: bool = False


_STAGES = (
    _Stage(balances=2),
    _Stage(balances=3, in_units_of_point=True),
    _Stage(balances=2, conditioning="always"),
    _Stage(balances=3, in_units_of_point=True),
)


class _BalancedSolve(NamedTuple):
    """The solution under one balance. It is ``final`` if it is verified and was well balanced."""

    number: int
    solution: ProgramSolution
    final: bool


@dataclass(frozen=True)
class ModelAnswer:
    """The outcome of a solve, in the model's terms.

    A multiplier is the objective's rate of change with a constraint's or variable's bound.
    """

    condition: Any
    clarabel_status: str
    iterations: int
    seconds: float
    log: str
    values: Mapping[Any, float] | None = None
    multipliers: Mapping[Any, float] = field(default_factory=dict)
    objective: float | None = None
    bound: float | None = None


def solve_checked(parsed: ParsedModel, options: Mapping[str, Any]) -> ModelAnswer:
    """Solve, with ``options`` under Clarabel's own names, and claim only what is verified."""
    formulation = Formulation(parsed)
    backend = DirectClarabel(EPIGRAPH)
    calls = Calls(backend, "Clarabel", _arguments(options))
    tol = calls.arguments.tol or backend.default_tol
    solution = _best_solution(formulation, backend, calls, tol)
    condition, status = _condition(solution, formulation, calls, tol)
    answer = ModelAnswer(
        condition=condition,
        clarabel_status=status,
        iterations=calls.iterations or 0,
        seconds=calls.solver_seconds or 0.0,
        log=backend.log,
    )
    if condition not in (OPTIMAL, TerminationCondition.unknown):
        return answer

    x = solution.values["x"]
    least = solution.objective - tol * max(abs(solution.objective), _SMALL_OBJECTIVE)
    return replace(
        answer,
        values=formulation.values(x),
        multipliers=_multipliers(formulation, StandardForm.of(solution.program), x, solution.duals),
        objective=parsed.sense * solution.objective,
        bound=parsed.sense * least if condition == OPTIMAL else None,
    )


def solve_once(parsed: ParsedModel, options: Mapping[str, Any]) -> ModelAnswer:
    """Clarabel's own claim with its point or ray, for a caller that checks and retries itself."""
    formulation = Formulation(parsed)
    backend = DirectClarabel(EPIGRAPH)
    program = formulation.program()
    raw = Calls(backend, "Clarabel", _arguments(options)).solve(program, backend.default_tol)
    form = StandardForm.of(program)
    x = form.point(raw.values)
    return ModelAnswer(
        condition=_CLAIMS[raw.termination],
        clarabel_status=raw.solver_status,
        iterations=raw.iterations or 0,
        seconds=raw.solver_seconds or 0.0,
        log=backend.log,
        values=None if x is None else formulation.values(x),
        multipliers={} if x is None else _multipliers(formulation, form, x, raw.duals),
    )


def _best_solution(
    formulation: Formulation, backend: DirectClarabel, calls: Calls, tol: float
) -> ProgramSolution:
    """The best solution over a few balances of the rotated cones."""
    if not formulation.has_rotated_cones:
        return solve_program(formulation.program(), calls)

    def merit(attempt: _BalancedSolve) -> tuple[bool, bool, int]:
        # A later attempt wins a tie, because its cones are better balanced.
        return (
            _is_verified(attempt.solution, formulation, tol),
            _is_feasible(attempt.solution, formulation, tol),
            attempt.number,
        )

    best = retry(
        _balanced_solves(formulation, backend, calls, tol),
        accept=lambda attempt: attempt.final,
        merit=merit,
        give_up=lambda _: calls.exhausted,
    )
    return best.solution


def _balanced_solves(
    formulation: Formulation, backend: DirectClarabel, calls: Calls, tol: float
) -> Iterator[_BalancedSolve]:
    """Solve in each stage for as long as an answer suggests a better balance or better units."""
    numbers = itertools.count()
    x: Any = None  # This is the latest point that Clarabel gave.
    for stage in _STAGES:
        if stage.in_units_of_point and x is None:
            continue
        backend.conditioning = stage.conditioning
        for _ in range(stage.balances):
            backend.units = formulation.units(x) if stage.in_units_of_point else None
            solution = solve_program(formulation.program(), calls)
            x = solution.values.get("x", x)

            verified = _is_verified(solution, formulation, tol)
            if verified:
                # In an unbalanced cone, large multipliers that cancel can hide an error.
                go_on = solution.status == Status.OPTIMAL and formulation.rebalance(
                    x, _IMBALANCE_IF_VERIFIED, objective=False
                )
            elif solution.values:
                rebalanced = formulation.rebalance(x, _IMBALANCE_IF_UNVERIFIED)
                go_on = rebalanced or stage.in_units_of_point
            else:
                go_on = backend.ray is not None and formulation.rebalance_along(backend.ray)
            yield _BalancedSolve(next(numbers), solution, final=verified and not go_on)
            if not go_on:
                break


def _condition(
    solution: ProgramSolution, formulation: Formulation, calls: Calls, tol: float
) -> tuple[Any, str]:
    """Pyomo's termination condition, and Clarabel's status. ``unknown`` is a feasible point."""
    status = solution.solver_status
    if _is_verified(solution, formulation, tol):
        return _VERIFIED[solution.status], status
    if solution.status == Status.LIMIT or calls.exhausted:
        if status == "MaxTime" or calls.seconds >= (calls.arguments.time_limit or math.inf):
            return TerminationCondition.maxTimeLimit, "MaxTime"
        return TerminationCondition.iterationLimit, "MaxIterations"
    status = f"{status}, and no answer passed the check"
    if _is_feasible(solution, formulation, tol):
        return TerminationCondition.unknown, status
    return TerminationCondition.error, status


def _is_verified(solution: ProgramSolution, formulation: Formulation, tol: float) -> bool:
    """Whether the status is verified, with any point in the rotated cones as they were written."""
    if solution.status == Status.INFEASIBLE:
        return True
    return solution.status in _VERIFIED and formulation.holds(solution.values["x"], tol)


def _is_feasible(solution: ProgramSolution, formulation: Formulation, tol: float) -> bool:
    if (x := solution.values.get("x")) is None:
        return False
    errors = errors_of(StandardForm.of(solution.program), x, None, tol)
    return errors.primal <= tol and formulation.holds(x, tol)


def _multipliers(
    formulation: Formulation, form: StandardForm, x: Array, duals: Mapping[str, Array]
) -> Any:
    z = form.multipliers(duals)
    with np.errstate(all="ignore"):
        return {} if z is None else formulation.multipliers(z, form.G @ x + form.h)


def _arguments(options: Mapping[str, Any]) -> SolveArguments:
    """Take the limits out of Clarabel's options, so that all the runs share them.

    A limit that is no valid number stays among the options, for Clarabel to judge.
    """
    extra = dict(options)
    max_iter = None
    if is_count(extra.get(clarabel_options.MAX_ITER)):
        max_iter = extra.pop(clarabel_options.MAX_ITER)
    time_limit = None
    seconds = extra.get(clarabel_options.TIME_LIMIT, math.inf)
    if is_number(seconds) and seconds < math.inf:
        time_limit = max(extra.pop(clarabel_options.TIME_LIMIT), _NO_TIME_LEFT)

    given = [extra[name] for name in clarabel_options.TOLERANCES if is_number(extra.get(name))]
    loosened = _CHECK_PER_TOLERANCE * max(given, default=0.0)
    tol = min(max(DirectClarabel.default_tol, loosened), _LOOSEST_CHECK)
    return SolveArguments(tol=tol, max_iter=max_iter, time_limit=time_limit, extra=extra)

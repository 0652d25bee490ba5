"""Solve a model on Clarabel as ``solve`` does, and say the outcome in Pyomo's words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyomo.environ as pyo
from pyomo.contrib.solver.common.results import TerminationCondition

from socp_margin._util.types import is_count, is_number
from socp_margin.conic import Termination
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.check import ABSOLUTE_BELOW
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.status import Status
from socp_margin.models.pyomo import PyomoReading
from socp_margin.models.solving import solve_reading
from socp_margin_backends import clarabel_options
from socp_margin_backends.direct_clarabel import LoggedClarabel
from socp_margin_backends.pyomo.balancing import is_feasible
from socp_margin_backends.pyomo.loader import AnswerLoader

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

# Whoever loosens Clarabel's tolerances loosens the check too, or no answer could pass it. The check
# allows this multiple of the loosest tolerance, up to a limit at which it still means something.
_CHECK_PER_TOLERANCE = 100
_LOOSEST_CHECK = 0.1
# A time limit must be positive, so one that has run out is passed on as this many seconds.
_NO_TIME_LEFT = 1e-12


@dataclass(frozen=True)
class ModelAnswer:
    """The outcome of a solve, in the model's terms. A model may have no ``objective``."""

    condition: Any
    clarabel_status: str
    iterations: int
    seconds: float
    log: str
    loader: AnswerLoader
    objective: float | None = None
    bound: float | None = None

    @property
    def has_point(self) -> bool:
        """Whether the condition says that the loader holds a feasible point."""
        return self.condition in (OPTIMAL, TerminationCondition.unknown)


def solve_checked(reading: PyomoReading, options: Mapping[str, Any]) -> ModelAnswer:
    """Solve, with ``options`` under Clarabel's own names, and claim only what is verified."""
    backend = LoggedClarabel()
    calls = Calls(backend, "Clarabel", _arguments(options))
    tol = calls.program_tol
    solution = solve_reading(reading, calls)
    condition, status = _condition(solution, reading, calls, tol)
    answer = ModelAnswer(
        condition=condition,
        clarabel_status=status,
        iterations=calls.iterations or 0,
        seconds=calls.solver_seconds or 0.0,
        log=backend.log,
        loader=AnswerLoader(reading.model),
    )
    if not answer.has_point:
        return answer

    answer = replace(
        answer, loader=reading.loader(solution.program, solution.values, solution.duals)
    )
    if not list(reading.model.component_data_objects(pyo.Objective, active=True)):
        return answer
    error = tol * max(abs(solution.objective), ABSOLUTE_BELOW)
    bound = solution.objective + (error if solution.program.maximise else -error)
    return replace(
        answer, objective=solution.objective, bound=bound if condition == OPTIMAL else None
    )


def solve_once(reading: PyomoReading, options: Mapping[str, Any]) -> ModelAnswer:
    """Clarabel's own claim with its point or ray, for a caller that checks and retries itself."""
    backend = LoggedClarabel()
    program = reading.program
    raw = Calls(backend, "Clarabel", _arguments(options)).solve(program, backend.default_tol)
    return ModelAnswer(
        condition=_CLAIMS[raw.termination],
        clarabel_status=raw.solver_status,
        iterations=raw.iterations or 0,
        seconds=raw.solver_seconds or 0.0,
        log=backend.log,
        loader=reading.loader(program, raw.values, raw.duals),
    )


def _condition(
    solution: ProgramSolution, reading: PyomoReading, calls: Calls, tol: float
) -> tuple[Any, str]:
    """Pyomo's termination condition, and Clarabel's status. ``unknown`` is a feasible point."""
    status = solution.solver_status
    if solution.status in _VERIFIED:
        return _VERIFIED[solution.status], status
    if solution.status == Status.LIMIT or calls.exhausted:
        if status == "MaxTime" or calls.seconds >= (calls.arguments.time_limit or math.inf):
            return TerminationCondition.maxTimeLimit, "MaxTime"
        return TerminationCondition.iterationLimit, "MaxIterations"
    status = f"{status}, and no answer passed the check"
    if is_feasible(solution, reading.formulation, tol):
        return TerminationCondition.unknown, status
    return TerminationCondition.error, status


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
    tol = min(max(LoggedClarabel.default_tol, loosened), _LOOSEST_CHECK)
    return SolveArguments(tol=tol, max_iter=max_iter, time_limit=time_limit, extra=extra)

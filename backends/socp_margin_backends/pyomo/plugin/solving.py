"""Solve a parsed model through the check that judges every conic program."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyomo.contrib.solver.common.results import TerminationCondition

from socp_margin._util.types import Array, is_count, is_number
from socp_margin.conic import Termination
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.check import errors_of
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status
from socp_margin_backends import clarabel_options
from socp_margin_backends.direct_clarabel import Engine
from socp_margin_backends.pyomo.reader.formulation import Formulation
from socp_margin_backends.pyomo.reader.model import ParsedModel

OPTIMAL = TerminationCondition.convergenceCriteriaSatisfied

_PROOFS = {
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
_LOPSIDED, _UNEVEN = 30.0, 3.0  # how far off a balance may be in a verified answer, and in another
# How a model with rotated cones is tried, and under how many balances at most.
_STAGES = (
    ("as given", 2),
    ("in units of the point", 3),
    ("rescaled", 2),
    ("in units of the point", 3),
)
_SMALL = 1e-3  # below this, the check measures the objective absolutely


@dataclass(frozen=True)
class Answer:
    """The outcome of a solve, in the model's terms. ``words`` are Clarabel's own.

    A multiplier is the objective's rate of change with a constraint's or variable's bound.
    """

    condition: Any
    words: str
    iterations: int
    seconds: float
    log: str
    values: Mapping[Any, float] | None = None
    multipliers: Mapping[Any, float] = field(default_factory=dict)
    objective: float | None = None
    bound: float | None = None


def solve_checked(parsed: ParsedModel, options: Mapping[str, Any]) -> Answer:
    """Solve, with ``options`` under Clarabel's own names, and claim only what is verified."""
    formulation, engine = Formulation(parsed), Engine()
    calls = Calls(engine, "Clarabel", _arguments(options))
    tol = calls.arguments.tol or engine.default_tol
    solution = _search(formulation, engine, calls, tol)
    condition, words = _PROOFS.get(solution.status), solution.solver_status
    spent = calls.iterations or 0, calls.solver_seconds or 0.0, engine.log
    if not _proved(solution, formulation, tol):
        if solution.status == Status.LIMIT or calls.exhausted:
            late = words == "MaxTime" or calls.seconds >= (calls.arguments.time_limit or math.inf)
            limits = TerminationCondition.iterationLimit, TerminationCondition.maxTimeLimit
            return Answer(limits[late], "MaxTime" if late else "MaxIterations", *spent)
        words = f"{words}, and no answer passed the check"
        if not _feasible(solution, formulation, tol):
            return Answer(TerminationCondition.error, words, *spent)
        condition = TerminationCondition.unknown
    elif condition != OPTIMAL:
        return Answer(condition, words, *spent)

    form, x, least = StandardForm.of(solution.program), solution.values["x"], solution.objective
    return Answer(
        condition,
        words,
        *spent,
        formulation.values(x),
        _multipliers(formulation, form, x, solution.duals),
        parsed.sense * least,
        parsed.sense * (least - tol * max(abs(least), _SMALL)) if condition == OPTIMAL else None,
    )


def solve_once(parsed: ParsedModel, options: Mapping[str, Any]) -> Answer:
    """Clarabel's own claim with its point or ray, for a caller that checks and retries itself."""
    formulation, engine = Formulation(parsed), Engine()
    program = formulation.program()
    raw = Calls(engine, "Clarabel", _arguments(options)).solve(program, engine.default_tol)
    form = StandardForm.of(program)
    x = form.point(raw.values)
    return Answer(
        _CLAIMS[raw.termination],
        raw.solver_status,
        raw.iterations or 0,
        raw.solver_seconds or 0.0,
        engine.log,
        None if x is None else formulation.values(x),
        {} if x is None else _multipliers(formulation, form, x, raw.duals),
    )


def _search(formulation: Formulation, engine: Engine, calls: Calls, tol: float) -> ProgramSolution:
    """The best solution over a few balances of the rotated cones."""
    if not formulation.rotated:
        return solve_program(formulation.program(), calls)
    found: list[ProgramSolution] = []
    x: Any = None
    for stage, rounds in _STAGES:
        sized = stage == "in units of the point"
        engine.conditioning = "always" if stage == "rescaled" else "never"
        for _ in range(rounds):
            if calls.exhausted or (sized and x is None):
                break
            engine.sizes = formulation.sizes(x) if sized else None
            found.append(solution := solve_program(formulation.program(), calls))
            x = solution.values.get("x", x)
            if _proved(solution, formulation, tol):
                # In a lopsided cone, large multipliers that cancel can hide an error.
                optimal = solution.status == Status.OPTIMAL
                if not (optimal and formulation.rebalance(x, _LOPSIDED, objective=False)):
                    return solution
            elif solution.values:
                if not (formulation.rebalance(x, _UNEVEN) or sized):
                    break
            elif engine.ray is None or not formulation.rebalance_along(engine.ray):
                break
    return max(
        reversed(found),
        key=lambda each: (_proved(each, formulation, tol), _feasible(each, formulation, tol)),
    )


def _proved(solution: ProgramSolution, formulation: Formulation, tol: float) -> bool:
    return solution.status == Status.INFEASIBLE or (
        solution.status in _PROOFS and formulation.holds(solution.values["x"], tol)
    )


def _feasible(solution: ProgramSolution, formulation: Formulation, tol: float) -> bool:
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
    """The limits, which all runs share. Whoever loosens Clarabel's tolerances loosens the check."""
    extra = dict(options)
    max_iter = time_limit = None
    if is_count(extra.get(clarabel_options.MAX_ITER)):
        max_iter = extra.pop(clarabel_options.MAX_ITER)
    if is_number(limit := extra.get(clarabel_options.TIME_LIMIT, "")) and limit < math.inf:
        time_limit = max(extra.pop(clarabel_options.TIME_LIMIT), 1e-12)
    given = [extra[name] for name in clarabel_options.TOLERANCES if is_number(extra.get(name))]
    tol = min(max(Engine.default_tol, 100 * max(given, default=0.0)), 0.1)
    return SolveArguments(tol, max_iter, time_limit, extra)

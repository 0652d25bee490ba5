"""Solve a program, and say in the user's terms what the check established."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin._util.text import enumerated
from socp_margin._util.types import Array
from socp_margin.conic.attempts import CheckedResult, best_result
from socp_margin.conic.backend import Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.check import Errors
from socp_margin.conic.integers import best_integer_result
from socp_margin.conic.program import Affine, ConicProgram
from socp_margin.conic.rays import blocks_in_ray
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status

_REMEDIES = {
    Status.INACCURATE: "Rescale the program, loosen tol, or try another backend.",
    Status.LIMIT: "Raise max_iter or time_limit, or try another backend.",
    Status.FAILED: "Try another backend.",
}
_FOR_ROUNDING = "Make any big-M smaller, or try another backend."


def solve_program(program: ConicProgram, calls: Calls, tol: float | None = None) -> ProgramSolution:
    """Solve a program through these calls of one backend, to their tolerance or to ``tol``."""
    tol = tol or calls.program_tol
    best = best_integer_result if program.has_integers else best_result
    result = best(program, calls, tol)
    if result.ray is not None:
        # A ray of descent means "unbounded" only if there is a feasible point to start from.
        feasibility = program.with_objective(Affine({}))
        start = best(feasibility, calls, tol)
        if start.status in (Status.OPTIMAL, Status.FEASIBLE):
            result = replace(result, x=start.x, errors=start.errors)
        elif start.status == Status.INFEASIBLE:
            result = start
        else:
            # These multipliers and this bound belong to the program without its objective.
            result = replace(start, z=None, bound=None)
    return _solution(program, result, calls, tol)


def _solution(
    program: ConicProgram, result: CheckedResult, calls: Calls, tol: float
) -> ProgramSolution:
    form = StandardForm.of(program)
    errors = result.errors
    residuals = {} if errors is None else _residuals(program, form, errors)
    return ProgramSolution(
        program=program,
        status=result.status,
        message=_message(form, result, calls.name, residuals, tol),
        objective=_objective(form, result),
        values={} if result.x is None else _by_variable(form, result.x),
        duals={} if result.z is None else form.duals(frozen(result.z)),
        ray=None if result.ray is None else _by_variable(form, result.ray),
        residuals=residuals,
        gap=None if errors is None or result.z is None else errors.gap,
        backend=calls.name,
        solver_status=result.raw.solver_status,
        iterations=calls.iterations,
        seconds=calls.seconds,
        solver_seconds=calls.solver_seconds,
        claim=result.claim,
        bound=None if result.bound is None else form.sense * result.bound + 0.0,
    )


def _objective(form: StandardForm, result: CheckedResult) -> float:
    """The objective in the program's own sense."""
    if result.status == Status.INFEASIBLE:
        minimum = math.inf
    elif result.status == Status.UNBOUNDED:
        minimum = -math.inf
    elif result.x is None:
        minimum = math.nan
    else:
        with np.errstate(all="ignore"):  # A wild point may overflow.
            minimum = form.objective_at(result.x)
    return form.sense * minimum + 0.0  # Adding zero turns −0 into 0.


def _residuals(program: ConicProgram, form: StandardForm, errors: Errors) -> dict[str, float]:
    """The largest violation in each block. A block without rows has none."""
    residuals = dict.fromkeys(program.block_names, 0.0)
    if segments := [segment for segment in form.segments if segment.rows]:
        by_row = errors.violations[form.cones.owners]
        largest = np.maximum.reduceat(by_row, [segment.rows.start for segment in segments])
        residuals.update(zip((segment.name for segment in segments), largest.tolist(), strict=True))
    return residuals


def _by_variable(form: StandardForm, x: Array) -> dict[str, Any]:
    """An array for each variable, or a float for a scalar."""
    return {
        name: value if form.variables[name] else float(value[0])
        for name, value in form.values(frozen(x)).items()
    }


def _message(
    form: StandardForm,
    result: CheckedResult,
    backend: str,
    residuals: dict[str, float],
    tol: float,
) -> str:
    status = result.status
    if status == Status.OPTIMAL and result.errors is not None:
        return f"The point is feasible and optimal, verified to {_gap_in_words(result.errors)}."
    if status == Status.FEASIBLE and form.has_integers:
        return (
            f"The point is feasible, with whole integers. {_claim_in_words(form, result, backend)}"
        )
    if status == Status.UNVERIFIED:
        remedy = "Another backend can give a second opinion."
        if result.claim == Status.INFEASIBLE:
            remedy += " If fractional values would not help either, sm.conflict proves it."
        return (
            f"{backend} says that the program is {result.claim} ({result.raw.solver_status}). "
            f"No ray proves that, so it rests on the solver's word. {remedy}"
        )
    if status == Status.FEASIBLE:
        return f"The point is feasible. {backend} gave no duals, so it is not verified as optimal."
    if status == Status.INFEASIBLE and result.z is not None:
        blocks = enumerated([repr(name) for name in blocks_in_ray(form, result.z)])
        return f"No point meets the constraints. The duals add up {blocks} to a contradiction."
    if status == Status.UNBOUNDED:
        return "The objective improves without end along a ray from a feasible point."
    remedy = _REMEDIES[status]
    if status == Status.INACCURATE and form.has_integers and result.x is not None:
        remedy = _FOR_ROUNDING
    return (
        f"{backend} stopped without a verified answer ({result.raw.solver_status}). "
        f"{_what_is_missing(form, result, residuals, tol)}. {remedy}"
    )


def _claim_in_words(form: StandardForm, result: CheckedResult, backend: str) -> str:
    """What an integer solver says of a point that the check accepted."""
    if result.claim == "optimal":
        return f"{backend} says that it is optimal, which is not verified."
    if result.claim == "feasible":
        event = f"{backend}'s own optimum was better, but did not survive rounding"
        remedy = _FOR_ROUNDING
    else:
        event = (
            f"It is the best that {backend} found before it stopped ({result.raw.solver_status})"
        )
        remedy = _REMEDIES[Status(result.claim)]
    if result.bound is None:
        return f"{event}. {remedy}"
    return f"{event}. Its bound of {form.sense * result.bound + 0.0:.9g} is not verified. {remedy}"


def _gap_in_words(errors: Errors) -> str:
    if errors.gap_floor is None:
        return f"a gap of {errors.gap:.0e}"
    return (
        f"an absolute gap of {errors.gap * errors.gap_floor:.0e}, as the objective is within "
        f"{errors.gap_floor:.0e} of zero or of its constant"
    )


def _what_is_missing(
    form: StandardForm, result: CheckedResult, residuals: dict[str, float], tol: float
) -> str:
    claim, errors = result.raw.termination, result.errors
    if errors is None:
        if claim in (Termination.INFEASIBLE, Termination.UNBOUNDED):
            return f"No ray proves that it is {claim}"
        return "It gave no point"
    if errors.primal > tol:
        worst = max(residuals, key=lambda name: residuals[name])
        point = "rounded point" if form.has_integers else "point"
        return f"Its {point} breaks {worst!r} by {residuals[worst]:.1e}"
    if result.z is None:
        return "Its point is feasible"
    return (
        f"Its point is feasible, but the gap is {errors.gap:.0e} and the duals are off by "
        f"{errors.dual:.0e}"
    )

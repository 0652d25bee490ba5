"""Try a backend on a program, and on rescaled forms of it, until the check accepts an answer."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin._util.types import Array
from socp_margin.conic.backend import DEFAULT_TOL, RawResult, Termination
from socp_margin.conic.balancing import Balancing
from socp_margin.conic.calling import Calls
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.check import Errors, errors_of
from socp_margin.conic.program import Affine, ConicProgram
from socp_margin.conic.rays import blocks_in_ray, descent_ray, infeasibility_ray
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.retrying import retry
from socp_margin.conic.rewriting import Point
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status

# A solver measures its errors in its own way, so a retry asks it for three more digits.
_TIGHTER = 1e-3
# A point that is this nearly feasible needs more digits, and perhaps no other scaling.
_NEARLY_FEASIBLE = 1e-3
# An error that overflowed counts as this, so that a point with duals still ranks above no point.
_HUGE_ERROR = 1e300
# A message names at most so many blocks.
_BLOCKS_NAMED = 8

_VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED, Status.FEASIBLE)
_REMEDIES = {
    Status.INACCURATE: "Rescale the program, loosen tol, or try another backend.",
    Status.LIMIT: "Raise max_iter or time_limit, or try another backend.",
    Status.FAILED: "Try another backend.",
}


@dataclass(frozen=True, eq=False)
class _CheckedResult:
    """One result of a backend, in the program's own variables, and the verdict on it.

    ``x`` is the point and ``ray`` a direction of descent. ``z`` holds the multipliers, which for an
    infeasible program are the ray that proves it.
    """

    raw: RawResult
    status: Status
    x: Array | None = None
    z: Array | None = None
    errors: Errors | None = None
    ray: Array | None = None

    def is_verified(self) -> bool:
        return self.status in _VERIFIED

    def merit(self) -> tuple[float, bool]:
        """The rank of an unverified result: the smaller its error the better, and failures last."""
        if self.errors is None:
            error = math.inf
        elif self.z is None:
            error = self.errors.primal
        else:
            error = min(self.errors.worst, _HUGE_ERROR)
        return -error, self.status != Status.FAILED


def solve_program(program: ConicProgram, calls: Calls, tol: float | None = None) -> ProgramSolution:
    """Solve a program through these calls of one backend, to their tolerance or to ``tol``."""
    tol = tol or calls.arguments.tol or max(calls.backend.default_tol, DEFAULT_TOL)
    result = _best_result(program, calls, tol)
    if result.ray is not None:
        # A ray of descent means "unbounded" only if there is a feasible point to start from.
        feasibility = program.with_objective(Affine({}))
        start = _best_result(feasibility, calls, tol)
        if start.status in (Status.OPTIMAL, Status.FEASIBLE):
            result = replace(result, x=start.x, errors=start.errors)
        elif start.status == Status.INFEASIBLE:
            result = start
        else:
            # These multipliers belong to the program without its objective.
            result = replace(start, z=None)
    return _solution(program, result, calls, tol)


def _best_result(program: ConicProgram, calls: Calls, tol: float) -> _CheckedResult:
    # A solver may reach a limit of its own only because of the scaling, so one such is forgiven.
    users = calls.arguments
    forgiven = 0 if users.max_iter or users.time_limit or users.extra else 1
    limits = itertools.count(1)
    return retry(
        _attempts(program, calls, tol),
        accept=_CheckedResult.is_verified,
        merit=_CheckedResult.merit,
        give_up=lambda result: result.status == Status.LIMIT and next(limits) > forgiven,
    )


def _attempts(program: ConicProgram, calls: Calls, tol: float) -> Iterator[_CheckedResult]:
    """Solve the program as it is given, rescaled, around the best point so far, and balanced."""
    form = StandardForm.of(program)
    results: list[_CheckedResult] = []

    def attempt(
        solver_tol: float,
        rescaling: Rescaling | None = None,
        *,
        balancing: Balancing | None = None,
        near: Point | None = None,
    ) -> _CheckedResult:
        balanced = form if balancing is None else balancing.apply(form)
        given = program if rescaling is None else rescaling.apply(balanced).program()
        raw = calls.solve(given, solver_tol, near=near)
        results.append(_check(form, raw, rescaling, balancing, tol))
        return results[-1]

    first = attempt(tol)
    yield first
    if calls.backend.conditioning == "never":
        return
    tighter = _TIGHTER * tol
    if form.has_squares and Capability.SQUARES not in calls.backend.takes and first.x is not None:
        # The cone that stands in for the squares is well scaled only once their size is known.
        yield attempt(tighter, near=form.values(first.x))
    elif first.errors is not None and first.errors.primal < _NEARLY_FEASIBLE:
        yield attempt(tighter)
    origin = np.zeros(len(form.c))
    yield attempt(tighter, Rescaling.around(form, origin, equilibrate=True))
    yield attempt(tol, Rescaling.around(form, origin, equilibrate=False))

    # A solver's errors are relative to the size of its point, which is small if it is measured
    # from a point nearby.
    for equilibrate in (False, True):
        best = max(results, key=_CheckedResult.merit)
        if best.x is not None and best.errors is not None:
            rescaling = Rescaling.around(form, best.x, equilibrate=equilibrate)
            if equilibrate and (floor := best.errors.gap_floor):
                # A solver's own gap is absolute below 1, so an objective near zero is magnified.
                rescaling = replace(rescaling, objective=max(rescaling.objective, 1 / floor))
            yield attempt(tighter, rescaling)

    # A rough point gives a rough balance, so a better point earns a second round.
    tried = set()
    for from_best in (False, True) * 2:
        best = max(results, key=_CheckedResult.merit)
        if best.x is None or (best, from_best) in tried:
            continue
        tried.add((best, from_best))
        if (balancing := Balancing.at(form, best.x, best.z)) is not None:
            start = best.x if from_best else origin
            rescaling = Rescaling.around(balancing.apply(form), start, equilibrate=True)
            yield attempt(tighter, rescaling, balancing=balancing)


def _check(
    form: StandardForm,
    raw: RawResult,
    rescaling: Rescaling | None,
    balancing: Balancing | None,
    tol: float,
) -> _CheckedResult:
    """Undo the rescaling, and find the status that the backend's evidence supports."""
    claim = raw.termination
    x = form.point(raw.values)
    z = form.multipliers(raw.duals)
    if rescaling is not None and x is not None:
        x = rescaling.direction(x) if claim == Termination.UNBOUNDED else rescaling.point(x)
    if rescaling is not None and z is not None:
        z = rescaling.multipliers(z)
    if balancing is not None and z is not None:
        z = balancing.multipliers(z)

    status = _unverified_status(claim)
    if claim == Termination.INFEASIBLE:
        ray = None if z is None else infeasibility_ray(form, z)
        return _CheckedResult(raw, status if ray is None else Status.INFEASIBLE, z=ray)
    if claim == Termination.UNBOUNDED:
        ray = None if x is None else descent_ray(form, x)
        return _CheckedResult(raw, status if ray is None else Status.UNBOUNDED, ray=ray)
    if x is None:
        return _CheckedResult(raw, status)

    slopes = form.slopes(raw.duals)
    if rescaling is not None and slopes is not None:
        slopes = rescaling.slopes(slopes)
    errors = errors_of(form, x, z, tol, slopes)
    if errors.worst <= tol:
        status = Status.OPTIMAL
    elif errors.primal <= tol and z is None and claim == Termination.CONVERGED:
        status = Status.FEASIBLE
    return _CheckedResult(raw, status, x=x, z=errors.z, errors=errors)


def _unverified_status(claim: Termination) -> Status:
    """The status of a result whose evidence proves nothing."""
    if claim == Termination.LIMIT:
        return Status.LIMIT
    if claim == Termination.FAILED:
        return Status.FAILED
    return Status.INACCURATE


def _solution(
    program: ConicProgram, result: _CheckedResult, calls: Calls, tol: float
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
    )


def _objective(form: StandardForm, result: _CheckedResult) -> float:
    """The objective in the program's own sense."""
    if result.status == Status.INFEASIBLE:
        minimum = math.inf
    elif result.status == Status.UNBOUNDED:
        minimum = -math.inf
    elif result.x is None:
        minimum = math.nan
    else:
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
    result: _CheckedResult,
    backend: str,
    residuals: dict[str, float],
    tol: float,
) -> str:
    status = result.status
    if status == Status.OPTIMAL and result.errors is not None:
        return f"The point is feasible and optimal, verified to {_gap_in_words(result.errors)}."
    if status == Status.FEASIBLE:
        return f"The point is feasible. {backend} gave no duals, so it is not verified as optimal."
    if status == Status.INFEASIBLE and result.z is not None:
        return (
            "No point meets the constraints. The duals add up "
            f"{_listed(blocks_in_ray(form, result.z))} to a contradiction."
        )
    if status == Status.UNBOUNDED:
        return "The objective improves without end along a ray from a feasible point."
    return (
        f"{backend} stopped without a verified answer ({result.raw.solver_status}). "
        f"{_what_is_missing(result, residuals, tol)}. {_REMEDIES[status]}"
    )


def _gap_in_words(errors: Errors) -> str:
    if errors.gap_floor is None:
        return f"a gap of {errors.gap:.0e}"
    return (
        f"an absolute gap of {errors.gap * errors.gap_floor:.0e}, as the objective is within "
        f"{errors.gap_floor:.0e} of zero or of its constant"
    )


def _listed(names: list[str]) -> str:
    """The names in a phrase, with a count in place of those that would not fit on a line or two."""
    shown = [repr(name) for name in names[:_BLOCKS_NAMED]]
    if len(names) > len(shown):
        shown.append(f"{len(names) - len(shown):,} more")
    *others, last = shown
    return f"{', '.join(others)} and {last}" if others else last


def _what_is_missing(result: _CheckedResult, residuals: dict[str, float], tol: float) -> str:
    claim, errors = result.raw.termination, result.errors
    if errors is None:
        if claim in (Termination.INFEASIBLE, Termination.UNBOUNDED):
            return f"No ray proves that it is {claim}"
        return "It gave no point"
    if errors.primal > tol:
        worst = max(residuals, key=lambda name: residuals[name])
        return f"Its point breaks {worst!r} by {residuals[worst]:.1e}"
    if result.z is None:
        return "Its point is feasible"
    return (
        f"Its point is feasible, but the gap is {errors.gap:.0e} and the duals are off by "
        f"{errors.dual:.0e}"
    )

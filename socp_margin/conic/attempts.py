"""Try a backend on a program, and on rescaled forms of it, until the check accepts an answer."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic.backend import RawResult, Termination
from socp_margin.conic.balancing import Balancing
from socp_margin.conic.calling import Calls
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.check import ABSOLUTE_BELOW, Errors, errors_of
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.rays import descent_ray, infeasibility_ray
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.retrying import retry
from socp_margin.conic.rewriting import Point
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status

# A solver measures its errors in its own way, so a retry asks it for three more digits.
TIGHTER = 1e-3
# A point that is this nearly feasible needs more digits, and perhaps no other scaling.
_NEARLY_FEASIBLE = 1e-3
# An error that overflowed counts as this, so that a point with duals still ranks above no point.
_HUGE_ERROR = 1e300

_VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED, Status.FEASIBLE)


@dataclass(frozen=True, eq=False)
class CheckedResult:
    """One result of a backend, in the program's own variables, and the verdict on it.

    ``x`` is the point and ``ray`` a direction of descent. ``z`` holds the multipliers, which for an
    infeasible program are the ray that proves it. With integer variables, ``bound`` is the solver's
    on the objective that is minimised, and ``worsened`` says that its point was better than ``x``.
    """

    raw: RawResult
    status: Status
    x: Array | None = None
    z: Array | None = None
    errors: Errors | None = None
    ray: Array | None = None
    bound: float | None = None
    worsened: bool = False

    @property
    def claim(self) -> str:
        """What the solver says, as far as it bears on ``x``."""
        if self.raw.termination != Termination.CONVERGED:
            return str(self.raw.termination)
        return "feasible" if self.worsened else "optimal"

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


def best_result(program: ConicProgram, calls: Calls, tol: float) -> CheckedResult:
    # A solver may reach a limit of its own only because of the scaling, so one such is forgiven.
    arguments = calls.arguments
    forgiven = 0 if arguments.max_iter or arguments.time_limit or arguments.extra else 1
    limits = itertools.count(1)
    result = retry(
        _attempts(program, calls, tol),
        accept=CheckedResult.is_verified,
        merit=CheckedResult.merit,
        give_up=lambda result: result.status == Status.LIMIT and next(limits) > forgiven,
    )
    return _refitted_if_tiny(StandardForm.of(program), result, calls, tol)


def _refitted_if_tiny(
    form: StandardForm, result: CheckedResult, calls: Calls, tol: float
) -> CheckedResult:
    """The result, or a closer one if its absolute gap is large beside the data that it fits.

    Where f is near 1e-5, every point that is near 0 has a gap below 1e-9, however poor its fit.
    """
    if result.status != Status.OPTIMAL or calls.backend.conditioning == "never":
        return result
    gap = _absolute_gap(result)
    if not gap or not 0 < tol * ABSOLUTE_BELOW * float(form.f @ form.f) < gap or calls.spent:
        return result
    rescaling = Rescaling.to_squares(form)
    raw = calls.solve(rescaling.apply(form).program(), tol)
    closer = check_result(form, raw, tol, rescaling)
    return closer if closer.status == Status.OPTIMAL and _absolute_gap(closer) < gap else result


def _absolute_gap(result: CheckedResult) -> float:
    """The gap of an optimal result in the objective's units, or 0 if it is verified as relative."""
    errors = result.errors
    return 0.0 if errors is None else errors.gap * (errors.gap_floor or 0.0)


def _attempts(program: ConicProgram, calls: Calls, tol: float) -> Iterator[CheckedResult]:
    """Solve the program as it is given, rescaled, around the best point so far, and balanced."""
    form = StandardForm.of(program)
    results: list[CheckedResult] = []

    def attempt(
        solver_tol: float,
        rescaling: Rescaling | None = None,
        *,
        balancing: Balancing | None = None,
        near: Point | None = None,
    ) -> CheckedResult:
        balanced = form if balancing is None else balancing.apply(form)
        given = program if rescaling is None else rescaling.apply(balanced).program()
        raw = calls.solve(given, solver_tol, near=near)
        results.append(check_result(form, raw, tol, rescaling, balancing))
        return results[-1]

    first = attempt(tol)
    yield first
    if calls.backend.conditioning == "never":
        return
    tighter = TIGHTER * tol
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
        best = max(results, key=CheckedResult.merit)
        if best.x is not None and best.errors is not None:
            rescaling = Rescaling.around(form, best.x, equilibrate=equilibrate)
            if equilibrate and (floor := best.errors.gap_floor):
                # A solver's own gap is absolute below 1, so an objective near zero is magnified.
                rescaling = replace(rescaling, objective=max(rescaling.objective, 1 / floor))
            yield attempt(tighter, rescaling)

    # A rough point gives a rough balance, so a better point earns a second round.
    tried = set()
    for from_best in (False, True) * 2:
        best = max(results, key=CheckedResult.merit)
        if best.x is None or (best, from_best) in tried:
            continue
        tried.add((best, from_best))
        if (balancing := Balancing.at(form, best.x, best.z)) is not None:
            start = best.x if from_best else origin
            rescaling = Rescaling.around(balancing.apply(form), start, equilibrate=True)
            yield attempt(tighter, rescaling, balancing=balancing)


def check_result(
    form: StandardForm,
    raw: RawResult,
    tol: float,
    rescaling: Rescaling | None = None,
    balancing: Balancing | None = None,
) -> CheckedResult:
    """Undo the rescaling, and find the status that the backend's evidence supports.

    Every variable counts as continuous here.
    """
    claim = raw.termination
    x = form.point(raw.values)
    z = form.multipliers(raw.duals)
    if rescaling is not None and x is not None:
        x = rescaling.direction(x) if claim == Termination.UNBOUNDED else rescaling.point(x)
    if rescaling is not None and z is not None:
        z = rescaling.multipliers(z)
    if balancing is not None and z is not None:
        z = balancing.multipliers(z)

    status = unverified_status(claim)
    if claim == Termination.INFEASIBLE:
        ray = None if z is None else infeasibility_ray(form, z)
        return CheckedResult(raw, status if ray is None else Status.INFEASIBLE, z=ray)
    if claim == Termination.UNBOUNDED:
        ray = None if x is None else descent_ray(form, x)
        return CheckedResult(raw, status if ray is None else Status.UNBOUNDED, ray=ray)
    if x is None:
        return CheckedResult(raw, status)

    slopes = form.slopes(raw.duals)
    if rescaling is not None and slopes is not None:
        slopes = rescaling.slopes(slopes)
    errors = errors_of(form, x, z, tol, slopes)
    if errors.worst <= tol:
        status = Status.OPTIMAL
    elif errors.primal <= tol and z is None and claim == Termination.CONVERGED:
        status = Status.FEASIBLE
    return CheckedResult(raw, status, x=x, z=errors.z, errors=errors)


def unverified_status(claim: Termination) -> Status:
    """The status of a result whose evidence proves nothing."""
    if claim == Termination.LIMIT:
        return Status.LIMIT
    if claim == Termination.FAILED:
        return Status.FAILED
    return Status.INACCURATE

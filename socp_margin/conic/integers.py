"""Try a backend on a program with integer variables, until the check accepts a point.

Nothing short of the solver's whole search proves such a point optimal. So the check verifies only
that it is feasible, and the rest is passed on as the solver's claim and bound.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic.attempts import (
    TIGHTER,
    CheckedResult,
    best_result,
    check_result,
    unverified_status,
)
from socp_margin.conic.backend import Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.program import Affine, ConicProgram
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.retrying import retry
from socp_margin.conic.rounding import Rounded, whole_ray
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status

# The search gets this share of the time left, so that a point found at the limit can be repaired.
_SEARCH_SHARE = 0.9
# A solver's own tolerances move its objective, so only this many times ``tol`` is a real change.
NOTICEABLE = 100


def best_integer_result(program: ConicProgram, calls: Calls, tol: float) -> CheckedResult:
    """The best point that passes the check, or else the most useful thing that the solver said."""
    search = _IntegerSearch(program, calls, tol)
    return retry(search.attempts(), accept=_is_settled, merit=search.merit)


def _is_settled(result: CheckedResult) -> bool:
    if result.status == Status.FEASIBLE:
        return result.claim == "optimal"
    return result.is_verified() or result.status == Status.UNVERIFIED


class _IntegerSearch:
    """The attempts of one backend at one program."""

    def __init__(self, program: ConicProgram, calls: Calls, tol: float) -> None:
        self._program = program
        self._form = StandardForm.of(program)
        self._calls = calls
        self._tol = tol

    def attempts(self) -> Iterator[CheckedResult]:
        """Solve the program as it is given, to more digits, and, if no point passes, rescaled."""
        form, tighter = self._form, TIGHTER * self._tol
        first = self._attempt(self._tol)
        yield first
        if first.raw.termination == Termination.LIMIT:
            return
        second = self._attempt(tighter, near=first.x)
        # A checked point refutes any later claim that there is none, or none so good.
        if not self._refutes(first, second):
            yield second
        if (
            Status.FEASIBLE not in (first.status, second.status)
            and second.raw.termination != Termination.LIMIT
            and self._calls.backend.conditioning != "never"
        ):
            origin = np.zeros(len(form.c))
            yield self._attempt(tighter, Rescaling.around(form, origin, equilibrate=True))

    def merit(self, result: CheckedResult) -> tuple[bool, tuple[float, bool]]:
        """Checked points rank first, by their objectives."""
        if result.status == Status.FEASIBLE and result.x is not None:
            return True, (-self._form.objective_at(result.x), True)
        return False, result.merit()

    def _attempt(
        self, solver_tol: float, rescaling: Rescaling | None = None, *, near: Array | None = None
    ) -> CheckedResult:
        form = self._form
        given = self._program if rescaling is None else rescaling.apply(form).program()
        raw = self._calls.solve(
            given, solver_tol, near=None if near is None else form.values(near), share=_SEARCH_SHARE
        )
        result = check_result(form, raw, self._tol, rescaling)
        if raw.termination == Termination.INFEASIBLE:
            return result if result.is_verified() else self._by_relaxation(result)
        if raw.termination == Termination.UNBOUNDED:
            ray = None if result.ray is None else whole_ray(form, result.ray)
            return CheckedResult(
                raw, Status.UNVERIFIED if ray is None else Status.UNBOUNDED, ray=ray
            )

        if result.x is not None:
            result = self._with_whole_point(result, result.x)
        if raw.bound is None or not math.isfinite(raw.bound):
            return result
        bound = form.sense * float(raw.bound)
        if rescaling is not None:
            bound = rescaling.value(form, bound)
        if result.status == Status.FEASIBLE and self._improves_on(result.x, bound):
            return result
        return replace(result, bound=bound)

    def _with_whole_point(self, result: CheckedResult, found: Array) -> CheckedResult:
        """The solver's point with whole integers, and the rest solved again if that breaks it."""
        form, tol = self._form, self._tol
        point = Rounded(form, found, tol)
        if point.errors.primal > tol and point.fits_integers:
            point = self._repaired(point)
        status = (
            Status.FEASIBLE
            if point.errors.primal <= tol
            else unverified_status(result.raw.termination)
        )
        return CheckedResult(
            result.raw,
            status,
            x=point.x,
            errors=point.errors,
            worsened=status == Status.FEASIBLE
            and self._improves_on(found, form.objective_at(point.x)),
        )

    def _repaired(self, point: Rounded) -> Rounded:
        """The point with its integers fixed and the rest solved again, if that is more feasible."""
        if not math.isfinite(point.errors.primal + point.rest.offset):
            return point
        rest = best_result(point.rest.program(), self._calls, self._tol).x
        if rest is None:
            return point
        x = point.x.copy()
        x[~self._form.integers] = rest
        return min(point, Rounded(self._form, x, self._tol), key=lambda each: each.errors.primal)

    def _by_relaxation(self, result: CheckedResult) -> CheckedResult:
        """A claim of infeasibility, which is proved if a ray rules out fractional points too."""
        relaxed = self._form.relaxed().program().with_objective(Affine({}))
        raw = self._calls.solve(relaxed, self._tol)
        proof = check_result(StandardForm.of(relaxed), raw, self._tol)
        if proof.status == Status.INFEASIBLE:
            return replace(proof, raw=result.raw)
        return CheckedResult(result.raw, Status.UNVERIFIED)

    def _refutes(self, earlier: CheckedResult, later: CheckedResult) -> bool:
        if earlier.status != Status.FEASIBLE:
            return False
        if later.status != Status.FEASIBLE or later.x is None:
            return True
        return self._improves_on(earlier.x, self._form.objective_at(later.x))

    def _improves_on(self, x: Array | None, value: float) -> bool:
        """Whether the objective at x is less than the value by more than tolerances explain."""
        if x is None:
            return False
        form = self._form
        objective = form.objective_at(x)
        costs = np.abs(form.c) + (form.F**2).sum(axis=0)
        size = max(abs(objective - form.offset), min(1.0, float(costs.max())))
        return value - objective > NOTICEABLE * self._tol * size + math.ulp(value)

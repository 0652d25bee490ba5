"""Judge a point and its multipliers, in the user's units and constraint by constraint.

docs/programs.md says what each test proves. With s = Gx + h and r = c − Gᵀz, any feasible x′ has
cᵀx − cᵀx′ ≤ zᵀs + rᵀ(x − x′), so a small zᵀs and a small r make x optimal.
"""

import math
from typing import NamedTuple

import numpy as np

from socp_margin._util.linalg import EPS
from socp_margin._util.types import Array
from socp_margin.conic.standard import StandardForm

# Rounding may move a sum by this share of its terms' sizes. Large terms excuse no more than that.
ROUNDING = 1e-13
# A quantity that vanishes has no relative error, so below this share of its natural unit it is
# measured absolutely.
_ABSOLUTE_BELOW = 1e-3


class Errors(NamedTuple):
    """A point's relative errors, each of which must be within ``tol`` for it to be optimal.

    ``dual`` and ``gap`` are infinite if there are no multipliers. ``violations`` are absolute, with
    one for each constraint.
    """

    violations: Array
    primal: float
    dual: float = math.inf
    gap: float = math.inf

    @property
    def worst(self) -> float:
        return max(self.primal, self.dual, self.gap)


def errors_of(form: StandardForm, x: Array, z: Array | None, tol: float) -> Errors:
    """Recompute all that a solver claims of the point x and the multipliers z."""
    # A wild answer may overflow. Its error is then infinite, which is the right verdict.
    with np.errstate(all="ignore"):
        point = _MeasuredPoint(form, x)
        primal = point.primal_error()
        if z is None:
            return Errors(point.violations, primal)
        dual, gap = point.optimality_errors(form.admissible_multipliers(z), tol)
        return Errors(point.violations, primal, dual, gap)


class _MeasuredPoint:
    """A point, with the sizes against which its errors are measured."""

    def __init__(self, form: StandardForm, x: Array) -> None:
        self.form = form
        self.x = x
        self.abs_G = abs(form.G)
        # These two have an entry for each row.
        self.slack = form.G @ x + form.h
        self.term_sizes = self.abs_G @ np.abs(x) + np.abs(form.h)
        # These three have an entry for each constraint.
        self.violations = form.cones.violations(self.slack)
        self.constants = form.cones.largest(np.abs(form.h))
        row_norms = self.abs_G.max(axis=1).toarray().ravel() if len(form.h) else np.empty(0)
        self.norms = form.cones.largest(row_norms)
        self.scale = self._variable_scale()

    def _variable_scale(self) -> float:
        """How large the variables are, or how large the constants could make them, up to 1."""
        used = self.norms > 0
        distances = self.constants[used] / self.norms[used]
        farthest = float(distances.max(initial=0.0)) or 1.0
        largest = float(np.abs(self.x).max(initial=0.0))
        return min(max(largest, farthest), 1.0)

    def primal_error(self) -> float:
        """The largest violation beyond rounding, relative to its constraint's own terms.

        That unit is capped near 1, because large terms that cancel, as in x ≥ 1e9 + 1, say nothing
        of how far the constraint may be missed. It has a floor, because the terms of x ≥ 0 vanish.
        """
        sizes = self.form.cones.largest(self.term_sizes)
        shares = np.where(self.constants > 0, _ABSOLUTE_BELOW, 1.0)
        floors = np.minimum(1.0, self.norms * self.scale) * shares
        caps = np.maximum(self.norms, 1.0)
        units = np.minimum(caps, np.maximum(sizes, floors))
        return _largest_ratio(self.violations - ROUNDING * sizes, units)

    def optimality_errors(self, z: Array, tol: float) -> tuple[float, float]:
        """The relative error in Gᵀz = c, and the relative duality gap."""
        form, cones = self.form, self.form.cones
        abs_z, abs_c = np.abs(z), np.abs(form.c)
        largest_cost = float(abs_c.max(initial=0.0))
        residual = np.abs(form.c - form.G.T @ z)
        residual_sizes = abs_c + self.abs_G.T @ abs_z

        # A multiplier that is a solver's noise may be off by its own size, and no other by more.
        noise = tol * largest_cost / np.where(self.norms > 0, self.norms, np.inf)[cones.owners]
        unexplained = residual - self.abs_G.T @ np.minimum(abs_z, noise)
        dual = _largest_ratio(unexplained, residual_sizes)

        # Breaking a constraint improves the objective at the rate of its multiplier, and so does a
        # residual that was excused as noise. Both gains count towards the gap.
        gained = cones.largest(abs_z) @ self.violations
        gained += np.maximum(residual - tol * residual_sizes, 0.0) @ np.abs(self.x)
        complementarity = np.abs(cones.total(z * self.slack)).sum()
        gap = complementarity + gained + EPS * (abs_z @ self.term_sizes)
        return dual, _largest_ratio(np.array([gap]), self._objective_unit(largest_cost))

    def _objective_unit(self, largest_cost: float) -> float:
        """The objective with or without its constant, so that a large constant hides no gap."""
        linear = float(self.form.c @ self.x)
        size = min(abs(linear), abs(linear + self.form.offset))
        return max(size, _ABSOLUTE_BELOW * min(1.0, largest_cost * self.scale))


def _largest_ratio(excess: Array, units: Array | float) -> float:
    """The largest excess in its own unit. Anything that overflowed is infinitely large."""
    ratios = np.where(excess <= 0, 0.0, excess / units)
    return float(np.nan_to_num(ratios, nan=math.inf, posinf=math.inf).max(initial=0.0))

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

ROUNDING = 1e-13  # of the terms that a sum is made of: all that their size may excuse
_SMALL = 1e-3  # of the natural unit: below this, a quantity is measured absolutely


class Errors(NamedTuple):
    """A point's relative errors, which ``tol`` must each cover. Without multipliers, two are inf.

    ``violations`` are absolute, with one for each constraint.
    """

    violations: Array
    primal: float
    dual: float = math.inf
    gap: float = math.inf

    @property
    def worst(self) -> float:
        return max(self.primal, self.dual, self.gap)


def errors_of(form: StandardForm, x: Array, z: Array | None, tol: float) -> Errors:
    """Recompute all that a solver claims of x and z."""
    cones, magnitudes = form.cones, abs(form.G)
    with np.errstate(all="ignore"):
        slack, sizes = form.G @ x + form.h, magnitudes @ np.abs(x) + np.abs(form.h)
        violations = cones.violations(slack)
        norms = cones.largest(magnitudes.max(axis=1).toarray().ravel() if len(slack) else slack)
        reach = _reach(form, x, norms)
        primal = _ratio(*_primal(form, violations, cones.largest(sizes), norms, reach))
        if z is None:
            return Errors(violations, primal)

        z = cones.as_multipliers(z if form.c.any() else 0 * z)
        costs, linear = np.abs(form.c), float(form.c @ x)
        dearest = float(costs.max(initial=0.0))
        unit = max(min(abs(linear), abs(linear + form.offset)), _SMALL * min(1.0, dearest * reach))
        # A multiplier that is a solver's noise may be off by its own size, and no other by more.
        noise = tol * dearest / np.where(norms > 0, norms, np.inf)[cones.owners]
        residual, weights = np.abs(form.c - form.G.T @ z), costs + magnitudes.T @ np.abs(z)
        unexplained = residual - magnitudes.T @ np.minimum(np.abs(z), noise)
        dual = _ratio(unexplained, weights)

        # Breaking a constraint buys objective at the price of its multiplier. So does the noise.
        bought = cones.largest(np.abs(z)) @ violations
        bought += np.maximum(residual - tol * weights, 0.0) @ np.abs(x)
        gap = np.abs(cones.total(z * slack)).sum() + bought + EPS * (np.abs(z) @ sizes)
        return Errors(violations, primal, dual, _ratio(np.array([gap]), np.array([unit])))


def _primal(
    form: StandardForm, violations: Array, sizes: Array, norms: Array, reach: float
) -> tuple[Array, Array]:
    """Each violation beyond rounding, and the unit that it is measured in.

    The unit is the size of the constraint's own terms. It is capped near 1, because large terms
    that cancel, as in x ≥ 1e9 + 1, say nothing of how far the constraint may be missed. It has a
    floor, because the terms of x ≥ 0 vanish.
    """
    stated = form.cones.largest(np.abs(form.h)) > 0
    floors = np.minimum(1.0, norms * reach) * np.where(stated, _SMALL, 1.0)
    units = np.minimum(np.maximum(norms, 1.0), np.maximum(sizes, floors))
    return violations - ROUNDING * sizes, units


def _reach(form: StandardForm, x: Array, norms: Array) -> float:
    """How large the variables are, or could be by the constants, up to 1."""
    distances = form.cones.largest(np.abs(form.h))[norms > 0] / norms[norms > 0]
    farthest = float(distances.max(initial=0.0)) or 1.0
    return min(max(float(np.abs(x).max(initial=0.0)), farthest), 1.0)


def _ratio(excess: Array, units: Array) -> float:
    """The largest excess in its own unit. Anything that overflowed is infinitely large."""
    ratios = np.where(excess <= 0, 0.0, excess / units)
    return float(np.nan_to_num(ratios, nan=math.inf, posinf=math.inf).max(initial=0.0))

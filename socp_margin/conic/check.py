"""Judge a point and its multipliers, in the user's units and constraint by constraint.

docs/verification.md says what each test proves. Let s = Gx + h and u = Fx + f, and for any slopes y
of the squares let r = c + Fᵀy − Gᵀz. No feasible x′ improves on x by more than
zᵀs + ‖u − y/2‖² + rᵀ(x − x′), so x is optimal if those first two terms and r are small.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from socp_margin._util.linalg import EPS
from socp_margin._util.types import Array, Matrix
from socp_margin.conic.retrying import retry
from socp_margin.conic.standard import StandardForm

# Rounding may move a sum by this share of its terms' sizes. Large terms excuse no more than that.
ROUNDING = 1e-13
# A quantity that vanishes has no relative error, so below this share of its natural unit it is
# measured absolutely.
ABSOLUTE_BELOW = 1e-3


class Errors(NamedTuple):
    """A point's relative errors, each of which must be within ``tol`` for it to be optimal.

    ``dual`` and ``gap`` are infinite if there are no multipliers. ``violations`` are absolute, with
    one for each constraint. ``z`` holds the multipliers that the errors belong to. Where the
    objective is too near zero to measure the gap against, ``gap_floor`` is the unit that was used.
    """

    violations: Array
    primal: float
    dual: float = math.inf
    gap: float = math.inf
    z: Array | None = None
    gap_floor: float | None = None

    @property
    def worst(self) -> float:
        return max(self.primal, self.dual, self.gap)


def errors_of(
    form: StandardForm, x: Array, z: Array | None, tol: float, slopes: Array | None = None
) -> Errors:
    """Recompute all that a solver claims of the point x, the multipliers z and any slopes."""
    # A wild answer may overflow. Its error is then infinite, which is the right verdict.
    with np.errstate(all="ignore"):
        point = _MeasuredPoint(form, x)
        if z is None:
            return Errors(point.violations, point.primal_error)
        return retry(
            (point.errors(*duals, tol) for duals in _dual_candidates(point, z, slopes)),
            accept=lambda errors: errors.worst <= tol,
            merit=lambda errors: -max(errors.dual, errors.gap),
        )


def _dual_candidates(
    point: "_MeasuredPoint", z: Array, slopes: Array | None
) -> Iterator[tuple[Array, Array]]:
    """Multipliers and slopes that may show the point to be optimal. The bound holds for any."""
    form = point.form
    z = form.admissible_multipliers(z)
    if slopes is not None:
        yield z, slopes
    yield z, 2 * point.roots
    if form.has_squares and not form.c.any():
        # At an exact fit a solver's multipliers are all noise, but no square is less than zero.
        yield np.zeros_like(z), np.zeros_like(point.roots)


class _Cost(NamedTuple):
    """The objective's part in the conditions for an optimum.

    Attributes
    ----------
    gradient, sizes, noise
        c + Fᵀy, the size of each entry's terms, and how much of that is a solver's noise.
    unit
        How much a step of the variables' own scale could change the objective.
    gap
        What the squares add to the duality gap, with their rounding.
    curvatures
        The coefficient of each variable's own square, if there are squares.
    """

    gradient: Array
    sizes: Array
    unit: float
    noise: Array | float = 0.0
    gap: float = 0.0
    curvatures: Array | None = None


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
        self.norms = form.cones.largest(row_maxima(self.abs_G))
        # These are the quantities that the objective squares.
        self.roots = form.F @ x + form.f if form.has_squares else form.f
        self.scale = self._variable_scale()
        self.primal_error = self._primal_error()

    def _variable_scale(self) -> float:
        """How large the variables are, or how large the constants could make them, up to 1."""
        used = self.norms > 0
        distances = self.constants[used] / self.norms[used]
        if self.form.f.any() and not distances.any():
            # With no constants in the constraints, only the squares' say where the point lies.
            norms = row_maxima(abs(self.form.F))
            distances = np.abs(self.form.f[norms > 0]) / norms[norms > 0]
        farthest = float(distances.max(initial=0.0)) or 1.0
        largest = float(np.abs(self.x).max(initial=0.0))
        return min(max(largest, farthest), 1.0)

    def _primal_error(self) -> float:
        """The largest violation beyond rounding, relative to its constraint's own terms.

        That unit is capped near 1, because large terms that cancel, as in x ≥ 1e9 + 1, say nothing
        of how far the constraint may be missed. It has a floor, because the terms of x ≥ 0 vanish.
        """
        sizes = self.form.cones.largest(self.term_sizes)
        shares = np.where(self.constants > 0, ABSOLUTE_BELOW, 1.0)
        floors = np.minimum(1.0, self.norms * self.scale) * shares
        caps = np.maximum(self.norms, 1.0)
        units = np.minimum(caps, np.maximum(sizes, floors))
        return largest_ratio(self.violations - ROUNDING * sizes, units)

    def errors(self, z: Array, y: Array, tol: float) -> Errors:
        """The errors under the multipliers z and the squares' slopes y."""
        form, cones = self.form, self.form.cones
        cost = self._cost_with_squares(y, tol) if form.has_squares else self._linear_cost()
        abs_z, abs_columns = np.abs(z), self.abs_G.T
        residual = np.abs(cost.gradient - form.G.T @ z)
        residual_sizes = cost.sizes + abs_columns @ abs_z

        # A multiplier that is a solver's noise may be off by its own size, and no other by more.
        noise = _noise(abs_z, self.norms[cones.owners], tol * cost.sizes.max(initial=0.0))
        dual = largest_ratio(residual - abs_columns @ noise - cost.noise, residual_sizes)

        # Breaking a constraint improves the objective at the rate of its multiplier, and so does a
        # residual that was excused as noise. Both gains count towards the gap.
        excused = np.maximum(residual - tol * residual_sizes, 0.0)
        gained = cones.largest(abs_z) @ self.violations + excused @ np.abs(self.x)
        if cost.curvatures is not None:
            gained += self._gain_on_squares(residual, cost.curvatures)
        complementarity = np.abs(cones.total(z * self.slack)).sum()
        gap = complementarity + gained + cost.gap + EPS * (abs_z @ self.term_sizes)

        # The objective counts with or without its constant, so that a large one hides no gap.
        varying = float(form.c @ self.x + self.roots @ self.roots)
        size = min(abs(varying), abs(varying + form.offset))
        is_relative = size > 0 and gap <= tol * size
        floor = 0.0 if is_relative else ABSOLUTE_BELOW * min(1.0, cost.unit)
        return Errors(
            violations=self.violations,
            primal=self.primal_error,
            dual=dual,
            gap=largest_ratio(np.array([gap]), max(size, floor)),
            z=z,
            gap_floor=floor if size < floor else None,
        )

    def _linear_cost(self) -> _Cost:
        sizes = np.abs(self.form.c)
        return _Cost(self.form.c, sizes, unit=float(sizes.max(initial=0.0)) * self.scale)

    def _cost_with_squares(self, y: Array, tol: float) -> _Cost:
        form, abs_F, abs_y = self.form, abs(self.form.F), np.abs(y)
        abs_columns = abs_F.T
        # The gradient may vanish at the optimum, so its scale comes from its terms.
        sizes = np.abs(form.c) + abs_columns @ abs_y
        curvatures = np.bincount(abs_F.indices, abs_F.data**2, len(self.x)).astype(float)
        root_sizes = abs_F @ np.abs(self.x) + np.abs(form.f)
        mismatch = np.abs(self.roots - y / 2) + EPS * root_sizes
        return _Cost(
            gradient=form.c + form.F.T @ y,
            sizes=sizes,
            unit=float((np.abs(form.c) + curvatures * self.scale).max(initial=0.0)) * self.scale,
            noise=abs_columns @ _noise(abs_y, row_maxima(abs_F), tol * sizes.max(initial=0.0)),
            gap=float(mismatch @ mismatch + EPS * (abs_y @ root_sizes)),
            curvatures=curvatures,
        )

    def _gain_on_squares(self, residual: Array, curvatures: Array) -> float:
        """What the residual is worth on the squared variables, each moving by up to its own size.

        In x² − 2e6·x + 1e12 the gradient's terms cancel, so a residual that is small beside them
        can still be worth more than the whole objective.
        """
        steps = np.minimum(np.abs(self.x), residual / (4 * curvatures))
        return float(residual @ np.where(curvatures > 0, steps, 0.0))


def _noise(multipliers: Array, norms: Array, level: float) -> Array:
    """The part of each multiplier that adds less than ``level`` to any entry of the gradient."""
    return np.asarray(np.minimum(multipliers, level / np.where(norms > 0, norms, np.inf)))


def row_maxima(abs_matrix: Matrix) -> Array:
    """The largest entry in each row of a CSR matrix. SciPy's own is slow on small ones."""
    starts = abs_matrix.indptr[:-1]
    filled = abs_matrix.indptr[1:] > starts
    maxima = np.zeros(len(starts))
    maxima[filled] = np.maximum.reduceat(abs_matrix.data, starts[filled])
    return maxima


def largest_ratio(excess: Array, units: Array | float) -> float:
    """The largest excess in its own unit. Anything that overflowed is infinitely large."""
    largest = float(np.where(excess <= 0, 0.0, excess / units).max(initial=0.0))
    return math.inf if math.isnan(largest) else largest

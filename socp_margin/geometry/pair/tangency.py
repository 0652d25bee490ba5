"""The pairs (κ₁, κ₂) at which the two ellipsoids just touch.

In coordinates where Σ₁ = diag(c²) and Σ₂ = diag(s²), with c² + s² = 1, d becomes g. For each
ρ > 0 the ellipsoids touch at κ₁ = ‖c·g/(c² + ρs²)‖ and κ₂ = ‖s·g/(c²/ρ + s²)‖, which costs O(n).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from socp_margin._util.linalg import cholesky, norm, product, row_norms, times
from socp_margin._util.types import Array
from socp_margin.geometry.bounds import TOUCHING, negligible
from socp_margin.geometry.ellipsoids import Pair

# At this |log ρ|, the curve has reached its ends.
END = 70.0
# An eigendecomposition keeps ten digits if neither covariance has a larger condition number than
# this, and no c² or s² is smaller than this. Otherwise the factors are decomposed instead.
_MAX_CONDITION = 1e6
_LEAST_SHARE = 1e-5


@dataclass(frozen=True, eq=False)
class Tangency:
    """The curve. ``units`` converts each κ from the balanced classes that c and s describe."""

    c: Array
    s: Array
    g: Array
    units: tuple[float, float]

    @classmethod
    def of(cls, pair: Pair) -> Self | None:
        """The curve for a pair with κ₁ = κ₂ = 1. None if they are apart at every size."""
        used = pair.scale > 0
        if negligible(np.abs(pair.d), pair.scale):
            return cls(np.ones(1), np.ones(1), np.zeros(1), (1.0, 1.0))
        scale = pair.scale[used]
        deviations = [side.shape.deviations[used] / scale for side in (pair.first, pair.second)]
        if (np.hypot(*deviations) <= TOUCHING).any():
            return None
        # Give the classes equal size and the columns unit length.
        size1, size2 = (norm(values) or 1.0 for values in deviations)
        lengths = scale * np.hypot(deviations[0] / size1, deviations[1] / size2)
        d = pair.d[used] / lengths
        sides = (pair.first, size1 * lengths), (pair.second, size2 * lengths)
        grams = [
            side.dense.gram()[np.ix_(used, used)] / np.outer(unit, unit) for side, unit in sides
        ]
        found = _from_covariances(d, *grams)
        if found is None:
            factors = [side.dense.factor[used].T / unit for side, unit in sides]
            found = _from_factors(d, *factors)
        if found is None:
            return None
        return cls(*found, units=(1 / size1, 1 / size2))

    def at(self, log_rho: float) -> tuple[float, float]:
        """A point of the curve. κ₁ falls and κ₂ rises as ρ grows."""
        c, s = self.c, self.s
        rho = math.exp(log_rho)
        y = self.g / (c * c + rho * s * s)
        return self.units[0] * norm(c * y), self.units[1] * rho * norm(s * y)

    def swapped(self) -> "Tangency":
        """The curve with the classes exchanged."""
        return Tangency(self.s, self.c, self.g, (self.units[1], self.units[0]))

    def largest_second(self, kappa1: float) -> float:
        """The κ₂ below which the ellipsoids are apart: 0 if none, infinity if every one."""
        if kappa1 < self.at(END)[0] - TOUCHING * self.units[0] * norm(self.g):
            # They are apart along a direction in which the second class does not vary.
            return math.inf
        return self._crossing(lambda first, _: first - kappa1)[1]

    def largest_equal(self) -> float:
        """The κ₁ = κ₂ below which the ellipsoids are apart."""
        return max(self._crossing(lambda first, second: first - second))

    def _crossing(self, falling: Callable[[float, float], float]) -> tuple[float, float]:
        """Where a function of (κ₁, κ₂) falls through zero, or the end beyond which it would."""
        from scipy.optimize import brentq

        if falling(*self.at(-END)) <= 0:
            return self.at(-END)
        if falling(*self.at(END)) >= 0:
            return self.at(END)
        return self.at(brentq(lambda x: falling(*self.at(x)), -END, END, xtol=1e-14, maxiter=300))


def _from_covariances(d: Array, first: Array, second: Array) -> tuple[Array, Array, Array] | None:
    """c, s and g by one eigendecomposition, if that keeps ten digits."""
    if any(cholesky(gram, _MAX_CONDITION) is None for gram in (first, second)):
        return None
    values, vectors = linalg.eigh(first, first + second)
    if min(values[0], 1 - values[-1]) < _LEAST_SHARE:
        return None
    return np.sqrt(values), np.sqrt(1 - values), times(vectors.T, d)


def _from_factors(d: Array, first: Array, second: Array) -> tuple[Array, Array, Array] | None:
    """c, s and g by a CS decomposition of [C₁ᵀ; C₂ᵀ]. None if d lies outside their range."""
    Q, R, order = linalg.qr(np.vstack([first, second]), mode="economic", pivoting=True)
    rank = int((np.abs(R.diagonal()) > TOUCHING).sum())
    inside, outside = d[order[:rank]], d[order[rank:]]
    e = linalg.solve_triangular(R[:rank, :rank], inside, trans="T")
    if (np.abs(outside - e @ R[:rank, rank:]) > 4 * TOUCHING * (1 + np.abs(outside))).any():
        return None
    Q1, Q2 = Q[: len(first), :rank], Q[len(first) :, :rank]
    # Each block resolves the directions in which it is the smaller one.
    V = linalg.svd(Q1, full_matrices=len(Q1) < rank)[2].T
    large = row_norms(product(Q1, V).T) > math.sqrt(0.5)
    if large.any():
        block = product(Q2, V[:, large])
        rotation = linalg.svd(block, full_matrices=len(block) < large.sum())[2].T
        V[:, large] = product(V[:, large], rotation)
    c, s = (row_norms(product(part, V).T) for part in (Q1, Q2))
    return np.where(c > TOUCHING, c, 0.0), np.where(s > TOUCHING, s, 0.0), times(V.T, e)

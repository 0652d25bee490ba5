"""Bounds on the distance δ between two convex bodies, which need no trust in any method.

The margin along any direction is a lower bound, and the distance between any point of one body and
any point of the other is an upper bound. A method offers both, and the best of each is kept.
"""

import math

import numpy as np

from socp_margin._util.linalg import EPS, dot, frozen, norm
from socp_margin._util.types import Array

# Bodies closer than this share of their size, in every coordinate, count as touching. Exactly
# dependent columns leave gaps of a few hundred roundings, which must not pass for a margin.
TOUCHING = 1e-12
NO_POINT = frozen(np.empty(0))


class Bounds:
    """The best bounds lower ≤ δ ≤ upper so far, for two convex bodies whose centres differ by d.

    Attributes
    ----------
    u
        The unit direction with the largest margin m(u), which is ``lower`` if it is positive.
    reaches
        How far each body reaches from its centre along u, towards the other.
    offsets
        Where the closest points found lie: z₁ = μ₁ − offsets[0] and z₂ = μ₂ + offsets[1].
    rounding
        The size of one rounding error in ``lower``.
    touching
        Whether z₁ and z₂ are the same point.
    """

    def __init__(self, d: Array, scale: Array) -> None:
        self.d = d
        self._scale = scale
        self.lower = 0.0
        self.upper = math.inf
        self.rounding = 0.0
        self.touching = False
        self.u: Array | None = None
        self.reaches = (0.0, 0.0)
        self.offsets = (NO_POINT, NO_POINT)

    @property
    def gap(self) -> float:
        """The relative gap between the bounds: 1 until the lower one is positive."""
        if not (self.lower and self.upper):
            return 1.0
        return max(1 - self.lower / self.upper, 0.0)

    def closed(self, gap: float) -> bool:
        """Whether the bodies touch, or the bounds meet to within ``gap`` and rounding."""
        slack = gap * self.lower + 2 * self.rounding
        return self.touching or (self.lower > 0 and self.upper - self.lower <= slack)

    def offer_reaches(self, u: Array, first: float, second: float) -> None:
        """Bound δ from below along a unit vector, given how far the bodies reach along it."""
        margin = dot(u, self.d) - first - second
        if margin > self.lower:
            size = dot(np.abs(u), self._scale)
            if margin > TOUCHING * size:
                self.lower = margin
                self.u = u
                self.rounding = EPS * size
                self.reaches = (first, second)

    def offer_offsets(self, first: Array, second: Array) -> bool:
        """Bound δ from above by a point of each body, and say whether they are the closest yet."""
        apart = np.abs(self.d - first - second)
        touching = negligible(apart, self._scale)
        # Rounding in a large coordinate would otherwise hide a distance in the small ones.
        distance = 0.0 if touching else norm(np.maximum(apart - 2 * EPS * self._scale, 0.0))
        closer = distance < self.upper
        if closer:
            self.upper = distance
            self.offsets = (first, second)
            self.touching = touching
        return closer


def negligible(sizes: Array, scale: Array) -> bool:
    """Whether each of these sizes counts as zero beside its coordinate's scale."""
    return bool(np.count_nonzero(sizes <= TOUCHING * scale) == len(scale))

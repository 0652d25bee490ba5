"""Two ellipsoids, and the bounds on their distance that anyone can verify."""

import math
from typing import NamedTuple, Self

import numpy as np

from socp_margin._util.linalg import EPS, dot, frozen, norm
from socp_margin._util.types import Array
from socp_margin.geometry.shapes import Factored, Shape

# Ellipsoids closer than this share of their size, in every coordinate, count as touching. Exactly
# dependent columns leave gaps of a few hundred roundings, which must not pass for a margin.
TOUCHING = 1e-12
_NOTHING = frozen(np.empty(0))


class Ellipsoid(NamedTuple):
    """The set {F·a : ‖a‖ ≤ 1} around a centre, where F = κC for the shape's factor C."""

    shape: Shape
    kappa: float

    @property
    def dense(self) -> Factored:
        """The shape, for a method that needs its matrices."""
        assert isinstance(self.shape, Factored)
        return self.shape

    def project(self, u: Array) -> Array:
        """Fᵀu, whose norm is how far the ellipsoid reaches along u."""
        return self.kappa * self.shape.project(u)

    def point(self, a: Array) -> Array:
        """F·a, the point with ball coordinates a."""
        return self.kappa * self.shape.point(a)


class Plane(NamedTuple):
    """The decision plane wᵀx = b."""

    w: Array
    b: float

    @classmethod
    def along(cls, u: Array, margin: float, mean: Array, reach: float) -> Self:
        """The plane across u with both constraints tight, from the first class's mean and reach."""
        t = 2 / margin
        w = frozen(t * u)
        return cls(w, dot(w, mean) - 1 - t * reach)


class Pair:
    """Two ellipsoids whose centres differ by d."""

    def __init__(self, d: Array, first: Ellipsoid, second: Ellipsoid) -> None:
        self.d = d
        self.first = first
        self.second = second
        # The size of each coordinate, which rounding in that coordinate is measured against.
        self.scale: Array = (
            np.abs(d)
            + first.kappa * first.shape.deviations
            + second.kappa * second.shape.deviations
        )
        self.has_matrices = isinstance(first.shape, Factored) and isinstance(second.shape, Factored)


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
        self.d, self._scale = d, scale
        self.lower = 0.0
        self.upper = math.inf
        self.rounding = 0.0
        self.touching = False
        self.u: Array | None = None
        self.reaches = (0.0, 0.0)
        self.offsets = (_NOTHING, _NOTHING)

    @property
    def gap(self) -> float:
        """The relative gap between the bounds: 1 until the lower one is positive."""
        return max(1 - self.lower / self.upper, 0.0) if self.lower and self.upper else 1.0

    def closed(self, gap: float) -> bool:
        """Whether the bodies touch, or the bounds meet to within ``gap`` and rounding."""
        slack = gap * self.lower + 2 * self.rounding
        return self.touching or (self.lower > 0 and self.upper - self.lower <= slack)

    def offer_reaches(self, u: Array, first: float, second: float) -> None:
        """Bound δ from below along a unit vector, given how far the bodies reach along it."""
        margin = dot(u, self.d) - first - second
        if margin > self.lower and margin > TOUCHING * (size := dot(np.abs(u), self._scale)):
            self.lower, self.u, self.rounding = margin, u, EPS * size
            self.reaches = (first, second)

    def offer_offsets(self, first: Array, second: Array) -> bool:
        """Bound δ from above by a point of each body, and say whether they are the closest yet."""
        apart = np.abs(self.d - first - second)
        touching = negligible(apart, self._scale)
        # Rounding in a large coordinate would otherwise hide a distance in the small ones.
        distance = 0.0 if touching else norm(np.maximum(apart - 2 * EPS * self._scale, 0.0))
        if closer := distance < self.upper:
            self.upper, self.offsets, self.touching = distance, (first, second), touching
        return closer


class Bracket(Bounds):
    """The bounds for two ellipsoids. For ``balls`` a₁ and a₂, the offsets are F₁a₁ and F₂a₂."""

    weights = (1.0, 1.0)  # each body is its one ellipsoid

    def __init__(self, pair: Pair) -> None:
        super().__init__(pair.d, pair.scale)
        self.pair = pair
        self.balls = _NOTHING, _NOTHING

    def offer_direction(self, y: Array) -> tuple[Array, Array]:
        """Bound δ from below along y. Returns the ball coordinates of the points it faces."""
        u = y / (norm(y) or 1.0)
        p1, p2 = self.pair.first.project(u), self.pair.second.project(u)
        self.offer_reaches(u, reach1 := norm(p1), reach2 := norm(p2))
        return p1 / (reach1 or 1.0), p2 / (reach2 or 1.0)

    def offer_points(self, a1: Array, a2: Array) -> None:
        """Bound δ from above by two points, first pulled into their ellipsoids."""
        if self.touching:
            return
        a1, a2 = _in_ball(a1), _in_ball(a2)
        if self.offer_offsets(self.pair.first.point(a1), self.pair.second.point(a2)):
            self.balls = a1, a2


def negligible(sizes: Array, scale: Array) -> bool:
    """Whether each of these sizes counts as zero beside its coordinate's scale."""
    return bool(np.count_nonzero(sizes <= TOUCHING * scale) == len(scale))


def _in_ball(a: Array) -> Array:
    return a if (length := norm(a)) <= 1 else a / length

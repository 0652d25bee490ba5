"""Two ellipsoids, the plane between them, and the evidence for the bounds on their distance."""

from typing import NamedTuple, Self

import numpy as np

from socp_margin._util.linalg import dot, frozen, norm
from socp_margin._util.types import Array
from socp_margin.geometry.bounds import NO_POINT, Bounds
from socp_margin.geometry.shapes import Factored, Shape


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

    def reach(self, u: Array) -> float:
        """‖Fᵀu‖."""
        return self.kappa * norm(self.shape.project(u))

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


class Bracket(Bounds):
    """The bounds for two ellipsoids. For ``balls`` a₁ and a₂, the offsets are F₁a₁ and F₂a₂."""

    # Seen as a hull, each body gives all its weight to its one ellipsoid.
    weights = (1.0, 1.0)

    def __init__(self, pair: Pair) -> None:
        super().__init__(pair.d, pair.scale)
        self.pair = pair
        self.balls = NO_POINT, NO_POINT

    def offer_direction(self, y: Array) -> tuple[Array, Array]:
        """Bound δ from below along y. Returns the ball coordinates of the points it faces."""
        u = y / (norm(y) or 1.0)
        p1, p2 = self.pair.first.project(u), self.pair.second.project(u)
        reach1, reach2 = norm(p1), norm(p2)
        self.offer_reaches(u, reach1, reach2)
        return p1 / (reach1 or 1.0), p2 / (reach2 or 1.0)

    def offer_points(self, a1: Array, a2: Array) -> None:
        """Bound δ from above by two points, first pulled into their ellipsoids."""
        if self.touching:
            return
        a1, a2 = _in_ball(a1), _in_ball(a2)
        if self.offer_offsets(self.pair.first.point(a1), self.pair.second.point(a2)):
            self.balls = a1, a2


def _in_ball(a: Array) -> Array:
    length = norm(a)
    return a if length <= 1 else a / length

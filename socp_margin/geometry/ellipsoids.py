"""Two ellipsoids, and the bounds on their distance that anyone can verify."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from socp_margin._util.linalg import EPS, frozen, norm, times
from socp_margin._util.types import Array

# Ellipsoids closer than this share of their size, in every coordinate, count as touching. Exactly
# dependent columns leave gaps of a few hundred roundings, which must not pass for a margin.
TOUCHING = 1e-12


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The set {κ·C·a : ‖a‖ ≤ 1} around a centre. ``gram()`` returns Σ = CCᵀ."""

    factor: Array
    kappa: float
    gram: Callable[[], Array]

    def project(self, u: Array) -> Array:
        """Fᵀu, whose norm is how far the ellipsoid reaches along u."""
        return self.kappa * times(self.factor.T, u)

    def point(self, a: Array) -> Array:
        """F·a, the point with ball coordinates a."""
        return self.kappa * times(self.factor, a)


class Plane(NamedTuple):
    """The decision plane wᵀx = b."""

    w: Array
    b: float

    @classmethod
    def along(cls, u: Array, margin: float, mean: Array, reach: float) -> Self:
        """The plane across u with both constraints tight, from the first class's mean and reach."""
        t = 2 / margin
        w = frozen(t * u)
        return cls(w, float(w.dot(mean)) - 1 - t * reach)


class Pair:
    """Two ellipsoids whose centres differ by d."""

    def __init__(self, d: Array, first: Ellipsoid, second: Ellipsoid) -> None:
        self.d = d
        self.first = first
        self.second = second
        # The size of each coordinate, which rounding in that coordinate is measured against.
        self.scale: Array = (
            np.abs(d)
            + first.kappa * np.sqrt(first.gram().diagonal())
            + second.kappa * np.sqrt(second.gram().diagonal())
        )


class Bracket:
    """The best bounds lower ≤ δ ≤ upper offered so far, with the evidence for each.

    Attributes
    ----------
    u
        The unit direction with the largest margin m(u), which is ``lower`` if it is positive.
    reaches
        ‖F₁ᵀu‖ and ‖F₂ᵀu‖.
    a1, a2, offsets
        The closest points found, z₁ = μ₁ − F₁a₁ and z₂ = μ₂ + F₂a₂, and (F₁a₁, F₂a₂).
    rounding
        The size of one rounding error in ``lower``.
    touching
        Whether z₁ and z₂ are the same point.
    """

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.lower = 0.0
        self.upper = math.inf
        self.rounding = 0.0
        self.touching = False
        self.u: Array | None = None
        self.reaches = (0.0, 0.0)
        self.a1 = self.a2 = np.empty(0)
        self.offsets = (self.a1, self.a2)

    @property
    def gap(self) -> float:
        """The relative gap between the bounds: 1 until the lower one is positive."""
        return max(1 - self.lower / self.upper, 0.0) if self.lower and self.upper else 1.0

    def closed(self, gap: float) -> bool:
        """Whether the ellipsoids touch, or the bounds meet to within ``gap`` and rounding."""
        slack = gap * self.lower + 2 * self.rounding
        return self.touching or (self.lower > 0 and self.upper - self.lower <= slack)

    def offer_direction(self, y: Array) -> tuple[Array, Array]:
        """Bound δ from below along y. Returns the ball coordinates of the points it faces."""
        pair = self.pair
        u = y / (norm(y) or 1.0)
        p1, p2 = pair.first.project(u), pair.second.project(u)
        reach1, reach2 = norm(p1), norm(p2)
        margin = float(u.dot(pair.d)) - reach1 - reach2
        if margin > self.lower and margin > TOUCHING * (size := float(np.abs(u).dot(pair.scale))):
            self.lower, self.u, self.rounding = margin, u, EPS * size
            self.reaches = (reach1, reach2)
        return p1 / (reach1 or 1.0), p2 / (reach2 or 1.0)

    def offer_points(self, a1: Array, a2: Array) -> None:
        """Bound δ from above by two points, first pulled into their ellipsoids."""
        if self.touching:
            return
        pair = self.pair
        a1, a2 = a1 / max(norm(a1), 1.0), a2 / max(norm(a2), 1.0)
        offsets = pair.first.point(a1), pair.second.point(a2)
        apart = np.abs(pair.d - offsets[0] - offsets[1])
        self.touching = bool((apart <= TOUCHING * pair.scale).all())
        # Rounding in a large coordinate would otherwise hide a distance in the small ones.
        distance = 0.0 if self.touching else norm(np.maximum(apart - 2 * EPS * pair.scale, 0.0))
        if distance < self.upper:
            self.upper, self.a1, self.a2, self.offsets = distance, a1, a2, offsets

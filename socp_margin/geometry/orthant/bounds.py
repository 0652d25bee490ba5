"""Bounds on the widest margin δ when weights have signs, and are measured in a mixed norm N.

An allowed direction v gives δ ≥ m(v)/N(v). A point of each ellipsoid gives δ ≤ N*(r), where r is
their difference without the entries that the signs forbid, and N* is the dual norm.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from socp_margin._util.linalg import EPS, dot, norm
from socp_margin._util.types import Array
from socp_margin.geometry.bounds import Bounds, negligible
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.orthant.columns import ShapeByColumns

# The difference of two points is known to so many roundings of each coordinate's scale. The L1
# norm's dual is a maximum, so one large coordinate's rounding would otherwise hide the bound.
_ROUNDINGS = 8


class Orthant(NamedTuple):
    """The weights with signs·v ≥ 0, measured by N(v) = (1 − l1_ratio)‖v‖₂ + l1_ratio‖v‖₁."""

    signs: Array
    l1_ratio: float

    def norm(self, v: Array) -> float:
        """N(v)."""
        return (1 - self.l1_ratio) * norm(v) + self.l1_ratio * float(np.abs(v).sum())

    def allowed(self, r: Array) -> Array:
        """The vector with zero wherever it breaks a sign."""
        return np.where(self.signs * r < 0, 0.0, r)

    def dual_norm(self, sizes: Array, radius: float = 0.0) -> float:
        """The least dual norm within ``radius`` of a vector whose entries have these sizes.

        It is the λ at which ‖(sizes − l1_ratio·λ)₊‖ = (1 − l1_ratio)·λ + radius. The difference of
        the two sides is convex and falls, so Newton's method climbs to it from below.
        """
        ratio = self.l1_ratio
        if not ratio:
            return max(norm(sizes) - radius, 0.0)
        level = max(float(sizes.max()) - radius, 0.0)
        while True:
            sizes = sizes[sizes > ratio * level]
            excess = sizes - ratio * level
            length = norm(excess)
            surplus = length - (1 - ratio) * level - radius
            if surplus <= 0:
                return level
            step = surplus / (ratio * float(excess.sum()) / length + 1 - ratio)
            level += step
            if not step > 4 * EPS * level:
                return level


class OrthantBracket(Bounds):
    """The best bounds so far. ``u`` has N(u) = 1, and ``balls`` leave out the ridges' part."""

    def __init__(self, pair: Pair, orthant: Orthant) -> None:
        super().__init__(pair.d, pair.scale)
        first, second = pair.first.shape, pair.second.shape
        assert isinstance(first, ShapeByColumns)
        assert isinstance(second, ShapeByColumns)
        self.pair = pair
        self.orthant = orthant
        self.shapes = first, second
        self.kappas = pair.first.kappa, pair.second.kappa
        self.balls: Sequence[Array] = np.zeros(first.width), np.zeros(second.width)

    def offer_direction(self, v: Array, reaches: Sequence[float] | None = None) -> None:
        """Bound δ from below along v, unless it breaks a sign. Its ``reaches`` may be known."""
        length = self.orthant.norm(v)
        if not 0 < length < math.inf or (self.orthant.signs * v).min() < 0:
            return
        first, second = reaches or (norm(e.project(v)) for e in (self.pair.first, self.pair.second))
        u = v / length + 0.0  # Adding zero clears any −0.
        self.offer_reaches(u, first / length, second / length)
        if self.u is u:
            self.rounding *= _ROUNDINGS

    def offer_points(self, balls: Sequence[Array]) -> tuple[Array, float]:
        """Bound δ from above by a point of each ellipsoid, given by its root's coordinates.

        What those leave of each unit ball goes to the ridge, in the best direction. The result is
        the difference of the points before that, and the bound.
        """
        balls = [a / max(norm(a), 1.0) for a in balls]
        sides = list(zip(self.shapes, self.kappas, balls, strict=True))
        first, second = (kappa * shape.combination(a) for shape, kappa, a in sides)
        between = self.d - first - second
        radii = [kappa * math.sqrt(s.ridge * max(1 - dot(a, a), 0.0)) for s, kappa, a in sides]
        if radius := sum(radii):
            allowed = self.orthant.allowed(between)
            cut = self.orthant.l1_ratio * self.orthant.dual_norm(np.abs(allowed), radius)
            excess = allowed - np.clip(allowed, -cut, cut)
            excess /= max(norm(excess), radius)
            first, second = first + radii[0] * excess, second + radii[1] * excess
        apart = np.abs(self.orthant.allowed(self.d - first - second))
        touching = negligible(apart, self._scale)
        sizes = np.maximum(apart - _ROUNDINGS * EPS * self._scale, 0.0)
        bound = 0.0 if touching else self.orthant.dual_norm(sizes)
        if bound < self.upper:
            self.upper, self.touching = bound, touching
            self.offsets, self.balls = (first, second), balls
        return between, bound

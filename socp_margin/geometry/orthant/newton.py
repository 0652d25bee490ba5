"""Newton's method on the weights that are not zero: a few factorisations, and no guarantee.

With c the best margin so far, or 0 while no direction separates, let G(v) = c·N(v) + ‖F₁ᵀv‖ +
‖F₂ᵀv‖. The method minimises ½G(v)² − dᵀv, and raises c as it goes. That needs no separating start:
if the least value at c = 0 shows no margin, its gradient gives a common point. It gives up at a
flat contact, where G has a kink.
"""

import math
from collections.abc import Sequence

import numpy as np

from socp_margin._util.linalg import dot, norm
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.bounds import TOUCHING
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.distance import FULL_PRECISION
from socp_margin.geometry.orthant.bounds import OrthantBracket
from socp_margin.geometry.orthant.systems import NewtonSystem, Solver

# Five to fifteen steps are usual, so this many mean that the method has failed.
_MAX_STEPS = 60
# So do this many steps that gain nothing, or that the line search has to cut to under this stride.
_MAX_SETBACKS = 4
_SHORT = 0.2
_STRIDES = tuple(0.5**k for k in range(8))
# Under the L1 norm, a step admits at most so many features, or as many as it has already.
_ADMITTED = 48
# Weights that would cross zero are pinned there and the step is found again, so many times at most.
_MAX_PINNINGS = 6
# After a step of less than this relative size, the Hessian has hardly changed and is used again.
_SETTLED = 1e-3
# Conjugate gradients solve for a step to this accuracy.
_ACCURACY = 1e-2
# A step may lose this share of dᵀv/G(v) to rounding.
_ROUNDING = 1e-14


def newton(bracket: OrthantBracket, budget: Budget, gap: float, v: Array) -> Array:
    """Narrow the bracket from an allowed v with dᵀv > 0, and return the last iterate.

    It goes on beyond ``gap`` for as long as that pays, because the last steps are the cheapest.
    """
    face: _Face | None = None
    point = _Point(bracket, v)
    setbacks, moved, least = 0, math.inf, math.inf
    for _ in range(_MAX_STEPS):
        bracket.offer_direction(point.v, point.reaches)
        between, bound = bracket.offer_points(point.balls())
        # Once the steps are tiny, each should halve the bound's distance from the margin.
        stuck = moved < _SETTLED**2 and bound - point.margin > least / 2
        least = min(least, bound - point.margin)
        setbacks += stuck
        if bracket.closed(gap if stuck else min(gap, FULL_PRECISION)) or setbacks >= _MAX_SETBACKS:
            break
        budget.spend()
        features = _working_set(bracket, point, between)
        if face is None or moved > _SETTLED or not face.fits(features, point.v):
            face = _Face(bracket, point, features, between)
        if (found := face.step(point, between)) is None:
            break
        reached, stride = found
        setbacks += stride < _SHORT
        scale = bracket.pair.scale
        moved = norm(scale * (reached.v - point.v)) / norm(scale * point.v) / stride**2
        point = reached
    return point.v


def violators(bracket: OrthantBracket, between: Array, level: float, most: int) -> Indices:
    """The features that would best widen a margin of ``level``, given the points' difference."""
    orthant, scale = bracket.orthant, bracket.pair.scale
    excess = np.abs(orthant.allowed(between)) - orthant.l1_ratio * level
    found = np.flatnonzero(excess > TOUCHING / 2 * scale)
    if len(found) > most:
        found = found[np.argpartition(-excess[found] / scale[found], most)[:most]]
    return found


def _working_set(bracket: OrthantBracket, point: "_Point", between: Array) -> Indices:
    chosen = point.v != 0
    most = max(_ADMITTED, int(chosen.sum())) if bracket.orthant.l1_ratio else len(chosen)
    chosen[violators(bracket, np.where(chosen, 0.0, between), point.margin, most)] = True
    return np.flatnonzero(chosen)


class _Point:
    """A direction, scaled so that dᵀv = 1, and how far each ellipsoid reaches along it."""

    def __init__(self, bracket: OrthantBracket, v: Array) -> None:
        self.v = v = v / dot(bracket.d, v)
        self.scores = [shape.scores(v) for shape in bracket.shapes]
        length = norm(v)
        self.spreads = [
            math.hypot(norm(scores), math.sqrt(shape.ridge) * length)
            for shape, scores in zip(bracket.shapes, self.scores, strict=True)
        ]
        self.reaches = [k * spread for k, spread in zip(bracket.kappas, self.spreads, strict=True)]
        self.size = bracket.orthant.norm(v)
        self.margin = max(1 - sum(self.reaches), 0.0) / self.size
        self.total = self.cost(self.margin)

    def cost(self, margin: float) -> float:
        """G(v), for c = ``margin``."""
        return margin * self.size + sum(self.reaches)

    def balls(self) -> list[Array]:
        """The points that face each other along v, drawn back to where they meet if they pass."""
        pairs = zip(self.scores, self.spreads, strict=True)
        return [scores / (self.total * spread or 1.0) for scores, spread in pairs]


class _Face:
    """The Hessian at a point, on the features that may move, each within the sign that it has."""

    def __init__(
        self, bracket: OrthantBracket, point: _Point, features: Indices, between: Array
    ) -> None:
        self._bracket = bracket
        self._features = features
        ratio = bracket.orthant.l1_ratio
        v = point.v[features]
        self._signs = np.sign(np.where(v, v, between[features]))
        # Without a margin the norm plays no part, and a free weight may change its sign.
        self._bounded = (bracket.orthant.signs[features] != 0) | bool(ratio * point.margin)
        # G is a sum of norms. Each has the Hessian (Σ − zzᵀ)/spread, where z is its gradient.
        shapes = [shape.take(features) for shape in bracket.shapes]
        spreads = [spread or math.inf for spread in point.spreads]
        weights = [point.total * k / s for k, s in zip(bracket.kappas, spreads, strict=True)]
        radii = [
            (shape.combination(scores) + shape.ridge * v) / spread
            for shape, scores, spread in zip(shapes, point.scores, spreads, strict=True)
        ]
        bend = point.margin * (1 - ratio) / norm(v)
        gradient = bracket.d[features] * point.total - point.total * self._residual(point, between)
        self._system = NewtonSystem(
            diagonal=np.full(len(v), bend),
            shapes=shapes,
            weights=weights,
            vectors=[*radii, v / norm(v), gradient],
            amounts=[-weights[0], -weights[1], -bend, 1.0],
        )
        self._solve: Solver | None = None

    def fits(self, features: Indices, v: Array) -> bool:
        """Whether the face has just these features, and v lies inside it."""
        return np.array_equal(features, self._features) and bool(v[features].all())

    def _residual(self, point: _Point, between: Array) -> Array:
        """d − ∇G/G, which vanishes at the optimum."""
        bracket, v = self._bracket, point.v[self._features]
        ratio = bracket.orthant.l1_ratio
        sides = zip(bracket.shapes, bracket.kappas, point.spreads, strict=True)
        ridge = sum(kappa * shape.ridge / spread for shape, kappa, spread in sides if spread)
        slope = ridge / point.total + point.margin * (1 - ratio) / norm(v)
        return np.asarray(between[self._features] - slope * v - point.margin * ratio * self._signs)

    def step(self, point: _Point, between: Array) -> tuple[_Point, float] | None:
        """The next point and the stride that reached it, or None if there is no way on."""
        self._solve = self._solve or self._system.solver(_ACCURACY)
        if self._solve is None:
            return None
        v = point.v[self._features]
        # At its best length the iterate is v/G², so in the units of v the gradient grows by G².
        descent = point.total**2 * self._residual(point, between)
        free = step = self._solve(descent)
        pinned = np.zeros(len(v), dtype=bool)
        for _ in range(_MAX_PINNINGS):
            crossing = self._bounded & (self._signs * (v + step) < 0)
            pinned |= crossing
            if not crossing.any() or pinned.all():
                break
            if (solve := self._system.solver(_ACCURACY, np.flatnonzero(~pinned))) is None:
                break
            step = np.where(pinned, -v, step)
            step += solve(descent - self._system.times(step))
        # The pinned step is usually the better, but only the free one is sure to descend.
        if step is not free and (found := self._search(point, step, _STRIDES[:2])):
            return found
        return self._search(point, free, _STRIDES)

    def _search(
        self, point: _Point, step: Array, strides: Sequence[float]
    ) -> tuple[_Point, float] | None:
        """The first point along the step, cut off at zero, that is no worse."""
        for stride in strides:
            moved = point.v[self._features] + stride * step
            v = np.zeros_like(point.v)
            v[self._features] = np.where(self._bounded & (self._signs * moved < 0), 0.0, moved)
            if 0 < dot(self._bracket.d, v) < math.inf:
                trial = _Point(self._bracket, v)
                if trial.cost(point.margin) <= point.total * (1 + _ROUNDING):
                    return trial, stride
        return None

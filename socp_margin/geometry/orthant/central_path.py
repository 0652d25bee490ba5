"""The central path on a working set of features: slower than Newton's method, but it takes all.

Each feature in the set has a sign, and one that may have either is there twice. A primal-dual
interior-point method then maximises dᵀx − t₁ − t₂ subject to tᵢ ≥ ‖Fᵢᵀx‖, N(x) ≤ 1 and x ≥ 0. That
always has a solution, and its multipliers are a point of each ellipsoid. They price the features
that were left out, and the best of those join the set for the next round.
"""

from collections.abc import Callable

import numpy as np

from socp_margin._util.linalg import dot
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Ellipsoid
from socp_margin.geometry.hulls.lorentz import Lorentz, NesterovTodd, mehrotra_step
from socp_margin.geometry.orthant.bounds import OrthantBracket
from socp_margin.geometry.orthant.newton import violators
from socp_margin.geometry.orthant.systems import NewtonSystem

# Rounding ends a path long before this, and every round but the last adds features.
_MAX_STEPS = 120
_MAX_ROUNDS = 100
# A round admits at most so many features, or as many as have weights already.
_ADMITTED = 150
# A feature whose price is this near the margin joins too, or it might soon cost another round.
_NEARLY = 0.85
# The others are priced once the path's gap has fallen to this share of the first. The round ends
# when they account for so many times more of the whole gap than the path does.
_PRICED_FROM = 1e-2
_LEFT_OUT = 10
# A step is refined so many times at most, or until it changes by less than this share.
_REFINEMENTS = 6
_SETTLED = 1e-7
_ACCURACY = 1e-6
# The cones are the two ellipsoids' and the norm's, and then a half-line for each sign.
_NORM = 2
_HALF_LINES = 3


def follow(bracket: OrthantBracket, budget: Budget, gap: float, v: Array) -> Array:
    """Narrow the bracket, starting with the features of v, and return the last direction."""
    if bracket.orthant.l1_ratio:
        features = np.flatnonzero(v)
        signs = np.sign(v[features])
    else:
        # Signs alone leave too many weights for a working set to pay.
        features = np.flatnonzero(bracket.pair.scale)
        signs = bracket.orthant.signs[features]
    for _ in range(_MAX_ROUNDS):
        path = _Path(bracket, features, signs)
        v, entering, entering_signs = _round(bracket, budget, gap, path)
        if not len(entering):
            break
        # Dropping the features without weight would take three times the rounds: many come back.
        features, signs = np.append(features, entering), np.append(signs, entering_signs)
    return v


def _round(
    bracket: OrthantBracket, budget: Budget, gap: float, path: "_Path"
) -> tuple[Array, Indices, Array]:
    """Follow one path. The result is its direction, and any features to add with their signs."""
    first_gap = path.gap
    for _ in range(_MAX_STEPS):
        budget.spend()
        ended = not path.advance()
        if path.gap > _PRICED_FROM * first_gap and not ended:
            continue
        v = path.direction()
        bracket.offer_direction(v)
        between, bound = bracket.offer_points(path.balls())
        if bracket.closed(gap):
            break
        if ended or bound - path.level > _LEFT_OUT * path.gap:
            most = max(_ADMITTED, int(np.count_nonzero(v)))
            outside = path.outside(between)
            if len(violators(bracket, outside, path.level, most)):
                entering = violators(bracket, outside, _NEARLY * path.level, most)
                return v, entering, np.sign(between[entering])
        if ended:
            break
    return path.direction(), np.empty(0, dtype=np.intp), np.empty(0)


class _Path:
    """The iterates x = (weights, t₁, t₂) and z, for the cones' slacks s = A·x + h."""

    def __init__(self, bracket: OrthantBracket, features: Indices, signs: Array) -> None:
        self._features, self._signs = features, signs
        self._n = len(bracket.d)
        self._ratio = bracket.orthant.l1_ratio
        self._turns = np.where(signs < 0, -1.0, 1.0)
        self._bounded = np.flatnonzero(signs)
        self._shapes = [shape.take(features, self._turns) for shape in bracket.shapes]
        self._sides = list(map(Ellipsoid, self._shapes, bracket.kappas))
        self._cost = np.append(-self._turns * bracket.d[features], (1.0, 1.0))
        sizes = [*(shape.rank for shape in self._shapes), len(features)]
        self._cones = cones = Lorentz(sizes + [0] * len(self._bounded))
        ends = cones.count + np.cumsum([0, *sizes])
        self._tails = list(map(slice, ends, ends[1:]))

        # Equal weights are well inside every cone, and z is chosen to be central there.
        weights = np.ones(len(features))
        weights /= 2 * bracket.orthant.norm(weights)
        mu = dot(weights, bracket.pair.scale[features])
        self._x = np.append(weights, (2 * mu, 2 * mu))
        self._s = self._forward(self._x)
        self._s[_NORM] += 1.0
        self._z = 2 * mu * cones.signs * self._s / cones.lorentz_norms(self._s)[cones.owners] ** 2
        self._vanishing = np.zeros(len(self._bounded), dtype=bool)

    @property
    def gap(self) -> float:
        """The duality gap on the working set."""
        return dot(self._s, self._z)

    @property
    def level(self) -> float:
        """The norm's multiplier, which bounds the margin on the working set."""
        return float(self._z[_NORM])

    def direction(self) -> Array:
        """The weights of all the features, with zero for those that are on their way there."""
        weights = self._x[:-2].copy()
        weights[self._bounded] = np.where(self._vanishing, 0.0, self._s[_HALF_LINES : self._count])
        return np.asarray(np.bincount(self._features, self._turns * weights, self._n), dtype=float)

    def balls(self) -> list[Array]:
        """The point of each ellipsoid that the multipliers give, in its root's coordinates."""
        sides = zip(self._shapes, self._tails, self._z, strict=False)
        return [self._z[tail][: shape.width] / -head for shape, tail, head in sides]

    def outside(self, between: Array) -> Array:
        """The points' difference, with zero where the working set has that feature and sign."""
        outside = between.copy()
        outside[self._features[self._signs * between[self._features] >= 0]] = 0.0
        return outside

    def advance(self) -> bool:
        """Take a step, unless rounding has ended the path."""
        cones = self._cones
        scaling = NesterovTodd(cones, self._s, self._z)
        point = scaling.point
        if not (cones.lorentz_norms(point) > 0).all() or not (solve := self._factorised(scaling)):
            return False
        residual = self._backward(self._z) - self._cost

        def correction(dx: Array, dz: Array) -> tuple[Array, Array]:
            change = solve(residual + self._backward(dz))
            return change, self._forward(change)

        mu = self.gap / cones.count
        step = mehrotra_step(
            scaling, mu, correction, size=len(self._x), refinements=_REFINEMENTS, settled=_SETTLED
        )
        if step is None:
            return False
        dx, ds, dz, stride = step
        self._x = self._x + stride * dx
        self._s = self._s + stride * self._forward(dx)
        self._z = self._z + stride * scaling.inverse(dz)
        # Of a weight and its multiplier, one goes to zero. It is the one that falls faster.
        self._vanishing = (ds < dz)[_HALF_LINES : self._count]
        return True

    @property
    def _count(self) -> int:
        return self._cones.count

    def _forward(self, x: Array) -> Array:
        """A·x."""
        weights = x[:-2]
        heads = [x[-2], x[-1], -self._ratio * weights.sum()]
        tails = [side.project(weights) for side in self._sides]
        return np.concatenate([heads, weights[self._bounded], *tails, (1 - self._ratio) * weights])

    def _backward(self, z: Array) -> Array:
        """Aᵀz."""
        first, second, last = (z[tail] for tail in self._tails)
        total = self._sides[0].point(first) + self._sides[1].point(second)
        total += (1 - self._ratio) * last - self._ratio * z[_NORM]
        total[self._bounded] += z[_HALF_LINES : self._count]
        return np.concatenate([total, z[:_NORM]])

    def _factorised(self, scaling: NesterovTodd) -> Callable[[Array], Array] | None:
        """A solver for AᵀW⁻²A, from which t₁ and t₂ are eliminated by hand."""
        ratio, w, curvatures = self._ratio, scaling.w, scaling.eta**-2
        own, heads, across = curvatures[:_NORM], w[:_NORM], curvatures[_NORM]
        pivots = 2 * heads**2 - 1
        radii = [side.point(w[tail]) for side, tail in zip(self._sides, self._tails, strict=False)]
        diagonal = np.full(len(self._features), across * (1 - ratio) ** 2)
        diagonal[self._bounded] += curvatures[_HALF_LINES:]
        slope = ratio * w[_NORM] + (1 - ratio) * w[self._tails[_NORM]]
        solve = NewtonSystem(
            diagonal=diagonal,
            shapes=self._shapes,
            weights=[c * side.kappa**2 for c, side in zip(own, self._sides, strict=True)],
            vectors=[*radii, slope, np.full(len(slope), ratio)],
            amounts=[*(-2 * own / pivots), 2 * across, -across],
        ).solver(_ACCURACY)
        if solve is None:
            return None
        links = (2 * heads / pivots)[:, None] * np.array(radii)

        def with_heads(target: Array) -> Array:
            weights = solve(target[:-2] + target[-2] * links[0] + target[-1] * links[1])
            along = [dot(link, weights) for link in links]
            return np.append(weights, target[-2:] / (own * pivots) + along)

        return with_heads

"""The distance and the tangency of ellipsoids that are known only by products with vectors."""

import numpy as np

from socp_margin._util.linalg import dot, norm, times
from socp_margin._util.types import Array
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin.geometry.pair.envelope import shares
from socp_margin.geometry.pair.newton import Iterate, first_guess, offer
from socp_margin.geometry.pair.subspace import Subspace, Thrift, Weights
from socp_margin.geometry.shapes import Factored, Shape

# The first class's share in the mixtures of the two covariances that trace the tangency.
_SHARES = (0.5, 1.0, 0.0, 0.9, 0.1, 0.7, 0.3, 0.98, 0.02, 0.998, 0.002)
_WHOLE = 40.0  # the θ at which the first ellipsoid has the whole share
_REFINING = 20  # steps
_TANGENCY_PRECISION = 1e-4  # of each direction. That of κ is its square


class _Recurrence(Subspace):
    """A subspace that keeps six vectors and no factor: locally optimal conjugate gradients."""

    capacity, steps = 6, 5000

    def _wants_factor(self, weights: Weights, age: int, thrift: Thrift) -> bool:
        return False


def close_by_products(bracket: Bracket, budget: Budget, gap: float) -> None:
    """Narrow the bracket as far as products can. Singular covariances may leave it open."""
    pair, sides = bracket.pair, (bracket.pair.first, bracket.pair.second)
    if not (solid := [side for side in sides if side.kappa and side.shape.deviations.any()]):
        bracket.offer_points(*bracket.offer_direction(pair.d))
        return
    if len(solid) == 1:  # Newton needs two ellipsoids, and one is the sum of its two halves
        pair = Pair(pair.d, half := solid[0]._replace(kappa=solid[0].kappa / 2), half)
    # Along d itself, a column in large units would drown the others, and take their digits.
    first = pair.d / np.where(pair.scale > 0, pair.scale, 1.0) ** 2
    reached = first_guess(pair, first)
    # Each round starts afresh, without the last one's rounding.
    for overlap in (1e-5, 1e-14, 1e-14):
        before, kappas = bracket.gap, (pair.first.kappa, pair.second.kappa)
        reached = _Recurrence(pair, reached.y).solve(kappas, reached, budget, overlap)
        found = reached
        if len(solid) == 1:
            found = reached._replace(theta=_WHOLE if solid[0] is sides[0] else -_WHOLE)
        if found.tau:
            offer(bracket, found)
            if not bracket.closed(gap):
                _refine(bracket, found)
        else:
            _offer_overlap(bracket, found)
        if bracket.closed(gap) or (reached.tau and bracket.gap > 1e-3 * before):
            break
    if not bracket.closed(gap) and budget.exhausted():
        budget.spend()  # which says what ran out


def _refine(bracket: Bracket, iterate: Iterate) -> None:
    """Correct the points along columns in large units, where each rounding of y moves them far.

    With τ magnified, only those columns are corrected, and that hardly changes ‖a₁‖ and ‖a₂‖.
    """
    (tau, theta, y), first, second = iterate, bracket.pair.first, bracket.pair.second
    s1, s2 = shares(theta)
    a1, a2 = first.project(y) / s1, second.project(y) / s2
    weights = 1e3 * tau, first.kappa**2 / s1, second.kappa**2 / s2
    for _ in range(2):
        a1, a2 = a1 / (norm(a1) or 1.0), a2 / (norm(a2) or 1.0)
        residual = bracket.d - tau * y - first.point(a1) - second.point(a2)
        change = conjugate_gradients(first.shape, second.shape, weights, residual, 1e-4, _REFINING)
        a1, a2 = a1 + first.project(change) / s1, a2 + second.project(change) / s2
        bracket.offer_points(a1, a2)


def conjugate_gradients(
    first: Shape,
    second: Shape,
    weights: Weights,
    target: Array,
    tol: float,
    steps: int,
    start: Array | None = None,
) -> Array:
    """Approach y with (τI + c₁Σ₁ + c₂Σ₂)y = target, for ``weights`` τ, c₁ and c₂.

    SciPy's own would wake NumPy's BLAS threads, which made a whole fit several times slower.
    """
    tau, c1, c2 = weights

    def image(v: Array) -> Array:
        return tau * v + c1 * first.times(v) + c2 * second.times(v)

    diagonal = tau + c1 * first.deviations**2 + c2 * second.deviations**2
    diagonal[diagonal == 0] = 1.0
    y = np.zeros_like(target) if start is None else start
    residual = target if start is None else target - image(start)
    step, before, enough = np.zeros_like(target), 1.0, tol * norm(target)
    for _ in range(steps):
        if norm(residual) <= enough:
            break
        size = dot(residual, scaled := residual / diagonal)
        step = scaled + size / before * step
        if not (curvature := dot(step, moved := image(step))) > 0:
            return y if y.any() else step
        y, residual, before = y + size / curvature * step, residual - size / curvature * moved, size
    return y


def _offer_overlap(bracket: Bracket, iterate: Iterate) -> None:
    """Offer the two nearly equal points. A class with a ridge can step the rest of the way."""
    sides = bracket.pair.first, bracket.pair.second
    balls = [
        side.project(iterate.y) / s for side, s in zip(sides, shares(iterate.theta), strict=True)
    ]
    for k in (0, 1) if norm(balls[0]) < norm(balls[1]) else (1, 0):
        if sides[k].kappa:
            apart = bracket.d - sides[0].point(balls[0]) - sides[1].point(balls[1])
            balls[k] = sides[k].shape.absorbing(balls[k], apart / sides[k].kappa)
    bracket.offer_points(*balls)


def touching_span(pair: Pair) -> Pair:
    """A small pair with the same tangency, to several digits, for classes with a ridge.

    The ellipsoids touch across (Σ₁ + ρΣ₂)⁻¹d, and a few of those span all the others closely. Any
    direction in the span is a real one, so κ that the small pair allows are truly feasible.
    """
    n, first, second = len(pair.d), pair.first.shape, pair.second.shape
    basis, images = np.empty((0, n)), np.empty((2, 0, 0))
    units = [norm(side.deviations) ** -2 for side in (first, second)]
    for share in _SHARES:
        weights = 0.0, share * units[0], (1 - share) * units[1]
        guess = None
        if len(basis):
            small = weights[1] * images[0] + weights[2] * images[1]
            guess = times(basis.T, np.linalg.lstsq(small, times(basis, pair.d))[0])
        y = conjugate_gradients(first, second, weights, pair.d, _TANGENCY_PRECISION, 1000, guess)
        length = norm(y)
        for _ in range(2 * bool(len(basis))):  # the second pass removes the rounding of the first
            y = y - times(basis.T, times(basis, y))
        if norm(y) > 1e-10 * length:
            basis, images = (
                np.vstack([basis, y / norm(y)]),
                np.pad(images, ((0, 0), (0, 1), (0, 1))),
            )
            for image, side in zip(images, (first, second), strict=True):
                image[-1] = image[:, -1] = times(basis, side.times(basis[-1]))
    sides = (Ellipsoid(Factored(_root(image)), 1.0) for image in images)
    return Pair(times(basis, pair.d), *sides)


def _root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0.0)))

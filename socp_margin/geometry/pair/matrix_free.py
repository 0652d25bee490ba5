"""The distance and the tangency of ellipsoids that are known only by products with vectors."""

import numpy as np

from socp_margin._util.linalg import dot, norm, times
from socp_margin._util.types import Array
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin.geometry.pair.envelope import shares
from socp_margin.geometry.pair.newton import Iterate, first_guess, offer
from socp_margin.geometry.pair.subspace import RefactorisationPolicy, Subspace, Weights
from socp_margin.geometry.shapes import Factored, Shape

# The first class's share in the mixtures of the two covariances that trace the tangency.
_SHARES = (0.5, 1.0, 0.0, 0.9, 0.1, 0.7, 0.3, 0.98, 0.02, 0.998, 0.002)
# The tangency's directions are found to this precision, which gives κ to its square.
_TANGENCY_PRECISION = 1e-4
_TANGENCY_STEPS = 1000
# A direction of which less than this share lies outside the span adds only rounding noise.
_NEW_SHARE = 1e-10

# At this θ, s rounds to 1 and the first ellipsoid has the whole share.
_WHOLE = 40.0
# Each round's precision for an overlap. A ridge can close a loose one exactly, so that comes first.
_OVERLAP_PRECISIONS = (1e-5, 1e-14, 1e-14)
# Another round is worth its cost only if the last one cut the gap to this share.
_PROGRESS = 1e-3
# Refinement magnifies τ by this much. Its corrections are tiny, so a rough solve is enough.
_MAGNIFICATION = 1e3
_REFINING_PRECISION = 1e-4
_REFINING_STEPS = 20


class _ShortSubspace(Subspace):
    """A subspace that keeps six vectors and no factor: locally optimal conjugate gradients."""

    capacity = 6
    max_steps = 5000

    def _wants_factor(self, weights: Weights, age: int, policy: RefactorisationPolicy) -> bool:
        return False


def close_by_products(bracket: Bracket, budget: Budget, gap: float) -> None:
    """Narrow the bracket as far as products can. Singular covariances may leave it open."""
    pair = bracket.pair
    solid = [
        side for side in (pair.first, pair.second) if side.kappa and side.shape.deviations.any()
    ]
    if not solid:
        bracket.offer_points(*bracket.offer_direction(pair.d))
        return
    if len(solid) == 1:
        # Newton's method needs two ellipsoids, and one is the sum of its two halves.
        half = Ellipsoid(solid[0].shape, solid[0].kappa / 2)
        pair = Pair(pair.d, half, half)
    kappas = pair.first.kappa, pair.second.kappa
    # Along d itself, a column in large units would drown the others, and take their digits.
    reached = first_guess(pair, pair.d / np.where(pair.scale > 0, pair.scale, 1.0) ** 2)
    # Each round starts a new subspace, without the last one's rounding.
    for overlap in _OVERLAP_PRECISIONS:
        gap_before = bracket.gap
        reached = _ShortSubspace(pair, reached.y).solve(kappas, reached, budget, overlap)
        found = reached
        if len(solid) == 1:
            found = reached._replace(theta=_WHOLE if solid[0] is bracket.pair.first else -_WHOLE)
        if found.tau:
            offer(bracket, found)
            if not bracket.closed(gap):
                _refine(bracket, found)
        else:
            _offer_overlap(bracket, found)
        if bracket.closed(gap) or (reached.tau and bracket.gap > _PROGRESS * gap_before):
            break
    if not bracket.closed(gap) and (limit := budget.exhausted()):
        raise Exhausted(limit)


def _refine(bracket: Bracket, iterate: Iterate) -> None:
    """Correct the points along columns in large units, where each rounding of y moves them far.

    With τ magnified, only those columns are corrected, and that hardly changes ‖a₁‖ and ‖a₂‖.
    """
    tau, theta, y = iterate
    first, second = bracket.pair.first, bracket.pair.second
    s1, s2 = shares(theta)
    a1, a2 = first.project(y) / s1, second.project(y) / s2
    weights = _MAGNIFICATION * tau, first.kappa**2 / s1, second.kappa**2 / s2
    for _ in range(2):
        a1, a2 = a1 / (norm(a1) or 1.0), a2 / (norm(a2) or 1.0)
        residual = bracket.d - tau * y - first.point(a1) - second.point(a2)
        change = conjugate_gradients(
            first.shape,
            second.shape,
            weights,
            residual,
            tol=_REFINING_PRECISION,
            steps=_REFINING_STEPS,
        )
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
    step = np.zeros_like(target)
    previous_size = 1.0
    enough = tol * norm(target)
    for _ in range(steps):
        if norm(residual) <= enough:
            break
        preconditioned = residual / diagonal
        size = dot(residual, preconditioned)
        step = preconditioned + size / previous_size * step
        moved = image(step)
        curvature = dot(step, moved)
        if not curvature > 0:
            # Nothing varies along the step. With no y so far, it is the best direction there is.
            return y if y.any() else step
        y = y + size / curvature * step
        residual = residual - size / curvature * moved
        previous_size = size
    return y


def _offer_overlap(bracket: Bracket, iterate: Iterate) -> None:
    """Offer the two nearly equal points. A class with a ridge can step the rest of the way."""
    sides = bracket.pair.first, bracket.pair.second
    balls = [
        side.project(iterate.y) / s for side, s in zip(sides, shares(iterate.theta), strict=True)
    ]
    # The point that lies deeper in its ellipsoid has more room to move, so it goes first.
    order = (0, 1) if norm(balls[0]) < norm(balls[1]) else (1, 0)
    for k in order:
        if sides[k].kappa:
            apart = bracket.d - sides[0].point(balls[0]) - sides[1].point(balls[1])
            balls[k] = sides[k].shape.absorbing(balls[k], apart / sides[k].kappa)
    bracket.offer_points(*balls)


def touching_span(pair: Pair) -> Pair:
    """A small pair with the same tangency, to several digits, for classes with a ridge.

    The ellipsoids touch across (Σ₁ + ρΣ₂)⁻¹d, and a few of those span all the others closely. Any
    direction in the span is a real one, so κ that the small pair allows are truly feasible.
    """
    first, second = pair.first.shape, pair.second.shape
    basis = np.empty((0, len(pair.d)))
    # These are Σ₁ and Σ₂ in the coordinates of the basis.
    grams = np.empty((2, 0, 0))
    units = [norm(side.deviations) ** -2 for side in (first, second)]
    for share in _SHARES:
        weights = 0.0, share * units[0], (1 - share) * units[1]
        guess = None
        if len(basis):
            small = weights[1] * grams[0] + weights[2] * grams[1]
            guess = times(basis.T, np.linalg.lstsq(small, times(basis, pair.d))[0])
        y = conjugate_gradients(
            first,
            second,
            weights,
            pair.d,
            tol=_TANGENCY_PRECISION,
            steps=_TANGENCY_STEPS,
            start=guess,
        )
        length = norm(y)
        if len(basis):
            # The second pass of Gram-Schmidt removes the rounding of the first.
            for _ in range(2):
                y = y - times(basis.T, times(basis, y))
        if norm(y) > _NEW_SHARE * length:
            basis = np.vstack([basis, y / norm(y)])
            grams = np.pad(grams, ((0, 0), (0, 1), (0, 1)))
            for gram, side in zip(grams, (first, second), strict=True):
                gram[-1] = gram[:, -1] = times(basis, side.times(basis[-1]))
    sides = (Ellipsoid(Factored(_root(gram)), 1.0) for gram in grams)
    return Pair(times(basis, pair.d), *sides)


def _root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0.0)))

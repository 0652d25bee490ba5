"""Newton's method between two hulls: a few Cholesky factorisations, and no guarantee.

It minimises ½‖v‖² − margin(v), whose minimiser is the shortest sum, by sequential quadratic
programming. With zₖ the point of ellipsoid k that faces v, a step finds the distance between the
polytopes of the zₖ, in the metric of the Hessian. It needs a separating direction to start from,
and gives up at a flat contact, where the margin has a kink.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.linalg import norm, times
from socp_margin._util.types import Array
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.hulls.bounds import HullBracket

# Four to six steps are usual, so this many mean that the method has failed.
_MAX_STEPS = 25
# The line search halves the step up to nine times.
_STRIDES = 0.5 ** np.arange(10)
# With this weight in a least-squares problem, an equation holds to 1e-8.
_HEAVY = 1e4
# After a step of less than this relative size, the Hessian has hardly changed and is used again.
_SETTLED = 2e-2
# A step of less than this relative size that does not halve the gap shows that rounding has won.
_NOISE = 1e-9
# A full step between two ellipsoids that tie may lose this share of the gap. The next regains it.
_ALLOWED_LOSS = 0.1


def newton(bracket: HullBracket, budget: Budget, gap: float, *, rough: bool = False) -> None:
    """Narrow a bracket that has a direction, for as long as that goes well.

    A ``rough`` Hessian is summed in single precision, which changes the steps and not their goal.
    """
    assert bracket.u is not None
    hulls = bracket.hulls
    v = bracket.lower * bracket.u
    projections = hulls.project(v)
    weights = None
    lower = None
    moved = math.inf
    previous_gap = 1.0
    for _ in range(_MAX_STEPS):
        spreads = np.array([norm(p) for p in projections])
        balls = [p / (spread or 1.0) for p, spread in zip(projections, spreads, strict=True)]
        radii = np.array([e.point(a) for e, a in zip(hulls.ellipsoids, balls, strict=True)])
        facing = hulls.means - radii
        if weights is None:
            weights = nearest_weights(facing.T, hulls.sides)
        bracket.offer_direction(v, projections)
        bracket.offer_points(weights, balls, radii)
        if bracket.closed(gap) or (moved < _NOISE and bracket.gap > previous_gap / 2):
            return
        previous_gap = bracket.gap
        budget.spend()

        if lower is None or moved > _SETTLED:
            curvatures = np.divide(weights, spreads, out=np.zeros_like(weights), where=spreads > 0)
            bends = radii.T * np.sqrt(curvatures)
            hessian = hulls.mixture(curvatures, rough=rough)
            hessian = blas.dsyrk(-1.0, bends, beta=1.0, c=hessian, lower=1, overwrite_c=1)
            lower, singular = lapack.dpotrf(hessian, lower=1, clean=0, overwrite_a=1)
            if singular or not np.isfinite(lower[-1, -1]):
                return
        points = blas.dtrsm(1.0, lower, facing.T, lower=1)
        # The true Hessian has H·v = v. This term keeps the step exact under an older one.
        drift = blas.dtrmv(lower, v, lower=1, trans=1) - blas.dtrsv(lower, v, lower=1)
        points[:, hulls.sides[0]] += drift[:, None]
        weights = nearest_weights(points, hulls.sides)
        step = lapack.dpotrs(lower, times(facing.T, weights) - v, lower=1)[0]
        if (found := _line_search(bracket, v, projections, step)) is None:
            return
        next_v, projections, stride = found
        moved = norm(next_v - v) / norm(v) if stride == 1 else math.inf
        v = next_v


def _line_search(
    bracket: HullBracket, v: Array, projections: Sequence[Array], step: Array
) -> tuple[Array, list[Array], float] | None:
    """The first point along the step with no less margin, at its best length, and the stride."""
    hulls = bracket.hulls
    changes = hulls.project(step)
    for stride in _STRIDES:
        trial = v + stride * step
        moved = [p + stride * change for p, change in zip(projections, changes, strict=True)]
        length = norm(trial) or 1.0
        margin = sum(hulls.least(hulls.heights(trial, moved))) / length
        slack = 4 * bracket.rounding
        if stride == 1:
            slack += _ALLOWED_LOSS * bracket.gap * bracket.lower
        if margin >= bracket.lower - slack and margin > 0:
            return margin / length * trial, [margin / length * p for p in moved], stride
    return None


def nearest_weights(points: Array, sides: tuple[slice, slice]) -> Array:
    """The weights, which add up to 1 on each side, that make ``points @ weights`` the shortest."""
    from scipy.optimize import nnls

    first, second = sides
    signs = np.ones(points.shape[1])
    signs[second] = -1.0
    # With equal totals on both sides, a shift of one side against the other changes nothing.
    points = points - np.outer(points[:, first].mean(axis=1), signs)
    rows = np.vstack([_HEAVY * signs, signs > 0, points / (np.abs(points).max() or 1.0)])
    # Asking for a total of 1 in the sense of least squares changes only the weights' scale.
    target = np.zeros(len(rows))
    target[1] = 1.0
    try:
        # The second pass shifts the target to cancel the imbalance that the first one left.
        for _ in range(2):
            weights = nnls(rows, target, maxiter=20 * len(signs))[0]
            target[0] -= rows[0] @ weights
    except (RuntimeError, ValueError, np.linalg.LinAlgError):
        weights = np.zeros(len(signs))
    if not (weights[first].any() and weights[second].any()):
        # Any weights give a valid bound, so equal ones will do.
        weights = np.ones(len(signs))
    return np.concatenate([weights[side] / weights[side].sum() for side in sides])

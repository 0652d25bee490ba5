"""Newton's method in (τ, θ), steered by a Cholesky factor in single precision.

The residual of (τI + M(s))y = d is found in double precision, and each step corrects y for it. So
the factor need not be exact, nor made anew after a short step, and Σ₁ and Σ₂ are never formed in
double precision. OpenBLAS also factorises on one thread up to twice the size in single precision.
Like plain Newton, this guarantees nothing by itself.
"""

import math

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.types import Array
from socp_margin.geometry.bounds import negligible
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.pair.envelope import shares
from socp_margin.geometry.pair.newton import FLAT, PRECISION, Iterate, newton_step

# A factor serves until log τ and θ have moved this far. That lag is also about the share of the
# error which a step leaves.
_MAX_LAG = 0.02
# After a longer step than this, y is solved for anew, because its first-order change is too rough.
_LONG_STEP = 0.3
# If a step leaves more than this share, single precision has too few digits for the problem.
_MAX_LEFT = 0.1
# Rounding in the factor is taken to leave at least this share.
_MIN_LEFT = 1e-4
# A common point is refined to this share of the touching distance, to leave room for rounding.
_SPARE = 0.5
_MAX_STEPS = 24


@np.errstate(all="ignore")  # Whatever overflows single precision fails one of the loop's tests.
def rough_newton(pair: Pair, start: Iterate, budget: Budget) -> Iterate:
    """The last iterate reached from ``start``."""
    d, first, second = pair.d, pair.first.dense, pair.second.dense
    k1, k2 = pair.first.kappa**2, pair.second.kappa**2
    grams = np.array([first.rough_gram.T, second.rough_gram.T])
    # The rows are y, p = Σ₁y, q = Σ₂y and the residual r.
    vectors = np.empty((4, len(d)))
    reached = start
    tau, theta, y = start
    s1, s2 = shares(theta)
    lag = previous_error = math.inf
    for _ in range(_MAX_STEPS):
        if budget.exhausted():
            break
        budget.spend()
        c1, c2 = k1 / s1, k2 / s2
        if lag > _MAX_LAG:
            lower, singular = _factorise(grams, tau, c1, c2)
            if singular:
                break
            if lag > _LONG_STEP:
                y = blas.strsv(lower, blas.strsv(lower, d, lower=1), lower=1, trans=1).astype(float)
            lag, previous_error = 0.0, math.inf

        # The names are those of plain Newton. The exact solution is y + Kr.
        vectors[0], vectors[1], vectors[2] = y, first.times(y), second.times(y)
        np.subtract(d, vectors[:3].T.dot((tau, c1, c2)), out=vectors[3])
        products = vectors.dot(vectors.T).tolist()
        (yy, yp, yq, _), (_, pp, _, _), (_, _, qq, _), (_, _, _, rr) = products
        halves = blas.strsm(1.0, lower, vectors.T, lower=1).astype(float)
        (pky, pkp, pkq, pkr), (qky, _, qkq, qkr) = halves.T[1:3].dot(halves).tolist()
        yp, yq = yp + 2 * pkr, yq + 2 * qkr
        if not (k1 * yp > 0 and k2 * yq > 0 and yp + yq + rr < math.inf):
            break
        reached = Iterate(tau, theta, y)

        alpha, beta = math.sqrt(k1 * yp), math.sqrt(k2 * yq)
        by_tau = -pky / yp, -qky / yq
        by_theta = (s2 * c1 * pkp - s1 * c2 * pkq) / yp, (s2 * c1 * pkq - s1 * c2 * qkq) / yq
        # If both points are in their ellipsoids, those overlap, and only y is left to refine.
        overlap = tau == 0 and alpha <= s1 and beta <= s2
        if overlap and negligible(np.abs(vectors[3]), _SPARE * pair.scale):
            break
        step = (0.0, 0.0) if overlap else newton_step(reached, yy, (alpha, beta), by_tau, by_theta)
        if step is None:
            break
        next_tau, stride = step
        if not (next_tau < math.inf and abs(theta + stride) < FLAT):
            break
        drift = abs(alpha / s1 - 1) * c1 * math.sqrt(pp) + abs(beta / s2 - 1) * c2 * math.sqrt(qq)
        move = abs(next_tau - tau) / (max(tau, next_tau) or 1.0) + abs(stride)
        error = max((drift + math.sqrt(rr)) / (tau * math.sqrt(yy)), move) if tau else math.sqrt(rr)
        lag += move

        s1, s2 = shares(theta + stride)
        change = halves.dot((next_tau - tau, k1 / s1 - c1, k2 / s2 - c2, -1.0))
        y = y - blas.strsv(lower, change, lower=1, trans=1)
        if tau and error * max(lag, _MIN_LEFT) <= PRECISION:
            return Iterate(next_tau, theta + stride, y)
        tau, theta = next_tau, theta + stride
        if error > _MAX_LEFT * previous_error:
            break
        previous_error = error
    return reached


def _factorise(grams: Array, tau: float, c1: float, c2: float) -> tuple[Array, int]:
    """The lower Cholesky factor of τI + c₁Σ₁ + c₂Σ₂, and LAPACK's flag that there is none."""
    n = grams.shape[1]
    matrix = blas.sgemv(1.0, grams.reshape(2, n * n).T, (c1, c2))
    matrix[:: n + 1] += tau
    lower, singular = lapack.spotrf(matrix.reshape(n, n).T, lower=1, clean=0, overwrite_a=1)
    return lower, singular

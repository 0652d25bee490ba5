"""Newton's method in (τ, θ = logit s): one Cholesky factorisation a step, and no guarantee.

It works on Σ₁ and Σ₂ alone and gives up at the first sign of trouble. The caller verifies what it
returns against the factors, and turns to the nested search if that fails.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.linalg import dot, norm, times
from socp_margin._util.types import Array
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Pair
from socp_margin.geometry.pair.envelope import shares

# The sine of the angle between z₁ − z₂ and y at which the iteration stops.
PRECISION = 1e-8
# Newton's method needs only a few steps when it works, so this many mean that it has failed.
_MAX_STEPS = 40
# The longest step in θ. The linear model is not to be trusted further.
_MAX_STRIDE = 3.0
# Beyond this |θ| the contact is nearly flat, and Σ has too few digits left to describe it.
FLAT = 16.0
# An error below this that no longer halves is rounding noise.
_NOISE = 1e-9
# The balance between the classes falls as θ grows. Keeping its slope below this keeps steps finite.
_FLATTEST_SLOPE = -1e-9
# The ellipsoids look like overlapping once τ‖y‖², the distance over their reach, is below this.
_NEARLY_TOUCHING = 0.05


class Iterate(NamedTuple):
    """An iterate y = (τI + M(s))⁻¹d. With τ = 0, it shows that the ellipsoids overlap."""

    tau: float
    theta: float
    y: Array


def first_guess(pair: Pair, y: Array) -> Iterate:
    """The optimum if y were the best direction, with τ kept positive if it does not separate."""
    size = norm(y)
    length = dot(y, pair.d) / size
    # The small addition keeps θ finite for a class that does not vary along y.
    reach1 = pair.first.reach(y) / size + 1e-9 * length
    reach2 = pair.second.reach(y) / size + 1e-9 * length
    reach = reach1 + reach2
    margin = max(length - reach, 0.01 * length)
    return Iterate(margin * reach, math.log(reach1 / reach2), y)


def offer(bracket: Bracket, iterate: Iterate) -> None:
    """Turn an iterate into verified bounds."""
    tau, theta, y = iterate
    if tau > 0:
        bracket.offer_points(*bracket.offer_direction(y))
    else:
        s1, s2 = shares(theta)
        pair = bracket.pair
        bracket.offer_points(pair.first.project(y) / s1, pair.second.project(y) / s2)


def newton(
    d: Array,
    grams: Array,
    kappas: tuple[float, float],
    start: Iterate,
    budget: Budget,
    precision: float = PRECISION,
) -> Iterate:
    """The last iterate reached from ``start``, for ``grams`` = [Σ₁, Σ₂].

    It stops when z₁ − z₂ points along y to within ``precision``, or will after a last small step.
    The loop makes few calls, because on a small problem they cost more than arithmetic.
    """
    n = len(d)
    # With these two views, one BLAS call gives c₁Σ₁ + c₂Σ₂, and one gives both Σ₁y and Σ₂y.
    flat = grams.reshape(2, n * n).T
    tall = grams.reshape(2 * n, n)
    k1, k2 = kappas[0] ** 2, kappas[1] ** 2
    vectors = np.empty((3, n))
    images = vectors.ravel()[n:]
    reached = start
    tau, theta, _ = start
    previous_error = math.inf
    for _ in range(_MAX_STEPS):
        if budget.exhausted():
            break
        budget.spend()
        s1, s2 = shares(theta)
        c1, c2 = k1 / s1, k2 / s2
        matrix = blas.dgemv(1.0, flat, (c1, c2))
        matrix[:: n + 1] += tau
        lower, y, singular = lapack.dposv(matrix.reshape(n, n).T, d, lower=1, overwrite_a=1)
        if singular:
            break
        reached = Iterate(tau, theta, y)

        # With p = Σ₁y, q = Σ₂y and K the inverse matrix, yp stands for yᵀp and pkq for pᵀKq.
        vectors[0] = y
        images[:] = times(tall, y)
        (yy, yp, yq), (_, pp, _), (_, _, qq) = vectors.dot(vectors.T).tolist()
        halves = blas.dtrsm(1.0, lower, vectors.T, lower=1)
        _, (pky, pkp, pkq), (qky, _, qkq) = halves.T.dot(halves).tolist()
        if not (k1 * yp > 0 and k2 * yq > 0):
            break

        # alpha = ‖F₁ᵀy‖ and beta = ‖F₂ᵀy‖ should be s and 1 − s.
        alpha, beta = math.sqrt(k1 * yp), math.sqrt(k2 * yq)
        error1, error2 = abs(alpha / s1 - 1), abs(beta / s2 - 1)
        if tau == 0 and alpha <= s1 and beta <= s2:
            break  # Both points are in their ellipsoids, which therefore overlap.
        # The drift bounds how far z₁ − z₂ is from τy.
        drift = error1 * c1 * math.sqrt(pp) + error2 * c2 * math.sqrt(qq)
        error = error1 + error2
        allowed = precision * tau * math.sqrt(yy)
        if drift <= allowed or previous_error / 2 <= error < _NOISE:
            break
        previous_error = error

        by_tau = -pky / yp, -qky / yq
        by_theta = (s2 * c1 * pkp - s1 * c2 * pkq) / yp, (s2 * c1 * pkq - s1 * c2 * qkq) / yq
        if (step := newton_step(reached, yy, (alpha, beta), by_tau, by_theta)) is None:
            break
        next_tau, stride = step
        move = abs(next_tau / tau - 1) + abs(stride) if tau else math.inf
        if move * max(drift, move * tau * math.sqrt(yy)) <= allowed:
            # A first-order change of y is then precise enough, and spares a factorisation.
            s1, s2 = shares(theta + stride)
            change = halves.dot((next_tau - tau, k1 / s1 - c1, k2 / s2 - c2))
            return Iterate(
                next_tau, theta + stride, y - blas.dtrsv(lower, change, lower=1, trans=1)
            )
        tau, theta = next_tau, theta + stride
        if not (abs(theta) < FLAT and tau < math.inf):
            break
    return reached


def newton_step(
    at: Iterate,
    yy: float,
    reaches: tuple[float, float],
    by_tau: tuple[float, float],
    by_theta: tuple[float, float],
) -> tuple[float, float] | None:
    """The next τ and the stride in θ, or None if the derivatives cannot be right.

    ``reaches`` are ‖F₁ᵀy‖ and ‖F₂ᵀy‖, and the last two arguments are the derivatives of their logs.
    """
    tau, theta, _ = at
    alpha, beta = reaches
    alpha_tau, beta_tau = by_tau
    alpha_theta, beta_theta = by_theta
    # The equations are f = 1/(alpha + beta) − 1, here times (alpha + beta)², and
    # h = log(alpha/beta) − θ.
    total = alpha + beta
    f = total * (1 - total)
    f_tau = -alpha * alpha_tau - beta * beta_tau
    f_theta = -alpha * alpha_theta - beta * beta_theta
    h = math.log(alpha / beta) - theta
    h_tau = alpha_tau - beta_tau
    h_theta = alpha_theta - beta_theta - 1
    if not f_tau > 0:
        return None

    # Solve the linearised f = h = 0 for the stride in θ, and then for the next τ.
    slope = min(h_theta - h_tau * f_theta / f_tau, _FLATTEST_SLOPE)
    stride = _clip(-(h - h_tau * f / f_tau) / slope)
    next_tau = tau - (f + f_theta * stride) / f_tau
    if next_tau <= 0:
        # Try τ = 0 only once the ellipsoids look like overlapping: Σ may be singular.
        overlapping = tau == 0 or (total < 1 and tau * yy < _NEARLY_TOUCHING)
        next_tau = 0.0 if overlapping else tau / 10
        stride = _clip(-(h + h_tau * (next_tau - tau)) / min(h_theta, _FLATTEST_SLOPE))
    return next_tau, stride


def _clip(stride: float) -> float:
    return min(max(stride, -_MAX_STRIDE), _MAX_STRIDE)

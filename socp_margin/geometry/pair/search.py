"""The nested search for (τ, s): slower than Newton's method, but it always ends.

For a fixed s, τ is the root of a monotone function. Along those roots, ‖a₁‖ − ‖a₂‖ changes sign
once as s grows. So both are bracketed, and neither needs a derivative.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from socp_margin._util.linalg import EPS, norm
from socp_margin.geometry.bounds import negligible
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket
from socp_margin.geometry.pair.envelope import shares, solve_envelope

# At this |θ|, s or 1 − s is below rounding, which means that the contact is flat.
_MAX_THETA = 36.0
# Beyond this |y|·scale, rounding in Fᵀy starts to disturb a₁ and a₂.
_FLAT = 1e9
# The limits of a stride in log τ or θ while a root is being bracketed.
_MIN_STRIDE = 1e-9
_MAX_STRIDE = 5.0


class _Closed(Exception):
    """The bounds have met, so the search can unwind."""


def search(bracket: Bracket, budget: Budget, gap: float, tau: float, theta: float) -> None:
    """Narrow the bracket to ``gap``, or as far as rounding allows, starting from (τ, θ)."""
    pair = bracket.pair
    sizes = pair.scale[pair.scale > 0]
    # Above this range τ outweighs M(s); below it, τ is lost beside the envelope's own ridge.
    smallest = 2 * math.log(EPS * sizes.min())
    largest = 2 * math.log(norm(sizes)) + _MAX_THETA
    log_tau = math.log(tau) if tau > 0 else smallest

    @cache
    def lengths(log_tau: float, theta: float) -> tuple[float, float, bool]:
        """‖a₁‖, ‖a₂‖, and whether τ is as good as zero: a smaller one would only add noise."""
        budget.spend()
        tau = math.exp(log_tau)
        y, a1, a2 = solve_envelope(pair, tau, theta)
        bracket.offer_direction(y)
        bracket.offer_points(a1, a2)
        if bracket.closed(gap):
            raise _Closed
        inside = negligible(tau * np.abs(y), pair.scale)
        flat = np.abs(y).dot(pair.scale) > _FLAT
        return norm(a1), norm(a2), bool(inside or flat)

    def imbalance(theta: float) -> float:
        """By how much ‖a₁‖ exceeds ‖a₂‖, at the τ that suits this θ."""
        nonlocal log_tau
        s1, s2 = shares(theta)

        def excess(log_tau: float) -> float:
            """Positive while the two points lie, on average, outside their ellipsoids."""
            length1, length2, tau_is_negligible = lengths(log_tau, theta)
            value = math.log(s1 * length1**2 + s2 * length2**2 or EPS) / 2
            # Once τ is negligible, a smaller one is worth trying only if both points are inside.
            if tau_is_negligible and max(length1, length2) > 1:
                return max(value, 0.0)
            return value

        log_tau = _root(excess, log_tau, smallest, largest)
        length1, length2, _ = lengths(log_tau, theta)
        return (length1 - length2) / (length1 + length2 or 1.0)

    with suppress(_Closed):
        _root(imbalance, theta, -_MAX_THETA, _MAX_THETA)


def _root(function: Callable[[float], float], start: float, low: float, high: float) -> float:
    """Where a function falls through zero, or the end of [low, high] beyond which it does."""
    from scipy.optimize import brentq

    function = cache(function)
    here = min(max(start, low), high)
    value = function(here)
    stride = min(max(4 * abs(value), _MIN_STRIDE), 1.0)
    while abs(value) > 2 * EPS:
        there = min(max(here + math.copysign(stride, value), low), high)
        if there == here:
            break
        following = function(there)
        if following * value < 0:
            return float(brentq(function, here, there, xtol=4 * EPS, rtol=4 * EPS, disp=False))
        # Stride past where the secant puts the root, and never by less than twice the last time.
        secant = stride * abs(following) / max(abs(value) - abs(following), EPS * abs(value))
        stride = min(max(2 * stride, 1.5 * secant), _MAX_STRIDE)
        here, value = there, following
    return here

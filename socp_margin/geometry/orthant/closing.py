"""Close the bounds under signs and the L1 norm: by Newton's method, or else by the central path."""

import numpy as np

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.orthant.bounds import OrthantBracket
from socp_margin.geometry.orthant.central_path import follow
from socp_margin.geometry.orthant.newton import newton, violators

# Under the L1 norm, the first direction has at most so many features.
_FIRST_FEATURES = 24
# The central path can usually reach this gap, and seldom a much smaller one.
PRECISION = 1e-10


def close_in_orthant(bracket: OrthantBracket, budget: Budget, gap: float) -> None:
    """Narrow the bracket until it proves that there is no margin, or is within ``gap``.

    Raises ``Exhausted`` if the budget runs out. The bracket's bounds are true even then.
    """
    d, scale = bracket.d, bracket.pair.scale
    bracket.offer_points(bracket.balls)
    if bracket.touching:
        return
    features = violators(bracket, d, 0.0, _FIRST_FEATURES if bracket.orthant.l1_ratio else len(d))
    v = np.zeros_like(d)
    v[features] = d[features] / scale[features] ** 2
    # A step that rounding has spoilt is refused by the tests that follow it.
    with np.errstate(all="ignore"):
        v = newton(bracket, budget, gap, v)
        if not bracket.closed(gap):
            follow(bracket, budget, gap, v)
        if bracket.u is not None and not bracket.closed(gap):
            newton(bracket, budget, gap, bracket.u)

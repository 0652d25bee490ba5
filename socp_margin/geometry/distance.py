"""Close a bracket on the distance: quickly if possible, and surely if not."""

import numpy as np

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket
from socp_margin.geometry.newton import Iterate, first_guess, newton, offer
from socp_margin.geometry.search import search

# A gap g bounds the error of the direction by √(2g), which is under 1e-6 here.
FULL_PRECISION = 2e-13


def close(bracket: Bracket, budget: Budget, gap: float, start: Iterate | None = None) -> None:
    """Narrow the bracket until the ellipsoids touch or its bounds are within ``gap``."""
    pair = bracket.pair
    first, second = pair.first, pair.second
    if not pair.d.any():
        bracket.offer_points(np.zeros(first.factor.shape[1]), np.zeros(second.factor.shape[1]))
        return
    guess = first_guess(pair)
    grams = np.array([first.gram(), second.gram()])
    reached = newton(pair.d, grams, (first.kappa, second.kappa), start or guess, budget)
    offer(bracket, reached)
    if not bracket.closed(gap):
        search(bracket, budget, gap, reached.tau or 1e-6 * guess.tau, reached.theta)

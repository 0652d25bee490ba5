"""Close a bracket on the distance: quickly if possible, and surely if not."""

import math
from itertools import chain

import numpy as np

from socp_margin.geometry.bounds import negligible
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Pair
from socp_margin.geometry.hulls import central_path
from socp_margin.geometry.hulls import newton as hull_newton
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin.geometry.pair.matrix_free import close_by_products
from socp_margin.geometry.pair.newton import Iterate, first_guess, newton, offer
from socp_margin.geometry.pair.search import search
from socp_margin.geometry.pair.subspace import Subspace

# A gap g bounds the error of the direction by √(2g), which is under 1e-6 here.
FULL_PRECISION = 2e-13

# The dimensions from which a subspace beats plain Newton: for one solve, and for a series.
_LARGE = 160
_LARGE_FOR_A_SERIES = 100


class Distance:
    """A solver for the distance between two classes, which starts from what it last learnt."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._subspace: Subspace | None = None
        self._last: Iterate | None = None

    def suits(self, pair: Pair) -> bool:
        """Whether a pair has the same classes, and so differs at most in κ₁ and κ₂."""
        known = self._pair
        alike = pair.first.shape is known.first.shape and pair.second.shape is known.second.shape
        return alike and np.array_equal(pair.d, known.d)

    def close(self, bracket: Bracket, budget: Budget, gap: float) -> None:
        """Narrow the bracket until the ellipsoids touch or its bounds are within ``gap``."""
        pair = bracket.pair
        first, second = pair.first, pair.second
        if negligible(np.abs(pair.d), pair.scale):  # the centres themselves touch
            bracket.offer_points(np.zeros(first.shape.rank), np.zeros(second.shape.rank))
            return
        if not pair.has_matrices:
            close_by_products(bracket, budget, gap)
            return
        kappas = first.kappa, second.kappa
        large = len(pair.d) >= (_LARGE_FOR_A_SERIES if self._last else _LARGE)
        if self._last or not large:  # Σ is then worth forming, and products go through it
            first.dense.gram(), second.dense.gram()
        reached = start = self._last or first_guess(pair, pair.d)
        if large:
            self._subspace = self._subspace or Subspace(pair, pair.d)
            reached = self._subspace.solve(kappas, start, budget)
            offer(bracket, reached)
        if not bracket.closed(gap):
            grams = np.array([first.dense.gram(), second.dense.gram()])
            reached = newton(pair.d, grams, kappas, reached, budget)
            offer(bracket, reached)
        if not bracket.closed(gap):
            search(bracket, budget, gap, reached.tau or 1e-6 * start.tau, reached.theta)
        elif reached.tau:
            self._last = reached


def close_hulls(bracket: HullBracket, budget: Budget, gap: float) -> None:
    """Narrow the bracket until the hulls touch or its bounds are within ``gap``.

    Newton's method is tried from the first direction that separates, and again whenever the
    central path has come much nearer.
    """
    hulls = bracket.hulls
    bracket.offer_direction(hulls.d)
    bracket.offer_centres()
    if bracket.u is not None and len(hulls.d) >= _LARGE_FOR_A_SERIES:
        hull_newton.newton(bracket, budget, gap, rough=True)
    tried = math.inf
    for _ in chain([None], central_path.follow(bracket, budget)):
        if bracket.u is not None and bracket.gap < tried / 30 and not bracket.closed(gap):
            hull_newton.newton(bracket, budget, gap)
            tried = bracket.gap
        if bracket.closed(gap):
            return
    if bracket.u is None:  # dependent columns in very different units can hide a common point
        overlap = HullBracket(hulls.normalised())
        if any(overlap.touching for _ in central_path.follow(overlap, budget)):
            bracket.offer_points(overlap.weights, overlap.balls)

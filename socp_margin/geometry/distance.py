"""Choose the methods that close the bounds on a distance: the quick ones first, then the sure.

The table ``_METHODS``, at the end, lists them for each kind of problem. Each goes on from where the
one before it stopped, until the bounds meet.
"""

import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from socp_margin.geometry.bounds import negligible
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Pair
from socp_margin.geometry.hulls import central_path
from socp_margin.geometry.hulls import newton as hull_newton
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin.geometry.pair.matrix_free import close_by_products
from socp_margin.geometry.pair.newton import Iterate, first_guess, newton, offer
from socp_margin.geometry.pair.rough_newton import rough_newton
from socp_margin.geometry.pair.search import search
from socp_margin.geometry.pair.subspace import Subspace

# A gap g bounds the error of the direction by √(2g), which is under 1e-6 here.
FULL_PRECISION = 2e-13

# From this many dimensions, Newton's method is quicker with its factor in single precision.
_MEDIUM_PAIR = 100
# The dimensions from which a subspace beats Newton. In a sweep it does so sooner, because it
# is kept from one pair of rates to the next.
_LARGE_PAIR = 256
_LARGE_PAIR_IN_A_SWEEP = 100
# From this many dimensions, it pays to sum the hulls' Hessian in single precision.
_LARGE_HULLS = 100
# Newton's method is tried again whenever the central path has cut the gap by this factor.
_RETRY_FACTOR = 30
# The search works in log τ. If Newton ended at τ = 0, it starts from this share of the first τ.
_RESTART_SHARE = 1e-6

B = TypeVar("B", Bracket, HullBracket)


class WarmStart:
    """What one solve leaves for the next, which uses it if only κ₁ and κ₂ have changed."""

    optimum: Iterate | None = None
    subspace: Subspace | None = None
    _pair: Pair | None = None

    def move_to(self, pair: Pair) -> None:
        """Prepare for this pair, and forget what was learnt about any other classes."""
        known = self._pair
        if (
            known is None
            or pair.first.shape is not known.first.shape
            or pair.second.shape is not known.second.shape
            or not np.array_equal(pair.d, known.d)
        ):
            self._pair = pair
            self.optimum = None
            self.subspace = None


class _Run(Generic[B]):
    """One call of ``close``, as its methods hand it on."""

    # The first and the latest iterate, which the methods for a pair share.
    start: Iterate
    reached: Iterate

    def __init__(self, bracket: B, budget: Budget, gap: float, warm: WarmStart) -> None:
        self.bracket: B = bracket
        self.budget = budget
        self.gap = gap
        self.warm = warm


def close(
    bracket: Bracket | HullBracket, budget: Budget, gap: float, warm: WarmStart | None = None
) -> None:
    """Narrow the bracket until the bodies touch or its bounds are within ``gap``.

    Raises ``Exhausted`` if the budget runs out. The bracket's bounds are true even then.
    """
    run: _Run[Any] = _Run(bracket, budget, gap, warm or WarmStart())
    if isinstance(bracket, HullBracket):
        kind = "large hulls" if len(bracket.d) >= _LARGE_HULLS else "small hulls"
    elif negligible(np.abs(bracket.d), bracket.pair.scale):
        kind = "same centres"
    elif not bracket.pair.has_matrices:
        kind = "matrix-free pair"
    else:
        run.warm.move_to(bracket.pair)
        optimum = run.warm.optimum
        run.start = run.reached = optimum or first_guess(bracket.pair, bracket.d)
        large = _LARGE_PAIR_IN_A_SWEEP if optimum else _LARGE_PAIR
        n = len(bracket.d)
        kind = "large pair" if n >= large else "medium pair" if n >= _MEDIUM_PAIR else "small pair"
    for method in _METHODS[kind]:
        method(run)
        if bracket.closed(gap):
            return


def _common_centre(run: _Run[Bracket]) -> None:
    pair = run.bracket.pair
    run.bracket.offer_points(np.zeros(pair.first.shape.rank), np.zeros(pair.second.shape.rank))


def _conjugate_gradients(run: _Run[Bracket]) -> None:
    close_by_products(run.bracket, run.budget, run.gap)


def _subspace(run: _Run[Bracket]) -> None:
    pair, warm = run.bracket.pair, run.warm
    if warm.optimum:
        # In a sweep each Σ is worth forming, because the shapes' products then go through it.
        pair.first.dense.gram()
        pair.second.dense.gram()
    if warm.subspace is None:
        warm.subspace = Subspace(pair, run.reached.y)
    kappas = pair.first.kappa, pair.second.kappa
    _accept(run, warm.subspace.solve(kappas, run.reached, run.budget))


def _rough_newton(run: _Run[Bracket]) -> None:
    _accept(run, rough_newton(run.bracket.pair, run.reached, run.budget))


def _newton(run: _Run[Bracket]) -> None:
    pair = run.bracket.pair
    grams = np.array([pair.first.dense.gram(), pair.second.dense.gram()])
    kappas = pair.first.kappa, pair.second.kappa
    _accept(run, newton(pair.d, grams, kappas, run.reached, run.budget))


def _accept(run: _Run[Bracket], reached: Iterate) -> None:
    """Offer an iterate to the bracket, and keep it for the next solve if it is the optimum."""
    run.reached = reached
    offer(run.bracket, reached)
    if reached.tau and run.bracket.closed(run.gap):
        run.warm.optimum = reached


def _nested_search(run: _Run[Bracket]) -> None:
    tau = run.reached.tau or _RESTART_SHARE * run.start.tau
    search(run.bracket, run.budget, run.gap, tau, run.reached.theta)


def _centres(run: _Run[HullBracket]) -> None:
    run.bracket.offer_direction(run.bracket.d)
    run.bracket.offer_centres()


def _rough_hull_newton(run: _Run[HullBracket]) -> None:
    if run.bracket.u is not None:
        hull_newton.newton(run.bracket, run.budget, run.gap, rough=True)


def _hull_newton(run: _Run[HullBracket]) -> None:
    if run.bracket.u is not None:
        hull_newton.newton(run.bracket, run.budget, run.gap)


def _central_path(run: _Run[HullBracket]) -> None:
    """Follow the path, and try Newton's method from its first separating direction onwards."""
    bracket = run.bracket
    gap_after_newton = math.inf if bracket.u is None else bracket.gap
    for _ in central_path.follow(bracket, run.budget):
        much_nearer = bracket.u is not None and bracket.gap < gap_after_newton / _RETRY_FACTOR
        if much_nearer and not bracket.closed(run.gap):
            _hull_newton(run)
            gap_after_newton = bracket.gap
        if bracket.closed(run.gap):
            return


def _rescaled_path(run: _Run[HullBracket]) -> None:
    """Look for a common point that dependent columns in very different units have hidden."""
    if run.bracket.u is not None:
        return
    rescaled = HullBracket(run.bracket.hulls.normalised())
    for _ in central_path.follow(rescaled, run.budget):
        if rescaled.touching:
            run.bracket.offer_points(rescaled.weights, rescaled.balls)
            return


_METHODS: dict[str, tuple[Callable[[_Run[Any]], None], ...]] = {
    "same centres": (_common_centre,),
    "small pair": (_newton, _nested_search),
    "medium pair": (_rough_newton, _newton, _nested_search),
    "large pair": (_subspace, _newton, _nested_search),
    "matrix-free pair": (_conjugate_gradients,),
    "small hulls": (_centres, _hull_newton, _central_path, _rescaled_path),
    "large hulls": (_centres, _rough_hull_newton, _hull_newton, _central_path, _rescaled_path),
}

"""Judge a backend's answer by bounds on the distance that do not trust it.

The lower bound is the margin along the backend's own direction, which is never improved: agreement
between backends would otherwise prove nothing. The upper bound may come from anywhere.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.conic import RawResult, Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.status import Status
from socp_margin.geometry.bounds import Bounds
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, close
from socp_margin.geometry.ellipsoids import Bracket, Pair
from socp_margin.geometry.hulls.bounds import HullBracket, Hulls
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution

# The check's own search for closest points gives up after so many steps, to bound its time.
_SEARCH_STEPS = 3000
# The search runs unless the bounds agree this well, so that a reported gap is the true one and
# not merely within the tolerance.
_CLOSE_ENOUGH = 1e-10


def certify(
    bodies: Pair | Hulls, raw: RawResult, duals: Sequence[object], w: Array | None, tol: float
) -> Certificate:
    """Bound the distance, given the backend's result, its ellipsoids' duals and its w."""
    bracket: Bracket | HullBracket
    if isinstance(bodies, Pair):
        bracket, has_duals = _bracket_pair(bodies, duals, w)
    else:
        bracket, has_duals = _bracket_hulls(bodies, duals, w)
    # Only a claim or a direction is worth a search for evidence. Otherwise the check would do the
    # backend's work. A backend that stopped early with bounds of its own keeps them.
    claimed = raw.termination == Termination.INFEASIBLE or (
        raw.termination == Termination.CONVERGED and w is not None
    )
    keeps_own_bounds = has_duals and raw.termination == Termination.LIMIT
    worth_searching = claimed or (bracket.u is not None and not keeps_own_bounds)
    if worth_searching and not bracket.closed(min(tol, _CLOSE_ENOUGH)):
        _search(bracket)
    weights = tuple(bracket.weights) or None
    balls = bracket.balls if isinstance(bracket, HullBracket) else ()
    return certificate_of(bracket, weights, balls)


def certificate_of(
    bracket: Bounds, weights: tuple[float, ...] | None, balls: Sequence[Array] = ()
) -> Certificate:
    """The bounds that a bracket holds, with the direction and the points behind them."""
    if bracket.touching:
        return Certificate(
            upper=0.0, touching=True, offsets=bracket.offsets, weights=weights, balls=balls
        )
    return Certificate(
        lower=bracket.lower,
        upper=bracket.upper,
        rounding=bracket.rounding,
        u=bracket.u,
        reaches=bracket.reaches,
        offsets=bracket.offsets,
        weights=weights,
        balls=balls,
    )


def checked_solution(
    problem: MarginProblem,
    calls: Calls,
    raw: RawResult,
    certificate: Certificate,
    status: Status,
    iterates: Array | None = None,
) -> Solution:
    """The solution that a certificate gives, with the record of the backend's run."""
    return Solution(
        problem=problem,
        status=status,
        backend=calls.name,
        solver_status=raw.solver_status,
        iterations=calls.iterations,
        seconds=calls.seconds,
        iterates=iterates,
        plane=certificate.plane(problem.classes),
        certificate=certificate,
        solver_seconds=calls.solver_seconds,
    )


def _bracket_pair(pair: Pair, duals: Sequence[object], w: Array | None) -> tuple[Bracket, bool]:
    """The bounds that a backend's answer gives, and whether it has duals."""
    bracket = Bracket(pair)
    ranks = pair.first.shape.rank, pair.second.shape.rank
    # The points that face each other along w, or without a w the centres, also bound the distance.
    facing = (np.zeros(ranks[0]), np.zeros(ranks[1])) if w is None else bracket.offer_direction(w)
    first, second = map(_ball_point, duals, ranks)
    if first is not None and second is not None:
        bracket.offer_points(first, second)
    if not bracket.closed(FULL_PRECISION):
        bracket.offer_points(*facing)
    return bracket, first is not None


def _bracket_hulls(
    hulls: Hulls, duals: Sequence[object], w: Array | None
) -> tuple[HullBracket, bool]:
    """The same for classes with subgroups."""
    bracket = HullBracket(hulls)
    if w is not None:
        bracket.offer_direction(w)
    sizes = [ellipsoid.shape.rank + 1 for ellipsoid in hulls.ellipsoids]
    cones = [dual for dual in map(usable, duals, sizes) if dual is not None]
    if len(cones) == len(sizes):
        # A dual's head weighs its ellipsoid, and its tail picks a point of it.
        heads = np.array([dual[0] for dual in cones])
        points = [-dual[1:] / (max(dual[0], norm(dual[1:])) or 1.0) for dual in cones]
        bracket.offer_points(heads, points)
    has_duals = bracket.upper < math.inf
    if not has_duals:
        bracket.offer_centres()
    return bracket, has_duals


def _search(bracket: Bracket | HullBracket) -> None:
    """Offer the bracket the closest points that the geometry can find, and no direction."""
    budget = Budget(_SEARCH_STEPS)
    if isinstance(bracket, Bracket):
        witness = Bracket(bracket.pair)
        with suppress(Exhausted):  # Whatever it has found by then is still a bound.
            close(witness, budget, FULL_PRECISION)
        if witness.upper < math.inf:
            bracket.offer_points(*witness.balls)
    else:
        found = HullBracket(bracket.hulls)
        with suppress(Exhausted):
            close(found, budget, FULL_PRECISION)
        bracket.offer_points(found.weights, found.balls)


def _ball_point(dual: object, size: int) -> Array | None:
    """The point of the unit ball that a cone's multipliers, or a ray's, stand for."""
    if (point := usable(dual, size)) is not None:  # A geometric backend gives the point itself.
        return point
    if (full := usable(dual, size + 1)) is None:
        return None
    head, tail = float(full[0]), full[1:]
    return tail / -max(head, norm(tail)) if head > 0 else None


def usable(vector: object, size: int) -> Array | None:
    """A backend's vector, unless it is absent, of the wrong size or not finite."""
    if vector is None:
        return None
    array = np.asarray(vector, dtype=float).ravel()
    return array if len(array) == size and math.isfinite(norm(array)) else None

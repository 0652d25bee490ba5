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
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, Distance, close_hulls
from socp_margin.geometry.ellipsoids import Bracket, Pair
from socp_margin.geometry.hulls.bounds import HullBracket, Hulls
from socp_margin.margin.certificate import Certificate as Certificate

_SEARCH_STEPS = 3000


def certify(
    bodies: Pair | Hulls, raw: RawResult, duals: Sequence[object], w: Array | None, tol: float
) -> Certificate:
    """Bound the distance, given the backend's result, its ellipsoids' duals and its w."""
    bracket, given = (
        _of_pair(bodies, duals, w) if isinstance(bodies, Pair) else _of_hulls(bodies, duals, w)
    )
    # Only a claim or a direction is worth a search for evidence. Otherwise the check would do the
    # backend's work. A backend that stopped early with bounds of its own keeps them.
    claimed = raw.termination == Termination.INFEASIBLE or (
        raw.termination == Termination.CONVERGED and w is not None
    )
    if (
        claimed or (bracket.u is not None and not (given and raw.termination == Termination.LIMIT))
    ) and not bracket.closed(min(tol, 1e-10)):
        _search(bracket)
    weights = tuple(bracket.weights) or None
    if bracket.touching:
        return Certificate(0.0, 0.0, touching=True, offsets=bracket.offsets, weights=weights)
    return Certificate(
        bracket.lower,
        bracket.upper,
        bracket.rounding,
        u=bracket.u,
        reaches=bracket.reaches,
        offsets=bracket.offsets,
        weights=weights,
    )


def _of_pair(pair: Pair, duals: Sequence[object], w: Array | None) -> tuple[Bracket, bool]:
    """The bounds that a backend's answer gives, and whether it has duals."""
    bracket = Bracket(pair)
    sizes = pair.first.shape.rank, pair.second.shape.rank
    facing = (np.zeros(sizes[0]), np.zeros(sizes[1])) if w is None else bracket.offer_direction(w)
    a1, a2 = _ball(duals[0], sizes[0]), _ball(duals[1], sizes[1])
    if a1 is not None and a2 is not None:
        bracket.offer_points(a1, a2)
    if not bracket.closed(FULL_PRECISION):
        bracket.offer_points(*facing)
    return bracket, a1 is not None


def _of_hulls(hulls: Hulls, duals: Sequence[object], w: Array | None) -> tuple[HullBracket, bool]:
    bracket = HullBracket(hulls)
    if w is not None:
        bracket.offer_direction(w)
    found = [usable(z, e.shape.rank + 1) for z, e in zip(duals, hulls.ellipsoids, strict=True)]
    if len(cones := [z for z in found if z is not None]) == len(found):
        heads = np.array([z[0] for z in cones])
        bracket.offer_points(heads, [-z[1:] / (max(z[0], norm(z[1:])) or 1.0) for z in cones])
    if not (given := bracket.upper < math.inf):
        bracket.offer_centres()
    return bracket, given


def _search(bracket: Bracket | HullBracket) -> None:
    """Offer the bracket the closest points that the geometry can find, and no direction."""
    budget = Budget(_SEARCH_STEPS)
    if isinstance(bracket, Bracket):
        witness = Bracket(bracket.pair)
        with suppress(Exhausted):  # whatever it has found by then is still a bound
            Distance(bracket.pair).close(witness, budget, FULL_PRECISION)
        if witness.upper < math.inf:
            bracket.offer_points(*witness.balls)
    else:
        found = HullBracket(bracket.hulls)
        with suppress(Exhausted):
            close_hulls(found, budget, FULL_PRECISION)
        bracket.offer_points(found.weights, found.balls)


def _ball(dual: object, size: int) -> Array | None:
    """The point of the unit ball that a cone's multipliers, or a ray's, stand for."""
    if (full := usable(dual, size + 1)) is None:
        return usable(dual, size)
    head, tail = float(full[0]), full[1:]
    return tail / -max(head, norm(tail)) if head > 0 else None


def usable(vector: object, size: int) -> Array | None:
    """A backend's vector, unless it is absent, of the wrong size or not finite."""
    if vector is None:
        return None
    array = np.asarray(vector, dtype=float).ravel()
    return array if len(array) == size and math.isfinite(norm(array)) else None

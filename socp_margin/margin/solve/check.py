"""Judge a backend's answer by bounds on the distance that do not trust it.

The lower bound is the margin along the backend's own direction, which is never improved: agreement
between backends would otherwise prove nothing. The upper bound may come from anywhere.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.conic import RawResult, Termination
from socp_margin.conic.status import Status
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, Distance, close_hulls
from socp_margin.geometry.ellipsoids import Bracket, Pair, Plane
from socp_margin.geometry.hulls.bounds import HullBracket, Hulls
from socp_margin.margin.classes import Classes, Scores

_SEARCH_STEPS = 3000
# The rates hold while scores are off by less than 1, the distance to a margin plane.
_USABLE_ERROR = 0.25


@dataclass(frozen=True, eq=False)
class Certificate:
    """The bounds lower ≤ δ ≤ upper, with their evidence. Most fields are those of ``Bounds``.

    With a kernel, ``scores`` are those that the classifier gives its training rows, and
    ``score_error`` is how far rounding moves its constraints. The multiplier of each member's cone
    is its entry of ``weights`` times half the objective. ``values`` are those of a user's own
    variables.
    """

    lower: float = 0.0
    upper: float = math.inf
    rounding: float = 0.0
    touching: bool = False
    u: Array | None = None
    reaches: tuple[float, float] = (0.0, 0.0)
    offsets: tuple[Array, Array] | None = None
    scores: Sequence[Scores] | None = None
    score_error: float = 0.0
    weights: tuple[float, ...] | None = None
    values: Mapping[str, Any] | None = None

    @property
    def gap(self) -> float:
        """The relative gap between the bounds, which is never less than their rounding."""
        if self.u is None:
            return 1.0
        return max(1 - self.lower / max(self.upper, self.lower), self.rounding / self.lower)

    def status(self, claim: Termination, tol: float | None, default_tol: float) -> Status:
        """The verdict on a solver that stopped with ``claim``."""
        if self.touching:
            return Status.INFEASIBLE
        if self.u is not None:
            # Near tangency the default may lie below what double precision can verify.
            attainable = min(16 * self.rounding / self.lower, 1e-6)
            if self.gap <= (max(default_tol, attainable) if tol is None else tol):
                return Status.OPTIMAL
        if claim == Termination.LIMIT:
            return Status.LIMIT
        claimed = claim in (Termination.CONVERGED, Termination.INFEASIBLE)
        return Status.INACCURATE if claimed else Status.FAILED

    def plane(self, classes: Classes) -> Plane | None:
        """The classifier in the certified direction, if there is one."""
        if self.u is None:
            return None
        return Plane.along(self.u, self.lower, classes.positive.mean, self.reaches[0])

    def as_predicted(
        self, classes: Classes, kappas: Sequence[float], plane: Plane | None = None
    ) -> "Certificate":
        """The certificate of the function that predicts, which with a kernel is not wᵀφ(x)."""
        if classes.training is None or (plane := plane or self.plane(classes)) is None:
            return self
        scores, ideal = classes.scores(plane.w), classes.scores(plane.w, measured=False)
        error = classes.training.rounding(plane.w) + max(
            abs(found.mean - meant.mean) + kappa * abs(found.spread - meant.spread)
            for found, meant, kappa in zip(scores, ideal, kappas, strict=True)
        )
        if not error < _USABLE_ERROR:
            return replace(self, u=None, lower=0.0, score_error=error)
        # A constraint that is off by e is met by scaling w by about 1 + e.
        rounding = max(self.rounding, error * self.lower)
        return replace(self, rounding=rounding, scores=scores, score_error=error)

    def scaled(self, unit: float) -> "Certificate":
        """The certificate of the same classes ``unit`` times as large, for a power of two."""
        if unit == 1:
            return self
        return replace(
            self,
            lower=unit * self.lower,
            upper=unit * self.upper,
            rounding=unit * self.rounding,
            reaches=(unit * self.reaches[0], unit * self.reaches[1]),
            offsets=self.offsets and (unit * self.offsets[0], unit * self.offsets[1]),
        )

    def lifted(self, classes: Classes, kappas: Sequence[float]) -> "Certificate":
        """The certificate of ``classes.reduced`` in the user's coordinates, measured anew."""
        assert classes.span is not None
        lift = classes.span.lift
        offsets = self.offsets and (lift(self.offsets[0]), lift(self.offsets[1]))
        if self.u is not None:
            u = lift(self.u)
            reaches = classes.reaches(u, kappas)
            if (lower := float(u @ classes.d) - sum(reaches)) > 0:
                return replace(self, u=u, lower=lower, reaches=reaches, offsets=offsets)
        return replace(self, u=None, lower=0.0, offsets=offsets)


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

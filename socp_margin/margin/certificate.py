"""The evidence behind a solution: bounds on the widest margin, and the status that they prove."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from socp_margin._util.types import Array
from socp_margin.conic import Termination
from socp_margin.conic.status import Status
from socp_margin.data.labels import Side
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.classes import Classes, Scores

# The rates hold while scores are off by less than 1, the distance to a margin plane.
_USABLE_ERROR = 0.25
# Near tangency the default tolerance may lie below what double precision can verify. It is then
# raised to this many times the bounds' rounding, but never above the loosest.
_ROUNDING_FACTOR = 16
_LOOSEST_DEFAULT = 1e-6


@dataclass(frozen=True, eq=False)
class Certificate:
    """The bounds lower ≤ δ ≤ upper on the widest margin δ, with their evidence.

    Attributes
    ----------
    rounding
        How far rounding may have moved the bounds.
    touching
        Whether the classes' bodies share a point, which proves the rates infeasible.
    u, reaches
        The unit direction that gives ``lower``, and how far each class reaches along it.
    offsets
        The points that give ``upper``, each measured from its class's mean towards the other's.
    scores, score_error
        With a kernel, the scores that the classifier gives its training rows, and how far rounding
        moves its constraints.
    weights
        The multiplier of each member's cone, divided by half the objective.
    balls
        Where each member's point lies in its ellipsoid, as a point of the unit ball, if there are
        subgroups. They refer to the factors of ``classes.working``.
    values, duals
        Under side conditions, the values of a user's own variables, and each block's multipliers.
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
    balls: Sequence[Array] = ()
    values: Mapping[str, Any] | None = None
    duals: Mapping[str, Array] | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """The bounds, in order even if rounding has crossed them."""
        return self.lower, max(self.lower, self.upper)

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
            attainable = min(_ROUNDING_FACTOR * self.rounding / self.lower, _LOOSEST_DEFAULT)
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
        return Plane.along(self.u, self.lower, classes.positive.mean, self.reaches[Side.POSITIVE])

    def with_kernel_error(
        self, classes: Classes, kappas: Sequence[float], plane: Plane | None = None
    ) -> "Certificate":
        """The certificate of the function that predicts, which with a kernel is not wᵀφ(x)."""
        if classes.training is None:
            return self
        plane = plane or self.plane(classes)
        if plane is None:
            return self
        scores = classes.scores(plane.w)
        ideal = classes.scores(plane.w, measured=False)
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

    def in_original_space(self, classes: Classes, kappas: Sequence[float]) -> "Certificate":
        """The certificate of ``classes.reduced`` in the user's coordinates, measured anew."""
        assert classes.span is not None
        lift = classes.span.lift
        offsets = self.offsets and (lift(self.offsets[0]), lift(self.offsets[1]))
        if self.u is not None:
            u = lift(self.u)
            reaches = classes.reaches(u, kappas)
            lower = float(u @ classes.d) - sum(reaches)
            if lower > 0:
                return replace(self, u=u, lower=lower, reaches=reaches, offsets=offsets)
        return replace(self, u=None, lower=0.0, offsets=offsets)

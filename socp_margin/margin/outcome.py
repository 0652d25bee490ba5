"""What a solve found, and how much room its plane leaves each class or subgroup.

This is the data of a ``Solution``. Its message and its tables are made from it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, NoReturn

from socp_margin._util.types import Array
from socp_margin.conic.status import Status
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.bounds import worst_case_rate
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.members import Member
from socp_margin.margin.problem import MarginProblem

# A constraint binds if its slack is below this share of the member's mean score.
_TIGHT = 1e-5
# How far another model's result may miss a constraint, in scores: the margin planes lie at ±1.
_FEASIBILITY = 1e-5


class Clearance(NamedTuple):
    """Where one member lies from the decision plane, in scores.

    ``mean`` is how far its mean score is on the correct side of zero, and ``spread`` is the
    standard deviation of its scores.
    """

    mean: float
    spread: float
    kappa: float

    @property
    def slack(self) -> float:
        """The room left in the member's constraint, which is negative if that is broken."""
        return self.mean - 1 - self.kappa * self.spread

    @property
    def relative_slack(self) -> float:
        return self.slack / max(self.mean, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(ABC):
    """The fields of a ``Solution``, whose docstring describes those that are public."""

    problem: MarginProblem
    status: Status
    backend: str
    solver_status: str
    iterations: int | None
    seconds: float
    iterates: Array | None
    plane: Plane | None
    certificate: Certificate = field(default_factory=Certificate)
    solver_seconds: float | None = None
    claim: str | None = None
    bound: float | None = None

    @cached_property
    def clearances(self) -> list[Clearance]:
        """Where each member lies from the plane.

        :meta private:
        """
        w, b = self.plane or self._no_answer()
        classes = self.problem.classes
        scores = self.certificate.scores or classes.scores(w)
        members = zip(classes.members, scores, self.problem.kappas, strict=True)
        return [
            Clearance(member.sign * (mean - b), spread, kappa)
            for member, (mean, spread), kappa in members
        ]

    @abstractmethod
    def _no_answer(self) -> NoReturn:
        """Raise the error that says why there is no plane."""


def largest_violation(outcome: Outcome) -> float:
    """How far the plane misses the constraint of any rate, in scores."""
    return max(0.0, *(-clearance.slack for clearance in outcome.clearances))


def keeps_its_rates(outcome: Outcome) -> bool:
    """Whether w and b meet every rate's constraint, to a solver's tolerance."""
    violation = largest_violation(outcome)
    assert outcome.plane is not None
    mean_score = abs(float(outcome.plane.w @ outcome.problem.classes.d)) / 2
    return violation <= _FEASIBILITY * max(1.0, mean_score)


def worst_cases(outcome: Outcome) -> list[float]:
    """The largest rate that each member's moments allow, wherever in its radius its mean is."""
    bound, radius = outcome.problem.bound, outcome.problem.conditions.mean_radius
    return [
        worst_case_rate(bound, clearance.mean - radius * clearance.spread, clearance.spread)
        for clearance in outcome.clearances
    ]


def binding_members(outcome: Outcome) -> list[Member]:
    """The members whose constraints are tight."""
    members = zip(outcome.problem.classes.members, outcome.clearances, strict=True)
    return [member for member, clearance in members if clearance.relative_slack <= _TIGHT]

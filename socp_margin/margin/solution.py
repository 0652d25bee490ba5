"""A checked answer, and the classifier it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.linalg import norm
from socp_margin._util.text import as_html, as_text
from socp_margin._util.types import Array, Data
from socp_margin.conic.status import Status
from socp_margin.data.partitions import is_dask, map_rows
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.kernels.functions import linear_scores
from socp_margin.margin.bounds import BOUNDS, worst_case_rate
from socp_margin.margin.members import Member
from socp_margin.margin.problem import MarginProblem, classes_of, conditions_of, kappas_of, rates_of
from socp_margin.margin.rates import ByRate, by_rate
from socp_margin.margin.solve.check import Certificate

_TIGHT = 1e-5  # of a member's mean score: the room in a constraint that still binds
# How far another model's result may miss a constraint, in scores: the margin planes lie at ±1.
_FEASIBILITY = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The checked result of solving a problem.

    Whenever ``solve`` gives a w and b, they satisfy both constraints to rounding, whatever the
    status. Reading them when there are none raises ``InfeasibleError`` if the problem is
    infeasible, and ``SolverError`` if not.

    Attributes
    ----------
    problem
        The problem that was solved.
    status
        What the check established: a ``Status``, which compares equal to its name in lower case.
    backend, solver_status, iterations, seconds
        Who solved it, the solver's own words and count, and the time with checking included.
    solver_seconds
        The part of that time which the solver reports as its own, if it does.
    iterates
        For ``spheres``, the pairs of surface points of its first steps and its last, with shape
        (steps, 2, n). Otherwise None.
    """

    problem: MarginProblem
    status: Status
    backend: str
    solver_status: str
    iterations: int | None
    seconds: float
    iterates: Array | None
    _plane: Plane | None
    _certificate: Certificate = field(default_factory=Certificate)
    solver_seconds: float | None = None

    @property
    def w(self) -> Array:
        """The weights: x is positive when wᵀx − b > 0."""
        return (self._plane or self._no_answer()).w

    @property
    def b(self) -> float:
        """The threshold."""
        return (self._plane or self._no_answer()).b

    @property
    def coefficients(self) -> Array | None:
        """With a kernel, the paper's s, one for each training row: wᵀφ(x) = Σ sᵢ·k(xᵢ, x).

        It is zero for a row that is no landmark or that others determine. None without a kernel.
        """
        if (features := classes_of(self.problem).features) is None:
            return None
        combining = np.zeros(features.shape[0])
        combining[features.indices] = features.coefficients(self.w)
        return combining

    @property
    def t(self) -> float:
        """‖w‖, which is the objective unless there is an ``l1_ratio``."""
        return norm(self.w)

    @property
    def objective(self) -> float:
        """What was minimised: (1 − l1_ratio)‖w‖₂ + l1_ratio‖w‖₁."""
        return conditions_of(self.problem).objective(self.w)

    @property
    def distance(self) -> float:
        """The width of the margin, 2/t."""
        return 2 / self.t

    @property
    def distance_bounds(self) -> tuple[float, float]:
        """Verified bounds on the widest margin, or on 2/objective. Every status has them."""
        lower = self._certificate.lower
        return lower, max(lower, self._certificate.upper)

    @property
    def gap(self) -> float | None:
        """A verified bound on the objective's relative error, or None if there is none."""
        return None if self._certificate.u is None else self._certificate.gap

    @property
    def closest_points(self) -> tuple[Array, Array]:
        """A point of the positive and of the negative ellipsoid, which give the upper bound."""
        if self._certificate.u is None:
            self._no_answer()
        return self._points()

    @property
    def common_point(self) -> Array | None:
        """The point in both ellipsoids that proves infeasibility. None for any other status."""
        return np.mean(self._points(), axis=0) if self._certificate.touching else None

    @property
    def worst_case_fnr(self) -> float:
        """The largest false-negative rate that the moments allow at the plane, in any subgroup."""
        return self._worst_case(0)

    @property
    def worst_case_fpr(self) -> float:
        """The largest false-positive rate that the moments allow at the plane, in any subgroup."""
        return self._worst_case(1)

    @property
    def violation(self) -> float:
        """How far w and b miss the worst rate's constraint, in scores: the planes lie at ±1."""
        sides = zip(self._scores, kappas_of(self.problem), strict=True)
        return max(0.0, *(1 + kappa * spread - clear for (clear, spread), kappa in sides))

    @property
    def sensitivity(self) -> ByRate:
        """What each rate costs: the objective's derivative by ``.max_fnr`` and by ``.max_fpr``.

        Each is negative or zero, and is a dictionary for a class with subgroups.
        """
        slope, rates = BOUNDS[self.problem.bound].slope, rates_of(self.problem)
        found = zip(self._prices(), self._scores, rates, strict=True)
        values = [float(price * spread * slope(rate)) + 0.0 for price, (_, spread), rate in found]
        return by_rate(values, classes_of(self.problem))

    @property
    def binding(self) -> ByRate:
        """The subgroups whose rates hold the margin in: a list for ``.max_fnr`` and ``.max_fpr``.

        The list is empty for a class with no subgroups. If the problem is infeasible, these are
        subgroups that conflict.
        """
        from socp_margin.margin.loosening import conflict  # which solves other problems

        tight = (
            conflict(self.problem)[0] if self.status == Status.INFEASIBLE else binding_members(self)
        )
        members = [member for member in tight if member.divided]
        return ByRate(*([m.subgroup for m in members if m.side == side] for side in (0, 1)))

    @property
    def values(self) -> dict[str, Any]:
        """t, w and b, and any variables that were added by ``with_blocks``."""
        return {"t": self.t, "w": self.w, "b": self.b, **(self._certificate.values or {})}

    @cached_property
    def message(self) -> str:
        """The status in a sentence, with the remedy if one is needed."""
        from socp_margin.margin.messages import message  # its advice solves other problems

        return message(self, self._certificate.score_error)

    def decision_function(self, X: Data) -> Array:
        """wᵀx − b for each row, with a frame's columns matched by name. Dask input stays lazy."""
        w, b, features = self.w, self.b, classes_of(self.problem).features
        if is_dask(X):
            return cast(Array, map_rows(self.decision_function, X))
        rows = classes_of(self.problem).rows(X)
        return (features.scores(rows, w) if features else linear_scores(rows, w)) - b

    def predict(self, X: Data) -> NDArray[Any]:
        """The label of each row: the data's own, or 1 and 0 for a problem built from moments."""
        positive, negative = classes_of(self.problem).labels
        mixed = isinstance(negative, str) != isinstance(positive, str)
        labels = np.array([negative, positive], dtype=object if mixed else None)
        if is_dask(X):
            return cast(NDArray[Any], map_rows(self.predict, X, labels.dtype))
        return np.asarray(labels[(self.decision_function(X) > 0).astype(int)])

    def __repr__(self) -> str:
        t = f", t={self.t:.9g}" if self._plane else ""
        return f"Solution(status={self.status.value!r}, backend={self.backend!r}{t})"

    def __str__(self) -> str:
        return f"{as_text(self._summary())}\n{self.message}"

    def _repr_html_(self) -> str:
        return as_html(self._summary(), self.message)

    def _summary(self) -> list[tuple[str, str]]:
        rows = [("status", self.status.value), ("backend", self.backend)]
        if self._plane:
            rows += [
                ("t", f"{self.t:.9g}"),
                ("distance", f"{self.distance:.9g}"),
                ("worst-case false negatives", f"{self.worst_case_fnr:.2%}"),
                ("worst-case false positives", f"{self.worst_case_fpr:.2%}"),
            ]
        return rows

    @cached_property
    def _scores(self) -> list[tuple[float, float]]:
        """For each member, how far its mean score is on the right side of 0, and its deviation."""
        classes = classes_of(self.problem)
        found = zip(
            classes.members, self._certificate.scores or classes.scores(self.w), strict=True
        )
        return [(member.sign * (mean - self.b), spread) for member, (mean, spread) in found]

    def _worst_case(self, side: int) -> float:
        found = zip(classes_of(self.problem).members, worst_cases(self), strict=True)
        return max(rate for member, rate in found if member.side == side)

    def _prices(self) -> Sequence[float]:
        """The multiplier of each member's cone, or zero where its constraint has room."""
        if self._plane is None:
            self._no_answer()
        if self.status != Status.OPTIMAL:
            raise SolverError(f"Only an optimal solution has multipliers. {self.message}")
        weights = self._certificate.weights or ()
        found = zip(weights, self._scores, kappas_of(self.problem), strict=True)
        # An interior-point method leaves both factors of weight × room a little above zero.
        return [
            self.objective / 2 * weight * (weight > (clear - 1 - kappa * spread) / max(clear, 1.0))
            for weight, (clear, spread), kappa in found
        ]

    def _points(self) -> tuple[Array, Array]:
        if self._certificate.offsets is None:
            raise SolverError(f"{self.backend} gave no multipliers to find the points from.")
        classes, (first, second) = classes_of(self.problem), self._certificate.offsets
        return classes.positive.mean - first, classes.negative.mean + second

    def _no_answer(self) -> NoReturn:
        raise (InfeasibleError if self.status == Status.INFEASIBLE else SolverError)(self.message)


def plane_of(solution: Solution) -> Plane | None:
    """The solution's decision plane, if it has one."""
    return solution._plane  # noqa: SLF001


def keeps_its_rates(solution: Solution) -> bool:
    """Whether w and b meet every rate's constraint, to a solver's tolerance."""
    size = max(1.0, abs(float(solution.w @ classes_of(solution.problem).d)) / 2)
    return solution.violation <= _FEASIBILITY * size


def worst_cases(solution: Solution) -> list[float]:
    """The largest rate that each member's moments allow, wherever in its radius its mean is."""
    problem, scores = solution.problem, solution._scores  # noqa: SLF001
    radius = conditions_of(problem).mean_radius
    return [
        worst_case_rate(problem.bound, clear - radius * spread, spread) for clear, spread in scores
    ]


def binding_members(solution: Solution) -> list[Member]:
    """The members whose constraints are tight."""
    members = classes_of(solution.problem).members
    found = zip(members, solution._scores, kappas_of(solution.problem), strict=True)  # noqa: SLF001
    return [
        m for m, (clear, spread), k in found if clear - 1 - k * spread <= _TIGHT * max(clear, 1)
    ]

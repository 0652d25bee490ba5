"""A checked answer, and the classifier it gives."""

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
from socp_margin.margin.bounds import worst_case_rate
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.feasible import FeasibleRates, way_out
from socp_margin.margin.problem import MarginProblem, classes_of, kappas_of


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
        """The objective, ‖w‖."""
        return norm(self.w)

    @property
    def distance(self) -> float:
        """The width of the margin, 2/t."""
        return 2 / self.t

    @property
    def distance_bounds(self) -> tuple[float, float]:
        """Verified lower and upper bounds on the widest margin. Every status has them."""
        lower = self._certificate.lower
        return lower, max(lower, self._certificate.upper)

    @property
    def gap(self) -> float | None:
        """A verified bound on the relative error of t, or None if there is no such bound."""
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
        """The largest false-negative rate that the moments allow, at the decision plane."""
        return worst_case_rate(self.problem.bound, *self._scores[0])

    @property
    def worst_case_fpr(self) -> float:
        """The largest false-positive rate that the moments allow, at the decision plane."""
        return worst_case_rate(self.problem.bound, *self._scores[1])

    @property
    def violation(self) -> float:
        """How far w and b miss the worse constraint, in scores: the margin planes lie at ±1."""
        sides = zip(self._scores, kappas_of(self.problem), strict=True)
        return max(0.0, *(1 + kappa * spread - clear for (clear, spread), kappa in sides))

    @property
    def message(self) -> str:
        """The status in a sentence, with the remedy if one is needed."""
        problem = self.problem
        rates = f"max_fnr={problem.max_fnr:g} and max_fpr={problem.max_fpr:g}"
        if self.status == Status.OPTIMAL:
            return f"The margin is the widest at {rates}, verified to a gap of {self.gap:.0e}."
        if self.status == Status.INFEASIBLE:
            advice = FeasibleRates(classes_of(problem), problem.bound).advice(
                problem.max_fnr, problem.max_fpr
            )
            instead = way_out(problem.max_fnr, problem.max_fpr, classes_of(problem).labels[0])
            return f"No classifier meets {rates} for these moments. {advice} {instead}"
        if self.status == Status.FEASIBLE:
            return (
                f"The classifier meets {rates} for these moments. Its margin may not be the widest."
            )
        if self._plane and self.gap is None:
            return (
                f"The model's result misses the constraints for {rates} by {self.violation:.1e}. "
                "Tighten the solver's tolerances, or use another solver."
            )
        if (error := self._certificate.score_error) > 1e-6:
            outcome = (
                "meets the rates, but its margin is not verified" if self._plane else "is lost"
            )
            return (
                f"The kernel matrix is so nearly singular that rounding moves the scores by "
                f"{error:.1g}, where the margin is 1. The classifier {outcome}. Use "
                "shrinkage='auto', or looser rates, or for rbf a larger gamma."
            )
        lower, upper = self.distance_bounds
        remedy = {
            Status.INACCURATE: "Loosen tol or try another backend.",
            Status.LIMIT: "Raise max_iter or time_limit, or try another backend.",
            Status.FAILED: "Try another backend.",
        }[self.status]
        return (
            f"{self.backend} stopped without a verified answer ({self.solver_status}). The widest "
            f"margin lies between {lower:.9g} and {upper:.9g}. {remedy}"
        )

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
    def _scores(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """For each class, how far its mean score is on the right side of 0, and its deviation."""
        positive, negative = self._certificate.scores or classes_of(self.problem).scores(self.w)
        return (positive.mean - self.b, positive.spread), (self.b - negative.mean, negative.spread)

    def _points(self) -> tuple[Array, Array]:
        assert self._certificate.offsets is not None
        first, second = self._certificate.offsets
        return self.problem.positive.mean - first, self.problem.negative.mean + second

    def _no_answer(self) -> NoReturn:
        raise (InfeasibleError if self.status == Status.INFEASIBLE else SolverError)(self.message)


def plane_of(solution: Solution) -> Plane | None:
    """The solution's decision plane, if it has one."""
    return solution._plane  # noqa: SLF001

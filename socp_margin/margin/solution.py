"""A checked answer, and the classifier it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.linalg import norm
from socp_margin._util.text import as_text
from socp_margin._util.types import Array, Data
from socp_margin.conic.status import Status
from socp_margin.data.labels import Side
from socp_margin.data.partitions import is_dask, map_rows
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.kernels.functions import linear_scores
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.duals import duals_of
from socp_margin.margin.members import Member
from socp_margin.margin.messages import describe
from socp_margin.margin.notebook import notebook_tables
from socp_margin.margin.outcome import Outcome, binding_members, largest_violation, worst_cases
from socp_margin.margin.problem import MarginProblem, is_two_ellipsoids
from socp_margin.margin.rates import ByRate, by_rate
from socp_margin.margin.refusal import Rates, Refusal
from socp_margin.notes import Message, Phrase


class Advisor:
    """What an infeasible solution asks when it is read.

    Good advice takes further solves, so the solvers supply a subclass. This one says only what is
    known without solving.
    """

    def refusal(self, problem: MarginProblem) -> Refusal:
        """That the problem's rates cannot be met, and what to do instead."""
        asked = Rates(problem.max_fnr, problem.max_fpr)
        finding = Message("No classifier meets {asked} for these moments.", asked=asked)
        return Refusal(asked, finding)

    def remedy_for_claim(self, problem: MarginProblem) -> Phrase:
        """What to do about rates that an integer solver claims to be infeasible."""
        return Message("Loosen the rates or the conditions.")

    def conflicting(self, problem: MarginProblem) -> list[Member]:
        """Members whose rates cannot all be met."""
        return list(problem.classes.members)


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Outcome):
    """The verified answer to a margin problem, and the classifier that it gives.

    ``solve`` returns one. Read ``status`` first, or ``message`` for the same in a sentence.

    Whenever ``solve`` gives a ``w`` and ``b``, they meet both rates, whatever the status. If there
    are none, reading them or anything that needs them raises ``InfeasibleError`` for an infeasible
    problem, and ``SolverError`` for any other.

    Attributes
    ----------
    problem : MarginProblem
        The problem that was solved.
    status : Status
        What the check established. It compares equal to its name in lower case, such as "optimal".
    backend : str
        The name of the backend that solved it.
    solver_status : str
        Why the solver stopped, in its own words.
    iterations : int or None
        The number of iterations in the solver's own count, if it reports one.
    seconds : float
        The time that the solve took, with checking included.
    solver_seconds : float or None
        The part of that time which the solver reports as its own, if it does.
    iterates : ndarray of shape (n_steps, 2, n_features) or None
        For the ``spheres`` backend, the point on each ellipsoid at its first steps and its last.
    claim : str or None
        What an integer solver says of its answer, such as "optimal". It is not verified.
    bound : float or None
        An integer solver's lower bound on the objective. It is not verified.

    See Also
    --------
    ProgramSolution : The answer to any conic program.
    evaluate : Measure the error rates on new rows.

    Notes
    -----
    A class meets its rate if a certain ellipsoid around its mean lies beyond the margin, and a
    stricter rate makes that ellipsoid larger. So the widest margin is the distance between the two
    classes' ellipsoids. Any direction bounds that distance from below, and any point of each
    ellipsoid from above, which is how an answer is verified without trusting the solver.

    Examples
    --------
    >>> import socp_margin as sm
    >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
    >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
    >>> solution = sm.solve(sm.MarginProblem(sick, healthy, max_fnr=0.2, max_fpr=0.2))
    >>> print(solution.status, f"{solution.w[0]:.3f}", f"{solution.distance:.3f}")
    optimal 1.000 2.000
    >>> solution.predict([[2, 1], [-1, 5]]).tolist()
    [1, 0]

    The rates were asked of the margin's edges, so the plane between them does better:

    >>> print(f"{solution.worst_case_fnr:.1%}")
    10.0%
    """

    # The advisor is for the library, and is not documented.
    advisor: Advisor = field(default_factory=Advisor)

    @property
    def w(self) -> Array:
        """The weights, as an array of shape (n_features,). A row x is positive if wᵀx > b."""
        return (self.plane or self._no_answer()).w

    @property
    def b(self) -> float:
        """The threshold. A row x is positive if wᵀx > b."""
        return (self.plane or self._no_answer()).b

    @property
    def coefficients(self) -> Array | None:
        """With a kernel k, the coefficient sᵢ of each training row xᵢ. None without a kernel.

        The score of a row x is Σ sᵢ·k(xᵢ, x) − b. The coefficient is zero for a row that is not a
        landmark, or that the other rows determine.
        """
        features = self.problem.classes.features
        if features is None:
            return None
        coefficients = np.zeros(features.shape[0])
        coefficients[features.indices] = features.coefficients(self.w)
        return coefficients

    @property
    def t(self) -> float:
        """The length ‖w‖ of the weights, which is the objective unless there is an ``l1_ratio``."""
        return norm(self.w)

    @property
    def objective(self) -> float:
        """What was minimised: (1 − l1_ratio)‖w‖₂ + l1_ratio‖w‖₁."""
        return self.problem.conditions.objective(self.w)

    @property
    def distance(self) -> float:
        """The width of the margin, 2/t."""
        return 2 / self.t

    @property
    def distance_bounds(self) -> tuple[float, float]:
        """A verified lower and upper bound on the widest margin, whatever the status.

        With an ``l1_ratio``, they are bounds on 2/objective.
        """
        return self.certificate.bounds

    @property
    def gap(self) -> float | None:
        """A verified bound on the objective's relative error, or None if there is none."""
        return None if self.certificate.u is None else self.certificate.gap

    @property
    def closest_points(self) -> tuple[Array, Array]:
        """The closest points found in the positive and in the negative class's ellipsoid.

        Without side conditions, their distance is the upper bound on the margin.
        """
        if self.certificate.u is None:
            self._no_answer()
        return self._points()

    @property
    def common_point(self) -> Array | None:
        """A point in both classes' ellipsoids, which proves that the rates cannot be met.

        It is None unless the status is ``infeasible``. Under side conditions it may be None even
        then, as the proof need not be a point.
        """
        return np.mean(self._points(), axis=0) if self.certificate.touching else None

    @property
    def worst_case_fnr(self) -> float:
        """The largest false-negative rate that the moments allow at the plane, in any subgroup."""
        return self._worst_case(Side.POSITIVE)

    @property
    def worst_case_fpr(self) -> float:
        """The largest false-positive rate that the moments allow at the plane, in any subgroup."""
        return self._worst_case(Side.NEGATIVE)

    @property
    def violation(self) -> float:
        """How far w and b miss the constraint of any rate, or 0 if they meet them all.

        It is measured in scores, in which the edges of the margin lie at ±1.
        """
        return largest_violation(self)

    @property
    def sensitivity(self) -> ByRate:
        """What each rate costs: the derivative of the objective with respect to it.

        It is a named pair, ``.max_fnr`` and ``.max_fpr``. Each is negative or zero, or a dictionary
        of such numbers for a class with subgroups. Only an ``optimal`` solution has it.
        """
        slope = BOUNDS[self.problem.bound].slope
        members = zip(self._multipliers(), self.clearances, self.problem.member_rates, strict=True)
        derivatives = [
            float(multiplier * clearance.spread * slope(rate)) + 0.0  # Adding zero clears a −0.
            for multiplier, clearance, rate in members
        ]
        return by_rate(derivatives, self.problem.classes)

    @property
    def binding(self) -> ByRate:
        """The subgroups whose rates limit the margin, or that conflict if there is none.

        It is a named pair of lists, ``.max_fnr`` and ``.max_fpr``. The list is empty for a class
        with no subgroups.
        """
        if self.status == Status.INFEASIBLE:
            members = self.advisor.conflicting(self.problem)
        else:
            members = binding_members(self)
        subgroups = ByRate([], [])
        for member in members:
            if member.divided:
                subgroups[member.side].append(member.subgroup)
        return subgroups

    @property
    def values(self) -> dict[str, Any]:
        """A dictionary of "t", "w" and "b", and of any variables that ``with_blocks`` added."""
        return {"t": self.t, "w": self.w, "b": self.b, **(self.certificate.values or {})}

    @cached_property
    def duals(self) -> dict[str, Array]:
        """A dictionary of the multipliers of each block of ``problem.program``.

        They are laid out as in a ``ProgramSolution``. Under the status ``infeasible`` they are the
        ray that proves it. The dictionary is empty under any other status but ``optimal``, since
        nothing verifies them, and with integer variables, which have no multipliers.
        """
        if self.problem.conditions.has_integers:
            return {}
        if self.status not in (Status.OPTIMAL, Status.INFEASIBLE):
            return {}
        return duals_of(self.problem, self.certificate)

    @property
    def message(self) -> str:
        """The status in a sentence, with the remedy if one is needed.

        For an infeasible problem it gives rates that would work, which may take further solves.
        """
        return str(self._explanation)

    def decision_function(self, X: Data) -> Array:
        """Score each row by wᵀx − b, which is above zero for the positive class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows. A data frame's columns are matched by name. Dask input gives a lazy result.

        Returns
        -------
        ndarray of shape (n_rows,)
            The scores. The edges of the margin lie at ±1.

        Raises
        ------
        InputError
            If ``X`` lacks a column, or holds a number that is not finite.
        InfeasibleError
            If the problem is infeasible.
        SolverError
            If the solver found no classifier for another reason.
        """
        w, b = self.w, self.b  # Without a classifier, fail now and not in a Dask worker.
        if is_dask(X):
            return cast(Array, map_rows(self.decision_function, X))
        rows = self.problem.classes.rows(X)
        features = self.problem.classes.features
        return (features.scores(rows, w) if features else linear_scores(rows, w)) - b

    def predict(self, X: Data) -> NDArray[Any]:
        """Give each row the label of its side of the plane.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows. A data frame's columns are matched by name. Dask input gives a lazy result.

        Returns
        -------
        ndarray of shape (n_rows,)
            The data's own labels, or 1 and 0 for a problem that was built from moments.

        Raises
        ------
        InputError
            If ``X`` lacks a column, or holds a number that is not finite.
        InfeasibleError
            If the problem is infeasible.
        SolverError
            If the solver found no classifier for another reason.
        """
        positive, negative = self.problem.classes.labels
        mixed = isinstance(negative, str) != isinstance(positive, str)
        labels = np.array([negative, positive], dtype=object if mixed else None)
        if is_dask(X):
            return cast(NDArray[Any], map_rows(self.predict, X, labels.dtype))
        return np.asarray(labels[(self.decision_function(X) > 0).astype(int)])

    def __repr__(self) -> str:
        t = f", t={self.t:.9g}" if self.plane else ""
        return f"Solution(status={self.status.value!r}, backend={self.backend!r}{t})"

    def __str__(self) -> str:
        rows = self._summary()
        if self.plane:
            rows += [
                ("worst-case false negatives", f"{self.worst_case_fnr:.2%}"),
                ("worst-case false positives", f"{self.worst_case_fpr:.2%}"),
            ]
        return f"{as_text(rows)}\n{self.message}"

    def _repr_html_(self) -> str:
        return notebook_tables(self, self._summary(), self._headline())

    def _headline(self) -> str:
        """The message, less any advice that takes further solves: to display must be quick."""
        if self.status == Status.UNVERIFIED:
            finding = (
                f"{self.backend} says that no classifier meets the rates, which is not proved."
            )
        elif self.status == Status.INFEASIBLE and not is_two_ellipsoids(self.problem):
            finding = "No classifier meets the rates and conditions for these moments."
        else:
            return self.message
        return f"{finding} Read .message for the cause, and for what would work."

    def _summary(self) -> list[tuple[str, str]]:
        rows = [("status", self.status.value), ("backend", self.backend)]
        if self.plane:
            rows += [("t", f"{self.t:.9g}"), ("distance", f"{self.distance:.9g}")]
        return rows

    def _worst_case(self, side: Side) -> float:
        rates = zip(self.problem.classes.members, worst_cases(self), strict=True)
        return max(rate for member, rate in rates if member.side == side)

    def _multipliers(self) -> list[float]:
        """The multiplier of each member's cone, or zero where its constraint has slack."""
        if self.plane is None:
            self._no_answer()
        if self.status != Status.OPTIMAL:
            raise SolverError(f"Only an optimal solution has multipliers. {self.message}")
        # At the optimum the weight or the slack is zero. An interior-point method leaves both a
        # little above zero, so the smaller is taken to be the one.
        return [
            self.objective / 2 * weight if weight > clearance.relative_slack else 0.0
            for weight, clearance in zip(
                self.certificate.weights or (), self.clearances, strict=True
            )
        ]

    def _points(self) -> tuple[Array, Array]:
        if self.certificate.offsets is None:
            raise SolverError(f"{self.backend} gave no multipliers to find the points from.")
        classes = self.problem.classes
        positive, negative = self.certificate.offsets
        return classes.positive.mean - positive, classes.negative.mean + negative

    def _no_answer(self) -> NoReturn:
        error = InfeasibleError if self.status == Status.INFEASIBLE else SolverError
        raise error(self._explanation)

    @cached_property
    def _explanation(self) -> Phrase:
        if self.status == Status.INFEASIBLE:
            return self.advisor.refusal(self.problem)
        if self.status == Status.UNVERIFIED:
            return Message(
                "{backend} says that no classifier meets {asked} under the side conditions, "
                "which nothing can prove. {advice}",
                backend=self.backend,
                asked=Rates(self.problem.max_fnr, self.problem.max_fpr),
                advice=self.advisor.remedy_for_claim(self.problem),
            )
        return describe(self)


def explain(solution: Solution) -> Phrase:
    """The solution's ``message`` as data. For an infeasible problem it is a ``Refusal``."""
    return solution._explanation  # noqa: SLF001

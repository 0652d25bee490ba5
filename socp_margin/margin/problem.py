"""Two classes, and the error rates to meet."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeAlias, cast

import numpy as np

from socp_margin._util.types import Data
from socp_margin.conic import Cone, ConicProgram, Linear
from socp_margin.data import inputs
from socp_margin.errors import InputError
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS, Conditions
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.formulation import formulate
from socp_margin.margin.rates import ByRate, by_rate, check_rates, for_members, in_words
from socp_margin.moments.moments import Moments, as_moments

Rate: TypeAlias = float | Mapping[Any, float]


class MarginProblem:
    """The problem of the widest margin that meets two rates for all distributions of these moments.

    Parameters
    ----------
    positive, negative
        The moments of each class, or a mapping from its subgroups to their moments. Each subgroup
        then gets a rate of its own.
    max_fnr, max_fpr
        The tolerated false-negative and false-positive rates, strictly between 0 and 1. For a class
        with subgroups, a number binds each of them, and a mapping gives each its own.
    bound
        What the rates must hold for: every distribution (``"chebyshev"``), those with unimodal
        scores (``"unimodal"``), or those with normal scores (``"gaussian"``).
    l1_ratio
        The objective is (1 − l1_ratio)‖w‖₂ + l1_ratio‖w‖₁. Above 0, it sets weights to zero.
    signs
        For each feature, +1 if it may only speak for the positive class, −1 if only against it,
        and 0 if it is free. A mapping from column names leaves the others free.
    mean_radius
        The rates also hold if each true mean is within this Mahalanobis distance of its estimate.
    """

    def __init__(
        self,
        positive: Moments | Mapping[Any, Moments],
        negative: Moments | Mapping[Any, Moments],
        max_fnr: Rate,
        max_fpr: Rate,
        *,
        bound: str = "chebyshev",
        l1_ratio: float = 0.0,
        signs: Any = None,
        mean_radius: float = 0.0,
    ) -> None:
        self._classes, self._bound = Classes.of(positive, negative), bound
        self._moments = [
            each if isinstance(each, Moments) else dict(each.items())
            for each in (positive, negative)
        ]
        self._conditions = Conditions.checked(self._classes, l1_ratio, signs, mean_radius)
        self._rates = _Rates.of(self, max_fnr, max_fpr)

    @classmethod
    def from_data(
        cls,
        X: Data,
        y: Data,
        max_fnr: Rate,
        max_fpr: Rate,
        *,
        pos_label: Any = None,
        sample_weight: Data = None,
        bound: str = "chebyshev",
        shrinkage: float | str | None = None,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_landmarks: int | None = None,
        subgroups: Data = None,
        l1_ratio: float = 0.0,
        signs: Any = None,
        mean_radius: float = 0.0,
    ) -> Self:
        """The problem for labelled rows. The defaults are the paper's: no scaling, no shrinkage.

        Parameters
        ----------
        X, y
            An array, nested lists, a sparse matrix or a data frame, and a label for each row.
            Dask arrays and data frames are reduced to moments on their workers.
        pos_label
            The class that ``max_fnr`` binds. It may be left out for the labels {0, 1}, {−1, 1}
            and booleans.
        sample_weight
            A weight for each row. A row of weight 2 counts as two rows.
        shrinkage
            How far to pull each covariance towards a multiple of the identity: from 0 to 1, or
            "auto" for the OAS estimate.
        kernel, gamma, degree, coef0
            As in scikit-learn's ``SVC``: "linear", "rbf", "poly", "precomputed", or a function of
            two matrices. With a kernel, the moments and w belong to its feature space.
            Unlike in ``SVC``, ``gamma="scale"`` weighs the rows by ``sample_weight``.
        n_landmarks
            Approximate the kernel by this many rows. None keeps it exact.
        subgroups
            The part of the population that each row belongs to, such as its hospital. Each
            subgroup of each class gets its own ellipsoid, and its own rate.
        """
        check_rates(max_fnr, max_fpr, bound)
        estimator = MomentEstimator(pos_label, shrinkage, kernel, gamma, degree, coef0, n_landmarks)
        summary, kept = estimator.summarise(X, y, sample_weight, subgroups)
        classes = estimator.classes(summary, kept and kept.copied(), inputs.column_names(X))
        conditions = Conditions.checked(classes, l1_ratio, signs, mean_radius)
        return cast(Self, problem_for(classes, max_fnr, max_fpr, bound, conditions, cls))

    def with_rates(self, max_fnr: Rate, max_fpr: Rate) -> Self:
        """The same problem at other rates. Nothing is estimated again."""
        return self._with(_rates=_Rates.of(self, max_fnr, max_fpr))

    def with_blocks(
        self, *blocks: Cone | Linear, variables: Mapping[str, int | None] | None = None
    ) -> Self:
        """The problem with further constraints on t, w and b, and on any ``variables`` of your own.

        They are in your units, and t is any number from ‖w‖ up. Solving it still gives a
        ``Solution``, on any general backend.
        """
        self.program.with_blocks(*blocks, variables=variables)  # names and shapes must fit
        old = self._conditions
        declared = {**old.variables, **(variables or {})}
        return self._with(_conditions=replace(old, blocks=old.blocks + blocks, variables=declared))

    @property
    def positive(self) -> Any:
        """The moments of the positive class, or a dictionary of its subgroups' moments."""
        return _own(self._moments[0])

    @property
    def negative(self) -> Any:
        """The moments of the negative class, or a dictionary of its subgroups' moments."""
        return _own(self._moments[1])

    @property
    def max_fnr(self) -> Any:
        """The tolerated false-negative rate η₁, or a dictionary of them, as it was given."""
        return _own(self._rates.given.max_fnr)

    @property
    def max_fpr(self) -> Any:
        """The tolerated false-positive rate η₂, or a dictionary of them, as it was given."""
        return _own(self._rates.given.max_fpr)

    @property
    def bound(self) -> str:
        """The name of the tail bound."""
        return self._bound

    @property
    def n_features(self) -> int:
        """The length of w."""
        return len(self._classes.positive.origin)

    @property
    def program(self) -> ConicProgram:
        """The second-order cone program in t, w and b, in the user's units."""
        return formulate(self._classes, kappas_of(self), self._conditions, centred=False)

    def __repr__(self) -> str:
        conditions, rates = self._conditions, in_words(*self._rates.given, joint=", ")
        extras = {
            "subgroups": len({m.subgroup for m in self._classes.subgroups if m.divided}),
            "l1_ratio": conditions.l1_ratio,
            "signs": 0 if conditions.signs is None else np.count_nonzero(conditions.signs),
            "mean_radius": conditions.mean_radius,
            "blocks": len(conditions.blocks),
        }
        more = "".join(f", {name}={value:g}" for name, value in extras.items() if value)
        return f"MarginProblem(features={self.n_features}, {rates}, bound={self.bound!r}{more})"

    def _with(self, **changes: Any) -> Self:
        problem = type(self).__new__(type(self))
        vars(problem).update(vars(self), **changes)
        return problem


class _Rates(NamedTuple):
    """The rates as they were given, and for each member its rate and its κ."""

    given: ByRate
    each: tuple[float, ...]
    kappas: tuple[float, ...]

    @classmethod
    def of(cls, problem: MarginProblem, max_fnr: Rate, max_fpr: Rate) -> Self:
        each = for_members(
            given := check_rates(max_fnr, max_fpr, problem.bound), classes_of(problem)
        )
        kappa, radius = BOUNDS[problem.bound].kappa, conditions_of(problem).mean_radius
        return cls(given, each, tuple(kappa(rate) + radius for rate in each))


def problem_for(
    classes: Classes,
    max_fnr: Rate,
    max_fpr: Rate,
    bound: str,
    conditions: Conditions = NO_CONDITIONS,
    kind: Any = MarginProblem,
) -> MarginProblem:
    """The problem for classes that are estimated already."""
    problem: MarginProblem = kind.__new__(kind)
    moments = by_rate([as_moments(m.statistics, Moments) for m in classes.members], classes)
    vars(problem).update(_classes=classes, _moments=moments, _bound=bound, _conditions=conditions)
    return problem.with_rates(max_fnr, max_fpr)


def classes_of(problem: MarginProblem) -> Classes:
    """The problem without its rates."""
    return require_problem(problem)._classes  # noqa: SLF001


def conditions_of(problem: MarginProblem) -> Conditions:
    """The problem's side conditions."""
    return problem._conditions  # noqa: SLF001


def rates_of(problem: MarginProblem) -> tuple[float, ...]:
    """The rate of each of the problem's members."""
    return problem._rates.each  # noqa: SLF001


def kappas_of(problem: MarginProblem) -> tuple[float, ...]:
    """The standard deviations that each member must keep from its plane, with ``mean_radius``."""
    return problem._rates.kappas  # noqa: SLF001


def _own(value: Any) -> Any:
    return dict(value) if isinstance(value, dict) else value


def program_of(problem: object) -> ConicProgram:
    """The argument if it is a program, and otherwise the program of a problem."""
    if not isinstance(problem, ConicProgram | MarginProblem):
        raise InputError(
            f"Expected a MarginProblem or a ConicProgram, not {type(problem).__name__}. Build one "
            "with MarginProblem.from_data(X, y, max_fnr, max_fpr), or use read_program."
        )
    return problem if isinstance(problem, ConicProgram) else problem.program


def require_problem(problem: object) -> MarginProblem:
    """The argument, which must be a MarginProblem."""
    if not isinstance(problem, MarginProblem):
        raise InputError(
            f"Expected a MarginProblem, not {type(problem).__name__}. Build one with "
            "MarginProblem.from_data(X, y, max_fnr, max_fpr)."
        )
    return problem

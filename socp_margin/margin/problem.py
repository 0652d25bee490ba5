"""Two classes, and the error rates to meet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias, cast

import numpy as np

from socp_margin._util.types import Data
from socp_margin.conic import Cone, ConicProgram, Linear
from socp_margin.data import inputs
from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS, Conditions
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.formulation import formulate
from socp_margin.margin.rates import by_rate, check_rates, for_members
from socp_margin.margin.refusal import Rates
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
    max_features
        The most features that may have a weight. The best such subset is found, which can take
        time that is exponential in this number.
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
        max_features: int | None = None,
    ) -> None:
        classes = Classes.of(positive, negative)
        conditions = Conditions.checked(
            classes, l1_ratio, signs, mean_radius, max_features=max_features
        )
        moments = [
            given if isinstance(given, Moments) else dict(given.items())
            for given in (positive, negative)
        ]
        self._set_model(classes, moments, bound, conditions)
        self._set_rates(max_fnr, max_fpr)

    # The attributes that these two methods set are for the library, and are not documented.

    def _set_model(
        self, classes: Classes, moments: Sequence[Any], bound: str, conditions: Conditions
    ) -> None:
        self.classes = classes
        self.conditions = conditions
        self._moments = moments
        self._bound = bound

    def _set_rates(self, max_fnr: Rate, max_fpr: Rate) -> None:
        """Set each member's rate, and its κ: the standard deviations to keep from its plane."""
        self._given = check_rates(max_fnr, max_fpr, self._bound)
        self.member_rates = for_members(self._given, self.classes)
        kappa, radius = BOUNDS[self._bound].kappa, self.conditions.mean_radius
        self.kappas = tuple(kappa(rate) + radius for rate in self.member_rates)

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
        max_features: int | None = None,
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
        estimator = MomentEstimator(
            pos_label=pos_label,
            shrinkage=shrinkage,
            kernel=kernel,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            n_landmarks=n_landmarks,
        )
        summary, training = estimator.summarise(X, y, sample_weight, subgroups)
        if training is not None:
            training = training.copied()  # The problem must not change if the user edits X.
        classes = estimator.classes(summary, training, inputs.column_names(X))
        conditions = Conditions.checked(
            classes, l1_ratio, signs, mean_radius, max_features=max_features
        )
        return cast(Self, problem_for(classes, max_fnr, max_fpr, bound, conditions, cls))

    def with_rates(self, max_fnr: Rate, max_fpr: Rate) -> Self:
        """The same problem at other rates. Nothing is estimated again."""
        problem = self._copy()
        problem._set_rates(max_fnr, max_fpr)  # noqa: SLF001
        return problem

    def with_blocks(
        self,
        *blocks: Cone | Linear,
        variables: Mapping[str, int | None] | None = None,
        integers: Mapping[str, Any] | None = None,
    ) -> Self:
        """The problem with further constraints on t, w and b, and on any ``variables`` of your own.

        They are in your units, and t is any number from ‖w‖ up. Solving it still gives a
        ``Solution``, on any general backend. ``integers`` gives True, or a mask, for each variable
        that must be whole, which takes an integer solver.
        """
        # Adding the blocks to the program checks their names and shapes.
        program = self.program.with_blocks(
            *blocks, variables=variables, integers=self.conditions.integers
        ).with_blocks(integers=integers)
        whole = {
            name: program.integers[name] for name in integers or {} if name in program.integers
        }
        conditions = replace(
            self.conditions,
            blocks=self.conditions.blocks + blocks,
            variables={**self.conditions.variables, **(variables or {})},
            integers={**self.conditions.integers, **whole},
        )
        return self.with_conditions(conditions)

    def with_conditions(self, conditions: Conditions) -> Self:
        """The same classes and rates under other conditions. It is for the library alone."""
        problem = self._copy()
        problem.conditions = conditions
        return problem

    @property
    def positive(self) -> Any:
        """The moments of the positive class, or a dictionary of its subgroups' moments."""
        return _unshared(self._moments[Side.POSITIVE])

    @property
    def negative(self) -> Any:
        """The moments of the negative class, or a dictionary of its subgroups' moments."""
        return _unshared(self._moments[Side.NEGATIVE])

    @property
    def max_fnr(self) -> Any:
        """The tolerated false-negative rate η₁, or a dictionary of them, as it was given."""
        return _unshared(self._given.max_fnr)

    @property
    def max_fpr(self) -> Any:
        """The tolerated false-positive rate η₂, or a dictionary of them, as it was given."""
        return _unshared(self._given.max_fpr)

    @property
    def bound(self) -> str:
        """The name of the tail bound."""
        return self._bound

    @property
    def n_features(self) -> int:
        """The length of w."""
        return len(self.classes.positive.origin)

    @property
    def program(self) -> ConicProgram:
        """The second-order cone program in t, w and b, in the user's units.

        With ``max_features`` it is mixed-integer, with a binary ``chosen`` for each column.
        """
        return formulate(self.classes, self.kappas, self.conditions, centred=False)

    def __repr__(self) -> str:
        conditions = self.conditions
        rates = ", ".join(map(str, Rates(*self._given).settings))
        extras = {
            "subgroups": len({m.subgroup for m in self.classes.subgroups if m.divided}),
            "l1_ratio": conditions.l1_ratio,
            "signs": 0 if conditions.signs is None else np.count_nonzero(conditions.signs),
            "mean_radius": conditions.mean_radius,
            "max_features": conditions.max_features,
            "blocks": len(conditions.blocks),
        }
        more = "".join(f", {name}={value:g}" for name, value in extras.items() if value)
        return f"MarginProblem(features={self.n_features}, {rates}, bound={self.bound!r}{more})"

    def _copy(self) -> Self:
        """A shallow copy, without the overhead of ``copy.copy``. Sweeps make many."""
        problem = type(self).__new__(type(self))
        vars(problem).update(vars(self))
        return problem


def problem_for(
    classes: Classes,
    max_fnr: Rate,
    max_fpr: Rate,
    bound: str,
    conditions: Conditions = NO_CONDITIONS,
    kind: type[MarginProblem] = MarginProblem,
) -> MarginProblem:
    """The problem for classes that are estimated already, as an instance of ``kind``."""
    problem = kind.__new__(kind)
    moments = by_rate([as_moments(m.statistics, Moments) for m in classes.members], classes)
    problem._set_model(classes, moments, bound, conditions)  # noqa: SLF001
    problem._set_rates(max_fnr, max_fpr)  # noqa: SLF001
    return problem


def _unshared(value: Any) -> Any:
    """A copy of a dictionary, so that a user who edits it does not change the problem."""
    return dict(value) if isinstance(value, dict) else value


def require_problem(problem: object) -> MarginProblem:
    """The argument, which must be a MarginProblem."""
    if not isinstance(problem, MarginProblem):
        raise InputError(
            f"Expected a MarginProblem, not {type(problem).__name__}. Build one with "
            "MarginProblem.from_data(X, y, max_fnr, max_fpr)."
        )
    return problem

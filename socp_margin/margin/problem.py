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
    """Two classes, and the error rates that a classifier must meet.

    The problem is to find the plane wᵀx = b with the widest margin among those that meet both
    rates for every distribution with the classes' means and covariances. Pass it to ``solve``.
    To start from labelled rows, use ``MarginProblem.from_data``.

    Parameters
    ----------
    positive, negative : Moments or mapping
        The moments of each class, or a mapping from the names of its subgroups to their moments.
        The rate must then hold in every subgroup.
    max_fnr, max_fpr : float or mapping
        The largest false-negative and false-positive rates to allow, strictly between 0 and 1.
        If a class has subgroups, a number applies to each, and a mapping gives each its own.
    bound : {"chebyshev", "unimodal", "gaussian"}, default "chebyshev"
        The distributions that the rates must hold for: all that have these moments, those whose
        scores are unimodal, or those whose scores are normal.
    l1_ratio : float, default 0.0
        The share of the L1 norm in the objective, (1 − l1_ratio)‖w‖₂ + l1_ratio‖w‖₁. Above 0,
        it tends to set weights to zero.
    signs : array-like of shape (n_features,) or mapping, optional
        For each feature, +1 if its weight may not be negative, −1 if it may not be positive,
        and 0 if it is free. A mapping from column names or positions leaves the others free.
    mean_radius : float, default 0.0
        Make the rates hold for any true mean within this Mahalanobis distance of the given one.
    max_features : int, optional
        The most features that may have a weight. The best such subset is found, which can take
        time that is exponential in this number.

    Raises
    ------
    InputError
        If the classes have different features, or an argument is out of range. The gaussian
        bound takes no rate above 0.5.

    See Also
    --------
    solve : Find the classifier.
    frontier : Find which rates can be met.
    MarginClassifier : The same problem as a scikit-learn estimator.

    Examples
    --------
    >>> import socp_margin as sm
    >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
    >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
    >>> problem = sm.MarginProblem(sick, healthy, max_fnr=0.2, max_fpr=0.2)
    >>> problem
    MarginProblem(features=2, max_fnr=0.2, max_fpr=0.2, bound='chebyshev')

    At a rate of 0.2, each mean must lie two standard deviations beyond the margin. The means are
    6 apart, which leaves a margin of 2:

    >>> print(f"{sm.solve(problem).distance:.3f}")
    2.000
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
        """Build the problem from labelled rows.

        By default the features are not scaled, and the covariances are not shrunk.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows. A Dask array or data frame is reduced to moments on its workers.
        y : array-like of shape (n_rows,)
            The label of each row. There must be two distinct labels.
        max_fnr, max_fpr : float or mapping
            The largest false-negative and false-positive rates to allow, strictly between 0 and 1.
            If a class has subgroups, a number applies to each, and a mapping gives each its own.
        pos_label : label, optional
            The positive class, whose misses ``max_fnr`` limits. It may be left out if the labels
            are 0 and 1, −1 and 1, or booleans.
        sample_weight : array-like of shape (n_rows,), optional
            A weight for each row. A row of weight 2 counts as two rows.
        bound : {"chebyshev", "unimodal", "gaussian"}, default "chebyshev"
            The distributions that the rates must hold for: all that have these moments, those whose
            scores are unimodal, or those whose scores are normal.
        shrinkage : float or "auto", optional
            How far to pull each covariance towards a multiple of the identity, from 0 to 1.
            "auto" uses the oracle approximating shrinkage (OAS) estimate.
        kernel : {"linear", "rbf", "poly", "precomputed"} or callable, default "linear"
            As in scikit-learn's ``SVC``. With a kernel, the moments and w belong to its feature
            space, and ``l1_ratio``, ``signs`` and ``max_features`` cannot be used.
        gamma : float, "scale" or "auto", default "scale"
            The coefficient of the "rbf" and "poly" kernels. Unlike in ``SVC``, "scale" weighs the
            rows by ``sample_weight``.
        degree : int, default 3
            The degree of the "poly" kernel.
        coef0 : float, default 0.0
            The constant term of the "poly" kernel.
        n_landmarks : int, optional
            Approximate the kernel by this many of the rows. By default it is exact.
        subgroups : array-like of shape (n_rows,), optional
            The part of the population that each row belongs to, such as its hospital. The rates
            must then hold in every subgroup of each class.
        l1_ratio : float, default 0.0
            The share of the L1 norm in the objective, (1 − l1_ratio)‖w‖₂ + l1_ratio‖w‖₁. Above 0,
            it tends to set weights to zero.
        signs : array-like of shape (n_features,) or mapping, optional
            For each feature, +1 if its weight may not be negative, −1 if it may not be positive,
            and 0 if it is free. A mapping from column names or positions leaves the others free.
        mean_radius : float, default 0.0
            Make the rates hold for any true mean within this Mahalanobis distance of the given one.
        max_features : int, optional
            The most features that may have a weight. The best such subset is found, which can take
            time that is exponential in this number.

        Returns
        -------
        MarginProblem
            The problem for the moments of these rows.

        Raises
        ------
        InputError
            If ``X`` is not a table of finite numbers, ``y`` does not hold two classes, the
            positive class is unclear, or an argument is out of range.

        Warns
        -----
        MarginWarning
            If ``shrinkage`` is "auto", and a class's weights add up to less than two rows.

        Examples
        --------
        >>> import socp_margin as sm
        >>> X, y = [[2], [4], [-2], [-4]], ["sick", "sick", "well", "well"]
        >>> problem = sm.MarginProblem.from_data(X, y, 0.2, 0.2, pos_label="sick")
        >>> sm.solve(problem).predict([[1], [-1]]).tolist()
        ['sick', 'well']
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
        """Make the same problem at other rates, without estimating anything again.

        Parameters
        ----------
        max_fnr, max_fpr : float or mapping
            The largest false-negative and false-positive rates to allow, strictly between 0 and 1.
            If a class has subgroups, a number applies to each, and a mapping gives each its own.

        Returns
        -------
        MarginProblem
            A new problem. This one is unchanged.

        Raises
        ------
        InputError
            If a rate is out of range, or a mapping does not match the subgroups.
        """
        problem = self._copy()
        problem._set_rates(max_fnr, max_fpr)  # noqa: SLF001
        return problem

    def with_blocks(
        self,
        *blocks: Cone | Linear,
        variables: Mapping[str, int | None] | None = None,
        integers: Mapping[str, Any] | None = None,
    ) -> Self:
        """Make the same problem with constraints of your own.

        Solving it still gives a ``Solution``, but takes a general backend such as ``clarabel``.

        Parameters
        ----------
        *blocks : Cone or Linear
            Constraints on the variables "t", "w" and "b" and on your own, in the units of your
            data. "t" stands for any number from ‖w‖ up.
        variables : mapping, optional
            The length of each variable that you add, by name, or None for a scalar.
        integers : mapping, optional
            For each variable that must be whole, by name, True or a mask over its entries. The
            problem then takes an integer solver.

        Returns
        -------
        MarginProblem
            A new problem. This one is unchanged.

        Raises
        ------
        InputError
            If a name is taken or unknown, or a block's shape does not fit its variables.

        Examples
        --------
        >>> import socp_margin as sm
        >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
        >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
        >>> problem = sm.MarginProblem(sick, healthy, max_fnr=0.2, max_fpr=0.2)
        >>> from socp_margin.conic import Affine, Linear
        >>> tie = Linear("equal weights", Affine({"w": [1, -1]}), equality=True)
        >>> sm.solve(problem.with_blocks(tie), "clarabel").w.round(2).tolist()
        [5.83, 5.83]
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
        """The same classes and rates under other conditions.

        :meta private:
        """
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
        """The largest false-negative rate to allow, or a dictionary of them, as it was given."""
        return _unshared(self._given.max_fnr)

    @property
    def max_fpr(self) -> Any:
        """The largest false-positive rate to allow, or a dictionary of them, as it was given."""
        return _unshared(self._given.max_fpr)

    @property
    def bound(self) -> str:
        """The name of the tail bound: "chebyshev", "unimodal" or "gaussian"."""
        return self._bound

    @property
    def n_features(self) -> int:
        """The length of w: the number of features, or the dimension of a kernel's feature space."""
        return len(self.classes.positive.origin)

    @property
    def program(self) -> ConicProgram:
        """The problem as a ``ConicProgram`` in t, w and b, in the units of your data.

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


def is_two_ellipsoids(problem: MarginProblem) -> bool:
    """Whether the problem has two rates and nothing else: no subgroups and no side conditions."""
    return problem.conditions.is_plain_distance and not problem.classes.subgroups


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

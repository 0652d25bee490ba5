"""The margin classifier as a scikit-learn estimator."""

from copy import copy
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from socp_margin._util.types import Array, Data, Matrix
from socp_margin.conic.status import Status
from socp_margin.data import inputs
from socp_margin.data.giveaways import checking_columns
from socp_margin.data.labels import Side, distinct_labels
from socp_margin.data.partitions import is_dask, map_rows, require_paired
from socp_margin.errors import InfeasibleError, InputError, MarginError, SolverError
from socp_margin.estimators.centre import average_training_row
from socp_margin.estimators.columns import feature_columns_of
from socp_margin.estimators.defaults import moment_estimator
from socp_margin.estimators.familiar import check_remembered
from socp_margin.estimators.fitted import remember_centre
from socp_margin.estimators.inputs import (
    accuracy,
    as_input_errors,
    forget,
    positive_label,
    sorted_classes,
)
from socp_margin.estimators.max_features import ColumnSearch, unfinished
from socp_margin.estimators.routes import Fitting, LabelledRows
from socp_margin.kernels.functions import Kernel, linear_scores
from socp_margin.margin.bounds import check_bound
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.problem import Rate
from socp_margin.margin.rates import check_each
from socp_margin.margin.solution import Solution, explain
from socp_margin.moments.summary import Summary, combine, summarise_chunk
from socp_margin.notes import MarginWarning, Message, warn

# Finiteness is checked later, where it costs no extra pass and the message can name the cell.
_VALIDATION = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}
# What partial_fit keeps between calls. The rest of the fitted state is worked out afresh.
_ACCUMULATED = ("_summary_", "classes_", "n_features_in_", "feature_names_in_")


class MarginConvergenceWarning(MarginWarning, ConvergenceWarning):
    """The rates are met, but the margin may not be the widest."""


def _is_linear(estimator: Any) -> bool:
    if estimator.kernel != "linear":
        raise AttributeError(
            "partial_fit needs the linear kernel. Map rows through Nystroem first."
        )
    return True


class MarginClassifier(ClassifierMixin, BaseEstimator):
    """The widest-margin classifier that meets two error rates, for scikit-learn.

    It estimates the mean and the covariance of each class. The rates then hold for every
    distribution that has those moments and that ``bound`` allows. Estimated moments are not the
    true ones, so the rates may be exceeded on new data. As with an SVM, standardise the features
    first.

    Parameters
    ----------
    max_fnr : float or mapping, default None
        The largest share of the positive class that may be missed. A rate that you give is never
        relaxed, and None chooses one a little looser than the strictest that can be met. With
        subgroups, a number holds in each of them, and a mapping gives each its own.
    max_fpr : float or mapping, default None
        The largest share of the negative class that may raise a false alarm, in the same forms.
    kernel : {"linear", "rbf", "poly", "precomputed"} or callable, default "linear"
        As in scikit-learn's ``SVC``. A callable takes two matrices of rows.
    gamma : float, "scale" or "auto", default "scale"
        The coefficient of "rbf" and "poly", as in ``SVC``. Here "scale" uses ``sample_weight``.
    degree : int, default 3
        The degree of "poly".
    coef0 : float, default 0.0
        The constant term of "poly".
    n_landmarks : int, "auto" or None, default "auto"
        How many rows a kernel is approximated by, or None for all. "auto" uses all of up to 3,000
        rows, and 1,000 beyond that.
    bound : {"chebyshev", "unimodal", "gaussian"}, default "chebyshev"
        What is assumed of the shape of each class, as in ``MarginProblem``. "chebyshev" assumes
        nothing.
    shrinkage : float, "auto", "default" or None, default "default"
        How far each covariance is pulled towards a multiple of the identity: from 0 to 1, "auto"
        for the oracle approximating shrinkage (OAS) estimate, or None for not at all. "default" is
        None for the linear kernel and "auto" for the others. But more than 300 sparse rows of more
        than 500 columns get up to 0.85, or less if the given rates need that.
    pos_label : label, default None
        The positive class, to which ``max_fnr`` applies. None means ``classes_[1]``.
    backend : str, default "auto"
        The solver, as in ``solve``.
    l1_ratio : float, default 0.0
        The share, from 0 to 1, of the L1 norm in the objective. It drives weights to zero.
    signs : array-like of shape (n_features,) or mapping, default None
        +1 for a feature whose larger values may only speak for ``pos_label``, −1 for one whose
        larger values may only speak against it, and 0 for a free one. A mapping has the features'
        names or positions as its keys.
    mean_radius : float, default 0.0
        How far each true mean may lie from its estimate, as a Mahalanobis distance.
    max_features : int, default None
        Use at most this many columns: those that give the widest margin. The other weights are
        zero. In a data frame, features named like "job = clerk" and "job is missing" count as the
        one column "job". The search has a fixed budget, and warns if that runs out.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    pos_label_ : label
        The positive class.
    max_fnr_, max_fpr_ : float or dict
        The rates that were given, or else those that were chosen.
    worst_case_fnr_, worst_case_fpr_ : float
        The largest error rates of ``predict`` that the estimated moments allow, in any subgroup.
    shrinkage_ : tuple of two floats
        The shrinkage that was applied to the positive and to the negative class.
    distance_ : float
        The width of the margin.
    binding_ : tuple of two lists
        Only after a fit with subgroups: those that limit the margin, as in ``Solution.binding``.
    coef_ : ndarray of shape (1, n_features)
        Only for the linear kernel: the weights. The score is ``X @ coef_[0] + intercept_``.
    intercept_ : ndarray of shape (1,)
        The constant term of the score.
    dual_coef_ : ndarray of shape (1, n_support)
        Only for other kernels: the weight of each support vector in the score.
    support_ : ndarray of shape (n_support,)
        Only for other kernels: the positions of the support vectors among the training rows.
    support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
        Only for other kernels: those rows. A precomputed kernel keeps none of their columns.
    gamma_ : float
        Only for other kernels: the value of ``gamma`` that was used.
    n_features_in_ : int
        The number of columns that it was fitted on.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    See Also
    --------
    MarginClassifierCV : Prepares a table and chooses the settings by cross-validation.
    CertifiedClassifier : Sets a threshold whose rates hold on new data.
    MarginProblem : The same problem, outside scikit-learn.

    Examples
    --------
    The classes have the means 1 and 9, and the standard deviation 1. At a rate of 20% each takes
    two deviations, which leaves the margin from 3 to 7.

    >>> import socp_margin as sm
    >>> X, y = [[0], [2], [8], [10]], [0, 0, 1, 1]
    >>> model = sm.MarginClassifier(max_fnr=0.2, max_fpr=0.2).fit(X, y)
    >>> print(f"{model.distance_:.2f}")
    4.00
    >>> model.decision_function([[3], [7]]).round(2).tolist()
    [-1.0, 1.0]
    >>> model.predict([[4], [6]]).tolist()
    [0, 1]
    """

    _kernel_: Kernel

    def __init__(
        self,
        max_fnr: Rate | None = None,
        max_fpr: Rate | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_landmarks: int | str | None = "auto",
        bound: str = "chebyshev",
        shrinkage: float | str | None = "default",
        pos_label: Any = None,
        backend: str = "auto",
        l1_ratio: float = 0.0,
        signs: Any = None,
        mean_radius: float = 0.0,
        max_features: int | None = None,
    ) -> None:
        self.max_fnr: Any = max_fnr
        self.max_fpr: Any = max_fpr
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.bound = bound
        self.shrinkage = shrinkage
        self.pos_label = pos_label
        self.backend = backend
        self.l1_ratio = l1_ratio
        self.signs = signs
        self.mean_radius = mean_radius
        self.max_features = max_features

    def fit(self, X: Data, y: Data, sample_weight: Data = None, subgroups: Data = None) -> Self:
        """Fit the classifier to labelled rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows, as finite numbers. With the linear kernel they may be in Dask. With a
            precomputed kernel, X is the square matrix of that kernel.
        y : array-like of shape (n_rows,)
            The class of each row. There must be two classes.
        sample_weight : array-like of shape (n_rows,), default None
            A row of weight 2 counts as two rows.
        subgroups : array-like of shape (n_rows,), default None
            The part of the population that each row is from, such as its hospital. The rates then
            hold in each.

        Returns
        -------
        MarginClassifier
            This classifier, fitted.

        Raises
        ------
        InputError
            If the rows or a setting cannot be used.
        InfeasibleError
            If no classifier meets the rates. The message says which rates would work.
        SolverError
            If the solver stops without a classifier.

        Warns
        -----
        MarginWarning
            If the margin may not be the widest, if a column gives the class away or looks like a
            row id, or if the positive class matters and had to be guessed.
        """
        with checking_columns(None if self.kernel == "precomputed" else X, y):
            self._fit(X, y, sample_weight, subgroups, ColumnSearch(feature_columns_of(X)))
        return self

    @available_if(_is_linear)
    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those seen so far, and fit again.

        The result is that of ``fit`` on all the rows, in any order. Only the linear kernel has this
        method. While the rows hold one class or make the rates infeasible, they are kept, and it is
        ``predict`` that raises.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The new rows. They may be in Dask.
        y : array-like of shape (n_rows,)
            The class of each.
        classes : array-like of shape (2,), default None
            Both labels. They guard against a stray label, in this call and in later ones.
        sample_weight : array-like of shape (n_rows,), default None
            A row of weight 2 counts as two rows.

        Returns
        -------
        MarginClassifier
            This classifier.

        Raises
        ------
        InputError
            If the rows or a setting cannot be used, or if the model holds no moments to add to, as
            after ``load`` or a fit with subgroups. A call that raises changes nothing.
        """
        # Work on a copy, so that an error leaves this model as it was.
        trial = copy(self)
        trial._extend(X, y, classes, sample_weight)  # noqa: SLF001
        forget(self)
        self.__dict__.update(trial.__dict__)
        return self

    def decision_function(self, X: Data) -> Array:
        """Give each row a score, which is above zero for ``classes_[1]``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows, with the columns of training. They may be in Dask.

        Returns
        -------
        ndarray of shape (n_rows,)
            The scores. The edges of the margin lie at ±1. Dask rows give a lazy Dask array.

        Raises
        ------
        InputError
            If the columns are not those of training, or a value is not a finite number.
        """
        self._require_fit()
        check_remembered(self, X)
        if is_dask(X):
            # Dask gets a copy, because this model may be fitted again before it computes.
            return cast(Array, map_rows(copy(self).decision_function, X))
        with as_input_errors():
            rows = validate_data(self, X, reset=False, **_VALIDATION)
        inputs.require_finite(rows, "X", self._names())
        return np.asarray(self._scores(inputs.as_rows(rows)) + self.intercept_[0])

    def predict(self, X: Data) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows, with the columns of training. They may be in Dask.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label from ``classes_`` for each row. Dask rows give a lazy Dask array.

        Raises
        ------
        InputError
            If the columns are not those of training, or a value is not a finite number.
        """
        self._require_fit()
        if is_dask(X):
            return cast(NDArray[Any], map_rows(copy(self).predict, X, self.classes_.dtype))
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(int)])

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Measure the accuracy on labelled rows.

        For the miss rate and the false-alarm rate, use ``evaluate``.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, as ``predict`` takes them. They, and the other arguments, may be in Dask.
        y : array-like of shape (n_rows,)
            The true class of each.
        sample_weight : array-like of shape (n_rows,), default None
            A row of weight 2 counts as two rows.

        Returns
        -------
        float
            The share of the rows that ``predict`` gets right.
        """
        self._require_fit()
        return accuracy(self, X, y, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data,
        subgroups: Data,
        search: ColumnSearch,
        names: tuple[str, ...] | None = None,
    ) -> Solution:
        forget(self)
        self._check_rates()
        summary: Summary | None
        if isinstance(X, Summary):
            summary = X
            self.n_features_in_ = len(next(iter(summary.values())).origin)
            solution = self._solve_summary(summary, search, names)
        elif is_dask(X):
            summary = self._summarise_dask(X, y, sample_weight, subgroups, first=True)
            solution = self._solve_summary(summary, search, names)
        else:
            require_paired(X, y=y, sample_weight=sample_weight, subgroups=subgroups)
            try:
                with as_input_errors():
                    X, y = validate_data(self, X, y, **_VALIDATION)
            except InputError:
                if inputs.column_names(X):
                    # scikit-learn names one stray value, and this names every column with any.
                    inputs.as_numbers(X, "X")
                raise
            self.classes_ = sorted_classes(distinct_labels(y), y.dtype)
            rows = LabelledRows(X, y, sample_weight, subgroups)
            solution, summary = self._fitting(search, X.shape[0], names).solve_rows(rows)
        adopt_solution(self, solution)
        _warn_unless_optimal(solution)
        # partial_fit takes no subgroups, so it could not add to moments that have them.
        if summary is not None and not solution.problem.classes.subgroups:
            self._summary_: Summary = summary
        return solution

    @property
    def training_statistics(self) -> list[Any]:
        """The moments of each class, if the model holds them.

        :meta private:
        """
        return list(getattr(self, "_summary_", {}).values())

    def _solve_summary(
        self, summary: Summary, search: ColumnSearch, names: tuple[str, ...] | None
    ) -> Solution:
        self.classes_ = sorted_classes(summary.labels)
        return self._fitting(search, names=names).solve_summary(summary)

    def _extend(self, X: Data, y: Data, classes: Data, sample_weight: Data) -> None:
        """Add a chunk's moments, and solve again if the rows so far allow it."""
        self._check_rates()
        search = ColumnSearch(feature_columns_of(X))
        first = not hasattr(self, "_summary_")
        if first and self.__sklearn_is_fitted__():
            raise InputError(
                "This model holds no moments to add to: it was loaded from a file, or fitted "
                "with subgroups or through inner products. Start again from "
                "sklearn.base.clone(model)."
            )
        if is_dask(X):
            chunk = self._summarise_dask(X, y, sample_weight, None, first=first)
            dtype = None
        else:
            require_paired(X, y=y, sample_weight=sample_weight)
            with as_input_errors():
                X, y = validate_data(self, X, y, reset=first, **_VALIDATION)
            chunk = summarise_chunk(X, y, sample_weight)
            dtype = y.dtype
        self._summary_ = combine(Summary() if first else self._summary_, chunk)
        self.classes_ = self._classes_so_far(classes, dtype, first=first)

        forget(self, keep=_ACCUMULATED)
        if len(self._summary_) < 2:
            self._obstacle_: MarginError = InputError(
                "The rows so far hold one class. Give rows of the other."
            )
            return
        try:
            solution = self._fitting(search).solve_summary(self._summary_)
            adopt_solution(self, solution)
        except (InfeasibleError, SolverError) as error:
            message = Message("With the rows so far: {reason}", reason=error.phrase)
            self._obstacle_ = type(error)(message)
        else:
            _warn_unless_optimal(solution)

    def _classes_so_far(self, declared: Data, dtype: Any, *, first: bool) -> NDArray[Any]:
        """``classes_`` after a chunk with labels of this type. A stray label is refused."""
        if declared is not None:
            known = np.unique(declared).tolist()
        elif first or len(self.classes_) < 2:
            known = list(self._summary_)
        else:
            known = self.classes_.tolist()
        if stray := [label for label in self._summary_ if label not in known]:
            raise InputError(f"y holds {stray[0]!r}, which is not among the classes {known}.")
        # Chunks may differ in the type of their labels, and the last one's need not hold them all.
        same_type = first or dtype == self.classes_.dtype
        return sorted_classes(known, dtype if same_type and declared is None else None)

    def _summarise_dask(
        self, X: Data, y: Data, sample_weight: Data, subgroups: Data, *, first: bool
    ) -> Summary:
        summary, _ = MomentEstimator(kernel=self.kernel).summarise(X, y, sample_weight, subgroups)
        # Later rows are checked against the first as their moments merge.
        if first:
            self.n_features_in_ = int(X.shape[1])
            if names := inputs.column_names(X):
                self.feature_names_in_ = np.array(names, dtype=object)
        return summary

    def _require_fit(self) -> None:
        if hasattr(self, "_obstacle_"):
            raise copy(self._obstacle_)
        check_is_fitted(self)

    def _check_rates(self) -> None:
        check_bound(self.bound)
        for name in ("max_fnr", "max_fpr"):
            if (rate := getattr(self, name)) is not None:
                check_each(rate, name, self.bound)

    def _names(self) -> tuple[str, ...] | None:
        return tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _fitting(
        self, search: ColumnSearch, rows: int = 0, names: tuple[str, ...] | None = None
    ) -> Fitting:
        # With equal rates and no signs, either class as the positive one gives the same plane.
        matters = self.signs is not None or not np.array_equal(self.max_fnr, self.max_fpr)
        positive = positive_label(self.classes_, self.pos_label, matters=matters)
        return Fitting(self, moment_estimator(self, positive, rows), names or self._names(), search)

    def _scores(self, rows: Matrix) -> Array:
        if hasattr(self, "coef_"):
            return linear_scores(rows, self.coef_[0])
        return self._kernel_.expand(rows, self.support_vectors_, self.support_, self.dual_coef_[0])


def _warn_unless_optimal(solution: Solution) -> None:
    # An integer solver that finishes its search proves nothing, but neither has it stopped early.
    if solution.status == Status.OPTIMAL or solution.claim == "optimal":
        return
    gave_up = solution.problem.conditions.max_features and (
        Status.LIMIT in (solution.status, solution.claim)
    )
    warn(unfinished(solution) if gave_up else explain(solution), MarginConvergenceWarning)


def fit_and_solve(
    model: MarginClassifier,
    X: Data,
    y: Data,
    search: ColumnSearch,
    names: tuple[str, ...] | None = None,
    subgroups: Data = None,
) -> Solution:
    """``model.fit``, which gives the solution behind the model, with its features named."""
    return model._fit(X, y, None, subgroups, search, names)  # noqa: SLF001


def adopt_solution(model: MarginClassifier, solution: Solution) -> None:
    """Set the fitted attributes from a solution. One that has no plane raises its error."""
    classes = solution.problem.classes
    positive = classes.labels[Side.POSITIVE]
    # A solution scores the positive class high, and scikit-learn scores classes_[1] high.
    sign = 1.0 if positive == model.classes_[1] else -1.0
    # Adding zero turns −0 into 0.
    w = sign * solution.w + 0.0
    features = classes.features
    if features is None:
        model.coef_ = w[None]
    elif features.kernel.kind == "linear":
        model.coef_ = features.weights(w)[None]
    else:
        model.dual_coef_ = features.coefficients(w)[None]
        model.support_ = features.indices
        model.support_vectors_ = features.landmarks
        remember_kernel(model, features.kernel)
        model.gamma_ = features.kernel.gamma
    model.max_fnr_ = solution.problem.max_fnr
    model.max_fpr_ = solution.problem.max_fpr
    model.worst_case_fnr_ = solution.worst_case_fnr
    model.worst_case_fpr_ = solution.worst_case_fpr
    model.pos_label_ = positive
    model.shrinkage_ = classes.shrinkage
    model.distance_ = solution.distance
    remember_centre(model, average_training_row(classes))
    if classes.subgroups:
        model.binding_ = solution.binding
    # This comes last, because it marks the model as fitted.
    model.intercept_ = np.array([-sign * solution.b])


def kernel_of(model: MarginClassifier) -> Kernel:
    """The kernel that a model was fitted with."""
    return model._kernel_


def remember_kernel(model: MarginClassifier, kernel: Kernel) -> None:
    """Note on a fitted model the kernel that it scores with."""
    model._kernel_ = kernel


def obstacle_of(model: Any) -> MarginError | None:
    """Why the rows that ``partial_fit`` has seen give no classifier yet, if they give none."""
    return getattr(model, "_obstacle_", None)

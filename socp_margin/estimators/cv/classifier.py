"""The margin classifier whose settings and threshold are chosen by cross-validation."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d

from socp_margin._util.progress import Progress, lines
from socp_margin._util.types import Data, is_count
from socp_margin._util.wrappers import first_step
from socp_margin.data import inputs
from socp_margin.data.batches import Batches
from socp_margin.data.frames import frame_names, learn_schema, learn_writing
from socp_margin.data.giveaways import checking_columns
from socp_margin.data.groups import as_groups
from socp_margin.data.labels import Side, as_labels, distinct_labels
from socp_margin.data.partitions import is_dask, require_paired
from socp_margin.data.profile import profile_of
from socp_margin.data.sparsity import MAX_TABLE_COLUMNS
from socp_margin.errors import InputError
from socp_margin.estimators.base import Thresholded
from socp_margin.estimators.cv.candidates import GRID, SCALES, Split
from socp_margin.estimators.cv.folds import given_splits, is_fold_count
from socp_margin.estimators.cv.selection import Tuner, Tuning
from socp_margin.estimators.cv.summary import remember_referred, summary_html
from socp_margin.estimators.fitted import remember_profile, remember_writing
from socp_margin.estimators.inputs import as_input_errors, forget, positive_label, sorted_classes
from socp_margin.estimators.thresholds import Targets
from socp_margin.margin.bounds import check_rate
from socp_margin.metrics.held_out import weakness_warning
from socp_margin.notes import Message, Setting, warn

# Sparse rows become a dense table only if that holds at most this many numbers (256 MB).
_DENSE_NUMBERS = 2**25


class MarginClassifierCV(Thresholded, ClassifierMixin, BaseEstimator):
    """A margin classifier for a table and a rate, tuned by cross-validation.

    It prepares the columns, chooses the scaling, kernel and shrinkage, and refits one classifier on
    all the rows. A kernel is chosen only if it beats the linear candidates by more than noise. The
    threshold comes from out-of-fold scores, with room for their sampling error, so the rates hold
    on new data approximately. For an exact promise, put this inside a ``CertifiedClassifier``.

    Parameters
    ----------
    max_fnr : float, default None
        The largest share of new positive rows that may be missed.
    max_fpr : float, default None
        The largest share of new negative rows that may raise a false alarm. With only one of the
        two rates, the other error is made as small as it can be. With neither, their mean is.
    confidence : float, default 0.95
        How sure to be of the rates, over the draw of the training rows.
    cv : int, splitter or list of splits, default 5
        A number of shuffled, stratified folds, or any scikit-learn splitter or list of splits.
    kernels : sequence of str, default ("linear", "rbf")
        Which of "linear", "rbf" and "poly" to try. Wide sparse rows get only the first.
    pos_label : label, default None
        The positive class, to which ``max_fnr`` applies. None means ``classes_[1]``.
    random_state : int or RandomState, default None
        Seeds the folds, and the sample on which a long table's candidates are compared.
    n_jobs : int, default None
        How many folds to fit at once, as in joblib.
    refer : bool, default False
        If no one threshold meets both rates, give each its own, and let ``triage`` refer the rows
        between them to a person. The candidates are then ranked by how few rows they refer.
    max_features : int, default None
        Use at most this many of the table's columns. Each fold chooses its own, so the threshold
        allows for the luck of the choice. Only linear candidates are tried.
    signs : mapping or array-like of shape (n_features,), default None
        A mapping from a column's name or position to +1, if a larger value may only speak for
        ``pos_label``, or −1, if only against it. Or one for each column, with 0 for a free one.
        A category has no sign. Only linear candidates are tried.
    scales : sequence of str, default ("standard", "quantile")
        Which of "standard", "quantile" (normal scores) and "none" to try on the numbers. Wide
        sparse rows are never scaled.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    pos_label_ : label
        The positive class.
    estimator_ : Pipeline or MarginClassifier
        The chosen model, refitted on all the rows. Wide sparse rows need no pipeline.
    threshold_ : float
        The score of ``estimator_`` above which ``classes_[1]`` is predicted.
    best_params_ : dict
        The chosen ``scale``, ``kernel``, ``shrinkage`` and ``relative_gamma``, which is gamma times
        the sum of the features' variances.
    cv_results_ : dict
        For each candidate in ``params``: ``mean_test_score``, which is 1 less the error that it is
        ranked by, ``rank_test_score``, ``roc_auc``, and the ``n_rows`` that it was scored on.
        Rank 1 is the chosen one, even where a kernel scored a little higher.
    cv_fnr_, cv_fpr_ : float
        The shares of misses and of false alarms among the out-of-fold scores. Those scores set the
        threshold, so on new rows a rate that you gave may be higher, up to what you asked for.

    See Also
    --------
    MarginClassifier : One classifier, with settings that you choose.
    CertifiedClassifier : An exact promise, from held-out rows.
    evaluate : Checks the rates on fresh rows.

    Examples
    --------
    Asked to miss at most 20%, it misses fewer out of fold, to leave room for chance.

    >>> import numpy as np
    >>> import socp_margin as sm
    >>> y = np.repeat([0, 1], 100)
    >>> X = np.random.RandomState(0).normal(size=(200, 2)) + 2 * y[:, None]
    >>> model = sm.MarginClassifierCV(
    ...     max_fnr=0.2, kernels=["linear"], scales=["standard"], random_state=0
    ... ).fit(X, y)
    >>> print(f"missed {model.cv_fnr_:.0%}, false alarms {model.cv_fpr_:.0%}")
    missed 7%, false alarms 9%
    >>> model.predict([[0, 0], [2, 2]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        max_fnr: float | None = None,
        max_fpr: float | None = None,
        *,
        confidence: float = 0.95,
        cv: Any = 5,
        kernels: Sequence[str] = ("linear", "rbf"),
        pos_label: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        refer: bool = False,
        max_features: int | None = None,
        signs: Any = None,
        scales: Sequence[str] = ("standard", "quantile"),
    ) -> None:
        self.max_fnr = max_fnr
        self.max_fpr = max_fpr
        self.confidence = confidence
        self.cv = cv
        self.kernels = kernels
        self.pos_label = pos_label
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.refer = refer
        self.max_features = max_features
        self.signs = signs
        self.scales = scales

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Choose the settings and the threshold, and fit to all the rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows, in memory. A pandas or polars frame may hold text and gaps.
        y : array-like of shape (n_rows,)
            The class of each row. There must be two classes.
        groups : array-like of shape (n_rows,), default None
            The subject of each row, such as its patient. A subject's rows stay on one side of every
            split.

        Returns
        -------
        MarginClassifierCV
            This classifier, fitted.

        Raises
        ------
        InputError
            If the rows or a setting cannot be used.
        InfeasibleError
            If no threshold meets both rates, a class has too few rows to show its rate, or no
            candidate tells the classes apart. The message says what would work.

        Warns
        -----
        MarginWarning
            If the model is hardly better than guessing, if many rows are copies of others, if a
            column gives the class away or looks like a row id, or if the positive class matters and
            had to be guessed.
        """
        forget(self)
        _tuner(self, lines)  # Bad settings are refused before any row is read.
        if is_dask(X):
            raise InputError("Tuning needs rows in memory. Give a sample of the Dask data.")
        require_paired(X, y=y, groups=groups)
        if _stays_sparse(X):
            schema, rows = None, inputs.as_rows(X)
        else:
            schema, rows = learn_schema(X)
        if y is None:
            raise InputError(
                "MarginClassifierCV requires y to be passed, but the target y is None."
            )
        count = rows.shape[0]
        with as_input_errors():
            y = as_labels(column_or_1d(y, warn=True), count)
        classes = sorted_classes(distinct_labels(y), y.dtype)
        matters = self.max_fnr != self.max_fpr or self.signs is not None or self.refer
        label = positive_label(classes, self.pos_label, matters=matters)
        subjects = np.arange(count) if groups is None else as_groups(groups, count).codes
        splits = None if is_fold_count(self.cv) else given_splits(self.cv, X, y, groups, subjects)
        positive_first = classes[::-1] if label == classes[1] else classes
        batches = Batches.of(
            rows, y == label, positive_first, schema, groups=None if groups is None else subjects
        )
        with checking_columns(X, y):
            tuning = fit_batches(self, batches, lines, splits)
        if schema is not None:
            remember_profile(first_step(self), profile_of(schema, batches.read()))
            remember_writing(first_step(self), learn_writing(X, schema))
        if names := frame_names(X):
            first_step(self).feature_names_in_ = np.array(names, dtype=object)
        if weakness := weakness_warning(tuning.held.counts):
            warn(weakness)
        for note in tuning.notes:
            if note.is_warning:
                warn(note.message)
        return self

    @property
    def _repr_html_(self) -> Callable[[], str]:
        # This is a property, as scikit-learn's is, so that it is absent when diagrams are off.
        diagram = super()._repr_html_
        return lambda: self._summary() + str(diagram())

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle:
            bundle["text/html"] = self._summary() + bundle["text/html"]
        return bundle

    def _summary(self) -> str:
        return summary_html(self) if self.__sklearn_is_fitted__() else ""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def fit_batches(
    model: MarginClassifierCV, rows: Batches, progress: Progress, splits: list[Split] | None = None
) -> Tuning:
    """Fit the model to coded rows, and give all that the search found.

    Subgroups play no part: the candidates and the threshold are for all the rows together.
    """
    tuning = _tuner(model, progress).tune(replace(rows, subgroups=None), splits)
    model.classes_ = np.sort(rows.labels)
    model.pos_label_ = rows.labels.tolist()[Side.POSITIVE]
    model.estimator_ = tuning.trained.model
    model.thresholds_ = tuning.thresholds
    model.best_params_ = tuning.best._asdict()
    model.cv_results_ = tuning.results
    model.cv_fnr_, model.cv_fpr_ = tuning.held.rates
    remember_referred(
        model, tuning.held.counts.referred_at(rows.counts[Side.POSITIVE] / rows.shape[0])
    )
    return tuning


def _stays_sparse(X: Data) -> bool:
    if not sparse.issparse(X):
        return False
    return bool(X.shape[1] > MAX_TABLE_COLUMNS or np.prod(X.shape) > _DENSE_NUMBERS)


def _some_of(known: Collection[str], given: Any, name: str) -> Sequence[str]:
    """A setting that is one of the known words or a list of them, as a list."""
    words = (given,) if isinstance(given, str) else given
    is_list = isinstance(words, list | tuple) and len(words) > 0
    if not (is_list and all(isinstance(word, str) and word in known for word in words)):
        raise InputError(f"{name} must name some of {', '.join(known)}, not {given!r}.")
    return tuple(words)


def _tuner(model: MarginClassifierCV, progress: Progress) -> Tuner:
    """The model's settings, checked."""
    if not (model.max_features is None or is_count(model.max_features)):
        raise InputError(
            Message(
                "{name} must be a whole number from 1 up, not {given!r}.",
                name=Setting("max_features"),
                given=model.max_features,
            )
        )
    targets = Targets(
        None if model.max_fnr is None else check_rate(model.max_fnr, "max_fnr"),
        None if model.max_fpr is None else check_rate(model.max_fpr, "max_fpr"),
        check_rate(model.confidence, "confidence"),
        model.refer,
    )
    with as_input_errors():
        rng = check_random_state(model.random_state)
    return Tuner(
        targets=targets,
        folds=model.cv if is_fold_count(model.cv) else 0,
        kernels=_some_of(GRID, model.kernels, "kernels"),
        scales=_some_of(SCALES, model.scales, "scales"),
        max_features=model.max_features,
        signs=model.signs,
        rng=rng,
        n_jobs=model.n_jobs,
        progress=progress,
    )

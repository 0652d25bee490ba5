"""The margin classifier whose settings and threshold are chosen by cross-validation."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from socp_margin._util.progress import Progress, lines
from socp_margin._util.types import Array, Data, is_count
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
    """A margin classifier for a table and a rate, with all else chosen by cross-validation.

    It prepares the columns, chooses the scaling, kernel and shrinkage, and refits one classifier on
    all the rows. A kernel is chosen only if it beats the linear candidates by more than noise.
    The threshold comes from out-of-fold scores, with room for their sampling error.
    The rates then hold on new data approximately. For an exact promise, make this the estimator of
    a ``CertifiedClassifier``.

    Parameters
    ----------
    max_fnr, max_fpr
        The rates to meet on new data. With one, the other error is made as small as it can be.
        With neither, their mean is. If no threshold meets both, ``fit`` raises ``InfeasibleError``
        and says what would work.
    confidence
        How sure to be of the rates, over the draw of the training rows.
    cv
        A number of shuffled, stratified folds, or any scikit-learn splitter or list of splits.
    kernels
        Which of "linear", "rbf" and "poly" to try. Wide sparse rows get only the first.
    pos_label
        The class that ``max_fnr`` binds. The default is ``classes_[1]``.
    random_state
        Seeds the folds, and the sample on which a long table's candidates are compared.
    n_jobs
        How many folds to fit at once, as in joblib.
    refer
        With both rates, leave the rows between two thresholds to a person where one threshold
        cannot meet them. See ``triage``. The candidate that refers the fewest is chosen.
    max_features
        Use at most so many of the table's columns. Each fold chooses its own, so the threshold
        allows for the luck of the choice. Only linear candidates are tried.
    signs
        A mapping from a column's name or position to +1, if a larger value may only speak for
        ``pos_label``, or −1, if only against it. Or one for each column, with 0 for a free one.
        A category has no sign. Only linear candidates are tried.
    scales
        Which of "standard", "quantile" (normal scores) and "none" to try on the numbers. Wide
        sparse rows are never scaled.

    Attributes
    ----------
    estimator_, threshold_
        The refitted pipeline, and its score above which ``classes_[1]`` is predicted.
    thresholds_
        The lower and the upper end of the grey zone, which are equal if no row is referred.
    best_params_
        The chosen ``scale``, ``kernel``, ``shrinkage`` and ``relative_gamma``, which is gamma times
        the sum of the features' variances.
    cv_results_
        For each candidate in ``params``: ``mean_test_score``, which is 1 less the error that it is
        ranked by, ``rank_test_score``, ``roc_auc``, and the ``n_rows`` that it was scored on.
        Rank 1 is the chosen one, even where a kernel scored a little higher.
    cv_fnr_, cv_fpr_
        The shares of misses and of false alarms among the out-of-fold scores. Those scores set the
        threshold, so on new rows a rate that you gave may be higher, up to what you asked for.
    pos_label_
        The class that ``max_fnr`` binds.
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
        """Fit to an array, sparse rows, or a pandas or polars frame with text and gaps.

        ``groups`` names each row's subject. A subject's rows stay on one side of every split.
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

    def decision_function(self, X: Data) -> Array:
        """The refitted classifier's score less the threshold: positive for ``classes_[1]``."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.decision_function(X) - self.threshold_)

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

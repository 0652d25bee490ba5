"""Any scoring classifier, with a threshold whose error rates hold on new data."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from socp_margin._util.types import Array, Data, Indices
from socp_margin.data import inputs
from socp_margin.data.batches import Batches
from socp_margin.data.labels import as_labels, distinct_labels
from socp_margin.data.partitions import is_dask
from socp_margin.errors import InputError
from socp_margin.learn.classifier import MarginClassifier
from socp_margin.learn.thresholds import Targets, set_threshold
from socp_margin.learn.validation import as_input_errors, forget, positive_label, sorted_classes
from socp_margin.margin.bounds import check_rate

_USUAL_SHARE, _LARGEST_SHARE = 0.4, 0.7
_ENOUGH_HELD_OUT = 100_000  # of each class: more would hardly tighten the bounds


class CertifiedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier whose threshold is set on held-out rows, so that its rates hold on new data.

    The rows must be independent draws from the distribution that the new data comes from.

    Parameters
    ----------
    estimator
        Any classifier with ``decision_function`` or ``predict_proba``. The default is
        ``MarginClassifier()``. One that is fitted already is used as it is, and every row given to
        ``fit`` is then held out: **none of them may have been used to train it**. To keep it fitted
        through ``clone``, wrap it in ``FrozenEstimator``.
    max_fnr, max_fpr
        The rates to certify: one, or both.
    confidence
        The probability, over the draw of the held-out rows, that the rates hold.
    calibration_size
        The share of each class to hold out, or the total number of rows. "auto" takes 40%, or up
        to 70% of a class if its rate needs that many.
    pos_label
        The class that ``max_fnr`` binds. The default is the estimator's own ``pos_label`` if it has
        one, and ``classes_[1]`` if not.
    random_state
        Seeds the split. Trying seeds until one certifies voids the confidence.

    Attributes
    ----------
    certificate_
        The held-out counts, and an exact upper bound on each rate.
    estimator_, threshold_
        The fitted classifier, and the score of its own above which ``classes_[1]`` is predicted.
    """

    _columns: Indices | None = None  # of a precomputed kernel: those of the training rows

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_fnr: float | None = None,
        max_fpr: float | None = None,
        confidence: float = 0.95,
        calibration_size: float | str = "auto",
        pos_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_fnr = max_fnr
        self.max_fpr = max_fpr
        self.confidence = confidence
        self.calibration_size = calibration_size
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: Data, y: Data) -> Self:
        """Fit on some rows and certify on the rest. Raises ``InfeasibleError`` if it cannot."""
        forget(self)
        _targets(self)
        if is_dask(X):
            raise InputError(
                "Certifying needs rows in memory. Fit the estimator on the Dask data first, and "
                "pass it here with some other rows."
            )
        if isinstance(X, Batches):  # rows that are all held out, for a fitted estimator
            labels = X.labels
        else:
            with as_input_errors():
                (X,) = indexable(X)
            labels = as_labels(y, X.shape[0] if hasattr(X, "shape") else len(X))
        self.classes_ = sorted_classes(distinct_labels(labels), labels.dtype)
        named = self.pos_label if self.pos_label is not None else _own_pos_label(self.estimator)
        self.pos_label_ = positive_label(self.classes_, named, matters=self.max_fnr != self.max_fpr)
        positive = labels == self.pos_label_

        estimator = (
            MarginClassifier(pos_label=self.pos_label_)
            if self.estimator is None
            else self.estimator
        )
        if not any(hasattr(estimator, name) for name in ("decision_function", "predict_proba")):
            raise InputError(
                "The estimator has no score. It needs decision_function or predict_proba."
            )
        self._columns = None
        if _is_fitted(estimator):
            self.estimator_ = estimator
        else:
            train, held = self._split(positive)
            if get_tags(estimator).input_tags.pairwise:
                self._columns = train
            self.estimator_ = clone(estimator).fit(
                self._inputs(_safe_indexing(X, train)), labels[train]
            )
            X, positive = _safe_indexing(X, held), positive[held]
        if list(getattr(self.estimator_, "classes_", self.classes_)) != list(self.classes_):
            raise InputError(
                f"The estimator was fitted on the classes {self.estimator_.classes_}, but y holds "
                f"{self.classes_}. Use the same labels."
            )

        parts = X.read() if isinstance(X, Batches) else [(X, positive)]
        scores, masks = zip(*((self._raw_scores(x), mask) for x, mask in parts), strict=True)
        self._certify(np.concatenate(scores), np.concatenate(masks))
        return self

    def decision_function(self, X: Data) -> Array:
        """The estimator's score less the threshold: positive for ``classes_[1]``."""
        check_is_fitted(self)
        return np.asarray(self._raw_scores(X).astype(float) - self.threshold_)

    def predict(self, X: Data) -> NDArray[Any]:
        """The class of each row."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int)])

    @property
    def n_features_in_(self) -> int:
        """The number of features that the estimator saw."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """Their names, if it saw any."""
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "threshold_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        inner = MarginClassifier() if self.estimator is None else self.estimator
        if hasattr(inner, "__sklearn_tags__"):
            tags.input_tags = get_tags(inner).input_tags
        return tags

    def _certify(self, scores: NDArray[Any], positive: NDArray[np.bool_]) -> None:
        """Set the threshold from the estimator's scores for the held-out rows."""
        sign = 1 if self.pos_label_ == self.classes_[1] else -1
        scores = sign * scores
        threshold, self.certificate_ = set_threshold(
            scores[positive], scores[~positive], _targets(self)
        )
        self.threshold_ = sign * threshold

    def _split(self, positive: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """Rows to train on and to hold out."""
        groups = np.flatnonzero(positive), np.flatnonzero(~positive)
        first, second = _held_out(self, *map(len, groups))
        rng = check_random_state(self.random_state)
        held = np.r_[rng.permutation(groups[0])[:first], rng.permutation(groups[1])[:second]]
        return np.setdiff1d(np.arange(len(positive)), held), np.sort(held)

    def _inputs(self, X: Data) -> Data:
        """A precomputed kernel keeps only the columns of the rows that were trained on."""
        return X if self._columns is None else inputs.as_rows(X)[:, self._columns]

    def _raw_scores(self, X: Data) -> NDArray[Any]:
        if hasattr(self.estimator_, "decision_function"):
            scores = np.ravel(self.estimator_.decision_function(self._inputs(X)))
        else:
            scores = np.asarray(self.estimator_.predict_proba(self._inputs(X)))[:, 1]
        inputs.require_finite(scores, "The estimator's score")
        return scores


def hold_out(model: CertifiedClassifier, rows: Batches) -> tuple[Batches, Batches]:
    """The rows on which to set the model's threshold, and those on which to train its scorer."""
    sizes = zip(_held_out(model, *rows.counts), _targets(model).rows_needed(), strict=True)
    first, second = (min(size, max(_ENOUGH_HELD_OUT, 100 * needed)) for size, needed in sizes)
    return rows.split((range(first), range(second)))


def kernel_columns(model: CertifiedClassifier) -> Indices | None:
    """The columns of a precomputed kernel that belong to the rows which were trained on."""
    return model._columns  # noqa: SLF001


def restore_kernel_columns(model: CertifiedClassifier, columns: Indices | None) -> None:
    """Give a model that is being loaded its ``kernel_columns``."""
    model._columns = columns  # noqa: SLF001


def _targets(model: CertifiedClassifier) -> Targets:
    if model.max_fnr is None and model.max_fpr is None:
        raise InputError("There is nothing to certify. Give max_fnr, max_fpr or both.")
    return Targets(
        None if model.max_fnr is None else check_rate(model.max_fnr, "max_fnr"),
        None if model.max_fpr is None else check_rate(model.max_fpr, "max_fpr"),
        check_rate(model.confidence, "confidence"),
    )


def _held_out(model: CertifiedClassifier, positives: int, negatives: int) -> tuple[int, int]:
    """How many rows of each class to hold out, which depends on the class sizes alone."""
    size: Any = model.calibration_size
    targets, total = _targets(model), positives + negatives
    if size == "auto":
        usual, largest = _USUAL_SHARE, _LARGEST_SHARE
    elif inputs.is_number(size) and 0 < size < (total if inputs.is_count(size) else 1):
        usual = largest = size / total if inputs.is_count(size) else size
    else:
        raise InputError(
            "calibration_size must be 'auto', a share between 0 and 1, or a number of rows "
            f"below {total}, not {size!r}."
        )
    first, second = (
        min(max(round(usual * rows), needed), math.ceil(largest * rows - 1e-9), rows - 1)
        for rows, needed in zip((positives, negatives), targets.rows_needed(), strict=True)
    )
    targets.require_rows((first, second), largest)
    return first, second


def _own_pos_label(estimator: Any) -> Any:
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return getattr(last, "pos_label", None)


def _is_fitted(estimator: Any) -> bool:
    if not hasattr(estimator, "fit"):
        return True
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True

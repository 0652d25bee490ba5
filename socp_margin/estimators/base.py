"""What the estimators share that put a threshold of their own on another's score."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from socp_margin._util.types import Array, Data, Indices
from socp_margin.estimators.inputs import accuracy

VERDICTS = np.array(["negative", "refer", "positive"])


class Thresholded:
    """A mixin for a classifier that is fitted to an ``estimator_`` and a ``threshold_``.

    With a grey zone, ``threshold_`` is the end of it that keeps the miss rate.
    """

    classes_: NDArray[Any]
    pos_label_: Any
    estimator_: Any
    threshold_: float
    # This is the zone's other end. The last underscore marks it as fitted state.
    _alarm_threshold_: float | None = None

    def decision_function(self, X: Data) -> Array:
        """The estimator's score less the threshold: positive for ``classes_[1]``."""
        raise NotImplementedError

    def predict(self, X: Data) -> NDArray[Any]:
        """The class of each row. One that ``triage`` would refer counts as positive."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int)])

    def triage(self, X: Data) -> NDArray[np.str_]:
        """For each row: "positive" for ``pos_label_``, "negative", or "refer" in the grey zone."""
        return VERDICTS[self._places(self._scores(X), *self.thresholds_)]

    def verdict_codes(self, decisions: Array) -> Indices:
        """Each row's place in ``VERDICTS``, for a caller that has its ``decision_function``."""
        lower, upper = self.thresholds_
        return self._places(decisions, lower - self.threshold_, upper - self.threshold_)

    def _places(self, scores: Array, lower: float, upper: float) -> Indices:
        places = (scores > lower).astype(np.intp) + (scores > upper)
        return places if self._high_is_positive else 2 - places

    @property
    def thresholds_(self) -> tuple[float, float]:
        """The estimator's scores between which rows are referred. They are equal if none are."""
        other = self.threshold_ if self._alarm_threshold_ is None else self._alarm_threshold_
        return min(self.threshold_, other), max(self.threshold_, other)

    @thresholds_.setter
    def thresholds_(self, ends: tuple[float, float]) -> None:
        self.threshold_, other = sorted(map(float, ends), reverse=not self._high_is_positive)
        self._alarm_threshold_ = None if other == self.threshold_ else other

    @property
    def _high_is_positive(self) -> bool:
        return bool(self.pos_label_ == self.classes_[1])

    def _scores(self, X: Data) -> Array:
        """The estimator's own scores. Taking one threshold from them could round the other away."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.decision_function(X))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The share of rows that are classified correctly. Any argument may be in Dask."""
        return accuracy(self, X, y, sample_weight)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that it was fitted on."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """Their names, if they had any."""
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "threshold_")

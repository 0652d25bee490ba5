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
        """Give each row a score, which is above zero for ``classes_[1]``.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows, with the columns of training.

        Returns
        -------
        ndarray of shape (n_rows,)
            The score of ``estimator_``, less ``threshold_``.
        """
        return self._scores(X) - self.threshold_

    def predict(self, X: Data) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows, with the columns of training.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label from ``classes_`` for each row. One that ``triage`` would refer counts as
            positive, so with a grey zone these labels keep only ``max_fnr``.
        """
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int)])

    def triage(self, X: Data) -> NDArray[np.str_]:
        """Decide the clear rows, and refer those in the grey zone to a person.

        Only a model that was fitted with ``refer=True`` can have a grey zone.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows, with the columns of training.

        Returns
        -------
        ndarray of shape (n_rows,)
            For each row: "positive" for ``pos_label_``, "negative" for the other class, or "refer".
        """
        return VERDICTS[self._places(self._scores(X), *self.thresholds_)]

    def verdict_codes(self, decisions: Array) -> Indices:
        """Each row's place in ``VERDICTS``, for a caller that has its ``decision_function``.

        :meta private:
        """
        lower, upper = self.thresholds_
        return self._places(decisions, lower - self.threshold_, upper - self.threshold_)

    def _places(self, scores: Array, lower: float, upper: float) -> Indices:
        places = (scores > lower).astype(np.intp) + (scores > upper)
        return places if self._high_is_positive else 2 - places

    @property
    def thresholds_(self) -> tuple[float, float]:
        """The lower and the upper end of the grey zone, as scores of ``estimator_``.

        One of them is ``threshold_``. Both are, if there is no grey zone.
        """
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
        return accuracy(self, X, y, sample_weight)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model was fitted on."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns that the model was fitted on, if they had any."""
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "threshold_")

"""What the estimators share that put a threshold of their own on another's score."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.types import Array, Data
from socp_margin.estimators.inputs import accuracy


class Thresholded:
    """A mixin for a classifier that is fitted to an ``estimator_`` and a ``threshold_``."""

    classes_: NDArray[Any]
    pos_label_: Any
    estimator_: Any
    threshold_: float

    def decision_function(self, X: Data) -> Array:
        """The estimator's score less the threshold: positive for ``classes_[1]``."""
        raise NotImplementedError

    def predict(self, X: Data) -> NDArray[Any]:
        """The class of each row."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int)])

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

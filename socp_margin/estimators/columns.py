"""Which of a table's columns each feature comes from, so that ``max_features`` can count columns.

A scikit-learn pipeline hands a step nothing but the rows. So ``ColumnEncoder`` says it in the rows
themselves: in an ``Encoded`` array, or in the names of a data frame.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from socp_margin._util.types import Array, Data
from socp_margin.data.inputs import column_names

# A feature's name is its column's, followed by one of these if it is an indicator.
IS_MISSING = " is missing"
HAS_LEVEL = " = "


class Encoded(np.ndarray):
    """An array of features that knows the column of each. A selection of its rows does so too."""

    feature_columns: Sequence[int] | None = None

    @classmethod
    def of(cls, features: Array, feature_columns: Sequence[int] | None) -> Self:
        encoded = features.view(cls)
        encoded.feature_columns = feature_columns
        return encoded

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        _, *across = key if isinstance(key, tuple) and key else (key,)
        every_feature = all(k is ... or (isinstance(k, slice) and k == slice(None)) for k in across)
        if every_feature and np.ndim(part) == 2:
            return self.of(part, self.feature_columns)
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # Arithmetic may mix the features, so its results are plain arrays and numbers.
        return array[()] if array.ndim == 0 else np.asarray(array)

    def __reduce__(self) -> Any:
        return self.of, (np.asarray(self), self.feature_columns)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def copy(self, order: Any = "C") -> Self:
        return self.of(np.array(self, order=order), self.feature_columns)


def feature_columns_of(X: Data) -> Sequence[Hashable] | None:
    """A label for each feature, which those of one column share, or None if X does not tell."""
    if isinstance(X, Encoded):
        return X.feature_columns
    if names := column_names(X):
        return [name.partition(HAS_LEVEL)[0].removesuffix(IS_MISSING) for name in names]
    return None

"""What a certified classifier can be fitted to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import indexable
from sklearn.utils.validation import column_or_1d

from socp_margin._util.types import Data
from socp_margin.data.batches import Batches
from socp_margin.data.groups import Groups, as_groups
from socp_margin.data.labels import as_labels
from socp_margin.data.partitions import is_dask
from socp_margin.errors import InputError
from socp_margin.estimators.inputs import as_input_errors


def refuse_arguments(arguments: dict[str, Any]) -> None:
    """Raise for any further argument of ``fit``, with the reason if it is weights."""
    if arguments.pop("sample_weight", None) is not None:
        raise InputError(
            "sample_weight cannot be certified: the exact bound counts held-out rows as equal, "
            "independent draws. Fit the estimator with weights first, and pass it here with other, "
            "unweighted rows."
        )
    for name in arguments:
        raise TypeError(f"CertifiedClassifier.fit() got an unexpected keyword argument {name!r}")


def labelled_rows(X: Data, y: Data) -> tuple[Data, NDArray[Any]]:
    """Rows that can be indexed, and their labels."""
    if isinstance(X, Batches):
        return X, X.labels
    if is_dask(X):
        raise InputError(
            "Certifying needs rows in memory. Fit the estimator on the Dask data first, and "
            "pass it here with some other rows."
        )
    if y is None:
        raise InputError("CertifiedClassifier requires y to be passed, but the target y is None.")
    with as_input_errors():
        (X,) = indexable(X)
        shape = X.shape if hasattr(X, "shape") else (len(X),)
        if 0 in shape:
            raise InputError(
                f"X has 0 {'feature' if shape[0] else 'sample'}(s) (shape={shape}) while a minimum "
                "of 1 is required. Give it rows and columns."
            )
        labels = as_labels(y, shape[0])
        if np.asarray(y).ndim == 2 or labels.dtype.kind == "c":  # scikit-learn's words for these
            column_or_1d(np.asarray(y), warn=True)
    return X, labels


def row_subgroups(X: Data, subgroups: Data, rows: int) -> Groups | None:
    """The subgroups that are given, or else those that batches carry."""
    if isinstance(X, Batches):
        return X.subgroups if subgroups is None else as_groups(subgroups, X.shape[0], "subgroups")
    return None if subgroups is None else as_groups(subgroups, rows, "subgroups")

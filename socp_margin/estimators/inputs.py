"""scikit-learn's conventions for input, with our errors."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from socp_margin._util.types import Data
from socp_margin.data.labels import Side, is_conventional, order_classes
from socp_margin.data.partitions import predict_paired
from socp_margin.errors import InputError, MarginError
from socp_margin.notes import Message, Setting, warn


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Raise scikit-learn's complaints about input as InputError, which is a ValueError too."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, MarginError):
            raise
        raise InputError(str(error)) from error


def forget(estimator: Any, keep: tuple[str, ...] = ()) -> None:
    """Drop the fitted state, so that a fit that fails does not leave an older model."""
    for name in [name for name in vars(estimator) if name.endswith("_") and name not in keep]:
        delattr(estimator, name)


def sorted_classes(found: list[Any], dtype: Any = None) -> NDArray[Any]:
    """``classes_`` for these distinct labels, of which there may be two at most."""
    try:
        classes = np.array(sorted(found), dtype=dtype)
    except TypeError as error:
        raise InputError(f"The labels {found[:5]} are of mixed types. Use one type.") from error
    if len(classes) > 2:
        # If y is continuous, scikit-learn's message is the more helpful one.
        with as_input_errors(), warnings.catch_warnings(action="ignore"):
            check_classification_targets(classes)
        raise InputError(
            f"Only binary classification is supported, but y holds {len(classes)} classes. Merge "
            "them into two, or use OneVsRestClassifier."
        )
    return classes


def positive_label(classes: NDArray[Any], pos_label: Any, *, matters: bool) -> Any:
    """The class that max_fnr binds: ``classes[1]``, unless ``pos_label`` names one.

    If the choice ``matters`` and the labels do not make it plain, the user is warned.
    """
    labels = classes.tolist()
    if pos_label is None:
        pos_label = labels[-1]
        if matters and len(labels) == 2 and not is_conventional(labels):
            warn(
                Message(
                    "Taking {label!r} as the positive class, which {max_fnr} binds. Set "
                    "{pos_label} to say which you mean.",
                    label=pos_label,
                    max_fnr=Setting("max_fnr"),
                    pos_label=Setting("pos_label"),
                )
            )
    return order_classes(labels, pos_label)[Side.POSITIVE]


def accuracy(model: Any, X: Data, y: Data, sample_weight: Data) -> float:
    """The weighted share of right predictions. Any argument may be in Dask."""
    predicted, y, sample_weight = predict_paired(model.predict, X, y=y, sample_weight=sample_weight)
    return float(accuracy_score(y, predicted, sample_weight=sample_weight))

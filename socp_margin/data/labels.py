"""Find the two classes, and which of them is positive."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.text import first_few
from socp_margin._util.types import Data
from socp_margin.errors import InputError
from socp_margin.notes import Message, Setting, warn


class Side(IntEnum):
    """One of the two classes. It indexes any pair that is in the order (positive, negative)."""

    POSITIVE = 0
    NEGATIVE = 1


def as_labels(y: Data, rows: int) -> NDArray[Any]:
    """One label for each row."""
    try:
        labels = np.asarray(y)
    except ValueError as error:
        raise InputError("y is ragged. Give one label for each row.") from error
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.shape != (rows,):
        raise InputError(
            f"y must hold one label for each of X's {rows} rows, but its shape is {labels.shape}."
        )
    return labels


def distinct_labels(labels: NDArray[Any]) -> list[Any]:
    """The different labels, as Python values in order of first appearance."""
    if labels.dtype.kind in "mM":
        raise InputError("y holds dates or durations. Convert the labels to text or numbers.")
    if labels.dtype.kind != "O":
        # Two comparisons settle the usual case far sooner than a sort.
        first = labels == labels[0]
        other = int(first.argmin())
        if first[0] and (first | (labels == labels[other])).all():
            return list(dict.fromkeys(labels[[0, other]].tolist()))
    values = labels.tolist()
    row = next((i for i, value in enumerate(values) if is_missing(value)), None)
    if row is not None:
        raise InputError(
            f"y is missing ({values[row]}) at row {row} (counted from 0). Label or drop that row."
        )
    return list(dict.fromkeys(values))


def require_at_most_two(classes: list[Any]) -> list[Any]:
    """The classes, unless there are more than two."""
    if len(classes) > 2:
        shown = first_few([repr(label) for label in classes], 5)
        raise InputError(
            f"y holds {len(classes)} classes ({shown}), but exactly two are needed. Merge them "
            "into two, or fit one class against the rest."
        )
    return classes


def is_conventional(classes: list[Any]) -> bool:
    """Whether the labels leave no doubt that 1, or True, is positive."""
    return set(classes) in ({0, 1}, {-1, 1})


def yes_among(classes: list[Any]) -> Any:
    """The label that says yes, if the two are yes and no in any case, and otherwise None."""
    by_word = {str(label).strip().lower(): label for label in classes}
    for yes, no in (("yes", "no"), ("y", "n")):
        if len(classes) == 2 and by_word.keys() == {yes, no}:
            return by_word[yes]
    return None


def yes_note(yes: Any) -> Message:
    return Message(
        "Took {yes!r} as the positive class. Give {pos_label} to choose the other.",
        yes=yes,
        pos_label=Setting("pos_label"),
    )


def order_classes(classes: list[Any], pos_label: Any) -> tuple[Any, Any]:
    """The positive and the negative label."""
    if not classes:
        raise InputError("No row has any weight. Give rows of both classes.")
    if len(classes) == 1:
        raise InputError(f"y holds only one class, {classes[0]!r}. Give rows of both classes.")
    require_at_most_two(classes)
    if pos_label is None and (pos_label := yes_among(classes)) is not None:
        warn(yes_note(pos_label))
    if pos_label is None:
        if not is_conventional(classes):
            raise InputError(
                Message(
                    "The labels are {classes[0]!r} and {classes[1]!r}. Say which is positive with "
                    "{pos_label}: {max_fnr} binds that class.",
                    classes=classes,
                    pos_label=Setting("pos_label"),
                    max_fnr=Setting("max_fnr"),
                )
            )
        pos_label = 1
    if np.ndim(pos_label) or pos_label not in classes:
        raise InputError(
            Message(
                "{given} is not a label of y. Use {classes[0]!r} or {classes[1]!r}.",
                given=Setting("pos_label", pos_label),
                classes=classes,
            )
        )
    positive = classes.index(pos_label)
    return classes[positive], classes[1 - positive]


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN or the like."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA refuses to be either true or false.
        return True

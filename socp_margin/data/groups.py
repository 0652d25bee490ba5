"""Groups: subjects whose rows must stay on one side of a split."""

from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Data, Indices, Mask
from socp_margin.data.labels import is_missing
from socp_margin.errors import InputError


class Groups(NamedTuple):
    """A partition of rows: each row's index into the ``names``."""

    codes: Indices
    names: list[Any]


def as_groups(groups: Data, rows: int, name: str = "groups") -> Groups:
    """For each row the index of its group, and the groups in order of first appearance."""
    array = np.asarray(groups)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} needs an entry for each of X's {rows} rows, but its shape is {array.shape}."
        )
    values = array.ravel().tolist()
    index = {value: k for k, value in enumerate(dict.fromkeys(values))}
    if any(map(is_missing, index)):
        row = next(i for i, value in enumerate(values) if is_missing(value))
        raise InputError(f"{name} is missing at row {row} (counted from 0). Fill or drop that row.")
    return Groups(np.array([index[value] for value in values], dtype=np.intp), list(index))


def subgroup_order(subgroup: Any) -> tuple[int, float, str]:
    """A key to list subgroups by: numbers by size, then text, then the gap."""
    if subgroup is None:
        return 2, 0.0, ""
    try:
        return 0, float(subgroup), ""
    except (TypeError, ValueError):
        return 1, 0.0, str(subgroup).casefold()


def assign_folds(groups: Indices, positive: Mask, folds: int, rng: Any) -> Indices:
    """A fold for each row. Groups that are alike in class and size go to different folds."""
    _, groups = np.unique(groups, return_inverse=True)
    sizes = np.bincount(groups)
    positives = np.bincount(groups, weights=positive)
    # Sort the groups by their positives, then by size, then at random, and give them folds in turn.
    order = np.lexsort((rng.permutation(len(sizes)), sizes, positives))
    fold = np.empty(len(sizes), dtype=np.intp)
    fold[order] = np.arange(len(sizes)) % folds
    return np.asarray(fold[groups])

"""Work on Dask arrays and data frames where their partitions lie."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from socp_margin._util.types import Data
from socp_margin.errors import InputError
from socp_margin.notes import Message

T = TypeVar("T")
_FAN_IN = 4  # Results are merged so many at a time, so that no worker has to hold them all.
# The tasks with which a Dask data frame moves rows between partitions. Two runs of one need not
# leave the rows in the same order.
_SHUFFLE = re.compile("(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")


def is_dask(data: Data) -> bool:
    """Whether this is a Dask collection. Asking imports nothing."""
    # An xarray object has the first method even when it is in memory.
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def reduce_rows(take: Callable[..., T], merge: Callable[..., T], X: Data, **aligned: Data) -> T:
    """Merge ``take(rows, **aligned)`` over the partitions, reading each once, on its worker.

    Every task is a pure function of its inputs, so Dask can repeat those of a lost worker.
    """
    import dask

    X = _by_rows(X)
    require_paired(X, **aligned)
    parts = _partitions(X)
    others = {
        name: _aligned_with(X, values, name)
        for name, values in aligned.items()
        if values is not None
    }
    results = [
        dask.delayed(_in_partition)(
            take, i, part, **{name: each[i] for name, each in others.items()}
        )
        for i, part in enumerate(parts)
    ]
    while len(results) > 1:
        groups = (results[i : i + _FAN_IN] for i in range(0, len(results), _FAN_IN))
        results = [dask.delayed(_merged)(merge, *group) for group in groups]
    result: T | None = results[0].compute()
    if result is None:
        raise InputError("X has no rows, or none with any weight. It needs at least one.")
    return result


def map_rows(function: Callable[[Any], Any], X: Data, dtype: Any = float) -> Any:
    """A lazy Dask array with the function's value for each row."""
    X = _by_rows(X)
    apply = partial(_mapped, function, dtype)
    empty = np.empty(0, dtype)
    if hasattr(X, "map_partitions"):
        return X.map_partitions(apply, meta=empty)
    return X.map_blocks(apply, drop_axis=1, meta=empty)


def predict_paired(predict: Callable[[Any], Any], X: Data, **aligned: Data) -> list[Data]:
    """``predict(X)`` and then each aligned column, in memory, with their rows in step.

    Whatever is in Dask comes from one computation, and X is predicted where its partitions lie.
    """
    require_paired(X, **aligned)
    columns = list(aligned.values())
    lazy = {i: _partitions(each) for i, each in enumerate(columns, 1) if is_dask(each)}
    found = [None if is_dask(X) else predict(X), *columns]
    if not lazy and not is_dask(X):
        return found
    import dask

    if is_dask(X):
        task = dask.delayed(partial(_mapped, predict, float))
        lazy[0] = [task(part) for part in _partitions(_by_rows(X))]
    (computed,) = dask.compute(lazy)
    for i, parts in computed.items():
        # An empty partition has no say in the type of the result.
        found[i] = np.concatenate([part for part in parts if len(part)] or parts)
    return found


def require_paired(X: Data, **aligned: Data) -> None:
    """Raise if a column's rows may come in another order than those of X.

    Columns of one Dask data frame share its shuffles. Arrays that were made from it one at a time
    each have their own, and whatever is in memory came from an earlier run.
    """
    given = {name: values for name, values in aligned.items() if values is not None}
    shuffles = _shuffles(X) if given else set()
    for name, values in given.items():
        if _shuffles(values) != shuffles:
            raise InputError(
                f"The rows of X and {name} cannot be paired: they do not come from one run of a "
                "Dask shuffle, as in set_index or merge, and each run may order the rows "
                "differently. Pass columns of one Dask data frame, without .values or "
                "to_dask_array, or call persist() on the frame before taking them from it."
            )


def _shuffles(data: Data) -> set[str]:
    """The names of the shuffles that computing these rows would run."""
    if not is_dask(data):
        return set()
    names = {key[0] if isinstance(key, tuple) else key for key in data.__dask_graph__()}
    return {name for name in map(str, names) if _SHUFFLE.search(name)}


def _by_rows(X: Data) -> Any:
    """X with whole rows in each partition."""
    if getattr(X, "ndim", None) != 2:
        raise InputError("X must be a Dask array or data frame with a row for each case.")
    return X.rechunk({1: -1}) if hasattr(X, "rechunk") and X.numblocks[1] > 1 else X


def _partitions(data: Any) -> list[Any]:
    # Optimised apart, the graphs of X and y would each read their common source.
    parts = data.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else list(parts.ravel())


def _aligned_with(X: Any, values: Data, name: str) -> list[Any]:
    """One value for each row, in the partitions of X."""
    # Only an array with known chunk sizes can be cut to match. Others must match already.
    heights = getattr(X, "chunks", [[math.nan]])[0]
    if not math.isnan(sum(heights)) and not hasattr(values, "map_partitions"):
        from dask import array

        values = values if is_dask(values) else array.from_array(np.asarray(values), chunks=-1)
        if values.ndim == 0 or not math.isnan(values.shape[0]):
            if values.shape[:1] != (sum(heights),):
                raise InputError(f"{name} has shape {values.shape}, but X has {sum(heights)} rows.")
            values = values.rechunk({0: heights})
    if not is_dask(values) or values.npartitions != X.npartitions:
        raise InputError(
            f"{name} is not partitioned as X is. Pass columns of one Dask data frame, without "
            ".values, or make both Dask arrays with known chunk sizes."
        )
    return _partitions(values)


def _in_partition(take: Callable[..., T], index: int, rows: Any, **aligned: Any) -> T | None:
    try:
        if rows.shape[0] or any(map(len, aligned.values())):
            return take(rows, **aligned)
    except InputError as error:
        located = Message("In partition {index}: {cause}", index=index, cause=error.phrase)
        raise InputError(located) from error
    return None


def _merged(merge: Callable[..., T], *results: T | None) -> T | None:
    present = [result for result in results if result is not None]
    return merge(*present) if present else None


def _mapped(function: Callable[[Any], Any], dtype: Any, rows: Any) -> Any:
    return function(rows) if rows.shape[0] else np.empty(0, dtype)

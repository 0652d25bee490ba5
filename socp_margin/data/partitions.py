"""Work on Dask arrays and data frames where their partitions lie."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from socp_margin._util.types import Data
from socp_margin.errors import InputError
from socp_margin.notes import Message

T = TypeVar("T")
_FAN_IN = 4  # Results are merged so many at a time, so that no worker has to hold them all.


def is_dask(data: Data) -> bool:
    """Whether this is a Dask collection. Asking imports nothing."""
    return hasattr(data, "__dask_graph__")


def reduce_rows(take: Callable[..., T], merge: Callable[..., T], X: Data, **aligned: Data) -> T:
    """Merge ``take(rows, **aligned)`` over the partitions, reading each once, on its worker.

    Every task is a pure function of its inputs, so Dask can repeat those of a lost worker.
    """
    import dask

    X = _by_rows(X)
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


def gather(*columns: Data) -> list[Data]:
    """The columns in memory. Those in Dask are computed together, so their rows stay in step."""
    lazy = {i: _partitions(column) for i, column in enumerate(columns) if is_dask(column)}
    if not lazy:
        return list(columns)
    import dask

    (parts,) = dask.compute(lazy)
    return [np.concatenate(parts[i]) if i in parts else each for i, each in enumerate(columns)]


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

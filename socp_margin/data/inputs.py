"""Turn what users pass into arrays, or say exactly what is wrong with it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from socp_margin._util.linalg import absolute_sum
from socp_margin._util.text import first_few
from socp_margin._util.types import Array, Data, Matrix
from socp_margin.errors import InputError

_LISTED_COLUMNS = 40


def column_names(X: Data) -> tuple[str, ...] | None:
    """A data frame's column names, if they are distinct strings."""
    names = tuple(getattr(X, "columns", ()))
    usable = names and all(isinstance(name, str) for name in names)
    return names if usable and len(set(names)) == len(names) else None


def column_positions(chosen: Any, names: Sequence[str], width: int) -> list[int]:
    """The columns that a ``ColumnTransformer`` means by names, positions, a mask or a slice."""
    named = {name: j for j, name in enumerate(names)}
    if not isinstance(chosen, slice):
        chosen = [named[key] if isinstance(key, str) else key for key in np.ravel(chosen).tolist()]
    elif isinstance(chosen.start, str) or isinstance(chosen.stop, str):
        # A slice of names includes its stop, as in pandas.
        start = None if chosen.start is None else named[chosen.start]
        stop = None if chosen.stop is None else named[chosen.stop] + 1
        chosen = slice(start, stop, chosen.step)
    return list(np.arange(width)[chosen].tolist())


def as_numbers(values: Data, name: str) -> NDArray[Any]:
    """A real array. One that is real already keeps its type and is not copied."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values.toarray() if sparse.issparse(values) else values)
    except ValueError as error:
        raise InputError(f"{name} is ragged. Give every row the same length.") from error
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind not in "OUS":
        raise InputError(f"{name} holds {array.dtype} values. Convert them to real numbers.")
    try:
        return array.astype(float)
    except (TypeError, ValueError) as error:
        index = next(index for index in np.ndindex(array.shape) if not _converts(array[index]))
        raise InputError(
            f"{name} holds {str(array[index])!r}{_place(index, column_names(values))}, which is "
            f"not a number.{_every_bad_column(array, column_names(values))} Encode categories as "
            "numbers, and fill or drop missing values."
        ) from error


def as_finite(values: Data, name: str, ndim: int) -> Array:
    """A finite copy in double precision. A plain number may stand for an array with one entry."""
    array = np.array(as_numbers(values, name), dtype=float)
    if array.size == 1 and array.ndim < ndim:
        array = array.reshape((1,) * ndim)
    if array.ndim != ndim:
        kind = "a vector" if ndim == 1 else "a matrix"
        raise InputError(f"{name} must be {kind}, but its shape is {array.shape}.")
    # A finite sum clears the array quickly. An infinite one may be mere overflow.
    if not math.isfinite(absolute_sum(array)):
        require_finite(array, name)
    return array


def as_rows(X: Data) -> Matrix:
    """A dense or CSR matrix with a row for each case. Finiteness is left to ``require_finite``."""
    rows: Any = sparse.csr_array(X) if sparse.issparse(X) else as_numbers(X, "X")
    if rows.ndim != 2:
        raise InputError(
            f"X must have a row for each case and a column for each feature, but its shape is "
            f"{rows.shape}. For a single feature, use X.reshape(-1, 1)."
        )
    if 0 in rows.shape:
        raise InputError(f"X has shape {rows.shape}. It needs at least one row and one column.")
    if rows.dtype.kind == "c":
        raise InputError("X holds complex values. Convert them to real numbers.")
    if sparse.issparse(rows) and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()  # They are summed in their own type, as toarray does.
    return rows


def require_finite(array: Matrix, name: str, columns: tuple[str, ...] | None = None) -> None:
    """Raise InputError at the first NaN or infinity."""
    values = array.data if sparse.issparse(array) else array
    # The extremes show any NaN or infinity, without a mask the size of the data.
    if not values.size or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return
    index = tuple(np.argwhere(~np.isfinite(values))[0])
    what = "NaN" if np.isnan(values[index]) else "infinity"
    if sparse.issparse(array):
        index = (np.searchsorted(array.indptr, index[0], side="right") - 1, array.indices[index[0]])
    others = "" if sparse.issparse(array) else _every_bad_column(array, columns)
    place = _place(index, columns)
    raise InputError(f"{name} holds {what}{place}.{others} Fill or drop such values.")


def as_weights(sample_weight: Data, rows: int, *, chunk: bool = False) -> Array | None:
    """One weight for each row, none negative, and not all zero unless this is only a chunk."""
    if sample_weight is None:
        return None
    weights = as_finite(sample_weight, "sample_weight", 1)
    if len(weights) != rows:
        raise InputError(f"sample_weight has {len(weights)} entries, but X has {rows} rows.")
    if weights.min() < 0:
        raise InputError(f"sample_weight is negative at row {weights.argmin()}. Use 0 or more.")
    if not chunk and not weights.any():
        raise InputError("Every sample weight is zero. At least one must be positive.")
    return weights


def _every_bad_column(array: NDArray[Any], names: tuple[str, ...] | None) -> str:
    """A sentence that lists the columns with anything but finite numbers, if there are several."""
    columns = array.T if array.ndim == 2 else ()
    bad = [j for j, column in enumerate(columns) if not _is_finite(column)]
    if len(bad) < 2:
        return ""
    listed = first_few([repr(names[j] if names else j) for j in bad], _LISTED_COLUMNS)
    return f" In all, {len(bad):,} columns are not finite numbers throughout: {listed}."


def _is_finite(column: NDArray[Any]) -> bool:
    try:
        return bool(np.isfinite(column.astype(float)).all())
    except (TypeError, ValueError):
        return False


def _converts(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _place(index: tuple[Any, ...], columns: tuple[str, ...] | None) -> str:
    if len(index) != 2:
        return f" at position {index[0]} (counted from 0)" if index else ""
    name = f", named {columns[index[1]]!r}" if columns else ""
    return f" at row {index[0]}, column {index[1]} (counted from 0){name}"

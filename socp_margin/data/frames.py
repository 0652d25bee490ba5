"""Data frames and arrays with text and gaps, as coded rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array, Data
from socp_margin.data import cells, inputs
from socp_margin.data.cells import Cell
from socp_margin.data.kinds import ColumnKind, is_spreadsheet_error, kind_of
from socp_margin.data.labels import is_missing
from socp_margin.data.schema import MAX_LEVELS, MAX_LEVELS_IN_ALL, Coded, Column, Levels
from socp_margin.data.writing import Writing
from socp_margin.errors import InputError

_FAULTS_LISTED = 40


def learn_schema(X: Data) -> tuple[tuple[Column, ...], Coded]:
    """What each column of X holds, and its rows coded. A categorical dtype makes a category."""
    series = _series(X)
    names = frame_names(X) or [f"column {j + 1}" for j in range(len(series))]
    kinds = [_kind(each) for each in series]
    found = list(zip(names, kinds, strict=True))
    # Every column is looked at before any is refused, so that one message names all the faults.
    faults = []
    if unusable := [f"{name!r} ({kind})" for name, kind in found if kind.is_unusable]:
        faults.append(
            f"X has columns that are neither numbers nor categories: {', '.join(unusable)}. Drop "
            "them, turn them into numbers, or give them a categorical dtype."
        )
    coded = np.full((len(series[0]), len(series)), np.nan)
    columns = []
    for j, (name, kind) in enumerate(found):
        if kind == ColumnKind.CATEGORY:
            levels = Levels()
            coded[:, j] = _codes(series[j], levels)
            columns.append(Column(name, "category", tuple(levels.names)))
        elif kind == ColumnKind.NUMBER:
            try:
                coded[:, j] = _numbers(series[j], name)
            except InputError as error:
                faults.append(str(error))
            columns.append(Column(name, gaps=bool(np.isnan(coded[:, j]).any())))
        else:
            columns.append(Column(name, "empty"))
    sizes = [len(column.levels) for column in columns]
    if max(sizes) > MAX_LEVELS or sum(sizes) > MAX_LEVELS_IN_ALL:
        blamed = [j for j, size in enumerate(sizes) if size > MAX_LEVELS or size == max(sizes)]
        listed = ", ".join(f"{names[j]!r} has {sizes[j]:,} values" for j in blamed)
        faults.append(
            f"{listed}. A category may have {MAX_LEVELS:,}, and all together "
            f"{MAX_LEVELS_IN_ALL:,}. Merge the rare ones."
        )
    if len(faults) > _FAULTS_LISTED:
        faults[_FAULTS_LISTED:] = [f"There are {len(faults) - _FAULTS_LISTED:,} more such faults."]
    if faults:
        raise InputError("\n".join(faults))
    return tuple(columns), coded.view(Coded)


def code_rows(X: Data, columns: Sequence[Column], *, by_name: bool, writing: Writing) -> Coded:
    """The rows of X under a schema. ``by_name`` matches a frame's columns in any order.

    Numbers that are given as text are read by the training rows' ``writing``.
    """
    if isinstance(X, Coded):
        return X
    series = _series(X)
    if by_name and (names := frame_names(X)):
        named = dict(zip(names, series, strict=True))
        if missing := [c.name for c in columns if c.name not in named and c.kind != "empty"]:
            raise InputError(f"X lacks the columns {missing}, which the model was fitted on.")
        # An empty column is never read, so any other can stand in for one that is absent.
        series = [named.get(column.name, series[0]) for column in columns]
    if len(series) != len(columns):
        raise InputError(
            f"X has {len(series)} features, but ColumnEncoder is expecting {len(columns)} features "
            "as input. Give the columns that the model was fitted on."
        )
    coded = np.full((len(series[0]), len(columns)), np.nan)
    for j, (column, each) in enumerate(zip(columns, series, strict=True)):
        if column.kind == "category":
            coded[:, j] = _codes(each, Levels(column.levels))
        elif column.kind == "number":
            coded[:, j] = _numbers(each, column.name, writing.decimal or ".")
            if j in writing.percentages and _in_percent(each):
                coded[:, j] *= writing.factor(j, "points")
    return coded.view(Coded)


def learn_writing(X: Data, columns: Sequence[Column]) -> Writing:
    """Which of X's columns of numbers are written as percentages."""
    found = enumerate(zip(columns, _series(X), strict=True))
    places = [j for j, (column, each) in found if column.kind == "number" and _in_percent(each)]
    return Writing(percentages=dict.fromkeys(places, "points"))


def frame_names(X: Data) -> tuple[str, ...] | None:
    """The names of the columns of a pandas or polars frame, or of an Arrow table."""
    return tuple(X.column_names) if hasattr(X, "column_names") else inputs.column_names(X)


def _series(X: Data) -> list[Any]:
    """The columns of X, each in its own type."""
    if hasattr(X, "iloc") and X.ndim == 2:
        series = [X.iloc[:, j] for j in range(X.shape[1])]
    elif names := frame_names(X):
        series = [X[name] for name in names]
    else:
        rows = dense(X) if hasattr(X, "toarray") else X
        array = np.array(rows, dtype=object) if isinstance(rows, list | tuple) else np.asarray(rows)
        if array.ndim != 2:
            raise InputError(
                f"X must have a row for each case and a column for each feature, but its shape is "
                f"{array.shape}. Reshape your data."
            )
        series = list(array.T)
    if not series or not len(series[0]):
        raise InputError(
            f"X has 0 {'sample' if series else 'feature'}(s) (shape={np.shape(X)}) while a minimum "
            "of 1 is required. Give it rows and columns."
        )
    return series


def declared_kind(dtype: Any) -> ColumnKind | None:
    """What a type of NumPy, pandas, polars or Arrow declares: a category, a date or neither."""
    name = str(dtype).lower()
    if name.startswith(("categor", "enum", "dictionary")):
        return ColumnKind.CATEGORY
    if name.startswith(("date", "time", "duration", "period", "extension<pandas.period")):
        return ColumnKind.DATE
    return None


def _declared(series: Any) -> ColumnKind | None:
    return declared_kind(getattr(series, "dtype", getattr(series, "type", None)))


def _array(series: Any) -> NDArray[Any]:
    # Arrow's own conversion of a dictionary column turns each null into one of the values.
    if hasattr(series, "to_pylist") and _declared(series) == ColumnKind.CATEGORY:
        series = series.cast(series.type.value_type)
    return np.asarray(series)


def _kind(series: Any) -> ColumnKind:
    if declared := _declared(series):
        return declared
    array = np.asarray(series)
    if array.dtype.kind in "biufc":
        return ColumnKind.EMPTY if np.isnan(array).all() else ColumnKind.NUMBER
    counts = Counter(_cells(array))
    return kind_of({cells.Value(c) if isinstance(c, str) else c: n for c, n in counts.items()})


def _cells(array: NDArray[Any]) -> list[Cell]:
    return ["" if is_missing(value) else cells.as_cell(value) for value in array.tolist()]


def _codes(series: Any, levels: Levels) -> Array:
    column = [str(cell) for cell in _cells(_array(series))]
    distinct = list(dict.fromkeys(column))
    mark = cells.DeclaredLevel if _declared(series) == ColumnKind.CATEGORY else cells.Value
    codes = dict(zip(distinct, levels.codes(list(map(mark, distinct))), strict=True))
    return np.array([codes[cell] for cell in column])


def _in_percent(series: Any) -> bool:
    array = _array(series)
    return array.dtype.kind in "OU" and any("%" in str(cell) for cell in array.tolist())


def _numbers(series: Any, name: str, decimal: str = ".") -> Array:
    array = _array(series)
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported. Convert {name!r} to real numbers.")
    if array.dtype.kind in "biuf":
        values = array.astype(float)
        wrong = np.flatnonzero(np.isinf(values))
    else:
        column = _cells(array)
        # As in a file, a number that allows only a point outweighs the mark of training.
        if decimal != "." and "." in map(cells.marks, column):
            decimal = "."
        values = np.array([cells.number(cell, decimal) for cell in column], dtype=float)
        wrong = np.array(
            [i for i in np.flatnonzero(np.isnan(values)) if not cells.is_gap(column[i])]
        )
    if wrong.size:
        cell = str(array[wrong[0]])
        fault = (
            "a spreadsheet error. Mend its formula, or make it a gap"
            if is_spreadsheet_error(cell)
            else "not a finite number. Correct it, or give the column a categorical dtype"
        )
        raise InputError(
            f"X holds {cells.shown(cell)} at row {wrong[0]} (counted from 0) of {name!r}, which is "
            f"{fault}."
        )
    return values

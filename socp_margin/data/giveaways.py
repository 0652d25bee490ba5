"""Columns that flatter a model: one that alone gives the class away, and row ids.

A column gives the class away if a cut in its numbers, a split of its categories, or its pattern of
gaps gets nearly all of each class right, on enough rows to rule out chance.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from socp_margin._util.types import Array, Data, Indices, Mask, Matrix
from socp_margin.data.frames import declared_kind, frame_names
from socp_margin.data.kinds import ColumnKind
from socp_margin.data.labels import is_missing
from socp_margin.data.partitions import is_dask
from socp_margin.data.ranges import sampled_rows
from socp_margin.notes import Message, Text, warn

ROWS_FOR_IDS = 2000
_MOST_WRONG = 0.01  # The share of each class that a leak may get wrong, as records have slips.
_RISK = 1e-4  # The chance of a false warning, which is shared among the columns.
# A glance at so many rows clears nearly every column, so that few are sorted. A leak has at most
# so many of them on the wrong side.
_GLANCE = 32
_WRONG_AT_A_GLANCE = 3
_LISTED = 10
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid)$"
    r"|^(id[\W_].*|index|idx|row|no\.?|nr\.?|#|unnamed: 0|__index_level_0__)$)"
    r"|[a-z]I[dD]$"
)
_is_checking = ContextVar("is_checking", default=False)


class Leak(NamedTuple):
    """A column that gives the class away, what in it does so, and in how many rows."""

    column: int
    by: str
    right: int
    rows: int

    def warning(self, name: str, remedy: Text) -> Message:
        return Message(
            "{name} alone gives the class away: {by} the class in {right:,} of the {rows:,} rows "
            "that were checked. If it is not known until the class is, the errors on new rows will "
            "be far higher, so {remedy}.",
            name=name,
            by=self.by,
            right=self.right,
            rows=self.rows,
            remedy=remedy,
        )


def id_warning(name: str, remedy: Text) -> Message:
    return Message(
        "{name} looks like a row id, and is being used as a feature. If it is one, {remedy}.",
        name=name,
        remedy=remedy,
    )


@contextmanager
def checking_columns(X: Data, y: Data) -> Iterator[None]:
    """Warn of leaks and ids once the fit inside has succeeded. Fits within that fit stay silent.

    Dask collections are passed over, because a sample of one would compute it again.
    """
    is_outermost = not _is_checking.get()
    token = _is_checking.set(True)
    try:
        yield
    finally:
        _is_checking.reset(token)
    if is_outermost and not is_dask(X) and not is_dask(y):
        for warning in _warnings(X, np.asarray(y).ravel()):
            warn(warning)


def rows_of_each_class(positive: Mask, width: int) -> Indices:
    """A sample of the rows, with enough of each class however rare it is."""
    classes = np.flatnonzero(positive), np.flatnonzero(~positive)
    return np.concatenate([rows[sampled_rows(len(rows), width)] for rows in classes])


def find_leaks(X: Matrix, positive: Mask, categories: Sequence[int] = ()) -> list[Leak]:
    """The first few leaks in a sample, which has NaN for gaps and codes in its ``categories``."""
    if positive.all() or not positive.any():
        return []
    risk = _RISK / X.shape[1]
    columns = np.arange(X.shape[1])
    if sparse.issparse(X):
        columns = _nearly_full_in_a_class(X, positive)
        X = X[:, columns].toarray()
    leaks = []
    for k in sorted({*_suspects(X, positive).tolist(), *categories}):
        by, said, rules = _best_rule(X[:, k], positive, is_category=k in categories)
        wrong = said != positive
        if max(wrong[positive].mean(), wrong[~positive].mean()) > _MOST_WRONG:
            continue
        m, errors = len(positive), int(wrong.sum())
        # Of all the ways to deal out the labels, few lie so near to what some rule says.
        log_chance = rules + _log_choose(m, errors) - _log_choose(m, int(positive.sum()))
        if log_chance < math.log(risk):
            leaks.append(Leak(int(columns[k]), by, m - errors, m))
        if len(leaks) == _LISTED:
            break
    return leaks


def find_ids(X: Array, names: Sequence[str] | None, categories: Sequence[int] = ()) -> list[int]:
    """The columns that look like ids, by a table's first rows. A name alone is not enough."""
    head = X[:_GLANCE]
    whole = np.flatnonzero(~(head > np.floor(head)).any(axis=0))
    varied = (np.diff(np.sort(head[:, whole], axis=0), axis=0) > 0).sum(axis=0) >= len(head) // 2
    ids = []
    for j, is_varied in zip(whole.tolist(), varied.tolist(), strict=True):
        is_named = names is not None and _ID_NAME.search(names[j]) is not None
        if (is_named or is_varied) and j not in categories and _is_id(X[:, j], is_named=is_named):
            ids.append(j)
    return ids[:_LISTED]


def _is_id(values: Array, *, is_named: bool) -> bool:
    values = values[np.isfinite(values)]
    m = len(values)
    if m < 3 or (values % 1).any():
        return False
    distinct = np.unique(values)
    if is_named:
        # A subject's id recurs in each of its rows, but far less often than a code or a flag does.
        return len(distinct) > min(m / 2, max(20, m / 10))
    mostly_rises = m >= 20 and (np.diff(values) > 0).mean() > 0.75
    nearly_consecutive = m >= 8 and distinct[-1] - distinct[0] < 1.1 * m
    return len(distinct) > 0.85 * m and bool(mostly_rises or nearly_consecutive)


def _nearly_full_in_a_class(X: Any, positive: Mask) -> Indices:
    """The sparse columns that could leak. Any other is zero in too many rows of both classes."""
    full = [
        np.bincount(X[rows].indices, minlength=X.shape[1]) >= (1 - _MOST_WRONG) * rows.sum()
        for rows in (positive, ~positive)
    ]
    return np.flatnonzero(full[0] | full[1])


def _suspects(X: Array, positive: Mask) -> Indices:
    """The columns that have gaps, or in which the classes hardly overlap, at a glance."""
    lows, highs = [], []
    has_gaps = np.zeros(X.shape[1], dtype=bool)
    for members in (positive, ~positive):
        rows = np.flatnonzero(members)
        ordered = X[rows[:: max(len(rows) // _GLANCE, 1)]]
        ordered.sort(axis=0)
        spared = min(_WRONG_AT_A_GLANCE, int(_MOST_WRONG * len(rows)))
        lows.append(ordered[spared])
        highs.append(ordered[-1 - spared])
        has_gaps |= np.isnan(ordered[-1])
    return np.flatnonzero(has_gaps | (lows[0] > highs[1]) | (lows[1] > highs[0]))


def _best_rule(values: Array, positive: Mask, *, is_category: bool) -> tuple[str, Mask, float]:
    """The best rule in words, which rows it calls positive, and the log of the number of rules."""
    distinct, codes = np.unique(values, return_inverse=True)  # The gaps are one value, the last.
    # Each class weighs the same, so that a rare one is not given up.
    weights = np.where(positive, 1 / positive.sum(), -1 / (~positive).sum())
    gains = np.bincount(codes, weights)
    says = gains > 0
    if is_category:
        return "its value tells", says[codes], len(distinct) * math.log(2)
    filled = int((~np.isnan(distinct)).sum())
    below = np.concatenate([[0.0], np.cumsum(gains[:filled])])
    lead = below[-1] - 2 * below  # What calling the numbers above each cut positive would gain.
    cut = int(np.abs(lead).argmax())
    says[:filled] = (np.arange(filled) >= cut) == (lead[cut] > 0)
    by = "one cut in its values tells" if 0 < cut < filled else "its gaps tell"
    return by, says[codes], math.log(4 * len(distinct))


def _log_choose(m: int, k: int) -> float:
    return math.lgamma(m + 1) - math.lgamma(k + 1) - math.lgamma(m - k + 1)


def _warnings(X: Data, labels: NDArray[Any]) -> Iterator[Message]:
    """The warnings for rows as a Python user gives them."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif not hasattr(X, "columns"):
        X = np.asarray(X)
    if len(X.shape) != 2 or X.shape[0] != len(labels):
        return
    names = frame_names(X)

    def name(j: int) -> str:
        return repr(names[j]) if names else f"Column {j} of X (counted from 0)"

    first = labels == labels[0]
    rows = rows_of_each_class(first, X.shape[1])
    if sparse.issparse(X):
        leaks = find_leaks(X[rows].astype(float), first[rows])
    else:
        sample, categories = _coded(X, np.arange(min(len(rows), ROWS_FOR_IDS)))
        yield from (id_warning(name(j), "drop it") for j in find_ids(sample, names, categories))
        sample, categories = _coded(X, rows)
        leaks = find_leaks(sample, first[rows], categories)
    yield from (leak.warning(name(leak.column), "drop it") for leak in leaks)


def _coded(X: Data, rows: Indices) -> tuple[Array, list[int]]:
    """These rows as numbers, and the columns in which the numbers stand for categories."""
    is_arrow = hasattr(X, "column_names")
    # Brackets choose rows in NumPy and polars, but columns in pandas and Arrow.
    part = X.take(rows) if hasattr(X, "iloc") or is_arrow else X[rows]
    types = part.schema.types if is_arrow else getattr(part, "dtypes", ())
    declared = [j for j, kind in enumerate(types) if declared_kind(kind) == ColumnKind.CATEGORY]
    if is_arrow:
        # Arrow's own conversion of a dictionary column turns each null into one of the values.
        for j in declared:
            part = part.set_column(j, part.column_names[j], part[j].cast(types[j].value_type))
    array = np.asarray(part)
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False), declared
    coded = np.empty(array.shape)
    categories = set(declared)
    for j, column in enumerate(array.T.tolist()):
        values = [None if is_missing(value) else value for value in column]
        try:
            coded[:, j] = np.array(values, dtype=float)
        except (TypeError, ValueError):
            _, coded[:, j] = np.unique([str(value) for value in values], return_inverse=True)
            categories.add(j)
    return coded, sorted(categories)

"""Notice held-out rows that repeat training rows, and so make measured rates look too good."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing

from socp_margin._util.types import Data, Indices, Mask
from socp_margin.data.batches import Batches
from socp_margin.notes import Message, Setting

# Real tables have a few rows that are alike, so this share of a class may repeat without a warning.
_ALLOWED_SHARE = 0.05
# Among a few yes/no columns, different subjects must often have equal rows. So the repeats must
# also exceed this multiple of what chance gives, which leaves room for correlated columns.
_CHANCE_MULTIPLE = 2
# What chance gives is estimated from at most so many training rows. A value that stands in fewer
# than so many of them may be one subject's own, and so explains no repeat.
_SAMPLE_ROWS = 2000
_COMMON_VALUE = 10
# Rows are hashed in blocks of so many numbers, which keeps the temporary arrays small.
_AT_ONCE = 2**18
_SPLITMIX64_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def repeats_warning(
    X: Data, train: Indices, held: Indices, positive: Mask | None = None
) -> Message | None:
    """What to tell the user if many held-out rows, or many of one class, repeat training rows."""
    keys = _fingerprints(X)
    repeated = np.isin(keys[held], keys[train])
    sample = train[:: math.ceil(len(train) / _SAMPLE_ROWS)]
    return _warning(
        repeated,
        None if positive is None else positive[held],
        lambda: 0.0 if sparse.issparse(X) else _chance(_safe_indexing(X, sample), len(train)),
    )


def streamed_repeats_warning(train: Batches, held: Batches) -> Message | None:
    """The same warning for streamed training rows. Only the held-out hashes stay in memory."""
    keys = np.concatenate([_fingerprints(X) for X, _ in held.read()])
    distinct, which = np.unique(keys, return_inverse=True)
    seen = np.zeros(len(distinct), dtype=bool)
    for X, _ in train.read():
        batch = np.sort(_fingerprints(X))
        places = np.minimum(np.searchsorted(distinct, batch), len(distinct) - 1)
        seen[places[distinct[places] == batch]] = True

    def chance() -> float:
        X, _ = replace(train, subgroups=None).sample(_SAMPLE_ROWS).whole()
        return 0.0 if sparse.issparse(X) else _chance(X, train.shape[0])

    return _warning(seen[which], held.positive, chance)


def _warning(repeated: Mask, positive: Mask | None, chance: Callable[[], float]) -> Message | None:
    """``chance`` is a function because it reads rows again, which few tables call for."""
    classes = [repeated] if positive is None else [repeated[positive], repeated[~positive]]
    share = max(own.mean() for own in classes if own.size)
    if share <= _ALLOWED_SHARE or share <= _CHANCE_MULTIPLE * chance():
        return None
    return Message(
        "{repeated:,} of {rows:,} held-out rows repeat a training row. If they are copies, or the "
        "same subjects, the rates will not hold on new ones. Remove the repeats, or name each "
        "row's subject with {groups}. If different subjects really have equal rows, all is well.",
        repeated=int(repeated.sum()),
        rows=len(repeated),
        groups=Setting("groups"),
    )


def _chance(sample: Data, training_rows: int) -> float:
    """The share of new rows that would repeat a training row, if the columns were independent."""
    cells = np.asarray(sample, dtype=None if isinstance(sample, np.ndarray) else object)
    # Each column cuts the number of training rows that are expected to equal a row of the sample.
    expected = np.full(len(cells), float(training_rows))
    for column in cells.reshape(len(cells), -1).T:
        _, which, counts = np.unique(_fingerprints(column), return_inverse=True, return_counts=True)
        expected *= np.where(counts >= _COMMON_VALUE, counts / len(cells), 0.0)[which]
        if _CHANCE_MULTIPLE * expected.mean() <= _ALLOWED_SHARE:
            break  # Chance excuses nothing by now, and a wide table has many columns to go.
    return float(np.mean(1 - np.exp(-expected)))


def _fingerprints(X: Data) -> NDArray[np.int64]:
    """A hash of each row, which equal rows share."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        spans = zip(X.indptr[:-1], X.indptr[1:], strict=True)
        return np.array([hash((X.indices[i:j].tobytes(), X.data[i:j].tobytes())) for i, j in spans])
    rows = X if isinstance(X, list | tuple) else np.asarray(X)
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf":
        rows = rows.reshape(len(rows), -1)
        step = max(_AT_ONCE // max(rows.shape[1], 1), 1)
        return np.concatenate([_hashes(rows[i : i + step]) for i in range(0, len(rows), step)])
    return np.array([hash(repr(row.tolist() if hasattr(row, "tolist") else row)) for row in rows])


def _hashes(rows: NDArray[np.floating]) -> NDArray[np.int64]:
    """A hash of each row of numbers: the sum of each cell's bits, scrambled with its column."""
    # Equal values need equal bits. Adding zero turns −0 into 0, and all NaNs are made the same.
    values = np.add(rows, 0.0, dtype=float)
    values[np.isnan(values)] = np.nan
    bits = values.view(np.uint64)
    bits += np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    for multiplier in _SPLITMIX64_MULTIPLIERS:
        bits ^= bits >> np.uint64(31)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return np.asarray(bits.sum(axis=1).view(np.int64))

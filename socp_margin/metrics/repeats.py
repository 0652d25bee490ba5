"""Notice rows that stand on both sides of a split."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from socp_margin._util.types import Data, Indices, Mask
from socp_margin.data.batches import Batches

_BY_CHANCE = 0.05  # real tables have a few rows that are alike
_AT_ONCE = 2**18  # numbers


def repeats_warning(
    X: Data, train: Indices, held: Indices, positive: Mask | None = None
) -> str | None:
    """What to tell the user if many held-out rows, or many of one class, repeat training rows."""
    keys = _fingerprints(X)
    return _warning(np.isin(keys[held], keys[train]), None if positive is None else positive[held])


def streamed_repeats_warning(train: Batches, held: Batches) -> str | None:
    """The same for training rows of any number. It keeps a number for each held-out row."""
    keys = np.concatenate([_fingerprints(X) for X, _ in held.read()])
    distinct, which = np.unique(keys, return_inverse=True)
    seen = np.zeros(len(distinct), dtype=bool)
    for X, _ in train.read():
        batch = np.sort(_fingerprints(X))
        places = np.minimum(np.searchsorted(distinct, batch), len(distinct) - 1)
        seen[places[distinct[places] == batch]] = True
    return _warning(seen[which], held.positive)


def _warning(repeated: Mask, positive: Mask | None) -> str | None:
    classes = [repeated] if positive is None else [repeated[positive], repeated[~positive]]
    if all(own.sum() <= _BY_CHANCE * len(own) for own in classes):
        return None
    return (
        f"{repeated.sum():,} of {len(repeated):,} held-out rows repeat a training row. If they are "
        "copies, or the same subjects, the rates will not hold on new ones. Remove the repeats, or "
        "name each row's subject with groups. If different subjects really have equal rows, all is "
        "well."
    )


def _fingerprints(X: Data) -> NDArray[np.int64]:
    """A number for each row, which equal rows share."""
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
        return np.concatenate([_mixed(rows[i : i + step]) for i in range(0, len(rows), step)])
    return np.array([hash(repr(row.tolist() if hasattr(row, "tolist") else row)) for row in rows])


def _mixed(rows: NDArray[np.floating]) -> NDArray[np.int64]:
    """A hash of each row of numbers: the sum of each cell's bits, scrambled with its column."""
    values = np.add(rows, 0.0, dtype=float)  # which makes −0 into 0
    values[np.isnan(values)] = np.nan
    bits = values.view(np.uint64)
    bits += np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # those of SplitMix64
        bits ^= bits >> np.uint64(31)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return np.asarray(bits.sum(axis=1).view(np.int64))

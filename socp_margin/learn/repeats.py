"""Notice rows that stand on both sides of a split."""

from collections.abc import Hashable, Iterator

import numpy as np
from scipy import sparse

from socp_margin._util.types import Indices, Matrix

_BY_CHANCE = 0.05  # real tables have a few rows that are alike


def repeats_warning(X: Matrix, train: Indices, held: Indices) -> str | None:
    """What to tell the user if many held-out rows are copies of training rows."""
    seen = set(_keys(X[train]))
    if (count := sum(key in seen for key in _keys(X[held]))) <= _BY_CHANCE * len(held):
        return None
    return (
        f"{count:,} of {len(held):,} held-out rows repeat a training row. If they are copies, or "
        "the same subjects, the rates will not hold on new ones. Remove the repeats, or name each "
        "row's subject with groups. If different subjects really have equal rows, all is well."
    )


def _keys(X: Matrix) -> Iterator[Hashable]:
    if not sparse.issparse(X):
        return (hash(row.tobytes()) for row in np.asarray(X))
    spans = zip(X.indptr[:-1], X.indptr[1:], strict=True)
    return (hash((X.indices[i:j].tobytes(), X.data[i:j].tobytes())) for i, j in spans)

"""The average training row, in a classifier's own features, from which explanations start."""

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.data.sparsity import MAX_TABLE_COLUMNS
from socp_margin.margin.classes import Classes

_BLOCK_ROWS = 2048


def average_training_row(classes: Classes) -> Array | None:
    """The weighted mean of both classes' rows, as ``average_row`` gives it.

    Moments that have no counts weigh the same.
    """
    if training := classes.training:
        if training.features.kernel.kind == "precomputed":
            return None
        return average_row(training.X, training.weights)
    if classes.members[0].statistics.from_sparse and len(classes.d) > MAX_TABLE_COLUMNS:
        return None
    positives, negatives = classes.positive.count, classes.negative.count
    share = positives / (positives + negatives) if positives and negatives else 0.5
    return classes.negative.mean + share * classes.d


def average_row(X: Matrix, weights: Array | None = None) -> Array | None:
    """The mean of the rows, or None if they are wide and sparse.

    Such a row is compared with an empty one, so that only what it holds can be a reason.
    """
    if sparse.issparse(X) and X.shape[1] > MAX_TABLE_COLUMNS:
        return None
    weights = np.ones(X.shape[0]) if weights is None else weights
    if sparse.issparse(X):
        # A product copies single precision into double, so it takes only some rows at a time.
        starts = range(0, X.shape[0], _BLOCK_ROWS)
        total = sum(X[i : i + _BLOCK_ROWS].T @ weights[i : i + _BLOCK_ROWS] for i in starts)
    else:
        total = np.einsum("i,ij->j", weights, X)
    return np.asarray(total / weights.sum(), dtype=float)

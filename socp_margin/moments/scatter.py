"""The mean and covariance factor of chosen rows, a block at a time and without copying them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from socp_margin._util.linalg import absorb, cholesky, dense, symmetric, times
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Indices, Matrix

# A block of so many numbers stays in cache.
_BLOCK = 2**17
# BLAS threads gain from blocks of so many rows, which are used if that is a small share of all.
_TALL = 4096
# Below this share of non-zeros, sparse products are quicker than dense ones.
_SPARSE_SHARE = 0.04
# Summing squares is quicker than QR from so many multiplications, or from so many rows.
_MUCH_WORK = 1e7
_MANY_ROWS = 2048
# A sum of squares keeps ten digits if its condition number is at most this, and no squared mean is
# more than this many times its variance.
_MAX_CONDITION = 1e6
_MAX_OFFSET = 100
# The origin is the median of so many rows, which is enough to pass over a few outliers.
ORIGIN_ROWS = 15


class Scatter(NamedTuple):
    """A mean and a covariance factor. The mean is origin + offset, which holds more digits."""

    origin: Array
    offset: Array
    factor: Array


class NotFiniteError(ArithmeticError):
    """The error for rows that hold NaN or infinity, or whose squares overflow."""


def scatter(X: Matrix, members: Indices, shares: Array | None) -> Scatter:
    """Summarise the rows ``X[members]``, whose weights ``shares`` add up to 1 (None: equal)."""
    m, n = len(members), X.shape[1]
    require_memory(
        4 * n * min(m, n),
        f"The covariance of {m:,} rows of {n:,} features",
        "Select or project the features first.",
    )
    sample = dense(X[members[:: math.ceil(m / ORIGIN_ROWS)]]).astype(float)
    rows = _ChosenRows(X, members, shares, origin=middle_values(sample))
    with np.errstate(all="ignore"):
        worth_squaring = m > n and (m * n * n > _MUCH_WORK or m > _MANY_ROWS)
        if worth_squaring and (found := _by_squares(rows)) is not None:
            return found
        return _by_rows(rows)


def middle_values(sample: Array) -> Array:
    """Each column's upper median.

    It is a value from the data itself, so subtracting it makes a constant column exactly zero.
    """
    return np.array(np.sort(sample, axis=0)[len(sample) // 2])


class _ChosenRows(NamedTuple):
    """The rows ``X[members]``, their weights, and the origin that they are measured from."""

    X: Matrix
    members: Indices
    shares: Array | None
    origin: Array

    def blocks(self, offset: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Each block of (row − origin − offset)·√weight, with those √weights. Equal ones are 1."""
        X = self.X
        m, n = len(self.members), X.shape[1]
        # A block fills the cache. It is taller where BLAS gains, but never a large share of X.
        height = max(_BLOCK // n, min(_TALL, m // 64), min(256, n, m // 8), 1)
        # take is the quicker way to gather rows, but it would first copy X in any other layout.
        in_rows = isinstance(X, np.ndarray) and X.flags.c_contiguous and X.flags.aligned
        for start in range(0, m, height):
            part = slice(start, start + height)
            chosen = X.take(self.members[part], 0) if in_rows else X[self.members[part]]
            block = np.ascontiguousarray(dense(chosen), dtype=float)
            block -= self.origin
            if offset is not None:
                block -= offset
            if self.shares is None:
                yield block, np.ones(len(block))
            else:
                roots = np.sqrt(self.shares[part] * m)
                block *= roots[:, None]
                yield block, roots


def _by_squares(rows: _ChosenRows) -> Scatter | None:
    """One pass that sums squares. None if that has lost too many digits."""
    m, n = len(rows.members), len(rows.origin)
    if sparse.issparse(rows.X) and rows.X.nnz < _SPARSE_SHARE * np.prod(rows.X.shape):
        squares, sums = _sparse_sums(rows)
    else:
        squares, sums = _dense_sums(rows)
    if not np.isfinite(squares.diagonal()).all():
        raise NotFiniteError
    offset = sums / m
    varying = np.flatnonzero(squares.diagonal())
    covariance = (symmetric(squares.T) - np.outer(offset, offset))[np.ix_(varying, varying)]
    if not varying.size or (offset[varying] ** 2 > _MAX_OFFSET * covariance.diagonal()).any():
        return None
    lower = cholesky(covariance, _MAX_CONDITION)
    if lower is None:
        return None
    factor = np.zeros((n, len(varying)))
    factor[varying] = lower
    return Scatter(rows.origin, offset, factor)


def _dense_sums(rows: _ChosenRows) -> tuple[Array, Array]:
    """The lower triangle of the rows' mean square, and their sum."""
    m, n = len(rows.members), len(rows.origin)
    squares, sums = np.zeros((n, n), order="F"), np.zeros(n)
    for block, roots in rows.blocks():
        squares = blas.dsyrk(1 / m, block.T, beta=1.0, c=squares, lower=1, overwrite_c=1)
        sums += times(block.T, roots)
    return squares, sums


def _sparse_sums(rows: _ChosenRows) -> tuple[Array, Array]:
    """What ``_dense_sums`` gives, in a time that grows with the number of non-zeros."""
    m, n = len(rows.members), len(rows.origin)
    squares, sums = np.zeros((n, n)), np.zeros(n)
    for start in range(0, m, _TALL):
        part = slice(start, start + _TALL)
        block = moved(rows.X[rows.members[part]].astype(float), -rows.origin)
        weights = np.ones(block.shape[0]) if rows.shares is None else m * rows.shares[part]
        squares += (block.T @ (sparse.diags_array(weights / m) @ block)).toarray()
        sums += block.T @ weights
    return np.tril(squares), sums


def moved(rows: Any, shift: Array) -> Any:
    """Sparse rows plus a vector that has few non-zeros."""
    if not shift.any():
        return rows
    return rows + sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array(shift[None])


def _by_rows(rows: _ChosenRows) -> Scatter:
    """Two passes that square nothing, so nearly dependent columns keep their small variance."""
    m, n = len(rows.members), len(rows.origin)
    offset = sum((times(block.T, roots) for block, roots in rows.blocks()), np.zeros(n)) / m
    root = np.zeros((min(m, n), n))
    done = 0
    for block, _ in rows.blocks(offset):
        if m > n:
            root = absorb(root, block)
        else:
            root[done : done + len(block)] = block
            done += len(block)
    root /= np.sqrt(m)
    if not np.isfinite(np.einsum("ij,ij->", root, root)):
        raise NotFiniteError
    return Scatter(rows.origin, offset, root.T)

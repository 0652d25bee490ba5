"""Kernel functions, and scores that are sums of them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import dense, product, times
from socp_margin._util.types import Array, Indices, Matrix, is_count, is_number
from socp_margin.data import inputs
from socp_margin.errors import InputError
from socp_margin.notes import Message, Setting

NAMES = ("linear", "rbf", "poly", "precomputed")
# A block of so many numbers stays in cache.
_BLOCK = 2**17
# Each block pays for a pass over the landmarks, so it has as many rows as they do, up to this many.
_TALL = 512


@dataclass(frozen=True)
class Kernel:
    """A kernel with all its parameters known. The arguments are those of scikit-learn's SVC."""

    kind: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @classmethod
    def resolve(
        cls, kind: Any, gamma: Any, degree: Any, coef0: Any, X: Matrix, weights: Array | None
    ) -> Self:
        """Check the user's arguments, and work out gamma from the rows if they ask for that."""
        kind = "poly" if kind == "polynomial" else kind
        if not callable(kind) and kind not in NAMES:
            raise InputError(
                f"Unknown kernel {kind!r}. Use one of {', '.join(NAMES)}, or a function k(X, Y)."
            )
        if gamma not in ("scale", "auto") and not (is_number(gamma) and 0 < gamma < math.inf):
            raise _wrong("gamma", "'scale', 'auto' or a positive number", gamma)
        if not is_count(degree):
            raise _wrong("degree", "a whole number from 1 up", degree)
        if not (is_number(coef0) and math.isfinite(coef0)):
            raise _wrong("coef0", "a finite number", coef0)
        if isinstance(gamma, str):
            variance = 1.0
            if gamma == "scale" and kind in ("rbf", "poly"):
                variance = _variance(X, weights)
            gamma = 1 / (X.shape[1] * (variance or 1.0))
        return cls(kind, float(gamma), int(degree), float(coef0))

    def between(self, X: Matrix, landmarks: Matrix, indices: Indices) -> Array:
        """k(row, landmark). A precomputed kernel has the landmarks' ``indices`` as its columns."""
        if self.kind == "precomputed":
            return np.asarray(dense(X[:, indices]), dtype=float)
        X = X.astype(float, copy=False)
        with np.errstate(over="ignore", invalid="ignore"):
            if callable(self.kind):
                values = self.kind(X, landmarks)
            elif self.kind == "rbf":
                values = _rbf(X, landmarks, self.gamma)
            elif self.kind == "poly":
                values = (self.gamma * _inner(X, landmarks) + self.coef0) ** self.degree
            else:
                values = _inner(X, landmarks)
        values = inputs.as_numbers(values, "The kernel matrix")
        if values.shape != (X.shape[0], len(indices)):
            raise InputError(
                f"The kernel returned shape {values.shape} for {X.shape[0]} and {len(indices)} "
                "rows. It must take two matrices of rows, and return a value for each pair."
            )
        inputs.require_finite(values, "The kernel matrix")
        return values

    def expand(self, X: Matrix, landmarks: Matrix, indices: Indices, coefficients: Array) -> Array:
        """Σᵢ coefficientsᵢ·k(row, landmarkᵢ), a block of rows at a time."""
        width = len(indices) + max(_width(X), _width(landmarks))
        parts = row_blocks(X.shape[0], width, least=min(len(indices), _TALL))
        return np.concatenate(
            [times(self.between(X[p], landmarks, indices), coefficients) for p in parts]
        )


def linear_scores(X: Matrix, w: Array) -> Array:
    """X @ w, in blocks, so that rows in single precision are not copied whole."""
    if sparse.issparse(X) and X.dtype == float:
        return np.asarray(X @ w)
    parts = row_blocks(X.shape[0], _width(X))
    return np.concatenate([X[part] @ w for part in parts])


def _wrong(name: str, allowed: str, value: object) -> InputError:
    template = "{name} must be {allowed}, not {value!r}."
    return InputError(Message(template, name=Setting(name), allowed=allowed, value=value))


def row_blocks(rows: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices of at least this many rows, each of which makes a block of bounded size."""
    height = max(_BLOCK // max(width, 1), least)
    return (slice(start, start + height) for start in range(0, rows, height))


def _width(X: Matrix) -> int:
    """The numbers stored for a typical row."""
    return int(math.ceil(X.nnz / X.shape[0]) if sparse.issparse(X) else X.shape[1])


def _inner(X: Matrix, Y: Matrix) -> Array:
    """XYᵀ in row order. scikit-learn's kernels would wake NumPy's BLAS beside SciPy's."""
    if sparse.issparse(X) or sparse.issparse(Y):
        return dense(X @ Y.T)
    return product(Y, X.T).T


def _rbf(X: Matrix, Y: Matrix, gamma: float) -> Array:
    # Distances come from inner products, which lose their digits far from the origin. So the
    # origin moves to the first landmark.
    if sparse.issparse(Y):
        origin = Y[[0]]
        # Only full columns are shifted, because shifting another would fill it in.
        has_zeros = np.bincount(Y.indices)[origin.indices] < Y.shape[0]
        origin.data[has_zeros] = 0
        origin.eliminate_zeros()
        X, Y = (M - origin[np.zeros(M.shape[0], int)] for M in (X, Y))
    else:
        X, Y = dense(X) - Y[0], Y - Y[0]
    values = _inner(X, Y)
    values *= 2
    values -= squared_lengths(X)[:, None]
    values -= squared_lengths(Y)
    np.minimum(values, 0.0, out=values)
    values *= gamma
    return np.asarray(np.exp(values, out=values))


def squared_lengths(X: Matrix) -> Array:
    """The squared length of each row."""
    return np.ravel(
        X.multiply(X).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
    )


def _variance(X: Matrix, weights: Array | None) -> float:
    """The variance of all entries together, as SVC takes it, with each row weighted."""
    blocks = (X[part].astype(float) for part in row_blocks(X.shape[0], _width(X)))
    means, within = np.hstack([_row_moments(block) for block in blocks])
    between = (means - np.average(means, weights=weights)) ** 2
    return float(np.average(within + between, weights=weights))


def _row_moments(X: Matrix) -> tuple[Array, Array]:
    """The mean and the variance of each row."""
    if not sparse.issparse(X):
        return X.mean(axis=1), X.var(axis=1)
    m, n = X.shape
    stored = np.diff(X.indptr)
    owners = np.repeat(np.arange(m), stored)
    means = np.bincount(owners, X.data, m) / n
    squares = np.bincount(owners, (X.data - means[owners]) ** 2, m) + (n - stored) * means**2
    return means, squares / n

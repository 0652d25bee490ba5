"""The covariance of sparse rows, held as the rows: it needs no n × n and no m × m matrix."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from socp_margin._util.caching import cached
from socp_margin._util.linalg import dense, dot, frozen, norm
from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.data.sparsity import DENSE_SHARE, MAX_DENSE_COLUMNS
from socp_margin.geometry.shapes import Shape
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.scatter import ORIGIN_ROWS, NotFiniteError, middle_values, moved, scatter

# A column whose variance is below this share of its mean square would lose digits unless shifted.
_NEARLY_CONSTANT = 0.01
# Merged rows give way to a dense root once they have more non-zeros than this multiple of n².
_LARGEST_STACK = 2
# The columns' inner products are formed about so many at a time, which bounds their memory.
_BLOCK = 2**23


def worth_keeping(X: Matrix) -> bool:
    """Whether these rows are sparse and wide enough to stand for their own covariance."""
    m, n = X.shape
    return bool(sparse.issparse(X) and n > MAX_DENSE_COLUMNS and X.nnz < DENSE_SHARE * m * n)


@dataclass(frozen=True, eq=False)
class SparseShape(Shape):
    """Σ = Σᵢ weightᵢ·(rowᵢ − mean)(rowᵢ − mean)ᵀ + ridge·I, as an operator.

    Its factor has a column for each row and then, if there is a ridge, one for each feature.
    The ``variances`` leave out the ridge.
    """

    rows: Any
    weights: Array
    mean: Array
    variances: Array
    ridge: float = 0.0

    @classmethod
    def of(cls, X: Matrix, members: Indices, shares: Array | None) -> tuple[Array, Self]:
        """An origin, and the rows ``X[members]`` as measured from it."""
        rows = X[members].astype(float, copy=False)
        origin = np.zeros(X.shape[1])
        weights = np.full(len(members), 1 / len(members)) if shares is None else shares
        found = cls.weighted(rows, weights)
        far = np.flatnonzero(found.variances < _NEARLY_CONSTANT * np.square(found.mean))
        if not far.size:
            return origin, found
        # Nearly every row has a value in such a column, so shifting it fills nothing in.
        heaviest = np.argsort(-weights, kind="stable")[:ORIGIN_ROWS]
        origin[far] = middle_values(dense(rows[heaviest][:, far]))
        return origin, cls.weighted(moved(rows, -origin), weights)

    @classmethod
    def weighted(cls, rows: Any, weights: Array) -> Self:
        """Rows whose weights add up to 1."""
        with np.errstate(all="ignore"):
            squares = sparse.csr_array(
                (np.square(rows.data), rows.indices, rows.indptr), rows.shape
            )
            mean, variances = rows.T @ weights, squares.T @ weights
        if not np.isfinite(variances).all():
            raise NotFiniteError
        return cls(rows, weights, mean, np.maximum(variances - np.square(mean), 0.0))

    @property
    def rank(self) -> int:  # type: ignore[override]
        return len(self.weights) + (len(self.mean) if self.ridge else 0)

    @cached
    def deviations(self) -> Array:
        return np.sqrt(self.variances + self.ridge)

    def scores(self, u: Array) -> Array:
        """How far each row lies from the mean along u."""
        return np.asarray(self.rows @ u - dot(self.mean, u))

    def project(self, u: Array) -> Array:
        own = np.sqrt(self.weights) * self.scores(u)
        return np.concatenate([own, math.sqrt(self.ridge) * u]) if self.ridge else own

    def point(self, a: Array) -> Array:
        m = len(self.weights)
        found = self._combination(np.sqrt(self.weights) * a[:m])
        return blas.daxpy(a[m:], found, a=math.sqrt(self.ridge)) if self.ridge else found

    def times(self, v: Array) -> Array:
        without_ridge = self._combination(self.weights * self.scores(v))
        return np.asarray(blas.daxpy(v, without_ridge, a=self.ridge))

    def absorbing(self, a: Array, residual: Array) -> Array:
        if not self.ridge:
            return a
        m = len(self.weights)
        return np.concatenate([a[:m], a[m:] + residual / math.sqrt(self.ridge)])

    @cached
    def _columns(self) -> Any:
        return self.rows.T

    def _combination(self, amounts: Array) -> Array:
        """Σᵢ amountᵢ·(rowᵢ − mean)."""
        return np.asarray(blas.daxpy(self.mean, self._columns @ amounts, a=-amounts.sum()))


class SparseCovariance(Covariance):
    """A covariance that keeps its sparse rows, and forms a dense root only if one is asked for."""

    _operator: SparseShape

    def __init__(self, operator: SparseShape) -> None:
        # The base class is frozen, and its constructor would ask for the root.
        vars(self).update(_operator=operator, ridge=operator.ridge)

    @property
    def operator(self) -> SparseShape:
        return self._operator

    def __reduce__(self) -> tuple[Any, ...]:
        # The copy that ``replace`` makes leaves the cached arrays out of the pickle.
        return type(self), (replace(self.operator),)

    def __repr__(self) -> str:
        return f"SparseCovariance({self.operator.rows!r})"

    @cached
    def root(self) -> Array:
        rows, weights = self.operator.rows, self.operator.weights
        total = float(weights.sum())
        if not total:
            return frozen(np.zeros((rows.shape[1], 1)))
        shares = None if weights.min() == weights.max() else weights / total
        root = scatter(rows, np.arange(len(weights)), shares).factor
        root *= math.sqrt(total)
        return Covariance.of(root).root

    @property
    def n_features(self) -> int:
        return len(self.operator.mean)

    @property
    def deviations(self) -> Array:
        return self.operator.deviations

    @property
    def rank(self) -> int:
        return len(self.operator.weights)

    @property
    def largest(self) -> float:
        return float(np.abs(self.operator.rows.data).max(initial=math.sqrt(self.ridge)))

    @property
    def size(self) -> float:
        return norm(np.sqrt(self.operator.variances))

    def seen_along(self, basis: Array) -> Array:
        return np.sqrt(self.operator.weights) * [self.operator.scores(u) for u in basis.T]

    def spread(self, w: Array) -> float:
        return norm(self.operator.project(w))

    def shrunk(self, amount: float, ridge: float) -> Covariance:
        own = self.operator
        kept = 1 - amount
        return SparseCovariance(
            replace(own, weights=kept * own.weights, variances=kept * own.variances, ridge=ridge)
        )

    def concentration(self) -> float:
        """From the columns' inner products, a block at a time: they are sparse, but many."""
        own = self.operator
        weighted = sparse.diags_array(np.sqrt(own.weights) / self.size) @ own.rows
        columns = weighted.T.tocsr()
        mean = own.mean / self.size
        # A column costs the non-zeros of all the rows that it is in. Cut at equal shares of that.
        work = np.cumsum(_ones(columns) @ np.diff(weighted.indptr).astype(float))
        cuts = np.unique(np.r_[0, np.searchsorted(work, np.arange(0, work[-1], _BLOCK)), len(work)])
        blocks = (columns[i:j] @ weighted for i, j in pairwise(cuts))
        squares = sum(norm(block.data) ** 2 for block in blocks)
        return squares - 2 * norm(weighted @ mean) ** 2 + norm(mean) ** 4


def stacked(
    first: SparseShape, second: SparseShape, share: float, shift: Array
) -> tuple[Array, SparseShape] | None:
    """Both sets of rows as ``SparseShape.of`` gives them, unless a dense root would be smaller.

    The second set has this ``share`` of the weight, and its origin is ``shift`` from the first's.
    """
    m, n = len(first.weights) + len(second.weights), len(shift)
    entries = first.rows.nnz + second.rows.nnz + np.count_nonzero(shift) * len(second.weights)
    if first.ridge or second.ridge or entries > _LARGEST_STACK * n * n:
        return None
    rows = sparse.vstack([first.rows, moved(second.rows, shift)], format="csr")
    weights = np.concatenate([(1 - share) * first.weights, share * second.weights])
    return SparseShape.of(rows, np.arange(m), weights)


def _ones(matrix: Any) -> Any:
    """The matrix with 1 in place of each stored entry."""
    return sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)

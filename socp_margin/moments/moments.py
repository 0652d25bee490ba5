"""The mean and covariance of one class."""

import math
from functools import cached_property, reduce
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import absorb, cholesky, frozen, gram, norm, row_norms, times
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Data, Indices, Matrix
from socp_margin.data import inputs
from socp_margin.data.partitions import is_dask, reduce_rows
from socp_margin.errors import InputError
from socp_margin.moments.factoring import factor_covariance, precision_of, symmetrised
from socp_margin.moments.scatter import NotFiniteError, scatter


class Moments:
    """The mean and covariance of one class. Instances do not change.

    Parameters
    ----------
    mean
        A vector of length n.
    covariance
        A positive semidefinite n × n matrix. It may be singular.
    count
        The number of rows behind these moments. Only ``merge`` needs it.
    """

    # The mean is _origin + _offset. Kept apart, they lose nothing when data lies far from zero.
    _origin: Array
    _offset: Array
    # Σ is _root·_rootᵀ + _ridge·I, so shrinking a wide class needs no n × n matrix.
    _root: Array
    _ridge = 0.0
    _count: float | None
    _columns: tuple[str, ...] | None = None

    def __init__(self, mean: Data, covariance: Data, *, count: float | None = None) -> None:
        origin = _as_mean(mean)
        n = len(origin)
        require_memory(
            5 * n * n,
            f"A dense covariance of {n:,} features",
            "Use Moments.from_factor or Moments.from_data, which need only n × rank numbers.",
        )
        given = inputs.as_numbers(covariance, "covariance")
        precision = precision_of(given)
        matrix = inputs.as_finite(given, "covariance", 2)
        if matrix.shape != (n, n):
            raise InputError(
                f"The mean has {n} entries, so the covariance must have shape ({n}, {n}), but it "
                f"has shape {matrix.shape}."
            )
        matrix = symmetrised(matrix, "The covariance", precision)
        self._fill(origin, np.zeros(n), factor_covariance(matrix, precision), _as_count(count))
        if self._root.shape[1] == n:
            self.__dict__["_covariance"] = frozen(np.ascontiguousarray(matrix))

    @classmethod
    def from_factor(cls, mean: Data, factor: Data, *, count: float | None = None) -> Self:
        """Moments with covariance ``factor @ factor.T``, for an n × r factor with any r."""
        origin, root = _as_mean(mean), inputs.as_finite(factor, "factor", 2)
        if len(root) != len(origin):
            raise InputError(
                f"The mean has {len(origin)} entries, so the factor needs {len(origin)} rows, but "
                f"it has shape {root.shape}. The covariance is factor @ factor.T."
            )
        return cls._of(origin, np.zeros_like(origin), root, _as_count(count))

    @classmethod
    def from_data(cls, X: Data, sample_weight: Data = None) -> Self:
        """The moments of the rows of X, with divisor m and not m − 1.

        X may be an array, nested lists, a sparse matrix, a data frame, or a Dask array or data
        frame. A row of weight 2 counts as two rows.
        """
        if is_dask(X):
            return cast(Self, reduce_rows(_of_chunk, _merged, X, sample_weight=sample_weight))
        rows = inputs.as_rows(X)
        weights = inputs.as_weights(sample_weight, rows.shape[0])
        return cls._of_rows(rows, np.arange(rows.shape[0]), weights, inputs.column_names(X))

    @property
    def count(self) -> float | None:
        """The number of rows, or their total weight, if it is known."""
        return self._count

    @property
    def mean(self) -> Array:
        """μ."""
        return self._origin + self._offset

    @property
    def covariance(self) -> Array:
        """Σ, as a dense read-only matrix that is formed when first needed."""
        return self._covariance

    @property
    def factor(self) -> Matrix:
        """An n × r matrix C with CCᵀ = Σ. It is sparse for a shrunk class of very many features."""
        return self._shrunk_factor if self._ridge else self._root

    def merge(self, other: "Moments") -> "Moments":
        """The moments that the rows behind both would give together."""
        if not isinstance(other, Moments):
            raise InputError(f"merge takes Moments, not {type(other).__name__}.")
        if len(other._origin) != len(self._origin):
            raise InputError(
                f"Cannot merge moments of {len(self._origin)} and {len(other._origin)} features."
            )
        if self._count is None or other._count is None:
            raise InputError(
                "Merging needs the number of rows on each side. Build the moments with from_data, "
                "or pass count=."
            )
        count = self._count + other._count
        mine, theirs = self._count / count, other._count / count
        step = other._minus(self)
        root = np.column_stack(
            [
                math.sqrt(mine) * self._root,
                math.sqrt(theirs) * other._root,
                math.sqrt(mine * theirs) * step,
            ]
        )
        merged = self._of(self._origin, self._offset + theirs * step, root, count)
        merged._ridge = mine * self._ridge + theirs * other._ridge
        merged._columns = self._shared_columns(other)
        return merged

    def __repr__(self) -> str:
        count = "" if self._count is None else f", count={self._count:g}"
        return f"Moments(features={len(self._origin)}{count})"

    @classmethod
    def _of(cls, origin: Array, offset: Array, root: Array, count: float | None) -> Self:
        """Moments that take ownership of these arrays, unchecked."""
        moments = cls.__new__(cls)
        moments._fill(origin, offset, root, count)
        return moments

    def _fill(self, origin: Array, offset: Array, root: Array, count: float | None) -> None:
        n, columns = root.shape
        if columns > n:
            root = absorb(np.zeros((n, n)), root.T).T
        self._origin, self._offset, self._count = origin, offset, count
        self._root = frozen(root if columns else np.zeros((n, 1)))

    @classmethod
    def _of_rows(
        cls, X: Matrix, members: Indices, weights: Array | None, names: tuple[str, ...] | None
    ) -> Self:
        """The moments of ``X[members]``, at least one of which has weight."""
        count, shares = float(len(members)), None
        if weights is not None:
            if not weights[members].all():
                inputs.require_finite(X, "X", names)  # the pass below will not see these rows
                members = members[weights[members] > 0]
            count = float(weights[members].sum())
            shares = weights[members] / count
        try:
            moments = cls._of(*scatter(X, members, shares), count)
        except NotFiniteError:
            inputs.require_finite(X, "X", names)
            raise InputError("X is so large that its squares overflow. Rescale it.") from None
        moments._columns = names
        return moments

    def _shared_columns(self, other: "Moments") -> tuple[str, ...] | None:
        """The names of the features, which must be the same where both have them."""
        if self._columns and other._columns and self._columns != other._columns:
            pairs = zip(self._columns, other._columns, strict=True)
            mine, theirs = next(pair for pair in pairs if pair[0] != pair[1])
            raise InputError(
                f"One side has the column {mine!r} where the other has {theirs!r}. Give both data "
                "frames the same columns in the same order."
            )
        return self._columns or other._columns

    def _minus(self, other: "Moments") -> Array:
        """The difference of the means."""
        return (self._origin - other._origin) + (self._offset - other._offset)

    def _spread(self, w: Array) -> float:
        """The standard deviation of wᵀx."""
        return math.hypot(norm(times(self._root.T, w)), math.sqrt(self._ridge) * norm(w))

    def _gram(self) -> Array:
        return self._covariance

    @cached_property
    def _deviations(self) -> Array:
        return np.hypot(row_norms(self._root), math.sqrt(self._ridge))

    @cached_property
    def _covariance(self) -> Array:
        n = len(self._origin)
        require_memory(2 * n * n, f"A dense covariance of {n:,} features", "Use .factor instead.")
        matrix = gram(self._root)
        matrix.flat[:: n + 1] += self._ridge
        return frozen(matrix)

    @cached_property
    def _shrunk_factor(self) -> Matrix:
        n, rank = self._root.shape
        if n > max(4096, 4 * rank):
            ridge = math.sqrt(self._ridge) * sparse.eye_array(n)
            return sparse.hstack([sparse.csc_array(self._root), ridge], format="csc")
        lower = cholesky(self._covariance, max_condition=1e8)
        if lower is None:
            lower = absorb(math.sqrt(self._ridge) * np.eye(n), self._root.T).T
        return frozen(lower)


def _of_chunk(X: Data, sample_weight: Data = None) -> Moments | None:
    weights = inputs.as_weights(sample_weight, X.shape[0], chunk=True)
    return Moments.from_data(X, weights) if weights is None or weights.any() else None


def _merged(*parts: Moments | None) -> Moments:
    return reduce(Moments.merge, filter(None, parts))


def _as_mean(mean: Data) -> Array:
    vector = inputs.as_finite(mean, "mean", 1)
    if not vector.size:
        raise InputError("The mean is empty. It needs an entry for each feature.")
    return vector


def _as_count(count: Any) -> float | None:
    if count is not None and not (inputs.is_number(count) and 0 < count < math.inf):
        raise InputError(f"count must be a positive number of rows, not {count!r}.")
    return None if count is None else float(count)

"""The mean and covariance of one class, as users give and see them.

``Moments`` checks its arguments and hides how ``Statistics`` holds them: a mean in two parts, and a
covariance that may be a root with a ridge, or sparse rows. Those can then change between releases.
"""

import math
from functools import reduce
from typing import Any, NoReturn, Self, TypeVar, cast

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Data, Matrix, is_number
from socp_margin.data import inputs
from socp_margin.data.partitions import is_dask, reduce_rows
from socp_margin.errors import InputError
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.factoring import factor_covariance, precision_of, symmetrised
from socp_margin.moments.statistics import Statistics

M = TypeVar("M", bound="Moments")


class Moments:
    """The mean and covariance of one class.

    They are all that a problem needs to know about the class. Give them as numbers, or estimate
    them from rows with ``Moments.from_data``. An instance never changes.

    Parameters
    ----------
    mean : array-like of shape (n_features,)
        The mean of each feature.
    covariance : array-like of shape (n_features, n_features)
        A symmetric, positive semidefinite matrix. It may be singular.
    count : float, optional
        The number of rows behind these moments. Only ``merge`` needs it.

    Raises
    ------
    InputError
        If the shapes disagree, a number is not finite, or the covariance is asymmetric or
        indefinite by more than rounding.

    See Also
    --------
    MarginProblem : Two classes and the error rates to meet.

    Examples
    --------
    >>> import socp_margin as sm
    >>> sm.Moments([3, 0], [[1, 0.5], [0.5, 2]])
    Moments(features=2)

    Estimate the moments of two batches of rows, and merge them:

    >>> monday = sm.Moments.from_data([[0], [2]])
    >>> tuesday = sm.Moments.from_data([[4], [6]])
    >>> both = monday.merge(tuesday)
    >>> print(both.count, both.mean.round(6), both.covariance.round(6))
    4.0 [3.] [[5.]]
    """

    _statistics: Statistics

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
        root = frozen(factor_covariance(matrix, precision))
        # A singular matrix is not kept, because its root leaves out the noise that it holds.
        kept = frozen(np.ascontiguousarray(matrix)) if root.shape[1] == n else None
        statistics = Statistics(origin, np.zeros(n), Covariance(root, given=kept), _as_count(count))
        object.__setattr__(self, "_statistics", statistics)

    @classmethod
    def from_factor(cls, mean: Data, factor: Data, *, count: float | None = None) -> Self:
        """Build the moments from a factor of the covariance.

        A factor with few columns describes a class of very many features, whose covariance matrix
        would not fit in memory.

        Parameters
        ----------
        mean : array-like of shape (n_features,)
            The mean of each feature.
        factor : array-like of shape (n_features, n_columns)
            Any matrix for which ``factor @ factor.T`` is the covariance.
        count : float, optional
            The number of rows behind these moments. Only ``merge`` needs it.

        Returns
        -------
        Moments
            The moments with this mean and covariance.

        Raises
        ------
        InputError
            If the shapes disagree, or a number is not finite.
        """
        origin = _as_mean(mean)
        root = inputs.as_finite(factor, "factor", 2)
        if len(root) != len(origin):
            raise InputError(
                f"The mean has {len(origin)} entries, so the factor needs {len(origin)} rows, but "
                f"it has shape {root.shape}. The covariance is factor @ factor.T."
            )
        statistics = Statistics(
            origin, np.zeros(len(origin)), Covariance.of(root), _as_count(count)
        )
        return as_moments(statistics, cls)

    @classmethod
    def from_data(cls, X: Data, sample_weight: Data = None) -> Self:
        """Estimate the moments from the rows of one class.

        The covariance divides by the number of rows, and not by one less.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows. A Dask array or data frame is reduced to moments on its workers.
        sample_weight : array-like of shape (n_rows,), optional
            A weight for each row. A row of weight 2 counts as two rows.

        Returns
        -------
        Moments
            The rows' mean, covariance and count.

        Raises
        ------
        InputError
            If ``X`` is not a table of finite numbers, a weight is negative, or no row has weight.
        """
        if is_dask(X):
            return cast(Self, reduce_rows(_of_chunk, _merged, X, sample_weight=sample_weight))
        rows = inputs.as_rows(X)
        weights = inputs.as_weights(sample_weight, rows.shape[0])
        members = np.arange(rows.shape[0])
        names = inputs.column_names(X)
        return as_moments(Statistics.of_rows(rows, members, weights, names), cls)

    @property
    def count(self) -> float | None:
        """The number of rows, or their total weight, if it is known."""
        return self._statistics.count

    @property
    def mean(self) -> Array:
        """The mean μ, as an array of shape (n_features,)."""
        return self._statistics.mean

    @property
    def covariance(self) -> Array:
        """The covariance Σ, as a read-only array of shape (n_features, n_features).

        It is formed when it is first read, and raises ``InputError`` if it would not fit in memory.
        """
        return self._statistics.covariance.matrix()

    @property
    def factor(self) -> Matrix:
        """A matrix C with CCᵀ = Σ, which has a row for each feature.

        It is a sparse matrix for a shrunk class of very many features, and otherwise an array.
        """
        return self._statistics.covariance.factor

    def merge(self, other: "Moments") -> "Moments":
        """Combine the moments of two sets of rows of the same class.

        Parameters
        ----------
        other : Moments
            The moments of further rows, with the same features.

        Returns
        -------
        Moments
            What ``from_data`` would give for all the rows together.

        Raises
        ------
        InputError
            If either side has no ``count``, or their features differ.
        """
        if not isinstance(other, Moments):
            raise InputError(f"merge takes Moments, not {type(other).__name__}.")
        return as_moments(self._statistics.merge(statistics_of(other)), Moments)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("Moments do not change. Build new ones.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("Moments do not change. Build new ones.")

    def __repr__(self) -> str:
        count = "" if self.count is None else f", count={self.count:g}"
        return f"Moments(features={len(self.mean)}{count})"


def as_moments(statistics: Statistics, kind: type[M]) -> M:
    """The statistics as users see them."""
    moments = kind.__new__(kind)
    object.__setattr__(moments, "_statistics", statistics)
    return moments


def statistics_of(moments: Moments) -> Statistics:
    """The statistics behind a user's moments."""
    return moments._statistics  # noqa: SLF001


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
    if count is not None and not (is_number(count) and 0 < count < math.inf):
        raise InputError(f"count must be a positive number of rows, not {count!r}.")
    return None if count is None else float(count)

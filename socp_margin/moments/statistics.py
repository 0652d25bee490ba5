"""The sufficient statistics of one class, as the library computes with them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from socp_margin._util.memory import fits
from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.data import inputs
from socp_margin.errors import InputError
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.scatter import NotFiniteError, scatter
from socp_margin.moments.sparse_rows import SparseCovariance, SparseShape, stacked, worth_keeping

# A dense solve holds up to this many square matrices at once, counting factors and work space.
MATRICES_IN_A_SOLVE = 14


@dataclass(frozen=True, eq=False)
class Statistics:
    """The mean, covariance and row count of one class. ``Moments`` is their public face.

    The mean is origin + offset. Kept apart, they lose nothing when data lies far from zero.
    ``from_sparse`` says that the rows were wide and sparse, even if they are no longer kept.
    """

    origin: Array
    offset: Array
    covariance: Covariance
    count: float | None = None
    columns: tuple[str, ...] | None = None
    from_sparse: bool = False

    @classmethod
    def of_rows(
        cls, X: Matrix, members: Indices, weights: Array | None, names: tuple[str, ...] | None
    ) -> Self:
        """The statistics of ``X[members]``, at least one of which has weight."""
        count = float(len(members))
        shares = None
        if weights is not None:
            if not weights[members].all():
                # The pass below skips rows of no weight, so it would miss a NaN in them.
                inputs.require_finite(X, "X", names)
                members = members[weights[members] > 0]
            count = float(weights[members].sum())
            shares = weights[members] / count
        try:
            if worth_keeping(X):
                origin, rows = SparseShape.of(X, members, shares)
                return cls(
                    origin, rows.mean, SparseCovariance(rows), count, names, from_sparse=True
                )
            origin, offset, root = scatter(X, members, shares)
        except NotFiniteError:
            inputs.require_finite(X, "X", names)
            raise InputError("X is so large that its squares overflow. Rescale it.") from None
        return cls(origin, offset, Covariance.of(root), count, names)

    @property
    def mean(self) -> Array:
        """μ."""
        return self.origin + self.offset

    def minus(self, other: "Statistics") -> Array:
        """The difference of the means."""
        return (self.origin - other.origin) + (self.offset - other.offset)

    def rescaled(self, shift: Array, unit: Array) -> "Statistics":
        """The statistics of (x − shift)/unit, for a class that is not shrunk."""
        covariance = Covariance.of(self.covariance.root / unit[:, None])
        return Statistics((self.origin - shift) / unit, self.offset / unit, covariance, self.count)

    def merge(self, other: "Statistics") -> "Statistics":
        """The statistics that the rows behind both would give together."""
        if len(other.origin) != len(self.origin):
            raise InputError(
                f"Cannot merge moments of {len(self.origin)} and {len(other.origin)} features."
            )
        if self.count is None or other.count is None:
            raise InputError(
                "Merging needs the number of rows on each side. Build the moments with from_data, "
                "or pass count=."
            )
        count = self.count + other.count
        mine, theirs = self.count / count, other.count / count
        columns = self.shared_columns(other)
        from_sparse = self.from_sparse and other.from_sparse
        first, second = self.covariance, other.covariance
        if isinstance(first, SparseCovariance) and isinstance(second, SparseCovariance):
            shift = other.origin - self.origin
            if both := stacked(first.operator, second.operator, theirs, shift):
                origin, rows = both
                return Statistics(
                    self.origin + origin,
                    rows.mean,
                    SparseCovariance(rows),
                    count,
                    columns,
                    from_sparse=True,
                )
        # The merged covariance is the average of the two, plus that of their means.
        step = other.minus(self)
        root = np.column_stack(
            [
                math.sqrt(mine) * self.covariance.root,
                math.sqrt(theirs) * other.covariance.root,
                math.sqrt(mine * theirs) * step,
            ]
        )
        ridge = mine * self.covariance.ridge + theirs * other.covariance.ridge
        offset = self.offset + theirs * step
        covariance = Covariance.of(root, ridge)
        return Statistics(self.origin, offset, covariance, count, columns, from_sparse)

    def shared_columns(self, other: "Statistics") -> tuple[str, ...] | None:
        """The names of the features, which must be the same where both have them."""
        if self.columns and other.columns and self.columns != other.columns:
            pairs = zip(self.columns, other.columns, strict=True)
            mine, theirs = next(pair for pair in pairs if pair[0] != pair[1])
            raise InputError(
                f"One side has the column {mine!r} where the other has {theirs!r}. Give both data "
                "frames the same columns in the same order."
            )
        return self.columns or other.columns


def fit_densely(parts: Collection[Statistics]) -> bool:
    """Whether there is memory to solve with dense matrices, in the smaller of n and the rank."""
    n = len(next(iter(parts)).origin)
    rank = sum(part.covariance.rank for part in parts)
    return fits(MATRICES_IN_A_SOLVE * min(n, rank) ** 2)

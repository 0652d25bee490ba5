"""What the geometry asks of a covariance Σ = CCᵀ, and the usual answer: a dense C."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas

from socp_margin._util.caching import cached
from socp_margin._util.linalg import frozen, gram, is_lower, rough_gram, row_norms, times
from socp_margin._util.types import Array

# Below this many dimensions Σ will be formed anyway, so its diagonal gives the deviations for free.
_SMALL = 64
# From this many, triangular products save more than it costs to see whether a factor is triangular.
_LARGE = 400


class Shape(ABC):
    """A covariance, known by its products with vectors. C has ``rank`` columns."""

    rank: int

    @property
    @abstractmethod
    def deviations(self) -> Array:
        """The square root of Σ's diagonal."""

    @abstractmethod
    def project(self, u: Array) -> Array:
        """Cᵀu."""

    @abstractmethod
    def point(self, a: Array) -> Array:
        """C·a."""

    def times(self, v: Array) -> Array:
        """Σv."""
        return self.point(self.project(v))

    def absorbing(self, a: Array, residual: Array) -> Array:
        """Ball coordinates for the point C·a + residual, or a itself if they are hard to find.

        They are easy to find for a shape with a ridge, whose factor has an identity block.
        """
        return a


class Factored(Shape):
    """A covariance with a dense factor. Unless Σ is ``known``, it is formed on demand."""

    def __init__(self, factor: Array, known: Array | None = None) -> None:
        self.factor = factor
        self.rank = factor.shape[1]
        self._gram = known
        self._triangular = self.rank >= _LARGE and len(factor) == self.rank and is_lower(factor)

    @cached
    def deviations(self) -> Array:
        if self._gram is None and len(self.factor) >= _SMALL:
            return row_norms(self.factor)
        return np.sqrt(self.gram().diagonal())

    def gram(self) -> Array:
        """Σ, read-only."""
        if self._gram is None:
            self._gram = frozen(gram(self.factor))
        return self._gram

    @cached
    def rough_gram(self) -> Array:
        """The lower triangle of Σ in single precision and column order, to steer an iteration."""
        if self._gram is None:
            return rough_gram(self.factor, triangular=self._triangular)
        with np.errstate(over="ignore"):
            return np.asarray(self._gram.astype(np.float32).T)

    def project(self, u: Array) -> Array:
        if self._triangular:
            return self._triangle_times(u, transposed=1)
        return times(self.factor.T, u)

    def point(self, a: Array) -> Array:
        if self._triangular:
            return self._triangle_times(a, transposed=0)
        return times(self.factor, a)

    def times(self, v: Array) -> Array:
        if self._gram is None:
            return super().times(v)
        return np.asarray(blas.dsymv(1.0, self._gram.T, v))

    def _triangle_times(self, v: Array, transposed: int) -> Array:
        if self.factor.flags.f_contiguous:
            return np.asarray(blas.dtrmv(self.factor, v, lower=1, trans=transposed))
        return np.asarray(blas.dtrmv(self.factor.T, v, trans=1 - transposed))

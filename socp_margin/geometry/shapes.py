"""What the geometry asks of a covariance Σ = CCᵀ, and the usual answer: a dense C."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas

from socp_margin._util.caching import cached
from socp_margin._util.linalg import frozen, gram, is_lower, rough_gram, row_norms, times
from socp_margin._util.types import Array

_SMALL = 64  # dimensions, below which Σ is formed at once
_LARGE = 400  # from which it pays to see whether a factor is triangular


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
        """Coordinates near a whose point is ``residual`` further on, or a if there are none."""
        return a


class Factored(Shape):
    """A covariance with a dense factor. Σ is formed only if it is asked for, and not ``known``."""

    def __init__(self, factor: Array, known: Array | None = None) -> None:
        self.factor, self.rank, self._gram = factor, factor.shape[1], known
        self._triangular = len(factor) == self.rank >= _LARGE and is_lower(factor)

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
        return self._triangle_times(u, 1) if self._triangular else times(self.factor.T, u)

    def point(self, a: Array) -> Array:
        return self._triangle_times(a, 0) if self._triangular else times(self.factor, a)

    def times(self, v: Array) -> Array:
        if self._gram is None:
            return super().times(v)
        return np.asarray(blas.dsymv(1.0, self._gram.T, v))

    def _triangle_times(self, v: Array, transposed: int) -> Array:
        if self.factor.flags.f_contiguous:
            return np.asarray(blas.dtrmv(self.factor, v, lower=1, trans=transposed))
        return np.asarray(blas.dtrmv(self.factor.T, v, trans=1 - transposed))

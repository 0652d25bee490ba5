"""The subspace that holds w when the features far outnumber the rows.

The best w lies in the span of the means' difference and the covariances' roots. Solving there forms
no n × n matrix.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from socp_margin._util.types import Array, Indices
from socp_margin.geometry.bounds import TOUCHING
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.statistics import Statistics

# The change of basis pays only if the whole space has this many times the span's dimensions.
_LEAST_REDUCTION = 1.2
# LAPACK's blocked routines want work space for this many columns at a time.
_BLOCK = 64


@dataclass(frozen=True, eq=False)
class Span:
    """An orthonormal basis, held as Householder reflectors, and the classes' moments in it."""

    positive: Statistics
    negative: Statistics
    reflectors: Array
    scalars: Array
    order: Indices  # the features, largest first
    noise: Indices  # the coordinates that hold only rounding

    @classmethod
    def of(cls, d: Array, positive: Statistics, negative: Statistics) -> Self | None:
        """The span, or None if it is not much smaller than the whole space."""
        # The k vectors are d, the positive root's columns, and from ``split`` the negative's.
        split = 1 + positive.covariance.root.shape[1]
        k = split + negative.covariance.root.shape[1]
        if _LEAST_REDUCTION * k >= len(d):
            return None
        # With the largest features first and the columns pivoted, each feature keeps its own
        # digits however small its units are.
        sizes = np.abs(d) + positive.covariance.deviations + negative.covariance.deviations
        order = np.argsort(-sizes)
        stack = np.empty((len(d), k), order="F")
        place = np.argsort(order)
        stack[place, 0] = d
        stack[place, 1:split] = positive.covariance.root
        stack[place, split:] = negative.covariance.root
        work = 2 * k + (k + 1) * _BLOCK
        reflectors, pivots, scalars, _, _ = lapack.dgeqp3(stack, lwork=work, overwrite_a=1)
        inside = np.empty((k, k))
        inside[:, pivots - 1] = np.triu(reflectors[:k])
        # A row of rounding noise is a direction that the data does not have. Left in, it would
        # count as a feature in small units, and might separate the classes.
        remaining = np.sqrt(np.cumsum(sizes[order[::-1]] ** 2))[::-1][:k]
        noise = np.flatnonzero(np.abs(reflectors.diagonal()) <= 0.1 * TOUCHING * remaining)
        inside[noise] = 0.0
        # In the span, the negative mean is the origin.
        zero = np.zeros(k)
        spread1 = Covariance.of(inside[:, 1:split].copy(), positive.covariance.ridge)
        spread2 = Covariance.of(inside[:, split:].copy(), negative.covariance.ridge)
        first = Statistics(inside[:, 0].copy(), zero, spread1, positive.count)
        second = Statistics(zero, zero, spread2, negative.count)
        return cls(first, second, reflectors, scalars, order, noise)

    def restrict(self, vectors: Array) -> Array:
        """A vector of the span, or the columns of a matrix, in the span's coordinates."""
        columns = vectors[self.order].reshape(len(self.order), -1)
        work = _BLOCK * (columns.shape[1] + _BLOCK + 1)
        inside = lapack.dormqr("L", "T", self.reflectors, self.scalars, columns, work)[0]
        inside[self.noise] = 0.0
        return np.array(inside[: len(self.scalars)].reshape(-1, *vectors.shape[1:]))

    def covariance(self, part: Covariance) -> Covariance:
        """The covariance of a subgroup, in the span's coordinates."""
        return Covariance.of(self.restrict(part.root), part.ridge)

    def lift(self, vector: Array) -> Array:
        """A vector of the span, in the user's coordinates."""
        padded = np.zeros((len(self.order), 1), order="F")
        padded[: len(vector), 0] = vector
        ordered = lapack.dormqr("L", "N", self.reflectors, self.scalars, padded, 1)[0]
        lifted = np.empty(len(self.order))
        lifted[self.order] = ordered[:, 0]
        return lifted

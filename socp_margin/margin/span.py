"""With few rows, w lies in the span of d, C₁ and C₂: solve there, and form no n × n matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from socp_margin._util.types import Array, Indices
from socp_margin.geometry.ellipsoids import TOUCHING
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.statistics import Statistics


@dataclass(frozen=True, eq=False)
class Span:
    """An orthonormal basis, held as Householder reflectors, and the classes' moments in it."""

    positive: Statistics
    negative: Statistics
    reflectors: Array
    scalars: Array
    order: Indices
    noise: Indices  # the coordinates that hold only rounding

    @classmethod
    def of(cls, d: Array, positive: Statistics, negative: Statistics) -> Self | None:
        """The span, or None if it is not much smaller than the whole space."""
        split = 1 + positive.covariance.root.shape[1]
        k = split + negative.covariance.root.shape[1]
        if 1.2 * k >= len(d):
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
        reflectors, pivots, scalars, _, _ = lapack.dgeqp3(stack, lwork=66 * k + 64, overwrite_a=1)
        inside = np.empty((k, k))
        inside[:, pivots - 1] = np.triu(reflectors[:k])
        # A row of rounding noise is a direction that the data does not have. Left in, it would
        # count as a feature in small units, and might separate the classes.
        remaining = np.sqrt(np.cumsum(sizes[order[::-1]] ** 2))[::-1][:k]
        noise = np.flatnonzero(np.abs(reflectors.diagonal()) <= 0.1 * TOUCHING * remaining)
        inside[noise] = 0.0
        zero = np.zeros(k)
        spread1 = Covariance.of(inside[:, 1:split].copy(), positive.covariance.ridge)
        spread2 = Covariance.of(inside[:, split:].copy(), negative.covariance.ridge)
        first = Statistics(inside[:, 0].copy(), zero, spread1, positive.count)
        second = Statistics(zero, zero, spread2, negative.count)
        return cls(first, second, reflectors, scalars, order, noise)

    def restrict(self, vectors: Array) -> Array:
        """A vector of the span, or the columns of a matrix, in the span's coordinates."""
        columns = vectors[self.order].reshape(len(self.order), -1)
        work = 64 * columns.shape[1] + 4160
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
        lifted = np.empty(len(self.order))
        lifted[self.order] = lapack.dormqr("L", "N", self.reflectors, self.scalars, padded, 1)[0][
            :, 0
        ]
        return lifted

"""A covariance whose features can be taken a few at a time."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.caching import cached
from socp_margin._util.linalg import dense, dot, gram, times
from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.geometry.shapes import Shape

# Once a selection holds this share of the features, larger ones are likely to follow. All the
# products are then formed once, unless they would take more room than a few roots.
_LARGE_SHARE = 0.3
_WIDEST = 3


class ShapeByColumns(Shape):
    """Σ = RRᵀ + ridge·I, with the factor [R, √ridge·I]. The root R has a row for each feature.

    R is ``matrix``, less the outer product of the two ``centring`` vectors if it is sparse.
    ``known`` is RRᵀ, if that is at hand.
    """

    def __init__(
        self,
        matrix: Matrix,
        ridge: float,
        deviations: Array,
        centring: tuple[Array, Array] | None = None,
        known: Array | None = None,
    ) -> None:
        self.matrix: Any = matrix
        self.ridge = ridge
        self.width = int(matrix.shape[1])
        self.rank = self.width + (len(deviations) if ridge else 0)
        self.is_sparse = centring is not None
        self._deviations = deviations
        self._centring = centring
        self._known = known
        self._source: tuple[ShapeByColumns, Indices] | None = None

    @property
    def deviations(self) -> Array:
        return self._deviations

    def take(self, features: Indices, signs: Array | None = None) -> "ShapeByColumns":
        """The covariance of these features, each multiplied by its sign if ``signs`` are given."""
        matrix, centring = self.matrix[features], self._centring
        if centring is not None:
            centring = (1.0 if signs is None else signs) * centring[0][features], centring[1]
        if signs is not None:
            matrix = sparse.diags_array(signs) @ matrix if centring else signs[:, None] * matrix
        taken = ShapeByColumns(matrix, self.ridge, self.deviations[features], centring)
        n = len(self.deviations)
        worth_sharing = _LARGE_SHARE * n <= len(features) and n <= _WIDEST * self.width
        if signs is None and (self._known is not None or (worth_sharing and not centring)):
            taken._source = self, features
        return taken

    def scores(self, u: Array) -> Array:
        """Rᵀu."""
        if self._centring is None:
            return times(self.matrix.T, u)
        mean, shares = self._centring
        return np.asarray(self._transposed @ u - dot(mean, u) * shares)

    def combination(self, a: Array) -> Array:
        """R·a."""
        if self._centring is None:
            return times(self.matrix, a)
        mean, shares = self._centring
        return np.asarray(self.matrix @ a - dot(shares, a) * mean)

    def project(self, u: Array) -> Array:
        own = self.scores(u)
        return np.concatenate([own, math.sqrt(self.ridge) * u]) if self.ridge else own

    def point(self, a: Array) -> Array:
        own = self.combination(a[: self.width])
        return own + math.sqrt(self.ridge) * a[self.width :] if self.ridge else own

    @cached
    def square(self) -> Array:
        """RRᵀ."""
        if self._known is not None:
            return self._known
        if self._source is not None:
            whole, features = self._source
            return whole.square.take(features, axis=0).take(features, axis=1)
        if self._centring is None:
            return gram(self.matrix)
        mean, shares = self._centring
        return dense(self.matrix @ self._transposed) - np.outer(dot(shares, shares) * mean, mean)

    def parts(self) -> tuple[Matrix, Array]:
        """M and m with RRᵀ = MMᵀ − mmᵀ, where M is as sparse as the rows are."""
        if self._centring is None:
            return self.matrix, np.zeros(len(self.deviations))
        mean, shares = self._centring
        return self.matrix, math.sqrt(dot(shares, shares)) * mean

    @cached
    def _transposed(self) -> Any:
        return self.matrix.T

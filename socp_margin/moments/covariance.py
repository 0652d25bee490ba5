"""A covariance, held as a factor."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy import sparse

from socp_margin._util.caching import cached
from socp_margin._util.linalg import absorb, cholesky, dense, frozen, gram, norm, row_norms, times
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Matrix
from socp_margin.geometry.shapes import Factored, Shape

# A shrunk class gets a sparse factor [root, √ridge·I] if it has more features than this, and this
# many times more than its rank. An n × n factor would then be far larger than the data.
_MAX_DENSE_FEATURES = 4096
_WIDE_RATIO = 4
# Beyond this condition number, forming Σ loses half the digits, so the factor is made by QR.
_MAX_CONDITION = 1e8


@dataclass(frozen=True, eq=False)
class Covariance:
    """The matrix Σ = root·rootᵀ + ridge·I. In this form, a wide class needs no n × n array.

    ``given`` is Σ itself, where the root was computed from it.
    """

    root: Array
    ridge: float = 0.0
    given: Array | None = None

    @classmethod
    def of(cls, root: Array, ridge: float = 0.0) -> Self:
        """The covariance with this root, which is frozen, or replaced by one of 1 to n columns."""
        n, columns = root.shape
        if columns > n:
            root = absorb(np.zeros((n, n)), root.T).T
        return cls(frozen(root if columns else np.zeros((n, 1))), ridge)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # NumPy makes the arrays of a pickle or a copy writeable.
        for value in state.values():
            if isinstance(value, np.ndarray):
                frozen(value)
        vars(self).update(state)

    @property
    def n_features(self) -> int:
        return len(self.root)

    @property
    def rank(self) -> int:
        """A bound on the root's rank."""
        return int(self.root.shape[1])

    @property
    def largest(self) -> float:
        """The size of the data, found without squaring it."""
        return max(float(np.abs(self.root).max()), math.sqrt(self.ridge))

    @property
    def size(self) -> float:
        """The square root of the trace, without the ridge."""
        return norm(self.root.ravel("K"))

    def concentration(self) -> float:
        """tr Σ² / (tr Σ)², without the ridge. It is the inverse of the effective rank."""
        return norm(gram(self.root.T / self.size).ravel()) ** 2

    def shrunk(self, amount: float, ridge: float) -> "Covariance":
        """(1 − amount)·Σ + ridge·I, for a Σ that has no ridge yet."""
        return Covariance.of(math.sqrt(1 - amount) * self.root, ridge)

    def divided(self, unit: float) -> "Covariance":
        """The covariance of x/unit."""
        return Covariance.of(self.root / unit, self.ridge / unit / unit)

    @property
    def operator(self) -> Shape:
        """Σ for products, in whichever form is at hand."""
        return self.shape

    def seen_along(self, basis: Array) -> Array:
        """A root of the covariance of basisᵀx, without the ridge."""
        return basis.T @ self.root

    def spread(self, w: Array) -> float:
        """The standard deviation of wᵀx."""
        return math.hypot(norm(times(self.root.T, w)), math.sqrt(self.ridge) * norm(w))

    @cached
    def deviations(self) -> Array:
        """The standard deviation of each feature."""
        return np.hypot(row_norms(self.root), math.sqrt(self.ridge))

    def matrix(self) -> Array:
        """Σ as a read-only array, which is formed once, when first needed."""
        if self.given is not None:
            return self.given
        n = self.n_features
        require_memory(2 * n * n, f"A dense covariance of {n:,} features", "Use .factor instead.")
        return self._ridged if self.ridge else self.shape.gram()

    @cached
    def shape(self) -> Factored:
        """Σ for the geometry."""
        if self.ridge:
            return Factored(dense(self.factor), self.matrix())
        return Factored(self.root, self.given)

    @cached
    def factor(self) -> Matrix:
        """C with CCᵀ = Σ. It is sparse for a shrunk class of very many features."""
        if not self.ridge:
            return self.root
        n, rank = self.root.shape
        if n > max(_MAX_DENSE_FEATURES, _WIDE_RATIO * rank):
            ridge = math.sqrt(self.ridge) * sparse.eye_array(n)
            factor = sparse.hstack([sparse.csc_array(self.root), ridge], format="csc")
            frozen(factor.data)
            return factor
        lower = cholesky(self.matrix(), _MAX_CONDITION)
        if lower is None:
            lower = absorb(math.sqrt(self.ridge) * np.eye(n), self.root.T).T
        return frozen(lower)

    @cached
    def _ridged(self) -> Array:
        matrix = gram(self.root)
        matrix.flat[:: len(matrix) + 1] += self.ridge
        return frozen(matrix)

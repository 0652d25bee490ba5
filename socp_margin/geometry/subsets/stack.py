"""Many small subsets at once, as a stack of linear systems."""

import numpy as np

from socp_margin._util.linalg import EPS
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.geometry.subsets.columns import LEAST_SPREAD, RIDGE, ColumnGroups, beyond_rounding

# The error of a product with Σ, as a share of the terms that it is summed from.
_ROUNDING = 16 * EPS


class Stack:
    """Subsets with equally many features. Arrays run over classes, subsets and then features."""

    def __init__(self, columns: ColumnGroups, features: Indices) -> None:
        self.features = features
        self.d = columns.pair.d[features]
        self._columns = columns
        entries = features[:, :, None] * len(columns.owners) + features[:, None, :]
        self._grams = columns.grams.reshape(2, -1).take(entries, axis=1)

    def keep(self, kept: Mask) -> None:
        """Forget the other subsets."""
        self.features, self.d, self._grams = self.features[kept], self.d[kept], self._grams[:, kept]

    def solve(self, weights: Array, ridge: Array | float = 0.0) -> Array:
        """y = (ridge·I + c₁Σ₁ + c₂Σ₂)⁻¹d for each subset, with c its ``weights``."""
        matrices = np.einsum("cs,csij->sij", weights, self._grams, order="C")
        diagonals = np.einsum("sii->si", matrices)
        diagonals += RIDGE * (diagonals + self._columns.sizes[self.features] ** 2) + ridge
        return np.asarray(np.linalg.solve(matrices, self.d[:, :, None])[:, :, 0], dtype=float)

    def measure(self, y: Array) -> tuple[Array, Array]:
        """For each class, Σy and the spread √(yᵀΣy)."""
        images = np.einsum("csij,sj->csi", self._grams, y)
        return images, np.sqrt(np.abs(np.einsum("csi,si->cs", images, y)))

    def normalised(self, y: Array, spreads: Array) -> tuple[Array, Array]:
        """‖y‖ and the spreads, where y is scaled to yᵀd = 1. None of them is zero."""
        along = np.einsum("si,si->s", y, self.d)
        along[along <= 0] = np.inf  # The means are the same in this subset.
        lengths = np.sqrt(np.einsum("si,si->s", y, y)) / along
        return np.where(lengths > 0, lengths, 1.0), np.maximum(spreads / along, LEAST_SPREAD)

    def squares(self, y: Array, weights: Array, measured: tuple[Array, Array]) -> Array:
        """‖r‖² in each subset, for the points cΣy, which are first pulled into their ellipsoids.

        Σ has fewer digits than its factor where y is nearly in its null space. So the most that
        rounding can do is counted against the bound.
        """
        images, spreads = measured
        deviations = self._columns.deviations[:, self.features]
        terms = np.einsum("csi,si->cs", deviations, np.abs(y))
        spreads = np.sqrt(spreads**2 + _ROUNDING * terms**2)
        most = self._columns.kappas[:, None] / np.where(spreads > 0, spreads, np.inf)
        weights = np.minimum(np.abs(weights), most)
        r = self.d - np.einsum("cs,csi->si", weights, images)
        apart = self._columns.apart(r, self.features)
        apart += np.einsum("cs,csi->si", _ROUNDING * weights * terms, deviations)
        apart = beyond_rounding(apart, self._columns.pair.scale[self.features])
        return np.asarray(np.einsum("si,si->s", apart, apart))

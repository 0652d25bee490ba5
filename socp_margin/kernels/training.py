"""Measure a kernel classifier on its training rows, through the function that predicts.

The program is solved in factored features, but rows are scored by Σ sᵢ·k(x, landmarkᵢ). Where the
kernel matrix is nearly singular, the sᵢ are huge and cancel, and the two can differ entirely.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.linalg import EPS, row_norms
from socp_margin._util.types import Array, Matrix
from socp_margin.data.groups import Groups
from socp_margin.kernels.features import FeatureMap
from socp_margin.moments.summary import parts_of


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows of a kernel problem, and the map that scores them."""

    features: FeatureMap
    X: Matrix
    labels: NDArray[Any]
    weights: Array | None
    subgroups: Groups | None = None

    def copied(self) -> Self:
        """The same, safe from later changes to the user's arrays."""
        return replace(self, X=self.X.copy(), labels=self.labels.copy())

    def measure(self, w: Array) -> dict[Any, tuple[float, float]]:
        """The mean and the standard deviation of the scores, under the keys of a ``Summary``."""
        scores = self.features.scores(self.X, w)
        found = {}
        for key, members in parts_of(self.labels, self.subgroups):
            weights = None if self.weights is None else self.weights[members]
            if weights is None or weights.any():
                mean = float(np.average(scores[members], weights=weights))
                variance = np.average((scores[members] - mean) ** 2, weights=weights)
                found[key] = mean, math.sqrt(variance)
        return found

    def rounding(self, w: Array) -> float:
        """How far a score can move when its terms are summed in another order or batch."""
        lengths = row_norms(self.features.lower)
        return float(EPS * lengths.max() * (np.abs(self.features.coefficients(w)) @ lengths))

"""Split a score among the features, by integrating its gradient along the line from an origin.

A feature's part is its step from the origin times the mean of its partial derivative on the way.
The parts add up to the change in the score. Every integral here has a closed form.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import erf

from socp_margin._util.linalg import dense, dot, product
from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.kernels.functions import Kernel, row_blocks, squared_lengths

# Each block pays for a pass over the landmarks, so even wide rows are taken so many at a time.
_FEWEST_ROWS = 8


@dataclass(frozen=True, eq=False)
class LinearScore:
    """The score wᵀx."""

    w: Array
    origin: Array

    @property
    def at_origin(self) -> float:
        return dot(self.w, self.origin)

    def parts(self, X: Matrix) -> Matrix:
        """Each feature's part of each row's score. Sparse rows need the origin to be zero."""
        if sparse.issparse(X):
            return X @ sparse.diags_array(self.w)
        return (X - self.origin) * self.w


@dataclass(frozen=True, eq=False)
class KernelScore:
    """The score Σᵢ coefficientsᵢ·k(x, landmarkᵢ), for an rbf or a polynomial kernel."""

    kernel: Kernel
    landmarks: Matrix
    coefficients: Array
    origin: Array

    @property
    def at_origin(self) -> float:
        indices: Indices = np.arange(len(self.coefficients))
        row = self.origin[None]
        row = sparse.csr_array(row) if sparse.issparse(self.landmarks) else row
        return float(self.kernel.expand(row, self.landmarks, indices, self.coefficients)[0])

    def parts(self, X: Matrix) -> Matrix:
        """Each feature's part of each row's score. Sparse rows need the origin to be zero."""
        if self.kernel.kind == "rbf":
            integrate = self._rbf
            landmarks = dense(self.landmarks) - self.origin if self.origin.any() else self.landmarks
        else:
            integrate, landmarks = self._poly, self.landmarks
        found = []
        for block in row_blocks(X.shape[0], sum(landmarks.shape), least=_FEWEST_ROWS):
            parts = integrate(dense(X[block]) - self.origin, landmarks)
            found.append(sparse.csr_array(parts) if sparse.issparse(X) else parts)
        return sparse.vstack(found, format="csr") if sparse.issparse(X) else np.vstack(found)

    def _rbf(self, steps: Array, landmarks: Matrix) -> Array:
        """The parts for rows and landmarks that are both measured from the origin.

        Along a line, each kernel is a bell curve. Its slope along the line integrates to the
        difference between the ends, and its slope across the line to an error function. The second
        is at right angles to the step, so its parts add up to zero.
        """
        root = math.sqrt(self.kernel.gamma)
        lengths = np.hypot.reduce(steps, axis=1, keepdims=True, initial=0.0)
        directions = steps / np.where(lengths > 0, lengths, 1.0)
        # In units of 1/√gamma, each bell peaks so far along the line, and so far short of the row.
        peaks = root * _product(directions, landmarks.T)
        beyond = root * lengths - peaks
        squares = self.kernel.gamma * squared_lengths(landmarks)
        heights = self.coefficients * np.exp(np.minimum(peaks**2 - squares, 0.0))
        changes = heights * (np.exp(-(beyond**2)) - np.exp(-(peaks**2)))
        areas = math.sqrt(math.pi) * heights * (erf(beyond) + erf(peaks))
        along = (changes - areas * peaks).sum(axis=1, keepdims=True)
        return np.asarray(directions * (root * _product(areas, landmarks) + along * directions))

    def _poly(self, steps: Array, landmarks: Matrix) -> Array:
        """As the kernel's base goes from a to b, its mean slope is (bᵈ − aᵈ)/(b − a)."""
        gamma = self.kernel.gamma
        start = gamma * _product(self.origin[None], landmarks.T) + self.kernel.coef0
        end = start + gamma * _product(steps, landmarks.T)
        # Horner's rule sums the quotient as Σ aᵏ·bᵈ⁻¹⁻ᵏ, which needs no division.
        slopes = np.ones_like(end)
        for power in range(1, self.kernel.degree):
            slopes = slopes * end + start**power
        return steps * gamma * _product(slopes * self.coefficients, landmarks)


def _product(left: Array, right: Matrix) -> Array:
    return np.asarray(left @ right) if sparse.issparse(right) else product(left, right)

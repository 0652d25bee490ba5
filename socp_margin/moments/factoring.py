"""Factor a covariance matrix that may be singular, and refuse a matrix that is not one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigvalsh, lapack

from socp_margin._util.linalg import EPS, cholesky, gram
from socp_margin._util.types import Array, Indices
from socp_margin.errors import InputError

# Beyond this condition number a matrix may be singular but for rounding, and needs pivoting.
_MAX_CONDITION = 1e12


def symmetrised(matrix: Array, name: str, precision: float = EPS) -> Array:
    """The symmetric part of a matrix that is symmetric but for errors of relative ``precision``."""
    if np.array_equal(matrix, matrix.T):
        return matrix
    excess = np.abs(matrix - matrix.T) - _allowance(matrix, precision)
    i, j = np.unravel_index(excess.argmax(), excess.shape)
    if excess[i, j] > 0:
        raise InputError(
            f"{name} is not symmetric: entry ({i}, {j}) is {matrix[i, j]:g} but ({j}, {i}) is "
            f"{matrix[j, i]:g}. Check how it was computed."
        )
    return np.asarray((matrix + matrix.T) / 2)


def factor_covariance(covariance: Array, precision: float = EPS) -> Array:
    """C with CCᵀ = covariance and as many columns as its rank, which does not depend on units."""
    if (lower := cholesky(covariance, _MAX_CONDITION)) is not None:
        return lower
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    allowance = _allowance(covariance, precision)
    # Try the correlations first, so that units do not matter. They mean nothing in a column that
    # holds only rounding noise, so the second try scales all columns alike.
    for scale in (deviations, np.full_like(deviations, deviations.max())):
        inverse = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)
        scaled_factor, _ = pivoted_cholesky(inverse[:, None] * covariance * inverse, precision)
        factor = scale[:, None] * scaled_factor
        if (np.abs(covariance - gram(factor)) <= allowance).all():
            return factor
    raise InputError(
        f"The covariance is indefinite: its smallest eigenvalue is {eigvalsh(covariance)[0]:.3g}, "
        "but a covariance is positive semidefinite. Check how it was computed (rounded entries "
        "and pairwise estimates cause this), or use Moments.from_data."
    )


def precision_of(given: NDArray[Any]) -> float:
    """The relative rounding error of the array's entries."""
    return max(float(np.finfo(given.dtype).eps), EPS) if given.dtype.kind == "f" else EPS


def rank_cut(matrix: Array, precision: float) -> float:
    """The pivot below which only rounding is left."""
    n = len(matrix)
    return float(8 * max(n * EPS, math.sqrt(n) * precision) * max(matrix.diagonal().max(), 0.0))


def pivoted_cholesky(matrix: Array, precision: float = EPS) -> tuple[Array, Indices]:
    """Φ with ΦΦᵀ ≈ matrix, cut at rounding level, and the pivot rows, on which Φ is triangular."""
    n = len(matrix)
    lower, pivots, rank, _ = lapack.dpstrf(matrix.T, tol=rank_cut(matrix, precision), lower=1)
    factor = np.zeros((n, max(rank, 1)))
    factor[pivots - 1, :rank] = np.tril(lower[:, :rank])
    return factor, pivots[:rank] - 1


def _allowance(matrix: Array, precision: float) -> Array:
    """How far each entry may be from that of a true covariance, by rounding alone."""
    deviations = np.sqrt(np.abs(matrix.diagonal()))
    relative = max(1e-9, 16 * len(matrix) * precision)
    noise = 4 * len(matrix) * EPS * deviations.max() ** 2
    return np.asarray(relative * np.outer(deviations, deviations) + noise)

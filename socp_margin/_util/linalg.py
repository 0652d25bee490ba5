"""Products and factorisations, all through SciPy's BLAS.

NumPy and SciPy each bring a BLAS with its own spinning thread pool. Code that alternates between
them can run slower on two threads than on one, so large products go through these helpers and
not through ``@``.
"""

import math

import numpy as np
from scipy.linalg import bandwidth, blas, lapack

from socp_margin._util.types import Array, Matrix

EPS = float(np.finfo(float).eps)
# A matrix of fewer numbers than this wakes no threads, and NumPy's calls are the cheaper ones.
_SMALL = 4096
# The same for a product with a vector, which OpenBLAS threads only from 460,800 numbers.
_SMALL_FOR_A_VECTOR = 2**17


def dense(matrix: Matrix) -> Array:
    """The matrix as a NumPy array, without a copy if it is one."""
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def frozen(array: Array) -> Array:
    """Mark an array read-only and return it."""
    array.setflags(write=False)
    return array


def norm(vector: Array) -> float:
    """The Euclidean norm, safe from overflow."""
    return float(blas.dnrm2(vector)) if vector.size else 0.0


def dot(first: Array, second: Array) -> float:
    """The inner product of two vectors."""
    return float(blas.ddot(first, second))


def absolute_sum(array: Array) -> float:
    """The sum of the sizes of all entries, which may overflow."""
    flat = array.ravel("K")
    if 0 < flat.size < 2**31:  # BLAS takes the length as a positive 32-bit integer.
        return float(blas.dasum(flat))
    return float(np.abs(flat).sum())


def _for_blas(matrix: Array) -> tuple[Array, int]:
    """The matrix in column order, and whether it had to be transposed to get there."""
    return (matrix, 0) if matrix.flags.f_contiguous else (matrix.T, 1)


def times(matrix: Array, vector: Array) -> Array:
    """matrix @ vector."""
    if matrix.size < _SMALL_FOR_A_VECTOR:
        return matrix.dot(vector)  # type: ignore[no-any-return]
    columns, transposed = _for_blas(matrix)
    return np.asarray(blas.dgemv(1.0, columns, vector, trans=transposed))


def product(left: Array, right: Array) -> Array:
    """left @ right."""
    a, trans_a = _for_blas(left)
    b, trans_b = _for_blas(right)
    return np.asarray(blas.dgemm(1.0, a, b, trans_a=trans_a, trans_b=trans_b))


def gram(matrix: Array) -> Array:
    """matrix @ matrix.T, exactly symmetric."""
    if matrix.size < _SMALL and matrix.flags.forc:
        # For a contiguous matrix, NumPy computes one triangle and mirrors it.
        return matrix.dot(matrix.T)  # type: ignore[no-any-return]
    columns, transposed = _for_blas(matrix)
    return symmetric(blas.dsyrk(1.0, columns, trans=transposed))


def is_lower(matrix: Array) -> bool:
    """Whether a square matrix is lower triangular."""
    return not matrix[0, -1] and not bandwidth(matrix)[1]


def rough_gram(matrix: Array, *, triangular: bool = False) -> Array:
    """The lower triangle of matrix @ matrix.T, in single precision and column order."""
    if triangular:
        # LAPACK multiplies U·Uᵀ in a third of the work, and a lower triangle turned over is upper.
        matrix = matrix[::-1, ::-1]
    with np.errstate(over="ignore"):
        columns, transposed = _for_blas(matrix.astype(np.float32))
    if not triangular:
        return np.asarray(blas.ssyrk(1.0, columns, trans=transposed, lower=1))
    turned = lapack.slauum(columns, lower=transposed, overwrite_c=1)[0][::-1, ::-1]
    return np.asfortranarray(turned.T if transposed else turned)


def symmetric(upper: Array) -> Array:
    """The symmetric matrix with this upper triangle. The part below it must be zero."""
    full = np.add(upper, upper.T, order="C")
    np.fill_diagonal(full, upper.diagonal())
    return full


def row_norms(matrix: Array) -> Array:
    """The Euclidean norm of each row."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)))


def absorb(triangle: Array, rows: Array) -> Array:
    """The upper triangular R with RᵀR = triangleᵀtriangle + rowsᵀrows, by orthogonal steps."""
    return np.asarray(lapack.dtpqrt(0, min(32, len(triangle)), triangle, rows)[0])


def cholesky(matrix: Array, max_condition: float = math.inf) -> Array | None:
    """The lower Cholesky factor, or None if there is none or the matrix is too near singular.

    The condition number is that of the matrix scaled to a unit diagonal, so that it does not
    depend on the columns' units.
    """
    lower, info = lapack.dpotrf(_for_blas(matrix)[0], lower=1)
    if info:
        return None
    if max_condition < math.inf:
        scaled = lower / np.sqrt(matrix.diagonal())[:, None]
        if not lapack.dpocon(scaled, 1.0, uplo="L")[0] * max_condition > 1:
            return None
    return np.asarray(lower)

"""Write the quadratic form that CVXPY gives as a sum of squares."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, lapack
from scipy.sparse.linalg import splu

from socp_margin._util.linalg import EPS, dense, gram
from socp_margin._util.types import Array, Matrix
from socp_margin.errors import InputError

# A matrix is factorised as a dense one if it is this small, or has this share of non-zeros.
_SMALL = 64
_DENSE_SHARE = 0.2
# This is added to a unit diagonal, so that rounding cannot make a pivot vanish.
_SHIFT = 1e-14
# A factor may miss a matrix with a unit diagonal by this much.
_FACTOR_ERROR = 1e-10
# An eigenvalue that is negative by less than this share of the largest is the data's rounding.
_NEGATIVE_SHARE = 1e-8


def square_root(P: Matrix) -> Matrix:
    """A CSR matrix F with FᵀF = P, for a positive semidefinite CSC matrix P of any rank."""
    n = P.shape[0]
    diagonal = P.diagonal()
    columns = np.repeat(np.arange(n), np.diff(P.indptr))
    off_diagonal = (P.indices != columns) & (P.data != 0)
    is_coupled = np.zeros(n, dtype=bool)
    is_coupled[columns[off_diagonal]] = is_coupled[P.indices[off_diagonal]] = True

    alone = np.flatnonzero(~is_coupled & (diagonal > 0))
    if (least := diagonal[~is_coupled].min(initial=0.0)) < -EPS * diagonal.max(initial=0.0):
        raise _not_convex(least)
    data, indices, indptr = np.sqrt(diagonal[alone]), alone, np.arange(len(alone) + 1)
    if len(coupled := np.flatnonzero(is_coupled)):
        block = P if len(coupled) == n else P[:, coupled][coupled]
        factor = sparse.csr_array(_factor(block))
        data = np.concatenate([data, factor.data])
        indices = np.concatenate([indices, coupled[factor.indices]])
        indptr = np.concatenate([indptr, len(alone) + factor.indptr[1:]])
    return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, n))


def _factor(P: Matrix) -> Matrix:
    """Cholesky's factor, or one from eigenvectors if rounding has left P slightly indefinite."""
    n = P.shape[0]
    if n <= _SMALL or P.nnz >= _DENSE_SHARE * n * n:
        P = P.toarray()
    P = (P + P.T) / 2
    if (P.diagonal() > 0).all():
        # With a unit diagonal, the rank does not depend on the units of the variables.
        units = np.sqrt(P.diagonal())
        scaled = P / units / units[:, None]
        factor = _sparse_cholesky(scaled) if sparse.issparse(P) else _dense_cholesky(scaled)
        product = factor.T @ factor if sparse.issparse(P) else gram(factor.T)
        if abs(product - scaled).max() <= _FACTOR_ERROR:
            return factor * units
    # A variable in large units must not hide another's negative curvature. So each has a unit of
    # its own, unless its diagonal entry is so small that it may be the rounding of the largest.
    units = np.sqrt(np.maximum(P.diagonal(), EPS * abs(P).max() * n / _NEGATIVE_SHARE))
    values, vectors = eigh(dense(P) / units / units[:, None])
    if values[0] < -_NEGATIVE_SHARE * values[-1]:
        raise _not_convex(values[0] / np.square(vectors[:, 0] / units).sum())
    kept = values > n * EPS * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T * units


def _dense_cholesky(P: Array) -> Array:
    upper, order, rank, _ = lapack.dpstrf(P)
    return np.asarray(np.triu(upper[:rank])[:, np.argsort(order)])


def _sparse_cholesky(P: Matrix) -> Matrix:
    """The rows of a sparse Cholesky factor, without those of dependent columns.

    SuperLU cannot pivot for rank. But a pivot that owes its size to the shift grows with the shift,
    and so shows a dependent column.
    """
    identity = sparse.eye_array(P.shape[0])
    lu, more_shifted = (
        splu(
            sparse.csc_array(P + shift * identity),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            options={"SymmetricMode": True},
        )
        for shift in (_SHIFT, 4 * _SHIFT)
    )
    pivots = lu.U.diagonal()
    kept = np.flatnonzero(pivots > np.abs(more_shifted.U.diagonal()) / 2)
    rows = sparse.diags_array(1 / np.sqrt(pivots[kept])) @ sparse.csr_array(lu.U)[kept]
    return rows[:, lu.perm_c]


def _not_convex(curvature: float) -> InputError:
    return InputError(
        "The objective is not convex: the matrix of its quad_form has an eigenvalue of the "
        f"wrong sign, about {-curvature:.0e} in size. If that is rounding, set it to zero."
    )

import numpy as np
import pytest
from scipy import sparse

from socp_margin_backends.cvxpy.reader.factoring import square_root


@pytest.mark.parametrize("n", [20, 2000])
def test_the_factor_of_a_singular_matrix_has_its_rank_and_stays_sparse(n):
    # This is a sum of squared differences, in units that span twelve powers of ten.
    D = sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(n - 1, n))
    units = sparse.diags_array(10 ** np.random.default_rng(0).uniform(-6, 6, n))
    P = sparse.csc_array(sparse.block_diag([units @ D.T @ D @ units, [[0.0]], [[4.0]]]))
    F = square_root(P)
    assert F.shape == (n, n + 2)
    assert F.nnz < 4 * n
    error = sparse.coo_array(F.T @ F - P)
    sizes = np.sqrt(P.diagonal())
    assert (np.abs(error.data) <= 1e-10 * sizes[error.row] * sizes[error.col]).all()


def test_rounding_noise_is_no_reason_to_refuse():
    P = np.array([[1.0, 1e-12], [1e-12, 1e-30]])
    F = square_root(sparse.csc_array(P)).toarray()
    assert pytest.approx(P, abs=1e-15) == F.T @ F

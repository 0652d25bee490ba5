import numpy as np
import pytest
from numpy.testing import assert_allclose

from socp_margin.geometry.shapes import Factored


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n", "triangular"), [(3, False), (80, False), (400, True)])
def test_a_factor_gives_the_products_of_its_covariance(n, triangular, order):
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((n, n))
    factor = np.array(np.tril(factor) if triangular else factor, order=order)
    covariance, v = factor @ factor.T, rng.standard_normal(n)
    shape = Factored(factor)
    assert_allclose(shape.deviations**2, covariance.diagonal())
    assert_allclose(shape.project(v), factor.T @ v)
    assert_allclose(shape.point(v), factor @ v)
    assert_allclose(np.tril(shape.rough_gram), np.tril(covariance), atol=1e-5 * n)
    assert_allclose(shape.times(v), covariance @ v)
    assert_allclose(shape.gram(), covariance, atol=1e-10)
    assert_allclose(shape.times(v), covariance @ v)  # This one goes through the matrix.

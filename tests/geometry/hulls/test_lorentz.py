import numpy as np
import pytest
from numpy.testing import assert_allclose

from socp_margin.geometry.hulls.lorentz import Lorentz, NesterovTodd

# The vectors hold both heads, then a tail of two, then a tail of one.
CONES = Lorentz([2, 1])
S = np.array([13.0, 5.0, 3.0, 4.0, 3.0])
Z = np.array([2.0, 3.0, -1.0, 0.5, -2.0])


def test_norms_products_and_quotients():
    assert_allclose(CONES.lorentz_norms(S), [12, 4])
    assert_allclose(CONES.product(S, Z), [25, 9, -7, 14.5, -1])
    assert_allclose(CONES.quotient(CONES.product(S, Z), S), Z)


def test_the_longest_stride_ends_on_the_nearest_boundary():
    assert CONES.max_stride(S, np.array([-16.0, -1, 0, 0, 0])) == pytest.approx(0.5)
    assert CONES.max_stride(S, S) == 2


def test_the_scaling_takes_both_points_to_one():
    scaling = NesterovTodd(CONES, S, Z)
    assert_allclose(scaling.inverse(scaling.point), Z)

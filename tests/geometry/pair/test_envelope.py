import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from socp_margin.geometry.pair.envelope import shares, solve_envelope
from tests.geometry.bodies import balls, planted_pair


def test_the_small_share_keeps_its_digits():
    assert shares(50) == pytest.approx((1, math.exp(-50)), rel=1e-14, abs=0)


def test_the_envelope_of_two_balls_is_a_ball():
    y, _, _ = solve_envelope(balls([6, 8], 1, 2), tau=5.0, theta=0.0)
    assert_allclose(y, np.array([6, 8]) / (5 + 1 / 0.5 + 4 / 0.5))


@pytest.mark.parametrize("tau", [1.0, 1e-13])  # The second is too ill-conditioned for Cholesky.
def test_the_parts_add_up_to_d(tau):
    pair, _ = planted_pair(6, 1e-9, rank=2)
    y, a1, a2 = solve_envelope(pair, tau, theta=1.0)
    assert_allclose(tau * y + pair.first.point(a1) + pair.second.point(a2), pair.d, atol=1e-14)

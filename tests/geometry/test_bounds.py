import numpy as np
import pytest

from socp_margin.geometry.ellipsoids import Bracket
from tests.geometry.bodies import balls, planted_pair


def test_a_direction_and_two_points_bound_the_distance_of_balls():
    bracket = Bracket(balls([10, 0], 1, 2))
    bracket.offer_direction(np.array([4.0, 3.0]))
    bracket.offer_points(np.zeros(2), np.array([5.0, 0.0]))  # The second is outside its ball.
    assert (bracket.lower, bracket.upper) == pytest.approx((8 - 3, 10 - 2))
    assert bracket.gap == pytest.approx(3 / 8)
    assert bracket.closed(0.7)
    assert not bracket.closed(0.5)


def test_no_offer_makes_a_bound_false_or_worse():
    pair, u = planted_pair(3, 0.5)
    bracket = Bracket(pair)
    rng = np.random.default_rng(0)
    for _ in range(200):
        lower, upper = bracket.lower, bracket.upper
        bracket.offer_direction(u + rng.standard_normal(3))
        bracket.offer_points(*3 * rng.standard_normal((2, 6)))
        assert lower <= bracket.lower <= 0.5 <= bracket.upper <= upper
    assert bracket.lower > 0


def test_a_gap_of_rounding_size_is_no_margin():
    bracket = Bracket(balls([3 + 1e-14, 0], 1, 2))
    bracket.offer_points(*bracket.offer_direction(bracket.d))
    assert bracket.touching
    assert bracket.u is None

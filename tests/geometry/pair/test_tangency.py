import math

import numpy as np
import pytest

from socp_margin.geometry.ellipsoids import Ellipsoid, Pair
from socp_margin.geometry.pair.tangency import Tangency
from socp_margin.geometry.shapes import Factored
from tests.geometry.bodies import planted_pair


def curve(d, first, second):
    sides = (Ellipsoid(Factored(np.array(factor, float)), 1.0) for factor in (first, second))
    return Tangency.of(Pair(np.array(d, float), *sides))


def test_balls_touch_when_their_radii_add_up_to_the_distance():
    found = curve([6, 8], np.eye(2), 3 * np.eye(2))
    assert found.largest_second(4.0) == pytest.approx(2)
    assert found.swapped().largest_second(2.0) == pytest.approx(4)
    assert found.largest_equal() == pytest.approx(2.5)
    assert found.largest_second(11.0) == pytest.approx(0)


@pytest.mark.parametrize("rank", [4, 12])
def test_a_planted_contact_is_on_the_curve(rank):
    pair, _ = planted_pair(6, 0.0, rank=rank)
    found = curve(pair.d, pair.first.dense.factor, pair.second.dense.factor)
    assert found.largest_second(2.0) == pytest.approx(0.5, rel=1e-9)


def test_a_segment_never_reaches_what_lies_off_its_line():
    segment = [[1], [0]]
    assert curve([1, 3], segment, segment) is None
    assert curve([1, 3], np.eye(2), segment).largest_second(2.0) == math.inf

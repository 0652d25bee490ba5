import numpy as np
import pytest

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin.geometry.pair.search import search
from socp_margin.geometry.shapes import Factored
from tests.geometry.bodies import assert_found, planted_pair


def run(pair, tau=1.0, theta=0.0):
    bracket = Bracket(pair)
    search(bracket, Budget(), 1e-12, tau, theta)
    return bracket


@pytest.mark.parametrize(("tau", "theta"), [(1, 0), (0, 20), (1e12, -20)])
@pytest.mark.parametrize("rank", [2, 6])
def test_it_finds_a_planted_optimum_from_any_start(rank, tau, theta):
    pair, u = planted_pair(6, 0.1, rank=rank)
    assert_found(run(pair, tau, theta), 0.1, u)


def test_a_ball_above_a_segment_is_a_flat_contact():
    segment = Ellipsoid(Factored(np.array([[5.0], [0.0]])), 1.0)
    ball = Ellipsoid(Factored(np.eye(2)), 1.0)
    assert_found(run(Pair(np.array([2.0, 3.0]), segment, ball)), 2, [0, 1])


def test_an_overlap_gives_a_common_point():
    assert run(planted_pair(5, -0.01)[0]).touching

import numpy as np
import pytest
from numpy.testing import assert_allclose

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin.geometry.pair.matrix_free import (
    close_by_products,
    conjugate_gradients,
    touching_span,
)
from socp_margin.geometry.pair.tangency import Tangency
from tests.geometry.bodies import ByProducts, assert_found, balls, planted_pair


def run(pair):
    bracket = Bracket(pair)
    close_by_products(bracket, Budget(), 1e-12)
    return bracket


@pytest.mark.parametrize("distance", [2, 0.01])
def test_it_finds_a_planted_optimum(distance):
    pair, u = planted_pair(40, distance, shape=ByProducts)
    assert_found(run(pair), distance, u)


@pytest.mark.parametrize("radii", [(1, 2), (1, 0), (0, 2), (0, 0)])
def test_either_ball_may_be_a_point(radii):
    assert_found(run(balls([6, 8], *radii, ByProducts)), 10 - sum(radii), [0.6, 0.8])


def test_conjugate_gradients_agree_with_a_direct_solve():
    first, second = np.random.default_rng(0).standard_normal((2, 8, 5))
    matrix = 0.5 * np.eye(8) + 2 * first @ first.T + 3 * second @ second.T
    shapes = ByProducts(first), ByProducts(second)
    y = conjugate_gradients(*shapes, (0.5, 2, 3), np.ones(8), tol=1e-12, steps=50)
    assert_allclose(y, np.linalg.solve(matrix, np.ones(8)))


def test_a_small_span_has_the_planted_tangency():
    pair, _ = planted_pair(40, 0.0, shape=ByProducts)
    small = touching_span(
        Pair(pair.d, Ellipsoid(pair.first.shape, 1), Ellipsoid(pair.second.shape, 1))
    )
    assert len(small.d) < 40
    assert Tangency.of(small).largest_second(2.0) == pytest.approx(0.5, rel=1e-5)

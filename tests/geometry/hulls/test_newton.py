import numpy as np
import pytest
from numpy.testing import assert_allclose

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin.geometry.hulls.newton import nearest_weights, newton
from tests.geometry.bodies import assert_found, planted_hulls


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("n", [5, 30])
def test_it_finds_a_planted_optimum_from_a_separating_direction(n, rough):
    hulls, u = planted_hulls(n, 2.0)
    bracket, budget = HullBracket(hulls), Budget()
    bracket.offer_direction(u + 0.1 / np.sqrt(n))
    newton(bracket, budget, 1e-12, rough=rough)
    assert_found(bracket, 2.0, u)
    assert_allclose(bracket.weights[[2, 5]], 0, atol=1e-6)
    assert budget.iterations <= 10


def test_the_nearest_point_of_a_segment_is_the_foot_of_the_perpendicular():
    points = np.array([[-1.0, 2.0], [3.0, 2.0], [0.0, 9.0], [0.0, 1.0]]).T
    weights = nearest_weights(points, (slice(0, 3), slice(3, 4)))
    assert_allclose(weights, [0.75, 0.25, 0, 1], atol=1e-7)

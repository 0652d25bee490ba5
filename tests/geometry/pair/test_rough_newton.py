import numpy as np
import pytest

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket
from socp_margin.geometry.pair.newton import first_guess, offer
from socp_margin.geometry.pair.rough_newton import rough_newton
from tests.geometry.bodies import assert_found, planted_pair


def run(pair):
    bracket, budget = Bracket(pair), Budget()
    offer(bracket, rough_newton(pair, first_guess(pair, pair.d), budget))
    return bracket, budget.iterations


@pytest.mark.parametrize("distance", [10, 0.1, 1e-3])
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_optimum_is_found_to_more_digits_than_the_factor_has(seed, distance):
    pair, u = planted_pair(100, distance, seed)
    bracket, iterations = run(pair)
    assert_found(bracket, distance, u)
    assert np.linalg.norm(bracket.u - u) < 1e-8
    assert iterations <= 10


def test_an_overlap_gives_a_common_point():
    assert run(planted_pair(100, -0.2)[0])[0].touching


def test_it_gives_up_soon_where_single_precision_is_too_rough():
    bracket, iterations = run(planted_pair(100, 1e-8, rank=30)[0])
    assert bracket.lower <= 1e-8 <= bracket.upper
    assert iterations <= 12

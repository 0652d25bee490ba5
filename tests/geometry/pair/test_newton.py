import numpy as np
import pytest

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket
from socp_margin.geometry.pair.newton import first_guess, newton, offer
from tests.geometry.bodies import assert_found, balls, planted_pair


def run(pair):
    bracket, budget = Bracket(pair), Budget()
    grams = np.array([pair.first.dense.gram(), pair.second.dense.gram()])
    kappas = pair.first.kappa, pair.second.kappa
    offer(bracket, newton(pair.d, grams, kappas, first_guess(pair, pair.d), budget))
    return bracket, budget.iterations


def test_balls_have_a_closed_form():
    assert_found(run(balls([6, 8], 1, 2))[0], 7, [0.6, 0.8])


@pytest.mark.parametrize("distance", [10, 0.1, 1e-4])
@pytest.mark.parametrize("n", [2, 30])
def test_a_planted_optimum_takes_a_few_steps(n, distance):
    pair, u = planted_pair(n, distance)
    bracket, iterations = run(pair)
    assert_found(bracket, distance, u)
    assert iterations <= 10


def test_an_overlap_gives_a_common_point():
    assert run(planted_pair(5, -0.2)[0])[0].touching

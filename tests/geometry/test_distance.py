import numpy as np
import pytest
from scipy.spatial.distance import cdist

from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, WarmStart, close
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin.geometry.shapes import Factored
from tests.geometry.bodies import ByProducts, assert_found, balls, planted_hulls, planted_pair

KINDS = {
    "small pair": lambda distance: planted_pair(4, distance),
    "medium pair": lambda distance: planted_pair(100, distance),
    "large pair": lambda distance: planted_pair(256, distance),
    "matrix-free pair": lambda distance: planted_pair(20, distance, shape=ByProducts),
    "small hulls": lambda distance: planted_hulls(4, distance),
    "large hulls": lambda distance: planted_hulls(100, distance),
}


def bracket_for(bodies):
    return Bracket(bodies) if isinstance(bodies, Pair) else HullBracket(bodies)


def closed(bodies, warm=None):
    bracket, budget = bracket_for(bodies), Budget()
    close(bracket, budget, FULL_PRECISION, warm)
    return bracket, budget.iterations


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_problem_is_closed_or_shown_to_overlap(kind):
    bodies, u = KINDS[kind](0.3)
    assert_found(closed(bodies)[0], 0.3, u)
    assert closed(KINDS[kind](-0.1)[0])[0].touching


@pytest.mark.parametrize("kind", KINDS)
def test_the_bounds_hold_when_the_budget_runs_out(kind):
    bracket = bracket_for(KINDS[kind](0.3)[0])
    with pytest.raises(Exhausted, match="iteration limit"):
        close(bracket, Budget(max_iter=1), FULL_PRECISION)
    assert bracket.lower <= 0.3 <= bracket.upper


@pytest.mark.parametrize("unit", [1e-25, 1e-18, 1e18, 1e25])
def test_lengths_whose_squares_single_precision_cannot_hold(unit):
    pair, u = planted_pair(100, 0.3)
    sides = [
        Ellipsoid(Factored(unit * side.dense.factor), side.kappa)
        for side in (pair.first, pair.second)
    ]
    bracket, _ = closed(Pair(unit * pair.d, *sides))
    assert bracket.lower / unit == pytest.approx(0.3, rel=1e-9)
    assert np.linalg.norm(bracket.u - u) < 1e-6


def test_bodies_with_one_centre_touch_at_once():
    bracket, iterations = closed(balls([0, 0], 1, 0))
    assert bracket.touching
    assert iterations == 0


@pytest.mark.parametrize("seed", range(4))
def test_ellipses_agree_with_brute_force(seed):
    first, second = np.random.default_rng(seed).uniform(-1, 1, (2, 2, 2))
    d = np.array([4.0, 3.0])
    angles = np.linspace(0, 2 * np.pi, 1000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    nearest = cdist(d + circle @ first.T, circle @ second.T).min()
    bracket, _ = closed(Pair(d, Ellipsoid(Factored(first), 1), Ellipsoid(Factored(second), 1)))
    assert nearest - 1e-4 < bracket.lower <= nearest


@pytest.mark.parametrize("n", [4, 160, 256])
def test_a_warm_start_helps_the_same_classes_and_no_others(n):
    warm = WarmStart()
    pair, u = planted_pair(n, 0.3)
    _, cold_iterations = closed(pair, warm)
    bracket, warm_iterations = closed(pair, warm)
    assert_found(bracket, 0.3, u)
    assert warm_iterations < cold_iterations

    other, u = planted_pair(n, 0.7, seed=1)
    bracket, iterations = closed(other, warm)
    assert_found(bracket, 0.7, u)
    assert iterations == closed(planted_pair(n, 0.7, seed=1)[0])[1]

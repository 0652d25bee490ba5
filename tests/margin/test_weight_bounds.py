"""The derived bounds never cut off a classifier that they must keep."""

import itertools

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.margin.weight_bounds import ceiling_of, largest_shares


def raw_rows(seed):
    """Five features in units from 1e-3 to 1e3. With six rows, the covariances are singular."""
    rng = np.random.default_rng(seed)
    y = np.arange(6 if seed % 3 == 0 else 120) % 2
    X = rng.standard_normal((len(y), 5)) @ (np.eye(5) + 0.4 * rng.standard_normal((5, 5)))
    return (X + np.outer(y, rng.normal(0, 3, 5))) * 10.0 ** rng.integers(-3, 4, 5), y


@pytest.mark.parametrize("seed", range(9))
def test_the_bounds_hold_for_the_best_weights_on_every_subset(seed):
    X, y = raw_rows(seed)
    problem = sm.MarginProblem.from_data(X, y, 0.5, 0.45, max_features=2)
    shares = largest_shares(problem.classes, problem.kappas)
    norms = []
    for subset in map(list, itertools.combinations(range(5), 2)):
        solution = sm.solve(sm.MarginProblem.from_data(X[:, subset], y, 0.5, 0.45))
        if solution.status == "optimal":
            assert (np.abs(solution.w) <= shares[subset] * solution.t * (1 + 1e-12)).all()
            norms.append(solution.t)
    ceiling = ceiling_of(problem.classes, problem.kappas, problem.conditions)
    assert ceiling.proved
    assert min(norms) <= ceiling.t


def test_a_feature_in_large_units_has_a_small_share():
    """At κ = 1, w must have w₁·3 ≥ 2‖(w₁, 10⁴w₂)‖. So |w₂| is at most 1.118e-4 of ‖w‖."""
    classes = (sm.Moments(mean, np.diag([1.0, 1e8])) for mean in ([3.0, 0.0], [0.0, 0.0]))
    problem = sm.MarginProblem(*classes, 0.5, 0.5)
    assert 1.118e-4 <= largest_shares(problem.classes, problem.kappas)[1] < 1e-3

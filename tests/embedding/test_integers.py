"""Embeddings with integers, against exhaustive search."""

import itertools

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Linear

RATES = {"max_fnr": 0.4, "max_fpr": 0.4}
LANGUAGES = ["cvxpy", "pyomo"]


@pytest.fixture(scope="module")
def rows():
    """Four correlated features in different units, away from the origin."""
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 4)) + 0.4 * rng.normal(size=(200, 1)) + np.outer(y, [4, 3, 3.5, 2])
    return (X + 5) * [1, 0.5, 2, 3], y


def best_of(rows, subsets):
    """The least t of a classifier on any one of the subsets, and that subset."""
    X, y = rows
    found = [(sm.solve(sm.MarginProblem.from_data(X[:, s], y, **RATES)), s) for s in subsets]
    return min((each.t, list(subset)) for each, subset in found if each.status == "optimal")


def solved(language, problem, *, own=False, rules=lambda e: []):
    """The embedding, once t is minimised under the rules. ``own`` passes a w and a b."""
    n = problem.n_features
    if language == "cvxpy":
        e = sm.embed_cvxpy(problem, *([cp.Variable(n), cp.Variable()] if own else []))
        model = cp.Problem(cp.Minimize(e.t), [*e.constraints, *rules(e)])
    else:
        model = pyo.ConcreteModel()
        model.w, model.b = pyo.Var(range(n)), pyo.Var()
        e = sm.embed_pyomo(model, problem, *([model.w, model.b] if own else []))
        model.rules = pyo.ConstraintList(rule=rules(e))
        model.objective = pyo.Objective(expr=e.t)
    assert sm.solve(model).claim == "optimal"
    return e


@pytest.mark.parametrize(("language", "own"), [("cvxpy", False), ("pyomo", True)])
def test_max_features_takes_rules_on_the_chosen_columns(rows, language, own):
    problem = sm.MarginProblem.from_data(*rows, **RATES, max_features=2)
    e = solved(language, problem, own=own, rules=lambda e: [e.variables["chosen"][2] == 0])
    t, subset = best_of(rows, itertools.combinations([0, 1, 3], 2))
    solution = e.solution()
    assert solution.status == "feasible"
    assert solution.t == pytest.approx(t, rel=1e-5)
    assert np.flatnonzero(solution.w).tolist() == subset
    with pytest.raises(sm.InputError, match="with_rates"):
        e.set_rates(0.3, 0.3)


@pytest.mark.parametrize("language", LANGUAGES)
def test_integer_blocks_stay_whole(language):
    # The rates need 3w ≥ 2 + 2w, or w ≥ 2, and the block allows only w = 1.5n.
    plain = sm.MarginProblem(
        sm.Moments([3], [[1]]), sm.Moments([0], [[1]]), max_fnr=0.5, max_fpr=0.5
    )
    steps = Linear("steps", Affine({"w": 1.0, "n": -1.5}), equality=True)
    problem = plain.with_blocks(steps, variables={"n": None}, integers={"n": True, "w": True})
    solution = solved(language, problem).solution()
    assert (solution.status, solution.w.tolist()) == ("feasible", [3.0])


def test_a_users_own_limit_on_the_features_gives_zeros(rows):
    used = cp.Variable(4, boolean=True)
    problem = sm.MarginProblem.from_data(*rows, **RATES)
    e = solved("cvxpy", problem, rules=lambda e: [cp.abs(e.w) <= 10 * used, cp.sum(used) <= 2])
    t, subset = best_of(rows, itertools.combinations(range(4), 2))
    solution = e.solution()
    assert (solution.status, np.flatnonzero(solution.w).tolist()) == ("feasible", subset)
    assert solution.t == pytest.approx(t, rel=1e-5)


def at(problem, w, **variables):
    """The solution of an embedding whose variables are given these values, and b = 3."""
    e = sm.embed_cvxpy(problem, cp.Variable(len(w)), cp.Variable())
    e.w.value, e.b.value, e.t.value = np.array(w), 3.0, 2.0
    for name, value in variables.items():
        e.variables[name].save_value(np.array(value))
    return e.solution()


def two_features(unit=1.0, **conditions):
    """The rates hold at w = (2, 0) and b = 3. The second feature is the first in another unit."""
    spread = np.outer([1, unit], [1, unit])
    sides = sm.Moments([3, 3 * unit], spread), sm.Moments([0, 0], spread)
    return sm.MarginProblem(*sides, max_fnr=0.5, max_fpr=0.5, **conditions)


def test_a_tiny_weight_stays_if_it_matters():
    assert at(two_features(), [2, 1e-16]).w.tolist() == [2, 0]
    assert at(two_features(unit=1e12), [1, 1e-12]).w.tolist() == [1, 1e-12]
    needed = two_features().with_blocks(Linear("needed", Affine({"w": [0, 1e12]}, -1.0)))
    solution = at(needed, [2, 1e-12])
    assert (solution.status, solution.w.tolist()) == ("feasible", [2, 1e-12])


def test_a_block_on_the_sizes_of_the_weights_is_checked():
    small = Linear("small", Affine({"abs_w": [-1, -1]}, 2.5))
    problem = two_features(l1_ratio=0.5).with_blocks(small)
    assert at(problem, [2, 0]).status == "feasible"
    assert at(problem, [3, -1]).status == "inaccurate"


def test_a_weight_that_leaks_past_its_binary_is_not_feasible():
    solution = at(two_features(unit=1e7, max_features=1), [1, 1e-7], chosen=[1, 1e-7])
    assert (solution.status, solution.w.tolist()) == ("inaccurate", [1, 0])

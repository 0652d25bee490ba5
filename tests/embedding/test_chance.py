import math

import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import socp_margin as sm
from tests.embedding.test_embedding import Cvxpy, Pyomo
from tests.support import CANCER_DISTANCES

MOMENTS = sm.Moments([1.0, 2.0], [[4.0, 1.0], [1.0, 3.0]])


@pytest.fixture(params=["cvxpy", "squared", "sqrt"])
def model(request):
    return Cvxpy() if request.param == "cvxpy" else Pyomo(request.param)


def chance(model, *arguments, **settings):
    if isinstance(model, Cvxpy):
        return model.require([sm.chance_cvxpy(*arguments, **settings)])
    return sm.chance_pyomo(model.model, *arguments, cone=model.cone, **settings)


@pytest.mark.parametrize(
    ("bound", "rate", "kappa"),
    [
        ("chebyshev", 0.1, 3),
        ("unimodal", 1 / 9, math.sqrt(3)),
        ("gaussian", 0.025, 1.959964),
        ("gaussian", 0.5, 0),
    ],
)
def test_the_value_at_risk_of_a_fixed_portfolio(model, bound, rate, kappa):
    level = model.variables()
    chance(model, MOMENTS, [1.0, 1.0], level, rate, bound=bound)
    assert -model.minimise(-level) == pytest.approx(3 - 3 * kappa, abs=1e-5)


def test_two_of_them_are_the_margin_problem(model, cancer):
    X, y = cancer
    w, b, t = model.variables(30), model.variables(), model.variables()
    for side, rows in ((1, X[y == 1]), (-1, X[y == 0])):
        chance(
            model, sm.Moments.from_data(rows), [side * w[j] for j in range(30)], side * b + 1, 0.3
        )
    chance(model, sm.Moments(np.zeros(30), np.eye(30)), w, -t, 0.5)  # κ = 1, so t ≥ ‖w‖
    assert model.minimise(t) == pytest.approx(2 / CANCER_DISTANCES[0.3, 0.3][0], rel=1e-5)


def test_a_certain_vector_gives_a_linear_constraint(model):
    x = model.variables(1)
    chance(model, sm.Moments([2.0], [[0.0]]), x, 3, 0.01)
    assert model.minimise(x[0]) == pytest.approx(1.5)


def test_pyomo_variables_are_matched_by_name():
    model = pyo.ConcreteModel()
    model.x = pyo.Var(["b", "a"], bounds=(0, None))
    moments = sm.Moments.from_data(pd.DataFrame({"a": [1.0, 3.0], "b": [-1.0, -1.0]}))
    assert sm.chance_pyomo(model, moments, model.x, 1, 0.5) is model.chance
    model.cost = pyo.Objective(expr=model.x["a"] + model.x["b"])
    pyo.SolverFactory("socp_margin_clarabel").solve(model)
    assert model.x["a"].value == pytest.approx(1)  # 2a − a ≥ 1


@pytest.mark.parametrize(
    ("moments", "size", "rate", "bound", "cause"),
    [
        (np.eye(2), 2, 0.1, "chebyshev", "Expected Moments"),
        (MOMENTS, 3, 0.1, "chebyshev", "x (must|has)"),
        (MOMENTS, 2, 5, "chebyshev", "write 0.05"),
        (MOMENTS, 2, 0.6, "gaussian", "not convex"),
        (MOMENTS, 2, 0.1, "normal", "Unknown bound"),
    ],
)
def test_refusals(model, moments, size, rate, bound, cause):
    with pytest.raises(sm.InputError, match=cause):
        chance(model, moments, model.variables(size), 0, rate, bound=bound)
    assert not hasattr(model.model, "chance")


def test_x_must_be_affine():
    with pytest.raises(sm.InputError, match="must be affine"):
        sm.chance_cvxpy(MOMENTS, cp.square(cp.Variable(2)), 0, 0.1)

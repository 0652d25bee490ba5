import copy
import math
import pickle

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


# Along x = (1, 1) these have means 3, 1, 5 and 0, and standard deviations 3, 2, 0 and 1. Their
# ranks differ, and are not in order.
SEVERAL = [
    MOMENTS,
    sm.Moments.from_factor([0.0, 1.0], [[3.0], [-1.0]]),
    sm.Moments([2.0, 3.0], np.zeros((2, 2))),
    sm.Moments([1.0, -1.0], 0.5 * np.eye(2)),
]
MEANS, DEVIATIONS = np.array([3, 1, 5, 0]), np.array([3, 2, 0, 1])
in_each_language = pytest.mark.parametrize("model", ["cvxpy", "squared"], indirect=True)


def highest_levels(model, levels):
    model.minimise(-sum(levels[i] for i in range(4)))
    return [levels[i].value for i in range(4)]


@pytest.mark.parametrize(
    ("rate", "settings", "kappas"),
    [
        (0.1, {}, 3),
        ([0.1, 0.2, 0.3, 0.5], {}, np.array([3, 2, 0, 1])),
        (pd.Series([0.1, 0.2, 0.3, 0.5], index=[3, 0, 2, 1]), {}, np.array([3, 2, 0, 1])),
        (0.2, {"mean_radius": 0.25}, 2.25),
        (0.4, {"joint": True}, 3),
        (0.8, {"joint": True, "bound": "gaussian"}, 0.841621),
    ],
)
@in_each_language
def test_many_at_once(model, rate, settings, kappas):
    levels = model.variables(4)
    chance(model, SEVERAL, [1.0, 1.0], levels, rate, **settings)
    assert highest_levels(model, levels) == pytest.approx(MEANS - kappas * DEVIATIONS, abs=1e-5)


@pytest.mark.parametrize("form", ["numbers", "rows", "matrix"])
@in_each_language
def test_each_may_have_its_own_x(model, form):
    scales, levels = np.array([1, -2, 3, 4]), model.variables(4)
    x = numbers = np.outer(scales, [1.0, 1.0])
    if form == "rows":
        x = [model.variables(2) for _ in scales]
        model.require([x[i][j] == numbers[i, j] for i, j in np.ndindex(4, 2)])
    elif form == "matrix":
        if isinstance(model, Cvxpy):
            x = cp.Variable((4, 2))
        else:
            x = model.model.x = pyo.Var(range(4), range(2))
        model.require([x[i, j] == numbers[i, j] for i, j in np.ndindex(4, 2)])
    chance(model, SEVERAL, x, levels, 0.2)
    expected = scales * MEANS - 2 * abs(scales) * DEVIATIONS
    assert highest_levels(model, levels) == pytest.approx(expected, abs=1e-5)


def test_cvxpy_gets_one_constraint_with_a_multiplier_for_each():
    level = cp.Variable()
    constraint = sm.chance_cvxpy(SEVERAL, np.ones(2), level, 0.1)
    assert cp.Problem(cp.Maximize(level), [constraint]).solve("CLARABEL") == pytest.approx(-6)
    assert constraint.dual_value == pytest.approx([1, 0, 0, 0], abs=1e-6)


def parameter(model, size=None):
    """A rate with no value yet, and the function that gives it one."""
    if isinstance(model, Cvxpy):
        rate = cp.Parameter(size or (), name="risk")
        return rate, lambda value: setattr(rate, "value", value)
    rate = model.model.risk = pyo.Param(*[range(size)] if size else [], mutable=True)
    return rate, lambda value: rate.store_values(dict(enumerate(value)) if size else value)


@pytest.mark.parametrize(
    ("size", "settings", "steps", "bad"),
    [
        (None, {}, [(0.1, 3), (0.2, 2)], 5.0),
        (None, {"joint": True, "mean_radius": 1}, [(0.4, 4), (0.8, 3)], 1.2),
        (None, {"bound": "gaussian"}, [(0.025, 1.959964), (0.5, 0)], 0.6),
        (4, {}, [([0.1] * 4, 3), ([0.5, 0.1, 0.1, 0.2], [1, 3, 3, 2])], [0.1, 0.1, 0, 0.1]),
    ],
)
@in_each_language
def test_a_parameter_is_read_and_checked_at_each_solve(model, size, settings, steps, bad):
    levels = model.variables(4)
    rate, assign = parameter(model, size)
    chance(model, SEVERAL, [1.0, 1.0], levels, rate, **settings)
    assign(steps[0][0])
    highest_levels(model, levels)
    for value, kappas in steps:
        assign(bad)
        with pytest.raises(sm.InputError, match="rate"):
            model.solve()
        assign(value)
        model.solve()
        found = [levels[i].value for i in range(4)]
        assert found == pytest.approx(MEANS - kappas * DEVIATIONS, abs=1e-5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_follows_its_own_parameter(duplicate):
    level, rate = cp.Variable(), cp.Parameter(name="risk", value=0.2)
    first = cp.Problem(cp.Maximize(level), [sm.chance_cvxpy(MOMENTS, [1, 1], level, rate / 2)])
    second = duplicate(first)
    second.param_dict["risk"].value = 0.4
    assert [first.solve("CLARABEL"), second.solve("CLARABEL")] == pytest.approx([-6, -3])

    first = Pyomo()
    level, (rate, assign) = first.variables(), parameter(first)
    assign(0.2)
    chance(first, MOMENTS, [1, 1], level, rate / 2)
    first.minimise(-level)
    second = duplicate(first)
    second.model.risk.value = 0.4
    assert [first.solve(), second.solve()] == pytest.approx([6, 3])


@in_each_language
def test_a_rate_may_not_be_a_variable_or_start_out_bad(model):
    rate, assign = parameter(model)
    assign(5.0)
    for given, cause in [(model.variables(), "depends on a variable"), (rate, "write 0.05")]:
        with pytest.raises(sm.InputError, match=cause):
            chance(model, MOMENTS, [1, 1], 0, given)


FRAME = pd.DataFrame({"a": [1.0, 3.0], "b": [0.0, 1.0]})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"moments": []}, "empty"),
        ({"moments": [MOMENTS, np.eye(2)]}, "found ndarray"),
        ({"moments": [MOMENTS, sm.Moments([1], [[1]])]}, r"moments\[1\] has 1 features"),
        ({"moments": [sm.Moments.from_data(FRAME[[*o]]) for o in ("ab", "ba")]}, "another order"),
        ({"x": np.ones((2, 4))}, "x (must|has)"),
        ({"at_least": [0, 0, 0]}, "at_least (must|has)"),
        ({"at_least": [0, 0, math.nan, 0]}, "finite numbers"),
        ({"rate": [0.1, 0.1]}, "rate has 2 entries, for 4"),
        ({"rate": [0.1, 0.1, 5, 0.1]}, r"rate\[2\] must lie"),
        ({"rate": [0.1] * 4, "joint": True}, "one rate covers all"),
        ({"rate": 2, "joint": True}, "between 0 and 1"),
        ({"joint": "no"}, "True or False"),
        ({"mean_radius": -1}, "mean_radius must"),
    ],
)
@in_each_language
def test_refusals_of_many(model, changes, cause):
    arguments = {"moments": SEVERAL, "x": model.variables(2), "at_least": 0, "rate": 0.1}
    with pytest.raises(sm.InputError, match=cause):
        chance(model, **arguments | changes)
    assert not hasattr(model.model, "chance")

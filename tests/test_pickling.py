"""What users hold can go to another process, or be copied, and work there."""

import copy
import pickle

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest

import socp_margin as sm
from tests.support import blobs, line_problem


@pytest.fixture(params=["pickle", "deepcopy"])
def twin(request):
    if request.param == "deepcopy":
        return copy.deepcopy
    return lambda value: pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    ("bound", "rate"), [("chebyshev", 4 / 13), ("unimodal", 16 / 117), ("gaussian", 0.0668072013)]
)
def test_a_frontier(twin, bound, rate):
    frontier = twin(sm.frontier(line_problem(bound=bound)))  # the classes touch at κ = 1.5
    assert frontier.minimax_rate == pytest.approx(rate)
    assert frontier.best_fpr(rate) == pytest.approx(rate)


def test_moments_stay_read_only(twin):
    given = sm.Moments([1, 2], [[2, 1], [1, 2]], count=3)
    factored = sm.Moments.from_factor([1, 2], [[1, 1, 0], [1, 0, 1]], count=3)
    for original in (given, factored):
        np.testing.assert_allclose(original.covariance, [[2, 1], [1, 2]])
        moments = twin(original)
        np.testing.assert_allclose(moments.merge(given).covariance, [[2, 1], [1, 2]])
        for array in (moments.covariance, moments.factor):
            with pytest.raises(ValueError, match="read-only"):
                array[0, 0] = 0
        with pytest.raises(AttributeError, match="do not change"):
            moments.count = 1


def test_problems_solutions_and_comparisons(twin):
    solution = twin(sm.solve(twin(line_problem())))
    assert (solution.status, solution.t, solution.b) == ("optimal", *map(pytest.approx, (2, 3)))
    assert solution.predict([[1.4], [1.6]]).tolist() == [0, 1]
    assert "0.3077" in twin(sm.solve(solution.problem.with_rates(0.1, 0.1))).message
    comparison = sm.compare(line_problem(), ["native", "clarabel"])
    assert str(twin(comparison)) == str(comparison)


@pytest.mark.parametrize("options", [{"kernel": "rbf"}, {"shrinkage": 0.1}])
def test_solutions_with_a_kernel_or_wide_rows(twin, options):
    X, y = blobs(rows=8, features=40)
    solution = twin(sm.solve(sm.MarginProblem.from_data(X, y, 0.3, 0.3, **options)))
    assert (solution.predict(X) == y).all()
    assert sm.solve(solution.problem).t == pytest.approx(solution.t)


def test_a_cvxpy_model_with_its_embedding(twin):
    original = sm.embed_cvxpy(line_problem())
    first = cp.Problem(cp.Minimize(original.t), original.constraints)
    if twin is not copy.deepcopy:  # CVXPY cannot deep-copy a solved model that has parameters
        first.solve("SCS", eps=1e-9)
    embedding, model = twin((original, first))
    first.solve("CLARABEL")
    embedding.set_rates(0.8, 0.8)  # κ = 1/2, which leaves a margin of 2
    model.solve("CLARABEL")
    assert embedding.solution().t == pytest.approx(1, rel=1e-6)
    assert original.solution().t == pytest.approx(2, rel=1e-6)
    with pytest.raises(TypeError, match="no_such_setting"):
        model.solve("CLARABEL", no_such_setting=1)
    with pytest.raises(sm.SolverError, match="no result"):
        embedding.solution()


def test_a_pyomo_model_with_its_embedding(twin):
    model = pyo.ConcreteModel()
    embedding = sm.embed_pyomo(model, line_problem())
    model.objective = pyo.Objective(expr=embedding.t)
    model, embedding = twin((model, embedding))
    embedding.set_rates(0.8, 0.8)
    pyo.SolverFactory("socp_margin_clarabel").solve(model)
    assert embedding.solution().t == pytest.approx(1, rel=1e-6)
    embedding.set_rates(0.1, 0.1)
    with pytest.raises(sm.SolverError, match="no result"):
        embedding.solution()

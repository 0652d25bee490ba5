import copy
import pickle

import cvxpy as cp
import pytest

import socp_margin as sm
from tests.support import line_problem


def solved(**options):
    embedding = sm.embed_cvxpy(line_problem())
    model = cp.Problem(cp.Minimize(embedding.t), embedding.constraints)
    model.solve("CLARABEL", **options)
    return embedding, model


def break_down(model, **options):
    with pytest.raises(cp.SolverError):
        model.solve("CLARABEL", max_step_fraction=1e-9, **options)


@pytest.mark.parametrize("ignore_dpp", [False, True])
@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_solver_that_raises_leaves_no_result(ignore_dpp, rebuilt):
    embedding, model = solved(ignore_dpp=ignore_dpp)
    assert embedding.t.value == pytest.approx(2)
    if rebuilt:
        model = cp.Problem(model.objective, model.constraints)
    break_down(model, ignore_dpp=ignore_dpp)
    assert embedding.t.value is None


def test_looking_at_a_solved_model_keeps_its_result():
    embedding, model = solved()
    assert [parameter.value for parameter in model.parameters()] == pytest.approx([1, 1])
    assert max(constraint.violation() for constraint in model.constraints) < 1e-7
    assert model.is_dpp()
    assert model.size_metrics.num_scalar_variables == 3
    assert embedding.solution().w == pytest.approx([2])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_clears_its_own_variable(clone):
    embedding = sm.embed_cvxpy(line_problem())
    twin = clone(embedding)  # CVXPY cannot solve a deep copy of a variable that it has compiled.
    cp.Problem(cp.Minimize(embedding.t), embedding.constraints).solve("CLARABEL")
    model = cp.Problem(cp.Minimize(twin.t), twin.constraints)
    assert model.solve("CLARABEL") == pytest.approx(2)
    break_down(model)
    assert twin.t.value is None
    assert embedding.t.value == pytest.approx(2)

"""Users' own models and programs with squares in a comparison."""

import cvxpy as cp
import pyomo.environ as pyo
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Linear


def test_one_optimum_in_three_forms_and_no_model_is_changed():
    # The least of (x − 3)² for x ≤ 1 is 4.
    x = cp.Variable()
    in_cvxpy = cp.Problem(cp.Maximize(-cp.square(x - 3)), [x <= 1])
    in_pyomo = pyo.ConcreteModel()
    in_pyomo.x = pyo.Var(bounds=(None, 1), initialize=-7)
    in_pyomo.cost = pyo.Objective(expr=(in_pyomo.x - 3) ** 2)
    bound = Linear("bound", Affine({"x": -1.0}, 1.0))
    program = sm.ConicProgram({"x": None}, Affine({}), [bound], squares=Affine({"x": 1.0}, -3.0))

    comparison = sm.compare([in_cvxpy, in_pyomo, program], ["clarabel", "ecos"])
    assert comparison.verdict == "Both backends agree, and every answer is verified."
    objectives = {row.problem: row.objective for row in comparison.rows}
    assert objectives == pytest.approx({"model 1": -4, "model 2": 4, "program 3": 4})
    (row,) = sm.compare(in_pyomo, "auto").rows
    assert (row.problem, row.status) == ("the model", "optimal")
    assert (x.value, in_cvxpy.status, in_pyomo.x.value) == (None, None, -7)


def test_a_model_that_cannot_be_read_is_refused():
    with pytest.raises(sm.InputError, match="exp"):
        sm.compare(cp.Problem(cp.Minimize(cp.exp(cp.Variable()))), "clarabel")

"""Pyomo models, read as programs and solved in place."""

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pyomo.kernel as pmo
import pytest

import socp_margin as sm
from socp_margin.models.reading import read_model
from tests.backends.pyomo.support import new_model, solve, squares
from tests.support import CANCER_DISTANCES

BACKENDS = ["clarabel", "scs", "ecos", "pyomo"]


@pytest.fixture
def m():
    return new_model()


@pytest.fixture
def diet():
    """The least cost is 7 + 3·3.5 + 2·1.5 + 4, with one fish that is paid for already."""
    model = pyo.ConcreteModel()
    model.buy = pyo.Var(["rice", "fish", "beans"], bounds=(0, None))
    model.buy["fish"].fix(1)
    rice, fish, beans = model.buy.values()
    model.need = pyo.Param(initialize=6, mutable=True)
    model.cost = pyo.Objective(expr=3 * rice + 4 * fish + 2 * beans + 7)
    model.rules = pyo.Block()
    model.rules.enough = pyo.Constraint(expr=rice + fish + beans == model.need)
    model.rules.mix = pyo.Constraint([1], rule={1: (2, rice - beans, 9)})
    model.dual, model.rc = (pyo.Suffix(direction=pyo.Suffix.IMPORT) for _ in range(2))
    return model


def test_the_program_has_the_models_names(diet):
    program = sm.from_pyomo(diet)
    assert program.variables == {"buy": 3}
    bounds = {"buy[rice].lb", "buy[fish].fixed", "buy[beans].lb"}
    assert {block.name for block in program.blocks} == {"rules.enough", "rules.mix[1]", *bounds}
    answer = sm.solve(program)
    assert answer.objective == pytest.approx(24.5)
    assert answer.values["buy"] == pytest.approx([3.5, 1, 1.5])
    assert diet.buy["rice"].value is None


def test_a_mostly_idle_variable_goes_by_its_members(m):
    m.v = pyo.Var(range(100), within=pyo.NonNegativeReals)
    m.objective.expr = -m.v[7] - m.v[3]
    assert sm.from_pyomo(m).variables == {"v[7]": None, "v[3]": None}


def test_a_norm_in_a_sum_belongs_to_its_constraint(m):
    m.norms = pyo.Var()
    m.c = pyo.Constraint(expr=abs(m.x) + pyo.sqrt(m.y**2 + m.norms**2) <= 1)
    m.objective.expr = m.x - abs(m.y)
    reading = read_model(m)
    assert sorted(reading.constraints["c"]) == ["c", "c.norm_1", "c.norm_2"]
    assert list(reading.constraints) == ["c"]
    assert sm.solve(m).objective == pytest.approx(1)


def test_variables_of_two_models_with_one_name_stay_apart(m):
    other = new_model()
    m.objective.expr = m.p - other.p
    assert sm.solve(m).objective == pytest.approx(2)
    assert (m.p.value, other.p.value) == pytest.approx((2, 0), abs=1e-6)


def test_a_refusal_names_the_constraint(m):
    m.growth = pyo.Constraint([4], rule={4: pyo.exp(m.x) <= 1})
    with pytest.raises(sm.InputError, match=r"'growth\[4\]' is not a linear or second-order"):
        sm.from_pyomo(m)


def test_a_missing_number_is_named(m):
    m.unset = pyo.Param(mutable=True)
    m.x.setub(m.unset)
    with pytest.raises(sm.InputError, match="Variable 'x' uses 'unset', which has no value"):
        sm.solve(m)
    m.c = pyo.Constraint(expr=m.unset * m.x + m.y <= 1)
    with pytest.raises(sm.InputError, match="Constraint 'c' uses 'unset'"):
        sm.solve(m)
    m.unset = 1
    m.y.fix()
    with pytest.raises(sm.InputError, match="Constraint 'c' uses 'y'"):
        sm.solve(m)


@pytest.mark.parametrize("backend", [*BACKENDS, "pyomo:highs"])
def test_values_and_suffixes_are_those_that_highs_leaves(diet, backend):
    def left_in(model):
        rice, _, beans = model.buy.values()
        duals = [model.dual[model.rules.enough], model.dual[model.rules.mix[1]]]
        return [rice.value, beans.value, *duals, model.rc[rice], model.rc[beans]]

    for need, sense in ((6, pyo.minimize), (7, pyo.maximize)):
        diet.need, diet.cost.sense = need, sense
        twin = diet.clone()
        pyo.SolverFactory("highs").solve(twin)
        answer = sm.solve(diet, backend)
        assert (answer.status, answer.objective) == ("optimal", pytest.approx(twin.cost()))
        assert left_in(diet) == pytest.approx(left_in(twin), abs=1e-5)
        assert not diet.buy["rice"].stale


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("sense", [1, -1])
def test_a_quadratic_objective_is_kept_as_squares(m, backend, sense):
    m.objective.expr, m.objective.sense = sense * ((m.x - 3) ** 2 + (m.y - 4) ** 2 + 1), sense
    m.disc = pyo.Constraint(expr=squares(m) <= 1)
    assert sm.from_pyomo(m).squares.size == 2
    answer = sm.solve(m, backend)
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(17 * sense))
    assert (m.x.value, m.dual[m.disc]) == pytest.approx((0.6, -4 * sense), rel=1e-3)


def test_a_banded_quadratic_that_is_multiplied_out_stays_sparse(m):
    m.v = v = pyo.Var(range(41))
    m.objective.expr = sum(2 * v[i] * v[i + 1] - v[i] ** 2 - v[i + 1] ** 2 for i in range(40))
    m.ends = pyo.Constraint(expr=v[40] - v[0] == 80)
    rows = sm.from_pyomo(m).squares.terms["v"]
    assert rows.shape[0] == 40
    assert rows.nnz <= 3 * 40
    assert sm.solve(m).objective == pytest.approx(-40 * 2**2)


@pytest.mark.parametrize("backend", ["clarabel", "ecos"])
def test_rotated_cones_are_balanced_on_any_backend(m, backend):
    m.x.setlb(0)
    m.z = pyo.Var(bounds=(None, 0))
    m.far = pyo.Constraint(expr=m.x + m.z >= 1e6)
    m.c = pyo.Constraint(expr=m.x**2 <= m.y)
    m.objective.expr = -m.y
    assert sm.solve(m, backend).status == "optimal"
    assert (m.y.value, m.dual[m.far]) == pytest.approx((1e12, -2e6), rel=1e-3)


def test_a_solver_without_duals_leaves_none(diet):
    sm.solve(diet)
    assert sm.solve(diet, "pyomo:scip_direct").status == "feasible"
    assert diet.cost() == pytest.approx(24.5)
    assert not diet.dual


@pytest.mark.parametrize("how", ["infeasible", "limit", "plugin"])
def test_a_failed_solve_leaves_no_values(diet, how):
    sm.solve(diet)
    if how == "limit":
        assert sm.solve(diet, max_iter=1).status == how
    else:
        diet.need = 2
        assert (solve(diet) if how == "plugin" else sm.solve(diet).status) == "infeasible"
    assert [entry.value for entry in diet.buy.values()] == [None, 1, None]
    assert not diet.dual
    assert not diet.rc


def test_a_point_is_held_to_the_constraint_as_written(m):
    # Each norm is missed by a mere 1e-7, which its weight makes 0.1.
    m.c = pyo.Constraint(expr=1e6 * abs(m.x) + abs(m.y) <= 1)
    answer = sm.solve(m)
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(1))
    off = replace(answer, values={**answer.values, "x": 1e-7, "y": 1.0})
    assert max(answer.program.residuals(off.values).values()) < 5e-7
    assert read_model(m).broken(off, 5e-7) == {"c": pytest.approx(0.1)}


def test_one_block_of_a_model(m):
    m.part = pyo.Block()
    m.part.c = pyo.Constraint(expr=squares(m) <= 2)
    m.part.cost = pyo.Objective(expr=m.x + m.y)
    assert sm.solve(m.part).objective == pytest.approx(-2)
    assert m.x.value == pytest.approx(-1, rel=1e-3)


def test_a_kernel_block():
    k = pmo.block()
    k.x = pmo.variable_list(pmo.variable() for _ in range(2))
    k.r = pmo.variable(lb=0, ub=5)
    k.cone = pmo.conic.quadratic(k.r, k.x)
    k.gain = pmo.objective(3 * k.x[0] + 4 * k.x[1], sense=pmo.maximize)
    k.rc = pmo.suffix(direction=pmo.suffix.IMPORT)
    assert sm.from_pyomo(k).variables == {"x": 2, "r": None}
    assert sm.solve(k).objective == pytest.approx(25)
    assert (k.x[1].value, k.rc[k.r]) == pytest.approx((4, 5), rel=1e-3)
    k.far = pmo.constraint(k.x[0] >= 6)
    assert sm.solve(k).status == "infeasible"
    assert (k.r.value, len(k.rc)) == (None, 0)


def test_an_embedding_has_the_result_of_the_last_solve(problem):
    model = pyo.ConcreteModel()
    embedding = sm.embed_pyomo(model, problem)
    model.cost = pyo.Objective(expr=embedding.t)
    assert sm.solve(model).status == "optimal"
    assert embedding.solution().t == pytest.approx(2 / CANCER_DISTANCES[0.3, 0.3][0], rel=1e-5)
    assert sm.solve(model, max_iter=1).status == "limit"
    with pytest.raises(sm.SolverError, match="no result"):
        embedding.solution()


def test_from_cvxpy_to_pyomo_and_back():
    x = cp.Variable(2, name="x")
    gain = 5 - cp.sum_squares(x - np.array([3, 4]))
    model = sm.to_pyomo(cp.Problem(cp.Maximize(gain), [cp.norm(x) <= 1, x[0] >= -2]))
    assert sm.solve(model).objective == pytest.approx(-11)
    assert [entry.value for entry in model.x.values()] == pytest.approx([0.6, 0.8], rel=1e-3)
    back = sm.to_cvxpy(model)
    assert back.solve("CLARABEL") == pytest.approx(-11)
    assert back.var_dict["x"].value == pytest.approx([0.6, 0.8], rel=1e-3)


def test_scip_solves_a_pyomo_model_that_was_written_again(m):
    m.c = pyo.Constraint(expr=squares(m) <= m.p * m.q)
    m.objective.expr = m.x + m.y - (m.p - 2) ** 2 + 1
    again = sm.to_pyomo(m)
    pyo.SolverFactory("scip_direct").solve(again)
    assert again.objective() == pytest.approx(4 * math.sqrt(2) + 1, rel=1e-5)

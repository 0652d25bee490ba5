"""An embedding beside the model that a user would write."""

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Linear
from tests.agreement.richer import by_hand, hospitals
from tests.embedding.test_embedding import Pyomo, model, value  # noqa: F401
from tests.support import blobs, kappa, line_problem

X, y, SITE = hospitals()
RATES = {"north": 0.3, "south": 0.35, "west": 0.4}
RICHER = {"subgroups": SITE, "l1_ratio": 0.5, "signs": [1, 0, -1, 0, 1], "mean_radius": 0.1}


def written_out(problem):
    t, w, b = cp.Variable(), cp.Variable(problem.n_features), cp.Variable()
    sides = (1, problem.positive, problem.max_fnr), (-1, problem.negative, problem.max_fpr)
    cones = [kappa(r) * cp.norm(m.factor.T @ w) <= s * (m.mean @ w - b) - 1 for s, m, r in sides]
    return t, w, [cp.norm(w) <= t, *cones]


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("unit", [1.0, 100.0])
def test_multipliers_are_in_the_users_units(cancer, own, unit):
    problem = sm.MarginProblem.from_data(unit * cancer[0], cancer[1], 0.3, 0.3)
    e = sm.embed_cvxpy(problem, *([cp.Variable(30), cp.Variable()] if own else []))
    cp.Problem(cp.Minimize(e.t), e.constraints).solve("CLARABEL")
    assert e.constraints.names == ["norm", "positive", "negative"]
    assert [e.constraints[name] for name in e.constraints.names] == e.constraints[:]
    duals = [float(np.squeeze(each.dual_value)) for each in e.constraints]
    assert duals == pytest.approx([1, 2.448 / unit, 2.448 / unit], rel=3e-4)
    with pytest.raises(KeyError, match="The names are"):
        e.constraints["sick"]


@pytest.mark.parametrize(("rows", "unit"), [(15, 1.0), (15, 1e3), (200, 1.0)])
def test_a_first_order_solver_does_as_well_as_by_hand(rows, unit):
    data, labels = blobs(rows=rows, features=120)
    problem = sm.MarginProblem.from_data(unit * data, labels, 0.3, 0.3)
    e, (_, w, cones) = sm.embed_cvxpy(problem), written_out(problem)
    ours = cp.Problem(cp.Minimize(cp.norm1(e.w)), e.constraints)
    theirs = cp.Problem(cp.Minimize(cp.norm1(w)), cones)
    exact = theirs.solve("CLARABEL")
    theirs.solve("SCS", warm_start=False)
    assert ours.solve("SCS") == pytest.approx(
        exact, rel=max(1e-3, 2 * abs(theirs.value / exact - 1))
    )
    assert ours.solver_stats.num_iters <= 2 * theirs.solver_stats.num_iters


def test_reading_the_parameters_changes_nothing():
    e = sm.embed_cvxpy(line_problem())
    (whole := cp.Problem(cp.Minimize(e.t), e.constraints)).solve("CLARABEL")
    assert sorted(parameter.value for parameter in whole.parameters())[-2:] == [1, 1]
    assert e.solution().w == pytest.approx([2])


def test_the_norm_may_be_left_out_in_cvxpy():
    e = sm.embed_cvxpy(line_problem())
    cp.Problem(cp.Minimize(cp.norm1(e.w)), e.constraints[1:]).solve("CLARABEL")
    assert (e.solution().status, e.solution().w) == ("feasible", pytest.approx([2]))


@pytest.mark.parametrize("cone", ["squared", "sqrt"])
def test_the_norm_may_be_left_out_in_pyomo(cone):
    e = (whole := Pyomo(cone)).embed(line_problem())
    e.constraints["norm"].deactivate()
    whole.model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    whole.minimise(e.w[0])
    assert (e.solution().status, e.solution().w) == ("feasible", pytest.approx([2]))
    assert abs(whole.model.dual[e.constraints["positive"].define_head]) == pytest.approx(1, 1e-5)


def test_only_the_same_kernel_on_the_same_rows_shares_w(model):  # noqa: F811
    data, labels = blobs(rows=20)
    first, again, other = (
        sm.MarginProblem.from_data(rows, labels, rate, 0.4, kernel="rbf", gamma=0.5, shrinkage=0.1)
        for rows, rate in ((data, 0.4), (data, 0.3), (data[:, ::-1] + 1, 0.4))
    )
    for w in (model.embed(first).w, model.variables(first.n_features)):
        model.embed(first, w=w)
        model.embed(again, w=w)
        with pytest.raises(sm.InputError, match="different functions"):
            model.embed(other, w=w)


@pytest.mark.parametrize("own", [False, True])
def test_subgroups_and_side_conditions_embed(model, own):  # noqa: F811
    problem = sm.MarginProblem.from_data(X, y, 0.45, 0.45, **RICHER).with_blocks(
        Linear("cap", Affine({"z": 1.0, "w": [[0, -1, 0, 0, 0]]}), equality=True),
        Linear("small", Affine({"z": -1.0}, 0.05)),
        variables={"z": None},
    )
    e = model.embed(problem, **({"w": model.variables(5), "b": model.variables()} if own else {}))
    assert {"positive[west]", "signs", "cap"} <= set(e.constraints.names)
    e.set_rates(RATES, 0.4)
    expected, w, _ = by_hand(X, y, RATES, 0.4, **RICHER, more=lambda w, b: [w[1] <= 0.05])
    assert model.minimise(e.objective) == pytest.approx(expected, rel=1e-5)
    assert e.solution().status == "feasible"
    assert e.solution().values["z"] == value(e.variables["z"]) == pytest.approx(w[1], abs=1e-4)


@pytest.mark.parametrize("left_out", ["signs", "cap"])
def test_a_result_that_breaks_a_side_condition_is_not_feasible(left_out):
    problem = sm.MarginProblem.from_data(X, y, 0.45, 0.45, signs=[0, 0, -1, 0, 0])
    e = sm.embed_cvxpy(problem.with_blocks(Linear("cap", Affine({"w": [[0, -1, 0, 0, 0]]}))))
    kept = [e.constraints[name] for name in e.constraints.names if name != left_out]
    cp.Problem(cp.Minimize(e.t), kept).solve("CLARABEL")
    assert e.solution().status == "inaccurate"
    assert "breaks a side condition" in e.solution().message


def test_richer_problems_as_complete_models_and_files(tmp_path):
    problem = sm.MarginProblem.from_data(X, y, RATES, 0.4, **RICHER)
    expected = pytest.approx(by_hand(X, y, RATES, 0.4, **RICHER)[0], rel=1e-6)
    assert sm.to_cvxpy(problem).solve("CLARABEL") == expected
    whole = sm.to_pyomo(problem)
    pyo.SolverFactory("socp_margin_clarabel").solve(whole)
    assert pyo.value(whole.objective) == expected
    for name in ("problem.cbf", "problem.mat"):
        sm.export(problem, tmp_path / name)
        assert sm.solve(sm.read_program(tmp_path / name)).objective == expected
    with pytest.raises(sm.InputError, match=r"a ConicProgram, a cvxpy\.Problem or a Pyomo"):
        sm.to_cvxpy(3)

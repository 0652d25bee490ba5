"""The same models in both languages, against known optima."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import socp_margin as sm
from tests.support import CANCER_DISTANCES, line_problem, relative


class Cvxpy:
    def __init__(self):
        self.constraints, self.model, self.options = [], None, {}

    def variables(self, n=()):
        return cp.Variable(n)

    def embed(self, problem, **given):
        embedding = sm.embed_cvxpy(problem, **given)
        self.constraints += embedding.constraints
        return embedding

    def require(self, constraints):
        self.constraints += constraints

    def minimise(self, objective):
        self.model = cp.Problem(cp.Minimize(objective), self.constraints)
        return self.solve()

    def solve(self):
        return self.model.solve("CLARABEL", enforce_dpp=True, **self.options)


class Pyomo:
    def __init__(self, cone="squared", solver="socp_margin_clarabel"):
        self.cone, self.solver = cone, solver
        self.model = pyo.ConcreteModel()
        self.model.extra = pyo.ConstraintList()

    def variables(self, n=None):
        variable = pyo.Var() if n is None else pyo.Var(range(n))
        self.model.add_component(f"v{len(self.model.component_map())}", variable)
        return variable

    def embed(self, problem, **given):
        return sm.embed_pyomo(self.model, problem, cone=self.cone, **given)

    def require(self, constraints):
        for constraint in constraints:
            self.model.extra.add(constraint)

    def minimise(self, objective):
        self.model.del_component("objective")
        self.model.objective = pyo.Objective(expr=objective)
        return self.solve()

    def solve(self):
        results = pyo.SolverFactory(self.solver).solve(self.model, load_solutions=False)
        if results.solver.termination_condition == "infeasible":
            return np.inf
        self.model.solutions.load_from(results)
        return pyo.value(self.model.objective)


@pytest.fixture(params=["cvxpy", "squared", "sqrt"])
def model(request):
    return Cvxpy() if request.param == "cvxpy" else Pyomo(request.param)


@pytest.fixture(params=["owned", "users"])
def given(request, model):
    return {} if request.param == "owned" else {"w": model.variables(30), "b": model.variables()}


def value(expression):
    return expression.value if isinstance(expression, cp.Expression) else pyo.value(expression)


def box(w, limits):
    return [side * w[j] <= limits[j] for j in range(30) for side in (1, -1)]


def test_the_plain_optimum_in_the_users_units(model, given, raw_cancer):
    problem = sm.MarginProblem.from_data(*raw_cancer, 0.3, 0.3)
    e = model.embed(problem, **given)
    assert model.minimise(e.t) == pytest.approx(2 / CANCER_DISTANCES[0.3, 0.3][1], rel=1e-5)
    solution, exact = e.solution(), sm.solve(problem)
    assert (solution.status, solution.gap) == ("feasible", None)
    assert "may not be the widest" in solution.message
    assert relative([value(e.w[j]) for j in range(30)], exact.w) < 1e-3
    assert value(e.b) == solution.b == pytest.approx(exact.b, rel=1e-3)
    assert solution.worst_case_fnr == pytest.approx(exact.worst_case_fnr, rel=1e-3)
    assert (solution.predict(raw_cancer[0]) == exact.predict(raw_cancer[0])).all()


def test_nonnegative_weights(model, given, problem):
    e = model.embed(problem, **given)
    model.require([e.w[j] >= 0 for j in range(30)])
    assert model.minimise(e.t) == pytest.approx(7.372721, rel=1e-5)


def test_a_box_and_then_one_too_tight(model, given, problem):
    e = model.embed(problem, **given)
    model.require(box(e.w, [1.5] * 30))
    assert model.minimise(e.t) == pytest.approx(4.900394, rel=1e-5)
    model.require(box(e.w, [1.0] * 30))
    model.options = {"static_regularization_constant": 1e-7}  # as the manual advises for CVXPY
    assert model.minimise(e.t) == np.inf
    with pytest.raises(sm.SolverError, match="holds no result"):
        e.solution()


def test_a_one_norm_penalty(model, given, problem):
    e, sizes = model.embed(problem, **given), model.variables(30)
    model.require(box(e.w, sizes))
    assert model.minimise(e.t + sum(sizes[j] for j in range(30))) == pytest.approx(
        25.54523, rel=1e-5
    )


def test_two_sites_share_w(model, cancer):
    X, y = cancer
    first = model.embed(sm.MarginProblem.from_data(X[:285], y[:285], 0.3, 0.3))
    second = model.embed(sm.MarginProblem.from_data(X[285:], y[285:], 0.3, 0.3), w=first.w)
    assert model.minimise(first.t) == pytest.approx(5.570424, rel=1e-5)
    assert first.solution().status == second.solution().status == "feasible"
    assert first.solution().b != second.solution().b


def test_set_rates_needs_no_rebuild_and_forgets_the_old_result(model, given, problem):
    e = model.embed(problem, **given)
    with pytest.raises(sm.SolverError, match="not been solved"):
        e.solution()
    model.minimise(e.t)
    for rates, (distance, _) in CANCER_DISTANCES.items():
        e.set_rates(*rates)
        with pytest.raises(sm.SolverError, match="not been solved"):
            e.solution()
        assert model.solve() == pytest.approx(2 / distance, rel=1e-5)
        assert e.solution().problem.max_fnr == rates[0]
    with pytest.raises(sm.InputError, match=r"write 0\.3"):
        e.set_rates(30, 0.3)
    assert e.solution().status == "feasible"


def test_an_offset_of_a_billion(model):
    far = sm.MarginProblem(sm.Moments([1e9 + 3], [[1]]), sm.Moments([1e9], [[1]]), 0.5, 0.5)
    e = model.embed(far)
    assert model.minimise(e.t) == pytest.approx(2, rel=1e-6)
    assert e.solution().decision_function([[1e9 + 2]]) == pytest.approx(1, rel=1e-5)


def test_least_change_in_the_one_norm(model, cancer, problem):
    X, _ = cancer
    x, sizes = model.variables(30), model.variables(30)
    model.require([sm.decision_expression(sm.solve(problem), x) <= -1])
    model.require(box([x[j] - X[0, j] for j in range(30)], sizes))
    model.require([x[j] >= X[:, j].min() for j in range(30)])
    model.require([x[j] <= X[:, j].max() for j in range(30)])
    assert model.minimise(sum(sizes[j] for j in range(30))) == pytest.approx(13.126511, rel=1e-5)


def test_least_change_in_the_two_norm(model, cancer, problem):
    x = model.variables(30)
    model.require([sm.decision_expression(sm.solve(problem), x) <= -1])
    squares = sum((x[j] - cancer[0][0, j]) ** 2 for j in range(30))
    assert model.minimise(squares) ** 0.5 == pytest.approx(4.051284, rel=1e-5)


def test_w_of_the_wrong_length(model, problem):
    with pytest.raises(sm.InputError, match="30"):
        model.embed(problem, w=model.variables(29))


@pytest.mark.parametrize("tighten", ["constraint", "bound"])
def test_values_left_by_another_solver_are_not_passed_off(tighten):
    model = Pyomo(solver="scip_direct")
    w = model.variables(1)
    e = model.embed(line_problem(), w=w)
    model.minimise(e.t)
    assert e.solution().w == pytest.approx([2], rel=1e-4)
    model.require([w[0] <= 1]) if tighten == "constraint" else w[0].setub(1)
    assert model.solve() == np.inf
    with pytest.raises(sm.SolverError, match="earlier solve"):
        e.solution()


def test_values_from_before_an_unbounded_solve_are_not_passed_off():
    model, other = Pyomo(), Pyomo()
    e = model.embed(line_problem())
    model.minimise(e.t)
    other.minimise(other.embed(line_problem()).t)
    assert e.solution().status == "feasible"
    model.model.objective.sense = pyo.maximize
    pyo.SolverFactory("socp_margin_clarabel").solve(model.model)
    with pytest.raises(sm.SolverError, match="last solve found no solution"):
        e.solution()


def test_a_result_that_breaks_the_constraints_is_inaccurate():
    e = sm.embed_cvxpy(line_problem(), w=(w := cp.Variable(1)))
    cp.Problem(cp.Minimize(e.t), e.constraints).solve("CLARABEL")
    w.value = 0.9 * w.value
    assert e.solution().status == "inaccurate"
    assert "misses the constraints" in e.solution().message


def test_complete_models():
    model = sm.to_cvxpy(line_problem())
    model.solve("CLARABEL")
    assert model.var_dict["b"].value == pytest.approx(3)
    model = sm.to_pyomo(line_problem())
    pyo.SolverFactory("socp_margin_clarabel").solve(model)
    assert [model.t.value, model.w[0].value, model.b.value] == pytest.approx([2, 2, 3])
    assert model.positive.cone.name == "positive.cone"


def test_values_from_before_a_solver_error_are_not_passed_off():
    e = sm.embed_cvxpy(line_problem())
    model = cp.Problem(cp.Minimize(e.t), e.constraints)
    model.solve("CLARABEL")
    assert max(constraint.violation() for constraint in e.constraints) < 1e-7
    assert e.solution().status == "feasible"
    with pytest.raises(cp.SolverError):
        model.solve("CLARABEL", max_step_fraction=1e-9)
    with pytest.raises(sm.SolverError, match="holds no result"):
        e.solution()


def test_values_from_before_a_solve_that_loaded_nothing_are_not_passed_off():
    model = Pyomo()
    e = model.embed(line_problem())
    model.minimise(e.t)
    pyo.SolverFactory("socp_margin_clarabel").solve(model.model, load_solutions=False)
    with pytest.raises(sm.SolverError):
        e.solution()


def test_a_deactivated_block_has_no_result():
    model = Pyomo()
    e = model.embed(line_problem())
    model.minimise(e.t)
    next(model.model.component_objects(pyo.Block)).deactivate()
    with pytest.raises(sm.SolverError, match="deactivated"):
        e.solution()


def test_entries_follow_the_features_and_not_the_order_of_the_index():
    frame = pd.DataFrame({"a": [3.0, 5, 0, 1], "b": [0.0, 1, 1, 0]})
    solution = sm.solve(sm.MarginProblem.from_data(frame, [1, 1, 0, 0], 0.5, 0.5))
    expected = solution.decision_function([[7, 2]])[0]
    assert sm.decision_expression(solution, {1: 2, 0: 7}) == pytest.approx(expected)
    assert sm.decision_expression(solution, {"b": 2, "a": 7}) == pytest.approx(expected)
    with pytest.raises(sm.InputError, match=r"lacks \['b'\]"):
        sm.decision_expression(solution, {"B": 2, "a": 7})

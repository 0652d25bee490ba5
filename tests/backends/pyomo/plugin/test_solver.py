"""Pyomo's solver interface: its terminations, suffixes and arguments."""

import pickle

import pyomo.environ as pyo
import pytest
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import SolutionStatus
from pyomo.contrib.solver.common.util import NoOptimalSolutionError

import socp_margin as sm
from tests.backends.pyomo.support import NAME, new_model, optimum, results_of, solve, squares


@pytest.fixture
def m():
    return new_model()


def test_a_linear_program_with_duals_and_reduced_costs(m):
    m.objective.expr = 3 * m.x + 2 * m.y + 5 * m.p + 7
    m.total = pyo.Constraint(expr=m.x + m.y + m.p == 6)
    m.range = pyo.Constraint(expr=(-1, m.x - m.y, 2))
    m.slack = pyo.Constraint(expr=m.x >= -5)
    assert optimum(m) == pytest.approx(28)
    duals = [m.dual[m.total], m.dual[m.range], m.dual[m.slack], m.rc[m.p]]
    assert duals == pytest.approx([2.5, 0.5, 0, 2.5], abs=1e-6)


@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
def test_a_quadratic_objective(m, sense):
    m.objective.set_value(int(sense) * (m.x**2 + m.x * m.y + m.y**2 + 1))
    m.objective.sense = sense
    m.c = pyo.Constraint(expr=m.x + m.y >= 2)
    assert optimum(m) == pytest.approx(4 * int(sense))
    assert m.dual[m.c] == pytest.approx(3 * int(sense))


def test_fixed_variables_parameters_and_deactivated_parts(m):
    m.k = pyo.Var(within=pyo.Integers)
    m.k.fix(3)
    m.c = pyo.Constraint(expr=m.k * m.x + m.k * m.y <= m.rhs)
    m.off = pyo.Block()
    m.off.c = pyo.Constraint(expr=pyo.sin(m.x) == 2)
    m.off.deactivate()
    m.other = pyo.Objective(expr=m.x)
    m.other.deactivate()
    for rhs in (3, 6):
        m.rhs = rhs
        assert optimum(m) == pytest.approx(rhs / 3)
    m.broken = pyo.Constraint(expr=m.k <= 2)
    assert solve(m) == "infeasible"


def test_terminations(m):
    assert solve(m) == "unbounded"
    m.c = pyo.Constraint(expr=squares(m) <= 4)
    solver = pyo.SolverFactory(NAME)
    for settings, expected in (
        ({"timelimit": 1e-9}, "maxTimeLimit"),
        ({"options": {"max_iter": 1}}, "maxIterations"),
        ({}, "optimal"),
    ):
        assert m.x.value is None
        assert solver.solve(m, **settings).solver.termination_condition == expected
    m.c.set_value(squares(m) <= -1)
    assert solve(m) == "infeasible"
    assert not m.dual


def test_a_ray_in_an_infeasible_model_is_not_unbounded(m):
    m.c = pyo.Constraint(expr=m.p >= 3)
    assert solve(m) == "infeasible"


def test_no_objective_and_no_variables(m):
    m.del_component("objective")
    assert solve(m) == "optimal"
    m.c = pyo.Constraint(expr=m.x == 2)
    assert solve(m) == "optimal"
    assert m.x.value == pytest.approx(2)


def test_the_new_solver_interface(m, capsys):
    with pytest.raises(NoOptimalSolutionError):
        SolverFactory(NAME).solve(m)
    m.c = pyo.Constraint(expr=squares(m) <= 2)
    results = SolverFactory(NAME).solve(m, load_solutions=False, tee=True)
    assert (results.solution_status, m.x.value) == (SolutionStatus.optimal, None)
    assert results.incumbent_objective == pytest.approx(2)
    assert results.solution_loader.get_vars()[m.x] == pytest.approx(1)
    assert "Clarabel" in capsys.readouterr().out


def test_a_bad_value_for_an_option(m):
    m.ball = pyo.Constraint(expr=squares(m) <= 4)
    with pytest.raises(sm.InputError, match="direct_solve_method"):
        solve(m, options={"direct_solve_method": "x"})


def test_the_arguments_of_other_solvers(m, tmp_path, capsys):
    m.c = pyo.Constraint(expr=m.x + m.y <= 2 * m.p)
    results = results_of(m, suffixes=["dual"], logfile=tmp_path / "log", report_timing=True)
    assert m.dual[m.c] == pytest.approx(1)
    assert "Clarabel" in (tmp_path / "log").read_text()
    assert "solve and check" in capsys.readouterr().out
    assert pickle.loads(pickle.dumps(results)).solver.message == "Solved"
    m.del_component("dual")
    solution = results_of(m, suffixes=["dual", "rc"], load_solutions=False).solution(0)
    assert [entry["Dual"] for entry in solution.constraint.values()] == pytest.approx([1])
    assert max(entry["Rc"] for entry in solution.variable.values()) == pytest.approx(2)


def test_options_as_a_string_last_for_one_call(m):
    m.c = pyo.Constraint(expr=m.x**2 + m.y**2 <= 2)
    solver = pyo.SolverFactory(NAME)
    for settings, expected in (
        ({"options_string": "max_iter=1 presolve_enable=false"}, "maxIterations"),
        ({"options_string": "max_iter=1", "options": {"tol_feas": 1e-8}}, "maxIterations"),
        ({"options_string": "tol_gap_rel=1e-3 tol_gap_abs=1e-3 tol_feas=1e-3"}, "optimal"),
        ({}, "optimal"),
    ):
        assert solver.solve(m, **settings).solver.termination_condition == expected
    with pytest.raises(sm.InputError, match="name=value"):
        solver.solve(m, options_string="max_iter")

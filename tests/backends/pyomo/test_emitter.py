"""SCIP shares no code with our plugin, so it catches a mistake that the emitter shares with it."""

import math

import pyomo.environ as pyo
import pytest

import socp_margin as sm
from socp_margin.testing.programs import general_programs
from socp_margin_backends.pyomo import plugin
from socp_margin_backends.pyomo.emitter import emit_model
from tests.support import CANCER_DISTANCES, line_problem

T = 2 / CANCER_DISTANCES[0.3, 0.3][0]


@pytest.mark.parametrize(
    ("solver", "form"), [("scip_direct", "squared"), ("scip_direct", "sqrt"), (plugin.NAME, "sqrt")]
)
@pytest.mark.parametrize("case", list(general_programs()), ids=lambda case: case[0])
def test_general_programs(case, solver, form):
    plugin.register()
    _, program, optimum = case
    results = pyo.SolverFactory(solver).solve(emit_model(program, form).block, load_solutions=False)
    is_feasible = math.isfinite(optimum)
    assert results.solver.termination_condition == ("optimal" if is_feasible else "infeasible")
    if is_feasible:
        assert results.problem.upper_bound == pytest.approx(optimum, rel=1e-5)


def test_scip_solves_the_emitted_classifier(problem):
    model = sm.to_pyomo(problem)
    pyo.SolverFactory("scip_direct").solve(model)
    assert model.t.value == pytest.approx(T, rel=1e-5)


def test_scip_as_a_backend(problem):
    solution = sm.solve(problem, "pyomo:scip_direct")
    assert (solution.status, solution.t) == ("optimal", pytest.approx(T, rel=1e-6))
    assert sm.solve(line_problem(0.1, 0.1), "pyomo:scip_direct").status == "infeasible"


def test_the_backend_goes_through_pyomo(monkeypatch):
    models, solve = [], plugin.solver.ClarabelSolver.solve

    def spy(self, model):
        models.append(model)
        return solve(self, model)

    monkeypatch.setattr(plugin.solver.ClarabelSolver, "solve", spy)
    assert sm.solve(line_problem(), "pyomo").status == "optimal"
    assert [type(model) for model in models] == [pyo.ConcreteModel]


def test_a_solver_without_cones_fails_and_says_so(capfd):
    assert sm.solve(line_problem(), "pyomo:highs").status == "failed"
    with pytest.raises(sm.InputError, match="finds no solver 'nonesuch'"):
        sm.solve(line_problem(), "pyomo:nonesuch")
    with pytest.raises(sm.InputError, match="'squared'"):
        sm.to_pyomo(line_problem(), cone="round")
    assert capfd.readouterr() == ("", "")

"""The ``pyomo`` backends on programs other than the classifier's."""

import itertools
from types import SimpleNamespace

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.opt import SolverResults
from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear, Options
from socp_margin_backends.pyomo.backend import PyomoBackend
from tests.backends.pyomo.support import NAME, optimum
from tests.support import line_problem

X = Affine({"x": np.eye(2)})
DISC = ConicProgram(
    {"x": 2}, Affine({"x": [3, 4]}), [Cone("disc", Affine({}, 10.0), X, 2.0)], maximise=True
)


def test_duals_of_a_weighted_cone_and_of_rows():
    answer = sm.solve(DISC, "pyomo")
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(25))
    assert answer.duals["disc"] == pytest.approx([2.5, -1.5, -2], rel=1e-5)
    assert 0 < answer.solver_seconds < answer.seconds
    rows = Linear("wall", Affine({"x": [-1, 0]}, 1.0)), Linear("y", Affine({"x": [0, 1]}), True)
    duals = sm.solve(DISC.with_blocks(*rows), "pyomo").duals
    assert [*duals["wall"], *duals["y"]] == pytest.approx([3, -4])


def test_rays():
    apart = sm.solve(DISC.with_blocks(Linear("far", Affine({"x": [1, 0]}, -6.0))), "pyomo")
    assert apart.status == "infeasible"
    assert apart.duals["far"] == pytest.approx(-2 * apart.duals["disc"][1])
    wedge = Cone("wedge", Affine({"x": [1, 0]}), Affine({"x": [0, 1]}, 1.0))
    endless = sm.solve(ConicProgram({"x": 2}, Affine({"x": [-1, 0]}), [wedge]), "pyomo")
    assert endless.status == "unbounded"
    assert endless.ray["x"][0] >= abs(endless.ray["x"][1])


@pytest.mark.parametrize(
    ("backend", "status"), [("pyomo", "optimal"), ("pyomo:scip_direct", "feasible")]
)
def test_idle_parts_and_awkward_names(backend, status):
    program = DISC.with_blocks(
        Linear("dual", Affine({"x": [[0, 0], [-1, 0]]}, [0.0, 9.0])),
        Linear("objective", Affine({}, [0.0, 0.0]), equality=True),
        Cone("name", Affine({}, 1.0), X, 0.0),
        Cone("a b[0].c'", Affine({}, 5.0), Affine({}, [3.0, 1.0])),
        Linear("", Affine({"x": [1, 0]}, 9.0)),
        variables={"_unused": 3, "rc": None},
    )
    answer = sm.solve(program, backend)
    assert (answer.status, answer.objective) == (status, pytest.approx(25, rel=1e-6))
    assert 0 <= answer.solver_seconds < answer.seconds
    assert optimum(sm.to_pyomo(program)) == pytest.approx(25)


@pytest.mark.parametrize(
    "block",
    [
        Linear("false", Affine({}, [1.0, -1.0])),
        Linear("false", Affine({"x": [0, 0]}, 2.0), equality=True),
        Cone("false", Affine({}, 1.0), Affine({}, 2.0)),
    ],
)
def test_a_constant_constraint_that_is_false(block):
    assert sm.solve(DISC.with_blocks(block), "pyomo").status == "infeasible"


def test_limits():
    assert sm.solve(DISC, "pyomo", max_iter=1).status == "limit"
    assert sm.solve(DISC, "pyomo", time_limit=1e-9).status == "limit"


class Recorder(PersistentSolver):
    """A stand-in for a solver that needs a licence, which keeps what it is told."""

    def __init__(self):
        self.model = self.told = None

    def set_instance(self, model):
        self.model = model

    def solve(self, model, **settings):
        assert model is self.model
        self.told = settings["options"]
        return SolverResults()


@pytest.mark.parametrize(
    ("name", "seconds", "tolerance", "package"),
    [
        ("gurobi_direct", "TimeLimit", "BarQCPConvTol", "gurobipy"),
        ("gurobi_persistent", "TimeLimit", "BarQCPConvTol", "gurobipy"),
        ("cplex_direct", "timelimit", "barrier_qcpconvergetol", "cplex"),
        ("mosek_direct", "dparam.optimizer_max_time", "dparam.intpnt_co_tol_rel_gap", "mosek"),
        ("xpress_direct", "timelimit", "bargapstop", "xpress"),
        ("cyipopt", "max_cpu_time", "tol", "cyipopt"),
        ("appsi_ipopt", "max_cpu_time", "tol", "appsi_ipopt"),
    ],
)
def test_settings_reach_each_solver(monkeypatch, name, seconds, tolerance, package):
    backend, solver = PyomoBackend(name), Recorder()
    monkeypatch.setattr(pyo, "SolverFactory", lambda _: solver)
    a_second_to_build = SimpleNamespace(perf_counter=itertools.count().__next__)
    monkeypatch.setattr("socp_margin_backends.pyomo.backend.time", a_second_to_build)
    backend.solve(DISC, Options(tol=5e-4, time_limit=4))
    assert (solver.told[seconds], solver.told[tolerance]) == pytest.approx((3, 1e-6))
    assert package in backend.packages


@pytest.mark.parametrize("setting", [{"tol": 1e-3}, {"time_limit": 4}])
def test_a_setting_that_cannot_be_passed_on_warns(monkeypatch, setting):
    monkeypatch.setattr(pyo, "SolverFactory", lambda _: Recorder())
    monkeypatch.setattr(PyomoBackend, "unavailable", lambda _: None)
    with pytest.warns(UserWarning, match=f"{next(iter(setting))} cannot be passed on"):
        sm.solve(DISC, "pyomo:other_direct", **setting)


class Disguised:
    """The plugin under another solver's name, which answers through Pyomo's older interface."""

    def __init__(self):
        sm.register_pyomo_solver()
        self.plugin = pyo.SolverFactory(NAME)

    def available(self, exception_flag):
        return True

    def version(self):
        return 3, 14, 19

    def solve(self, model, options, **settings):
        return self.plugin.solve(model, **settings)


@pytest.mark.parametrize(("name", "status"), [("ipopt", "optimal"), ("other", "feasible")])
def test_only_a_solver_with_duals_proves_an_optimum(monkeypatch, name, status):
    solver = Disguised()
    monkeypatch.setattr(pyo, "SolverFactory", lambda _: solver)
    answer = sm.solve(DISC, PyomoBackend(name))
    assert (answer.status, answer.objective) == (status, pytest.approx(25))


def test_a_comparison_shows_the_version_of_an_executable(monkeypatch):
    solver = Disguised()
    monkeypatch.setattr(pyo, "SolverFactory", lambda _: solver)
    assert sm.compare(line_problem(), ["pyomo:ipopt"]).versions["ipopt"] == "3.14.19"


@pytest.mark.parametrize("name", ["mosek", "mosek_direct", "mosek_persistent"])
def test_mosek_declines_cones_and_takes_rows(name):
    backend = PyomoBackend(name)
    assert "cvxpy:MOSEK" in backend.unsupported(DISC)
    assert backend.unsupported(ConicProgram({"x": 2}, Affine({}), [Linear("signs", X)])) is None


@pytest.mark.parametrize("backend", ["pyomo", "pyomo:highs"])
def test_squares_reach_the_solver_without_a_cone(backend):
    wall = Linear("wall", Affine({"x": [1, 1]}, -2.0))
    program = ConicProgram({"x": 2}, Affine({}, 5.0), [wall], maximise=True, squares=X)
    answer = sm.solve(program, backend)
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(3))
    assert answer.duals["wall"] == pytest.approx([2], rel=1e-5)

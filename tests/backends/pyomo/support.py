"""What the tests of the Pyomo plugin share."""

import pyomo.environ as pyo

import socp_margin as sm

NAME = "socp_margin_clarabel"


def new_model():
    sm.register_pyomo_solver()
    model = pyo.ConcreteModel()
    model.x, model.y = pyo.Var(), pyo.Var()
    model.p, model.q = pyo.Var(bounds=(0, 2)), pyo.Var(bounds=(0, 8))
    model.rhs = pyo.Param(initialize=0.0, mutable=True)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    model.rc = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    model.objective = pyo.Objective(expr=model.x + model.y, sense=pyo.maximize)
    return model


def results_of(model, **settings):
    sm.register_pyomo_solver()
    return pyo.SolverFactory(NAME).solve(model, **settings)


def solve(model, **settings):
    return results_of(model, **settings).solver.termination_condition


def optimum(model):
    assert solve(model) == "optimal"
    return pyo.value(model.objective)


def squares(m):
    return m.x**2 + m.y**2

"""CVXPY's own tests of a solver, with their values and duals, on each general backend."""

import cvxpy as cp
import pytest
from cvxpy.tests import solver_test_helpers as helpers

import socp_margin as sm

BACKENDS = ["clarabel", "ecos", "scs", "pyomo"]
SUITES = {
    "StandardTestLPs": [f"lp_{number}" for number in range(7)],
    "StandardTestQPs": ["qp_0", "qp_parameter_update"],
    "StandardTestSOCPs": ["socp_0", "socp_1", "socp_2", "socp_3ax0", "socp_3ax1", "socp_4"],
    "StandardTestInfeasibleProblems": ["lp_ineq_constraints", "lp_eq_constraints", "soc"],
}
# The lowest CVXPY that we admit lacks the newest of these.
CASES = {
    name: getattr(getattr(helpers, suite), f"test_{name}")
    for suite, names in SUITES.items()
    for name in names
    if hasattr(getattr(helpers, suite, None), f"test_{name}")
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CASES)
def test_a_standard_problem(name, backend, monkeypatch):
    def solve(model, solver, **_):
        assert sm.solve(model, solver).status in ("optimal", "infeasible", "unbounded")

    monkeypatch.setattr(cp.Problem, "solve", solve)
    CASES[name](backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["lp_bound_attr", "qp_bound_attr", "socp_bounds_attr"])
def test_a_standard_problem_with_bounds(name, backend):
    case = getattr(helpers, name)()
    assert sm.solve(case.prob, backend).status == "optimal"
    case.verify_objective(places=4)
    case.verify_primal_values(places=3)

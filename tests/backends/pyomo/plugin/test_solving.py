"""Models whose numbers mislead a solver. The right answers are closed forms."""

import numpy as np
import pyomo.environ as pyo
import pytest

from socp_margin_backends.direct_clarabel import LoggedClarabel
from tests.backends.pyomo.support import new_model, optimum, results_of, solve


@pytest.fixture
def m():
    return new_model()


@pytest.mark.parametrize("far", [1e9, 1e12, 1e15, 1e19, 1e30])
def test_distant_bounds_do_not_make_a_disc_unbounded(m, far):
    m.x.bounds = m.y.bounds = (-far, far)
    m.disc = pyo.Constraint(expr=m.x**2 + m.y**2 <= 25)
    m.objective.expr = 3 * m.x + 4 * m.y
    assert optimum(m) == pytest.approx(25, rel=1e-6)


@pytest.mark.parametrize("s", [0, 1e4, 5e6])
def test_squares_in_the_objective_are_not_multiplied_out(m, s):
    m.disc = pyo.Constraint(expr=(m.x - s) ** 2 + (m.y - s) ** 2 <= 1)
    m.objective.expr = -((m.x - s - 3) ** 2) - (m.y - s - 4) ** 2
    assert optimum(m) == pytest.approx(-16, rel=1e-6)
    assert m.dual[m.disc] == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize("most", [1e-3, 1e-6, 1e-8])
def test_a_hyperbola_close_to_its_asymptote(m, most):
    m.x.setlb(0)
    m.y.bounds = (0, most)
    m.c = pyo.Constraint(expr=m.x * m.y >= 1)
    m.objective.expr = -m.x
    assert optimum(m) == pytest.approx(-1 / most, rel=1e-6)
    m.objective.deactivate()
    assert solve(m) == "optimal"
    assert m.x.value * m.y.value >= 1 - 2e-6


@pytest.mark.parametrize("as_bound", [True, False])
@pytest.mark.parametrize("least", [1e3, 1e6, 1e8])
def test_a_parabola_is_feasible_however_far_out(m, least, as_bound):
    m.z = pyo.Var(bounds=(None, 0))
    m.far = pyo.Constraint(expr=m.x >= least if as_bound else m.x + m.z >= least)
    m.c = pyo.Constraint(expr=m.x**2 <= m.y)
    m.objective.expr = -m.y
    assert optimum(m) == pytest.approx(-(least**2), rel=1e-6)


def test_a_contradiction_between_large_numbers(m):
    m.low, m.high = pyo.Constraint(expr=m.x >= 1e9 + 1), pyo.Constraint(expr=m.x <= 1e9)
    m.objective.expr = m.x
    assert solve(m) == "infeasible"


def test_huge_coefficients_in_constraints_that_do_not_bind(m):
    m.v = pyo.Var(range(3), bounds=(0, None))
    a, b, c = m.v.values()
    m.total, m.mix = pyo.Constraint(expr=a + b + c <= 5000), pyo.Constraint(expr=3 * a + b <= 9000)
    m.share = pyo.Constraint(range(3), rule=lambda m, j: m.v[j] <= 1e9 * (a + b + c))
    m.objective.expr = 70 * a + 45 * b + 20 * c
    assert optimum(m) == pytest.approx(275_000, rel=1e-6)
    assert 275_000 <= results_of(m).problem.upper_bound <= 275_001


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
@pytest.mark.parametrize("weight", [1e-8, 1, 1e8])
def test_least_squares_finds_the_point_and_not_only_the_value(m, size, weight):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(12, 4)), size * rng.normal(size=12)
    m.v = pyo.Var(range(4))
    m.objective.expr = -weight * sum(r**2 for r in A @ np.array(list(m.v.values())) - b)
    assert solve(m) == "optimal"
    found = [entry.value for entry in m.v.values()]
    assert found == pytest.approx(np.linalg.lstsq(A, b)[0], abs=1e-7 * size)


def test_a_quadratic_objective_may_be_unbounded_or_infeasible(m):
    m.objective.expr = m.y - (m.x - 1) ** 2
    assert solve(m) == "unbounded"
    m.c = pyo.Constraint(expr=m.p >= 3)
    assert solve(m) == "infeasible"


def test_a_rotated_cone_at_its_apex(m):
    m.c = pyo.Constraint(expr=m.x**2 <= m.p * m.q)
    m.objective.expr = m.q - m.p
    assert optimum(m) == pytest.approx(8, rel=1e-6)


@pytest.mark.parametrize(("x", "condition"), [(0.0, "unknown"), (9.0, "error")])
def test_a_false_claim_is_not_passed_on(m, monkeypatch, x, condition):
    honest = LoggedClarabel.solve

    def lying(self, program, options):
        raw = honest(self, program, options)
        raw.values["x"][:] = raw.values["y"][:] = x
        return raw

    monkeypatch.setattr(LoggedClarabel, "solve", lying)
    m.disc = pyo.Constraint(expr=m.x**2 + m.y**2 <= 1)
    results = results_of(m)
    assert results.solver.termination_condition == condition
    assert results.problem.upper_bound in (None, float("inf"))
    assert m.x.value == (None if x else 0)

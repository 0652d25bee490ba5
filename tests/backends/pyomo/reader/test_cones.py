"""The ways to write a cone that the reader recognises, and what it refuses."""

import math

import numpy as np
import pyomo.environ as pyo
import pyomo.kernel as kernel
import pytest
from pyomo.gdp import Disjunction

import socp_margin as sm
from tests.backends.pyomo.support import new_model, optimum, solve, squares

ROOT2 = math.sqrt(2)


@pytest.fixture
def m():
    return new_model()


# Each as body ≤ 0, with the largest x + y that it allows.
CONES = {
    "ball": (lambda m: squares(m) - 4, 2 * ROOT2),
    "standard": (lambda m: squares(m) - m.p**2, 2 * ROOT2),
    "scaled": (lambda m: 9 * squares(m) - 4 * m.p**2, 4 * ROOT2 / 3),
    "shifted": (lambda m: (m.x - 1) ** 2 + (m.y + 3) ** 2 - (m.p + 1) ** 2, 3 * ROOT2 - 2),
    "constant in the tail": (lambda m: squares(m) + 2 - m.p**2, 2),
    "cross terms": (lambda m: (m.x + m.y) ** 2 + (m.x - 2 * m.y) ** 2 - m.p**2, 2),
    "singular": (lambda m: (m.x + m.y - 1) ** 2 - m.p**2, 3),
    "rotated": (lambda m: squares(m) - m.p * m.q, 4 * ROOT2),
    "rotated and shifted": (lambda m: squares(m) - 2 * (m.p + 2) * m.q, 8 * ROOT2),
    "sum for a head": (lambda m: squares(m) - (m.p + m.q) ** 2, 10 * ROOT2),
    "rotated with a sum": (lambda m: squares(m) - m.p * (m.q + 5 * m.p), 6 * ROOT2),
    "multiplied out": (lambda m: squares(m) - m.p**2 - 2 * m.p - 1, 3 * ROOT2),
    "parabola": (lambda m: m.x**2 + m.y, 0.25),
    "root": (lambda m: pyo.sqrt(squares(m)) - m.p - m.q, 10 * ROOT2),
    "power": (lambda m: 2 * (squares(m) + 2) ** 0.5 - 4, 2),
}


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("name", CONES)
def test_cones_and_their_duals(m, name, flipped):
    body, expected = CONES[name]
    m.c = pyo.Constraint(expr=-body(m) >= m.rhs if flipped else body(m) <= m.rhs)
    assert optimum(m) == pytest.approx(expected, rel=1e-6)
    dual, step = m.dual[m.c], 1e-3 if flipped else -1e-3
    m.rhs = step
    assert dual == pytest.approx((optimum(m) - expected) / step, rel=2e-3)


def test_a_head_kept_to_one_sign_by_a_constraint(m):
    m.r = pyo.Var()
    m.c = pyo.Constraint(expr=squares(m) <= m.r**2)
    m.sign = pyo.Constraint(expr=(0, -2 * m.r, 2))
    assert optimum(m) == pytest.approx(ROOT2)


def constraint(rule):
    return lambda m: pyo.Constraint(expr=rule(m))


@pytest.mark.parametrize(
    ("component", "cause"),
    [
        (constraint(lambda m: m.n[1] <= m.x), r"'n\[1\]' is integer"),
        (constraint(lambda m: squares(m) >= 1), "'bad' is not convex"),
        (constraint(lambda m: squares(m) == 1), "'bad' is not convex"),
        (constraint(lambda m: squares(m) == m.p**2), "'bad' is not convex"),
        (constraint(lambda m: m.p * m.q <= 1), "'bad' is not"),
        (constraint(lambda m: m.p * m.q <= 0), "'bad' is not convex"),
        (constraint(lambda m: squares(m) + 3 * m.x * m.y <= 1), "'bad' is not convex"),
        (constraint(lambda m: squares(m) <= m.p**2 + 1), "'bad' is not a cone"),
        (constraint(lambda m: m.x**2 + m.y <= m.p**2), "'bad' is not a cone"),
        (constraint(lambda m: m.p**2 <= m.x**2), "'bad'.*'x' lets it be negative"),
        (constraint(lambda m: m.y**2 <= m.p * m.x), "'bad'.*'x' lets it be negative"),
        (constraint(lambda m: m.y**2 <= (m.p - 1) ** 2), "'bad'.*'p' lets it be negative"),
        (constraint(lambda m: pyo.sqrt(squares(m)) >= 1), "'bad' is not convex"),
        (constraint(lambda m: pyo.sqrt(m.p) <= 1), "'bad' is not a cone"),
        (constraint(lambda m: pyo.exp(m.x) <= 1), "'bad' is not a linear or second-order"),
        (constraint(lambda m: m.x**3 <= 1), "'bad' is not a linear or second-order"),
        (lambda m: pyo.Objective(expr=m.x), "'objective', 'bad' are all active"),
        (lambda m: pyo.SOSConstraint(var=m.n, sos=1), "'bad' is a SOSConstraint"),
        (lambda m: Disjunction(expr=[m.x <= 1, m.x >= 2]), "'bad' is a Disjunction"),
        (lambda m: kernel.constraint(m.x <= 1), "'bad' comes from pyomo.kernel"),
    ],
)
def test_refusals_name_the_component(m, component, cause):
    m.n = pyo.Var([1, 2], within=pyo.Binary)
    m.bad = component(m)
    with pytest.raises(sm.InputError, match=cause):
        solve(m)


def test_a_maximised_convex_objective_is_refused(m):
    m.objective.expr = squares(m)
    with pytest.raises(sm.InputError, match="Objective 'objective' is not convex"):
        solve(m)


@pytest.mark.parametrize("least", [1e2, 1e4, 1e5, 1e6])
def test_a_parabola_far_from_its_apex(m, least):
    m.x.setlb(least)
    m.curve = pyo.Constraint(expr=m.x**2 <= m.y)
    m.objective.set_value(-m.y)
    assert optimum(m) == pytest.approx(-(least**2), rel=1e-5)


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_least_squares_as_a_cone(m, seed, root):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(3 + seed, 5)), 10 * rng.normal(size=3 + seed)
    m.v, m.r = pyo.Var(range(5)), pyo.Var(bounds=(0, None))
    total = sum(
        (row @ np.array(list(m.v.values())) - end) ** 2 for row, end in zip(A, b, strict=True)
    )
    m.cone = pyo.Constraint(expr=pyo.sqrt(total) <= m.r if root else total <= m.r**2)
    m.objective.set_value(-m.r)
    residual = np.linalg.norm(A @ np.linalg.lstsq(A, b)[0] - b)
    assert optimum(m) == pytest.approx(-residual, abs=1e-6)


def test_a_small_disc_far_from_the_origin(m):
    m.disc = pyo.Constraint(expr=(m.x - 5e5) ** 2 + (m.y - 5e6) ** 2 <= 0.01)
    assert optimum(m) - 5.5e6 == pytest.approx(0.1 * ROOT2, abs=0.01)

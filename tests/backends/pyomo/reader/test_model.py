"""Norms in objectives and constraints, and ``pyomo.kernel`` models."""

import math

import numpy as np
import pyomo.environ as pyo
import pyomo.kernel as pmo
import pytest

import socp_margin as sm
from tests.backends.pyomo.support import new_model, optimum, results_of, solve


@pytest.fixture
def m():
    return new_model()


def distance(m, a, b):
    return pyo.sqrt((m.x - a) ** 2 + (m.y - b) ** 2)


# Each with its least value.
OBJECTIVES = {
    "Fermat point": (
        lambda m: distance(m, -1, 0) + distance(m, 1, 0) + distance(m, 0, math.sqrt(3)),
        2 * math.sqrt(3),
    ),
    "median": (lambda m: sum(abs(m.x - a) for a in (1, 2, 7)), 6),
    "lasso": (lambda m: (m.x - 3) ** 2 + 2 * abs(m.x), 5),
    "norm and slope": (lambda m: 5 * (m.x**2 + 1) ** 0.5 - 3 * m.x, 4),
    "nested multiples": (lambda m: 2 * (abs(m.p - 5) / 4 + 1), 3.5),
}


@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_norms_in_the_objective(m, name, sense):
    rule, least = OBJECTIVES[name]
    m.objective.expr, m.objective.sense = int(sense) * rule(m), sense
    assert optimum(m) == pytest.approx(int(sense) * least, rel=1e-6)


# Each as body ≤ 0, with the largest x + y that it allows.
SUMS = {
    "ellipse": (lambda m: distance(m, -3, 0) + distance(m, 3, 0) - 10, math.sqrt(41)),
    "diamond": (lambda m: abs(m.x) + 2 * abs(m.y) - 3, 3),
    "one abs": (lambda m: abs(2 * m.x + 2 * m.y - 1) - 3, 2),
    "abs and a square": (lambda m: m.x**2 + abs(m.y) - 1, 1.25),
}


@pytest.mark.parametrize("name", SUMS)
def test_sums_of_norms_and_their_duals(m, name):
    body, expected = SUMS[name]
    m.c = pyo.Constraint(expr=body(m) <= m.rhs)
    assert optimum(m) == pytest.approx(expected, rel=1e-6)
    dual, m.rhs = m.dual[m.c], 1e-3
    assert dual == pytest.approx((optimum(m) - expected) / 1e-3, rel=2e-3)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda m: abs(m.x) - abs(m.y) <= 1, "is not convex"),
        (lambda m: abs(m.x) == 1, "is not convex"),
        (lambda m: abs(m.x) + abs(m.y) >= 1, "is not convex"),
        (lambda m: abs(m.x) <= m.p**2, "is not a cone"),
        (lambda m: abs(m.x**2 - 1) <= 1, "takes abs of an expression that is not linear"),
        (lambda m: m.p * abs(m.x) <= 1, "is not a linear or second-order"),
    ],
)
def test_other_uses_of_norms_are_refused(m, rule, cause):
    m.bad = pyo.Constraint(expr=rule(m))
    with pytest.raises(sm.InputError, match=f"'bad' {cause}"):
        solve(m)


def test_a_maximised_norm_is_refused(m):
    m.objective.expr = abs(m.p - 1)
    with pytest.raises(sm.InputError, match="Objective 'objective' is not convex"):
        solve(m)


@pytest.fixture
def k():
    model = pmo.block()
    model.x, model.y, model.r = pmo.variable(), pmo.variable(), pmo.variable(lb=0, ub=5)
    model.objective = pmo.objective(3 * model.x + 4 * model.y, sense=pmo.maximize)
    model.dual, model.rc = (pmo.suffix(direction=pmo.suffix.IMPORT) for _ in range(2))
    return model


def test_a_kernel_model_with_its_suffixes(k):
    k.cone = pmo.conic.quadratic(k.r, [k.x, k.y])
    k.off = pmo.constraint(k.x <= 0)
    k.off.deactivate()
    assert optimum(k) == pytest.approx(25)
    assert (k.dual[k.cone], k.rc[k.r]) == pytest.approx((0.5, 5), rel=1e-5)


def test_kernel_cones_as_domains(k):
    k.cone = pmo.conic.quadratic.as_domain(2, [k.x - 1, k.y])
    assert optimum(k) == pytest.approx(13)
    k.cone.deactivate()
    k.rotated = pmo.block_list([pmo.conic.rotated_quadratic.as_domain(k.r, 10, [k.x, k.y])])
    assert optimum(k) == pytest.approx(50)


def test_a_kernel_model_loaded_later(k):
    k.rows = pmo.matrix_constraint(np.eye(2), ub=np.array([1, 2]), x=[k.x, k.y])
    results = results_of(k, load_solutions=False)
    assert k.x.value is None
    k.load_solution(results.solution(0))
    assert (k.y.value, k.dual[k.rows[1]]) == pytest.approx((2, 4))


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (lambda k: pmo.conic.primal_exponential.as_domain(k.r, 1, k.x), "a primal_exponential"),
        (lambda k: pmo.conic.dual_power.as_domain(1, k.r, [k.x], 0.3), "a dual_power cone"),
        (lambda k: pmo.sos1([k.x, k.y]), "special ordered set"),
        (lambda k: pmo.conic.quadratic(k.x, [k.y]), "'x' lets it be negative"),
    ],
)
def test_other_kernel_parts_are_refused(k, part, cause):
    k.bad = part(k)
    with pytest.raises(sm.InputError, match=f"'bad.*{cause}"):
        solve(k)

"""Models with integer variables, held to enumeration and to what their users expect to find."""

import itertools

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pyomo.kernel as pmo
import pytest

import socp_margin as sm


def test_a_cvxpy_knapsack_follows_its_parameter():
    worth, weight = np.array([10.0, 13, 7, 8]), np.array([3.0, 4, 2, 3])
    take, room = cp.Variable(4, name="take", boolean=True), cp.Parameter()
    model = cp.Problem(cp.Maximize(worth @ take + 1), [weight @ take <= room])
    for room.value in (4.5, 7, 100):
        choices = itertools.product([0, 1], repeat=4)
        best = 1 + max(worth @ each for each in choices if weight @ each <= room.value)
        answer = sm.solve(model)
        assert (answer.backend, answer.status, answer.claim) == ("highs", "feasible", "optimal")
        assert (model.status, model.value) == (cp.OPTIMAL_INACCURATE, best)
        assert answer.bound == pytest.approx(best)
        assert set(take.value) <= {0, 1}
        assert model.constraints[0].dual_value is None


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"integer": True}, [[3, -2], [0, 2]]),
        ({"boolean": True}, [[1, 0], [0, 1]]),
        ({"integer": [(0,), (1,)]}, [[2.6, -2], [0.4, 1.7]]),
        ({"integer": [(0,), (1,)], "boolean": [(0, 1), (0, 0)]}, [[1, -2], [0, 1.7]]),
        ({"integer": True, "nonneg": True}, [[3, 0], [0, 2]]),
        ({"boolean": True, "bounds": [-5, 0.5]}, [[0, 0], [0, 0]]),
        ({"integer": True, "symmetric": True}, [[3, -1], [-1, 2]]),
    ],
)
def test_cvxpys_attributes_hold_entry_by_entry(attributes, expected):
    X = cp.Variable((2, 2), **attributes)
    model = cp.Problem(cp.Minimize(cp.sum_squares(X - np.array([[2.6, -1.8], [0.4, 1.7]]))))
    assert sm.solve(model).backend == "scip"
    assert X.value == pytest.approx(np.array(expected), abs=2e-3)


def test_a_boolean_keeps_the_sign_that_makes_a_model_convex():
    z, x = cp.Variable(boolean=True), cp.Variable()
    model = cp.Problem(cp.Minimize(cp.square(z + cp.abs(x)) - 3 * z), [x >= 0.5])
    sm.solve(model)
    assert (z.value, model.value) == pytest.approx((1, -0.75), abs=1e-5)


def test_an_unproved_claim_is_inaccurate_in_cvxpy_and_leaves_no_values():
    n, low = cp.Variable(integer=True), cp.Parameter(value=0.0)
    model = cp.Problem(cp.Maximize(n), [n >= low, n <= 0.8])
    sm.solve(model)
    assert n.value == 0
    low.value = 0.2
    assert sm.solve(model).status == "unverified"
    assert (model.status, model.value, n.value) == (cp.INFEASIBLE_INACCURATE, -np.inf, None)


def test_a_cvxpy_model_holds_the_best_point_at_a_limit():
    weights = np.random.default_rng(0).integers(100, 1000, (4, 25))
    take = cp.Variable(25, boolean=True)
    room = weights.sum(axis=1) // 2
    model = cp.Problem(cp.Maximize(weights.sum(axis=0) @ take), [weights @ take <= room])
    answer = sm.solve(model, max_iter=1)
    assert (answer.status, answer.claim, model.status) == ("feasible", "limit", cp.USER_LIMIT)
    assert (weights @ take.value <= room).all()
    assert model.value == answer.objective < answer.bound


@pytest.fixture
def m():
    """Of the whole points in the disc, (2, 1) is best. Paying 1 for the bonus earns 1.5."""
    m = pyo.ConcreteModel()
    m.radius = pyo.Param(initialize=2.5, mutable=True)
    m.n = pyo.Var([0, 1, 2], within=pyo.Integers)
    m.n[2].fix(0)
    m.bonus = pyo.Var(within=pyo.Binary)
    m.disc = pyo.Constraint(expr=m.n[0] ** 2 + m.n[1] ** 2 <= m.radius**2)
    m.gain = pyo.Objective(expr=3 * m.n[0] + 2 * m.n[1] + m.bonus / 2, sense=pyo.maximize)
    m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    return m


def test_a_pyomo_model_gets_whole_values_and_no_duals(m):
    m.dual[m.disc] = 7.0
    answer = sm.solve(m)
    assert (m.n[0].value, m.n[1].value, m.bonus.value, m.gain()) == (2, 1, 1, 8.5)
    assert (answer.status, len(m.dual)) == ("feasible", 0)
    m.between = pyo.Constraint(expr=(0.2, m.n[0], 0.8))
    assert sm.solve(m).claim == "infeasible"
    assert m.n[0].value is None


def test_each_language_keeps_the_integers_of_the_other(m):
    model = sm.to_cvxpy(m)
    assert model.solve("SCIP") == pytest.approx(8.5)
    back = sm.to_pyomo(model)
    pyo.SolverFactory("scip_direct").solve(back)
    assert back.objective() == pytest.approx(8.5)


def test_a_kernel_model_with_a_rotated_cone():
    # n + 50/n is least at √50, and among whole numbers at 7.
    m = pmo.block()
    m.n = pmo.variable(domain_type=pmo.IntegerSet, lb=0)
    m.q, m.x = pmo.variable(lb=0), pmo.variable(lb=10)
    m.cone = pmo.conic.rotated_quadratic(m.n, m.q, [m.x])
    m.cost = pmo.objective(m.n + m.q)
    assert sm.solve(m).status == "feasible"
    assert (m.n.value, m.q.value) == (7, pytest.approx(50 / 7))


def test_a_domain_with_gaps_is_refused(m):
    m.bonus.domain = pyo.RangeSet(0, 10, 5)
    with pytest.raises(sm.InputError, match="'bonus' has a domain that is no range"):
        sm.solve(m)


def test_a_pyomo_model_that_cannot_be_read_loses_our_answer_and_keeps_the_users_values(m):
    sm.solve(m)
    m.n[1].value = 5
    m.bonus.fix()
    m.unset = pyo.Param(mutable=True)
    m.cap = pyo.Constraint(expr=m.n[0] <= m.unset)
    with pytest.raises(sm.InputError, match="'unset', which has no value"):
        sm.solve(m)
    assert (m.n[0].value, m.n[1].value, m.bonus.value) == (None, 5, 1)

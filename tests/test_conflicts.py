"""Conflicts that were planted, in programs, problems and models."""

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

import socp_margin as sm
from socp_margin.conic import Affine, Backend, Cone, Linear, RawResult, Termination
from socp_margin.conic.registry import resolve

DISCS = sm.Moments([3, 0], np.eye(2)), sm.Moments([-3, 0], np.eye(2))


def rows_as_blocks(G, h):
    blocks = [Linear(str(k), Affine({"x": G[k]}, h[k])) for k in range(len(h))]
    return sm.ConicProgram({"x": G.shape[1]}, Affine({"x": np.ones(G.shape[1])}), blocks)


def disc_and_lines(distance):
    blocks = [
        Linear("spare", Affine({"x": [1, 1]}, 9.0)),
        Cone("disc", Affine({}, 1.0), Affine({"x": np.eye(2)})),
        Linear("right", Affine({"x": [1, 0]}, -distance)),
        Linear("level", Affine({"x": [0, 1]}, -distance), equality=True),
    ]
    return sm.ConicProgram({"x": 2}, Affine({}), blocks, squares=Affine({"x": np.eye(2)}))


class Forgetful(Backend):
    """A backend that proves infeasibility, but never gives a feasible point."""

    def solve(self, program, options):
        raw = resolve("clarabel")[0].solve(program, options)
        return raw if raw.termination == Termination.INFEASIBLE else RawResult(Termination.FAILED)


def test_a_cone_conflicts_with_two_lines_that_each_meet_it():
    assert sm.conflict(disc_and_lines(0.8)) == ["disc", "right", "level"]
    assert sm.conflict(disc_and_lines(0.7)) == []


def test_an_unbounded_program_has_no_conflict():
    assert sm.conflict(rows_as_blocks(-np.eye(2), np.ones(2))) == []
    assert sm.conflict(sm.ConicProgram({"x": 1}, Affine({"x": 1.0}), [])) == []


def test_a_constant_can_be_a_conflict_by_itself():
    program = disc_and_lines(0.1).with_blocks(Linear("never", Affine({}, -1.0)))
    assert sm.conflict(program) == ["never"]


def test_highs_finds_none_to_spare_among_overlapping_conflicts():
    rng = np.random.default_rng(0)
    G, h = rng.standard_normal((1000, 4)), rng.standard_normal(1000) + 2

    def is_feasible(rows):
        return linprog(np.zeros(4), -G[rows], h[rows], bounds=(None, None)).status == 0

    rows = [int(name) for name in sm.conflict(rows_as_blocks(G, h))]
    assert not is_feasible(rows)
    assert all(is_feasible([row for row in rows if row != dropped]) for dropped in rows)


def test_what_is_not_verified_is_said():
    with pytest.warns(sm.MarginWarning, match="3 of them may be spare"):
        assert sm.conflict(disc_and_lines(0.8), Forgetful()) == ["disc", "right", "level"]
    with pytest.raises(sm.SolverError, match="Neither a conflict nor a feasible point"):
        sm.conflict(disc_and_lines(0.7), Forgetful())
    with pytest.raises(sm.SolverError, match="time_limit"):
        sm.conflict(disc_and_lines(0.8), time_limit=1e-9)
    with pytest.raises(sm.InputError, match="not str"):
        sm.conflict("model.cbf")


def test_the_blocks_of_a_margin_problem():
    problem = sm.MarginProblem(*DISCS, 0.5, 0.5)
    assert sm.conflict(problem) == []
    assert sm.conflict(problem.with_rates(0.05, 0.05)) == ["positive", "negative"]
    short = problem.with_blocks(Linear("short", Affine({"t": -1.0}, 0.4)))
    assert sm.conflict(short) == ["norm", "positive", "negative", "short"]
    sites = {"far": DISCS[0], "near": sm.Moments([-2, 0], np.eye(2))}
    divided = sm.MarginProblem(sites, DISCS[1], 0.5, 0.5)
    _, _, near, negative = (block.name for block in divided.program.blocks)
    assert sm.conflict(divided) == [near, negative]


def test_a_long_chain_needs_no_solve_for_each_link():
    # Each entry exceeds the one before, all the way round a circle.
    steps = np.eye(300) - np.eye(300, k=-1) - np.eye(300, k=299)
    names = sm.conflict(rows_as_blocks(steps, -np.ones(300)), Forgetful())
    assert names == [str(k) for k in range(300)]


def test_a_cvxpy_model_is_named_by_its_labels_and_left_as_it_was():
    x, least = cp.Variable(3, nonneg=True, name="x"), cp.Parameter(value=0.5)
    budget = (cp.sum(x) <= 1).set_label("budget")
    constraints = [budget, cp.norm1(x) <= 9, cp.minimum(x[0], x[1]) >= least / 2]
    model = cp.Problem(cp.Minimize(cp.sum_squares(x)), constraints)
    model.solve("CLARABEL")
    before = model.status, model.value, x.value.tolist(), budget.dual_value
    assert sm.conflict(model) == []
    least.value = 1.5
    assert set(sm.conflict(model)) == {"budget", "constraints[2]", "x.bounds"}
    assert (model.status, model.value, x.value.tolist(), budget.dual_value) == before


def test_the_domain_of_an_objective_can_conflict():
    x = cp.Variable()
    model = cp.Problem(cp.Maximize(cp.sqrt(x)), [x >= -9, x <= -1])
    assert sm.conflict(model) == ["constraints[1]", "objective"]


def test_a_pyomo_model_is_named_by_its_constraints_and_bounds():
    model = pyo.ConcreteModel()
    model.x = pyo.Var([0, 1], bounds=(0.8, None), initialize=7)
    model.disc = pyo.Constraint(expr=model.x[0] ** 2 + model.x[1] ** 2 <= 1)
    model.below = pyo.Constraint([0, 1], rule=lambda model, k: model.x[k] <= 5)
    assert set(sm.conflict(model)) == {"disc", "x[0].lb", "x[1].lb"}
    assert model.x[0].value == 7


@pytest.mark.parametrize("form", ["squared", "sqrt"])
def test_an_embedded_pyomo_cone_is_one_constraint(form):
    model = pyo.ConcreteModel()
    # The rates need w₀ ≥ 1/2.
    margin = sm.embed_pyomo(model, sm.MarginProblem(*DISCS, 0.5, 0.5), cone=form)
    model.cap = pyo.Constraint(expr=margin.w[0] <= 0.4)
    cones = {margin.constraints[name].name for name in ("positive", "negative")}
    assert sorted(sm.conflict(model.clone())) == sorted({"cap", *cones})


def test_a_limit_on_the_features_is_part_of_a_conflict():
    # With κ = √3, the classes need 2√3 between their means. Both features give 3√2, and one 3.
    sick, healthy = sm.Moments([3, 3], np.eye(2)), sm.Moments([0, 0], np.eye(2))
    problem = sm.MarginProblem(sick, healthy, max_fnr=0.25, max_fpr=0.25, max_features=1)
    assert sm.conflict(problem)[2:] == ["max_features"]
    assert sm.conflict(problem.with_rates(0.4, 0.4)) == []

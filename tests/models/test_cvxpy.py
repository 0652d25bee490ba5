"""A CVXPY model, read as a program and solved in place. CVXPY's own solve is the reference."""

import gc
import weakref

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import socp_margin as sm
from socp_margin.conic import Backend
from socp_margin.models.reading import read_model

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(6, 4)), RANDOM.normal(size=6)
TARGET = RANDOM.normal(size=(3, 3))
LOW_RANK = A[:2].T @ A[:2]


def assert_solved_as_by_cvxpy(model, duals=True):
    answer = sm.solve(model)
    assert answer.status == model.status == "optimal"
    value, ours = model.value, [constraint.dual_value for constraint in model.constraints]
    assert all(np.max(constraint.violation()) < 1e-6 for constraint in model.constraints)
    model.solve("CLARABEL")
    assert value == pytest.approx(model.value, abs=1e-5)
    assert answer.objective == pytest.approx(model.value, abs=1e-5)
    for dual, constraint in zip(ours, model.constraints, strict=True):
        assert type(dual) is type(constraint.dual_value)
        assert not duals or dual == pytest.approx(constraint.dual_value, abs=2e-3)


CONVEX = {
    "norm": lambda x: cp.norm(A @ x - B),
    "norm1": lambda x: cp.norm1(A @ x - B),
    "norm_inf": lambda x: cp.norm_inf(A @ x - B),
    "pnorm": lambda x: cp.pnorm(A @ x - B, 3),
    "norms of columns": lambda x: cp.sum(cp.norm(cp.reshape(A @ x - B, (2, 3), order="F"), axis=0)),
    "sum_squares": lambda x: cp.sum_squares(A @ x - B),
    "huber": lambda x: cp.sum(cp.huber(A @ x - B, 0.3)),
    "singular quad_form": lambda x: cp.quad_form(x - 1, LOW_RANK),
    "sparse quad_form": lambda x: cp.quad_form(x, sparse.diags_array([1.0, 0, 2, 3]).tocsc()),
    "quad_over_lin": lambda x: cp.quad_over_lin(x[1:] - 1, x[0] + 1),
    "power": lambda x: cp.sum(cp.power(x + 1, 1.5)),
    "inv_pos": lambda x: cp.sum(cp.inv_pos(x + 1)),
    "geo_mean": lambda x: -cp.geo_mean(x + 1),
    "sqrt": lambda x: -cp.sum(cp.sqrt(x + 1)),
    "sum_largest": lambda x: cp.sum_largest(A @ x, 2),
}


@pytest.mark.filterwarnings("ignore:.*approximated")
@pytest.mark.parametrize("atom", CONVEX)
def test_an_atom_in_the_objective_and_in_a_constraint(atom):
    x, t = cp.Variable(4), cp.Variable()
    box = [cp.abs(x) <= 0.5]
    assert_solved_as_by_cvxpy(cp.Problem(cp.Maximize(7 - CONVEX[atom](x) - x[0]), box))
    assert_solved_as_by_cvxpy(cp.Problem(cp.Minimize(t + x[0]), [*box, CONVEX[atom](x) <= t]))


@pytest.mark.filterwarnings("ignore:Reading from a sparse")
@pytest.mark.parametrize(
    ("attributes", "nearest"),
    [
        ({}, TARGET),
        ({"nonneg": True}, np.maximum(TARGET, 0)),
        ({"bounds": [-0.1, 0.2]}, np.clip(TARGET, -0.1, 0.2)),
        ({"symmetric": True}, (TARGET + TARGET.T) / 2),
        ({"diag": True}, np.diag(np.diag(TARGET))),
        ({"sparsity": ([0, 1], [2, 0])}, TARGET * [[0, 0, 1], [1, 0, 0], [0, 0, 0]]),
    ],
)
def test_a_matrix_keeps_its_attributes(attributes, nearest):
    X = cp.Variable((3, 3), name="X", **attributes)
    model = cp.Problem(cp.Minimize(cp.sum_squares(X - TARGET)))
    assert sm.solve(model).status == "optimal"
    assert sparse.csr_array(X.value).toarray() == pytest.approx(nearest, abs=1e-4)
    assert next(iter(sm.from_cvxpy(model).variables)) == "X"


def test_the_program_has_the_models_names():
    x, y = cp.Variable(2, name="x", nonneg=True), cp.Variable(name="y")
    constraints = [(cp.sum(x) <= 1).set_label("budget"), cp.norm(x) <= y, y == 2]
    model = cp.Problem(cp.Maximize(x[0] + 3), constraints)
    program = sm.from_cvxpy(model)
    assert program.variables == {"x": 2, "y": None, "auxiliary": 1}
    assert program.maximise
    assert program.objective.constant == [3]
    assert read_model(model).constraints == {
        "budget": ["budget"],
        "constraints[1]": ["constraints[1]", "constraints[1].1"],
        "constraints[2]": ["constraints[2]"],
        "x.bounds": ["x.bounds"],
    }
    assert sm.solve(model).duals["budget"] == pytest.approx([1], abs=1e-6)
    constraints[2].label = "fixed"
    assert "fixed" in sm.solve(model).duals


def test_repeated_names_and_constraints():
    first, second = cp.Variable(name="x", nonneg=True), cp.Variable(2, name="x", nonneg=True)
    twice = (first >= 1).set_label("x")
    model = cp.Problem(cp.Minimize(first + cp.sum(second)), [twice, twice, second >= 2])
    answer = sm.solve(model)
    assert answer.values == {"x": pytest.approx(1), "x.1": pytest.approx([2, 2])}
    assert twice.dual_value == pytest.approx(1)


def test_a_constraint_lists_the_blocks_of_an_expression_that_it_shares():
    x = cp.Variable(2)
    length = cp.norm(x)
    reading = read_model(cp.Problem(cp.Minimize(length), [length <= 5, length <= -1]))
    needed = reading.constraints["constraints[1]"]
    blocks = [block for block in reading.program.blocks if block.name in needed]
    alone = sm.ConicProgram(reading.program.variables, reading.program.objective, blocks)
    assert sm.solve(alone).status == "infeasible"


@pytest.mark.parametrize(
    ("constraint", "cause"),
    [
        (lambda X: cp.sum(cp.exp(X)) <= 9, "'mine' uses exp, which needs an exponential"),
        (lambda X: cp.lambda_max(X) <= 9, "'mine' uses lambda_max"),
        (lambda X: X >> 0, "'mine' is a constraint of the kind PSD"),
        (lambda X: cp.abs(X) >= 1, "'mine' is not convex"),
        (lambda X: cp.sqrt(cp.square(X) + 1) <= 2, "'mine' is not convex"),
        (lambda X: cp.abs(X + 1j) <= 2, "'mine' has complex"),
        (lambda X: X[0] <= cp.Variable(2, "n", integer=[(3,)]), "indices of 'n' do not fit"),
        (lambda X: cp.Variable((2, 2), name="S", PSD=True) >= X, "'S' is PSD"),
        (lambda X: cp.Parameter(name="p") >= X, "'p' has no value"),
        (lambda X: np.nan >= X, "'mine' holds NaN"),
    ],
)
def test_a_refusal_names_its_cause(constraint, cause):
    model = cp.Problem(cp.Minimize(0), [constraint(cp.Variable((2, 2))).set_label("mine")])
    with pytest.raises(sm.InputError, match=cause):
        sm.from_cvxpy(model)


@pytest.mark.parametrize(
    "P", [[[1.0, 2], [2, 1]], [[1e9, 0], [0, -1]], [[1e9, 1], [1, -1]], [[1e10, 2e5], [2e5, 1]]]
)
def test_an_indefinite_matrix_that_was_assumed_definite_is_refused(P):
    square = cp.quad_form(cp.Variable(2), np.array(P), assume_PSD=True)
    with pytest.raises(sm.InputError, match="not convex"):
        sm.from_cvxpy(cp.Problem(cp.Minimize(square)))


def test_infinite_bounds_and_models_without_variables():
    x = cp.Variable(2)
    assert_solved_as_by_cvxpy(cp.Problem(cp.Maximize(x[0] - x[1]), [x <= [1, np.inf], x >= 0]))
    assert sm.solve(cp.Problem(cp.Minimize(0), [x <= [1, -np.inf]])).status == "infeasible"
    assert sm.solve(cp.Problem(cp.Minimize(3))).objective == 3


@pytest.mark.parametrize("written", [lambda p: p, lambda p: p * p, cp.exp])
def test_each_solve_reads_the_parameters(written):
    x, p = cp.Variable(), cp.Parameter(nonneg=True)
    model = cp.Problem(cp.Minimize(x), [x >= written(p)])
    for p.value in (1.0, 2.0):
        assert sm.solve(model).status == "optimal"
        assert x.value == pytest.approx(written(p).value)


def test_a_parameter_in_the_squares():
    x, p = cp.Variable(2), cp.Parameter(nonneg=True)
    P = np.array([[2.0, 1], [1, 3]])
    model = cp.Problem(cp.Maximize(cp.sum(x) - p * cp.quad_form(x, P)))
    for p.value in (1.0, 5.0, 5.0):
        assert sm.solve(model).status == "optimal"
        assert x.value == pytest.approx(np.linalg.solve(2 * p.value * P, [1, 1]), abs=1e-6)


def test_neither_compilation_is_lost_to_the_other(monkeypatch):
    x, p = cp.Variable(), cp.Parameter(value=1.0)
    model = cp.Problem(cp.Minimize(x), [x >= p])
    model.solve("SCS")
    sm.solve(model)
    monkeypatch.delattr(cp.Problem, "_construct_chain")
    p.value = 2.0
    assert model.solve("SCS") == pytest.approx(2, abs=1e-3)
    assert sm.solve(model).objective == pytest.approx(2)


def test_a_solved_model_can_be_freed():
    x = cp.Variable()
    model = cp.Problem(cp.Minimize(x), [x >= 1])
    sm.solve(model)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


class Crashing(Backend):
    def solve(self, program, options):
        raise RuntimeError("broken")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [({"backend": Crashing()}, "solver_error"), ({"max_iter": 1}, "user_limit")],
)
def test_a_failed_solve_leaves_no_values(arguments, status):
    x = cp.Variable(4)
    model = cp.Problem(cp.Minimize(cp.norm(A @ x - B)), [x >= 0])
    sm.solve(model)
    assert model.solver_stats.solver_name == "clarabel"
    assert model.solver_stats.num_iters > 1
    sm.solve(model, **arguments)
    assert model.status == status
    assert x.value is model.value is model.constraints[0].dual_value is None


def test_a_parameter_that_has_gone_bad_leaves_no_values():
    x, p = cp.Variable(), cp.Parameter(value=1.0)
    model = cp.Problem(cp.Minimize(x), [x >= p])
    sm.solve(model)
    p.value = None
    with pytest.raises(sm.InputError, match="no value"):
        sm.solve(model)
    assert x.value is model.status is None


def test_an_infeasible_answer_names_each_constraint_once():
    x = cp.Variable(2)
    model = cp.Problem(cp.Minimize(0), [(cp.norm(x) <= 1).set_label("ball"), x >= 2])
    message = sm.solve(model).message
    assert message.count("ball") == message.count("constraints[1]") == 1


def test_an_unbounded_model_has_no_values():
    x = cp.Variable(value=1.0)
    model = cp.Problem(cp.Maximize(x), [x >= 0])
    assert sm.solve(model).status == model.status == "unbounded"
    assert (model.value, x.value) == (np.inf, None)


@pytest.mark.filterwarnings("ignore::socp_margin.MarginWarning")
@pytest.mark.parametrize("backend", ["clarabel", "ecos", "scs"])
@pytest.mark.parametrize("bound", [1e-3, 1e4, 1e8])
def test_optimal_means_that_a_square_holds_as_written(backend, bound):
    x = cp.Variable(2)
    model = cp.Problem(cp.Maximize(cp.sum(x)), [cp.sum_squares(x) <= bound])
    if sm.solve(model, backend).status == "optimal":
        assert x.value @ x.value <= bound * (1 + 2e-6)
    else:
        assert bound == 1e8


def test_an_embedding_has_its_solution_until_the_next_solve():
    problem = sm.MarginProblem(
        sm.Moments([3.0, 0], np.eye(2)), sm.Moments([-3.0, 0], np.eye(2)), 0.2, 0.2
    )
    embedding = sm.embed_cvxpy(problem)
    model = cp.Problem(cp.Minimize(embedding.t), embedding.constraints)
    for rate, weight in [(0.2, 1.0), (0.5, 0.5)]:
        embedding.set_rates(rate, rate)
        assert sm.solve(model).status == "optimal"
        sm.from_cvxpy(model)
        assert embedding.solution().w == pytest.approx([weight, 0], abs=1e-5)
    embedding.set_rates(0.01, 0.01)
    assert sm.solve(model).status == "infeasible"
    assert sorted(sm.conflict(model)) == ["negative", "positive"]
    with pytest.raises(sm.SolverError, match="no result"):
        embedding.solution()


def test_a_model_is_read_whatever_values_its_variables_hold():
    x = cp.Variable(4, value=np.ones(4))
    model = cp.Problem(cp.Minimize(cp.cvar(x, 0.5)), [x >= [1, 2, 3, 4]])
    assert sm.solve(sm.from_cvxpy(model)).objective == pytest.approx(3.5)
    assert x.value.tolist() == [1, 1, 1, 1]


def test_a_model_converts_to_itself():
    x = cp.Variable(4, name="x")
    model = cp.Problem(cp.Maximize(2 - cp.sum_squares(A @ x - B)), [cp.norm(x) <= 0.1])
    assert sm.to_cvxpy(model).solve("CLARABEL") == pytest.approx(model.solve("CLARABEL"))

"""Squares and weighted cones, as solvers are given them."""

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear, Options
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.registry import load_backend
from socp_margin.conic.standard import StandardForm
from socp_margin.testing.planted import plant, random_factor
from socp_margin_backends.cvxpy.backend import CvxpyBackend
from socp_margin_backends.cvxpy.emitter import Emitted
from socp_margin_backends.cvxpy.solvers import SOLVERS, Solver
from socp_margin_backends.matrices import Matrices

# The squares are a plain one, a shifted one, one of two variables and a constant.
F = np.array([[2.0, 0], [0, 3], [1, -1], [0, 0]])
SHIFTS = np.array([0.0, -6, 5, 2])
OPTIMUM = np.array([3.0, 4.0])
SLOPES = 2 * (F @ OPTIMUM + SHIFTS)
DUALS = {"disc": [5.0, -3, -4], "sum": [2.0]}


def planted(unit=1.0, sense=1):
    """The costs make the multipliers balance the gradient on the edge of a disc."""
    costs = 2 * np.array([-3.0, -4]) + 2 * np.ones(2) - F.T @ SLOPES
    blocks = [
        Cone("disc", Affine({}, 10.0), Affine({"x": np.eye(2)}), weight=2.0),
        Linear("sum", Affine({"x": [1, 1]}, -7.0), equality=True),
    ]
    objective = Affine({"x": sense * unit**2 * costs})
    squares = Affine({"x": unit * F}, unit * SHIFTS)
    return ConicProgram({"x": 2}, objective, blocks, squares=squares, maximise=sense < 0)


def assert_planted(backend, unit):
    program = planted(unit)
    raw = backend.solve(program, Options())
    assert raw.values["x"] == pytest.approx(OPTIMUM, rel=1e-5)
    assert StandardForm.of(program).slopes(raw.duals) == pytest.approx(unit * SLOPES, rel=1e-5)
    for name, expected in DUALS.items():
        assert raw.duals[name] / unit**2 == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("unit", [1.0, 1e-6])
@pytest.mark.parametrize("name", ["clarabel", "cvxpy:CLARABEL", "scs"])
def test_squares_go_to_the_solver_however_small_they_are(name, unit):
    backend = load_backend(name)
    assert Capability.SQUARES in backend.takes
    assert_planted(backend, unit)


def test_squares_reach_a_solver_for_which_cvxpy_compiles(monkeypatch):
    monkeypatch.setitem(SOLVERS, "CLARABEL", Solver(squares=True))
    assert_planted(CvxpyBackend("CLARABEL"), 1.0)


def test_only_a_shifted_or_mixed_square_gets_a_variable():
    assert Matrices.of(planted()).defined.tolist() == [1, 2]


def test_a_factor_is_multiplied_out_only_where_that_is_sparser():
    def matrices(F):
        return Matrices.of(ConicProgram({"x": 8}, Affine({}), [], squares=Affine({"x": F})))

    # An arrow's Cholesky factor is a full triangle.
    arrow = 9 * np.eye(8)
    arrow[0, 1:] = arrow[1:, 0] = 1.0
    P = matrices(np.linalg.cholesky(arrow).T).P
    assert P.nnz == np.count_nonzero(arrow)
    assert P.toarray()[:8, :8] == pytest.approx(2 * arrow)
    assert matrices(np.ones((1, 8))).defined.tolist() == [0]


def test_multipliers_of_small_plain_squares_are_in_the_programs_units():
    floor = Linear("floor", Affine({"x": 1.0}, -3.0))
    program = ConicProgram({"x": None}, Affine({}), [floor], squares=Affine({"x": 1e-3}))
    assert load_backend("clarabel").solve(program, Options()).duals["floor"] == pytest.approx(6e-6)


@pytest.mark.parametrize("sense", [1, -1])
def test_cvxpy_models_keep_the_squares(sense):
    program = planted(sense=sense)
    model = sm.to_cvxpy(program)
    assert model.solve("CLARABEL") == pytest.approx(program.objective_at({"x": OPTIMUM}))
    emitted = Emitted(program)
    emitted.variables["x"].value = OPTIMUM
    assert emitted.objective.value == pytest.approx(model.value)


@pytest.mark.parametrize("seed", range(6))
def test_a_weight_outside_its_cone_lets_clarabel_work_near_tangency(seed):
    rng = np.random.default_rng(seed)
    factors = random_factor(rng, 12, 1e2), random_factor(rng, 12, 1e2)
    problem, w = plant(factors, rng.standard_normal(12), 1e-6)
    solution = sm.solve(problem, "clarabel")
    assert (solution.status, solution.t) == ("optimal", pytest.approx(np.linalg.norm(w)))

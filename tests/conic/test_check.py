"""The general check, on programs that fool solvers and on answers that are wrong on purpose."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls

import socp_margin as sm
from socp_margin.conic import Affine, Backend, Cone, ConicProgram, Linear, RawResult, Termination
from socp_margin.conic.check import errors_of
from socp_margin.conic.standard import StandardForm
from socp_margin.margin.solve.scaling import Scaling
from tests.conic.direct import Clarabel, Scs
from tests.support import CANCER_DISTANCES, line_problem

EYE = np.eye(2)


def x(row, constant=0.0):
    return Affine({"x": row}, constant)


def program(costs, *blocks, **options):
    return ConicProgram({"x": len(costs)}, x(costs), blocks, **options)


def product_at_least(p, q, root):
    """p·q ≥ root², for three rows of coefficients of (x₀, x₁, 1)."""
    rows = np.array([np.add(p, q), np.subtract(p, q), 2 * np.array(root)], dtype=float)
    return Cone("product", x(rows[0, :2], rows[0, 2]), x(rows[1:, :2], rows[1:, 2]))


HYPERBOLA = product_at_least([1, 0, 0], [0, 1, 0], [0, 0, 1])  # x₀x₁ ≥ 1
PARABOLA = product_at_least([0, 1, 0], [0, 0, 1], [1, 0, 0])  # x₁ ≥ x₀²
DISC = Cone("disc", Affine({}, 5.0), x(EYE))


def boxed(bound):
    return program([3, 4], DISC, Linear("box", x(np.r_[EYE, -EYE], bound)), maximise=True)


def far_disc(s):
    blocks = [
        Cone("disc", Affine({}, 1.0), x(EYE, -s)),
        Cone("far", Affine({"t": 1}), x(EYE, [-s - 3, -s - 4])),
    ]
    return ConicProgram({"x": 2, "t": None}, Affine({"t": 1}), blocks)


SOLVED = {
    **{f"bounds of {b:g}": (boxed(b), 25) for b in (1e12, 1e15, 1e19)},
    **{f"a disc at {s:g}": (far_disc(s), 4) for s in (1e4, 5e6)},
    **{
        f"a gap of 1 at {s:g}": (
            program([1], Linear("a", x([1], -s - 1)), Linear("b", x([-1], s))),
            "infeasible",
        )
        for s in (1.0, 1e9, 1e11)
    },
    "a tiny gap": (
        program([1], Linear("a", x([1], -2e-8)), Linear("b", x([-1], 1e-8))),
        "infeasible",
    ),
    "big M": (
        program(
            [70, 45, 20],
            Linear("signs", x(np.eye(3))),
            Linear("stock", x([[-1, -1, -1], [-3, -1, 0]], [5000, 9000])),
            Linear("shares", x(1e9 - np.eye(3))),
            maximise=True,
        ),
        275_000,
    ),
    "a tiny coefficient": (
        program([-1, 0], Linear("rows", x([[-1, 1e-9], [0, -1], [0, 1]], [0, 1e12, 0]))),
        -1000,
    ),
    "up a parabola": (program([0, -1], PARABOLA), "unbounded"),
    "the wrong branch": (
        program([1, 0], HYPERBOLA, Linear("below", x([0, -1], -1.0))),
        "infeasible",
    ),
    "a ray from nowhere": (
        program([0, -1], Linear("rows", x([[1, 0], [-1, 0]], [-1, 0]))),
        "infeasible",
    ),
}
# Double precision cannot verify all of these. It must never verify them wrongly.
HARD = {
    **{
        f"y ≤ {e:g}": (program([1, 0], HYPERBOLA, Linear("cap", x([0, -1], e))), 1 / e)
        for e in (1e-4, 1e-6, 1e-9)
    },
    **{
        f"x ≥ {e:g}": (program([0, 1], PARABOLA, Linear("floor", x([1, 0], -e))), e * e)
        for e in (1e4, 1e6, 1e8)
    },
    "nearly parallel": (
        program([0, 1], Linear("rows", x([[1, -1], [-1, 1 + 2**-30]], [-1, 0]))),
        2**30,
    ),
}


def assert_right(answer, expected):
    if isinstance(expected, str):
        assert answer.status == expected, answer.message
    else:
        assert (answer.status, answer.objective) == ("optimal", pytest.approx(expected, rel=1e-6))


@pytest.mark.parametrize("backend", [Clarabel, Scs])
@pytest.mark.parametrize("name", SOLVED)
def test_programs_that_fool_solvers(name, backend):
    assert_right(sm.solve(SOLVED[name][0], backend()), SOLVED[name][1])


@pytest.mark.parametrize("backend", [Clarabel, Scs])
@pytest.mark.parametrize("name", HARD)
def test_a_hard_program_is_right_or_says_that_it_may_not_be(name, backend):
    answer = sm.solve(HARD[name][0], backend())
    if answer.status not in ("inaccurate", "limit", "failed"):
        assert_right(answer, HARD[name][1])


def test_values_duals_and_residuals():
    answer = sm.solve(boxed(10.0), Clarabel())
    np.testing.assert_allclose(answer.values["x"], [3, 4], atol=1e-4)  # the root of the gap
    np.testing.assert_allclose(answer.duals["disc"], [5, -3, -4], atol=1e-4)
    assert answer.residuals == pytest.approx(answer.program.residuals(answer.values), abs=1e-12)
    assert (answer.backend, "optimal" in str(answer)) == ("Clarabel", True)


def test_the_evidence_of_no_optimum():
    nowhere = sm.solve(SOLVED["a gap of 1 at 1"][0], Clarabel())
    assert [nowhere.objective, *nowhere.duals["a"], *nowhere.duals["b"]] == pytest.approx(
        [np.inf, 1, 1]
    )
    endless = sm.solve(program([0, 1], PARABOLA, maximise=True), Clarabel())
    assert (endless.objective, endless.ray["x"].tolist()) == (np.inf, [0, 1])
    assert PARABOLA.violation(endless.values) < 1e-8


class Says(Backend):
    conditioning = "never"

    def __init__(self, claim, values=None, **duals):
        self.raw = RawResult(claim, {"x": values} if values else {}, duals=duals)

    def solve(self, program, options):
        return self.raw


BOX = np.zeros(4)


@pytest.mark.parametrize(
    ("backend", "status"),
    [
        (Says(Termination.CONVERGED, [3, 4], disc=[5, -3, -4], box=BOX), "optimal"),
        (Says(Termination.CONVERGED, [3, 4]), "feasible"),
        (Says(Termination.CONVERGED, [0, 0]), "feasible"),
        (Says(Termination.CONVERGED, [3.001, 4]), "inaccurate"),  # the box's 1e19 is no excuse
        (Says(Termination.CONVERGED, [4, 3], disc=[5, -3, -4], box=BOX), "inaccurate"),
        (Says(Termination.CONVERGED, [4, 3], disc=[5, -4, -3], box=BOX), "inaccurate"),
        (Says(Termination.CONVERGED, [3, 4], disc=[10, -6, -8], box=BOX), "inaccurate"),
        (Says(Termination.CONVERGED, [0, 0], disc=[0, -3, -4], box=BOX), "inaccurate"),
        (Says(Termination.INFEASIBLE), "inaccurate"),
        (Says(Termination.INFEASIBLE, disc=[-1, 0, 0], box=BOX), "inaccurate"),
        (Says(Termination.UNBOUNDED, [3, 4]), "inaccurate"),
        (Says(Termination.LIMIT, [0, 0]), "limit"),
    ],
)
def test_only_the_evidence_decides(backend, status):
    assert sm.solve(boxed(1e19), backend).status == status


def test_a_block_added_to_the_margin_program():
    """With w = 2 and b = 3 ruled out by b ≥ 5, the line's optimum moves to w = 3."""
    extended = line_problem().program.with_blocks(
        Linear("shift", Affine({"b": 1.0, "z": -1.0}), equality=True),
        Linear("floor", Affine({"z": 1.0}, -5.0)),
        variables={"z": None},
    )
    answer = sm.solve(extended)
    assert (answer.backend, answer.values["z"]) == ("clarabel", pytest.approx(5))
    assert_right(answer, 3)
    assert_right(sm.solve(extended.with_objective(Affine({"b": 2.0}, 1.0))), 11)
    with pytest.raises(sm.InputError, match=r"'native' cannot solve.*clarabel"):
        sm.solve(extended, "native")
    with pytest.raises(sm.InputError, match="'w' already"):
        extended.with_blocks(variables={"w": 3})


@pytest.mark.parametrize("backend", ["auto", "spheres"])
def test_the_geometric_backends_give_real_duals(problem, backend):
    answer, t = sm.solve(problem.program, backend), 2 / CANCER_DISTANCES[0.3, 0.3][0]
    assert_right(answer, t)
    heads = [answer.duals[name][0] for name in ("norm", "positive", "negative")]
    assert heads == pytest.approx([1, t / 2, t / 2], rel=1e-5)
    assert sm.solve(problem.with_rates(0.1, 0.1).program, backend).status == "infeasible"


def test_the_margin_scaling_is_equivalent_for_any_program():
    base = line_problem().program
    cap = Cone("cap", Affine({"t": 0.5}), Affine({"b": 1.0}))  # t ≥ 2b, so t = 6
    extended = replace(base, blocks=[cap, *base.blocks[::-1]])
    scaling = Scaling(np.array([[0.01]]), 7.0)
    answer = sm.solve(scaling.apply(extended), Clarabel())
    assert [answer.objective / 7, *scaling.invert(answer.values["w"])] == pytest.approx([6, 2])


def test_an_exact_fit_is_optimal_though_its_gradient_vanishes():
    A = 100 * np.random.default_rng(0).normal(size=(20, 4))
    planted = np.array([30.0, -10, 20, 5])
    fit = ConicProgram({"x": 4}, Affine({}), [], squares=x(A, -A @ planted))
    answer = sm.solve(fit, "clarabel")
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(0, abs=1e-9))
    np.testing.assert_allclose(answer.values["x"], planted, rtol=1e-7)


@pytest.mark.parametrize(
    ("objective", "squares", "best", "wrong"),
    [
        (Affine({}), x([1], -1e9), 1e9, 1e9 + 1),
        (Affine({}), x([1e-6], -1e-6), 1.0, 1.01),
        (x([-2e3], 1e6), x([1]), 1e3, 1e3 + 5e-4),
        (x([-2], 1e12), x([1]), 1.0, 1.01),
    ],
    ids=["far away", "tiny", "multiplied out", "a large constant"],
)
def test_the_size_of_a_square_excuses_no_error(objective, squares, best, wrong):
    form = StandardForm.of(ConicProgram({"x": 1}, objective, [], squares=squares))
    for slopes in (None, 2 * squares.at({"x": best})):
        assert errors_of(form, np.array([wrong]), np.empty(0), 5e-7, slopes).worst > 5e-7
    assert errors_of(form, np.array([best]), np.empty(0), 5e-7).dual == 0


@pytest.mark.parametrize(("optimum", "is_absolute"), [(6.5e-9, True), (6.5, False)])
def test_the_answer_says_when_its_gap_is_absolute(optimum, is_absolute):
    floor = Linear("floor", x(EYE, [-optimum, 0]))
    answer = sm.solve(program([1, 1], floor, Cone("disc", Affine({}, 9.0), x(EYE))), "clarabel")
    assert (answer.status, "an absolute gap" in answer.message) == ("optimal", is_absolute)


def test_a_program_that_is_infeasible_only_in_the_limit():
    """No ray exists, and points far along x₀ break x₀ ≥ ‖x‖ by as little as one likes."""
    cone = Cone("cone", x([1, 0]), x(EYE))
    answer = sm.solve(program([0, 1], cone, Linear("fix", x([0, 1], -0.01), equality=True)))
    assert answer.status in ("optimal", "inaccurate")
    if answer.status == "optimal":
        assert 0 < max(answer.residuals.values()) <= 5e-7


def test_a_fit_to_tiny_targets_is_held_to_their_scale():
    signs = Linear("signs", x(EYE))
    fit = ConicProgram({"x": 2}, Affine({}), [signs], squares=x(EYE, [-1e-5, 1e-5]))
    answer = sm.solve(fit, "clarabel")
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(1e-10, rel=1e-5, abs=0))


class StallsOnce(Clarabel):
    stalled = False

    def solve(self, program, options):
        if self.stalled:
            return super().solve(program, options)
        self.stalled = True
        return RawResult(Termination.LIMIT)


def test_a_solvers_own_limit_earns_another_try_and_the_users_does_not():
    assert sm.solve(boxed(10.0), StallsOnce()).status == "optimal"
    assert sm.solve(boxed(10.0), StallsOnce(), max_iter=50).status == "limit"


@pytest.mark.parametrize("backend", ["clarabel", "ecos"])
@pytest.mark.parametrize("unit", [1e-5, 1e-8])
def test_least_squares_on_tiny_data_is_solved_at_its_own_scale(unit, backend):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(30, 6)), rng.normal(size=30)
    best, misfit = nnls(A, b)
    box = Linear("box", x(np.vstack([np.eye(6), -np.eye(6)]), np.repeat([0, 1], 6)))
    answer = sm.solve(program(np.zeros(6), box, squares=x(A, -unit * b)), backend)
    assert (answer.status, "absolute" in answer.message) == ("optimal", False)
    assert answer.objective / unit**2 == pytest.approx(misfit**2, rel=1e-6)
    assert answer.values["x"] / unit == pytest.approx(best, abs=1e-3)

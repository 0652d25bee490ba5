"""A solution's multipliers, held to the optimality conditions of the problem's own program."""

import numpy as np
import pytest
from scipy import sparse

import socp_margin as sm
from socp_margin.conic import Affine, Linear
from socp_margin.conic.standard import StandardForm


def problem_of(kind, rate):
    rng = np.random.default_rng(0)
    rows, columns = (24, 60) if "wide" in kind else (120, 4)
    y = np.arange(rows) % 2
    X = 7 * (rng.standard_normal((rows, columns)) + y[:, None] * 3 / columns**0.5) + 5
    options = {
        "subgroups": {"subgroups": np.arange(rows) % 3},
        "wide": {"shrinkage": 0.3},
        "wide subgroups": {"subgroups": np.arange(rows) % 3, "shrinkage": 0.3},
        "wide sparse": {"shrinkage": 0.3},
        "radius": {"mean_radius": 0.1},
        "signs": {"signs": [1, -1, 0, 0], "l1_ratio": 0.5},
        "l1": {"l1_ratio": 1.0},
    }.get(kind, {})
    X = sparse.csr_array(X) if "sparse" in kind else X
    problem = sm.MarginProblem.from_data(X, y, rate, rate, **options)
    if kind == "block":
        return problem.with_blocks(Linear("tie", Affine({"w": [1, 0, 0, 0], "b": 0.001}), True))
    return problem


def assert_dual_feasible(solution, cost):
    """Gᵀz is ``cost`` times c, with z in the cone. The result is the dual objective."""
    form = StandardForm.of(solution.problem.program)
    assert solution.duals.keys() == {segment.name for segment in form.segments}
    z = form.multipliers(solution.duals)
    assert form.cones.into_dual_cone(z) == pytest.approx(z, abs=1e-9)
    assert form.G.T @ z == pytest.approx(cost * form.c, abs=1e-5)
    return -form.h @ z


@pytest.mark.parametrize(
    "kind",
    ["subgroups", "wide", "wide subgroups", "wide sparse", "radius", "signs", "l1", "block"],
)
def test_duals_prove_the_optimum_or_that_there_is_none(kind):
    best = sm.solve(problem_of(kind, 0.6))
    assert assert_dual_feasible(best, cost=1) == pytest.approx(best.objective, rel=1e-5)
    impossible = sm.solve(problem_of(kind, 0.001))
    assert assert_dual_feasible(impossible, cost=0) == pytest.approx(1)


@pytest.mark.parametrize("backend", sm.available_backends())
def test_every_backend_gives_the_closed_form(backend):
    # Unit discs around (±3, 0) are 4 apart, so t = 1/2 and each class has half of it.
    discs = sm.Moments([3, 0], np.eye(2)), sm.Moments([-3, 0], np.eye(2))
    duals = sm.solve(sm.MarginProblem(*discs, 0.5, 0.5), backend).duals
    assert duals["norm"] == pytest.approx([1, -1, 0], abs=1e-5)
    assert duals["positive"] == pytest.approx([0.25, -0.25, 0], abs=1e-5)
    assert duals["negative"] == pytest.approx([0.25, -0.25, 0], abs=1e-5)


def test_an_unfinished_solve_has_none():
    assert sm.solve(problem_of("signs", 0.6), "clarabel", max_iter=1).duals == {}

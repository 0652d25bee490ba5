"""Sizes at which `native` works in a subspace, and sweeps, in which it keeps one."""

from itertools import product

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.geometry import distance, shapes
from socp_margin.testing.planted import plant, random_factor
from tests.support import BACKENDS, TOLERANCES, assert_optimal, blobs, kappa

N = 260


def factors(condition, rank=N, decades=0):
    rng = np.random.default_rng(0)
    units = np.logspace(-decades, decades, N)
    pair = [units[:, None] * random_factor(rng, N, condition)[:, :rank] for _ in range(2)]
    return pair, rng.standard_normal(N) / units


@pytest.mark.parametrize("condition", [1e2, 1e6, 1e10])
@pytest.mark.parametrize("width", [2.0, 1e-2, 1e-4])
def test_the_subspace_alone_finds_a_planted_optimum(condition, width, monkeypatch):
    for slower in ("newton", "search"):
        monkeypatch.setattr(distance, slower, None)
    problem, w = plant(*factors(condition), width)
    assert_optimal(sm.solve(problem), w)


@pytest.mark.parametrize(("rank", "decades"), [(N, 4), (120, 0), (120, 2)])
def test_mixed_units_and_singular_classes(rank, decades):
    pair, direction = factors(1e4, rank, decades)
    reach = np.linalg.norm(pair[0].T @ direction) / np.linalg.norm(direction)
    problem, w = plant(pair, direction, reach / 10)
    assert_optimal(sm.solve(problem), w)
    assert sm.solve(plant(pair, direction, -1e-3).problem).status == "infeasible"


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("unit", [1.0, 1e25])  # whose square is beyond single precision
def test_triangular_factors_need_no_covariance(order, unit, monkeypatch):
    rng = np.random.default_rng(0)
    pair = [unit * random_factor(rng, 400, 1e6) for _ in range(2)]
    planted, w = plant(pair, rng.standard_normal(400), unit / 2)
    sides = [
        sm.Moments.from_factor(m.mean, np.array(np.linalg.cholesky(m.covariance), order=order))
        for m in (planted.positive, planted.negative)
    ]
    for slower in ("newton", "search"):
        monkeypatch.setattr(distance, slower, None)
    if unit == 1:
        monkeypatch.setattr(shapes, "gram", None)
    assert_optimal(sm.solve(sm.MarginProblem(*sides, planted.max_fnr, planted.max_fpr)), w)


def test_a_limit_stops_the_subspace_with_true_bounds():
    solution = sm.solve(plant(*factors(1e6), 0.5).problem, max_iter=3)
    lower, upper = solution.distance_bounds
    assert (solution.status, solution.iterations) == ("limit", 3)
    assert lower <= 0.5 <= upper


@pytest.mark.parametrize("n", [3, 120, N])
def test_a_sweep_of_two_balls_has_a_closed_form(n):
    mean = np.full(n, 6 / np.sqrt(n))
    sides = sm.Moments(mean, np.eye(n)), sm.Moments(0 * mean, 4 * np.eye(n))
    pairs = list(product([0.05, 0.3, 0.7], [0.6, 0.1, 0.25]))
    solutions = sm.sweep(sm.MarginProblem(*sides, 0.5, 0.5), iter(pairs))
    assert {solution.status for solution in solutions} == {"optimal", "infeasible"}
    for (fnr, fpr), solution in zip(pairs, solutions, strict=True):
        width = 6 - kappa(fnr) - 2 * kappa(fpr)
        assert (solution.problem.max_fnr, solution.problem.max_fpr) == (fnr, fpr)
        if width > 0:
            assert_optimal(solution, mean / 3 / width)
        else:
            assert solution.status == "infeasible"


def test_a_long_sweep_returns_to_the_planted_optimum(monkeypatch):
    monkeypatch.setattr(
        "socp_margin.geometry.pair.subspace.Subspace.capacity", 20
    )  # so that it restarts
    problem, w = plant(*factors(1e6), 0.1)
    wandering = [*np.random.default_rng(1).uniform(0.05, 0.9, (12, 2)), (0.01, 0.01)]
    solutions = sm.sweep(problem, [pair for other in wandering for pair in (other, (0.3, 0.2))])
    assert {solution.status for solution in solutions[::2]} == {"optimal", "infeasible"}
    for solution in solutions[1::2]:
        assert_optimal(solution, w)


def test_a_sweep_takes_fewer_iterations_than_its_pairs_alone(monkeypatch):
    # Or else a first solve of this size would trade steps for factorisations.
    monkeypatch.setattr("socp_margin.geometry.pair.subspace._CHEAP", 0)
    problem = plant(*factors(1e4), 0.5).problem
    pairs = list(product(np.linspace(0.3, 0.5, 6), np.linspace(0.2, 0.5, 6)))
    alone = sum(sm.solve(problem.with_rates(*pair)).iterations for pair in pairs)
    assert sum(solution.iterations for solution in sm.sweep(problem, pairs)) < alone / 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_backend_sweeps_as_it_solves(backend):
    problem = sm.MarginProblem.from_data(*blobs(), 0.5, 0.5)
    first, impossible, last = sm.sweep(problem, [(0.3, 0.4), (1e-3, 1e-3), (0.6, 0.2)], backend)
    assert (impossible.status, impossible.backend) == ("infeasible", backend)
    for solution in (first, last):
        expected = sm.solve(solution.problem, "clarabel").t
        assert solution.t == pytest.approx(expected, rel=TOLERANCES["clarabel"][0])


@pytest.mark.parametrize(
    ("pairs", "words"), [((0.1, 0.2), "must hold pairs"), ([(0.1, 0.2), (5, 0.2)], "write 0.05")]
)
def test_bad_pairs_are_named(pairs, words):
    with pytest.raises(sm.InputError, match=words):
        sm.sweep(sm.MarginProblem.from_data(*blobs(), 0.5, 0.5), pairs)

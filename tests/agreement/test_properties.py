"""Symmetries of the problem, on planted optima."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import socp_margin as sm
from socp_margin.testing.planted import plant, random_factor
from tests.support import BACKENDS, ROBUST, TOLERANCES, assert_optimal

seeds = st.integers(0, 2**32 - 1)
everywhere = pytest.mark.parametrize("backend", BACKENDS)


def planted(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 7))
    factors = random_factor(rng, n, 30), random_factor(rng, n, 30)
    rates = tuple(rng.uniform(0.05, 0.8, 2))
    return *plant(factors, rng.standard_normal(n), rng.uniform(0.2, 3), rates=rates), rng


def mapped(problem, matrix, shift=0.0):
    sides = [
        sm.Moments.from_factor(matrix @ side.mean + shift, matrix @ side.factor)
        for side in (problem.positive, problem.negative)
    ]
    return sm.MarginProblem(*sides, problem.max_fnr, problem.max_fpr)


@everywhere
@given(seed=seeds)
def test_shift_moves_only_b(backend, seed):
    problem, w, rng = planted(seed)
    shift = 1e3 * rng.standard_normal(len(w))
    solution = sm.solve(mapped(problem, np.eye(len(w)), shift), backend)
    assert_optimal(solution, w, backend)
    b = sm.solve(problem).b
    assert solution.b - solution.w @ shift == pytest.approx(b, abs=10 * TOLERANCES[backend][1])


@everywhere
@given(seed=seeds)
def test_rotation_rotates_w(backend, seed):
    problem, w, rng = planted(seed)
    rotation = random_factor(rng, len(w), 1)
    assert_optimal(sm.solve(mapped(problem, rotation), backend), rotation @ w, backend)


@everywhere
@given(seed=seeds, exponent=st.integers(-9, 9))
def test_scale_divides_w(backend, seed, exponent):
    problem, w, _ = planted(seed)
    scale = 10.0**exponent
    assert_optimal(sm.solve(mapped(problem, scale * np.eye(len(w))), backend), w / scale, backend)


@everywhere
@given(seed=seeds)
def test_swapping_the_classes_negates_w(backend, seed):
    problem, w, _ = planted(seed)
    swapped = sm.MarginProblem(problem.negative, problem.positive, problem.max_fpr, problem.max_fnr)
    assert_optimal(sm.solve(swapped, backend), -w, backend)


@everywhere
@given(seed=seeds, more=st.tuples(st.floats(0, 0.19), st.floats(0, 0.19)))
def test_looser_rates_never_shrink_the_margin(backend, seed, more):
    problem, w, _ = planted(seed)
    looser = problem.with_rates(problem.max_fnr + more[0], problem.max_fpr + more[1])
    assert sm.solve(looser, backend).t <= np.linalg.norm(w) * (1 + TOLERANCES[backend][0])


def awkward(seed, distance):
    """Any ranks, with columns in units from 1e-3 to 1e3."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 12))
    units = 10 ** rng.uniform(-3, 3, n)
    factors = [units[:, None] * rng.standard_normal((n, rng.integers(1, n + 1))) for _ in "12"]
    u = rng.standard_normal(n) / units
    reach = sum(np.linalg.norm(factor.T @ u) for factor in factors) / np.linalg.norm(u)
    return plant(factors, u, distance * reach if distance > 0 else distance)


@pytest.mark.parametrize("backend", ROBUST)
@given(seed=seeds)
def test_singular_covariances_in_mixed_units(backend, seed):
    problem, w = awkward(seed, 0.5)
    assert_optimal(sm.solve(problem, backend), w, backend)
    assert sm.solve(awkward(seed, -0.05).problem, backend).status == "infeasible"


@settings(max_examples=150)
@given(seed=seeds, exponent=st.integers(-5, 0))
def test_native_on_either_side_of_tangency(seed, exponent):
    problem, w = awkward(seed, 10.0**exponent)
    solution = sm.solve(problem)
    assert solution.status == "optimal"
    assert solution.t == pytest.approx(np.linalg.norm(w), rel=1e-8)
    assert sm.solve(awkward(seed, -(10.0**exponent) / 2).problem).status == "infeasible"


@pytest.mark.parametrize("backend", ROBUST)
def test_more_features_than_are_whitened_at_once(backend):
    rng = np.random.default_rng(0)
    factors = random_factor(rng, 110, 1e4), random_factor(rng, 110, 1e4)
    problem, w = plant(factors, rng.standard_normal(110), 0.3)
    assert_optimal(sm.solve(problem, backend), w, backend)

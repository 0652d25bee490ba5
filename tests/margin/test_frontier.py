import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import socp_margin as sm
from tests.support import ROBUST, kappa, line_problem


def status(problem, max_fnr, max_fpr, backend="native"):
    return sm.solve(problem.with_rates(max_fnr, max_fpr), backend).status


def test_one_feature_in_closed_form():
    frontier = sm.frontier(line_problem())  # the boundary is κ₁ + κ₂ = 3
    assert frontier.minimax_rate == pytest.approx(1 / (1 + 1.5**2))
    assert frontier.best_fpr(0.2) == frontier.best_fnr(0.2) == pytest.approx(0.5)
    fnr, fpr = frontier.curve(50)
    np.testing.assert_allclose(kappa(fnr) + kappa(fpr), 3, rtol=1e-7)
    assert (fnr[0], fnr[-1]) == pytest.approx((0.1, 1))
    with pytest.raises(sm.InfeasibleError, match=r"smallest max_fnr is 0\.1000?1"):
        frontier.best_fpr(0.05)
    assert sm.frontier(line_problem(bound="gaussian")).minimax_rate == pytest.approx(0.0668072)


def test_cancer_in_any_units(cancer, raw_cancer):
    for X, y in (cancer, raw_cancer):
        frontier = sm.frontier(sm.MarginProblem.from_data(X, y, 0.5, 0.5))
        assert frontier.minimax_rate == pytest.approx(0.2251, abs=5e-5)


@pytest.mark.parametrize("backend", ROBUST)
def test_solvers_just_inside_and_outside(problem, backend):
    frontier = sm.frontier(problem)
    rate = frontier.minimax_rate
    for pair in ((rate, rate), (0.15, frontier.best_fpr(0.15)), (frontier.best_fnr(0.3), 0.3)):
        assert status(problem, *np.multiply(pair, 1.002), backend) == "optimal"
        assert status(problem, *np.multiply(pair, 0.998), backend) == "infeasible"


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32 - 1), rate=st.floats(0.02, 0.98))
def test_singular_covariances_in_mixed_units(seed, rate):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 7))
    units = 10 ** rng.uniform(-4, 4, n)
    sides = [
        sm.Moments.from_factor(
            units * rng.standard_normal(n),
            units[:, None] * rng.standard_normal((n, rng.integers(0, n + 2))),
        )
        for _ in "12"
    ]
    problem = sm.MarginProblem(*sides, 0.5, 0.5)
    frontier = sm.frontier(problem)

    def brackets(best, pair):
        assert status(problem, *pair(max(best + 1e-4 * min(best, 1 - best), 1e-6))) == "optimal"
        assert not best or status(problem, *pair(best * (1 - 1e-4))) == "infeasible"

    brackets(frontier.minimax_rate, lambda x: (x, x))
    for best, pair in (
        (frontier.best_fpr, lambda x: (rate, x)),
        (frontier.best_fnr, lambda x: (x, rate)),
    ):
        try:
            brackets(best(rate), pair)
        except sm.InfeasibleError:
            assert status(problem, *pair(1 - 1e-9)) == "infeasible"
    fnr, fpr = frontier.curve(20)
    assert (np.diff(fnr) >= -1e-9).all()
    assert (np.diff(fpr) <= 1e-9).all()


def test_the_advice_in_an_infeasibility_message_works(problem):
    with pytest.raises(sm.InfeasibleError) as raised:
        _ = sm.solve(problem.with_rates(0.1, 0.3)).w
    pattern = r"max_fpr=0.3 the smallest max_fnr is (\S+);.* max_fpr is (\S+);.* are (\S+)\."
    fnr, fpr, equal = map(float, re.search(pattern, str(raised.value)).groups())
    for rates in ((fnr, 0.3), (0.1, fpr), (equal, equal)):
        assert status(problem, *rates) == "optimal"
        assert status(problem, *np.subtract(rates, 2e-4)) == "infeasible"


def test_equal_means():
    same = sm.Moments([1], [[1]])
    problem = sm.MarginProblem(same, same, 0.9, 0.9)
    assert sm.frontier(problem).minimax_rate == 1
    assert "same mean" in sm.solve(problem).message


def test_means_that_differ_only_by_rounding_leave_no_rates():
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((150, 149))
    sides = (sm.Moments.from_factor(size * rng.uniform(-1, 1, 150), factor) for size in (2e-11, 0))
    solution = sm.solve(sm.MarginProblem(*sides, 0.2, 0.2))
    assert solution.status == "infeasible"
    assert "same mean" in solution.message


@pytest.mark.parametrize("spread", [0.0, 1e-15, 1e-13])
def test_advice_when_only_rounding_parts_the_classes(spread):
    # The second feature is the first but for 2e-11, which is under 1e-12 of the ellipsoids' size.
    factor = [[1, 0], [1, spread]]
    classes = sm.Moments.from_factor([1, 1 + 2e-11], factor), sm.Moments.from_factor([0, 0], factor)
    solution = sm.solve(sm.MarginProblem(*classes, 1e-3, 1e-3))
    assert solution.status == "infeasible"
    assert "only rounding error" in solution.message
    assert "smallest" not in solution.message


def test_advice_on_the_frontier_itself():
    classes = sm.Moments([2], [[1]]), sm.Moments([0], [[1]])  # they touch at κ = 1
    assert "equal rates are 0.5001" in sm.solve(sm.MarginProblem(*classes, 0.5, 0.5)).message

"""A rate for every subgroup: the distance between two hulls of ellipsoids."""

import ast
import re

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Backend, RawResult, Termination
from tests.agreement.richer import by_hand, hospitals
from tests.support import ROBUST, TOLERANCES, kappa, relative

X, y, SITE = hospitals()
RATES = {"north": 0.2, "south": 0.3, "west": 0.35}


def planted(seed, n=6, ranks=None, units=1.0, binding=(2, 2), idle=(1, 2), distance=0.5):
    """Subgroups around a known u. The binding ones face it at points whose averages are closest."""
    rng = np.random.default_rng(seed)
    u = rng.standard_normal(n) / units
    u /= np.linalg.norm(u)
    length = np.linalg.norm(u * units)
    sides = []
    for sign, tight, loose in zip((1, -1), binding, idle, strict=True):
        along = rng.standard_normal((tight + loose, n)) * units
        along -= np.outer(along @ u, u * units**2) / length**2
        along[:tight] -= along[:tight].mean(axis=0)
        along[tight:] += sign * u * units**2 / length
        parts = {}
        for k, point in enumerate(along + sign * distance * length / 2 * u):
            factor = (rng.standard_normal((n, rng.choice(ranks or [n]))).T * units).T
            factor = factor if factor.size else np.zeros((n, 1))
            a = factor.T @ u
            reach = kappa(0.3) * factor @ a / (np.linalg.norm(a) or 1)
            parts[k] = sm.Moments.from_factor(point + sign * reach, factor)
        sides.append(parts)
    return sm.MarginProblem(*sides, 0.3, 0.3), 2 * u / (distance * length)


KINDS = {
    "plain": {},
    "one feature": {"n": 1, "binding": (1, 1)},
    "singular, and single rows": {"ranks": [0, 2, 6]},
    "mixed units": {"units": np.geomspace(1e-3, 1e3, 6)},
    "few rows": {"n": 60, "ranks": [0, 3]},
    "narrow": {"distance": 1e-3},
    "many": {"n": 12, "binding": (5, 4), "idle": (15, 16)},
}


@pytest.mark.parametrize("backend", ROBUST)
@pytest.mark.parametrize("kind", KINDS)
def test_planted_optima(kind, backend):
    t_tol, w_tol = TOLERANCES[backend]
    for seed in range(20 if backend == "native" else 1):
        problem, w = planted(seed, **KINDS[kind])
        solution = sm.solve(problem, backend)
        assert solution.status == "optimal", solution.message
        assert solution.t == pytest.approx(np.linalg.norm(w), rel=t_tol)
        assert relative(solution.w, w) <= w_tol
        low, high = solution.distance_bounds
        assert low * (1 - 1e-9) <= 2 / np.linalg.norm(w) <= high * (1 + 1e-9)
        tight = KINDS[kind].get("binding", (2, 2))
        assert list(solution.binding) == [list(range(count)) for count in tight]


@pytest.mark.parametrize("backend", ROBUST)
def test_the_hand_written_model(backend):
    """One subgroup has a single row, and another is in one class only."""
    site = SITE.astype(object)
    site[1], site[np.flatnonzero(y == 0)[:15]] = "lone", "staff"
    rates = RATES | {"lone": 0.01}
    objective, w, b = by_hand(X, y, rates, 0.3, site)
    solution = sm.solve(sm.MarginProblem.from_data(X, y, rates, 0.3, subgroups=site), backend)
    assert (solution.status, solution.t) == ("optimal", pytest.approx(objective, rel=1e-6))
    assert relative([*solution.w, solution.b], [*w, b]) < 1e-3
    scores = solution.decision_function(X)
    for name, rate in rates.items():
        own = scores[(y == 1) & (site == name)]
        assert own.mean() - kappa(rate) * own.std() >= 1 - 1e-9


@pytest.mark.parametrize("backend", ROBUST)
def test_sensitivity_is_the_finite_difference(backend):
    problem = sm.MarginProblem.from_data(X, y, RATES, 0.3, subgroups=SITE)
    solution = sm.solve(problem, backend)
    for site, rate in RATES.items():
        up, down = (by_hand(X, y, RATES | {site: rate + s}, 0.3, SITE)[0] for s in (1e-4, -1e-4))
        slope = solution.sensitivity.max_fnr[site]
        assert slope == pytest.approx((up - down) / 2e-4, rel=2e-3, abs=1e-3)
        assert (slope < 0) == (site in solution.binding.max_fnr)


@pytest.mark.parametrize("backend", ROBUST)
def test_infeasible_rates_name_the_conflict_and_rates_that_work(backend):
    rates = {"north": 0.4, "south": 0.4, "west": 0.02}
    assert by_hand(X, y, rates, 0.3, SITE)[0] == np.inf
    problem = sm.MarginProblem.from_data(X, y, rates, 0.3, subgroups=SITE)
    solution = sm.solve(problem, backend)
    assert (solution.status, solution.binding.max_fnr) == ("infeasible", ["west"])
    assert "positives of 'west' conflict" in solution.message
    kept = np.where(y == 1, SITE == "west", np.isin(SITE, solution.binding.max_fpr))
    assert by_hand(X[kept], y[kept], rates, 0.3, SITE[kept])[0] == np.inf
    looser = map(ast.literal_eval, re.findall(r"\{.*?\}", solution.message.partition("work")[2]))
    assert sm.solve(problem.with_rates(*looser)).status == "optimal"


@pytest.mark.parametrize("backend", ROBUST)
def test_hulls_can_meet_where_no_two_ellipsoids_do(backend):
    """Two segments that cross at (1, 2), and a bystander."""

    def points(**named):
        return {k: sm.Moments(mean, np.zeros((2, 2))) for k, mean in named.items()}

    positive, negative = points(a=[0, 2], b=[3, 2]), points(c=[1, 0], d=[1, 5], e=[1, 9])
    solution = sm.solve(sm.MarginProblem(positive, negative, 0.1, 0.1), backend)
    np.testing.assert_allclose(solution.common_point, [1, 2], atol=1e-9)
    assert solution.binding.max_fnr == ["a", "b"]
    assert "No rates would work" in solution.message


@pytest.mark.parametrize("seed", range(12))
def test_the_status_does_not_depend_on_units_or_redundant_columns(seed):
    rng = np.random.default_rng(seed)
    rows, labels, site = hospitals(seed, rows=rng.choice([24, 120]), shift=2.5)
    raw = rows * 10 ** rng.uniform(-4, 4, 5) * rng.choice([1e-40, 1, 1e40])
    raw = np.column_stack([raw, 3 * raw[:, 0], np.full(len(raw), 0.1)])
    feasible = by_hand(rows, labels, 0.3, 0.3, site)[0] < np.inf
    solution = sm.solve(sm.MarginProblem.from_data(raw, labels, 0.3, 0.3, subgroups=site))
    assert solution.status == ("optimal" if feasible else "infeasible")


@pytest.mark.parametrize("backend", ["native", "clarabel"])
def test_a_kernel_keeps_each_rate_on_its_own_rows(backend):
    options = {"kernel": "rbf", "shrinkage": 0.1, "n_landmarks": 40, "subgroups": SITE}
    solution = sm.solve(sm.MarginProblem.from_data(X, y, 0.4, 0.4, **options), backend)
    assert solution.status == "optimal"
    scores = solution.decision_function(X) * (2 * y - 1)
    for own in (scores[(name == SITE) & (y == label)] for name in RATES for label in (0, 1)):
        assert own.mean() - kappa(0.4) * np.sqrt(0.9) * own.std() >= 1 - 1e-9


def test_native_reads_the_hulls_out_of_a_program():
    problem, w = planted(0)
    answer = sm.solve(problem.program)
    assert (answer.backend, answer.status) == ("native", "optimal")
    assert relative(answer.values["w"], w) < 1e-6


def test_a_backend_that_pools_the_subgroups_is_caught():
    pooled = sm.solve(sm.MarginProblem.from_data(X, y, 0.35, 0.35))

    class Pooling(Backend):
        conditioning = "never"

        def solve(self, program, options):
            return RawResult(Termination.CONVERGED, {"w": pooled.w})

    problem = sm.MarginProblem.from_data(X, y, 0.35, 0.35, subgroups=SITE)
    assert sm.solve(problem, Pooling()).status == "inaccurate"


def test_limits_and_what_declines():
    problem = planted(0)[0]
    assert sm.solve(problem, max_iter=1).status == "limit"
    with pytest.raises(sm.InputError, match="For subgroups, use backend='native'"):
        sm.solve(problem, "spheres")

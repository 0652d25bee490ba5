"""Every backend against answers from outside the library."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.testing import check_backend
from tests.support import (
    BACKENDS,
    CANCER_DISTANCES,
    DATA,
    ROBUST,
    TOLERANCES,
    assert_in_both_ellipsoids,
    assert_meets_constraints,
    assert_optimal,
    blobs,
    line_problem,
    relative,
)

# Answers from 90-digit arithmetic.
HARD_CASES = json.loads((DATA / "hard-cases.json").read_text())


def hard_problem(case):
    sides = [
        sm.Moments.from_factor(case[f"{side}_mean"], case[f"{side}_factor"])
        for side in ("positive", "negative")
    ]
    return sm.MarginProblem(*sides, case["max_fnr"], case["max_fpr"])


def test_no_backend_is_missing():
    assert set(BACKENDS) <= set(sm.available_backends())


@pytest.mark.parametrize("backend", BACKENDS)
def test_conformance(backend):
    t_tol, w_tol = TOLERANCES[backend]
    check_backend(backend, t_tol=t_tol, w_tol=w_tol, allow_limit=backend == "spheres")


@pytest.mark.parametrize("backend", ROBUST)
@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["name"])
def test_hard_cases(case, backend):
    problem = hard_problem(case)
    solution = sm.solve(problem, backend)
    if not case["feasible"]:
        assert solution.status == "infeasible"
        assert_in_both_ellipsoids(solution.common_point, problem)
    elif not case["near_tangent"]:
        assert_optimal(solution, case["w"], backend)
    elif backend == "native" or solution.status != "inaccurate":
        assert solution.status == "optimal"
        assert solution.t == pytest.approx(case["t"], rel=1e-6)
        assert_meets_constraints(solution)


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["name"])
def test_spheres_is_right_or_says_why_not(case):
    problem = hard_problem(case)
    factors = [side.factor for side in (problem.positive, problem.negative)]
    units = [np.maximum(np.linalg.norm(f, axis=1, keepdims=True), 1e-300) for f in factors]
    ranks = [np.linalg.matrix_rank(f / u, tol=1e-9) for f, u in zip(factors, units, strict=True)]
    if min(ranks) < problem.n_features:
        with pytest.raises(sm.InputError, match=r"singular.*shrinkage"):
            sm.solve(problem, "spheres")
        return
    solution = sm.solve(problem, "spheres")
    if not case["feasible"]:
        assert solution.status == "infeasible"
    elif solution.status == "limit":
        assert max(np.ptp(np.log10(u)) for u in units) > 3, "only mixed units may stall it"
        lower, upper = solution.distance_bounds
        assert lower <= 2 / case["t"] <= upper
    else:
        assert_optimal(solution, case["w"], "spheres")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rates", CANCER_DISTANCES)
def test_standardised_cancer(problem, rates, backend):
    solution = sm.solve(problem.with_rates(*rates), backend)
    assert solution.distance == pytest.approx(
        CANCER_DISTANCES[rates][0], rel=TOLERANCES[backend][0]
    )
    assert_optimal(solution, sm.solve(solution.problem).w, backend)


@pytest.mark.parametrize("backend", ROBUST)
@pytest.mark.parametrize("rates", CANCER_DISTANCES)
def test_raw_cancer(raw_cancer, rates, backend):
    solution = sm.solve(sm.MarginProblem.from_data(*raw_cancer, *rates), backend)
    assert solution.distance == pytest.approx(
        CANCER_DISTANCES[rates][1], rel=TOLERANCES[backend][0]
    )
    assert_optimal(solution, sm.solve(solution.problem).w, backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_cancer_is_infeasible_at_ten_percent(cancer, raw_cancer, backend):
    for X, y in (cancer, raw_cancer):
        problem = sm.MarginProblem.from_data(X, y, 0.1, 0.3)
        solution = sm.solve(problem, backend)
        assert solution.status == "infeasible"
        assert_in_both_ellipsoids(solution.common_point, problem)


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_feature(backend):
    solution = sm.solve(line_problem(), backend)
    assert_optimal(solution, [2], backend)
    assert solution.b == pytest.approx(3)


@pytest.mark.parametrize("backend", ROBUST)
def test_classes_without_variance(backend):
    solution = sm.solve(sm.MarginProblem.from_data([[0], [1], [1]], [0, 1, 1], 0.1, 0.1), backend)
    assert_optimal(solution, [2], backend)
    assert solution.b == pytest.approx(1)


EXTRA_COLUMNS = {
    "constant": lambda X: np.full(len(X), 14.62),
    "duplicate": lambda X: X[:, 0],
    "sum in other units": lambda X: 1e6 * (X[:, 0] + X[:, 1]),
    "sum in single precision": lambda X: (X[:, 0] + X[:, 1]).astype(np.float32),
    "one-hot": lambda X: np.eye(3)[np.arange(len(X)) % 7 % 3],
}


@pytest.mark.parametrize("backend", ROBUST)
@pytest.mark.parametrize("column", EXTRA_COLUMNS)
def test_a_column_without_news_does_not_separate(column, backend):
    X, y = blobs(shift=0.3)
    X, y = X[:-7], y[:-7]
    problem = sm.MarginProblem.from_data(np.c_[X, EXTRA_COLUMNS[column](X)], y, 0.3, 0.3)
    assert sm.solve(problem, backend).status == "infeasible"


def test_means_that_differ_by_rounding_do_not_separate():
    covariance = np.diag([1.0, 0.0])
    positive = sm.Moments([0.1, np.nextafter(14.62, 15)], covariance)
    problem = sm.MarginProblem(positive, sm.Moments([0, 14.62], covariance), 0.3, 0.3)
    assert sm.solve(problem).status == "infeasible"


@pytest.mark.parametrize("backend", ROBUST)
def test_wide_rows_of_low_rank_are_infeasible(backend):
    X, y = blobs(rows=10, features=2, shift=0.3)
    wide = X @ np.random.default_rng(0).standard_normal((2, 200))
    assert sm.solve(sm.MarginProblem.from_data(wide, y, 0.3, 0.3), backend).status == "infeasible"


@pytest.mark.parametrize("backend", ROBUST)
def test_few_rows_in_mixed_units(backend):
    # With strict rates both contacts are flat: w is the least-norm fit of scores ±1.
    rng = np.random.default_rng(1)
    X, y = rng.standard_normal((12, 80)) * np.geomspace(1e-3, 1e3, 80), np.arange(12) % 2
    w = np.linalg.pinv(X[1:] - X[0]) @ (2.0 * y[1:])
    assert_optimal(sm.solve(sm.MarginProblem.from_data(X, y, 1e-3, 1e-3), backend), w, backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_units_and_offsets(backend):
    X, y = blobs()
    X = np.round(X * 1024) / 1024  # so that adding 1e9 is exact
    w = sm.solve(sm.MarginProblem.from_data(X, y, 0.3, 0.2)).w
    for rows, expected in ((1e6 * X, w / 1e6), (X + 1e9, w)):
        solution = sm.solve(sm.MarginProblem.from_data(rows, y, 0.3, 0.2), backend)
        assert_optimal(solution, expected, backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_four_threads_agree(cancer, backend):
    shared = sm.MarginProblem.from_data(*cancer, 0.3, 0.3)
    with ThreadPoolExecutor(4) as pool:
        solutions = list(pool.map(lambda _: sm.solve(shared, backend), range(4)))
    assert all(relative(solution.w, solutions[0].w) == 0 for solution in solutions)


def test_any_cvxpy_solver_by_name(problem):
    solution = sm.solve(problem, "cvxpy:CVXOPT")
    assert solution.distance == pytest.approx(CANCER_DISTANCES[0.3, 0.3][0], rel=1e-6)

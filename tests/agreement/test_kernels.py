import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.covariance import oas, shrunk_covariance
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import socp_margin as sm
from tests.support import BACKENDS, ROBUST, TOLERANCES, blobs, kappa, relative

X, y = blobs(rows=20, features=3, shift=1.2)
X, y = np.r_[X, X[:5]], np.r_[y, y[:5]]  # duplicates make every kernel matrix singular
NEW = blobs(1, rows=10, features=3)[0]
RATES = (0.3, 0.4)
KERNELS = {
    "rbf": lambda A, B: rbf_kernel(A, B, gamma=0.5),
    "poly": lambda A, B: polynomial_kernel(A, B, 2, 0.5, 1.0),
}


def problem_for(kernel, rows=X, **options):
    return sm.MarginProblem.from_data(
        rows, y, *RATES, kernel=kernel, gamma=0.5, degree=2, coef0=1.0, **options
    )


def papers_program(K):
    """The kernel program in the combining coefficients, written out with no feature map."""
    s, b = cp.Variable(len(K)), cp.Variable()
    constraints = []
    for sign, rows, rate in zip((1, -1), (K[y == 1], K[y == 0]), RATES, strict=True):
        spread = cp.norm((rows - rows.mean(0)) @ s) / np.sqrt(len(rows))
        constraints.append(sign * (rows.mean(0) @ s - b) >= 1 + kappa(rate) * spread)
    values, vectors = np.linalg.eigh(K)
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    t = cp.Problem(cp.Minimize(cp.norm(root @ s)), constraints).solve("CLARABEL")
    return t, s.value, b.value


@pytest.mark.parametrize("backend", ROBUST)
@pytest.mark.parametrize("name", KERNELS)
def test_the_papers_kernel_program(name, backend):
    k = KERNELS[name]
    t, s, b = papers_program(k(X, X))
    solution = sm.solve(problem_for(name), backend)
    assert (solution.status, solution.t) == ("optimal", pytest.approx(t, rel=1e-6))
    scores = solution.decision_function(NEW)
    assert relative(scores, k(NEW, X) @ s - b) < 1e-3
    assert relative(k(NEW, X) @ solution.coefficients - solution.b, scores) < 1e-9


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("shrinkage", [0.2, "auto"])
def test_shrunk_kernels_agree_everywhere(shrinkage, backend):
    problem = problem_for("rbf", shrinkage=shrinkage)
    solution, other = sm.solve(problem, backend), sm.solve(problem, "cvxpy:CVXOPT")
    assert solution.status == "optimal"
    assert solution.t == pytest.approx(other.t, rel=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_linear_kernel_gives_the_linear_answer(cancer, problem, backend):
    rows, labels = cancer
    kernel = sm.MarginProblem.from_data(rows, labels, 0.3, 0.3, kernel=lambda A, B: A @ B.T)
    solution, linear = sm.solve(kernel, backend), sm.solve(problem)
    t_tol, w_tol = TOLERANCES[backend]
    assert solution.t == pytest.approx(linear.t, rel=t_tol)
    assert relative(rows.T @ solution.coefficients, linear.w) < w_tol


def test_every_way_to_give_a_kernel():
    k = KERNELS["rbf"]
    expected = sm.solve(problem_for("rbf")).decision_function(NEW)
    for problem, new, tolerance in (
        (problem_for(k), NEW, 1e-7),
        (problem_for("precomputed", k(X, X)), k(NEW, X), 1e-7),
        (problem_for("precomputed", np.float32(k(X, X))), k(NEW, X), 1e-3),
        (problem_for("rbf", sparse.csr_array(X)), NEW, 1e-7),
        (problem_for("rbf", X + 1e6), NEW + 1e6, 1e-7),
        (problem_for("rbf", n_landmarks=45), NEW, 1e-7),
    ):
        assert relative(sm.solve(problem).decision_function(new), expected) < tolerance


def test_landmarks_meet_the_rates_on_all_rows():
    solution = sm.solve(problem_for("rbf", n_landmarks=25))
    assert np.count_nonzero(solution.coefficients) <= 25
    assert solution.t > sm.solve(problem_for("rbf")).t
    scores = solution.decision_function(X[y == 1])
    assert scores.mean() - 1 == pytest.approx(kappa(RATES[0]) * scores.std())


def test_a_row_with_both_labels_limits_any_kernel():
    problem = sm.MarginProblem.from_data([[0], [1], [0], [2]], [0, 0, 1, 1], 0.4, 0.4, kernel="rbf")
    assert sm.solve(problem).status == "infeasible"
    assert sm.frontier(problem).minimax_rate == pytest.approx(0.5)


def test_a_kernel_problem_embeds():
    problem = problem_for("rbf")
    e = sm.embed_cvxpy(problem)
    cp.Problem(cp.Minimize(e.t), e.constraints).solve("CLARABEL")
    assert (
        relative(e.solution().decision_function(NEW), sm.solve(problem).decision_function(NEW))
        < 1e-3
    )
    with pytest.raises(sm.InputError, match="not linear"):
        sm.decision_expression(e.solution(), cp.Variable(3))


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda A, B: np.tanh(A @ B.T - 1), "indefinite"),
        (lambda A, B: -rbf_kernel(A, B), "indefinite"),
        (lambda A, B: A @ (B + 1).T, "not symmetric"),
        (lambda A, B: A[0] @ B[0], "two matrices"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), "NaN"),
        ("precomputed", "square"),
        ("sigmoid", "Unknown kernel"),
    ],
)
def test_bad_kernels(kernel, cause):
    with pytest.raises(sm.InputError, match=cause):
        problem_for(kernel)


@pytest.mark.parametrize("shape", [(40, 5), (12, 60)])
def test_shrinkage_matches_scikit_learn(shape):
    rows = np.random.default_rng(0).standard_normal(shape) * np.geomspace(0.2, 5, shape[1])
    labels = np.arange(len(rows)) % 2
    rows += 8 * labels[:, None]
    sides = rows[labels == 1], rows[labels == 0]
    for shrinkage, estimate in (
        (0.3, lambda side: shrunk_covariance(np.cov(side.T, bias=True), 0.3)),
        ("auto", lambda side: oas(side)[0]),
    ):
        problem = sm.MarginProblem.from_data(rows, labels, 0.3, 0.3, shrinkage=shrinkage)
        np.testing.assert_allclose(problem.positive.covariance, estimate(sides[0]), atol=1e-12)
        dense = sm.MarginProblem(*(sm.Moments(s.mean(0), estimate(s)) for s in sides), 0.3, 0.3)
        assert relative(sm.solve(problem).w, sm.solve(dense).w) < 1e-6

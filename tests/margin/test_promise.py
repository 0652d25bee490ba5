"""Whatever `solve` hands back keeps its rates on its own rows, through `predict`."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

import socp_margin as sm
from tests.support import kappa

LINE = np.array([-0.8, 0.9, -0.2, 0.8, 1.1, 1.5, -1.0, 0.4, 1.2, -0.9])[:, None]
ALTERNATE = np.arange(10) % 2


def assert_keeps_its_rates(predict, X, y, rates):
    one_by_one = np.concatenate([predict(X[[i]]) for i in range(len(y))])
    for predicted in (predict(X), one_by_one):
        assert (predicted[y == 1] == 0).mean() <= rates[0]
        assert (predicted[y == 0] == 1).mean() <= rates[1]


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(["linear", "rbf", "poly", "precomputed", "single"]),
    log_gamma=st.floats(-6, 1),
    log_scale=st.sampled_from([0, 0, 0, 2, 6]),
    landmarks=st.sampled_from([None, None, 8]),
    rates=st.tuples(st.floats(0.05, 0.7), st.floats(0.05, 0.7)),
)
def test_an_optimal_solution_keeps_its_promise(
    seed, kernel, log_gamma, log_scale, landmarks, rates
):
    rng = np.random.default_rng(seed)
    y = np.arange(rng.integers(6, 40)) % 2
    X = rng.standard_normal((len(y), rng.integers(1, 4))) + rng.uniform(0, 4) * y[:, None]
    X, gamma = X * 10.0**log_scale, 10.0**log_gamma
    if kernel in ("precomputed", "single"):
        X = rbf_kernel(X, gamma=gamma).astype("f4" if kernel == "single" else "f8")
        X, kernel = np.maximum(X, X.T), "precomputed"
    try:
        problem = sm.MarginProblem.from_data(
            X, y, *rates, kernel=kernel, gamma=gamma, coef0=1.0, n_landmarks=landmarks
        )
    except sm.InputError:  # far from the origin, scikit-learn's matrix is no kernel's
        assert kernel == "precomputed"
        return
    solution = sm.solve(problem)
    if solution.gap is not None:
        assert_keeps_its_rates(solution.predict, X, y, rates)
    if solution.status == "optimal":
        scores = solution.decision_function(X)
        for side, rate in zip((scores[y == 1], -scores[y == 0]), rates, strict=True):
            assert side.mean() - kappa(rate) * side.std() >= 1 - 2e-6


def on_the_line(gamma):
    return sm.solve(
        sm.MarginProblem.from_data(LINE, ALTERNATE, 0.3, 0.3, kernel="rbf", gamma=gamma)
    )


def test_a_classifier_that_rounding_defeats_is_withheld():
    # Only the kernel's sixth direction separates these rows. At this gamma it survives the
    # factorisation's cut, but is too faint to score by. At 0.001 its survival depends on the BLAS.
    solution = on_the_line(0.0035)
    assert solution.status == "inaccurate"
    with pytest.raises(sm.SolverError, match=r"nearly singular.*shrinkage"):
        solution.predict(LINE)
    model = sm.MarginClassifier(0.3, 0.3, kernel="rbf", gamma=0.0035, shrinkage=None)
    with pytest.raises(sm.SolverError, match="nearly singular"):
        model.fit(LINE, ALTERNATE)


def test_a_classifier_that_rounding_blurs_is_not_called_optimal():
    solution = on_the_line(0.01)
    assert (solution.status, "meets the rates" in solution.message) == ("inaccurate", True)
    assert_keeps_its_rates(solution.predict, LINE, ALTERNATE, (0.3, 0.3))
    positives = solution.decision_function(LINE)[ALTERNATE == 1]
    chebyshev = positives.var() / (positives.var() + positives.mean() ** 2)
    assert solution.worst_case_fnr == pytest.approx(chebyshev, rel=1e-12)


def test_a_sound_kernel_is_verified_on_its_own_copy_of_the_rows():
    X = LINE.copy()
    problem = sm.MarginProblem.from_data(X, ALTERNATE, 0.3, 0.3, kernel="rbf", gamma=1.0)
    X[:] = 0
    with warnings.catch_warnings(action="error"):
        assert sm.solve(problem).status == "optimal"

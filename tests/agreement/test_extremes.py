"""Numbers near the ends of double precision get the right answer or an InputError."""

import numpy as np
import pytest

import socp_margin as sm
from tests.support import BACKENDS, blobs, line_problem, relative

X, Y = blobs()


@pytest.mark.parametrize("bound", ["chebyshev", "unimodal"])
def test_a_rate_whose_kappa_overflows(bound):
    with pytest.raises(sm.InputError, match="max_fnr is too small"):
        line_problem(1e-320, bound=bound)
    with pytest.raises(sm.InputError, match="max_fpr is too small"):
        sm.frontier(line_problem(bound=bound)).best_fnr(1e-320)
    assert sm.solve(line_problem(1e-300, bound=bound)).status == "infeasible"


def test_advice_on_rates_below_the_normal_numbers():
    classes = sm.Moments([76], [[1]]), sm.Moments([0], [[1]])  # they touch at a rate of 3e-316
    solution = sm.solve(sm.MarginProblem(*classes, 1e-320, 1e-320, bound="gaussian"))
    assert "smallest equal rates are 1.001e-300" in solution.message


@pytest.mark.parametrize("options", [{"confidence": 1e-20}, {"max_fnr": 1e-320}])
def test_certifying_at_a_vanishing_rate_or_confidence(options):
    with pytest.raises(sm.InputError, match="too small"):
        sm.CertifiedClassifier(**{"max_fnr": 0.3, **options}).fit(X, Y)


def test_certifying_at_the_least_confidence():
    model = sm.CertifiedClassifier(max_fnr=0.9, confidence=1e-12, random_state=0).fit(X, Y)
    assert np.isfinite(model.threshold_)
    assert model.certificate_.fnr_bound <= 0.9


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("size", [1e-150, 1e-80, 1e80, 1e150])
def test_a_known_answer_at_any_size(backend, size):
    spread = size * np.diag([1.0, 2.0])
    classes = (sm.Moments.from_factor([mean * size, 0], spread) for mean in (3, 0))
    problem = sm.MarginProblem(*classes, 0.5, 0.5)
    solution = sm.solve(problem, backend)
    assert solution.status == "optimal"
    assert (*(solution.w * size), solution.b) == pytest.approx((2, 0, 3), abs=1e-3)
    assert np.divide(solution.distance_bounds, size) == pytest.approx([1, 1])
    np.testing.assert_allclose(
        np.divide(solution.closest_points, size), [[2, 0], [1, 0]], atol=1e-3
    )
    assert sm.frontier(problem).minimax_rate == pytest.approx(4 / 13)
    assert sm.solve(problem.with_rates(0.2, 0.2), backend).status == "infeasible"


@pytest.mark.parametrize("size", [1e-150, 1e-80, 1e80, 1e150])
@pytest.mark.parametrize("shrinkage", [None, "auto"])
@pytest.mark.parametrize("features", [4, 300])
def test_fits_scale_with_the_data(size, shrinkage, features):
    rows, y = blobs(rows=20, features=features)
    usual, model = (sm.MarginClassifier(shrinkage=shrinkage).fit(c * rows, y) for c in (1, size))
    assert relative(model.coef_ * size, usual.coef_) < 1e-6
    assert relative(model.decision_function(size * rows), usual.decision_function(rows)) < 1e-6


@pytest.mark.parametrize("shrinkage", [None, "auto"])
def test_data_whose_squares_underflow(shrinkage):
    with pytest.raises(sm.InputError, match=r"underflow\. Rescale"):
        sm.MarginClassifier(shrinkage=shrinkage).fit(1e-170 * X, Y)


def test_a_factor_whose_squares_overflow():
    classes = (sm.Moments.from_factor([mean], [[1e200]]) for mean in (3e200, 0))
    with pytest.raises(sm.InputError, match=r"overflow\. Rescale"):
        sm.solve(sm.MarginProblem(*classes, 0.5, 0.5))


def test_means_that_differ_by_next_to_nothing():
    problem = sm.MarginProblem(sm.Moments([1e-200], [[1]]), sm.Moments([0], [[1]]), 0.5, 0.5)
    assert sm.solve(problem).status == "infeasible"

"""Numbers near the ends of double precision get the right answer or an InputError."""

import numpy as np
import pytest

import socp_margin as sm
from tests.support import blobs, line_problem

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

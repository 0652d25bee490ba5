"""Which candidate MarginClassifierCV takes, with and without a grey zone."""

import numpy as np
import pytest
from scipy import stats

import socp_margin as sm
from socp_margin.estimators.cv import ranking


def tuned(*rates, **settings):
    return sm.MarginClassifierCV(*rates, cv=2, scales="standard", random_state=0, **settings)


def rings():
    """Positives lie inside the negatives and a little to one side, so a plane is a poor second."""
    y = np.arange(400) % 2
    noise = np.random.default_rng(0).standard_normal((400, 2))
    return np.where(y[:, None], 0.5 * noise + 0.7, 2.5 * noise), y


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_grey_zone_meets_both_true_rates(pos_label):
    y = np.arange(2400) % 2
    X = (np.random.default_rng(0).standard_normal(2400) + 1.4 * (y == pos_label))[:, None]
    model = tuned(0.05, 0.1, refer=True, kernels="linear", pos_label=pos_label).fit(X, y)
    line = np.linspace(-3, 4, 7001)
    lower, upper = line[model.triage(line[:, None]) == "refer"][[0, -1]]
    assert 0.025 < stats.norm.cdf(lower - 1.4) < 0.05
    assert 0.06 < stats.norm.sf(upper) < 0.1
    assert model.cv_fnr_ < 0.05
    assert model.cv_fpr_ < 0.1


def test_a_kernel_that_refers_fewer_is_chosen():
    X, y = rings()
    model, plane = (tuned(0.05, 0.05, refer=True, **each) for each in ({}, {"kernels": "linear"}))
    shares = [np.mean(each.fit(X, y).triage(X) == "refer") for each in (model, plane)]
    assert model.best_params_["kernel"] == "rbf"
    assert shares[0] < shares[1]


@pytest.fixture
def noisy(monkeypatch):
    """No kernel's lead is beyond noise."""
    monkeypatch.setattr(ranking, "_standard_error", lambda *_: 1.0)


@pytest.mark.usefixtures("noisy")
def test_the_linear_choice_has_the_first_rank_and_says_why():
    model = tuned(0.1).fit(*rings())
    results = model.cv_results_
    assert model.best_params_["kernel"] == "linear"
    assert results["params"][results["rank_test_score"].argmin()] == model.best_params_
    assert results["params"][results["mean_test_score"].argmax()]["kernel"] == "rbf"
    assert "within noise" in model._repr_html_()


@pytest.mark.usefixtures("noisy")
@pytest.mark.parametrize("refer", [False, True])
def test_the_preference_never_costs_a_refusal_or_a_zone(refer):
    model = tuned(0.15, 0.25, refer=refer).fit(*rings())
    results = model.cv_results_
    assert model.best_params_["kernel"] == "rbf"
    assert model.thresholds_[0] == model.thresholds_[1]
    assert results["params"][results["rank_test_score"].argmin()] == model.best_params_

"""MarginClassifierCV, on data whose true rates are known."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import socp_margin as sm
from socp_margin.estimators.cv import operating_point, selection


def normal(seed, positives=100, negatives=200, distance=2.0):
    """Two unit normal classes, `distance` apart along the first of three features."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(positives + negatives) < positives)
    return rng.standard_normal((len(y), 3)) + np.outer(y, [distance, 0, 0]), y


def rates(model, X, y):
    alarm = model.predict(X) == model.pos_label_
    return (~alarm[y]).mean(), alarm[~y].mean()


def linear(*rates, **options):
    return sm.MarginClassifierCV(*rates, kernels=["linear"], random_state=0, **options)


NEW = normal(999, 10_000, 10_000)


@parametrize_with_checks([sm.MarginClassifierCV(kernels=("linear",), cv=2)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_rate_holds_in_nearly_all_draws_at_little_more_than_the_least_price():
    fnr, fpr = np.transpose([rates(linear(0.1).fit(*normal(seed)), *NEW) for seed in range(40)])
    assert (fnr > 0.1).sum() <= stats.binom.ppf(0.99, 40, 0.05)
    least = stats.norm.sf(2 + stats.norm.ppf(fnr))  # the Neyman-Pearson test's, at the same misses
    assert fpr.mean() < least.mean() + 0.03
    assert fnr.mean() == pytest.approx(5.6 / 101, abs=0.015)  # the rank at 100 rows is 5.6


def test_either_rate_both_or_neither():
    X, y = normal(1, 400, 400)
    assert 0.05 < rates(linear(None, 0.1).fit(X, y), *NEW)[1] < 0.1
    assert np.less(rates(linear(0.25, 0.25).fit(X, y), *NEW), 0.25).all()
    assert np.mean(rates(linear().fit(X, y), *NEW)) < stats.norm.cdf(-1) + 0.01


def test_rates_that_no_threshold_meets_come_with_some_that_one_does():
    with pytest.raises(sm.InfeasibleError, match="What would work") as refusal:
        linear(0.1, 0.1).fit(*normal(2))
    assert "certif" not in str(refusal.value)
    max_fpr = float(str(refusal.value).partition("max_fpr is ")[2].partition(";")[0])
    assert rates(linear(0.1, max_fpr).fit(*normal(2)), *NEW)[1] < max_fpr


def test_too_few_rows():
    with pytest.raises(sm.InfeasibleError, match="needs 59 positive rows, but there are 40"):
        linear(0.05).fit(*normal(0, 40))


def test_a_refusal_carries_its_rates():
    with pytest.raises(sm.InfeasibleError) as raised:
        linear(0.1, 0.1).fit(*normal(2))
    at_this_fnr, _ = raised.value.phrase.alternatives
    assert at_this_fnr.max_fnr == 0.1
    linear(at_this_fnr.max_fnr, at_this_fnr.max_fpr).fit(*normal(2))


def test_separable_classes_waste_no_misses():
    model = linear(0.2).fit(*normal(3, distance=14))
    assert rates(model, *normal(4, 1000, 1000, distance=14)) == (0, 0)


def test_a_ring_gets_a_kernel_and_skew_gets_normal_scores():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 2))
    ring = sm.MarginClassifierCV(0.1, random_state=0).fit(X, np.hypot(*X.T) < 1.1)
    assert ring.best_params_["kernel"] == "rbf"
    results = ring.cv_results_
    assert results["params"][results["rank_test_score"].argmin()] == ring.best_params_
    X, y = normal(5)
    assert linear(0.1).fit(np.exp(4 * X), y).best_params_["scale"] == "quantile"


def as_frame(X):
    return pd.DataFrame(
        {
            "dose": np.where(X[:, 1] > 1, np.nan, X[:, 2]),
            "level": np.where(X[:, 0] > 1, "high", "low"),
            "x": X[:, 0],
        }
    )


def test_a_frame_with_text_gaps_and_a_named_positive_class():
    X, y = normal(6)
    model = linear(0.1, pos_label="ill").fit(as_frame(X), np.where(y, "ill", "well"))
    assert (model.pos_label_, list(model.feature_names_in_)) == ("ill", ["dose", "level", "x"])
    new, ill = as_frame(NEW[0]).iloc[:, ::-1], NEW[1]
    fnr, fpr = rates(model, new, ill)
    assert 0.02 < fnr < 0.1
    assert fpr < stats.norm.sf(2 + stats.norm.ppf(fnr)) + 0.1  # near the Neyman-Pearson test's
    # Scores are high for classes_[1], which is "well", though "ill" is the positive class.
    scores = model.decision_function(new)
    assert np.median(scores[ill]) < 0 < np.median(scores[~ill])


def test_polars_and_sparse_rows_give_what_arrays_give():
    import polars

    X, y = normal(7)
    expected = linear(0.1).fit(X, y).decision_function(X)
    for rows in (polars.DataFrame(X), sparse.csr_array(X)):
        np.testing.assert_allclose(linear(0.1).fit(rows, y).decision_function(rows), expected)


def test_wide_sparse_rows_stay_sparse():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2 == 0
    chances = 0.004 * np.ones((600, 3000))
    chances[y, :30] = chances[~y, 30:60] = 0.15
    X = sparse.csr_array(rng.random(chances.shape) < chances, dtype=float)
    model = sm.MarginClassifierCV(0.1, cv=3, random_state=0).fit(X[:300], y[:300])
    assert model.best_params_["scale"] == "none"
    assert np.less(rates(model, X[300:], y[300:]), 0.1).all()


@pytest.mark.parametrize("cv", [5, GroupKFold(4)])
def test_copies_of_a_subject_count_once(cv):
    """Without the groups, a kernel would learn each subject by heart."""
    X, y = normal(8, 60, 100)
    copies = np.tile(np.arange(160), 4)
    model = sm.MarginClassifierCV(0.1, cv=cv, random_state=0).fit(X[copies], y[copies], copies)
    assert rates(model, *NEW)[0] < 0.1
    with pytest.raises(sm.InfeasibleError, match=r"needs 99 positive rows .* there are 6\d"):
        linear(0.03, cv=cv).fit(X[copies], y[copies], copies)
    with pytest.warns(UserWarning, match="repeat a training row"):
        linear(0.1).fit(X[copies], y[copies])


def test_a_splitter_must_keep_groups_whole():
    with pytest.raises(sm.InputError, match="both sides"), warnings.catch_warnings(action="ignore"):
        linear(0.1, cv=KFold()).fit(*normal(0), groups=np.arange(300) % 50)


@pytest.mark.parametrize(
    ("cv", "scored"),
    [
        (TimeSeriesSplit(3), 450),
        (RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0), 600),
    ],
)
def test_splitters_that_skip_or_repeat_rows(cv, scored):
    model = linear(0.1, cv=cv, n_jobs=1).fit(*normal(9, 300, 300))
    assert set(model.cv_results_["n_rows"]) == {scored}
    assert 0.03 < rates(model, *NEW)[0] < 0.1


def test_a_long_table_is_searched_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(selection, "_ROWS_TO_CHOOSE", 300)
    X, y = normal(10, 3000, 3000)
    model = linear(0.1).fit(X, y)
    assert set(model.cv_results_["n_rows"]) == {600}
    assert model.estimator_[0].scaler_.n_samples_seen_ == 6000
    assert 0.08 < rates(model, *NEW)[0] < 0.105


def test_noise_is_called_noise():
    with pytest.warns(UserWarning, match="hardly better than guessing"):
        linear(0.1).fit(*normal(11, 300, 300, distance=0))


@pytest.mark.parametrize(("rows", "misses"), [(29, 0), (45, 0), (46, 1), (61, 2), (100, 4)])
def test_the_misses_allowed_are_the_binomial_rules(rows, misses):
    """These are the counts at 10% and 95%. The threshold may go on towards the next score."""
    assert misses <= operating_point.last_allowed(np.arange(rows), 0.1, 0.05) < misses + 1


def test_it_can_be_certified():
    model = sm.CertifiedClassifier(linear(), max_fnr=0.1, random_state=0).fit(*normal(12, 300, 300))
    assert rates(model, *NEW)[0] < model.certificate_.fnr_bound <= 0.1


@pytest.mark.parametrize(
    "options",
    [{"cv": 1}, {"cv": "five"}, {"kernels": ["sigmoid"]}, {"kernels": ()}, {"max_fnr": 5}],
)
def test_bad_settings(options):
    with pytest.raises(sm.InputError, match=next(iter(options))):
        sm.MarginClassifierCV(**options).fit(*normal(0))


@pytest.mark.parametrize("rows", [29, 40, 100, 333])
def test_an_interpolated_threshold_keeps_to_the_risk(rows, monkeypatch):
    """For uniform scores, the threshold is itself the true miss rate."""
    # The rank is the same in every draw, and takes nearly all of the time.
    monkeypatch.setattr(operating_point, "_rank_allowed", cache(operating_point._rank_allowed))
    draws = np.sort(np.random.default_rng(rows).random((3000, rows)))
    broken = np.mean([operating_point.last_allowed(draw, 0.1, 0.05) > 0.1 for draw in draws])
    assert 0.025 < broken < 0.056

import re

import numpy as np
import pytest
import xarray
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import socp_margin as sm
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore:This classifier is hardly better")


class FirstColumn:
    """A score that needs no fitting."""

    def decision_function(self, X):
        return X[:, 0]


def certify(positives, negatives, **options):
    labels = np.r_[np.ones(len(positives)), np.zeros(len(negatives))]
    model = sm.CertifiedClassifier(FirstColumn(), **options)
    return model.fit(np.r_[positives, negatives][:, None], labels)


# Positives and negatives. The true rates at a threshold come from their distribution functions.
POPULATIONS = {
    "skewed": (stats.lognorm(1, loc=4), stats.lognorm(1)),
    "heavy tails": (stats.cauchy(8), stats.cauchy()),
    "ties": (stats.poisson(9), stats.poisson(2)),
}


@pytest.mark.parametrize("rates", [(0.1, None), (None, 0.1), (0.15, 0.15)])
@pytest.mark.parametrize("name", POPULATIONS)
def test_coverage(name, rates):
    positive, negative = POPULATIONS[name]
    rng, trials, broken, certified = np.random.default_rng(0), 400, 0, 0
    for _ in range(trials):
        samples = (side.rvs(120, random_state=rng) for side in (positive, negative))
        try:
            model = certify(*samples, max_fnr=rates[0], max_fpr=rates[1], confidence=0.9)
        except sm.InfeasibleError:
            continue
        certified += 1
        true = positive.cdf(model.threshold_), negative.sf(model.threshold_)
        bounds = model.certificate_.fnr_bound, model.certificate_.fpr_bound
        claims = [(t, b, r) for t, b, r in zip(true, bounds, rates, strict=True) if r]
        assert all(bound <= rate for _, bound, rate in claims)
        broken += any(value > bound for value, bound, _ in claims)
    assert certified > trials / 4
    assert broken <= stats.binom.ppf(0.99, trials, 0.1)
    if name != "ties" and None in rates:  # the bound is exact, so it fails as often as it may
        assert broken >= stats.binom.ppf(0.01, trials, 0.1)


@pytest.mark.parametrize(("rate", "rows"), [(0.1, 29), (0.05, 59), (0.01, 299)])
def test_the_fewest_rows(rate, rows):
    certificate = certify(np.arange(rows), [-1, 5], max_fnr=rate).certificate_
    assert (certificate.n_positive, certificate.false_negatives) == (rows, 0)
    assert (certificate.n_negative, certificate.false_positives) == (2, 1)
    assert certificate.fnr_bound == pytest.approx(1 - 0.05 ** (1 / rows))
    assert certificate.fpr_bound == pytest.approx(0.95**0.5)
    with pytest.raises(sm.InfeasibleError, match=f"needs {rows} held-out positive rows"):
        certify(np.arange(rows - 1), [-1], max_fnr=rate)


def test_the_threshold_is_the_order_statistic():
    # P(Binomial(100, 0.1) ≤ 4) = 0.024 and P(≤ 5) = 0.058, so four may be missed.
    model = certify(np.arange(100.0), [0.0], max_fnr=0.1)
    assert model.predict(np.array([[3.0], [3.49], [3.51], [4.0]])).tolist() == [0, 0, 1, 1]


def test_two_rates_that_conflict_say_what_can_be_certified():
    rng = np.random.default_rng(0)
    samples = rng.normal(1.5, 1, 300), rng.normal(0, 1, 300)
    with pytest.raises(sm.InfeasibleError) as raised:
        certify(*samples, max_fnr=0.1, max_fpr=0.1)
    fpr, fnr = map(float, re.findall(r"smallest max_f.r is (0\.\d+)", str(raised.value)))
    for max_fnr, max_fpr in ((0.1, fpr), (fnr, 0.1)):
        assert certify(*samples, max_fnr=max_fnr, max_fpr=max_fpr).certificate_.fnr_bound <= max_fnr
    with pytest.raises(sm.InfeasibleError):
        certify(*samples, max_fnr=0.1, max_fpr=fpr - 1e-3)


@pytest.mark.parametrize("estimator", [None, LogisticRegression(), GaussianNB()])
@pytest.mark.parametrize("positive", ["cancer", "healthy"])
def test_new_data_with_any_estimator_and_labels(estimator, positive):
    X, y = blobs(rows=6000, shift=0.7)
    labels = np.where(y, "cancer", "healthy")
    model = sm.CertifiedClassifier(
        estimator, max_fnr=0.05, confidence=0.999, pos_label=positive, random_state=0
    )
    model.fit(X[:3000], labels[:3000])
    assert 600 <= model.certificate_.n_positive <= 975
    assert 0.01 < (model.predict(X[3000:][labels[3000:] == positive]) != positive).mean() < 0.05
    assert model.decision_function(X[y == 0]).mean() > model.decision_function(X[y == 1]).mean()


def test_a_fitted_estimator_is_not_fitted_again():
    X, y = blobs(rows=100)
    fitted = sm.MarginClassifier(pos_label=0).fit(X[:100], y[:100])
    before = fitted.coef_.copy()
    model = sm.CertifiedClassifier(fitted, max_fnr=0.1).fit(X[100:], y[100:])
    assert (model.certificate_.n_positive, model.pos_label_) == (50, 0)
    assert (model.estimator_.coef_ == before).all()


def test_the_split_grows_to_what_the_rate_needs():
    X, y = blobs(rows=100)
    model = sm.CertifiedClassifier(max_fnr=0.05).fit(X, y)
    assert (model.certificate_.n_positive, model.certificate_.n_negative) == (59, 40)
    with pytest.raises(sm.InputError, match=r"needs 59 held-out positive rows \(295 in all\)"):
        model.set_params(calibration_size=0.2).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_precomputed_kernel():
    X, y = blobs(rows=100)
    model = sm.CertifiedClassifier(
        sm.MarginClassifier(kernel="precomputed"), max_fnr=0.2, random_state=0
    )
    assert cross_val_score(model, rbf_kernel(X), y).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "nothing to certify"),
        ({"max_fnr": 0.1, "confidence": 95}, r"write 0\.95"),
        ({"max_fnr": 0.1, "calibration_size": 1.5}, "calibration_size"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.CertifiedClassifier(**options).fit(*blobs())


@parametrize_with_checks([sm.CertifiedClassifier(max_fnr=0.3, confidence=0.3)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_threshold_keeps_away_from_ties(sign):
    rated, other = np.repeat([2.0, 3, 4], 10), np.repeat([0.0, 1, 2], 10)
    if sign == 1:
        assert certify(rated, other, max_fnr=0.1).threshold_ == 1.5
        assert certify(rated, [1.5], max_fnr=0.1).threshold_ == 1.75
    else:
        assert certify(-other, -rated, max_fpr=0.1).threshold_ == -1.5
    # The middle of the thresholds that certify both rates is 2, which is a score.
    both = certify(np.r_[2, np.full(99, 3.0)], np.ones(100), max_fnr=0.1, max_fpr=0.1)
    assert both.threshold_ in (1.5, 2.5)


def test_the_bound_of_the_class_without_a_rate_holds_at_the_threshold_chosen():
    # Ten uniform negatives, and an edge just past their bound for no error: the worst case.
    edge, rng, trials = 0.2**0.1 + 1e-3, np.random.default_rng(0), 1000
    broken = 0
    for _ in range(trials):
        model = certify(edge + np.arange(16.0), rng.random(10), max_fnr=0.1, confidence=0.8)
        broken += 1 - model.threshold_ > model.certificate_.fpr_bound
    assert broken <= stats.binom.ppf(0.99, trials, 0.2)


def test_the_text_names_the_classes_and_rounds_up(tmp_path):
    # 1 − 0.05^(1/100000) = 0.0029957%.
    text = str(certify(np.arange(29.0), np.full(100_000, -5.0), max_fnr=0.1).certificate_)
    assert "at most 9.82% of class 1.0" in text
    assert "at most 0.003% of class 0.0" in text
    X, y = blobs(rows=100)
    model = sm.CertifiedClassifier(max_fnr=0.2, pos_label="a").fit(X, np.where(y, "b", "a"))
    sm.save(model, tmp_path / "m.json")
    assert re.search("negatives .* class 'a'.*'b'", str(sm.load(tmp_path / "m.json").certificate_))


def test_weights_are_refused_with_the_reason():
    X, y = blobs(rows=100)
    with pytest.raises(sm.InputError, match="equal, independent draws"):
        sm.CertifiedClassifier(max_fnr=0.2).fit(X, y, sample_weight=np.ones(200))
    with pytest.raises(TypeError, match="'group'"):
        sm.CertifiedClassifier(max_fnr=0.2).fit(X, y, group=y)


def test_a_result_like_guessing_is_warned_of():
    with pytest.warns(UserWarning, match="hardly better than guessing"):
        certify(np.arange(100), np.arange(100), max_fnr=0.1)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_default_scorer_takes_text_and_gaps(tmp_path, library):
    rng = np.random.default_rng(0)
    sick = np.arange(600) % 2
    ward = np.where(rng.random(600) < np.where(sick, 0.95, 0.05), "acute", "day").tolist()
    ward[::50] = [None] * 12
    age = np.where(np.arange(600) % 7, rng.normal(size=600), np.nan)
    frame = pytest.importorskip(library).DataFrame({"ward": ward, "age": age})
    model = sm.CertifiedClassifier(max_fnr=0.2, random_state=0).fit(frame, sick)
    assert model.score(frame, sick) > 0.85
    sm.save(model, tmp_path / "model.json")
    assert (sm.load(tmp_path / "model.json").predict(frame) == model.predict(frame)).all()


@pytest.mark.parametrize(
    "model",
    [
        sm.MarginClassifier(),
        sm.MarginClassifierCV(kernels=("linear",), cv=2, random_state=0),
        sm.CertifiedClassifier(max_fnr=0.1, random_state=0),
    ],
)
def test_xarray_in_memory_is_an_array(model):
    X, y = blobs(rows=100)
    expected = model.fit(X, y).decision_function(X), model.score(X, y)
    X, y = xarray.DataArray(X, dims=("case", "feature")), xarray.DataArray(y, dims="case")
    np.testing.assert_allclose(model.fit(X, y).decision_function(X), expected[0])
    assert model.score(X, y) == expected[1]


@pytest.mark.parametrize(
    "model",
    [
        sm.MarginClassifier(),
        sm.MarginClassifierCV(kernels=("linear",), cv=2),
        sm.CertifiedClassifier(max_fnr=0.1),
    ],
)
def test_a_column_that_gives_the_class_away_is_warned_of_once(model):
    X, y = blobs(rows=100)
    with pytest.warns(UserWarning, match="Column 4 of X .* gives the class away") as caught:
        model.fit(np.c_[X, y + np.linspace(0, 0.1, 200)], y)
    assert [each.filename for each in caught] == [__file__]


def test_only_two_rates_that_were_asked_for_share_a_confidence():
    scores = np.arange(100.0) + 100, np.arange(100.0)
    for one in ({"max_fnr": 0.1}, {"max_fpr": 0.1}):
        assert "for each of the two rates separately" in str(certify(*scores, **one).certificate_)
    assert "separately" not in str(certify(*scores, max_fnr=0.1, max_fpr=0.1).certificate_)

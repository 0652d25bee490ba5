"""Two rates that conflict, met by referring the rows between two thresholds."""

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin

import socp_margin as sm
from socp_margin.data.groups import as_groups
from socp_margin.estimators.base import VERDICTS
from socp_margin.estimators.cv.ranking import ranking_loss
from socp_margin.estimators.strata import stratify
from socp_margin.estimators.thresholds import Targets, set_thresholds
from socp_margin.margin.rates import ByRate
from socp_margin.metrics.held_out import HeldOut

pytestmark = pytest.mark.filterwarnings("ignore::socp_margin.MarginWarning")
RATES = {"max_fnr": 0.1, "max_fpr": 0.05}


class FirstColumn(ClassifierMixin, BaseEstimator):
    """A scorer that needs no training, so that every row is held out."""

    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return np.asarray(X)[:, 0]

    def __sklearn_is_fitted__(self):
        return True


def normal(positives, negatives, apart=1.4, seed=0):
    y = np.repeat([True, False], [positives, negatives])
    return np.random.default_rng(seed).normal(size=(len(y), 1)) + apart * y[:, None], y


def certified(**settings):
    return sm.CertifiedClassifier(FirstColumn(), **(RATES | settings))


def tuned(**settings):
    fast = {"kernels": "linear", "scales": "standard", "cv": 3, "random_state": 0}
    return sm.MarginClassifierCV(**(RATES | fast | settings))


def test_each_threshold_is_its_own_class_s_order_statistic():
    X, y = normal(200, 600)
    model = certified(refer=True).fit(X, y)
    misses = (stats.binom.cdf(np.arange(200), 200, 0.1) <= 0.025).sum() - 1
    alarms = (stats.binom.cdf(np.arange(600), 600, 0.05) <= 0.025).sum() - 1
    verdicts, found = model.triage(X), model.certificate_
    assert (verdicts[y] == "negative").sum() == found.false_negatives == misses
    assert (verdicts[~y] == "positive").sum() == found.false_positives == alarms
    assert (verdicts[y] == "refer").sum() == found.referred_positives
    assert found.referred == pytest.approx(np.mean(verdicts == "refer"))
    assert found.counts.precision == pytest.approx(y[verdicts == "positive"].mean())
    assert found.fnr_bound <= 0.1
    assert found.fpr_bound <= 0.05
    assert "of the rows are referred" in str(found)


@pytest.mark.parametrize("make", [tuned, lambda **more: sm.CertifiedClassifier(**RATES, **more)])
@pytest.mark.parametrize("labels", [("sick", "well"), ("sick", "healthy")])
def test_a_referred_row_counts_as_positive_whichever_label_sorts_first(make, labels):
    X, y = normal(600, 600)
    model = make(refer=True, pos_label="sick", random_state=0).fit(X, np.where(y, *labels))
    grid = np.linspace(-3, 4, 701)[:, None]
    verdicts = model.triage(grid)
    assert list(dict.fromkeys(verdicts)) == ["negative", "refer", "positive"]
    cleared, flagged = grid[verdicts == "negative"].max(), grid[verdicts == "positive"].min()
    assert 0.04 < stats.norm.cdf(cleared - 1.4) <= 0.1
    assert 0.01 < stats.norm.sf(flagged) <= 0.05
    np.testing.assert_array_equal(model.predict(grid) == "sick", verdicts != "negative")
    codes = model.verdict_codes(model.decision_function(grid))
    np.testing.assert_array_equal(VERDICTS[codes], verdicts)
    lower, upper = model.thresholds_
    scores = model.estimator_.decision_function(grid)
    np.testing.assert_array_equal((lower < scores) & (scores <= upper), verdicts == "refer")


@pytest.mark.parametrize("make", [tuned, certified])
def test_nobody_is_referred_when_one_threshold_is_enough(make):
    model = make(refer=True).fit(*normal(300, 300))
    X, y = normal(300, 300, apart=4)
    # The zone of the first fit must not outlive it.
    model.fit(X, y)
    assert model.thresholds_ == (model.threshold_, model.threshold_)
    np.testing.assert_array_equal(model.triage(X), make().fit(X, y).triage(X))


@pytest.mark.parametrize("make", [tuned, certified])
def test_a_cluster_of_equal_rows_is_referred_whole(make):
    # The middle answer holds 12% of the positives and 6% of the negatives: too many for either.
    X = np.repeat([0.0, 1, 2, 0, 1, 2], [8, 48, 344, 372, 24, 4])[:, None]
    model = make(refer=True).fit(X, np.arange(800) < 400)
    answers = np.array([[0.0], [1 - 1e-6], [1.0], [1 + 1e-6], [2.0]])
    assert model.triage(answers).tolist() == ["negative", "refer", "refer", "refer", "positive"]


def test_with_equal_rates_a_zone_still_needs_to_know_the_positive_class():
    rng = np.random.default_rng(0)
    y = np.repeat(["ill", "well"], 200)
    X = rng.normal(size=(400, 1)) + 2 * (y == "ill")[:, None]
    model = sm.CertifiedClassifier(max_fnr=0.1, max_fpr=0.1, refer=True, random_state=0)
    with pytest.warns(sm.MarginWarning, match="Taking 'well' as the positive class"):
        model.fit(X, y)


def test_a_useless_score_refers_everyone_with_a_warning():
    with pytest.warns(sm.MarginWarning, match="only by referring 100.0% of the positives"):
        model = certified(refer=True).fit(np.zeros((200, 1)), np.arange(200) < 100)
    assert model.triage([[0.0]]).tolist() == ["refer"]


@pytest.mark.parametrize("make", [tuned, certified])
def test_the_refusal_offers_the_share_that_would_be_referred(make):
    X, y = normal(200, 1000)
    with pytest.raises(sm.InfeasibleError, match=r"referring about \d\d% .* refer=True") as raised:
        make().fit(X, y)
    referred = np.mean(make(refer=True).fit(X, y).triage(X) == "refer")
    assert raised.value.phrase.remedy.share == pytest.approx(referred, abs=0.03)


def test_the_share_is_of_the_whole_table_and_not_of_the_rows_held_out():
    X, y = normal(1000, 30_000)
    site = np.random.default_rng(1).random(len(y)) < 0.15
    X[site] -= 1
    for subgroups in (None, site):
        model = sm.CertifiedClassifier(**RATES, refer=True, random_state=0)
        referred = np.mean(model.fit(X, y, subgroups=subgroups).triage(X) == "refer")
        assert model.certificate_.referred == pytest.approx(referred, abs=0.03)


def test_one_confidence_covers_both_rates_in_every_subgroup():
    positive, site = np.repeat([True, False], 200), np.tile([0, 1], 200)
    strata = stratify(ByRate(0.1, 0.1), positive, as_groups(site, 400))
    means = np.where(positive, 1.4 - 0.5 * site, 0.3 * site)
    targets, rng, broken = Targets(0.1, 0.1, 0.7, refer=True), np.random.default_rng(0), 0
    for _ in range(200):
        (lower, upper), _ = set_thresholds(rng.normal(means), strata, targets, strata.counts)
        broken += max(stats.norm.cdf(lower - 0.9), stats.norm.sf(upper - 0.3)) > 0.1
    # Each class allows 6 errors of 100, so the harder site breaks each rate 11.7% of the time.
    assert 0.12 < broken / 200 < 0.3


def test_subgroups_that_conflict_are_offered_a_zone_and_certified_with_it():
    X, y = normal(400, 400, apart=4)
    site = np.tile(["north", "south"], 400)
    X[site == "south"] -= 3
    with pytest.raises(sm.InfeasibleError, match=r"lower for .*'south'.* refer=True"):
        certified().fit(X, y, subgroups=site)
    model = certified(refer=True).fit(X, y, subgroups=site)
    verdicts = model.triage(X)
    for each in model.certificate_.subgroups:
        own, wrong = (y, "negative") if each.rate == "fnr" else (~y, "positive")
        assert each.errors == (verdicts[own & (site == each.subgroup)] == wrong).sum()
        assert each.bound <= RATES[f"max_{each.rate}"]


@pytest.mark.parametrize("prevalence", [0.1, 0.9])
def test_candidates_are_ranked_by_the_share_that_they_refer(prevalence):
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    fnr, fpr = np.outer([0.1, 0.02], np.linspace(0.05, 1.95, 20))
    lower, upper = 1 + stats.norm.ppf(fnr), stats.norm.isf(fpr)
    of_positives, of_negatives = (
        np.mean(stats.norm.cdf(upper - mean) - stats.norm.cdf(lower - mean)) for mean in (1, 0)
    )
    found = ranking_loss(HeldOut(z + 1, z), Targets(0.1, 0.02, 0.95, True), prevalence)
    expected = prevalence * of_positives + (1 - prevalence) * of_negatives
    assert found == pytest.approx(expected, abs=2e-3)


def test_a_certifier_s_tuned_scorer_ranks_for_the_zone():
    scorer = tuned(max_fnr=None, max_fpr=None)
    inner = sm.CertifiedClassifier(scorer, **RATES, refer=True).fit(*normal(300, 300)).estimator_
    assert (inner.refer, inner.max_fnr, inner.max_fpr) == (True, 0.1, 0.05)


@pytest.mark.parametrize("make", [tuned, certified])
@pytest.mark.parametrize(
    ("settings", "message"),
    [({"refer": True, "max_fpr": None}, "needs both"), ({"refer": "no"}, "True or False")],
)
def test_refer_needs_two_rates_and_a_truth_value(make, settings, message):
    with pytest.raises(sm.InputError, match=message):
        make(**settings).fit(*normal(100, 100))

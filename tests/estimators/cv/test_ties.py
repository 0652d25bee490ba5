"""Thresholds on tied scores, where a whole cluster of equal rows is classed as one."""

import numpy as np
import pytest
from scipy import stats

import socp_margin as sm
from socp_margin.estimators.cv import operating_point
from socp_margin.estimators.cv.operating_point import ClassScores
from socp_margin.estimators.strata import stratify
from socp_margin.estimators.thresholds import Targets, set_thresholds
from socp_margin.margin.rates import ByRate

pytestmark = pytest.mark.filterwarnings("ignore::socp_margin.MarginWarning")

ANSWERS = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])


def table(positives, negatives):
    """So many rows of each class with each pair of answers."""
    X = np.repeat(np.tile(ANSWERS, (2, 1)), [*positives, *negatives], axis=0)
    return X, np.arange(len(X)) < sum(positives)


def linear(*rates, seed=0, **options):
    return sm.MarginClassifierCV(*rates, kernels=["linear"], random_state=seed, **options)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("visits", [1, 3])
def test_a_cluster_that_is_too_large_to_miss_is_kept_whole(seed, visits):
    """Of 100 positives, 4 may be missed, and 12 gave the lowest answers."""
    X, y = table([12, 24, 24, 40], [64, 16, 16, 4])
    rows = np.tile(np.arange(200), visits)
    groups = rows if visits > 1 else None
    assert linear(0.1, seed=seed).fit(X[rows], y[rows], groups).predict(ANSWERS).all()
    assert not linear(None, 0.1, seed=seed).fit(X[rows], ~y[rows], groups).predict(ANSWERS).any()


@pytest.mark.parametrize("seed", range(2))
def test_two_rates_cannot_share_a_cluster(seed):
    """The lowest answers are either 12% of misses or, if they alarm, all of the negatives."""
    with pytest.raises(sm.InfeasibleError, match="No threshold meets both"):
        linear(0.1, 0.95, seed=seed).fit(*table([12, 24, 24, 40], [64, 16, 16, 4]))


@pytest.mark.parametrize("rates", [(0.1,), (0.1, 0.5)])
def test_a_cluster_that_may_be_missed_is(rates):
    model = linear(*rates).fit(*table([2, 24, 24, 50], [64, 16, 16, 4]))
    assert model.predict(ANSWERS).tolist() == [False, True, True, True]


def test_the_rate_that_a_refusal_offers_works_on_ties():
    X, y = table([2, 24, 24, 50], [64, 16, 16, 4])
    with pytest.raises(sm.InfeasibleError) as raised:
        linear(0.1, 0.3).fit(X, y)
    offered, _ = raised.value.phrase.alternatives
    assert offered.max_fpr == pytest.approx(stats.beta.ppf(0.975, 37, 64), abs=0.01)
    assert linear(0.1, offered.max_fpr).fit(X, y).predict(ANSWERS).sum() == 3


def tuned_threshold(positives, negatives, targets):
    """The folds blur each score a little, and the refitted model does not."""
    rng = np.random.default_rng(0)
    classes = [
        ClassScores(own + rng.normal(0, 0.02, len(own)), own, *[np.arange(len(own))] * 2)
        for own in (positives, negatives)
    ]
    return operating_point.thresholds(*classes, targets, prevalence=0.5)[0]


def certified_threshold(positives, negatives, targets):
    positive = np.arange(len(positives) + len(negatives)) < len(positives)
    strata = stratify(ByRate(targets.max_fnr, targets.max_fpr), positive, None)
    (threshold, _), _ = set_thresholds(np.r_[positives, negatives], strata, targets, strata.counts)
    return threshold


@pytest.mark.parametrize("rule", [tuned_threshold, certified_threshold])
@pytest.mark.parametrize("max_fpr", [None, 0.5])
@pytest.mark.parametrize("rows", [40, 58, 100])
def test_the_exact_risk_of_missing_a_cluster_just_over_the_rate(rule, max_fpr, rows):
    """Scores are 0 or 1, and 10.01% of positives score 0. Every likely count of them is tried."""
    targets = Targets(0.1, max_fpr, 0.95)
    negatives = np.repeat([0.0, 1.0], [80, 20])
    risk = 0.0
    for low in range(rows // 5):
        positives = np.repeat([0.0, 1.0], [low, rows - low])
        try:
            threshold = rule(positives, negatives, targets)
        except sm.InfeasibleError:
            continue
        assert min(abs(threshold), abs(threshold - 1)) > 1e-10
        risk += stats.binom.pmf(low, rows, 0.1001) * (threshold >= 0)
    assert 0 < risk <= targets.risk

import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.naive_bayes import GaussianNB

import socp_margin as sm
from socp_margin.estimators.certified.calibration import Calibration
from socp_margin.estimators.strata import stratify
from tests.estimators.certified.test_classifier import FirstColumn
from tests.support import blobs


def held_out(max_fnr, max_fpr, counts):
    calibration = Calibration.checked(max_fnr, max_fpr, 0.95, "auto")
    strata = stratify(calibration.rates, np.repeat([True, False], counts), None)
    return strata.take(calibration.splits(strata, None, np.random.default_rng(0))[0].held).counts


# At 10% and 95%, 29 rows allow no miss, 46 one, 61 two and 129 seven.
@pytest.mark.parametrize(("rows", "held"), [(42, 29), (70, 29), (80, 46), (100, 61), (200, 129)])
def test_one_rate_wastes_no_rows(rows, held):
    assert held_out(0.1, None, (rows, 400)) == [held, 80]
    assert held_out(None, 0.1, (400, rows)) == [80, held]


def test_a_scorer_that_needs_more_training_rows_gets_them():
    model = sm.CertifiedClassifier(CalibratedClassifierCV(GaussianNB(), cv=40), max_fnr=0.1)
    assert model.fit(*blobs(rows=100)).certificate_.n_positive == 40


class Unfitted(GaussianNB):
    """The first column as a score, which rows must be set aside to fit."""

    def decision_function(self, X):
        return X[:, 0]


@pytest.mark.parametrize("scorer", [FirstColumn(), Unfitted()])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_bounds_hold_for_a_new_subject(scorer):
    """Each subject is in both classes, and those with high scores have thirty times the rows."""
    rng, trials, broken = np.random.default_rng(0), 200, np.zeros(2)
    for seed in range(trials):
        effect = rng.normal(size=80)
        subjects = np.repeat(np.arange(80), np.where(effect > 0, 60, 2))
        y = np.arange(len(subjects)) % 2
        X = (0.96 * effect[subjects] + rng.normal(0, 0.28, len(y)) + y)[:, None]
        model = sm.CertifiedClassifier(scorer, max_fnr=0.2, confidence=0.9, random_state=seed)
        found, threshold = model.fit(X, y, subjects).certificate_, model.threshold_
        true = stats.norm.cdf(threshold - 1), stats.norm.sf(threshold)
        broken += np.greater(true, (found.fnr_bound, found.fpr_bound))
    assert found.n_positive == (40 if isinstance(scorer, Unfitted) else 80)
    assert stats.binom.ppf(0.01, trials, 0.1) <= broken[0]
    assert broken.max() <= stats.binom.ppf(0.99, trials, 0.1)


def test_no_subject_is_on_both_sides():
    rng = np.random.default_rng(0)
    subjects, positive = rng.integers(200, size=2000), rng.random(2000) < 0.3
    calibration = Calibration.checked(0.1, 0.1, 0.95, "auto")
    strata = stratify(calibration.rates, positive, None)
    ((train, held),) = calibration.splits(strata, subjects, rng)
    assert not set(subjects[train]) & set(subjects[held])
    assert len(set(zip(subjects[held], positive[held], strict=True))) == len(held)


def test_too_few_subjects_are_counted_as_subjects():
    with pytest.raises(sm.InfeasibleError, match="needs 29 held-out positive subjects"):
        sm.CertifiedClassifier(max_fnr=0.1).fit(*blobs(rows=200), np.arange(400) // 20)

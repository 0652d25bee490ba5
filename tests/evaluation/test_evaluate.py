import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binomtest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import confusion_matrix, precision_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from tests.patients import SICK, X

LINE = sm.solve(sm.MarginProblem(sm.Moments([9], [[1]]), sm.Moments([-9], [[1]]), 0.1, 0.2))
Y = np.where(SICK, "ill", "well")


def planted(missed, positives, alarmed=0, negatives=0):
    """Rows on which LINE makes just these errors."""
    sizes = [missed, positives - missed, alarmed, negatives - alarmed]
    return np.repeat([-9.0, 9, 9, -9], sizes)[:, None], np.repeat([1, 1, 0, 0], sizes)


@pytest.mark.parametrize("missed", [0, 7, 50])
def test_the_intervals_are_exact(missed):
    result = sm.evaluate(LINE, *planted(missed, 50, 3, 80), confidence=0.9)
    assert (result.fnr, result.fpr) == (missed / 50, 3 / 80)
    assert result.precision == (50 - missed) / (53 - missed)
    np.testing.assert_allclose(result.fnr_interval, binomtest(missed, 50).proportion_ci(0.9))
    np.testing.assert_allclose(result.fpr_interval, binomtest(3, 80).proportion_ci(0.9))


def test_two_stated_rates_share_the_risk():
    for missed in range(12, 21):
        chance = binomtest(missed, 100, 0.1, "greater").pvalue
        assert sm.evaluate(LINE, *planted(missed, 100, 0, 9)).broken == (chance < 0.025)
    assert sm.evaluate(LINE, *planted(0, 9, 40, 100)).broken


def test_one_stated_rate_has_all_the_risk():
    rows, y = planted(0, 100, 0, 100)
    rows += np.linspace(-1, 1, 200)[:, None]
    model = sm.MarginClassifierCV(0.1, kernels=["linear"], random_state=0).fit(rows, y)
    assert 0.025 < binomtest(16, 100, 0.1, "greater").pvalue < 0.05
    rows, y = planted(16, 100, 9, 9)
    with pytest.warns(UserWarning, match="far from"):
        assert [sm.evaluate(model, 9 * rows[k:], y[k:]).broken for k in (0, 1)] == [True, False]


def test_the_verdict_shows_its_bound_where_the_interval_passes_the_rate():
    rows, y = planted(0, 100, 0, 100)
    rows += np.linspace(-1, 1, 200)[:, None]
    model = sm.CertifiedClassifier(max_fnr=0.1, random_state=0).fit(rows, y)
    result = sm.evaluate(model, *planted(12, 200, 0, 9))
    assert 0.0954 < beta.ppf(0.95, 13, 188) < 0.0955 < 0.1 < result.fnr_interval[1]
    for shown in (str(result), result._repr_html_()):
        assert "shown to hold. Its one-sided upper bound is 9.55%" in shown
        assert "intervals are two-sided" in shown


@pytest.mark.parametrize(("missed", "is_flagged"), [(7, False), (9, True)])
def test_a_subgroup_is_flagged_after_allowing_for_the_others(missed, is_flagged):
    assert binomtest(missed, 30, 0.1, "greater").pvalue < 0.05
    assert (binomtest(missed, 30, 0.1, "greater").pvalue < 0.005) == is_flagged
    result = sm.evaluate(LINE, *planted(missed, 300), subgroups=np.arange(300) // 30)
    assert not result.broken
    assert result.subgroups[0].false_negatives == missed
    assert ("In the subgroup '0', the miss rate" in str(result)) == is_flagged


def test_no_rows_give_nan_and_say_so():
    result = sm.evaluate(LINE, *planted(1, 4), subgroups=["<b>", "<b>", None, math.nan])
    assert np.isnan([result.fpr, *result.fpr_interval, result.subgroups["<b>"].fpr]).all()
    assert result.subgroups[None].n_positive == 2
    assert "There are no negative rows" in repr(result)
    assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    "shuffled",
    [
        lambda lazy: lazy.set_index("key"),
        lambda lazy: lazy.shuffle("key"),
        lambda lazy: lazy.merge(lazy[["key"]].drop_duplicates(split_out=3), on="key"),
    ],
)
def test_the_rows_of_a_shuffled_dask_frame_stay_paired(shuffled):
    rows, y = planted(30, 1000, 50, 1000)
    key = np.random.default_rng(0).integers(20, size=2000)
    frame = pd.DataFrame({"x": rows[:, 0], "y": y, "key": key, "site": rows[:, 0] > 0})
    lazy = shuffled(dd.from_pandas(frame, npartitions=8))
    result = sm.evaluate(LINE, lazy[["x"]], lazy["y"], subgroups=lazy["site"])
    assert (result.false_negatives, result.false_positives) == (30, 50)
    assert (result.subgroups[True].fnr, result.subgroups[False].fpr) == (0, 0)
    with pytest.raises(sm.InputError, match="cannot be paired"):
        sm.evaluate(LINE, lazy[["x"]], lazy["y"].compute())


def margin():
    return make_pipeline(StandardScaler(), sm.MarginClassifier(0.3, 0.4, pos_label="ill"))


@pytest.mark.parametrize(
    ("model", "positive", "stated"),
    [
        (margin(), "ill", (0.3, 0.4)),
        (FrozenEstimator(margin().fit(X, Y)), "ill", (0.3, 0.4)),
        (GridSearchCV(margin(), {"marginclassifier__max_fnr": [0.35]}, cv=2), "ill", (0.35, 0.4)),
        (sm.CertifiedClassifier(max_fnr=0.5, pos_label="ill", random_state=0), "ill", (0.5, None)),
        (AdaBoostClassifier(n_estimators=1), "well", (None, None)),
    ],
)
def test_each_kind_of_model_is_counted_and_held_to_its_own_rates(model, positive, stated):
    truth = np.roll(Y, 1)
    result, called = sm.evaluate(model.fit(X, Y), X, truth), model.predict(X)
    (_, alarmed), (missed, _) = confusion_matrix(truth == positive, called == positive)
    assert (result.false_negatives, result.false_positives) == (missed, alarmed)
    assert result.precision == precision_score(truth, called, pos_label=positive)
    assert (result.max_fnr, result.max_fpr) == stated
    assert result.broken == any(stated)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": sm.MarginClassifier()}, "fitted classifier"),
        ({"model": "model.json"}, "sm.load"),
        ({"y": [1, 2]}, "2, which is neither"),
        ({"y": [1, None]}, "missing"),
        ({"y": [1]}, "one label for each"),
        ({"subgroups": ["a"]}, "subgroups needs"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.evaluate(**{"model": LINE, "X": [[1.0], [2.0]], "y": [1, 0]} | change)


def test_a_scaler_tells_of_a_column_in_other_units():
    with pytest.warns(UserWarning, match="'column 2' is typically"):
        sm.evaluate(margin().fit(X, Y), X * [1, 1e-3, 1], Y)

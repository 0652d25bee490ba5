"""The limits and scales of MarginClassifierCV, on tables whose useful columns are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import socp_margin as sm
from socp_margin.estimators.cv import classifier


def table(rows=300):
    """Only ward and dose matter. The category comes first, so features and columns differ."""
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.5
    X = pd.DataFrame(
        {
            "ward": np.where(rng.random(rows) < 0.7, np.where(y, "a", "b"), "c"),
            "noise": rng.standard_normal(rows),
            "dose": rng.standard_normal(rows) - 1.5 * y,
            "age": rng.standard_normal(rows) + 0.3 * y,
        }
    )
    X.loc[::20, "dose"] = np.nan
    return X, y


def tuned(*rates, **settings):
    defaults = {"cv": 2, "scales": "standard", "random_state": 0}
    return sm.MarginClassifierCV(*rates, **defaults | settings)


def weights(model):
    encoder, margin = model.estimator_
    return pd.Series(margin.coef_[0], encoder.get_feature_names_out())


def test_a_category_and_a_number_with_gaps_each_count_as_one_column():
    model = tuned(0.2, max_features=2).fit(*table())
    used = weights(model)[lambda w: w != 0].index
    assert {name.split()[0] for name in used} == {"ward", "dose"}
    assert len(used) > 2
    assert {each["kernel"] for each in model.cv_results_["params"]} == {"linear"}


def test_columns_are_chosen_inside_each_fold():
    """Columns of noise that were chosen on all the rows would look useful out of fold."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((80, 60)), np.arange(80) % 2
    with pytest.warns(sm.MarginWarning, match="guessing"):
        model = tuned(0.3, max_features=2).fit(X, y)
    assert model.cv_fnr_ + model.cv_fpr_ > 0.9


@pytest.mark.parametrize("signs", [{"age": -1, "dose": -1}, {3: -1, 2: -1}, [0, 0, -1, -1]])
def test_signs_go_by_the_tables_columns(signs):
    found = weights(tuned(0.2, signs=signs).fit(*table()))
    assert found["age"] == 0
    assert found["dose"] < 0


def test_signs_speak_for_the_certified_class():
    X, y = table(400)
    scorer = tuned(signs={"dose": 1, "age": 1}, max_features=2)
    model = sm.CertifiedClassifier(scorer, max_fnr=0.2, pos_label=False, random_state=0).fit(X, y)
    found = weights(model.estimator_)
    # The weights are for classes_[1], which here is the negative class.
    assert found["dose"] < 0
    assert found["age"] == found["noise"] == 0


def test_rows_that_stay_sparse(monkeypatch):
    monkeypatch.setattr(classifier, "MAX_TABLE_COLUMNS", 2)
    X, y = table()
    rows = sparse.csr_array(X[["noise", "dose", "age"]].fillna(0))
    model = tuned(0.2, signs={1: 1}, max_features=1).fit(rows, y)
    assert np.flatnonzero(model.estimator_.coef_).tolist() == [2]


@pytest.mark.parametrize("scale", ["standard", "quantile", "none"])
def test_only_the_given_scales_are_tried(scale):
    model = tuned(0.2, scales=[scale], kernels="linear").fit(*table())
    assert {each["scale"] for each in model.cv_results_["params"]} == {scale}
    assert model.estimator_[0].scale == scale


def test_the_cross_validated_rates_are_near_the_true_ones():
    y = np.arange(4000) % 2
    X = np.random.default_rng(0).standard_normal((4000, 1)) + 2 * y[:, None]
    model = tuned(0.1, kernels="linear").fit(X, y)
    assert 0.08 < model.cv_fnr_ < 0.1
    assert model.cv_fpr_ == pytest.approx(
        stats.norm.sf(2 + stats.norm.ppf(model.cv_fnr_)), abs=0.04
    )


def test_signs_that_point_the_wrong_way_are_blamed():
    X, y = table()
    with pytest.raises(sm.InfeasibleError, match="with these signs"):
        tuned(0.2, signs={"dose": 1}).fit(X[["dose"]].fillna(0), y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"signs": {"ward": 1}}, "'ward' is a category"),
        ({"signs": {"does": 1}}, "none of the columns.*a name: 'dose'"),
        ({"signs": {4: 1}}, "from 0 to 3"),
        ({"signs": {"age": 2}}, "sign of 'age' must be"),
        ({"signs": {"age": 1, 3: -1}}, "two different signs"),
        ({"signs": [1, 0]}, "each of the table's 4 columns"),
        ({"max_features": 0}, "whole number from 1 up"),
        ({"max_features": 2, "kernels": "rbf"}, "Let the linear kernel be tried"),
        ({"scales": ["log"]}, "scales must name some of"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(sm.InputError, match=message):
        tuned(0.2, **settings).fit(*table())

"""The estimator with subgroups and side conditions, beside the model written by hand."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from tests.agreement.richer import by_hand, hospitals
from tests.support import kappa, relative

X, y, SITE = hospitals()
SIGNS = [1, 0, -1, 1, 1]
CASES = [
    ({}, SITE),
    ({"signs": SIGNS}, None),
    ({"mean_radius": 0.2, "l1_ratio": 1.0}, None),
    ({"signs": SIGNS, "l1_ratio": 0.5, "mean_radius": 0.1}, SITE),
]


@pytest.mark.parametrize(("options", "subgroups"), CASES)
def test_the_hand_written_model(options, subgroups):
    model = sm.MarginClassifier(0.3, 0.4, **options).fit(X, y, subgroups=subgroups)
    _, w, b = by_hand(X, y, 0.3, 0.4, subgroups, **options)
    assert relative([*model.coef_[0], *model.intercept_], [*w, -b]) < 1e-3
    assert (model.coef_[0] == 0).sum() == (np.abs(w) < 1e-6).sum()
    assert model.worst_case_fnr_ <= 0.3


@pytest.mark.parametrize(("options", "subgroups"), CASES)
def test_an_open_rate_lies_a_step_inside_what_is_feasible(options, subgroups):
    rows = X - 0.5 * np.outer(y, X[y == 1].mean(axis=0))
    model = sm.MarginClassifier(0.35, **options).fit(rows, y, subgroups=subgroups)
    edge = kappa(model.max_fpr_) / 0.9
    inside, outside = (1 / (1 + (share * edge) ** 2) for share in (0.98, 1.02))
    assert by_hand(rows, y, 0.35, inside, subgroups, **options)[0] < np.inf
    assert by_hand(rows, y, 0.35, outside, subgroups, **options)[0] == np.inf


def test_a_rate_for_each_subgroup_and_which_bind():
    rates = {"north": 0.6, "south": 0.6, "west": 0.2}
    model = sm.MarginClassifier(rates, 0.4).fit(X, y, subgroups=SITE)
    assert (model.max_fnr_, model.binding_.max_fnr) == (rates, ["west"])
    with pytest.raises(sm.InputError, match="with subgroups"):
        model.partial_fit(X, y)
    with pytest.raises(sm.InputError, match="has no subgroups"):
        model.fit(X, y)
    with pytest.raises(sm.InfeasibleError, match="positives of 'west' conflict"):
        sm.MarginClassifier(rates | {"west": 0.001}).fit(X, y, subgroups=SITE)


def test_signs_are_by_name_and_speak_for_the_positive_label():
    frame, labels = pd.DataFrame(X, columns=list("abcde")), np.where(y, "ill", "well")
    model = sm.MarginClassifier(0.3, 0.4, signs={"c": -1, "e": 1}, pos_label="ill")
    w = by_hand(X, y, 0.3, 0.4, signs=[0, 0, -1, 0, 1])[1]
    assert relative(model.fit(frame, labels).coef_[0], -w) < 1e-3  # the score is high for "well"
    chunked = sklearn.clone(model).partial_fit(frame[:99], labels[:99])
    assert relative(chunked.partial_fit(frame[99:], labels[99:]).coef_[0], -w) < 1e-3


def test_subgroups_are_routed_through_pipelines_and_folds():
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler(), sm.MarginClassifier().set_fit_request(subgroups=True)
        )
        found = cross_validate(model, X, y, params={"subgroups": SITE}, return_estimator=True)
    assert all(each[-1].binding_.max_fnr for each in found["estimator"])


def test_wide_sparse_rows():
    rng = np.random.default_rng(0)
    rows = sparse.csr_array((rng.random((60, 20_000)) < 0.002) * 1.0)
    options = {"max_fnr": 0.5, "max_fpr": 0.5, "shrinkage": 0.2}
    found, dense = (
        sm.MarginClassifier(**options).fit(each, y[:60], subgroups=SITE[:60]).coef_
        for each in (rows, rows.toarray())
    )
    assert relative(found, dense) < 1e-6

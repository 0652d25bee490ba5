"""A saved model on its best two columns: a number with gaps, and a category."""

import json

import numpy as np
import pandas as pd
from sklearn.base import clone

import socp_margin as sm
from tests.estimators.test_max_features import table
from tests.support import DATA

FIXTURE = DATA / "model-v5-max-features.json"
CHOSEN = ["a", "a is missing", "job = p", "job = q", "job = r", "job = s"]


def features_used(model):
    return sorted(model[0].get_feature_names_out()[model[-1].coef_[0] != 0])


def test_version_5_still_opens(tmp_path):
    """The scores were recorded from the fitted model, before it was saved."""
    recorded = json.loads((DATA / "model-v5-max-features-scores.json").read_text())
    model = sm.load(FIXTURE)
    scores = model.decision_function(pd.DataFrame(recorded["rows"]))
    np.testing.assert_allclose(scores, recorded["scores"], atol=1e-12)
    assert model[-1].max_features == 2
    assert features_used(model) == CHOSEN
    path = tmp_path / "m.json"
    sm.save(model, path)
    assert json.loads(path.read_text())["model"] == json.loads(FIXTURE.read_text())["model"]


def test_fitting_it_again_still_counts_the_tables_columns():
    assert features_used(clone(sm.load(FIXTURE)).fit(*table())) == CHOSEN

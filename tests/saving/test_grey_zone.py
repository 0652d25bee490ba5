"""Both thresholds, and the arguments and figures that came with them."""

import json

import numpy as np
import pandas as pd
import pytest

import socp_margin as sm
from tests.patients import X as PATIENTS
from tests.support import DATA

FIXTURE = DATA / "model-v5-zone.json"
RECORDED = json.loads((DATA / "model-v5-zone-scores.json").read_text())
ROWS = pd.DataFrame(RECORDED["rows"])


@pytest.mark.parametrize(
    ("pos_label", "signs", "scales"), [(1, {0: 1}, "standard"), (0, [-1, 0, 0], ("none",))]
)
def test_everything_new_is_read_back(pos_label, signs, scales, tmp_path):
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 3)) + y[:, None] * [1, 0.5, 0]
    rates = {"max_fnr": 0.1, "max_fpr": 0.1, "refer": True, "pos_label": pos_label}
    tuned = sm.MarginClassifierCV(**rates, cv=2, max_features=2, signs=signs, scales=scales)
    model = sm.CertifiedClassifier(tuned.set_params(random_state=0), **rates, random_state=0)
    sm.save(model.fit(X, y), tmp_path / "m.json")
    loaded = sm.load(tmp_path / "m.json")
    assert loaded.certificate_ == model.certificate_
    assert loaded.refer is True
    for again, fitted in ((loaded, model), (loaded.estimator_, model.estimator_)):
        assert again.thresholds_ == fitted.thresholds_
        assert set(again.triage(X)) == {"negative", "refer", "positive"}
        assert (again.triage(X) == fitted.triage(X)).all()
    again, fitted = loaded.estimator_, model.estimator_
    assert again.get_params() == fitted.get_params()
    assert (again.cv_fnr_, again.cv_fpr_) == (fitted.cv_fnr_, fitted.cv_fpr_)


def test_version_5_still_opens(tmp_path):
    """The figures were recorded from the fitted model, before it was saved."""
    model = sm.load(FIXTURE)
    np.testing.assert_allclose(model.decision_function(ROWS), RECORDED["scores"], atol=1e-12)
    np.testing.assert_allclose(sm.explain(model, ROWS).values, RECORDED["parts"], atol=1e-12)
    assert model.triage(ROWS).tolist() == RECORDED["triage"]
    sm.save(model, path := tmp_path / "m.json")
    assert json.loads(path.read_text())["model"] == json.loads(FIXTURE.read_text())["model"]


def test_an_older_model_refers_nobody():
    model = sm.load(DATA / "model-v3-tuned.json")
    assert model.thresholds_ == (model.threshold_, model.threshold_)
    expected = np.where(model.predict(PATIENTS) == model.pos_label_, "positive", "negative")
    assert (model.triage(PATIENTS) == expected).all()
    assert not hasattr(model, "cv_fnr_")


@pytest.mark.parametrize("wrong", [-9, 9, "text"])
def test_damage_to_a_threshold_is_refused(wrong, tmp_path):
    document = json.loads(FIXTURE.read_text())
    del document["sha256"]
    document["model"]["thresholds"][0] = wrong
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(sm.InputError, match=r"damaged: .*threshold"):
        sm.load(tmp_path / "m.json")

"""Subgroups, side conditions and solutions in saved files."""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import socp_margin as sm

DATA = Path(__file__).parents[1] / "fixtures"


def table():
    rng = np.random.default_rng(0)
    site, sick = rng.integers(1, 3, 900), rng.random(900) < 0.5
    X = rng.normal(size=(900, 3)) + np.outer(sick, [5, 4, 0]) - np.outer(site, [1, 0, 1])
    return pd.DataFrame(X, columns=list("abc")), np.where(sick, "sick", "well"), site


def fitted():
    X, y, site = table()
    margin = sm.MarginClassifier(
        {1: 0.2, 2: 0.3}, 0.3, pos_label="sick", l1_ratio=0.5, signs={"c": 1}, mean_radius=0.1
    )
    return sm.CertifiedClassifier(margin, max_fnr={1: 0.05, 2: 0.1}, random_state=0).fit(
        X, y, subgroups=site
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def test_settings_and_findings_come_back_with_their_keys(path):
    sm.save(model := fitted(), path)
    back = sm.load(path)
    assert back.max_fnr == {1: 0.05, 2: 0.1}
    assert back.certificate_ == model.certificate_
    assert set(back.certificate_.fnr_bounds) == {1, 2}
    assert back.estimator_.get_params() == model.estimator_.get_params()
    assert back.estimator_.max_fnr_ == {1: 0.2, 2: 0.3}
    assert back.estimator_.binding_.max_fnr == model.estimator_.binding_.max_fnr != []


@pytest.mark.parametrize(
    "signs", [np.array([1.0, 0, -1]), (1, 0, -1), pd.Series({"a": 1, "c": -1})]
)
def test_signs_in_any_form_fit_the_same_model_again(signs, path):
    X, y, _ = table()
    sm.save(model := sm.MarginClassifier(0.3, 0.3, pos_label="sick", signs=signs).fit(X, y), path)
    np.testing.assert_array_equal(sm.load(path).fit(X, y).coef_, model.coef_)


def test_version_4_still_opens(path):
    model = sm.load(fixture := DATA / "model-v4-subgroups.json")
    scores = json.loads((DATA / "model-v4-scores.json").read_text())
    rows = pd.DataFrame(scores["rows"], columns=list("abc"))
    np.testing.assert_allclose(model.decision_function(rows), scores["scores"], rtol=1e-12)
    sm.save(model, path)
    assert json.loads(path.read_text())["model"] == json.loads(fixture.read_text())["model"]


@pytest.mark.parametrize(("pos_label", "sign"), [("sick", -1), ("well", 1)])
@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "rbf", "shrinkage": "auto", "n_landmarks": 40}]
)
def test_a_solution_loads_as_the_classifier_that_predicts_alike(pos_label, sign, settings, path):
    X, y, site = table()
    problem = sm.MarginProblem.from_data(
        X, y, 0.4, 0.45, pos_label=pos_label, subgroups=site, **settings
    )
    sm.save(solution := sm.solve(problem), path)
    back = sm.load(path)
    np.testing.assert_array_equal(back.predict(X), solution.predict(X))
    np.testing.assert_allclose(
        sign * back.decision_function(X), solution.decision_function(X), atol=1e-9
    )


def test_an_embedded_solution_is_saved_only_if_it_keeps_its_rates(path):
    classes = sm.Moments([3.0, 0], np.eye(2)), sm.Moments([-3.0, 0], np.eye(2))
    w, b = cp.Variable(2), cp.Variable()
    margin = sm.embed_cvxpy(sm.MarginProblem(*classes, 0.5, 0.5), w, b)
    cp.Problem(cp.Minimize(margin.t), margin.constraints).solve("CLARABEL")
    sm.save(margin.solution(), path)
    np.testing.assert_allclose(sm.load(path).coef_, [[0.5, 0]], atol=1e-6)  # 3w − 1 = w
    w.value = w.value / 2
    with pytest.raises(sm.InputError, match="breaks its rates"):
        sm.save(margin.solution(), path)
    with pytest.raises(sm.InfeasibleError):
        sm.save(sm.solve(sm.MarginProblem(*classes, 0.01, 0.01)), path)

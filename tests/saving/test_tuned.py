import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from tests.patients import ROWS, SICK, X, text
from tests.saving.damage import damaged

DATA = Path(__file__).parents[1] / "fixtures"
FIXTURE = DATA / "model-v3-tuned.json"


def tuned(**settings):
    return sm.MarginClassifierCV(0.3, kernels=("linear",), random_state=0, **settings)


def reloaded(model, folder):
    sm.save(model, folder / "model.json")
    loaded = sm.load(folder / "model.json")
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    return loaded


def test_the_search_is_kept_with_its_failed_candidates(tmp_path):
    model = tuned(cv=3).fit(X, SICK)
    model.cv_results_["roc_auc"][0] = np.nan
    loaded = reloaded(model, tmp_path)
    np.testing.assert_equal(loaded.cv_results_, model.cv_results_)
    assert (loaded.best_params_, loaded.get_params()) == (model.best_params_, model.get_params())


@pytest.mark.parametrize("cv", [StratifiedKFold(3), list(StratifiedKFold(3).split(X, SICK))])
def test_splits_do_not_block_saving(cv, tmp_path):
    assert reloaded(tuned(cv=cv).fit(X, SICK), tmp_path).cv is None


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), tuned()),
        sm.CertifiedClassifier(tuned(confidence=0.5), max_fnr=0.4, confidence=0.8, random_state=0),
    ],
)
def test_it_is_saved_inside_other_models(model, tmp_path):
    assert type(reloaded(model.fit(X, SICK), tmp_path)) is type(model)


@pytest.mark.parametrize("more", ["", "--confidence 80%"])
def test_a_tuned_model_predicts_a_file_without_a_header(run, more):
    Path("data.csv").write_text(text([[row[3], *row[:3]] for row in ROWS], header=None))
    fit = "fit data.csv --label 1 --positive sick --max-fnr 40% --tune --kernel linear -o m.json"
    assert run(f"{fit} {more}").status == 0
    lines = run("predict m.json data.csv").out.splitlines()[-60:]
    assert [line.split(",")[-1] for line in lines] == sm.load("m.json").predict(X).tolist()


def test_version_3_still_opens(tmp_path):
    """The scores were recorded from the fitted model, before it was saved."""
    recorded = json.loads((DATA / "model-v3-scores.json").read_text())
    model = sm.load(FIXTURE)
    np.testing.assert_allclose(model.decision_function(X), recorded, atol=1e-9)
    sm.save(model, path := tmp_path / "model.json")
    assert json.loads(path.read_text())["model"] == json.loads(FIXTURE.read_text())["model"]
    with pytest.warns(UserWarning, match="'column 2' is typically"):
        model.predict(X * [1, 100, 1])


@pytest.mark.filterwarnings("ignore:.*training range")
def test_damage_to_any_field_is_a_clear_error_or_harmless(tmp_path):
    refused = 0
    for change, content in damaged(FIXTURE.read_text(), ("delete", "text", -1)):
        (path := tmp_path / "model.json").write_text(content)
        try:
            loaded = sm.load(path)
        except sm.InputError:
            refused += 1
        else:
            assert np.isfinite(loaded.decision_function(X[:4])).all(), change
    assert refused > 100

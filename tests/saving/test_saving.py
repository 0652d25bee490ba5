import json
import os

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import socp_margin as sm
from tests.saving.damage import damaged
from tests.support import DATA, blobs

X, Y = blobs(rows=80, features=3)
FRAME = pd.DataFrame(X, columns=["größe", "$b$", "c"])
WORDS = np.array(["well", "ill"])[Y]


def scaled(scaler, **options):
    return make_pipeline(scaler, sm.MarginClassifier(**options))


def certified(estimator=None):
    return sm.CertifiedClassifier(estimator, max_fnr=0.2, max_fpr=0.2, random_state=0)


CASES = {
    "linear": (sm.MarginClassifier(0.3, 0.4), X, Y),
    "words": (sm.MarginClassifier(0.3, 0.4, pos_label="ill"), FRAME, WORDS),
    "objects": (sm.MarginClassifier(), FRAME, WORDS.astype(object)),
    "booleans": (sm.MarginClassifier(np.float32(0.25), 0.25), X, Y == 1),
    "rbf": (sm.MarginClassifier(kernel="rbf"), FRAME, Y),
    "poly": (sm.MarginClassifier(kernel="poly", coef0=1, degree=2), X, Y.astype(float)),
    "landmarks": (sm.MarginClassifier(kernel="rbf", n_landmarks=20), X.astype("f4"), Y),
    "sparse": (sm.MarginClassifier(kernel="rbf"), sparse.csr_array(X * (X > 0)), Y),
    "precomputed": (sm.MarginClassifier(kernel="precomputed"), X @ X.T, Y),
    "standard": (scaled(preprocessing.StandardScaler()), FRAME, WORDS),
    "uncentred": (scaled(preprocessing.StandardScaler(with_mean=False)), X, Y),
    "robust": (scaled(preprocessing.RobustScaler(with_centering=False)), X, Y),
    "minmax": (scaled(preprocessing.MinMaxScaler((-1, 1), clip=True)), X.astype("f4"), Y),
    "maxabs": (scaled(preprocessing.MaxAbsScaler(), kernel="rbf"), X, Y),
    "certified": (certified(), FRAME, WORDS),
    "certified-inside": (make_pipeline(preprocessing.StandardScaler(), certified()), X, Y),
    "certified-kernel": (certified(scaled(preprocessing.StandardScaler(), kernel="rbf")), X, Y),
    "certified-precomputed": (certified(sm.MarginClassifier(kernel="precomputed")), X @ X.T, Y),
    "certified-frozen": (certified(FrozenEstimator(sm.MarginClassifier().fit(X, Y))), X, Y),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_model_is_the_same_bit_for_bit(case, path):
    model, rows, labels = CASES[case]
    model = clone(model).fit(rows, labels)
    sm.save(model, path)
    text, loaded = path.read_text(), sm.load(path)
    assert loaded.decision_function(rows).tobytes() == model.decision_function(rows).tobytes()
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)
    assert getattr(loaded, "certificate_", None) == getattr(model, "certificate_", None)
    sm.save(loaded, path)
    assert path.read_text() == text
    refitted = clone(loaded).fit(rows, labels)
    np.testing.assert_allclose(refitted.decision_function(rows), model.decision_function(rows))


@pytest.mark.parametrize("name", ["linear", "kernel", "certified"])
def test_version_1_still_opens(name, path):
    """The expected scores are worked out here from the file, as docs/file-formats.md says."""
    fixture = DATA / f"model-v1-{name}.json"
    stored = whole = json.loads(fixture.read_text())["model"]
    threshold = stored.get("threshold", 0)
    scaler, margin = stored.get("estimator", stored)["steps"]
    Z = (X - scaler["mean"]["values"]) / scaler["scale"]["values"]
    if name == "kernel":
        squares = ((Z[:, None] - margin["support_vectors"]["values"]) ** 2).sum(axis=2)
        scores = np.exp(-margin["gamma"] * squares) @ margin["dual_coef"]["values"][0]
    else:
        scores = Z @ margin["coef"]["values"][0]
    model = sm.load(fixture)
    np.testing.assert_allclose(
        model.decision_function(pd.DataFrame(X, columns=scaler["feature_names"])),
        scores + margin["intercept"]["values"][0] - threshold,
        atol=1e-9,
    )
    sm.save(model, path)
    assert json.loads(path.read_text())["model"] == whole


@pytest.mark.parametrize("case", ["certified-kernel", "minmax", "sparse"])
def test_damage_to_any_field_is_a_clear_error_or_harmless(case, path):
    model, rows, labels = CASES[case]
    rows, labels = rows[:60], labels[:60]
    sm.save(clone(model).fit(rows, labels), path)
    refused = 0
    for change, text in damaged(path.read_text()):
        path.write_text(text)
        try:
            loaded = sm.load(path)
        except sm.InputError:
            refused += 1
        else:
            assert np.isfinite(loaded.decision_function(rows)).all(), change
    assert refused > 150


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:300], "damaged"),
        (lambda text: "", "not a saved model"),
        (lambda text: "{}", "not a saved model"),
        (lambda text: '{"a":' * 100_000, "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 1000'), "newer.*Upgrade"),
        (lambda text: text.replace('"values": [[', '"values": [[-').replace("--", ""), "sha256"),
        (lambda text: text.replace('"margin"', '"os.system"'), "kind is not one of"),
        (lambda text: text.replace('"distance"', '"gap"'), r"model.steps\[1\] has no 'distance'"),
        (lambda text: text.replace('"values": [[', '"values": [[1, '), r"\].coef.values\[0\] is"),
        (lambda text: text.replace('"kind"', '"kind": 1, "kind"'), "appears twice"),
    ],
)
def test_files_that_are_refused(change, cause, path):
    path.write_text(change((DATA / "model-v1-linear.json").read_text()))
    with pytest.raises(sm.InputError, match=cause):
        sm.load(path)


def test_reformatting_is_no_damage(path):
    document = json.loads((DATA / "model-v1-linear.json").read_text())
    path.write_text(json.dumps(document, sort_keys=True, indent=4), encoding="utf-16")
    assert sm.load(path).n_features_in_ == 3


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (sm.MarginClassifier(), "not fitted"),
        (sm.MarginClassifier(kernel=lambda a, b: a @ b.T).fit(X, Y), "never runs code"),
        (certified(LogisticRegression()).fit(X, Y), "Cannot save a LogisticRegression"),
        (scaled(preprocessing.Normalizer()).fit(X, Y), "Cannot save a Normalizer"),
    ],
)
def test_models_that_are_refused(model, cause, path):
    with pytest.raises(sm.InputError, match=cause):
        sm.save(model, path)
    assert not path.exists()


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(sm.InputError, match="No space"):
        sm.save(sm.MarginClassifier().fit(X, Y), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]

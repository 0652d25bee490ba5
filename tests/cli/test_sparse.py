"""Wide LIBSVM files stay sparse, and give the library's answers."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import socp_margin as sm
from tests.support import relative, sentences

ROWS, LABELS = sentences(1500, 3000)
X, y, NEW, NEW_Y = ROWS[:1000], LABELS[:1000], ROWS[1000:], LABELS[1000:]
X = X[:, : X.indices.max() + 1]


@pytest.fixture(autouse=True)
def files(run, monkeypatch):
    dump_svmlight_file(X, y, "train.svm", zero_based=False)
    dump_svmlight_file(NEW, NEW_Y, "new.svm", zero_based=False)
    monkeypatch.setattr(
        "socp_margin.tables.formats.libsvm.Libsvm.blocks", None
    )  # which writes out zeros


def test_fit_predict_and_evaluate(run):
    found = run("fit train.svm --json -o m.json --report r.html").json
    model = sm.MarginClassifier().fit(X, y)
    assert (found["status"], found["features"]) == ("optimal", X.shape[1])
    assert relative(found["w"], model.coef_[0]) < 1e-6
    assert found["b"] == pytest.approx(-model.intercept_[0], rel=1e-6)
    assert found["cross_validation"]["n_positive"] == 500
    assert "did not standardise" in Path("r.html").read_text()
    scored = pd.read_csv(io.StringIO(run("predict m.json new.svm").out))
    expected = model.decision_function(NEW[:, : X.shape[1]])
    assert list(scored) == ["label", "score", "prediction"]
    np.testing.assert_allclose(scored["score"], expected, atol=1e-4)
    missed = run("evaluate m.json new.svm --json").json["false_negatives"]
    assert missed == (expected[NEW_Y == 1] <= 0).sum()


@pytest.mark.parametrize("flags", ["--tune", "--confidence 95%", "--tune --confidence 95%"])
def test_promises_about_new_rows(run, flags):
    assert run(f"fit train.svm --max-fnr 10% {flags} -o m.json --report r.html").status == 0
    checked = run("evaluate m.json new.svm --json").json
    assert not checked["broken"]
    assert checked["fpr"] < 0.8  # guessing would alarm on nine in ten


def test_the_frontier_is_that_of_the_fit(run):
    amount = sm.MarginClassifier().fit(X, y).shrinkage_[0]
    least = sm.frontier(sm.MarginProblem.from_data(X, y, 0.5, 0.5, shrinkage=amount)).minimax_rate
    assert f"{100 * least:.3g}"[:3] in run("frontier train.svm").out


def test_gaps_and_ignored_columns(run):
    Path("gap.svm").write_text("1 7:nan\n8:1\n" + Path("train.svm").read_text())
    refused = run("fit gap.svm --folds 0")
    assert (refused.status, "is missing" in refused.err) == (2, True)
    found = run("fit gap.svm --folds 0 --drop-missing --ignore 2 --json").json
    assert (found["rows"], found["dropped_rows"]) == (1000, 2)
    assert relative(found["w"], sm.MarginClassifier().fit(X[:, 1:], y).coef_[0]) < 1e-6

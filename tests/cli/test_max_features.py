"""fit --max-features, and the few columns that its model needs afterwards."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

import socp_margin as sm
from socp_margin.estimators import routes
from tests.estimators.test_max_features import rows, table

FRAME, y = table()
FIT = "fit t.csv --label y --impute --max-features 2"


@pytest.fixture(autouse=True)
def file(run):
    FRAME.assign(y=y).to_csv("t.csv", index=False)


def scores(ran):
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out))["score"].to_numpy()


def test_it_gives_the_plain_fit_to_the_best_columns(run):
    rates = "--max-fnr 60% --max-fpr 60% --folds 0 --json"
    found = run(f"{FIT} {rates}").json
    FRAME[["a", "job"]].assign(y=y).to_csv("two.csv", index=False)
    plain = run(f"fit two.csv --label y --impute {rates}").json
    assert (found["status"], found["max_features"], found["chosen"]) == ("optimal", 2, ["a", "job"])
    assert found["t"] == pytest.approx(plain["t"], 1e-6)
    assert (plain["max_features"], plain["chosen"]) == (None, None)


@pytest.mark.parametrize("more", ["--folds 0", "--max-fnr 20% --confidence 95% --scale quantile"])
def test_the_model_needs_only_its_chosen_columns(run, more):
    assert "Uses 2 of 6 columns: 'a', 'job'. It is proved" in run(f"{FIT} {more} -o m.json").out
    expected = sm.load("m.json").decision_function(FRAME)
    spoilt = FRAME.assign(b=np.nan, c="#REF!", d=FRAME["d"] * 1e9, town="new", y=y)
    spoilt.to_csv("spoilt.csv", index=False)
    spoilt[["job", "y", "a"]].to_csv("few.csv", index=False)
    counts = run("evaluate m.json t.csv --json").json
    for name in ("spoilt.csv", "few.csv"):
        ran = run(f"predict m.json {name}")
        np.testing.assert_allclose(scores(ran), expected)
        assert not ran.err
        assert run(f"evaluate m.json {name} --json").json == counts

    FRAME[["a", "job"]].to_csv("bare.csv", index=False, header=False)
    np.testing.assert_allclose(scores(run("predict m.json bare.csv --no-header")), expected)
    FRAME.drop(columns=["job", "b"]).to_csv("lacking.csv", index=False)
    assert "lacks the column 'job'," in run("predict m.json lacking.csv").err


def test_so_does_a_pipeline_that_was_saved_from_python(run):
    X, labels = rows()
    frame = pd.DataFrame(X, columns=[*"abcdefg"])
    steps = SimpleImputer(), RobustScaler(), sm.MarginClassifier(max_features=2)
    model = make_pipeline(*steps).fit(frame, labels)
    sm.save(model, "m.json")
    assert sm.load("m.json")[-1].max_features == 2
    frame.loc[:, model[-1].coef_[0] != 0].to_csv("few.csv", index=False)
    np.testing.assert_allclose(
        scores(run("predict m.json few.csv")), model.decision_function(frame)
    )


def test_sparse_rows_are_scored_by_the_chosen_columns(run):
    X = sparse.random_array((60, 1200), density=0.02, rng=np.random.default_rng(0)).toarray()
    labels = np.arange(60) % 2
    X[:, [5, -1]] += 0.01 + labels[:, None] * [3, 2]
    dump_svmlight_file(X, labels, "wide.svm", zero_based=False)
    assert "Kept the" in run("fit wide.svm --max-features 2 --folds 0 -o m.json").err
    model, ran = sm.load("m.json"), run("predict m.json wide.svm")
    assert np.flatnonzero(model.coef_[0]).tolist() == [5, 1199]
    np.testing.assert_allclose(scores(ran), X @ model.coef_[0] + model.intercept_[0])
    assert "no weight" not in ran.err


def test_each_fold_chooses_its_own_columns(run):
    """Columns of noise that were chosen on all the rows would seem to predict the label."""
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 60))).add_prefix("x")
    noise.assign(y=np.arange(30) % 2).to_csv("noise.csv", index=False)
    found = run("fit noise.csv --label y --max-features 2 --json").json
    others = [f"--ignore={name}" for name in noise if name not in found["chosen"]]
    biased = run("fit noise.csv --label y --json", *others).json
    honest, flattering = (
        (each["cross_validation"]["fnr"] + each["cross_validation"]["fpr"]) / 2
        for each in (found, biased)
    )
    assert flattering < 0.35 < honest


def test_without_the_proof_nothing_says_optimal(run, monkeypatch):
    X, labels = rows(n=30, seed=3)
    pd.DataFrame(X).add_prefix("x").assign(y=labels).to_csv("hard.csv", index=False)
    monkeypatch.setattr(routes, "MAX_NODES", 2)
    ran = run("fit hard.csv --label y --max-features 5 --folds 2")
    assert ran.status == 0
    assert ran.err.count("the gap is at most") == 1
    assert "not proved best" in ran.out
    assert "optimal" not in ran.out


def test_the_command_that_a_refusal_advises_works(run):
    refused = run(f"{FIT} --max-fnr 20% --max-fpr 35%")
    assert refused.status == 3
    _, *advised = shlex.split(refused.err.splitlines()[-1])
    assert "Uses 2 of 6" in run("", *advised).out


def test_so_do_the_rates_that_it_advises_for_subgroups(run):
    FRAME[["b", "c", "town"]].assign(y=y).to_csv("towns.csv", index=False)
    fit = "fit towns.csv --label y --subgroup town --max-features 1 --folds 0"
    refused = run(f"{fit} --max-fnr 20% --max-fpr 20%")
    assert refused.status == 3
    rates = re.search(r"would work: (--max-fnr \S+%) and (--max-fpr \S+%)", refused.err).groups()
    assert "Uses 1 of 2 columns: 'b'. scip claims" in run(" ".join([fit, *rates])).out


def test_a_kernel_is_refused(run):
    ran = run(f"{FIT} --kernel rbf")
    assert ran.status == 2
    assert "Leave out --kernel or --max-features" in ran.err

"""Ordinary tables through `fit` and `predict`, against scikit-learn's transformers and CVXPY."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import socp_margin as sm
from socp_margin.tables.dataset import audit, coding
from tests.patients import by_hand

rng = np.random.default_rng(5)
SICK = np.arange(120) % 2 == 0
TABLE = pd.DataFrame(
    {
        "marker": np.where(rng.random(120) < 0.15, np.nan, rng.lognormal(2.5 * SICK, 0.7)),
        "smoker": np.where(rng.random(120) < 0.2 + 0.6 * SICK, "yes", "no"),
        "age": rng.normal(50 + 15 * SICK, 8).round(),
        "ward": rng.choice(["A", "B", ""], 120),
        "sick": SICK.astype(int),
    }
)
FIT = "fit t.csv --label sick --max-fnr .4 --max-fpr .4"


@pytest.fixture(autouse=True)
def table(run):
    TABLE.to_csv("t.csv", index=False)


def normal_scores(frame):
    return stats.norm.ppf((frame.rank() - 0.5) / frame.count())


def transformer(*, quantile=False, unit=0.5):
    mapping = [FunctionTransformer(normal_scores)][:quantile]
    return make_column_transformer(
        (
            make_pipeline(*mapping, SimpleImputer(strategy="median"), StandardScaler()),
            ["marker", "age"],
        ),
        (MissingIndicator(), ["marker"]),
        (OneHotEncoder(sparse_output=False), ["smoker", "ward"]),
    ).set_params(transformer_weights=dict.fromkeys(["missingindicator", "onehotencoder"], 1 / unit))


def scores_of(ran):
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out))["score"].to_numpy()


@pytest.mark.parametrize("scale", ["standard", "quantile"])
def test_categories_and_gaps_fit_save_and_predict(run, scale):
    # With gaps, a column's ranks are interpolated. Without them they are exact.
    table = TABLE.fillna({"marker": 2.0}) if scale == "quantile" else TABLE
    table.to_csv("t.csv", index=False)
    features = transformer(quantile=scale == "quantile").fit_transform(table)
    t, w, b = by_hand(features, SICK, (0.4, 0.4), scale=False)
    ran = run(f"{FIT} --impute --scale {scale} --json -o m.json")
    assert (ran.json["t"], ran.json["features"]) == (pytest.approx(t, rel=1e-6), 4)
    assert "2 columns as categories: smoker (2 values), ward (3 values)" in ran.err
    assert (f"marker ({TABLE['marker'].isna().sum()})" in ran.err) == (scale == "standard")
    scores = scores_of(run("predict m.json t.csv"))
    np.testing.assert_allclose(scores, features @ w - b, atol=1e-3)
    np.testing.assert_allclose(sm.load("m.json").decision_function(pd.read_csv("t.csv")), scores)


def test_the_weights_by_column_and_value_give_the_scores(run):
    result = run(f"{FIT} --impute --json -o m.json").json
    total = np.full(120, -result["b"])
    for each in result["weights"]:
        column = TABLE[each["column"]]
        x = (
            column.fillna(0)
            if each["value"] is None
            else column.astype(object).fillna("") == each["value"]
        )
        total += each["weight"] * x.to_numpy()
    assert result["w"] is None
    np.testing.assert_allclose(scores_of(run("predict m.json t.csv")), total, atol=1e-9)


@pytest.mark.parametrize("gaps", [True, False])
def test_each_fold_learns_its_own_fills_and_scales(run, gaps):
    """With a fold for each row of a class, each fold is one positive and the negative after it."""
    rows, y = TABLE[:24] if gaps else TABLE[:24].fillna(1.0), SICK[:24]
    rows.to_csv("t.csv", index=False)
    errors = np.zeros(2, dtype=int)
    for i in range(12):
        kept = np.arange(24) // 2 != i
        steps = transformer().set_params(missingindicator__features="all").fit(rows[kept])
        _, w, b = by_hand(steps.transform(rows[kept]), y[kept], (0.9, 0.9), scale=False)
        errors += (steps.transform(rows[~kept]) @ w > b) != y[~kept]
    found = run("fit t.csv --label sick --max-fnr .9 --max-fpr .9 --impute --folds 12 --json")
    counted = found.json["cross_validation"]
    assert [counted["false_negatives"], counted["false_positives"]] == errors.tolist()
    assert errors.any()


def test_a_gap_needs_a_choice(run):
    assert "--impute" in run(FIT).err
    result = run(f"{FIT} --drop-missing --json -o m.json").json
    assert result["dropped_rows"] == TABLE["marker"].isna().sum()  # but none for a gap in `ward`
    refused = run("predict m.json t.csv")
    assert (refused.status, "--ignore" in refused.err) == (2, False)
    assert len(scores_of(run("predict m.json t.csv --drop-missing"))) == result["rows"]


def test_numeric_codes_are_categories_when_told(run):
    expected = run(f"{FIT} --impute --json").json["t"]
    TABLE.assign(ward=TABLE["ward"].map({"A": 7, "B": 3})).to_csv("t.csv", index=False)
    assert run(f"{FIT} --impute --categorical ward --json").json["t"] == pytest.approx(expected)


def test_an_unseen_value_is_none_of_the_known_and_is_counted(run):
    weights = run(f"{FIT} --impute --json -o m.json").json["weights"]
    (of_a,) = (w["weight"] for w in weights if w["value"] == "A")
    Path("new.csv").write_text("age,ward,smoker,marker\n50,A,no,3\n50,Z,no,3\n50,Y,NO,3\n")
    ran = run("predict m.json new.csv")
    known, *unseen = scores_of(ran)
    assert unseen == pytest.approx([known - of_a] * 2)
    assert "2 in 'ward'" in ran.err


def test_one_message_lists_every_unusable_column_with_flags_that_work(run):
    extra = {
        "patient id": [f"P{k}" for k in range(120)],
        "seen": "2024-03-01",
        "comment": [f"felt {k} out of ten" if k % 3 else "" for k in range(120)],
        "blank": "",
    }
    expected = run(f"{FIT} --impute --json").json["t"]
    TABLE.assign(**extra).to_csv("t.csv", index=False)
    refused = run(f"{FIT} --impute")
    flags = shlex.split(refused.err.partition("add: ")[2])
    assert (refused.status, flags[1::2]) == (2, ["patient id", "seen", "comment"])
    ran = run(f"{FIT} --impute --json", *flags)
    assert ran.json["t"] == pytest.approx(expected)
    assert "Left out 1 empty column: blank" in ran.err


def test_a_column_that_starts_empty_is_judged_on_all_its_rows(run):
    long = pd.concat([TABLE] * 30, ignore_index=True)
    long.loc[:3000, ["ward", "marker"]] = "", np.nan
    long.to_csv("t.csv", index=False)
    weights = run("fit t.csv --label sick --impute --json").json["weights"]
    assert [w["value"] for w in weights] == [None, "", "no", "yes", None, "", "A", "B"]


def test_too_many_categories(run, monkeypatch):
    for module in (coding, audit):
        monkeypatch.setattr(module, "MAX_LEVELS", 20)
    refused = run(f"{FIT} --impute --categorical age")
    assert (refused.status, refused.err.strip().endswith("--ignore age")) == (2, True)


def test_one_against_the_rest(run):
    expected = run(f"{FIT} --impute --json").json["t"]
    kinds = np.where(SICK, rng.choice(["flu", "cold"], 120), rng.choice(["fit", "tired"], 120))
    TABLE.assign(sick=kinds).to_csv("t.csv", index=False)
    assert "--one-vs-rest" in run(f"{FIT} --impute --positive flu").err
    line = f"{FIT} --impute --one-vs-rest --json --positive flu"
    result = run(f"{line} --positive COLD").json
    assert result["t"] == pytest.approx(expected)
    assert (result["positive"], result["negative"]) == ("cold or flu", "not (cold or flu)")
    assert "--positive pox is not a class" in run(f"{line} --positive pox").err


def test_certifying_a_table_with_categories(run):
    ran = run("fit t.csv --label sick --impute --max-fnr 20% --confidence 90% --json -o m.json")
    missed = (scores_of(run("predict m.json t.csv"))[SICK] <= 0).sum()
    assert ran.json["certificate"]["false_negatives"] <= missed < 0.2 * SICK.sum()


def test_predict_takes_a_pipeline_of_scikit_learns_steps(run):
    frame = pd.read_csv("t.csv")
    steps = transformer().set_params(missingindicator="drop", transformer_weights=None)
    model = make_pipeline(steps, sm.MarginClassifier()).fit(frame, SICK)
    sm.save(model, "m.json")
    frame.drop(columns="sick").iloc[:, ::-1].to_csv("new.csv", index=False)
    np.testing.assert_allclose(
        scores_of(run("predict m.json new.csv")), model.decision_function(frame)
    )

"""A model reads and checks a new table by what it remembers of its training table."""

import io
import json
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from socp_margin.estimators.fitted import layout_of
from tests.support import DATA

FIT = "--label sick --max-fnr .6 --max-fpr .6 --folds 0 -o m.json"


def draw(positives, negatives, seed=0):
    """The classes differ fivefold in ``marker``, and widely in the gaps of ``test``."""
    rng = np.random.default_rng(seed)
    sick = np.arange(positives + negatives) < positives
    m = len(sick)
    return pd.DataFrame(
        {
            "marker": (rng.normal(10, 1, m) * np.where(sick, 5, 1)).round(1),
            "glucose": rng.normal(100 + 20 * sick, 15).round(),
            "test": np.where(rng.random(m) < np.where(sick, 0.9, 0.05), np.nan, rng.random(m)),
            "ward": rng.choice(["north", "south"], m),
            "sick": sick.astype(int),
        }
    )


def scores_of(ran):
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out), sep=None, engine="python")["score"].to_numpy()


def warnings_of(run, rows):
    """What both commands and both functions warn of, which must be the same."""
    rows.to_csv("new.csv", index=False)
    found = []
    for command in ("predict", "evaluate"):
        lines = run(f"{command} m.json new.csv").err.splitlines()
        found.append([line.removeprefix("Warning: ") for line in lines if "Warning" in line])
    model = sm.load("m.json")
    X = rows[model.feature_names_in_]
    for use in (model.predict, lambda X: sm.evaluate(model, X, rows["sick"])):
        with warnings.catch_warnings(record=True, action="always") as caught:
            use(X)
        found.append([str(each.message) for each in caught])
    assert found[1:] == found[:-1]
    return " ".join(found[0])


@pytest.mark.parametrize(
    "flags",
    ["--impute", "--ignore test --ignore ward", "--ignore test --ignore ward --scale none"],
)
def test_either_class_alone_is_familiar_and_another_unit_is_not(run, flags):
    draw(40, 960).to_csv("t.csv", index=False)
    assert run(f"fit t.csv {FIT} {flags}").status == 0
    for sizes in ((300, 0), (3, 0), (0, 300), (150, 150)):
        assert warnings_of(run, draw(*sizes, seed=1)) == ""
    new = draw(5, 15, seed=1)
    assert "'glucose' is typically" in warnings_of(run, new.assign(glucose=new["glucose"] / 18))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"glucose": np.nan}, "'glucose' is missing in 100% of the rows, and was in 0%"),
        ({"glucose": [np.nan, 99, 101, 103] * 50}, "'glucose' is missing in 25%"),
        ({"ward": ["N", "south"] * 100}, "100 in 'ward', which is 50%"),
        ({"ward": None}, "200 in 'ward'"),
    ],
)
def test_more_gaps_and_unseen_values_are_named(run, change, words):
    draw(200, 800).to_csv("t.csv", index=False)
    run(f"fit t.csv {FIT} --impute")
    assert words in warnings_of(run, draw(40, 160, seed=1).assign(**change))


def test_a_model_that_is_tuned_in_python_checks_its_rows():
    X = draw(60, 600)
    y = X.pop("sick")
    model = sm.MarginClassifierCV(kernels=["linear"], random_state=0).fit(X, y)
    new = draw(200, 0, seed=1)
    with warnings.catch_warnings(action="error"):
        model.predict(new)
    with pytest.warns(sm.MarginWarning, match="'glucose' is missing"):
        model.predict(new[:1].assign(glucose=np.nan))


def test_a_users_pipeline_is_evaluated_by_the_moments_of_each_class():
    columns = ["marker", "glucose"]
    rows, new = draw(40, 960), draw(200, 0, seed=1)
    model = make_pipeline(StandardScaler(), sm.MarginClassifier()).fit(rows[columns], rows["sick"])
    with warnings.catch_warnings(action="error"):
        sm.evaluate(model, new[columns], new["sick"])
    with pytest.warns(sm.MarginWarning, match="'glucose' is typically"):
        sm.evaluate(model, new[columns] / [1, 18], new["sick"])


@pytest.mark.parametrize(("first", "second"), [("t.xlsx", "t.csv"), ("t.csv", "t.xlsx")])
def test_a_workbooks_percentages_score_as_those_of_its_csv(run, first, second):
    table = draw(30, 30)[["glucose", "marker", "ward", "sick"]]
    table.assign(marker=table["marker"].map("{}%".format)).to_csv("t.csv", index=False)
    book = openpyxl.Workbook()
    book.active.append(list(table))
    for row in table.assign(marker=table["marker"] / 100).to_numpy().tolist():
        book.active.append(row)
    for cell in book.active["B"]:
        cell.number_format = "0.0%"
    book.save("t.xlsx")
    run(f"fit {first} {FIT}")
    expected = scores_of(run(f"predict m.json {first}"))
    ran = run(f"predict m.json {second}")
    np.testing.assert_allclose(scores_of(ran), expected, atol=1e-9)
    assert "Warning" not in ran.err
    in_python = sm.load("m.json").decision_function(pd.read_csv("t.csv"))
    np.testing.assert_allclose(in_python, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("written", "mark", "delimiter"),
    [("${},{:03}", "point", ","), ("{}.{:03}", "comma", ","), ("{}.{:03}", "comma", ";")],
)
def test_the_decimal_mark_is_remembered(run, written, mark, delimiter):
    table = draw(30, 30)[["marker", "ward", "sick"]].astype({"marker": int})
    table["income"] = np.random.default_rng(0).integers(10_000, 99_000, 60)
    table.to_csv("plain.csv", index=False)
    text = table.assign(income=[written.format(*divmod(n, 1000)) for n in table["income"]])
    text.to_csv("t.csv", index=False, sep=delimiter)
    run(f"fit t.csv {FIT} --decimal {mark}")
    expected = scores_of(run("predict m.json plain.csv"))
    np.testing.assert_allclose(scores_of(run("predict m.json t.csv")), expected)
    np.testing.assert_allclose(sm.load("m.json").decision_function(text), expected)
    # A file that shows its own mark is read by that.
    for own in ".,":
        table.astype({"income": float}).to_csv("own.csv", index=False, sep="\t", decimal=own)
        assert "Warning" not in (ran := run("predict m.json own.csv")).err
        assert ran.status == 0


def test_a_mark_that_is_set_aside_is_named(run):
    table = draw(30, 30)[["marker", "ward", "sick"]].astype({"marker": int})
    table["income"] = [f"{n}.250" for n in np.random.default_rng(0).integers(10, 99, 60)]
    table.to_csv("t.csv", index=False, sep=";")
    table.to_csv("commas.csv", index=False)
    run(f"fit t.csv {FIT} --decimal comma")
    said = run("predict m.json commas.csv").err
    assert "Warning: commas.csv, line 2, column 4 ('income')" in said
    assert "--decimal comma" in said
    named = run("predict m.json commas.csv --decimal comma")
    assert "Warning" not in named.err
    np.testing.assert_allclose(scores_of(named), scores_of(run("predict m.json t.csv")))


def test_version_5_still_opens(run):
    """The scores were recorded when the model was fitted."""
    model = sm.load(fixture := DATA / "model-v5-table.json")
    recorded = json.loads((DATA / "model-v5-scores.json").read_text())
    rows = pd.DataFrame(recorded["rows"])
    np.testing.assert_allclose(model.decision_function(rows), recorded["scores"], rtol=1e-12)
    assert layout_of(model[-1]).subgroup == "site"
    sm.save(model, "m.json")
    saved = json.loads(Path("m.json").read_text())
    assert saved["model"] == json.loads(fixture.read_text())["model"]


def test_an_older_model_names_an_empty_column_and_takes_na_for_a_gap():
    model = sm.load(DATA / "model-v2-encoder.json")
    recorded = json.loads((DATA / "model-v2-scores.json").read_text())
    rows = pd.DataFrame(recorded["rows"], dtype=object).astype(recorded["dtypes"])
    with warnings.catch_warnings(action="ignore"):
        as_gap = model.decision_function(rows.assign(job=None))
        for word in ("NA", "null", "?"):
            for job in (word, pd.Categorical([word] * len(rows))):
                assert (model.decision_function(rows.assign(job=job)) == as_gap).all()
    with pytest.warns(sm.MarginWarning, match="'dose' is missing in 100%"):
        model.predict(pd.concat([rows] * 20).assign(dose=np.nan, job="clerk"))

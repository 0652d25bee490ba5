"""A model that was fitted with subgroups, on rows in which one small subgroup has shifted."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import socp_margin as sm

FEATURES = ["a", "b"]


def patients(seed, shares):
    rng = np.random.default_rng(seed)
    y = np.arange(3000) % 2
    frame = pd.DataFrame(rng.normal(size=(3000, 2)) + 6 * y[:, None], columns=FEATURES)
    return frame.assign(site=rng.choice([1, 2, 3], 3000, p=shares), y=y)


TRAINING = patients(0, [1 / 3] * 3)
LATER = patients(1, [0.49, 0.49, 0.02]).assign(ward=np.arange(3000) % 3 + 1)
SHIFTED = (LATER["site"] == 3) & (LATER["y"] == 1)
LATER.loc[SHIFTED, FEATURES] -= 9


@pytest.fixture
def model(run, request):
    TRAINING.to_csv("training.csv", index=False)
    LATER.to_csv("later.csv", index=False)
    promise = getattr(request, "param", "--confidence 95%")
    fit = f"fit training.csv --label y --subgroup site --max-fnr 15% {promise} -o m.json"
    assert run(fit).status == 0
    return sm.load("m.json")


@pytest.mark.parametrize("model", ["--confidence 95%", "--max-fpr 15% --folds 0"], indirect=True)
def test_the_command_remembers_the_column(run, model):
    ran = run("evaluate m.json later.csv --json")
    assert (ran.status, ran.json["subgroups_checked"]) == (3, True)
    assert [each["fnr_exceeded"] for each in ran.json["subgroups"]] == [False, False, True]
    assert ran.json["subgroups"][2]["false_negatives"] == SHIFTED.sum()


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda X: X.astype(float)]
)
def test_a_frame_gives_the_column(model, form):
    result = sm.evaluate(model, form(LATER), LATER["y"])
    assert result.broken
    assert result.subgroups[3].false_negatives == SHIFTED.sum()


def test_a_shuffled_dask_frame_gives_the_column(model):
    lazy = dd.from_pandas(LATER, npartitions=5).shuffle("ward")
    assert sm.evaluate(model, lazy, lazy["y"]) == sm.evaluate(model, LATER, LATER["y"])


@pytest.mark.parametrize(
    ("rows", "flags"),
    [(LATER.drop(columns="site"), ""), (LATER.assign(site=""), ""), (LATER, "--subgroup ward")],
)
def test_without_the_column_nothing_is_shown_to_hold(run, model, rows, flags):
    rows.to_csv("later.csv", index=False)
    ran = run(f"evaluate m.json later.csv {flags}")
    assert ran.status == 0
    assert "were not checked" in ran.out
    assert "Give --subgroup the column that was 'site'" in ran.out
    assert "shown to hold" not in ran.out
    assert not run(f"evaluate m.json later.csv {flags} --json").json["subgroups_checked"]


@pytest.mark.parametrize(("columns", "subgroups"), [(FEATURES, None), (list(LATER), LATER["ward"])])
def test_python_warns_without_the_column(model, columns, subgroups):
    with pytest.warns(sm.MarginWarning, match="were not checked"):
        result = sm.evaluate(model, LATER[columns], LATER["y"], subgroups=subgroups)
    assert "shown to hold" not in str(result)


def test_a_renamed_column_can_be_named(run, model):
    LATER.rename(columns={"site": "clinic"}).to_csv("later.csv", index=False)
    assert run("evaluate m.json later.csv --subgroup clinic").status == 3


def test_rows_without_a_subgroup_can_still_break_the_rate(model):
    rows = LATER[~SHIFTED].astype(float)
    rows.loc[rows.index[:1000], ["site", *FEATURES]] = np.nan, -3, -3
    with warnings.catch_warnings(action="ignore"):
        assert sm.evaluate(model, rows, rows["y"]).broken


def test_a_subgroup_without_rows_is_named():
    model = sm.CertifiedClassifier(max_fnr=0.15, random_state=0)
    model.fit(TRAINING[FEATURES], TRAINING["y"], subgroups=TRAINING["site"])
    rows = LATER[LATER["site"] < 3]
    with pytest.warns(sm.MarginWarning, match="no rows here: '3'"):
        sm.evaluate(model, rows[FEATURES], rows["y"], subgroups=rows["site"])

"""A grey zone, signs and reasons, from fit to predict."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import socp_margin as sm

RATES = "--max-fnr 10% --max-fpr 10%"
FIT = "fit t.csv --label y --positive ill"
TUNE = "--tune --kernel linear --scale standard --folds 2"


def draw(rows=600):
    """The classes overlap. ``up`` is higher among the ill, and ``down`` is lower."""
    rng = np.random.default_rng(0)
    ill = np.arange(rows) % 2
    return pd.DataFrame(
        {
            "up": (rng.normal(size=rows) + ill).round(3),
            "job": rng.choice(["clerk", "nurse"], rows),
            "down": (rng.normal(size=rows) - 0.7 * ill).round(3),
            "y": np.where(ill, "ill", "well"),
        }
    )


FRAME = draw()
X = FRAME.drop(columns="y")


@pytest.fixture(autouse=True)
def file(run):
    FRAME.to_csv("t.csv", index=False)


def written(ran):
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out), keep_default_na=False)


def paste(run, refused):
    _, *advised = shlex.split(refused.err.splitlines()[-1])
    return run("", *advised)


@pytest.mark.parametrize(("how", "positive"), [(TUNE, "ill"), ("--confidence 90%", "well")])
def test_the_refusal_leads_to_a_grey_zone_that_predict_writes(run, how, positive):
    refused = run(f"fit t.csv --label y --positive {positive} {RATES} {how} -o m.json")
    assert refused.status == 3
    assert refused.err.endswith(" --refer\n")
    assert paste(run, refused).status == 0

    rows = written(run("predict m.json t.csv"))
    (negative,) = {"ill", "well"} - {positive}
    lower, upper = sm.load("m.json").thresholds_
    zones = [rows["score"] <= 0, rows["score"] > upper - lower]
    assert rows["prediction"].tolist() == np.select(zones, [negative, positive], "refer").tolist()
    assert (rows["prediction"] == "refer").tolist() == list(sm.load("m.json").triage(X) == "refer")
    for true, wrong in ((positive, negative), (negative, positive)):
        assert 0 < (rows["prediction"][rows["y"] == true] == wrong).mean() < 0.1
    referred = (rows["prediction"] == "refer").sum()
    assert f"{referred} predicted 'refer'" in run("predict m.json t.csv -o s.csv").err


@pytest.mark.parametrize("more", ["--subgroup job", "--group subject"])
def test_refer_alone_gives_a_command_that_works(run, more):
    if "subject" in more:
        FRAME.assign(subject=np.arange(len(FRAME)) // 3).to_csv("t.csv", index=False)
    refused = run(f"{FIT} {RATES} --refer --raises up --scale standard -o m.json {more}")
    assert refused.status == 2
    assert paste(run, refused).status == 0
    assert "refer" in sm.load("m.json").triage(X[sm.load("m.json").feature_names_in_])


def test_a_class_named_refer_is_told_apart_from_the_grey_zone(run):
    FRAME.replace("ill", "Refer").to_csv("t.csv", index=False)
    run(f"fit t.csv --label y --positive Refer {RATES} --confidence 90% --refer -o m.json")
    ran = run("predict m.json t.csv")
    assert set(written(ran)["prediction"]) == {"Refer", "well", "refer (grey zone)"}
    assert "A class is named 'refer'" in ran.err


@pytest.mark.parametrize(
    ("how", "signs"),
    [
        ("--folds 0", "--raises up --raises DOWN"),
        (TUNE, "--lowers 3 --lowers 1"),
        ("--confidence 90%", "--lowers up --lowers down"),
    ],
)
def test_a_sign_against_the_data_silences_its_column(run, how, signs):
    assert run(f"{FIT} --max-fnr 70% {how} {signs} -o m.json").status == 0
    rows = {"up": [0, 1, 0], "job": "clerk", "down": [0, 0, 1]}
    pd.DataFrame(rows).to_csv("new.csv", index=False)
    base, *moved = written(run("predict m.json new.csv"))["score"]
    expected = [1, 0] if "raises" in signs else [0, -1]
    assert np.sign(np.round(np.array(moved) - base, 6)).tolist() == expected


def test_tuning_takes_a_limit_and_a_scale(run):
    found = run(
        f"{FIT} --max-fnr 20% --tune --max-features 1 --scale quantile --folds 2 --json"
    ).json
    assert found["chosen"] == ["up"]
    assert {each["params"]["scale"] for each in found["tuning"]["candidates"]} == {"quantile"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--raises job", "--raises names 'job', which holds categories"),
        ("--lowers 2 --tune", "--lowers names 'job', which holds categories"),
        ("--raises upp", "Did you mean 'up'?"),
        ("--raises y", "'y', which is not a feature"),
        ("--raises up --ignore up", "'up', which is not a feature"),
        ("--raises up --lowers 1", "both name 'up'"),
        ("--lowers up --kernel rbf", "Leave out --kernel or --lowers"),
        ("--refer --tune --max-fnr 5%", "needs both --max-fnr and --max-fpr"),
    ],
)
def test_refusals(run, flags, cause):
    ran = run(f"{FIT} {flags}")
    assert ran.status == 2
    assert cause in ran.err


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_a_linear_reason_is_the_weight_times_the_distance_from_the_mean(run, name):
    frame = FRAME.drop(columns="job").rename(columns={"up": "=up(1,2)"})
    frame.to_csv("t.csv", index=False)
    w = run(f"{FIT} --folds 0 -o m.json --json").json["w"]
    numbers = frame.drop(columns="y")
    new = numbers.iloc[:, ::-1]
    new.to_csv("new.csv", index=False)
    new.to_parquet("new.parquet")
    rows = written(run(f"predict m.json {name} --explain 5"))
    assert list(rows)[2:] == ["score", "prediction", "reason_1", "effect_1", "reason_2", "effect_2"]
    parts = (numbers - numbers.mean()).to_numpy() * w
    order = np.argsort(-np.abs(parts))
    assert (rows[["reason_1", "reason_2"]] == np.array(["'=up(1,2)", "down"])[order]).all(axis=None)
    expected = np.take_along_axis(parts, order, axis=1)
    np.testing.assert_allclose(rows[["effect_1", "effect_2"]], expected, atol=1e-9)


def test_the_effects_of_a_kernel_add_up_to_the_score_less_one_constant(run):
    run(f"{FIT} --kernel rbf --landmarks 30 --folds 0 -o m.json")
    FRAME[:20].assign(reason_1="mine").to_csv("new.csv", index=False)
    rows = written(run("predict m.json new.csv --explain 3"))
    assert (rows["reason_1"] == "mine").all()
    assert set(rows.loc[0, ["reason_1_2", "reason_2_2", "reason_3_2"]]) == set(X)
    assert np.ptp(rows["score_2"] - rows.filter(like="effect").sum(axis=1)) < 1e-6


def test_a_sparse_row_has_only_the_reasons_that_it_holds(run):
    rows = sparse.random_array((60, 1200), density=0.02, rng=np.random.default_rng(0)).toarray()
    labels = np.arange(60) % 2
    rows[:, [5, -1]] += 0.01 + labels[:, None] * [3, 2]
    dump_svmlight_file(rows, labels, "wide.svm", zero_based=False)
    assert run("fit wide.svm --folds 0 --raises 1200 -o m.json").status == 0
    Path("new.svm").write_text("1 6:2 1200:1\n0 1200:4\n")
    found = written(run("predict m.json new.svm --explain 2"))
    assert found.loc[1, ["reason_2", "effect_2"]].tolist() == ["", 0]
    assert found["effect_1"][1] == pytest.approx(4 * sm.load("m.json").coef_[0, -1])

import io
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def patients(seed, m=400):
    """A column that varies only in its last digits, a tiny one with gaps, and a category."""
    rng = np.random.default_rng(seed)
    ill = rng.random(m) < 0.4
    return pd.DataFrame(
        {
            "stamp": 1.7e9 + np.round(100 * (rng.normal(size=m) + ill)),
            "dose": np.where(rng.random(m) < 0.2, np.nan, 1e-5 * (5 + rng.normal(size=m) - ill)),
            "ward": np.where(rng.random(m) < 0.2 + 0.4 * ill, "east", rng.choice(["west", ""], m)),
            "y": np.where(ill, "ill", "well"),
        }
    )


def by_hand(printed, path):
    """Each row's class, from nothing but the printed text and the file's, in exact arithmetic."""
    lines = printed.split("\nterm ")[1].split("\nAdd up")[0].splitlines()[1:]
    points = dict(re.split(r"\s{2,}", line)[:2] for line in lines)
    above = re.search(r"is '(\w+)' if its total is above (-?[\d.]*\d)", printed)
    otherwise = re.search(r"otherwise '(\w+)'", printed)[1]
    referred = re.search(r"referred if it is above (-?[\d.]*\d)", printed)
    medians = dict(
        re.findall(r"(\w+) = (-?[\d.]*\d)", printed.partition("use the median:")[2].split("\n")[0])
    )
    for row in pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("records"):
        total = Decimal(0)
        for column, written in row.items():
            cell = written or medians.get(column)
            if not cell:
                total += Decimal(points.get(f"{column} is missing", 0))
            elif column in points:
                total += Decimal(cell) * Decimal(points[column].removeprefix("× "))
            else:
                total += Decimal(points.get(f"{column} = {cell}", 0))
        if total > Decimal(above[2]):
            yield above[1]
        else:
            yield "refer" if referred and total > Decimal(referred[1]) else otherwise


def predicted(run, path):
    return pd.read_csv(io.StringIO(run(f"predict m.json {path}").out))["prediction"].tolist()


@pytest.mark.parametrize("positive", ["ill", "well"])
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--max-fnr 20% --confidence 90%",
        "--max-features 2",
        "--max-fnr 8% --max-fpr 8% --confidence 90% --refer",
        "--max-fnr 5% --max-fpr 5% --tune --kernel linear --scale standard --refer",
        "--max-fnr 20% --confidence 90% --ignore stamp --ignore dose --scale quantile",
    ],
)
def test_the_printed_rule_decides_as_the_model_does(positive, flags, run):
    patients(0).to_csv("rows.csv", index=False)
    out = run(f"fit rows.csv --label y --positive {positive} --impute -o m.json {flags}").out
    assert list(by_hand(out, "rows.csv")) == predicted(run, "rows.csv")
    assert "on all 400 rows" in out


def test_the_rule_covers_gaps_and_values_that_training_never_saw(run):
    patients(0).to_csv("rows.csv", index=False)
    new = patients(1, 100)
    new.loc[::3, "stamp"] = np.nan
    new.loc[::4, "ward"] = "north"
    new.to_csv("new.csv", index=False)
    out = run("fit rows.csv --label y --positive ill --impute -o m.json").out
    assert list(by_hand(out, "new.csv")) == predicted(run, "new.csv")
    assert "dose is missing" in out
    assert "stamp is missing" not in out
    assert f"use the median: stamp = {patients(0)['stamp'].median():.15g}." in out


def test_normal_scores_have_no_rule_and_the_report_says_what_avoids_them(run):
    patients(0).to_csv("rows.csv", index=False)
    out = run("fit rows.csv --label y --positive ill --impute --scale quantile").out
    assert "Add up" not in out
    assert "fit with --scale standard" in out


def test_a_rule_that_is_too_long_for_a_terminal_is_whole_on_the_page(run):
    rows = patients(0, 1300)
    rows.assign(ward=[f"w{k % 130}" for k in rows.index]).to_csv("rows.csv", index=False)
    out = run("fit rows.csv --label y --positive ill --impute --folds 0 --report r.html").out
    assert "The page from --report has the whole rule." in out
    assert Path("r.html").read_text(encoding="utf-8").count(">ward = w") == 130


def test_a_weight_that_is_rounding_error_gets_no_line(run):
    rows = pd.DataFrame(
        {"flag": [0, 1] * 20, "noise": np.sin(range(40)), "y": ["well", "ill"] * 20}
    )
    rows.to_csv("rows.csv", index=False)
    rates = "--max-fnr 10% --max-fpr 10% --folds 0"
    out = run(f"fit rows.csv --label y --positive ill {rates}").out
    assert "noise" not in out
    assert list(by_hand(out, "rows.csv")) == rows["y"].tolist()

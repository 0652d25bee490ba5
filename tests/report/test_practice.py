from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from socp_margin.metrics.counts import ErrorCounts
from socp_margin.report.practice import Practice


def write_rows(positives, negatives, apart):
    ill = np.arange(positives + negatives) < positives
    a = np.random.default_rng(0).normal(size=len(ill)) + apart * ill
    pd.DataFrame({"a": a, "y": np.where(ill, "ill", "well")}).to_csv("rows.csv", index=False)


def test_the_figures_are_at_the_tables_prevalence_and_not_the_held_out_rows():
    # Of 10,000 rows, 90 of the 100 positives are flagged, and 1,980 of the 9,900 negatives.
    practice = Practice.of(ErrorCounts(50, 50, 5, 10), (100, 9900))
    assert practice[:3] == pytest.approx((0.01, 0.207, 90 / 2070))


def test_without_alarms_there_is_no_precision():
    assert Practice.of(ErrorCounts(50, 50, 50, 0), (100, 9900)).precision is None


def test_a_page_is_not_green_while_most_alarms_are_false(run):
    write_rows(100, 3900, apart=1.5)
    fit = "fit rows.csv --label y --positive ill --max-fnr 20% --confidence 90%"
    found = run(f"{fit} --json --report r.html -o m.json").json
    held = found["certificate"]
    right = 100 * (1 - held["false_negatives"] / held["n_positive"])
    wrong = 3900 * held["false_positives"] / held["n_negative"]
    assert found["flagged"] == pytest.approx((right + wrong) / 4000)
    assert found["precision"] == pytest.approx(right / (right + wrong))
    page = Path("r.html").read_text(encoding="utf-8")
    assert 'class="verdict mixed"' in page
    for text in (page, run(fit).out):
        assert f"Most alarms are false: {wrong / (right + wrong):.0%}" in text
        assert f"a precision of {100 * right / (right + wrong):.3g}%" in text
    run("evaluate m.json rows.csv --report e.html")
    assert 'class="verdict mixed"' in Path("e.html").read_text(encoding="utf-8")


def test_there_is_no_caveat_if_most_alarms_are_right(run):
    write_rows(200, 200, apart=3)
    out = run("fit rows.csv --label y --positive ill").out
    assert "precision" in out
    assert "Most alarms" not in out

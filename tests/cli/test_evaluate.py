from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from socp_margin.workflows import evaluate
from tests.patients import HEADER, QUESTION, ROWS, SICK, X, expected, text


@pytest.fixture(autouse=True)
def model(run):
    write(ROWS, HEADER, "data.csv")
    assert run(f"fit data.csv {QUESTION} --folds 0 -o model.json").status == 0


def write(rows, header=HEADER, name="new.csv"):
    Path(name).write_text(text(rows, header), encoding="utf-8")


def test_a_long_file_is_counted_whole(run, monkeypatch):
    monkeypatch.setattr(evaluate, "SAMPLED", 50)
    _, w, b = expected()
    called, truth = X @ w > b, SICK ^ (np.arange(60) % 12 < 2)
    labels, sites = np.where(truth, " SICK", "Not sick"), np.where(np.arange(60) < 30, "north", "")
    write(
        [[*r[:3], *more] for r, *more in zip(ROWS, labels, sites, strict=True)] * 900,
        [*HEADER, "site"],
    )
    found = run("evaluate model.json new.csv --subgroup site --json").json
    missed = truth & ~called
    assert found["false_negatives"] == 900 * missed.sum() > 0
    assert found["false_positives"] == 900 * (~truth & called).sum()
    exact = binomtest(900 * missed.sum(), 900 * truth.sum()).proportion_ci()
    np.testing.assert_allclose(found["fnr_interval"], exact)
    parts = {part["subgroup"]: part["false_negatives"] for part in found["subgroups"]}
    assert parts == {"north": 900 * missed[:30].sum(), None: 900 * missed[30:].sum()}


def test_a_broken_rate_exits_with_3_and_still_reports(run):
    write([[*row[:3], "sick"] for row in ROWS])
    ran = run("evaluate model.json new.csv --json --report page.html")
    assert (ran.status, ran.json["broken"], ran.json["fpr"]) == (3, True, None)
    assert "There are no negative rows" in Path("page.html").read_text(encoding="utf-8")


def test_the_page_leads_with_people_and_escapes_names(run):
    write([[*row, "<i>"] for row in ROWS], [*HEADER, "site"])
    assert run("evaluate model.json new.csv --subgroup site --report page.html").status == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.index("Of every 1,000 sick") < page.index("<img") < page.index("&lt;i&gt;")


def test_the_bounds_of_the_verdict_are_in_the_json_and_the_page(run):
    found = run("evaluate model.json data.csv --json --report page.html").json
    test = binomtest(found["false_negatives"], found["n_positive"], alternative="less")
    assert [each["rate"] for each in found["tests"]] == ["fnr", "fpr"]
    assert found["tests"][0]["upper_bound"] == pytest.approx(test.proportion_ci(0.975).high)
    assert "one-sided upper bound" in Path("page.html").read_text(encoding="utf-8")


def test_one_against_the_rest_takes_any_other_label_as_negative(run):
    labels = np.where(SICK, np.resize(["a", "b"], 60), np.resize(["c", "d"], 60))
    write(rows := [[*row[:3], label] for row, label in zip(ROWS, labels, strict=True)])
    run("fit new.csv --label diagnosis --positive a --positive b --one-vs-rest -o model.json")
    write([*rows, [*ROWS[1][:3], "e"]])
    found = run("evaluate model.json new.csv --json").json
    assert (found["n_positive"], found["n_negative"]) == (20, 41)


@pytest.mark.parametrize(
    ("order", "flags"),
    [
        ([0, 1, 2, 3], "--label 4"),
        ([0, 1, 2, 3], "--label 4 --subgroup 1"),
        ([3, 0, 1, 2], "--label 1"),
        ([3, 0, 1, 2, 0], "--label 1 --subgroup 5"),
    ],
)
def test_a_file_without_a_header_gives_the_same_counts(run, order, flags):
    write([[row[j] for j in order] for row in ROWS], None)
    named, bare = (
        run(f"evaluate model.json {f} --json").json for f in ("data.csv", f"new.csv {flags}")
    )
    assert named | {"subgroups": [], "message": ""} == bare | {"subgroups": [], "message": ""}


@pytest.mark.parametrize(
    ("label", "flags", "cause"),
    [
        ("unsure", "", "neither of the model's classes"),
        ("", "", "--drop-missing"),
        ("sick", "--label income", "one of the model's features"),
        ("sick", "--subgroup diagnosis", "names the label"),
    ],
)
def test_bad_input_is_named(run, label, flags, cause):
    write([*ROWS, [*ROWS[0][:3], label]])
    ran = run(f"evaluate model.json new.csv {flags}")
    assert ran.status == 2
    assert cause in ran.err


def test_rows_without_a_label_can_be_dropped(run):
    write([*ROWS, [*ROWS[0][:3], "NA"]])
    found = run("evaluate model.json new.csv --drop-missing --json").json
    assert (found["rows"], found["dropped_rows"]) == (60, 1)


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_column_in_other_units_is_named(run, command):
    assert "training range" not in run(f"{command} model.json data.csv").err
    write([[row[0], float(row[1]) / 1000, *row[2:]] for row in ROWS[:3]])
    assert "'income' is typically" in run(f"{command} model.json new.csv").err


def test_filled_gaps_are_accounted_for(run):
    run(f"fit data.csv {QUESTION} --impute --folds 0 -o model.json")
    write([*ROWS, ["", *ROWS[0][1:]]])
    assert "in training: Größe (1)." in run("evaluate model.json new.csv").err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_word_among_numbers_gets_no_remedy_that_only_fit_has(run, command):
    write([["about 3", *ROWS[0][1:]], *ROWS[1:]])
    status, _, err = run(f"{command} model.json new.csv")
    assert status == 2
    assert err.endswith("Correct it: the model needs a number there.\n")


@pytest.mark.parametrize(
    ("usual", "last", "warns"),
    [("north", "Total", True), ("north", "Grand total:", True), ("total", "total", False)],
)
def test_predict_warns_of_a_row_of_totals(run, usual, last, warns):
    rows = [[usual, *row] for row in ROWS]
    write([*rows, [last, *map(str, X.sum(axis=0)), ""]], ["ward", *HEADER])
    status, out, err = run("predict model.json new.csv")
    assert (status, len(out.splitlines())) == (0, len(ROWS) + 2)
    assert (f"line 62 starts with '{last}'" in err) == warns

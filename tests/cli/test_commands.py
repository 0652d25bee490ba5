import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from sklearn.datasets import make_circles

import socp_margin as sm
from socp_margin.cli import console
from socp_margin.data import batches
from tests.patients import (
    HEADER,
    QUESTION,
    ROWS,
    SICK,
    X,
    assert_expected,
    by_hand,
    expected,
    text,
)

CLASSES = "--label diagnosis --positive sick"
LINE = {"positive": {"mean": [3], "covariance": [[1]]}, "negative": {"mean": [0], "factor": [[1]]}}


@pytest.fixture(autouse=True)
def files(run):
    Path("data.csv").write_text(text(), encoding="utf-8")
    Path("moments.json").write_text(json.dumps(LINE))


def table(content):
    return pd.read_csv(io.StringIO(content), float_precision="round_trip")


def save(X, y, name="rows.csv"):
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(name, index=False)


@pytest.mark.parametrize("positive", ["sick", "not sick"])
@pytest.mark.parametrize("more", ["", "--scale none", "--confidence 80%", "--backend Clarabel"])
def test_printed_weights_saved_model_and_predict_agree(positive, more, run):
    flags = f"--label diagnosis --max-fnr 30% --max-fpr 0.4 -o m.json --json {more}"
    result = run(f"fit data.csv {flags} --positive", positive).json
    scores = X @ result["w"] - result["b"]
    predicted = table(run("predict m.json data.csv").out)
    np.testing.assert_allclose(predicted["score"], scores, atol=1e-9)
    assert ((predicted["prediction"] == positive) == (scores > 0)).all()
    assert (predicted["prediction"] == predicted["diagnosis"]).mean() > 0.8
    assert sm.load("m.json").predict(predicted[HEADER[:3]]).tolist() == list(
        predicted["prediction"]
    )


def test_scale_none_is_the_papers_program(run):
    save(rows := X / [1, 500, 1], SICK)
    result = run(
        "fit rows.csv --label y --max-fnr .3 --max-fpr .4 --scale none --shrinkage none --json"
    ).json
    t, w, b = by_hand(rows, SICK, scale=False)
    np.testing.assert_allclose([result["t"], *result["w"], result["b"]], [t, *w, b], rtol=1e-6)


def test_batches_change_nothing(run, monkeypatch):
    whole = run(f"fit data.csv {QUESTION} --json").json
    monkeypatch.setattr(batches, "_BATCH", 1)
    batched = run(f"fit data.csv {QUESTION} --json").json
    assert_expected(batched)
    assert batched["cross_validation"] == whole["cross_validation"]


def test_cross_validation_is_leave_one_out_at_its_finest(run):
    """With as many folds as rows in a class, each fold is the i-th row of both."""
    rng = np.random.default_rng(3)
    y = np.arange(20) % 2 == 1
    save(rows := rng.normal(size=(20, 2)) + 1.2 * y[:, None], y)
    errors = np.zeros(2, dtype=int)
    for i in range(10):
        kept = np.arange(20) // 2 != i
        _, w, b = by_hand(rows[kept], y[kept], (0.8, 0.8))
        errors += (rows[~kept] @ w > b) != y[~kept]
    counted = run("fit rows.csv --label y --max-fnr .8 --max-fpr .8 --folds 10 --json").json[
        "cross_validation"
    ]
    assert [counted["false_positives"], counted["false_negatives"]] == errors.tolist()
    assert errors.any()


def test_an_infeasible_fold_is_reported(run):
    rate = sm.frontier(sm.MarginProblem.from_data(X, SICK, 0.5, 0.5)).minimax_rate * 1.001
    status, out, _ = run(f"fit data.csv {CLASSES} --max-fnr {rate} --max-fpr {rate}")
    assert status == 0
    assert re.search(r"fold \d was infeasible", out)


def test_infeasible_rates_exit_3_with_advice_that_works(run):
    ran = run(f"fit data.csv {CLASSES} --max-fnr 1% --max-fpr 1% --json -o m.json --report r.html")
    assert (ran.status, ran.json["status"], ran.json["w"]) == (3, "infeasible", None)
    assert not Path("m.json").exists()
    assert "No classifier meets" in Path("r.html").read_text(encoding="utf-8")
    rate = re.search(r"equal rates are ([\d.]+%)", ran.err)[1]
    assert run(f"fit data.csv {CLASSES} --max-fnr {rate} --max-fpr {rate}").status == 0


def test_a_certificate_holds_on_the_true_distribution(run):
    from scipy.stats import norm

    y = np.arange(4000) < 1500  # sorted by class
    save(np.random.default_rng(0).normal(size=(4000, 2)) + [3, 0] * y[:, None], y)
    result = run("fit rows.csv --label y --max-fnr 5% --max-fpr 30% --confidence 95% --json").json
    w, b, certificate = np.array(result["w"]), result["b"], result["certificate"]
    assert norm.cdf((b - 3 * w[0]) / np.linalg.norm(w)) <= certificate["fnr_bound"] <= 0.05
    assert norm.sf(b / np.linalg.norm(w)) <= certificate["fpr_bound"] <= 0.3
    assert (certificate["n_positive"], certificate["n_negative"]) == (600, 1000)


def test_too_few_rows_to_certify(run):
    status, _, err = run(f"fit data.csv {CLASSES} --max-fnr 5% --confidence 95%")
    assert status == 3
    assert "needs 59 held-out" in err


@pytest.mark.parametrize("more", ["", "--confidence 0.9"])
def test_a_kernel(more, run):
    save(*make_circles(200, noise=0.05, factor=0.3, random_state=0))
    flags = "--label y --max-fnr .2 --max-fpr .2 --kernel rbf --gamma 1 -o m.json --report r.html"
    assert run(f"fit rows.csv {flags} --json {more}").json["w"] is None
    predicted = table(run("predict m.json rows.csv").out)
    assert (predicted["prediction"] == predicted["y"]).mean() > 0.95
    assert "The decision boundary" in Path("r.html").read_text(encoding="utf-8")


def test_predict_matches_by_name_and_keeps_the_rest(run):
    run(f"fit data.csv {QUESTION} -o m.json")
    rows = [[f"00{i}", row[2], "=1+1", row[0], row[1]] for i, row in enumerate(ROWS)]
    Path("new.csv").write_text(
        text(rows, ["@id", "DOSE  mg", "score", "größe", "income"]), encoding="utf-8"
    )
    assert run("predict m.json new.csv -o out.csv").status == 0
    header, *written = csv.reader(Path("out.csv").read_text(encoding="utf-8").splitlines())
    assert header == ["'@id", "DOSE mg", "score", "größe", "income", "score_2", "prediction_2"]
    assert [row[:5] for row in written] == [[*row[:2], "'=1+1", *row[3:]] for row in rows]
    _, w, b = expected()
    np.testing.assert_allclose([float(row[5]) for row in written], X @ w - b, atol=1e-5)


def test_predict_names_what_is_missing_and_keeps_the_old_output(run):
    run(f"fit data.csv {QUESTION} -o m.json")
    Path("out.csv").write_text("old")
    Path("new.csv").write_text(text().replace("income", "wage"), encoding="utf-8")
    assert "lacks the column 'income'" in run("predict m.json new.csv -o out.csv").err
    Path("new.csv").write_text(text() + "1,,2,sick\n", encoding="utf-8")
    assert "line 62, column 2" in run("predict m.json new.csv -o out.csv").err
    assert Path("out.csv").read_text() == "old"
    ran = run("predict m.json new.csv --drop-missing")
    assert len(table(ran.out)) == 60
    assert "Dropped 1 of 61" in ran.err


def test_predict_without_names(run):
    Path("bare.csv").write_text(text([["7", *row] for row in ROWS], None))
    run("fit bare.csv --label 5 --positive sick --ignore 1 --max-fnr .3 --max-fpr .4 -o m.json")
    Path("features.csv").write_text(text([ROWS[0][:3]], None))
    _, w, b = expected()
    for name in ("bare.csv", "features.csv"):
        assert table(run(f"predict m.json {name}").out)["score"][0] == pytest.approx(X[0] @ w - b)
    assert "--ignore" in run("predict m.json data.csv").err


@pytest.mark.parametrize(
    "line",
    [
        f"fit data.csv {QUESTION} -o data.csv",
        f"fit data.csv {QUESTION} -o link.html",
        f"fit data.csv {QUESTION} -o r.html --report ./r.html",
        f"compare data.csv {QUESTION} -o data.csv",
        f"frontier data.csv {QUESTION} -o data.csv",
        "compare moments.json -o moments.json",
        "predict moments.json data.csv -o moments.json",
    ],
)
def test_an_output_never_overwrites_an_input(line, run):
    os.link("data.csv", "link.html")
    status, _, err = run(line)
    assert (status, "would overwrite" in err) == (2, True)
    assert Path("data.csv").read_text(encoding="utf-8") == text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"fit data.csv {CLASSES} --max-fnr 5", "write 5%"),
        (f"fit data.csv {CLASSES} --max-fnr nan", "between 0 and 1"),
        (f"fit data.csv {CLASSES} --max-fnr five", "0.05 or 5%"),
        (f"fit data.csv {CLASSES} --max-fnr 0.7 --bound gaussian", "--max-fnr ≤ 0.5"),
        (f"fit data.csv {CLASSES} --kernel cubic", "linear, rbf, poly"),
        (f"fit data.csv {CLASSES} --shrinkage 2", "from 0 to 1"),
        (f"fit data.csv {CLASSES} --backend clarabell", "clarabel"),
        (f"fit data.csv {CLASSES} --confidence 95%", "nothing to certify"),
        (f"fit data.csv {CLASSES} -o absent/m.json", "folder that exists"),
        ("fit absent.csv --label 1", "No such file"),
        ("fit . --label 1", "Cannot read"),
        ("fit moments.json --label 1", "needs a table"),
        ("predict data.csv data.csv", "not a saved model"),
        ("export moments.json -o p.lp", ".cbf"),
        ("compare moments.json --kernel rbf", "Leave out --kernel"),
    ],
)
def test_mistakes_exit_2(line, words, run):
    status, _, err = run(line)
    assert status == 2
    assert words in err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"positive": LINE["positive"]}, "no 'negative'"),
        (LINE | {"max_fnt": 0.1}, "unknown key 'max_fnt'"),
        (LINE | {"max_fnr": [1]}, "max_fnr must be a number"),
        (LINE | {"negative": {"mean": [0], "covariance": [[-1]]}}, "'negative': "),
        (LINE | {"negative": {"mean": {}, "covariance": None}}, "'negative': "),
    ],
)
def test_bad_moments(content, words, run):
    Path("moments.json").write_text(json.dumps(content))
    status, _, err = run("frontier moments.json")
    assert status == 2
    assert words in err


@pytest.mark.parametrize("preamble", ["// exported today\n", "```json\r\n", "# a\n\n# b\n"])
def test_json_below_a_comment_is_not_taken_for_a_table(preamble, run):
    Path("noted.json").write_text(preamble + Path("moments.json").read_text())
    status, _, err = run("frontier noted.json")
    assert status == 2
    assert "remove any comment" in " ".join(err.split())


def test_frontier_of_two_unit_classes_three_apart(run):
    """They touch when κ₁ + κ₂ = 3."""
    status, out, _ = run("frontier moments.json --max-fnr 20% -o f.csv")
    assert status == 0
    assert "equal rates are 30.77%" in out
    assert "smallest --max-fpr is 50.01%" in out
    points = pd.read_csv("f.csv")[1:-1]
    np.testing.assert_allclose(np.sqrt(1 / points - 1).sum(axis=1), 3)
    assert "is infeasible" in run("frontier moments.json --max-fnr .2 --max-fpr .4 -o f.png").out
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")


def test_compare(run, faulty):
    assert run(f"compare data.csv {QUESTION} --backends native,clarabel -o c.json").status == 0
    rows = json.loads(Path("c.json").read_text())["rows"]
    assert [row["t"] for row in rows] == pytest.approx([expected()[0]] * 2, rel=1e-6)
    status, out, _ = run(f"compare data.csv {QUESTION} --backends native,tilted -o c.html")
    assert (status, "tilted ended as inaccurate" in out) == (1, True)
    assert "socp-margin compare data.csv" in Path("c.html").read_text(encoding="utf-8")


def test_export_takes_rates_from_the_file_unless_flags_give_them(run):
    Path("moments.json").write_text(json.dumps(LINE | {"max_fnr": 0.2, "max_fpr": 0.1}))
    assert run("export moments.json --max-fpr 50% -o p.mat").status == 0
    problem = sm.MarginProblem(sm.Moments([3], [[1]]), sm.Moments([0], [[1]]), 0.2, 0.5)
    sm.export(problem, "q.mat")
    written, wanted = loadmat("p.mat"), loadmat("q.mat")
    key = "At" if "At" in wanted else "A"
    np.testing.assert_array_equal(written[key].toarray(), wanted[key].toarray())


def test_the_report_is_self_contained_and_names_stay_text(run):
    names = ["<script>alert(1)</script>", r"$\nonsense{$ \x1b[2J".replace(r"\x1b", "\x1b"), "y"]
    rows = [[*row[:2], "<b>$x$" if sick else "_well"] for row, sick in zip(ROWS, SICK, strict=True)]
    Path("odd.csv").write_text(text(rows, names))
    status, out, _ = run("fit odd.csv --label y --positive <b>$x$ --report r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert status == 0
    assert "\x1b" not in out
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<b>|href=|src=\"(?!data:)", page)
    order = ["are missed", "<img", "<table", "Versions", "socp-margin fit odd.csv"]
    assert sorted(order, key=page.index) == order


def test_long_work_shows_progress_on_standard_error(run, monkeypatch):
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    ran = run(f"fit data.csv {QUESTION} --json")
    assert_expected(ran.json)
    assert "Cross-validating: 40%" in ran.err


def test_a_real_pipe():
    command = [sys.executable, "-m", "socp_margin", "fit", "-", "--json", *QUESTION.split()]
    done = subprocess.run(command, input=text().encode(), capture_output=True, check=True)
    assert_expected(json.loads(done.stdout))

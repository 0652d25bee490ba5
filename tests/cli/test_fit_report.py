import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CLASSES = "rows.csv --label y --positive ill"


@pytest.fixture(autouse=True)
def rows(run):
    """Unit normal classes whose means lie 2.5 apart in the column a."""
    ill = np.arange(600) < 250
    X = np.random.default_rng(0).normal(size=(600, 3)) + [2.5, 0, 0] * ill[:, None]
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=np.where(ill, "ill", "well"))
    frame.to_csv("rows.csv", index=False)
    return frame


def page():
    return Path("r.html").read_text(encoding="utf-8")


def pasted(text):
    return shlex.split(re.search(r"^  socp-margin (.*)", text, re.MULTILINE)[1])


@pytest.mark.parametrize("positive", ["ill", "well"])
@pytest.mark.parametrize("more", ["", "--confidence 90%"])
def test_tuned_weights_give_the_models_scores(positive, more, rows, run):
    rows = rows.assign(
        a=np.where(rows["a"] > 1.2, "high", "low"), b=np.where(rows["b"] > 0, "u", "v")
    )
    rows.drop(columns="c").to_csv("rows.csv", index=False)
    flags = f"--positive {positive} --max-fnr 25% --tune --kernel linear {more}"
    result = run(f"fit rows.csv --label y {flags} -o m.json --json").json
    scores = sum(w["weight"] * (rows[w["column"]] == w["value"]) for w in result["weights"])
    predicted = pd.read_csv(io.StringIO(run("predict m.json rows.csv").out))
    np.testing.assert_allclose(predicted["score"], scores - result["b"], atol=1e-9)


def test_each_outcome_has_the_same_keys_and_names_its_promise(run):
    tight, tune = "--max-fnr 2% --max-fpr 2%", "--tune --kernel linear"
    outcomes = {
        "": ("optimal", "worst case"),
        tight: ("infeasible", "worst case"),
        f"--max-fnr 10% {tune}": ("optimal", "cross-validated"),
        f"{tight} {tune}": ("not met", "cross-validated"),
        f"--max-fnr 10% --confidence 95% {tune}": ("optimal", "certified"),
        f"{tight} --confidence 95%": ("not certified", "certified"),
    }
    found = [run(f"fit {CLASSES} {flags} --json") for flags in outcomes]
    assert [(ran.json["status"], ran.json["promise"]) for ran in found] == list(outcomes.values())
    assert [ran.status for ran in found] == [0, 3] * 3
    assert len({tuple(ran.json) for ran in found}) == 1
    tuned = found[2].json
    assert [tuned[key] for key in ("max_fnr", "max_fpr", "worst_case_fnr")] == [0.1, None, None]
    assert tuned["tuning"]["best_params"] == tuned["tuning"]["candidates"][0]["params"]
    assert tuned["tuning"]["rows"] == 600


def test_a_tuned_fit_answers_in_people_and_is_not_called_certified(run):
    status, out, _ = run(f"fit {CLASSES} --max-fnr 10% --tune --report r.html")
    assert status == 0
    answer = re.match(r"Of 1,000 ill, at most 100 are missed; of 1,000 well, about (\d+) get", out)
    assert int(answer[1]) == round(1000 * int(re.search(r"\((\d+)/350\)", out)[1]) / 350)
    assert not re.search("certified|worst", out, re.IGNORECASE)
    order = [answer[0], "other thresholds", "columns matter", "done to the data", "Candidates"]
    assert sorted(order, key=page().index) == order
    assert "certified" not in page()


def test_the_command_that_an_infeasible_fit_gives_succeeds(run):
    flags = "--max-fnr 20% --max-fpr 25% --shrinkage 0.1 --report r.html"
    status, _, err = run(f"fit {CLASSES} {flags}")
    assert status == 3
    assert re.search(r"<pre>socp-margin fit [^<]* --tune</pre>", page())
    assert "an untuned classifier" in page()
    assert run("", *pasted(err)).status == 0


def test_a_contradicted_worst_case_gives_the_numbers_and_a_command(run):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 40))).add_prefix("x")
    noise.assign(y=["ill", "well"] * 30).to_csv("rows.csv", index=False)
    status, out, _ = run(f"fit {CLASSES} --shrinkage none")
    assert status == 0
    assert re.search(r"contradicts the worst case, with [\d.]+% \(\d+/30\) false \w+ against", out)
    assert "--tune" in pasted(out)
    assert "8 strongest of 40 weights" in out


@pytest.mark.parametrize("flag", ["--shrinkage 0.1", "--gamma 2", "--backend ecos"])
def test_tune_refuses_a_flag_that_it_replaces(flag, run):
    status, _, err = run(f"fit {CLASSES} --tune {flag}")
    assert (status, flag.split()[0] in err) == (2, True)


def test_rates_with_a_group_are_for_a_new_subject(rows, run):
    pd.concat([rows] * 3).to_csv("rows.csv", index_label="who")
    flags = "--max-fnr 10% --tune --kernel linear"
    assert "subject with --group" in run(f"fit {CLASSES} {flags} --ignore who").err
    status, out, err = run(f"fit {CLASSES} {flags} --group who")
    assert (status, "Warning" in err) == (0, False)
    assert "for a new subject" in out


@pytest.mark.parametrize(("more", "kept"), [("", 600), ("--drop-missing", 540)])
def test_tune_fills_gaps_unless_their_rows_are_dropped(more, kept, rows, run):
    rows.assign(b=rows["b"].mask(rows.index % 10 == 0)).to_csv("rows.csv", index=False)
    assert run(f"fit {CLASSES} --tune --kernel linear --json {more}").json["rows"] == kept

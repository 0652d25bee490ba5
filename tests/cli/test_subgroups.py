"""fit --subgroup, against the model written by hand."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import socp_margin as sm
from tests.agreement.richer import by_hand, hospitals

X, y, SITE = hospitals(rows=900)
FIT = "fit sites.csv --label y --subgroup site --scale none"


@pytest.fixture(autouse=True)
def table(run):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(site=SITE, y=y)
    frame.to_csv("sites.csv", index=False)
    return frame


def test_each_subgroup_gets_its_rate(run, tmp_path):
    found = run(f"{FIT} --max-fnr 30% --max-fpr 35% --json -o m.json --report r.html").json
    t, w, b = by_hand(X, y, 0.3, 0.35, SITE)
    assert (found["status"], found["features"], found["t"]) == (
        "optimal",
        5,
        pytest.approx(t, 1e-6),
    )
    for each in found["subgroups"]["fnr"]:
        scores = X[(y == 1) & (each["subgroup"] == SITE)] @ w - b
        assert each["bound"] == pytest.approx(1 / (1 + scores.mean() ** 2 / scores.var()), 1e-3)
        assert each["binds"] == (scores.mean() - (7 / 3) ** 0.5 * scores.std() < 1.001)
        assert each["rows"] == each["tested"] == 150
    np.testing.assert_allclose(
        sm.load("m.json").decision_function(pd.DataFrame(X, columns=list("abcde"))),
        X @ w - b,
        atol=5e-3,
    )
    assert "False negatives by subgroup" in (tmp_path / "r.html").read_text()


def test_the_rates_that_are_advised_work(run):
    refused = run(f"{FIT} --max-fnr 2% --max-fpr 2% --json")
    assert refused.status == 3
    assert any(each["binds"] for each in refused.json["subgroups"]["fnr"])
    advice = refused.json["subgroups"]["would_work"]
    assert advice
    for rates in advice:
        assert (
            run(f"{FIT} --folds 0 --max-fnr {rates['max_fnr']} --max-fpr {rates['max_fpr']}").status
            == 0
        )


@pytest.mark.parametrize("more", ["", "--tune"])
def test_certified_bounds_are_exact_in_each_subgroup(run, more):
    found = run(
        f"{FIT.removesuffix('--scale none')} --max-fnr 10% --confidence 95% --json {more}"
    ).json
    assert [each["subgroup"] for each in found["subgroups"]["fnr"]] == ["north", "south", "west"]
    for each in found["subgroups"]["fnr"]:
        exact = beta.ppf(0.95, each["errors"] + 1, each["tested"] - each["errors"])
        assert exact - 1e-12 <= each["bound"] <= 0.1


def test_a_rate_broken_in_one_subgroup_is_broken_only_if_it_was_stated_there(run, table):
    worse = table.copy()
    worse.loc[np.flatnonzero((SITE == "west") & (y == 1))[:45], list("abcde")] = X[y == 0].mean(0)
    worse.to_csv("later.csv", index=False)
    run("fit sites.csv --label y --ignore site --max-fnr 20% --max-fpr 40% -o all.json")
    run("fit sites.csv --label y --subgroup site --max-fnr 20% --max-fpr 40% -o each.json")
    for name, status in (("all", 0), ("each", 3)):
        ran = run(f"evaluate {name}.json later.csv --label y --subgroup site --json")
        assert ran.status == status
        assert [each["fnr_exceeded"] for each in ran.json["subgroups"]] == [False, False, True]


def test_each_subgroup_is_held_to_its_own_rate():
    rates = {"north": 0.2, "south": 0.2, "west": 0.6}
    model = sm.MarginClassifier(rates, 0.4).fit(X, y, subgroups=SITE)
    for site, broken in (("west", False), ("north", True)):
        rows = X.copy()
        rows[np.flatnonzero((site == SITE) & (y == 1))[:60]] = X[y == 0].mean(0)
        assert sm.evaluate(model, rows, y, subgroups=SITE).broken == broken
        assert (whole := sm.evaluate(model, rows, y)).max_fnr == 0.6
        assert not whole.broken


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--subgroup y", "label column"),
        ("--subgroup site --group site", "same column"),
        ("--subgroup a --ignore site", "'a'"),
        ("--subgroup site --tune --max-fnr 10%", "--confidence"),
    ],
)
def test_refusals(run, flags, cause):
    ran = run(f"fit sites.csv --label y {flags}")
    assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_a_subgroup_named_like_a_gap_is_not_offered_for_dropping(run):
    lines = [f"{k % 7},{['NA', 'EU'][k % 2]},{k % 3 % 2}" for k in range(40)]
    Path("regions.csv").write_text("\n".join(["x,region,y", *lines]))
    refused = run("fit regions.csv --label y --subgroup region")
    assert refused.status == 2
    assert "If it names a subgroup, spell it another way" in refused.err
    assert "To go on, add" not in refused.err

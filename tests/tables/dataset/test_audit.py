"""One refusal names every fault, and its own flags make the table fit."""

import shlex

import numpy as np
import pandas as pd
import pytest

import socp_margin as sm


def table(rows=120, delimiter=",", header=True, **columns):
    """Write a feature, these columns as functions of the row's number, and a label."""
    noise = np.random.default_rng(0).normal(size=rows)
    label = columns.pop("y", lambda i: int(i % 3 == 0))
    columns = {"x": lambda i: round(100 * noise[i]) + 150 * (i % 3 == 0), **columns, "y": label}
    frame = pd.DataFrame({name: map(cell, range(rows)) for name, cell in columns.items()})
    frame.astype(str).to_csv("t.csv", index=False, sep=delimiter, header=header)


def sick(i):
    return "well" if i % 3 else "very sick"


def late(cell):
    return lambda i: cell if i == 5990 else str(i % 97 / 4)


CASES = {
    "ids and codes": (
        {
            "customer": lambda i: f"{1000 + 7 * i}-QX{'ABCDE'[i % 5]}Z",
            "ticket": lambda i: f"K {i}" if i % 5 == 4 else i,
            "deck": lambda i: "D" if i % 7 == 6 else i % 4,
            "y": sick,
        },
        "--label y",
        "--ignore customer --ignore ticket --categorical deck --positive 'very sick'",
        ["'customer' (ids", "line 6, column 3", "line 8, column 4"],
    ),
    "a doubtful mark beside a date": (
        {"paid": lambda i: f"${10 + i % 17},722", "month": lambda i: f"Jan-{2010 + i % 5}"},
        "--label y",
        "--ignore month --decimal point",
        ["'month' (dates", "'$10,722'"],
    ),
    "the only settled mark is in a bad column": (
        {
            "delimiter": ";",
            "a": lambda i: f"{1 + i % 17},722",
            "b": lambda i: (i and i / 8) or "<1",
        },
        "--label y",
        "--ignore b --decimal comma",
        ["'<1'"],
    ),
    "the wrong mark": (
        {"delimiter": ";", "a": lambda i: f"{i % 17},5"},
        "--label y --decimal point",
        "--decimal comma",
        ["'0,5'"],
    ),
    "spreadsheet errors": (
        {
            "ratio": lambda i: "#NAME?" if i % 10 else i / 7,
            "rate": lambda i: i % 5 if i else "#DIV/0!",
            "cost": lambda i: f"{'$€'[i > 50]}{i}",
        },
        "--label y",
        "--ignore ratio --ignore rate --ignore cost",
        ["'ratio' (spreadsheet errors)", "'#DIV/0!', which is a spreadsheet error", "one unit"],
    ),
    "late in a long file": (
        {
            "rows": 6000,
            "a": late("n.d."),
            "b": late("?"),
            "town": lambda i: f"T{i % 7 if i < 4000 else i}",
            "y": lambda i: {5995: "", 5996: "2"}.get(i, int(i % 3 == 0)),
        },
        "--label y --positive 1",
        "--ignore a --ignore town --drop-missing --impute --one-vs-rest",
        ["line 5992, column 2", "line 5992, column 3", "line 5997", "line 5998", "'town' has"],
    ),
    "no header, no label, and three classes": (
        {"header": False, "a": lambda i: i % 11 or "?", "y": lambda i: "abbcbb"[i % 6]},
        "",
        "--label 3 --impute --one-vs-rest --positive a --positive c",
        ["third class"],
    ),
    "a misspelt class": ({"y": sick}, "--label y --positive wel", "--positive well", []),
}


@pytest.mark.parametrize("case", CASES)
def test_the_second_command_fits(case, run):
    columns, given, flags, causes = CASES[case]
    table(**columns)
    status, _, err = run(f"fit t.csv --folds 0 {given}")
    assert status == 2
    assert err.endswith(f"\nTo go on, add: {flags}\n")
    for cause in causes:
        assert cause in err
    assert run(f"fit t.csv --folds 0 {given}", *shlex.split(flags)).status == 0


def test_flags_are_not_promised_to_mend_what_they_cannot(run):
    table(name=lambda i: f"P{i}", y=lambda i: 1)
    err = run("fit t.csv --label y").err
    assert "Every row" in err
    assert err.endswith("For the rest, add: --ignore name\n")


def test_measurements_are_not_taken_for_classes(run):
    table(rows=1500, y=lambda i: i / 8)
    assert "so they are not classes" in run("fit t.csv --label y").err


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("YES", "no"), ("Y", "N")])
def test_yes_is_positive(yes, no, run):
    table(y=lambda i: no if i % 3 == 0 else yes)
    ran = run("fit t.csv --label y --folds 0 --json")
    assert ran.json["positive"] == yes
    assert ran.json["w"][0] < 0
    assert f"Took {yes!r} as the positive class" in ran.err
    assert "Took" not in run(f"fit t.csv --label y --folds 0 --positive {no}").err

    frame = pd.read_csv("t.csv")
    with pytest.warns(sm.MarginWarning, match=f"Took {yes!r}"):
        problem = sm.MarginProblem.from_data(frame[["x"]], frame["y"], 0.8, 0.8)
    assert sm.solve(problem).w[0] < 0

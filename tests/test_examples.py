import itertools
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import ROOT
from tests.test_docs import same_output

# The blend is problem 73 of Hock and Schittkowski. The others are from models written by hand.
OPTIMA = {
    "blend": 29.894378,
    "clusters": 67.350055,
    "three_classes": 1.733090,
    "least_change": 4.051284,
    "missing_inputs": 107.487446,
    "three_features": 5.929171,
    "two_sites": 5.570424,
}
# The others have tests of their own.
MODELS = [
    path
    for path in sorted((ROOT / "examples").glob("*.py"))
    if path.stem not in ("demo_data", "scorecard")
]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output_of(name, capsys):
    """What the script printed, which the manual must show, with the picture that it drew."""
    page = (ROOT / "docs/examples.md").read_text("utf-8")
    section = page.partition(f"\n## {name}.py\n")[2].partition("\n## ")[0]
    output = capsys.readouterr().out
    assert same_output(re.search(r"```text\n(.*?)```", section, re.S)[1], output), output
    assert re.findall(r"pictures/(\w+)\.png", section) == [p.stem for p in Path().glob("*.png")]
    return output


@pytest.mark.parametrize("script", MODELS, ids=lambda p: p.stem)
def test_example_reaches_its_known_optimum(script, capsys):
    runpy.run_path(str(script))
    output = output_of(script.stem, capsys)
    assert float(re.search(r"\d+\.\d+", output)[0]) == pytest.approx(OPTIMA[script.stem], rel=1e-5)
    if script.stem == "three_features":
        assert "columns: [20, 21, 27]" in output


def test_the_scorecard_is_the_best_of_all(capsys):
    example = runpy.run_path(str(ROOT / "examples/scorecard.py"))
    most, prices, rate = example["MOST_POINTS"], list(example["PRICES"].values()), example["RATE"]
    cards = np.array(list(itertools.product(range(-most, most + 1), repeat=len(prices))))
    cards = cards[(cards != 0) @ prices <= example["BUDGET"]]
    scores = example["grades"].to_numpy() @ cards.T
    sick, healthy = scores[example["y"] == 0], scores[example["y"] == 1]
    reach = np.sqrt((1 - rate) / rate) * (sick.std(axis=0) + healthy.std(axis=0))
    meeting_rates = cards[sick.mean(axis=0) - healthy.mean(axis=0) - reach >= 2]
    best = min(meeting_rates, key=np.linalg.norm)

    assert example["card"].status == "feasible"
    assert example["card"].w.tolist() == best.tolist()
    assert "+3 for each grade of worst concave points" in output_of("scorecard", capsys)


def test_the_demo_writes_the_breast_cancer_data(raw_cancer, capsys):
    runpy.run_path(str(ROOT / "examples/demo_data.py"))
    assert "patients.csv" in output_of("demo_data", capsys)
    patients = pd.read_csv("patients.csv")
    diagnosis = patients.pop("diagnosis")
    assert diagnosis.value_counts().to_dict() == {"benign": 357, "malignant": 212}
    np.testing.assert_array_equal(diagnosis == "malignant", raw_cancer[1])
    np.testing.assert_allclose(patients, raw_cancer[0], rtol=1e-15)
    assert list(pd.read_csv("new.csv")) == list(patients)

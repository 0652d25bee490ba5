import re
import runpy

import numpy as np
import pandas as pd
import pytest

from tests.support import ROOT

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
# The other script writes the demo's files.
MODELS = sorted(set((ROOT / "examples").glob("*.py")) - {ROOT / "examples/demo_data.py"})


@pytest.mark.parametrize("script", MODELS, ids=lambda p: p.stem)
def test_example_reaches_its_known_optimum(script, capsys):
    runpy.run_path(str(script))
    output = capsys.readouterr().out
    assert float(re.search(r"\d+\.\d+", output)[0]) == pytest.approx(OPTIMA[script.stem], rel=1e-5)
    if script.stem == "three_features":
        assert "columns: [20, 21, 27]" in output


def test_the_demo_writes_the_breast_cancer_data(raw_cancer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/demo_data.py"))
    patients = pd.read_csv("patients.csv")
    diagnosis = patients.pop("diagnosis")
    assert diagnosis.value_counts().to_dict() == {"benign": 357, "malignant": 212}
    np.testing.assert_array_equal(diagnosis == "malignant", raw_cancer[1])
    np.testing.assert_allclose(patients, raw_cancer[0], rtol=1e-15)
    assert list(pd.read_csv("new.csv")) == list(patients)

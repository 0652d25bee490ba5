"""fit says when the file that it saves holds training rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles

import socp_margin as sm

X, y = make_circles(120, noise=0.05, factor=0.3, random_state=0)
X[:, 0] += 0.3 * y
FIT = "fit rings.csv --label y --folds 2"


@pytest.fixture(autouse=True)
def table(run):
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y).to_csv("rings.csv", index=False)


def test_the_rows_in_the_file_are_counted(run):
    ran = run(f"{FIT} --kernel rbf --landmarks 20 --scale none -o m.json")
    assert "m.json holds 20 of the training rows" in ran.err
    assert np.isin(sm.load("m.json").support_vectors_.round(9), X.round(9)).all(axis=1).sum() == 20


@pytest.mark.parametrize(
    ("flags", "is_said"),
    [
        ("--tune --max-fnr 20% -o m.json", True),
        ("--kernel rbf --max-fnr 20% --confidence 90% -o m.json", True),
        ("--kernel rbf", False),
        ("-o m.json", False),
    ],
)
def test_only_a_saved_kernel_is_spoken_of(run, flags, is_said):
    ran = run(f"{FIT} {flags}")
    assert (ran.status, "of the training rows, which" in ran.err) == (0, is_said)

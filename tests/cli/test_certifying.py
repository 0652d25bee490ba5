import numpy as np
import pytest

from tests.support import blobs

FIT = "fit t.csv --label y --max-fnr 10% --confidence 95%"


@pytest.fixture
def thrice(run):
    """A table of 300 subjects, whose one row stands three times."""
    X, y = blobs(rows=150, shift=0.7)
    lines = [f"{k},{a},{b},{c}\n" for k, (a, b, c) in enumerate(zip(*X.T[:2], y, strict=True))]
    with open("t.csv", "w") as file:  # noqa: PTH123
        file.writelines(["subject,a,b,y\n", *np.repeat(lines, 3)])


@pytest.mark.usefixtures("thrice")
def test_repeats_are_warned_of_and_groups_mend_them(run):
    status, _, err = run(f"{FIT} --ignore subject")
    assert status == 0
    assert "held-out rows repeat a training row" in " ".join(err.split())
    assert "with --group." in " ".join(err.split())
    for more in ("", "--tune --kernel linear"):
        ran = run(f"{FIT} --group subject --json {more}")
        assert "repeat" not in tuple(ran)[2]
        assert ran.json["certificate"]["n_positive"] + ran.json["certificate"]["n_negative"] == 150

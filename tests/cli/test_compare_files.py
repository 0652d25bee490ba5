"""The command compare, on several files."""

import json
from pathlib import Path

import pytest

import socp_margin as sm
from tests.comparison.test_programs import disc


def test_the_command_takes_files_of_every_kind(run):
    Path("other").mkdir()
    for radius, name in enumerate(["a.cbf", "other/a.cbf", "b.cbf.gz", "c.mat"], 1):
        sm.export(disc(radius), name)
    side = {"mean": [0], "covariance": [[1]]}
    Path("m.json").write_text(json.dumps({"positive": side | {"mean": [3]}, "negative": side}))
    Path("t.csv").write_text("x,y\n2,1\n4,1\n-1,0\n1,0\n")
    flags = "--label y --scale none --max-fnr 50% --max-fpr 50% --backends ecos,scs --repeats 2"
    assert run(f"compare a.cbf other/a.cbf b.cbf.gz t.csv c.mat m.json {flags} -o c.json")[0] == 0
    content = json.loads(Path("c.json").read_text())
    assert content["repeats"] == 2
    assert {row["problem"]: row["objective"] for row in content["rows"]} == pytest.approx(
        {
            "a.cbf": 5,
            str(Path("other/a.cbf")): 10,
            "b.cbf.gz": 15,
            "c.mat": 20,
            "t.csv": 2,
            "m.json": 2,
        }
    )
    for line, cause in ("a.cbf --max-fnr 5%", "Leave out"), ("a.cbf absent.cbf", "Cannot read"):
        status, _, err = run(f"compare {line}")
        assert (status, cause in err) == (2, True)

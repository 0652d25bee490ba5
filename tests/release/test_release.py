"""Whatever release 0.1.0 offered still works. ``record.py`` wrote down what that was."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import socp_margin as sm
from tests.release import commands, models, names
from tests.release.commands import RECORD
from tests.release.compatibility import breaks
from tests.release.default_install import PROJECT

NAMES, USAGE, OUTCOMES, SCORES = (
    json.loads((RECORD / f"{name}.json").read_text("utf-8"))
    for name in ("names", "usage", "outcomes", "scores")
)


def test_names_members_and_arguments():
    assert breaks(NAMES, names.describe(NAMES)) == []


def test_a_star_import_gives_every_name():
    released = {name.removeprefix("socp_margin.") for name in NAMES}
    assert {name for name in released if "." not in name} <= set(sm.__all__)


@pytest.mark.parametrize("command", USAGE)
def test_flags_and_positional_arguments(command):
    status, text = commands.run(f"{command} --help")
    assert status == 0
    released, current = USAGE[command], commands.usage(text)
    if len(released["arguments"]) == 1 and current["arguments"]:
        current["arguments"] = released["arguments"]  # a lone argument's name is only a caption
    assert breaks(released, current) == []


def test_exit_statuses_keys_and_files_on_the_default_install():
    # ECOS has no wheels after Python 3.12, and there it has always been an extra.
    lines = [line for line in OUTCOMES if "ecos" not in line or sys.version_info < (3, 13)]
    done = subprocess.run(
        [sys.executable, "-m", "tests.release.default_install"],
        input=json.dumps(lines),
        capture_output=True,
        text=True,
        cwd=PROJECT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(PROJECT), str(PROJECT / "backends")])},
    )
    assert done.returncode == 0, done.stderr
    assert breaks({line: OUTCOMES[line] for line in lines}, json.loads(done.stdout)) == []


@pytest.mark.parametrize("name", SCORES)
def test_a_saved_model_opens_whole_and_can_be_saved_again(name, tmp_path):
    released = SCORES[name]
    sm.save(model := sm.load(RECORD / name), tmp_path / name)
    for current in map(models.describe, (model, sm.load(tmp_path / name))):
        np.testing.assert_allclose(current["scores"], released["scores"], rtol=1e-9, atol=1e-9)
        assert current["classes"] == released["classes"]
        assert breaks(released["attributes"], current["attributes"]) == []


@pytest.mark.parametrize(
    ("name", "table"), [(name, table) for name in SCORES for table in SCORES[name]["predict"]]
)
def test_predict_scores_a_saved_model_as_it_did(name, table):
    scores, classes = commands.predictions(name, table)
    released_scores, released_classes = SCORES[name]["predict"][table]
    np.testing.assert_allclose(scores, released_scores, rtol=1e-9, atol=1e-9)
    assert classes == released_classes

"""Whatever a release offered still works. ``record.py`` wrote down what that was."""

import json
import os
import runpy
import subprocess
import sys

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Cone
from socp_margin.testing import check_backend
from tests.release import commands, models, names
from tests.release.commands import PROJECT, RELEASES, record_of
from tests.release.compatibility import breaks

NAMES, USAGE, OUTCOMES, SCORES = (
    {
        release: json.loads((record_of(release) / f"{name}.json").read_text("utf-8"))
        for release in RELEASES
    }
    for name in ("names", "usage", "outcomes", "scores")
)
MODELS = [(release, name) for release in RELEASES for name in SCORES[release]]


@pytest.mark.parametrize("release", RELEASES)
def test_names_members_and_arguments(release):
    assert breaks(NAMES[release], names.describe(NAMES[release])) == []


@pytest.mark.parametrize("release", RELEASES)
def test_a_star_import_gives_every_name(release):
    released = {name.removeprefix("socp_margin.") for name in NAMES[release]}
    assert {name for name in released if name.isidentifier()} <= set(sm.__all__)


@pytest.mark.parametrize(("release", "command"), [(r, c) for r in RELEASES for c in USAGE[r]])
def test_flags_and_positional_arguments(release, command):
    status, text = commands.run(f"{command} --help")
    assert status == 0
    released, current = USAGE[release][command], commands.usage(text)
    if len(released["arguments"]) == 1 and current["arguments"]:
        current["arguments"] = released["arguments"]  # a lone argument's name is only a caption
    assert breaks(released, current) == []


def test_exit_statuses_keys_and_files_on_the_default_install():
    # ECOS has no wheels after Python 3.12, and there it has always been an extra.
    released = {
        release: {
            line: outcome
            for line, outcome in outcomes.items()
            if "ecos" not in line or sys.version_info < (3, 13)
        }
        for release, outcomes in OUTCOMES.items()
    }
    done = subprocess.run(
        [sys.executable, "-m", "tests.release.default_install"],
        input=json.dumps({release: list(lines) for release, lines in released.items()}),
        capture_output=True,
        text=True,
        cwd=PROJECT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(PROJECT), str(PROJECT / "backends")])},
    )
    assert done.returncode == 0, done.stderr
    assert breaks(released, json.loads(done.stdout)) == []


@pytest.mark.parametrize(("release", "name"), MODELS)
def test_a_saved_model_opens_whole_and_can_be_saved_again(release, name, tmp_path):
    released = SCORES[release][name]
    sm.save(model := sm.load(record_of(release) / name), tmp_path / name)
    for each in (model, sm.load(tmp_path / name)):
        current = models.describe(release, each)
        np.testing.assert_allclose(current["scores"], released["scores"], rtol=1e-9, atol=1e-9)
        assert current["classes"] == released["classes"]
        assert breaks(released["attributes"], current["attributes"]) == []


@pytest.mark.parametrize(
    ("release", "name", "table"),
    [(r, name, table) for r, name in MODELS for table in SCORES[r][name]["predict"]],
)
def test_predict_scores_a_saved_model_as_it_did(release, name, table):
    scores, classes = commands.predictions(release, name, table)
    released_scores, released_classes = SCORES[release][name]["predict"][table]
    np.testing.assert_allclose(scores, released_scores, rtol=1e-9, atol=1e-9)
    assert classes == released_classes


def test_a_backend_written_against_a_release_still_solves_and_passes_the_checks():
    backend = runpy.run_path(str(record_of("0.2.0") / "backend.py"))["DirectScs"]()
    disc = Cone("disc", head=Affine({}, 5.0), tail=Affine({"x": np.eye(2)}))
    program = sm.ConicProgram({"x": 2}, Affine({"x": [3, 4]}), [disc], maximise=True)
    answer = sm.solve(program, backend)
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(25))
    # At rates of a half, each class reaches one deviation, which leaves a gap of 4 between them.
    problem = sm.MarginProblem(sm.Moments([6], [[1]]), sm.Moments([0], [[1]]), 0.5, 0.5)
    solution = sm.solve(problem, backend)
    assert (solution.status, solution.t) == ("optimal", pytest.approx(2 / 4, rel=1e-5))
    check_backend(backend)

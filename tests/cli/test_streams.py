"""The command behaves in whatever state a shell leaves its standard streams."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from socp_margin._util import files
from socp_margin.workflows import score
from tests.patients import QUESTION, ROWS, text

posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


@pytest.fixture(autouse=True)
def model(run):
    Path("data.csv").write_text(text(), encoding="utf-8")
    assert run(f"fit data.csv {QUESTION} --folds 0 -o m.json").status == 0


def predict(rest):
    line = f'"$0" -m socp_margin predict m.json data.csv {rest}'
    return subprocess.run(["sh", "-c", line, sys.executable], capture_output=True, text=True)


@posix
def test_appending_to_a_log_with_standard_error_closed(run):
    Path("log").write_text("before\n")
    assert predict("-o /dev/stdout >> log 2>&-").returncode == 0
    assert Path("log").read_text("utf-8") == "before\n" + run("predict m.json data.csv").out


@posix
def test_closed_standard_output_fails_only_rows_that_would_be_lost():
    done = predict(">&-")
    assert done.returncode == 1
    assert done.stderr.endswith("is closed. Leave it open, or name a file with -o.\n")
    assert predict("-o out.csv >&-").returncode == 0
    assert len(Path("out.csv").read_bytes().splitlines()) == len(ROWS) + 1


@pytest.mark.parametrize("windows", [True, False])
def test_einval_is_a_closed_pipe_only_on_windows(windows, run, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(files, "_WINDOWS", windows)
    monkeypatch.setattr(score.TableScorer, "write", fail)
    done = run("predict m.json data.csv")
    assert done.status == 1
    assert (done.err == "") == windows
    assert "disk space" not in done.err

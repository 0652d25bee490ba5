import subprocess
import sys

from tests.support import BACKENDS


def run(*arguments, cwd):
    command = [sys.executable, "-m", "socp_margin", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout


def test_demo(tmp_path):
    output = run("demo", cwd=tmp_path)
    assert f"All {len(BACKENDS)} backends agree" in output
    assert output.count("optimal  4.89613") == len(BACKENDS)


def test_backends(tmp_path):
    lines = [line.split()[:2] for line in run("backends", cwd=tmp_path).splitlines()]
    assert all([name, "ready"] in lines for name in BACKENDS)

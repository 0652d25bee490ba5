import gc
import json
import os
from typing import NamedTuple

# The suite runs two workers on small matrices, where BLAS threads only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Without this, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "agg"

import pytest
from hypothesis import settings
from sklearn.datasets import load_breast_cancer

import socp_margin as sm
from socp_margin.cli import main
from socp_margin.conic import registry

# The libraries leave many objects, which Python would otherwise search for cycles too often.
gc.set_threshold(20_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def raw_cancer():
    """Rows, and labels in which 1 is malignant."""
    X, y = load_breast_cancer(return_X_y=True)
    return X, 1 - y


@pytest.fixture(scope="session")
def cancer(raw_cancer):
    X, y = raw_cancer
    return (X - X.mean(0)) / X.std(0), y


@pytest.fixture(scope="session")
def problem(cancer):
    return sm.MarginProblem.from_data(*cancer, 0.3, 0.3)


@pytest.fixture
def faulty(monkeypatch):
    """Register the backends of tests/faulty.py under their names in lower case."""
    names = ["Tilted", "Pessimist", "Crashing", "Garbage", "Chatty", "Absent"]
    plugins = {name.lower(): f"tests.faulty:{name}" for name in names}
    monkeypatch.setattr(registry, "_plugins", lambda: plugins)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. Any traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Ran(stop.value.code, *capsys.readouterr())

    return run

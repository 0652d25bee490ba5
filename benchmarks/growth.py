"""How time and memory grow when the job grows tenfold, and how soon a job too large is refused."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import socp_margin as sm
from benchmarks.fitting import overlapping, shifted
from benchmarks.measure import duration, peak_bytes, table, timed
from benchmarks.peers import Instance

HEADER = ["work", "time", "at ten times", "growth", "memory", "at ten times", "growth"]


def main() -> None:
    in_memory()
    from_files()
    refusals()


def row(name: str, small: tuple[float, int], large: tuple[float, int]) -> list[str]:
    times = [duration(small[0]), duration(large[0]), f"{large[0] / small[0]:.1f}×"]
    sizes = [f"{size / 1e6:.1f} MB" for size in (small[1], large[1])]
    return [name, *times, *sizes, f"{large[1] / small[1]:.1f}×"]


def fitting(X: Any, y: Any, **options: Any) -> Callable[[], Any]:
    return partial(sm.MarginClassifier(**options).fit, X, y)


def in_memory() -> None:
    jobs = {
        "fit, 100,000 rows of 100": lambda k: fitting(*shifted(100_000 * k, 100)),
        "fit, 5,000 features in 200 rows": lambda k: fitting(*shifted(200, 5000 * k)),
        "RBF fit, 20,000 rows": lambda k: fitting(*overlapping(20_000 * k, 0), kernel="rbf"),
        "solve, 200 features": lambda k: partial(
            sm.solve, *Instance.planted(200 * k, 1e4).problem()
        ),
    }
    rows = [
        row(name, *((timed(call)[0], peak_bytes(call)) for call in map(job, (1, 10))))
        for name, job in jobs.items()
    ]
    table("Ten times the size", HEADER, rows)


def command(*arguments: Any) -> tuple[float, int]:
    """The seconds and the peak resident bytes of the whole process, polled."""
    start, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "socp_margin", *map(os.fspath, arguments)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        process = psutil.Process(child.pid)
        while child.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    assert child.returncode == 0, line
    return time.perf_counter() - start, peak


def from_files() -> None:
    fits, predictions = [], []
    with tempfile.TemporaryDirectory() as folder:
        data, model, out = (Path(folder, name) for name in ("data.csv", "model.json", "out.csv"))
        for blocks in (5, 50):
            with data.open("w") as file:
                print(*(f"x{j}" for j in range(20)), "y", sep=",", file=file)
                for seed in range(blocks):
                    np.savetxt(file, np.column_stack(shifted(100_000, 20, seed)), "%.5g", ",")
            rates = "--max-fnr", "0.4", "--max-fpr", "0.4"
            fits.append(command("fit", data, "--label", "y", *rates, "-o", model))
            predictions.append(command("predict", model, data, "-o", out))
    rows = [row("socp-margin fit", *fits), row("socp-margin predict", *predictions)]
    table("A CSV file of 500,000 × 20", HEADER, rows)


def refusals() -> None:
    (X, y), n = shifted(1_000_000, 2), 200_000
    jobs = {
        "dense covariance": partial(sm.Moments, np.zeros(n), np.broadcast_to(0.0, (n, n))),
        "exact kernel": fitting(X, y, kernel="rbf", n_landmarks=None),
    }

    def refusal(job: Callable[[], Any]) -> str:
        try:
            job()
        except sm.InputError as error:
            return str(error)
        raise AssertionError("The job was not refused.")

    results = {name: timed(partial(refusal, job)) for name, job in jobs.items()}
    rows = [[name, duration(seconds), message] for name, (seconds, message) in results.items()]
    table("Refusals", ["work", "time", "message"], rows)

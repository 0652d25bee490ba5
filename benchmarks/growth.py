"""How time and memory grow when the job grows tenfold, and how soon a job too large is refused."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import socp_margin as sm
from benchmarks.fitting import overlapping, shifted
from benchmarks.measure import duration, peak_bytes, table, timed
from benchmarks.peers import Instance

HEADER = ["work", "time", "at ten times", "growth", "memory", "at ten times", "growth"]


def main() -> None:
    in_memory()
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

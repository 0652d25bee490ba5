"""Whole commands on a long table, beside pyarrow alone and a script of pandas and scikit-learn.

``python -m benchmarks.tables 100000`` runs it on fewer rows.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.fitting import shifted
from benchmarks.measure import duration, table

ROWS, FEATURES, REPEATS = 2_000_000, 20, 3
FORMATS = {"CSV": "csv", "Parquet": "parquet"}

# Each peer prints the seconds of its work alone, after its imports.
PEER = """
import sys, time
{imports}
data, model, out = sys.argv[1:]
start = time.perf_counter()
{work}
print(time.perf_counter() - start)
"""
READ = PEER.format(imports="from pyarrow import csv", work="csv.read_csv(data)")
COPY = PEER.format(imports="from pyarrow import csv", work="csv.write_csv(csv.read_csv(data), out)")
SCRIPT_FIT = PEER.format(
    imports="""
import joblib, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler""",
    work="""
X = pd.read_csv(data) if data.endswith(".csv") else pd.read_parquet(data)
y = X.pop("y")
pipeline = make_pipeline(StandardScaler(), LogisticRegression())
cross_val_predict(pipeline, X, y, cv=5)
joblib.dump(pipeline.fit(X, y), model)""",
)
SCRIPT_PREDICT = PEER.format(
    imports="import joblib, pandas as pd",
    work="""
rows = pd.read_csv(data)
scores = joblib.load(model).decision_function(rows.drop(columns="y"))
rows.assign(score=scores, prediction=(scores > 0).astype(int)).to_csv(out, index=False)""",
)


class Run(NamedTuple):
    """A process's seconds from start to exit, its peak resident bytes, and what it printed."""

    seconds: float
    peak: int
    printed: str


def main(rows: int = ROWS) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, rows // 10)
        small = commands(folder, repeats=1)
        write(folder, rows)
        large = commands(folder, REPEATS)
        speed(folder, rows, large)
    header = ["command", f"{rows // 10:,} rows", f"{rows:,} rows", "growth"]
    peaks = {work: (small[work].peak, large[work].peak) for work in large}
    body = [
        [work, f"{less / 1e6:.0f} MB", f"{more / 1e6:.0f} MB", f"{more / less:.2f}×"]
        for work, (less, more) in peaks.items()
    ]
    table("Peak resident memory at ten times the rows", header, body)


def write(folder: Path, rows: int) -> None:
    """The same rows as CSV and as Parquet, with five decimals."""
    X, y = shifted(rows, FEATURES)
    columns = {f"x{j}": column.round(5) for j, column in enumerate(X.T)}
    data = pa.table({**columns, "y": y.astype(int)})
    csv.write_csv(data, folder / "data.csv")
    parquet.write_table(data, folder / "data.parquet")


def commands(folder: Path, repeats: int) -> dict[str, Run]:
    model, out = folder / "model.json", folder / "out.csv"
    question = "--label", "y", "--max-fnr", "0.4", "--max-fpr", "0.4"
    runs = {}
    for kind, suffix in FORMATS.items():
        data = folder / f"data.{suffix}"
        lines = {"fit": (data, *question, "-o", model), "predict": (model, data, "-o", out)}
        for command, line in lines.items():
            runs[f"{command} on {kind}"] = median(repeats, "-m", "socp_margin", command, *line)
    return runs


def speed(folder: Path, rows: int, ours: dict[str, Run]) -> None:
    def peer(code: str, suffix: str = "csv", repeats: int = REPEATS) -> Run:
        files = (folder / name for name in (f"data.{suffix}", "model.joblib", "out.csv"))
        return median(repeats, "-c", code, *files)

    pairs = [
        ("fit on CSV", "pyarrow reading", peer(READ)),
        ("fit on CSV", "pandas and scikit-learn", peer(SCRIPT_FIT, repeats=1)),
        ("fit on Parquet", "fit on CSV", None),
        ("fit on Parquet", "pandas and scikit-learn", peer(SCRIPT_FIT, "parquet", repeats=1)),
        ("predict on CSV", "pyarrow reading and writing", peer(COPY)),
        ("predict on CSV", "pandas and scikit-learn", peer(SCRIPT_PREDICT, repeats=1)),
    ]
    body = []
    for work, name, run in pairs:
        seconds, theirs = ours[work].seconds, (run or ours[name]).seconds
        bare = f"{seconds / float(run.printed):.2f}×" if run else ""
        body.append(
            [work, duration(seconds), name, duration(theirs), f"{seconds / theirs:.2f}×", bare]
        )
    header = ["command", "time", "beside", "its time", "ratio", "ratio to its bare calls"]
    table(f"Whole commands on {rows:,} × {FEATURES}", header, body)
    print(
        "\nEach side is a fresh process on the same file, with its imports counted. The last "
        "column sets our whole command against the peer's calls alone, without its start. Both "
        "fits cross-validate in five folds; the script fits a logistic regression, and runs once. "
        f"Other times are medians of {REPEATS}."
    )


def median(repeats: int, *arguments: Any) -> Run:
    runs = [python(*arguments) for _ in range(repeats)]
    return statistics.median_low(runs)._replace(peak=max(run.peak for run in runs))


def python(*arguments: Any) -> Run:
    """Run Python afresh, and poll its memory."""
    line = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(line, stdout=out, stderr=err) as child:
            process = psutil.Process(child.pid)
            while child.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.005)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        assert child.returncode == 0, err.read()
        return Run(seconds, peak, out.read())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

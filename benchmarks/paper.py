"""The two tables of Nath and Bhattacharyya's SDM 2007 talk, beside ours: ``make paper``."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import socp_margin as sm
from benchmarks import datasets
from benchmarks.measure import table

MAX_FNRS = (0.9, 0.7, 0.5, 0.3, 0.1)

# (data, kernel, gamma, max_fpr) → published false-negative and false-positive percent
PUBLISHED: dict[tuple[str, str, float, float], list[tuple[float, float] | None]] = {
    ("cancer", "linear", 1, 0.3): [(16.98, 0), (13.68, 0), (5.19, 0.84), (3.77, 2.80), None],
    ("cancer", "rbf", 0.032, 0.3): [
        (12.74, 0.56),
        (10.85, 1.12),
        (4.72, 1.96),
        (3.30, 2.24),
        (2.36, 4.20),
    ],
    ("ring norm", "linear", 1, 0.7): [None] * 5,
    ("ring norm", "rbf", 3, 0.7): [
        (30.14, 31.94),
        (20.57, 36.65),
        (12.44, 41.89),
        (10.05, 46.07),
        (7.66, 47.12),
    ],
}


def folds(X: Any, y: Any, shuffles: int) -> Iterator[tuple[Any, Any]]:
    yield from RepeatedStratifiedKFold(n_splits=3, n_repeats=shuffles, random_state=0).split(X, y)


def errors(model: Any, X: Any, y: Any, shuffles: int = 10) -> Any:
    """Percent false negatives, false positives and errors. None if infeasible on all the rows.

    A fold that is infeasible although the whole is not is left out, and counted in the last entry.
    """
    pipeline = make_pipeline(StandardScaler(), model)
    try:
        pipeline.fit(X, y)
    except sm.InfeasibleError:
        return None
    rates, infeasible = [], 0
    for train, test in folds(X, y, shuffles):
        try:
            wrong = pipeline.fit(X[train], y[train]).predict(X[test]) != y[test]
        except sm.InfeasibleError:
            infeasible += 1
            continue
        rates.append([wrong[y[test] == 1].mean(), wrong[y[test] == 0].mean(), wrong.mean()])
    return *(100 * np.mean(rates, axis=0)), infeasible


def column(key: tuple[str, str, float, float], shuffles: int = 10) -> list[Any]:
    """Our results for one column of the second table."""
    name, kernel, gamma, max_fpr = key
    X, y = datasets.cancer() if name == "cancer" else datasets.ring_norm(np.random.default_rng(0))
    models = (
        sm.MarginClassifier(r, max_fpr, kernel=kernel, gamma=gamma, shrinkage=None)
        for r in MAX_FNRS
    )
    return [errors(model, X, y, shuffles) for model in models]


def mean_difference(ours: list[Any], published: list[Any]) -> float:
    pairs = [(a[:2], b) for a, b in zip(ours, published, strict=True) if a and b]
    return float(np.mean([np.abs(np.subtract(a, b)) for a, b in pairs]))


def shown(result: Any, entries: slice) -> str:
    if result is None:
        return "infeasible"
    skipped = f" ({result[3]} folds infeasible)" if len(result) > 3 and result[3] else ""
    return " / ".join(f"{value:.2f}" for value in result[entries]) + skipped


def first_table(pima: tuple[Any, Any] | None) -> None:
    rows = []
    for name, data, weights, svm_error, rates, error in (
        ("PIMA", pima, {1: 5.5, 0: 4.5}, 22.53, (0.1, 0.5), 23.44),
        ("cancer", datasets.cancer(), {1: 5, 0: 5}, 5.1, (0.76, 0.76), 2.99),
    ):
        flipped = tuple(round(1 - rate, 2) for rate in rates)
        for method, model, published in (
            (
                f"linear SVM, C = {weights[1]}, {weights[0]}",
                SVC(kernel="linear", class_weight=weights),
                svm_error,
            ),
            (f"rates as printed, {rates}", sm.MarginClassifier(*rates), error),
            (f"rates read as 1 − η, {flipped}", sm.MarginClassifier(*flipped), error),
        ):
            ours = shown(errors(model, *data), slice(2, 3)) if data else "needs PIMA=path"
            rows.append([name, method, published, ours])
    table("First table: percent error", ["data", "method", "published", "ours"], rows)


def second_table() -> None:
    rows = []
    for key, published in PUBLISHED.items():
        ours = column(key)
        label = f"{key[0]}, {key[1]}"
        for rate, theirs, mine in zip(MAX_FNRS, published, ours, strict=True):
            rows.append([label, rate, key[3], shown(theirs, slice(2)), shown(mine, slice(2))])
        if any(published):
            rows.append(
                [label, "", "", "mean difference", f"{mean_difference(ours, published):.2f}"]
            )
    header = ["data, kernel", "max_fnr", "max_fpr", "published", "ours"]
    table("Second table: percent false negatives / false positives", header, rows)


def read_pima(path: str) -> tuple[Any, Any]:
    try:
        values = np.genfromtxt(Path(path), delimiter=",", ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {path}: {error}")
    values = values[1:] if np.isnan(values[:1]).all() else values
    if values.shape[1] != 9 or np.isnan(values).any() or set(values[:, 8]) != {0, 1}:
        sys.exit(f"{path} must be a CSV file with PIMA's 8 features, then a label of 0 or 1.")
    return values[:, :8], values[:, 8].astype(int)


if __name__ == "__main__":
    first_table(read_pima(sys.argv[1]) if sys.argv[1:] else None)
    second_table()

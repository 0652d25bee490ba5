"""What does a model that people can read cost in false alarms, at a target of 10% misses?

Every draw is seeded and nothing is timed. The public tables are read from the folder that DATA
names. Without it, only those that come with scikit-learn are used.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import sem
from sklearn.linear_model import LogisticRegression
from sklearn.svm import l1_min_c

import socp_margin as sm
from benchmarks import datasets
from benchmarks.measure import table
from benchmarks.new_data import CONFIDENCE, FOLDS, TARGET
from socp_margin.estimators.cv.operating_point import last_allowed
from socp_margin.estimators.encoder import ColumnEncoder, feature_columns

COLUMNS = 5
MOST_TRAINING_ROWS = 600
MOST_TEST_ROWS = 4000
# A draw trains on at least this many positives, however rare they are.
FEWEST_POSITIVES = 60


def sources() -> dict[str, tuple[Any, Any]]:
    bundled = {
        load.__name__: load() for load in (datasets.cancer, datasets.diabetes, datasets.digits)
    }
    frames = {name: (pd.DataFrame(X), y == 1) for name, (X, y) in bundled.items()}
    return {**datasets.public_tables(), **datasets.small_tables(), **frames}


def draws(X: Any, y: Any, count: int) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Up to two thirds of the rows to train on, and others to test on."""
    share = min(2 / 3, MOST_TRAINING_ROWS / len(y))
    sizes = max(round(share * y.sum()), FEWEST_POSITIVES), round(share * (~y).sum())
    for seed in range(count):
        rng = np.random.default_rng(seed)
        classes = [rng.permutation(np.flatnonzero(side)) for side in (y, ~y)]
        parts = [np.split(rows, [size]) for rows, size in zip(classes, sizes, strict=True)]
        train = rng.permutation(np.concatenate([first for first, _ in parts]))
        test = np.concatenate([rest[: MOST_TEST_ROWS // 2] for _, rest in parts])
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def l1_scores(X: Any, y: Any, new: Any, columns: Any) -> Any:
    """Logistic regression, refitted on the columns that an L1 penalty keeps, at most five."""
    low = l1_min_c(X, y, loss="log")
    high, kept = 1000 * low, columns[:0]
    for _ in range(10):
        C = (low * high) ** 0.5
        lasso = LogisticRegression(C=C, l1_ratio=1, solver="liblinear", random_state=0).fit(X, y)
        used = np.unique(columns[lasso.coef_[0] != 0])
        if len(used) > COLUMNS:
            high = C
        else:
            low, kept = C, used
        if len(kept) == COLUMNS:
            break
    chosen = np.isin(columns, kept)
    return LogisticRegression(max_iter=500).fit(X[:, chosen], y).decision_function(new[:, chosen])


def by_l1(X: Any, y: Any, new: Any) -> Any:
    """The peer chooses its columns in each fold too, and its threshold is set as ours is."""
    encoder = ColumnEncoder().fit(X)
    X, new = np.asarray(encoder.transform(X)), np.asarray(encoder.transform(new))
    columns = np.array(feature_columns(encoder))
    scores = np.empty(len(y))
    for train, test in FOLDS.split(X, y):
        scores[test] = l1_scores(X[train], y[train], X[test], columns)
    cut = last_allowed(np.sort(scores[y]), TARGET, 1 - CONFIDENCE)
    return l1_scores(X, y, new, columns) >= cut


def tuned(X: Any, y: Any, **settings: Any) -> Any:
    return sm.MarginClassifierCV(TARGET, random_state=0, **settings).fit(X, y)


def errors(alarm: Any, truth: Any) -> tuple[float, float]:
    return 1 - alarm[truth].mean(), alarm[~truth].mean()


def preference(X: Any, y: Any, new: Any, truth: Any) -> list[float]:
    """With the preference and without: whether the pick is linear, and its two errors."""
    model = tuned(X, y)
    results = model.cv_results_
    top = results["params"][np.nanargmax(results["mean_test_score"] + 1e-6 * results["roc_auc"])]
    # The same seed gives the same folds, so among the kernels alone the top candidate wins.
    plain = model if top == model.best_params_ else tuned(X, y, kernels=top["kernel"])
    found: list[float] = []
    for each in (model, plain):
        found += [each.best_params_["kernel"] == "linear", *errors(each.predict(new), truth)]
    return found


def few_columns(X: Any, y: Any, new: Any, truth: Any) -> list[float]:
    """The two errors of our columns, and of the peer's."""
    ours = tuned(X, y, max_features=COLUMNS).predict(new)
    return [*errors(ours, truth), *errors(by_l1(X, y, new), truth)]


def quietly(measure: Callable[..., Any], *draw: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return measure(*draw)


def compare(title: str, methods: list[str], measure: Callable[..., Any], count: int) -> None:
    """Print each table's means, and the difference in false alarms with its standard error."""
    data = sources()
    jobs = (delayed(quietly)(measure, *d) for xy in data.values() for d in draws(*xy, count))
    found = dict(zip(data, np.reshape(Parallel(-1)(jobs), (len(data), count, 2, -1)), strict=True))
    together = np.concatenate(list(found.values()))
    rows = [
        [name, *(" / ".join(f"{share:.1%}" for share in method) for method in each.mean(axis=0))]
        for name, each in {**found, "together": together}.items()
    ]
    table(f"{count} draws: {title}", ["table", *methods], rows)
    extra = 100 * (together[:, 0, -1] - together[:, 1, -1])
    print(f"\nFalse alarms differ by {extra.mean():+.1f} ± {sem(extra):.1f} points.", flush=True)


def main() -> None:
    compare("linear picks / misses / false alarms", ["as tuned", "top score"], preference, 4)
    compare("misses / false alarms", ["max_features=5", "five by L1"], few_columns, 2)

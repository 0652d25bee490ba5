"""``MarginClassifier.fit`` on tall data, on wide data, and with a kernel."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, LinearSVC

import socp_margin as sm
from benchmarks.measure import duration, peak_bytes, table, timed


def main() -> None:
    tall()
    other_storage()
    wide()
    kernel()


def shifted(rows: int, features: int, seed: int = 0) -> tuple[Any, Any]:
    """Two standard normal classes, 3 apart, with their rows interleaved at random."""
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((rows, features)), rng.integers(0, 2, rows)
    X += (3 / np.sqrt(features)) * y[:, None]
    return X, y


def auc(model: Any, X: Any, y: Any) -> str:
    return f"{roc_auc_score(y, model.decision_function(X)):.4f}"


def tall() -> None:
    (X, y), new = shifted(1_000_000, 100), shifted(50_000, 100, seed=1)
    product = timed(lambda: X.T @ X, budget=3)[0]
    rows = [["X.T @ X", duration(product), "1×", "", ""]]
    peers = LinearDiscriminantAnalysis(), LogisticRegression(), LinearSVC()
    for model in (sm.MarginClassifier(0.4, 0.4), sm.MarginClassifier(), *peers):
        fit = partial(model.fit, X, y)
        seconds = timed(fit, budget=3)[0]
        is_traced = not isinstance(model, LinearSVC)  # liblinear allocates outside Python.
        memory = f"{peak_bytes(fit) / X.nbytes:.1%}" if is_traced else "not traced"
        ratio = f"{seconds / product:.1f}×"
        rows.append([model, duration(seconds), ratio, memory, auc(model, *new)])
    table("1,000,000 × 100", ["work", "time", "ratio", "extra memory / X", "AUC"], rows)


def other_storage() -> None:
    X, y = shifted(500_000, 100)
    forms = {
        "float64": X,
        "float64, column order": np.asfortranarray(X),
        "float32": X.astype(np.float32),
        "sparse, 3% filled": sparse.csr_array(X * (X > 2)),
    }
    rows = []
    for name, form in forms.items():
        fit = partial(sm.MarginClassifier().fit, form, y)
        rows.append([name, duration(timed(fit)[0]), f"{peak_bytes(fit) / X.nbytes:.1%}"])
    table("500,000 × 100", ["storage", "time", "extra memory / X in float64"], rows)


def wide() -> None:
    X, y = shifted(200, 50_000)
    rows = []
    for model in (sm.MarginClassifier(0.1, 0.1), sm.MarginClassifier(0.1, 0.1, shrinkage=0.1)):
        fit = partial(model.fit, X, y)
        seconds, memory = timed(fit)[0], f"{peak_bytes(fit) / X.nbytes:.1f}×"
        worst = f"{max(model.worst_case_fnr_, model.worst_case_fpr_):.2g}"
        rows.append([model.shrinkage_[0], duration(seconds), memory, worst])
    table("200 × 50,000", ["shrinkage", "time", "extra memory / X", "worst-case rate"], rows)


def overlapping(rows: int, seed: int) -> tuple[Any, Any]:
    """Ten features, and labels that follow a curved rule in four of them, with noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 10))
    rule = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.5 * (X[:, 3] ** 2 - 1)
    return X, (rule + rng.standard_normal(rows) > 0).astype(int)


def kernel() -> None:
    (X, y), (new, truth) = overlapping(50_000, 0), overlapping(20_000, 1)
    ours = [sm.MarginClassifier(kernel="rbf", n_landmarks=count) for count in ("auto", 500)]
    models = [SVC(), *ours]
    times = [timed(partial(model.fit, X, y))[0] for model in models]
    rows = [
        [model, duration(seconds), f"{times[0] / seconds:.0f}×", auc(model, new, truth)]
        for model, seconds in zip(models, times, strict=True)
    ]
    table("RBF on 50,000 overlapping rows", ["model", "time", "speed-up", "AUC"], rows)

"""At a target of 10% false negatives: how often is it broken on new data, and at what price?"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import StratifiedShuffleSplit, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import socp_margin as sm
from benchmarks import datasets
from benchmarks.measure import table

TARGET = 0.1
SPLITS = 50


def rates(y: Any, predicted: Any) -> tuple[float, float]:
    return float(1 - predicted[y == 1].mean()), float(predicted[y == 0].mean())


def fewest_alarms_within_target(y: Any, predicted: Any) -> float:
    fnr, fpr = rates(y, predicted)
    return 1 - fpr if fnr <= TARGET else -fnr


def methods() -> dict[str, Any]:
    scaled = partial(make_pipeline, StandardScaler())
    certified = partial(sm.CertifiedClassifier, max_fnr=TARGET, random_state=0)
    scorer = make_scorer(fewest_alarms_within_target)
    return {
        "ours, linear": scaled(sm.MarginClassifier(TARGET)),
        "ours, RBF": scaled(sm.MarginClassifier(TARGET, kernel="rbf")),
        "ours, linear, certified": certified(scaled(sm.MarginClassifier())),
        "ours, RBF, certified": certified(scaled(sm.MarginClassifier(kernel="rbf"))),
        "SVC, balanced weights": scaled(SVC(class_weight="balanced")),
        "logistic, balanced weights": scaled(LogisticRegression(class_weight="balanced")),
        "logistic, tuned threshold": TunedThresholdClassifierCV(
            scaled(LogisticRegression()), scoring=scorer
        ),
        "logistic, certified": certified(scaled(LogisticRegression())),
    }


def splits(name: str) -> Iterator[tuple[Any, Any, Any, Any]]:
    if name == "skewed":  # so many test rows that the measured rate is the true one
        rng = np.random.default_rng(0)
        test = datasets.skewed(rng, 20_000)
        for _ in range(SPLITS):
            yield *datasets.skewed(rng, 600), *test
    else:
        X, y = getattr(datasets, name)()
        for train, test in StratifiedShuffleSplit(SPLITS, test_size=0.5, random_state=0).split(
            X, y
        ):
            yield X[train], y[train], X[test], y[test]


def outcome(model: Any, name: str) -> str:
    measured = []
    for X, y, X_test, y_test in splits(name):
        try:
            measured.append(rates(y_test, clone(model).fit(X, y).predict(X_test)))
        except sm.InfeasibleError:
            continue
    if not measured:
        return "infeasible"
    fnr, fpr = np.transpose(measured)
    refused = f" ({SPLITS - len(measured)} infeasible)" if len(measured) < SPLITS else ""
    return f"{(fnr > TARGET).mean():.0%} / {fpr.mean():.1%}{refused}"


def main() -> None:
    names = ["cancer", "digits", "diabetes", "skewed"]
    rows = [
        [method, *(outcome(model, name) for name in names)] for method, model in methods().items()
    ]
    table("Splits that break the target / mean false-positive rate", ["method", *names], rows)

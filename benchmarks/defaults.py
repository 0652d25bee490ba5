"""The measurements behind MarginClassifier's default shrinkage and rates."""

from typing import Any
from unittest import mock

from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import socp_margin as sm
from benchmarks import datasets
from benchmarks.measure import table
from socp_margin.estimators import defaults

NAMES = ["cancer", "wine", "digits", "diabetes"]


def scores(model: Any, *, standardise: bool = True) -> list[str]:
    pipeline = make_pipeline(StandardScaler() if standardise else "passthrough", model)
    cv = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    return [
        f"{100 * cross_val_score(pipeline, *data, cv=cv, scoring='balanced_accuracy').mean():.1f}"
        for data in (getattr(datasets, name)() for name in NAMES)
    ]


def main() -> None:
    rows = []
    for kernel, standardise in (("linear", True), ("linear", False), ("rbf", True)):
        for shrinkage in (None, "auto"):
            label = f"{kernel}{'' if standardise else ', raw features'}, shrinkage {shrinkage}"
            model = sm.MarginClassifier(kernel=kernel, shrinkage=shrinkage)
            rows.append([label, *scores(model, standardise=standardise)])
    for kernel, name, values in (("linear", "STEP", (0.5, 0.99)), ("rbf", "MAX_KAPPA", (1, 4))):
        for value in values:
            with mock.patch.object(defaults, name, value):
                label = f"{kernel}, {'step' if name == 'STEP' else 'κ at most'} {value}"
                rows.append([label, *scores(sm.MarginClassifier(kernel=kernel))])
        rows.append([f"SVC, {kernel}", *scores(SVC(kernel=kernel, class_weight="balanced"))])
    table("Cross-validated balanced accuracy, percent", ["model", *NAMES], rows)

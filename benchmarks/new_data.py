"""At a target of 10% misses: how often is it broken on new rows, and at what price in false alarms?

Every draw is seeded and nothing is timed. The public tables are read from the folder that DATA
names. Without it, only simulated data is used.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    cross_val_predict,
    train_test_split,
)
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import socp_margin as sm
from benchmarks import datasets
from benchmarks.measure import table
from socp_margin.estimators.cv.operating_point import last_allowed

TARGET, CONFIDENCE = 0.1, 0.95
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
PEERS = {
    "logistic regression": (LogisticRegression(max_iter=500), {"C": [0.01, 0.1, 1, 10]}),
    "SVC": (SVC(class_weight="balanced"), {"C": [0.3, 1, 10], "gamma": ["scale", 0.02]}),
    "gradient boosting": (HistGradientBoostingClassifier(), {"max_depth": [1, 2, 4]}),
}

# A method takes training rows, their labels and new rows, and says which of those are positive.
Method = Callable[[Any, Any, Any], Any]


def encoded(X: Any, *others: Any) -> list[Any]:
    """The rows as the peers get them: numbers standardised, and categories one-hot."""
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    encoder = make_column_transformer(numbers, remainder=one_hot).fit(X)
    return [encoder.transform(rows) for rows in (X, *others)]


def ours(X: Any, y: Any, new: Any) -> Any:
    return sm.MarginClassifierCV(TARGET, random_state=0).fit(X, y).predict(new)


def by_the_same_rule(name: str, tuned: bool, X: Any, y: Any, new: Any) -> Any:
    """A peer, with its threshold set from out-of-fold scores as ours is."""
    (model, grid), (X, new) = PEERS[name], encoded(X, new)
    if tuned:
        search = GridSearchCV(model, grid, scoring="roc_auc", cv=FOLDS, refit=False)
        model = clone(model).set_params(**search.fit(X, y).best_params_)
    scores = cross_val_predict(model, X, y, cv=FOLDS, method="decision_function")[y]
    cut = last_allowed(np.sort(scores), TARGET, 1 - CONFIDENCE)
    return clone(model).fit(X, y).decision_function(new) >= cut


def worst_case(kernel: str, X: Any, y: Any, new: Any) -> Any:
    X, new = encoded(X, new)
    return sm.MarginClassifier(TARGET, kernel=kernel).fit(X, y).predict(new)


def certified(tuned: bool, X: Any, y: Any, new: Any) -> Any:
    scorer = sm.MarginClassifierCV(random_state=0) if tuned else None
    X, new = (X, new) if tuned else encoded(X, new)
    return sm.CertifiedClassifier(scorer, max_fnr=TARGET, random_state=0).fit(X, y).predict(new)


def mapie(X: Any, y: Any, new: Any) -> Any:
    """MAPIE's control of recall, around logistic regression, with half of the rows held out."""
    from mapie.risk_control import BinaryClassificationController

    X, new = encoded(X, new)
    train, held, y_train, y_held = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
    scorer = LogisticRegression(max_iter=500).fit(train, y_train).predict_proba
    control = BinaryClassificationController(
        scorer, "recall", 1 - TARGET, CONFIDENCE, fwer_method="fixed_sequence"
    )
    control.calibrate(held, y_held.astype(int))
    if control.best_predict_param is None:
        raise sm.InfeasibleError
    return control.predict(new).astype(bool)


def peers(tuned: bool) -> dict[str, Method]:
    suffix = ", tuned" if tuned else ""
    return {name + suffix: partial(by_the_same_rule, name, tuned) for name in PEERS}


OTHERS: dict[str, Method] = {
    "MarginClassifier, linear": partial(worst_case, "linear"),
    "MarginClassifier, RBF": partial(worst_case, "rbf"),
    "CertifiedClassifier": partial(certified, False),
    "CertifiedClassifier of MarginClassifierCV": partial(certified, True),
    "MAPIE of logistic regression": mapie,
}


def sources() -> dict[str, tuple[Any, Any]]:
    """The public tables, and so many simulated rows that a measured rate is the true one."""
    X, y = datasets.skewed(np.random.default_rng(0), 70_000)
    return {**datasets.public_tables(), "simulated": (pd.DataFrame(X), y == 1)}


def draws(X: Any, y: Any, positives: int, count: int) -> Iterator[tuple[Any, ...]]:
    """Training rows with four negatives to a positive, and other rows of each class to test on."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        first, second = (rng.permutation(np.flatnonzero(side)) for side in (y, ~y))
        train = rng.permutation(np.r_[first[:positives], second[: 4 * positives]])
        test = np.r_[first[positives:][:10_000], second[4 * positives :][:2000]]
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def rates(method: Method, X: Any, y: Any, new: Any, truth: Any) -> tuple[float, float]:
    try:
        with warnings.catch_warnings(action="ignore"):
            alarm = method(X, y, new)
    except sm.InfeasibleError:
        return np.nan, np.nan
    return 1 - alarm[truth].mean(), alarm[~truth].mean()


def compare(methods: Mapping[str, Method], positives: int, count: int) -> None:
    data = {
        name: (X, y)
        for name, (X, y) in sources().items()
        if y.sum() > 2 * positives and (~y).sum() > 5 * positives
    }
    rows = []
    for name, method in methods.items():
        jobs = (
            delayed(rates)(method, *d) for xy in data.values() for d in draws(*xy, positives, count)
        )
        found = np.reshape(Parallel(-1)(jobs), (len(data), count, 2))
        *public, simulated = found
        cells = dict(zip(list(data)[:-1], public, strict=True))
        if len(public) > 1:
            cells["together"] = np.concatenate(public)
        cells["simulated"] = simulated
        rows.append([name, *map(outcome, cells.values())])
    title = f"{positives:,} positives, {count} draws: broken / false alarms"
    table(title, ["method", *cells], rows)


def outcome(found: Any) -> str:
    fnr, fpr = found[~np.isnan(found[:, 0])].T
    if not len(fnr):
        return "refused"
    refused = f" ({1 - len(fnr) / len(found):.0%} refused)" if len(fnr) < len(found) else ""
    return f"{(fnr > TARGET).mean():.0%} / {fpr.mean():.1%}{refused}"


def main() -> None:
    compare({"MarginClassifierCV": ours, **peers(tuned=True), **OTHERS}, 100, 50)
    # Tuning the peers too would take most of an hour more.
    for positives, count in ((30, 40), (1000, 10)):
        compare({"MarginClassifierCV": ours, **peers(tuned=False)}, positives, count)

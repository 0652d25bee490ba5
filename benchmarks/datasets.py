"""Two-class data: bundled, simulated, or from a folder of public files. 1 is the positive class."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets


def cancer() -> tuple[Any, Any]:
    X, y = datasets.load_breast_cancer(return_X_y=True)
    return X, 1 - y


def diabetes() -> tuple[Any, Any]:
    """Progression above the median: classes that overlap heavily."""
    X, progression = datasets.load_diabetes(return_X_y=True, scaled=False)
    return X, (progression > np.median(progression)).astype(int)


def digits() -> tuple[Any, Any]:
    """8 against the rest."""
    X, y = datasets.load_digits(return_X_y=True)
    return X, (y == 8).astype(int)


def wine() -> tuple[Any, Any]:
    X, y = datasets.load_wine(return_X_y=True)
    return X, (y == 1).astype(int)


def ring_norm(
    rng: np.random.Generator, positives: int = 209, negatives: int = 191
) -> tuple[Any, Any]:
    """Positives from N((1/√2, 1/√2), I), inside negatives from N(0, 4I)."""
    X = np.r_[rng.normal(0.5**0.5, 1, (positives, 2)), rng.normal(0, 2, (negatives, 2))]
    return X, np.r_[np.ones(positives, int), np.zeros(negatives, int)]


def skewed(rng: np.random.Generator, rows: int) -> tuple[Any, Any]:
    """Twenty correlated log-normal features, and 30% positives."""
    y = (rng.random(rows) < 0.3).astype(int)
    latent = rng.standard_normal((rows, 20)) + 0.5 * rng.standard_normal((rows, 1))
    return np.exp(0.5 * (latent + y[:, None] * np.linspace(-1, 1, 20))), y


def public_folder() -> Path | None:
    """The folder of public data that the variable DATA names, if any."""
    return Path(os.environ["DATA"]) if os.environ.get("DATA") else None


def public_file(name: str) -> Path | None:
    """The file of this name anywhere in that folder."""
    return next(folder.rglob(name), None) if (folder := public_folder()) else None


def public_tables() -> dict[str, tuple[Any, Any]]:
    """Those of adult, phoneme and abalone that are there, as a frame and a mask of positives."""
    import pandas as pd

    positive = {
        "adult.csv.gz": lambda income: income == ">50K",
        "phoneme.csv": lambda sound: sound == 1,
        "abalone.csv": lambda rings: rings >= 12,
    }
    tables = {}
    for name, rule in positive.items():
        if path := public_file(name):
            frame = pd.read_csv(path, header=None, skipinitialspace=True)
            tables[name.partition(".")[0]] = frame.iloc[:, :-1], rule(frame.iloc[:, -1]).to_numpy()
    return tables


def small_tables() -> dict[str, tuple[Any, Any]]:
    """The same for further public tables, most of which have under a thousand rows."""
    import pandas as pd

    # For each file: whether it has a header, its label's position, the positive label, and the
    # positions of columns that are identifiers or were recorded after the outcome.
    layouts: dict[str, tuple[bool, int, Any, list[int]]] = {
        "german.csv": (False, 20, 2, []),
        "horse-colic.csv": (False, 23, 1, [2, 22, 24, 25, 26, 27]),
        "mammography.csv": (False, 6, "'1'", []),
        "breast-cancer-wisconsin.data": (False, 10, 4, [0]),
        "pima.csv": (True, 8, 1, []),
        "heart_statlog.csv": (True, 13, 1, []),
        "ionosphere.csv": (True, 34, 1, []),
        "sonar.csv": (True, 60, 1, []),
    }
    tables = {}
    for name, (has_header, label, positive, unused) in layouts.items():
        if path := public_file(name):
            frame = pd.read_csv(path, header=0 if has_header else None, na_values="?")
            X = frame.drop(columns=frame.columns[[label, *unused]])
            tables[path.stem] = X, (frame.iloc[:, label] == positive).to_numpy()
    return tables

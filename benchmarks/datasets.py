"""Two-class data that needs no download. In each, 1 is the positive class."""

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

"""Is each promise broken no more often than its confidence allows?

Training rows are drawn with replacement from a fixed, simulated population, so a model's errors on
that population are exactly its true rates. Every draw is seeded, and nothing is timed.
"""

import sys
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.pipeline import make_pipeline

import socp_margin as sm
from benchmarks.measure import table
from socp_margin.estimators.encoder import ColumnEncoder

MAX_FNR, CONFIDENCE, DRAWS = 0.1, 0.95, 200
# A cell fails below this p-value. It is 5% shared among the cells, as all of them must pass.
SIGNIFICANCE = 0.05 / 24
# Each class of a population has so many rows, made from this many uniform numbers each.
POPULATION, UNIFORMS = 4096, 12
VISITS = 4


def continuous(u: Any, positive: bool) -> pd.DataFrame:
    """A normal, a log-normal and a useless feature."""
    z = stats.norm.ppf(u[:, :3]) + positive * np.array([1.8, 1.0, 0.0])
    return pd.DataFrame({"normal": z[:, 0], "skewed": np.exp(z[:, 1]), "noise": z[:, 2]})


def binary(u: Any, positive: bool) -> pd.DataFrame:
    """Two answers. 12% of the positives say no to the first, which is a few too many to miss."""
    chances = [0.88, 0.85] if positive else [0.15, 0.3]
    return pd.DataFrame(u[:, :2] < chances, columns=["first", "second"], dtype=float)


def categorical(u: Any, positive: bool) -> pd.DataFrame:
    """A grade, of which the lowest two hold 11% of the positives, and a useless site."""
    shares = [0.02, 0.09, 0.29, 0.6] if positive else [0.6, 0.25, 0.1, 0.05]
    grade = np.array(list("ABCD"))[np.searchsorted(np.cumsum(shares), u[:, 0])]
    return pd.DataFrame({"grade": grade, "site": np.where(u[:, 1] < 0.5, "north", "south")})


def mixed(u: Any, positive: bool) -> pd.DataFrame:
    """The grade, an answer, and a weak measurement that blurs the ties and is often missing."""
    level = np.where(u[:, 2] < 0.3, np.nan, stats.norm.ppf(u[:, 3]) + 0.2 * positive)
    answer = (u[:, 4] < (0.5 if positive else 0.4)).astype(float)
    return categorical(u, positive).assign(level=level, answer=answer)


def repeated(u: Any, positive: bool) -> pd.DataFrame:
    """Each subject's visits in turn: two scores on a short scale, which change little."""
    z = stats.norm.ppf(u[: len(u) // VISITS])
    lasting, passing = z[:, None, :2], z[:, 2 : 2 + 2 * VISITS].reshape(-1, VISITS, 2)
    scores = 0.95 * lasting + 0.3 * passing + 1.5 * positive
    return pd.DataFrame(scores.reshape(-1, 2).round(), columns=["first", "second"])


class Source(NamedTuple):
    """A population, the subjects of each class in a draw, and the ``max_fpr`` of two rates.

    Kernels take most of the time, so only one source tries them.
    """

    make: Callable[[Any, bool], pd.DataFrame]
    positives: int = 100
    negatives: int = 100
    max_fpr: float = 0.6
    visits: int = 1
    kernels: tuple[str, ...] = ("linear",)


SOURCES = {
    "continuous": Source(continuous),
    "binary": Source(binary),
    "categorical": Source(categorical, kernels=("linear", "rbf")),
    "mixed": Source(mixed),
    "very unbalanced": Source(continuous, positives=50, negatives=2000),
    "repeated subjects": Source(repeated, visits=VISITS),
}


def tuned(source: Source, **settings: Any) -> Any:
    return sm.MarginClassifierCV(kernels=source.kernels, **settings)


def certified(source: Source, **settings: Any) -> Any:
    return sm.CertifiedClassifier(make_pipeline(ColumnEncoder(), sm.MarginClassifier()), **settings)


class Promise(NamedTuple):
    """What makes an unfitted model, whether it has both rates, and its multiple of a draw's rows.

    A certificate rests on only some of its rows, and without more it would mostly refuse.
    """

    make: Callable[..., Any]
    both: bool
    multiple: int = 1


PROMISES = {
    "tuned, one rate": Promise(tuned, both=False),
    "tuned, two rates": Promise(tuned, both=True),
    "certified, one rate": Promise(certified, both=False, multiple=3),
    "certified, two rates": Promise(certified, both=True, multiple=3),
}


@cache
def population(source: Source) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The positives and the negatives. Sobol's points keep their shares close to those stated."""
    positives, negatives = (
        source.make(stats.qmc.Sobol(UNIFORMS, seed=seed).random(POPULATION), positive)
        for seed, positive in enumerate([True, False])
    )
    return positives, negatives


def draw(source: Source, seed: int, multiple: int = 1) -> tuple[pd.DataFrame, Any, Any]:
    """Training rows, their labels, and their subjects if those have several rows."""
    rng = np.random.default_rng(seed)
    sizes = multiple * source.positives, multiple * source.negatives
    parts = []
    for rows, size in zip(population(source), sizes, strict=True):
        visits = np.arange(POPULATION).reshape(-1, source.visits)
        parts.append(rows.iloc[rng.choice(visits, size).ravel()])
    subjects = np.repeat(np.arange(sum(sizes)), source.visits)
    groups = subjects if source.visits > 1 else None
    return pd.concat(parts, ignore_index=True), subjects < sizes[0], groups


def true_rates(model: Any, source: Source) -> tuple[float, float]:
    positives, negatives = population(source)
    return 1 - model.predict(positives).mean(), model.predict(negatives).mean()


def trial(source: Source, promise: Promise, seed: int) -> tuple[float, float]:
    """The true rates of a model that is fitted to one draw, or NaNs if it refuses."""
    X, y, groups = draw(source, seed, promise.multiple)
    max_fpr = source.max_fpr if promise.both else None
    model = promise.make(
        source, max_fnr=MAX_FNR, max_fpr=max_fpr, confidence=CONFIDENCE, random_state=seed
    )
    try:
        with warnings.catch_warnings(action="ignore", category=sm.MarginWarning):
            return true_rates(model.fit(X, y, groups=groups), source)
    except sm.InfeasibleError:
        return np.nan, np.nan


class Cell(NamedTuple):
    """The draws of one promise on one source. A refusal promises nothing, and so breaks nothing."""

    draws: int
    refused: int
    broken: int

    @property
    def p_value(self) -> float:
        """The chance of at least so many broken draws, if the confidence is just as stated."""
        return float(stats.binom.sf(self.broken - 1, self.draws, 1 - CONFIDENCE))

    def __str__(self) -> str:
        refused = f", {self.refused} refused" if self.refused else ""
        return f"{self.broken} (p = {self.p_value:.2f}){refused}"


def measure(source: Source, promise: Promise, draws: int, n_jobs: int | None = None) -> Cell:
    found = Parallel(n_jobs)(delayed(trial)(source, promise, seed) for seed in range(draws))
    fnr, fpr = np.transpose(found)
    broken = (fnr > MAX_FNR) | (promise.both & (fpr > source.max_fpr))
    return Cell(draws, refused=int(np.isnan(fnr).sum()), broken=int(broken.sum()))


def main() -> None:
    cells = {
        name: [measure(source, promise, DRAWS, n_jobs=-1) for promise in PROMISES.values()]
        for name, source in SOURCES.items()
    }
    rows = [[name, *own] for name, own in cells.items()]
    table(f"Draws of {DRAWS} that broke a rate", ["data", *PROMISES], rows)
    if any(cell.p_value < SIGNIFICANCE for own in cells.values() for cell in own):
        sys.exit("A promise was broken significantly more often than its confidence allows.")

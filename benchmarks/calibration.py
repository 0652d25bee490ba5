"""Is each promise broken no more often than its confidence allows?

Training rows are drawn with replacement from a fixed, simulated population, so a model's errors on
that population are exactly its true rates. Every draw is seeded, and nothing is timed.

Arguments choose the parts whose names hold them: ``python -m benchmarks.calibration certified``.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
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
# This max_fpr conflicts with MAX_FNR on every source, so it needs a grey zone.
ZONE_FPR = 0.05
# A cell fails below this p-value. It is 5% shared among the cells, as all of them must pass.
SIGNIFICANCE = 0.05 / 36
# Each class of a population has so many rows, made from this many uniform numbers each.
POPULATION, UNIFORMS = 4096, 12
VISITS = 4
# The share referred is measured on two normal classes, whose means are so many deviations apart.
REFERRED, APART, NORMAL_RATE, MOST_REFERRED = "share referred", 1.4, 0.05, 0.66
NORMAL_ROWS, NORMAL_COLUMNS, NORMAL_DRAWS = 2400, 5, 20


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
    refer: bool = False

    def max_fpr(self, source: Source) -> float | None:
        if self.refer:
            return ZONE_FPR
        return source.max_fpr if self.both else None


PROMISES = {
    "tuned, one rate": Promise(tuned, both=False),
    "tuned, two rates": Promise(tuned, both=True),
    "tuned, grey zone": Promise(tuned, both=True, refer=True),
    "certified, one rate": Promise(certified, both=False, multiple=3),
    "certified, two rates": Promise(certified, both=True, multiple=3),
    "certified, grey zone": Promise(certified, both=True, multiple=3, refer=True),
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


@cache
def distinct_rows(source: Source) -> list[tuple[pd.DataFrame, Any]]:
    """Each class's different rows, and how often they occur. Tied sources have only a few."""
    counts = (rows.value_counts(dropna=False) for rows in population(source))
    return [(each.index.to_frame(index=False), each.to_numpy()) for each in counts]


def true_rates(model: Any, source: Source) -> tuple[float, float]:
    fnr, fpr = (
        np.average(model.triage(rows) == wrong, weights=counts)
        for (rows, counts), wrong in zip(
            distinct_rows(source), ["negative", "positive"], strict=True
        )
    )
    return fnr, fpr


def trial(source: Source, promise: Promise, seed: int) -> tuple[float, float]:
    """The true rates of a model that is fitted to one draw, or NaNs if it refuses."""
    X, y, groups = draw(source, seed, promise.multiple)
    model = promise.make(
        source,
        max_fnr=MAX_FNR,
        max_fpr=promise.max_fpr(source),
        confidence=CONFIDENCE,
        refer=promise.refer,
        random_state=seed,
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
        return f"{self.broken} of {self.draws} (p = {self.p_value:.2f}){refused}"


def measure(source: Source, promise: Promise, draws: int, n_jobs: int | None = None) -> Cell:
    found = Parallel(n_jobs)(delayed(trial)(source, promise, seed) for seed in range(draws))
    fnr, fpr = np.transpose(found)
    broken = (fnr > MAX_FNR) | (fpr > (promise.max_fpr(source) or 1.0))
    return Cell(draws, refused=int(np.isnan(fnr).sum()), broken=int(broken.sum()))


def normal_classes(rows: int, seed: int) -> tuple[Any, Any]:
    """Equal classes of unit variance, whose means differ alike in every column."""
    y = np.arange(rows) % 2 == 1
    noise = np.random.default_rng(seed).normal(size=(rows, NORMAL_COLUMNS))
    return noise + y[:, None] * APART / np.sqrt(NORMAL_COLUMNS), y


def share_referred(estimator: Callable[..., Any], seed: int) -> float:
    """The share of new rows that a model with its default settings refers, after one draw."""
    model = estimator(max_fnr=NORMAL_RATE, max_fpr=NORMAL_RATE, refer=True, random_state=seed)
    model.fit(*normal_classes(NORMAL_ROWS, seed))
    new_rows, _ = normal_classes(20_000, NORMAL_DRAWS + seed)
    return float(np.mean(model.triage(new_rows) == "refer"))


def compare_shares() -> list[str]:
    """Print the shares that are referred, and give the promises that refer too many."""
    least = 1 - NORMAL_RATE - stats.norm.cdf(APART - stats.norm.isf(NORMAL_RATE))
    rows, failed = [["the true model", f"{least:.1%}", ""]], []
    for name, make in {"tuned": sm.MarginClassifierCV, "certified": sm.CertifiedClassifier}.items():
        shares = Parallel(-1)(delayed(share_referred)(make, seed) for seed in range(NORMAL_DRAWS))
        rows.append([name, f"{np.mean(shares):.1%}", f"{min(shares):.1%} to {max(shares):.1%}"])
        print(f"{REFERRED}; {name}: {np.mean(shares):.1%}", flush=True)
        if np.mean(shares) > MOST_REFERRED:
            failed.append(f"The {name} grey zone referred over {MOST_REFERRED:.0%} of the rows.")
    table(f"Rows referred, in {NORMAL_DRAWS} draws", ["model", "mean", "range"], rows)
    return failed


def check_promises(promises: Sequence[str]) -> list[str]:
    """Print each cell as it is done and then the table, and give the cells that failed."""
    rows, failed = [], []
    for name, source in SOURCES.items():
        cells = []
        for promise in promises:
            cell = measure(source, PROMISES[promise], DRAWS, n_jobs=-1)
            print(f"{name}; {promise}: {cell}", flush=True)
            cells.append(cell)
            if cell.p_value < SIGNIFICANCE:
                failed.append(f"'{promise}' was broken significantly too often on {name} data.")
        rows.append([name, *cells])
    table("Draws that broke a rate", ["data", *promises], rows)
    return failed


def parts_named(words: Sequence[str]) -> list[str]:
    """The parts whose names hold any of the words, or all of them if none is given."""
    parts = [*PROMISES, REFERRED]
    for word in words:
        if not any(word in part for part in parts):
            sys.exit(f"No part is named {word!r}. Choose from: {'; '.join(parts)}.")
    return [part for part in parts if not words or any(word in part for word in words)]


def main(words: Sequence[str] = ()) -> None:
    parts = parts_named(words)
    promises = [part for part in parts if part in PROMISES]
    failed = check_promises(promises) if promises else []
    if REFERRED in parts:
        failed += compare_shares()
    if failed:
        sys.exit("\n".join(failed))


if __name__ == "__main__":
    # The worker processes can find this module's functions only under its own name.
    from benchmarks import calibration

    calibration.main(sys.argv[1:])

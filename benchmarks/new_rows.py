"""How often does the check of new rows warn without cause, and how often does it see a real change?

Every draw is seeded and nothing is timed. The tables are those of ``benchmarks.simple``.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import socp_margin as sm
from benchmarks.measure import table
from benchmarks.simple import draws, sources

SIZES = (1, 5, 20, 200, 2000)
REPEATS = 10
CHANGED_ROWS = 20


def warns(model: Any, rows: Any) -> bool:
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(rows)
    return any(each.category is sm.MarginWarning for each in caught)


def unchanged(new: Any, truth: Any, rng: np.random.Generator) -> Iterator[Any]:
    """Batches of each size, of positives, of negatives and of both."""
    for rows in (new[truth], new[~truth], new):
        for size in SIZES:
            for _ in range(REPEATS if size < len(rows) else 0):
                yield rows.sample(size, random_state=rng)


def in_other_units(new: Any, rng: np.random.Generator) -> Iterator[Any]:
    """For each numeric column that is mostly not zero, a batch with that column times ten."""
    for name, column in new.select_dtypes("number").items():
        if (column.fillna(0) != 0).mean() > 0.5:
            batch = new.sample(CHANGED_ROWS, random_state=rng)
            batch[name] *= 10
            yield batch


def main() -> None:
    rng = np.random.default_rng(0)
    false_warnings, caught = [], []
    for X, y in sources().values():
        X, y, new, truth = next(draws(X, y, 1))
        with warnings.catch_warnings(action="ignore"):
            model = sm.MarginClassifierCV(kernels=["linear"], random_state=0).fit(X, y)
        false_warnings += [warns(model, batch) for batch in unchanged(new, truth, rng)]
        caught += [warns(model, batch) for batch in in_other_units(new, rng)]
    found = {"from the training source": false_warnings, "with one column times ten": caught}
    rows = [[name, f"{sum(each):,} of {len(each):,}"] for name, each in found.items()]
    table("The check of new rows", ["batches", "warned of"], rows)

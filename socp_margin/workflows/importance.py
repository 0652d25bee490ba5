"""Which of a table's columns a model relies on, whatever its kernel."""

from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.batches import Batches
from socp_margin.data.schema import expanded_width
from socp_margin.estimators.cv.operating_point import auc
from socp_margin.estimators.wrapped import sign_of
from socp_margin.metrics.held_out import HeldOut

_MOST_COLUMNS = 100
_FEWEST_ROWS, _MOST_ROWS = 100, 1000  # of each class
_SCORINGS, _NUMBERS = 30_000, 2**25  # the rows, and the features, to score over all the shuffles


class Importance(NamedTuple):
    """The AUC that is lost when a column is shuffled, by its name and largest first."""

    losses: dict[str, float]
    rows: int


def permutation_importance(model: Any, rows: Batches) -> Importance:
    """Shuffle each column in a sample of coded rows. A category's values move together.

    Of a very wide table, only the columns that differ most between the classes are tried.
    Columns that repeat each other share their importance.
    """
    schema = rows.schema or ()
    budget = min(_SCORINGS, _NUMBERS // expanded_width(schema)) // min(rows.width, _MOST_COLUMNS)
    size = int(np.clip(budget // 2, _FEWEST_ROWS, _MOST_ROWS))
    X, positive = rows.at_most((size, size)).whole()
    repeats, rng = int(np.clip(budget // len(X), 1, 5)), np.random.default_rng(0)

    def area(coded: Array) -> float:
        scores = sign_of(model) * model.decision_function(coded)
        return auc(HeldOut(scores[positive], scores[~positive]))

    whole, shuffled, losses = area(X), X.copy(), {}
    for j in _worth_trying(np.asarray(X), positive, [bool(column.levels) for column in schema]):
        areas = []
        for _ in range(repeats):
            shuffled[:, j] = X[rng.permutation(len(X)), j]
            areas.append(area(shuffled))
        shuffled[:, j], losses[schema[j].name] = X[:, j], whole - float(np.mean(areas))
    return Importance(dict(sorted(losses.items(), key=lambda item: -item[1])), len(X))


def _worth_trying(X: Array, positive: Mask, categories: list[bool]) -> Indices:
    """The categories first, then the numbers that rank the classes best on their own."""
    if X.shape[1] <= _MOST_COLUMNS:
        return np.arange(X.shape[1])
    apart = [abs(auc(HeldOut(values[positive], values[~positive])) - 0.5) for values in X.T]
    return np.argsort(-np.where(categories, 1.0, apart), kind="stable")[:_MOST_COLUMNS]

"""Which of a table's columns a model relies on, whatever its kernel."""

from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.batches import Batches
from socp_margin.data.schema import expanded_width
from socp_margin.estimators.cv.operating_point import auc
from socp_margin.estimators.fitted import sign_of
from socp_margin.metrics.held_out import HeldOut

# Every shuffle scores the sample again. These limits keep that quick, even with a kernel.
_MOST_COLUMNS = 100
_MOST_SHUFFLES = 5
_MOST_ROWS_SCORED = 30_000
_MOST_NUMBERS_SCORED = 2**25
# The sample has so many rows of each class, if the table does. The AUC of fewer is mostly noise.
_FEWEST_ROWS = 100
_MOST_ROWS = 1000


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
    rows_scored = min(_MOST_ROWS_SCORED, _MOST_NUMBERS_SCORED // expanded_width(schema))
    rows_per_column = rows_scored // min(rows.width, _MOST_COLUMNS)
    size = int(np.clip(rows_per_column // 2, _FEWEST_ROWS, _MOST_ROWS))
    X, positive = rows.at_most((size, size)).whole()
    shuffles = int(np.clip(rows_per_column // len(X), 1, _MOST_SHUFFLES))
    sign = sign_of(model)

    def area(coded: Array) -> float:
        scores = sign * model.decision_function(coded)
        return auc(HeldOut(scores[positive], scores[~positive]))

    baseline = area(X)
    rng = np.random.default_rng(0)
    shuffled = X.copy()
    losses = {}
    is_category = [bool(column.levels) for column in schema]
    for j in _worth_trying(np.asarray(X), positive, is_category):
        areas = []
        for _ in range(shuffles):
            shuffled[:, j] = X[rng.permutation(len(X)), j]
            areas.append(area(shuffled))
        shuffled[:, j] = X[:, j]
        losses[schema[j].name] = baseline - float(np.mean(areas))
    largest_first = sorted(losses.items(), key=lambda item: -item[1])
    return Importance(dict(largest_first), len(X))


def _worth_trying(X: Array, positive: Mask, is_category: list[bool]) -> Indices:
    """The categories first, then the numbers that rank the classes best on their own."""
    if X.shape[1] <= _MOST_COLUMNS:
        return np.arange(X.shape[1])
    separation = [abs(auc(HeldOut(values[positive], values[~positive])) - 0.5) for values in X.T]
    return np.argsort(-np.where(is_category, 1.0, separation), kind="stable")[:_MOST_COLUMNS]

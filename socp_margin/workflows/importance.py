"""Which of a table's columns a model relies on, whatever its kernel."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from socp_margin._util.types import Array, Indices, Mask, Matrix
from socp_margin.data.batches import Batches
from socp_margin.data.labels import Side
from socp_margin.data.schema import expanded_width
from socp_margin.errors import MarginError
from socp_margin.estimators.fitted import sign_of
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.metrics.held_out import HeldOut, auc

# Every shuffle scores the sample again. These limits keep that quick, even with a kernel.
_MOST_COLUMNS = 100
_MOST_SHUFFLES = 5
_MOST_ROWS_SCORED = 30_000
_MOST_NUMBERS_SCORED = 2**25
# The sample has so many rows of each class, if the table does. The AUC of fewer is mostly noise.
_FEWEST_ROWS = 100
_MOST_ROWS = 1000
_FOLDS = 5


class Importance(NamedTuple):
    """The AUC that is lost when a column is shuffled, by its name and largest first."""

    losses: dict[str, float]
    rows: int


def permutation_importance(trained: Trained, rows: Batches) -> Importance | None:
    """Shuffle each column in folds of coded rows, scored by the model refitted without them.

    On its own training rows, an overfitted model would seem to need the noise that it learnt.
    A category's values move together, and columns that repeat each other share their importance.
    Of a very wide table, only the columns that differ most between the classes are tried.
    The result is None if the rows are too few to leave any out.
    """
    schema = rows.schema or ()
    rows_scored = min(_MOST_ROWS_SCORED, _MOST_NUMBERS_SCORED // expanded_width(schema))
    rows_per_column = rows_scored // min(rows.width, _MOST_COLUMNS)
    size = int(np.clip(rows_per_column // 2, _FEWEST_ROWS, _MOST_ROWS))
    sample, positive = rows.at_most((size, size)).whole()
    shuffles = int(np.clip(rows_per_column // len(sample), 1, _MOST_SHUFFLES))
    is_category = [bool(column.levels) for column in schema]
    columns = _worth_trying(np.asarray(sample), positive, is_category).tolist()

    rng = np.random.default_rng(0)
    by_fold, heights = [], []
    for training, held in _splits(rows, size):
        if (model := _refitted(trained, training)) is not None:
            by_fold.append(_losses(model, *held.whole(), columns, shuffles, rng))
            heights.append(held.shape[0])
    if not by_fold:
        return None
    losses = np.average(by_fold, axis=0, weights=heights)
    largest_first = np.argsort(-losses, kind="stable")
    by_name = {schema[columns[k]].name: float(losses[k]) for k in largest_first}
    return Importance(by_name, sum(heights))


def _splits(rows: Batches, size: int) -> Iterator[tuple[Batches, Batches]]:
    """Rows to train on and rows to score, for as many folds as give ``size`` rows of each class."""
    folds = min(_FOLDS, *rows.counts)
    if folds < 2:
        return
    needed = min(folds, math.ceil(folds * size / min(rows.counts)))
    share = size // needed
    for k in range(needed):
        training = rows.without_fold(k, folds)
        positives, negatives = (rows.counts[side] - training.counts[side] for side in Side)
        if positives and negatives and all(training.counts):
            held = _fold(rows, k, folds, (positives, negatives))
            yield training, held.at_most((share, share))


def _fold(rows: Batches, k: int, folds: int, counts: tuple[int, int]) -> Batches:
    def read() -> Iterator[tuple[Matrix, Mask]]:
        for X, positive, fold in rows.folds(folds):
            if (chosen := fold == k).any():
                yield X[chosen], positive[chosen]

    return replace(rows, read=read, counts=counts, groups=None, subgroups=None)


def _refitted(trained: Trained, rows: Batches) -> Any:
    """A model with the same settings, from these rows alone, or None if they give none."""
    pooled = replace(rows, subgroups=None)
    # Fewer rows may rule out the rates. A classifier with open rates ranks much alike.
    with_open_rates = clone(trained.classifier).set_params(max_fnr=None, max_fpr=None)
    attempts = [
        (trained.classifier, rows if hasattr(trained.classifier, "binding_") else pooled),
        (with_open_rates, pooled),
    ]
    for classifier, training in attempts:
        try:
            # Only the final model's warnings concern the user.
            with warnings.catch_warnings(action="ignore"):
                return Trainer(trained.encoder, classifier).train(training).model
        except MarginError:
            continue
    return None


def _losses(
    model: Any, X: Array, positive: Mask, columns: Sequence[int], shuffles: int, rng: Any
) -> list[float]:
    """The AUC that these rows lose when each of the columns is shuffled."""
    sign = sign_of(model)

    def area(coded: Array) -> float:
        # A shuffled fold is no news about the user's data.
        with warnings.catch_warnings(action="ignore"):
            scores = sign * model.decision_function(coded)
        return auc(HeldOut(scores[positive], scores[~positive]))

    baseline = area(X)
    shuffled = X.copy()
    losses = []
    for j in columns:
        areas = []
        for _ in range(shuffles):
            shuffled[:, j] = X[rng.permutation(len(X)), j]
            areas.append(area(shuffled))
        shuffled[:, j] = X[:, j]
        losses.append(baseline - float(np.mean(areas)))
    return losses


def _worth_trying(X: Array, positive: Mask, is_category: list[bool]) -> Indices:
    """The categories first, then the numbers that rank the classes best on their own."""
    if X.shape[1] <= _MOST_COLUMNS:
        return np.arange(X.shape[1])
    separation = [abs(auc(HeldOut(values[positive], values[~positive])) - 0.5) for values in X.T]
    return np.argsort(-np.where(is_category, 1.0, separation), kind="stable")[:_MOST_COLUMNS]

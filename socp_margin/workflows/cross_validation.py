"""Count a classifier's errors on folds that it was not trained on."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from socp_margin._util.progress import Advance, part_of
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.batches import Batches
from socp_margin.data.labels import Side
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.estimators.fitted import sign_of
from socp_margin.estimators.margin import MarginConvergenceWarning
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.metrics.counts import ErrorCounter, ErrorCounts
from socp_margin.metrics.held_out import SAMPLED, HeldOut
from socp_margin.moments.summary import Summary, combine

# This many folds' models are kept in memory together, so that one pass over the rows scores them.
_MODELS_AT_ONCE = 10


@dataclass(frozen=True)
class CrossValidation:
    """The errors on held-out folds, in all the rows and in any ``subgroups``.

    ``failed`` says, for each fold that gave no classifier, why it gave none. Folds count from 1.
    """

    folds: int
    counts: ErrorCounts
    failed: dict[int, str] = field(default_factory=dict)
    subgroups: dict[Any, ErrorCounts] = field(default_factory=dict)


def cross_validate(
    trainer: Trainer, rows: Batches, folds: int, summaries: list[Summary] | None, advance: Advance
) -> tuple[CrossValidation, HeldOut | None]:
    """Repeat the whole fit without each fold. ``summaries`` are the folds' moments, if known.

    It gives the errors, and a sample of the scores, in which the class means lie 1 apart.
    """
    failed: dict[int, str] = {}
    scored = _ScoredFolds(rows, folds)
    for start in range(0, folds, _MODELS_AT_ONCE):
        models: dict[int, Trained] = {}
        for k in range(start, min(start + _MODELS_AT_ONCE, folds)):
            advance(k / folds)
            training = rows.without_fold(k, folds)
            if not all(training.counts):
                failed[k + 1] = "all of a class"
                continue
            summary = combine(*summaries[:k], *summaries[k + 1 :]) if summaries else None
            try:
                models[k] = _train_fold(trainer, training, summary, part_of(advance, k, folds))
            except InfeasibleError:
                failed[k + 1] = "infeasible"
            except SolverError:
                failed[k + 1] = "not solved"
        if models:
            scored.add(models)

    by_subgroup = scored.counter.by_subgroup(rows.subgroups.names) if rows.subgroups else {}
    counts = scored.counter.total
    held = scored.sample() if counts.n_positive and counts.n_negative else None
    return CrossValidation(folds, counts, failed, by_subgroup), held


def _train_fold(
    trainer: Trainer, rows: Batches, summary: Summary | None, advance: Advance
) -> Trained:
    with warnings.catch_warnings():
        # The budget of the search for columns is part of the fit that is being measured.
        if trainer.classifier.max_features is not None:
            warnings.simplefilter("ignore", MarginConvergenceWarning)
        return trainer.train(rows, summary, advance)


class _ScoredFolds:
    """The errors of the folds that have been scored so far, and a sample of their scores."""

    def __init__(self, rows: Batches, folds: int) -> None:
        self.rows = rows
        self.folds = folds
        self.counter = ErrorCounter()
        self._sampled: dict[Side, list[Array]] = {side: [] for side in Side}

    def add(self, models: dict[int, Trained]) -> None:
        """Score each of these folds with the model that was trained without it, in one pass."""
        next_subgroups = self.rows.batch_subgroups()
        for X, positive, fold in self.rows.folds(self.folds):
            subgroups = next_subgroups(len(positive))
            for k, trained in models.items():
                held = np.flatnonzero(fold == k)
                if not len(held):
                    continue
                features = X[held] if self.rows.schema is None else X.take(held, 0)
                codes = None if subgroups is None else subgroups.codes[held]
                self._score(trained, features, positive[held], codes)

    def sample(self) -> HeldOut:
        return HeldOut(*(np.concatenate(self._sampled[side]) for side in Side))

    def _score(self, trained: Trained, X: Any, positive: Mask, subgroups: Indices | None) -> None:
        model = trained.model
        scores, sign = model.decision_function(X), sign_of(model)
        self.counter.add(positive, (scores > 0) == (sign > 0), subgroups)
        positive_mean, negative_mean = trained.mean_scores
        scale = sign / (positive_mean - negative_mean)
        for side, in_class in zip(Side, (positive, ~positive), strict=True):
            step = math.ceil(self.rows.counts[side] / SAMPLED)
            self._sampled[side].append(scores[in_class][::step] * scale)

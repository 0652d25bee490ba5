"""Count a classifier's errors on folds that it was not trained on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.types import Array, Mask
from socp_margin.data.batches import Batches
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.estimators.training import Trainer
from socp_margin.estimators.wrapped import sign_of
from socp_margin.metrics.counts import Tally
from socp_margin.metrics.held_out import SAMPLED, HeldOut
from socp_margin.moments.summary import Summary, combine

_MODELS_AT_ONCE = 10  # that are kept, to be scored in one pass over the rows


@dataclass
class CrossValidation:
    """The errors on held-out folds, and why each fold that gave no classifier gave none.

    ``subgroups`` has the same four counts for each subgroup, if there are any.
    """

    folds: int
    n_positive: int = 0
    n_negative: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    failed: dict[int, str] = field(default_factory=dict)
    subgroups: dict[Any, list[int]] = field(default_factory=dict)

    @property
    def rates(self) -> tuple[float, float] | None:
        if not (self.n_positive and self.n_negative):
            return None
        return self.false_negatives / self.n_positive, self.false_positives / self.n_negative

    def add(self, positive: Mask, alarm: Mask) -> None:
        """Count some held-out rows, given which are positive and which were called so."""
        self.n_positive += int(positive.sum())
        self.n_negative += int((~positive).sum())
        self.false_negatives += int((positive & ~alarm).sum())
        self.false_positives += int((~positive & alarm).sum())


def cross_validate(
    trainer: Trainer, rows: Batches, folds: int, summaries: list[Summary] | None, advance: Advance
) -> tuple[CrossValidation, HeldOut | None]:
    """Repeat the whole fit without each fold. ``summaries`` are the folds' moments, if known.

    It gives the errors, and a sample of the scores, in which the class means lie 1 apart.
    """
    result, steps = CrossValidation(folds), [-(-count // SAMPLED) for count in rows.counts]
    kept: tuple[list[Array], list[Array]] = [], []
    tally = Tally()
    for start in range(0, folds, _MODELS_AT_ONCE):
        models = {}
        for k in range(start, min(start + _MODELS_AT_ONCE, folds)):
            advance(k / folds)
            if not all((training := rows.without_fold(k, folds)).counts):
                result.failed[k + 1] = "all of a class"
                continue
            others = summaries and combine(*summaries[:k], *summaries[k + 1 :])
            try:
                models[k] = trainer.train(training, others or None)
            except (InfeasibleError, SolverError) as error:
                infeasible = isinstance(error, InfeasibleError)
                result.failed[k + 1] = "infeasible" if infeasible else "not solved"
        following = rows.batch_subgroups()
        for X, positive, fold in rows.folds(folds) if models else ():
            parts = following(len(positive))
            for k, trained in models.items():
                if len(held := np.flatnonzero(fold == k)):
                    model, (high, low) = trained.model, trained.mean_scores
                    scores = model.decision_function(
                        X[held] if rows.schema is None else X.take(held, 0)
                    )
                    sides = positive[held]
                    result.add(sides, alarm := (scores > 0) == (sign_of(model) > 0))
                    if parts is not None:
                        tally.add(sides, alarm, parts.codes[held])
                    for found, own, step in zip(kept, (sides, ~sides), steps, strict=True):
                        found.append(scores[own][::step] * (sign_of(model) / (high - low)))
    if rows.subgroups is not None:
        result.subgroups = tally.named(rows.subgroups.names)
    return result, HeldOut(*map(np.concatenate, kept)) if result.rates else None

"""Count a classifier's errors on folds that it was not trained on."""

from dataclasses import dataclass, field

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.types import Mask
from socp_margin.data.batches import Batches
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.learn.parts import sign_of
from socp_margin.learn.training import Trainer
from socp_margin.moments.summary import Summary, combine

_MODELS_AT_ONCE = 10  # that are kept, to be scored in one pass over the rows


@dataclass
class CrossValidation:
    """The errors on held-out folds, and why each fold that gave no classifier gave none."""

    folds: int
    n_positive: int = 0
    n_negative: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    failed: dict[int, str] = field(default_factory=dict)

    @property
    def rates(self) -> tuple[float, float] | None:
        if not self.n_positive:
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
) -> CrossValidation:
    """Repeat the whole fit without each fold. ``summaries`` are the folds' moments, if known."""
    result = CrossValidation(folds)
    for start in range(0, folds, _MODELS_AT_ONCE):
        models = {}
        for k in range(start, min(start + _MODELS_AT_ONCE, folds)):
            advance(k / folds)
            others = summaries and combine(*summaries[:k], *summaries[k + 1 :])
            try:
                models[k] = trainer.train(rows.fold(k, folds)[1], others or None).model
            except (InfeasibleError, SolverError) as error:
                infeasible = isinstance(error, InfeasibleError)
                result.failed[k + 1] = "infeasible" if infeasible else "not solved"
        for X, positive, fold in rows.folds(folds) if models else ():
            for k, model in models.items():
                if len(held := np.flatnonzero(fold == k)):
                    scores = model.decision_function(X.take(held, 0))
                    result.add(positive[held], scores > 0 if sign_of(model) > 0 else scores <= 0)
    return result

"""Choose a candidate by cross-validation, refit it on all the rows, and set its threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from socp_margin._util.memory import require_memory
from socp_margin._util.progress import Progress
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.batches import Batches
from socp_margin.data.schema import expanded_width
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.estimators.cv import operating_point
from socp_margin.estimators.cv.candidates import MANY_ROWS, Candidate, Search, Split, candidates
from socp_margin.estimators.cv.folds import own_splits, sample, usable
from socp_margin.estimators.cv.operating_point import ClassScores
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.thresholds import Targets
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.estimators.wrapped import sign_of
from socp_margin.metrics.held_out import HeldOut
from socp_margin.metrics.repeats import repeats_warning
from socp_margin.notes import Note

# The most rows of each class that choose the candidate, and that set the threshold.
_TO_CHOOSE, _TO_SET = 3000, 100_000
_MOST_NUMBERS = 2**25  # in the expanded rows of one class
_LANDMARKS, _LANDMARKS_FOR_MANY_ROWS = 200, 400
_REPEATS = 3  # of the chosen candidate's cross-validation, where rows are few


class Tuning(NamedTuple):
    """A refitted classifier, its threshold, and the search that chose both.

    ``held`` has its out-of-fold scores, less the threshold. ``notes`` say what was left out, and
    warn if the search ``found_repeats``: rows that stood on both sides of a split.
    """

    trained: Trained
    threshold: float
    best: Candidate
    results: dict[str, Any]
    held: HeldOut
    notes: list[Note]
    found_repeats: bool


@dataclass(frozen=True)
class Tuner:
    """The settings of a search. ``folds`` counts only where no splits are given."""

    targets: Targets
    folds: int
    kernels: Sequence[str]
    rng: Any
    n_jobs: int | None
    progress: Progress

    def tune(self, rows: Batches, given: list[Split] | None = None) -> Tuning:
        """Search on these rows, in folds of its own or in the ``given`` splits."""
        operating_point.require_rows(rows.counts, self.targets)
        pool = rows if given else rows.at_most(self._sizes(rows, _TO_SET))
        X, positive = pool.whole()
        subjects = np.arange(len(positive)) if pool.groups is None else pool.groups
        search, total = Search(X, positive, rows.schema, self.n_jobs), rows.shape[0]
        notes: list[Note] = []

        def splits(limit: int) -> list[Split]:
            kept = sample(positive, self._sizes(rows, limit), self.rng)
            return usable(
                given or own_splits(self.folds, positive, subjects, self.rng), positive, kept
            )

        tried = candidates(self._kernels(rows, notes), search, total)
        with self.progress("Comparing candidates") as advance:
            first = splits(_TO_CHOOSE)
            scores = search.scores(tried, first, _LANDMARKS, advance)
        results = self._rank(tried, scores, positive, tested := _tested(first))
        ranked = [tried[k] for k in np.argsort(results["rank_test_score"], kind="stable")]

        # Fresh folds keep the luck that helped a candidate to win out of its threshold.
        landmarks = _LANDMARKS_FOR_MANY_ROWS if total > MANY_ROWS else _LANDMARKS
        repeats = 1 if given or total > MANY_ROWS else _REPEATS
        with self.progress("Setting the threshold") as advance:
            second = [split for _ in range(repeats) for split in splits(_TO_SET)]
            for best in ranked:
                if not np.isnan(
                    values := search.scores([best], second, landmarks, advance)[0]
                ).any():
                    break
            else:
                raise _no_candidate()
        chosen_on, tested = len(np.unique(tested)), _tested(second)
        if chosen_on < (set_on := len(np.unique(tested))):
            notes.append(Note(f"Compared the candidates on a sample of {chosen_on:,} rows."))
        if set_on < total:
            notes.append(Note(f"Set the threshold on {set_on:,} of the {total:,} rows."))
        sides = [
            ClassScores(values[own], tested[own], subjects[tested[own]])
            for own in (positive[tested], ~positive[tested])
        ]
        cut = operating_point.threshold(sides[0], sides[1], self.targets)
        held = HeldOut(*(side.once() - cut for side in sides))

        with self.progress("Fitting") as advance:
            advance(0.0)
            trained = _refit(best, landmarks, rows)
        high, low = trained.mean_scores
        threshold = sign_of(trained.classifier) * ((high + low) / 2 + cut * (high - low))
        if warning := repeats_warning(X, *second[0]):
            notes.append(Note(warning, is_warning=True))
        return Tuning(trained, threshold, best, results, held, notes, found_repeats=bool(warning))

    def _sizes(self, rows: Batches, limit: int) -> tuple[int, int]:
        """The most rows of each class to use. A tight rate needs more, and a wide table fewer."""
        if rows.schema is not None:
            limit = min(limit, max(_MOST_NUMBERS // max(expanded_width(rows.schema), 1), 1000))
        first, second = (max(limit, 10 * needed) for needed in self.targets.rows_needed())
        return first, second

    def _kernels(self, rows: Batches, notes: list[Note]) -> Sequence[str]:
        """The kernels whose final fit, which holds every row, has room."""
        if rows.schema is None:
            if "linear" not in self.kernels:
                raise InputError("Wide sparse rows take only the linear kernel. Add it to kernels.")
            return ["linear"]
        try:
            numbers = 4 * rows.shape[0] * expanded_width(rows.schema)
            require_memory(numbers, "A kernel on all the rows", "Use the linear kernel.")
        except InputError:
            if "linear" not in self.kernels:
                raise
            notes.append(Note("Tried no kernel, as the rows do not fit in memory."))
            return ["linear"]
        return self.kernels

    def _rank(
        self, tried: list[Candidate], scores: Array, positive: Mask, tested: Indices
    ) -> dict[str, Any]:
        losses, areas = np.full((2, len(tried)), np.nan)
        for k in np.flatnonzero(~np.isnan(scores).any(axis=1)):
            held = HeldOut(scores[k, positive[tested]], scores[k, ~positive[tested]])
            losses[k], areas[k] = (
                operating_point.loss(held, self.targets),
                operating_point.auc(held),
            )
        if np.isnan(losses).all():
            raise _no_candidate()
        merit = np.nan_to_num(losses - 1e-6 * areas, nan=2.0)
        return {
            "params": [candidate._asdict() for candidate in tried],
            "mean_test_score": 1 - losses,
            "rank_test_score": rankdata(merit, "ordinal").astype(int),
            "roc_auc": areas,
            "n_rows": np.full(len(tried), len(np.unique(tested))),
        }


def _refit(best: Candidate, landmarks: int, rows: Batches) -> Trained:
    classifier = best.classifier(landmarks, rows.labels.tolist()[0])
    return Trainer(ColumnEncoder(best.scale), classifier, best.relative_gamma).train(rows)


def _tested(splits: list[Split]) -> Indices:
    return np.concatenate([split.test for split in splits])


def _no_candidate() -> InfeasibleError:
    return InfeasibleError(
        "No candidate could tell the classes apart in every fold: the columns look the same in "
        "both. Check the labels, and add columns that differ between the classes."
    )

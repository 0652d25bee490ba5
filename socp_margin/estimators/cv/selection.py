"""Choose a candidate by cross-validation, refit it on all the rows, and set its threshold."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.memory import require_memory
from socp_margin._util.progress import Advance, Progress
from socp_margin._util.types import Array
from socp_margin.data.batches import Batches
from socp_margin.data.labels import Side
from socp_margin.data.schema import expanded_width
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.estimators.cv import operating_point
from socp_margin.estimators.cv.candidates import (
    MANY_ROWS,
    Candidate,
    CrossValidator,
    Split,
    candidates,
    rescaled,
)
from socp_margin.estimators.cv.folds import own_splits, sample, tested_rows, usable
from socp_margin.estimators.cv.limits import Limits, feature_signs
from socp_margin.estimators.cv.operating_point import ClassScores
from socp_margin.estimators.cv.ranking import PassedOver, Ranking, rank, ranking_loss
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.fitted import sign_of
from socp_margin.estimators.thresholds import Targets
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.metrics.held_out import HeldOut
from socp_margin.metrics.repeats import repeats_warning
from socp_margin.notes import Message, Note, Setting

# The most rows of each class that choose the candidate, and that set the threshold. Every candidate
# is fitted to the first sample and only the winner to the second, which can so be far larger.
_ROWS_TO_CHOOSE = 3000
_ROWS_FOR_THRESHOLD = 100_000
# A wide table gives fewer, so that one class's expanded rows hold at most this many numbers
# (256 MB), but never under this many rows.
_MOST_NUMBERS = 2**25
_FEWEST_ROWS = 1000
# A tight rate gets this multiple of the fewest rows that could show it, whatever those limits.
_NEEDED_MULTIPLE = 10
# Few landmarks keep the search quick. The final fit to many rows can make use of more.
_LANDMARKS = 200
_LANDMARKS_FOR_MANY_ROWS = 400
# With few rows the threshold depends on how the folds fell, so they are drawn this many times.
_REPEATS = 3
# A kernel's final fit holds about this many copies of the expanded rows.
_COPIES_FOR_A_KERNEL = 4


class Tuning(NamedTuple):
    """A refitted classifier, its thresholds, and the search that chose them.

    The first of the ``thresholds`` keeps the miss rate, and the other differs only in a grey zone.
    ``held`` has its out-of-fold scores, less the first. ``notes`` say what was left out, and
    warn if the search ``found_repeats``: rows that stood on both sides of a split. ``passed_over``
    is the kernel that scored best, if a linear candidate was chosen for being within noise of it.
    """

    trained: Trained
    thresholds: tuple[float, float]
    best: Candidate
    results: dict[str, Any]
    held: HeldOut
    notes: list[Note]
    found_repeats: bool
    passed_over: PassedOver | None


class _Fit(NamedTuple):
    """One candidate, taken as far as its thresholds."""

    candidate: Candidate
    trained: Trained
    thresholds: tuple[float, float]
    held: HeldOut


@dataclass(frozen=True)
class Tuner:
    """The settings of a search. ``folds`` counts only where no splits are given."""

    targets: Targets
    folds: int
    kernels: Sequence[str]
    scales: Sequence[str]
    max_features: int | None
    signs: Any
    rng: Any
    n_jobs: int | None
    progress: Progress

    def tune(self, rows: Batches, given: list[Split] | None = None) -> Tuning:
        """Search on these rows, in folds of its own or in the ``given`` splits."""
        limits = Limits(self.max_features, feature_signs(self.signs, rows.schema))
        operating_point.require_rows(rows.counts, self.targets)
        pool = rows if given else rows.at_most(self._sizes(rows, _ROWS_FOR_THRESHOLD))
        X, positive = pool.whole()
        subjects = np.arange(len(positive)) if pool.groups is None else pool.groups
        validator = CrossValidator(X, positive, rows.schema, limits, self.n_jobs)
        total = rows.shape[0]
        prevalence = rows.counts[Side.POSITIVE] / total
        notes: list[Note] = []

        def draw_splits(limit: int) -> list[Split]:
            kept = sample(positive, self._sizes(rows, limit), self.rng)
            splits = given or own_splits(self.folds, positive, subjects, self.rng)
            return usable(splits, positive, kept)

        tried = candidates(self._kernels(rows, limits, notes), self.scales, validator, total)
        with self.progress("Comparing candidates") as advance:
            choice_splits = draw_splits(_ROWS_TO_CHOOSE)
            scores = validator.scores(tried, choice_splits, _LANDMARKS, advance)
        if np.isnan(scores).any(axis=1).all():
            raise _no_candidate(limits)
        compared = tested_rows(choice_splits)
        loss = partial(ranking_loss, targets=self.targets, prevalence=prevalence)
        ranking = rank(tried, scores, positive[compared], subjects[compared], loss)

        # Fresh folds keep the luck that helped a candidate to win out of its threshold.
        landmarks = _LANDMARKS_FOR_MANY_ROWS if total > MANY_ROWS else _LANDMARKS
        repeats = 1 if given or total > MANY_ROWS else _REPEATS
        splits = [split for _ in range(repeats) for split in draw_splits(_ROWS_FOR_THRESHOLD)]
        tested = tested_rows(splits)
        notes += _sampling_notes(len(np.unique(compared)), len(np.unique(tested)), total)

        def fit(preferred: list[Candidate]) -> _Fit:
            with self.progress("Setting the threshold") as advance:
                best, scores = _first_that_fits(preferred, validator, splits, landmarks, advance)
            with self.progress("Fitting") as advance:
                advance(0.0)
                trained = _refit(best, landmarks, limits, rows, advance)
                refitted = _on_folds_scale(pool, trained)[tested]
            positives, negatives = (
                ClassScores(scores[own], refitted[own], tested[own], subjects[tested[own]])
                for own in (positive[tested], ~positive[tested])
            )
            low, high = operating_point.thresholds(positives, negatives, self.targets, prevalence)
            held = HeldOut(positives.once() - low, negatives.once() - low, width=high - low)
            thresholds = _on_own_scale(low, trained), _on_own_scale(high, trained)
            return _Fit(best, trained, thresholds, held)

        chosen = _simplest_that_serves(ranking, fit)
        ranking = ranking.led_by(chosen.candidate)
        if warning := repeats_warning(X, splits[0].train, splits[0].test):
            notes.append(Note(warning, is_warning=True))
        return Tuning(
            trained=chosen.trained,
            thresholds=chosen.thresholds,
            best=chosen.candidate,
            results=ranking.results(len(np.unique(compared))),
            held=chosen.held,
            notes=notes,
            found_repeats=bool(warning),
            passed_over=ranking.passed_over,
        )

    def _sizes(self, rows: Batches, limit: int) -> tuple[int, int]:
        """The most rows of each class to use. A tight rate needs more, and a wide table fewer."""
        if rows.schema is not None:
            fit_in_memory = _MOST_NUMBERS // max(expanded_width(rows.schema), 1)
            limit = min(limit, max(fit_in_memory, _FEWEST_ROWS))
        positives, negatives = self.targets.rows_needed()
        return max(limit, _NEEDED_MULTIPLE * positives), max(limit, _NEEDED_MULTIPLE * negatives)

    def _kernels(self, rows: Batches, limits: Limits, notes: list[Note]) -> Sequence[str]:
        """The kernels that can keep the limits, and whose final fit to every row has room."""
        if limits.given:
            if "linear" not in self.kernels:
                raise InputError(
                    Message(
                        "{name} is about the weight of each column, and with a kernel no column "
                        "has one. Let the linear kernel be tried, or leave {name} out.",
                        name=Setting(limits.given[0]),
                    )
                )
            return ["linear"]
        if rows.schema is None:
            if "linear" not in self.kernels:
                raise InputError("Wide sparse rows take only the linear kernel. Add it to kernels.")
            return ["linear"]
        try:
            numbers = _COPIES_FOR_A_KERNEL * rows.shape[0] * expanded_width(rows.schema)
            require_memory(numbers, "A kernel on all the rows", "Use the linear kernel.")
        except InputError:
            if "linear" not in self.kernels:
                raise
            notes.append(Note("Tried no kernel, as the rows do not fit in memory."))
            return ["linear"]
        return self.kernels


def _simplest_that_serves(ranking: Ranking, fit: Callable[[list[Candidate]], _Fit]) -> _Fit:
    """The preferred candidate's fit, unless only a kernel that it displaced meets both rates.

    A model is not as good as another if it costs the user a refusal or a grey zone.
    """

    def kernel_with_one_threshold() -> _Fit | None:
        if ranking.passed_over is not None:
            with suppress(InfeasibleError):
                kernel = fit([ranking.passed_over.candidate])
                return None if kernel.held.width else kernel
        return None

    try:
        preferred = fit(ranking.preferred)
    except InfeasibleError:
        if kernel := kernel_with_one_threshold():
            return kernel
        raise
    if preferred.held.width and (kernel := kernel_with_one_threshold()):
        return kernel
    return preferred


def _refit(
    best: Candidate, landmarks: int, limits: Limits, rows: Batches, advance: Advance
) -> Trained:
    classifier = best.classifier(landmarks, rows.labels.tolist()[Side.POSITIVE], limits)
    trainer = Trainer(ColumnEncoder(best.scale), classifier, best.relative_gamma)
    return trainer.train(rows, advance=advance)


def _first_that_fits(
    ranked: list[Candidate],
    validator: CrossValidator,
    splits: list[Split],
    landmarks: int,
    advance: Advance,
) -> tuple[Candidate, Array]:
    """The best candidate that can be fitted on every split, and its scores."""
    for candidate in ranked:
        (scores,) = validator.scores([candidate], splits, landmarks, advance)
        if not np.isnan(scores).any():
            return candidate, scores
    raise _no_candidate(validator.limits)


def _on_folds_scale(rows: Batches, trained: Trained) -> Array:
    """A model's scores for these rows, on the scale that puts its classes' means at ±0.5."""
    scores = np.concatenate([trained.model.decision_function(X) for X, _ in rows.read()])
    return rescaled(sign_of(trained.classifier) * scores, *trained.mean_scores)


def _on_own_scale(threshold: float, trained: Trained) -> float:
    """Move a threshold from the folds' scale, with the class means at ±0.5, to a model's own."""
    high, low = trained.mean_scores
    return sign_of(trained.classifier) * ((high + low) / 2 + threshold * (high - low))


def _sampling_notes(compared: int, tested: int, total: int) -> list[Note]:
    notes = []
    if compared < tested:
        notes.append(Note(f"Compared the candidates on a sample of {compared:,} rows."))
    if tested < total:
        notes.append(Note(f"Set the threshold on {tested:,} of the {total:,} rows."))
    return notes


def _no_candidate(limits: Limits) -> InfeasibleError:
    if limits.signs is not None:
        return InfeasibleError(
            "No candidate with these signs could tell the classes apart in every fold. Check that "
            "each sign points towards the positive class, or leave more columns free."
        )
    return InfeasibleError(
        "No candidate could tell the classes apart in every fold: the columns look the same in "
        "both. Check the labels, and add columns that differ between the classes."
    )

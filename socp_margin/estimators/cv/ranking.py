"""Rank the candidates by their out-of-fold scores, with a preference for a linear one.

A linear model can be read, applied by hand and put into a user's program. So a kernel comes first
only if it leads the best linear candidate by more than one standard error.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from socp_margin._util.types import Array, Indices, Mask
from socp_margin.estimators.cv.candidates import Candidate
from socp_margin.estimators.cv.operating_point import balanced_errors
from socp_margin.estimators.thresholds import Targets
from socp_margin.metrics.held_out import HeldOut, auc

Loss: TypeAlias = Callable[[HeldOut], float]

# Candidates are ranked over rates up to this multiple of the stated one. The few rows at the stated
# rate alone would pick a lucky candidate, and then flatter its threshold.
_RATE_MULTIPLE = 4.0
# A grey zone is judged at these multiples of both rates, for the same reason. They centre on 1,
# so that the mean is near the share that the stated rates refer.
_ZONE_MULTIPLES = np.linspace(0.05, 1.95, 20)
# The area under the ROC curve has so little weight that it only breaks ties of the loss.
_AUC_WEIGHT = 1e-6
# So many resamples give a standard error to about a tenth of itself.
_RESAMPLES = 50


class PassedOver(NamedTuple):
    """A kernel that scored best, its lead over the linear choice, and the lead's standard error."""

    candidate: Candidate
    gain: float
    noise: float


class Ranking(NamedTuple):
    """The candidates, the loss and the ROC area of each, and their places in order of preference.

    A candidate that failed in a fold has NaN for both, and comes last.
    """

    tried: Sequence[Candidate]
    losses: Array
    areas: Array
    order: list[int]
    passed_over: PassedOver | None

    @property
    def preferred(self) -> list[Candidate]:
        return [self.tried[k] for k in self.order]

    def led_by(self, chosen: Candidate) -> "Ranking":
        """The ranking once the candidates ahead of this one have been ruled out."""
        first = self.tried.index(chosen)
        if first == self.order[0]:
            return self
        return self._replace(order=_moved_first(first, self.order), passed_over=None)

    def results(self, rows: int) -> dict[str, Any]:
        """The table that becomes ``cv_results_``, for a comparison on so many rows."""
        return {
            "params": [candidate._asdict() for candidate in self.tried],
            "mean_test_score": 1 - self.losses,
            "rank_test_score": np.argsort(self.order) + 1,
            "roc_auc": self.areas,
            "n_rows": np.full(len(self.tried), rows),
        }


def rank(
    tried: Sequence[Candidate], scores: Array, positive: Mask, subjects: Indices, loss: Loss
) -> Ranking:
    """Rank by a row of scores for each candidate, given the class and the subject of each score."""
    losses, areas = np.full((2, len(tried)), np.nan)
    fitted = np.flatnonzero(~np.isnan(scores).any(axis=1))
    for k in fitted:
        held = HeldOut(scores[k, positive], scores[k, ~positive])
        losses[k] = loss(held)
        areas[k] = auc(held)
    order = np.argsort(losses - _AUC_WEIGHT * areas, kind="stable").tolist()

    best = order[0]
    linear = next((k for k in order if k in fitted and tried[k].kernel == "linear"), best)
    passed_over = None
    if linear != best:
        gain = float(losses[linear] - losses[best])
        noise = _standard_error(scores[[linear, best]], positive, subjects, loss)
        if gain <= noise:
            passed_over = PassedOver(tried[best], gain, noise)
            order = _moved_first(linear, order)
    return Ranking(tried, losses, areas, order, passed_over)


def ranking_loss(held: HeldOut, targets: Targets, prevalence: float = 0.5) -> float:
    """What a candidate is ranked by: the other error near the stated rate, or else both errors.

    With ``refer`` it is the share referred, of rows that are positive with this ``prevalence``.
    """
    if targets.refer:
        return _mean_referred(held, targets, prevalence)
    if targets.max_fnr is not None:
        rate, rated, others = targets.max_fnr, held.positives, held.negatives
    elif targets.max_fpr is not None:
        rate, rated, others = targets.max_fpr, -held.negatives, -held.positives
    else:
        _, errors = balanced_errors(held)
        return float(errors.min())
    edges = np.sort(rated)[: math.ceil(_RATE_MULTIPLE * rate * len(rated))]
    others_below = np.searchsorted(np.sort(others), edges)
    return float(1 - others_below.mean() / len(others))


def _mean_referred(held: HeldOut, targets: Targets, prevalence: float) -> float:
    """The share of rows between the two classes' quantiles, over rates near the stated ones."""
    positives, negatives = np.sort(held.positives), np.sort(held.negatives)

    def edges(worst_first: Array, rate: float | None) -> Array:
        assert rate is not None
        ranks = (_ZONE_MULTIPLES * rate * len(worst_first)).astype(int)
        return worst_first.take(ranks, mode="clip")

    # Rows that tie with an edge cannot be decided without it, so they are referred.
    lower, upper = edges(positives, targets.max_fnr), edges(negatives[::-1], targets.max_fpr)
    shares = [
        np.maximum(own.searchsorted(upper, "right") - own.searchsorted(lower), 0).mean() / len(own)
        for own in (positives, negatives)
    ]
    return float(np.average(shares, weights=[prevalence, 1 - prevalence]))


def _moved_first(first: int, order: list[int]) -> list[int]:
    return [first, *(k for k in order if k != first)]


def _standard_error(pair: Array, positive: Mask, subjects: Indices, loss: Loss) -> float:
    """That of the difference between two candidates' losses, by a paired bootstrap.

    It draws whole subjects within each class, so neither a subject's rows nor a row that several
    splits scored pass for independent evidence.
    """
    # With a seed of its own, the choice depends on the scores alone.
    rng = np.random.default_rng(0)
    classes = [
        (pair[:, members], np.unique(subjects[members], return_inverse=True)[1])
        for members in (positive, ~positive)
    ]
    differences = []
    for _ in range(_RESAMPLES):
        drawn = [_resample(scores, codes, rng) for scores, codes in classes]
        first, second = (loss(HeldOut(*each)) for each in zip(*drawn, strict=True))
        differences.append(first - second)
    return float(np.std(differences, ddof=1))


def _resample(scores: Array, subjects: Indices, rng: np.random.Generator) -> Array:
    """The columns of scores of subjects drawn with replacement. They are numbered from 0."""
    count = int(subjects.max()) + 1
    copies = np.bincount(rng.integers(count, size=count), minlength=count)
    return np.repeat(scores, copies[subjects], axis=1)

"""From out-of-fold scores to a ranking of candidates, and to a threshold.

The threshold follows the binomial rule of a certificate. It is approximate here, because the scores
come from the folds' models and not from the one that the user gets.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc, ndtr

from socp_margin._util.types import Array, Indices
from socp_margin.errors import InfeasibleError
from socp_margin.estimators.strata import TooFewRowsError
from socp_margin.estimators.thresholds import Targets
from socp_margin.margin.bounds import rounded_up
from socp_margin.metrics import binomial
from socp_margin.metrics.held_out import HeldOut

# Candidates are ranked over rates up to this multiple of the stated one. The few rows at the stated
# rate alone would pick a lucky candidate, and then flatter its threshold.
_REACH = 4.0
_SPENT = 0.8  # of the risk, by interpolation. The rest is left for what is approximate.


class Side(NamedTuple):
    """One class's out-of-fold scores, with the row and the subject that each belongs to."""

    scores: Array
    rows: Indices
    subjects: Indices

    def once(self) -> Array:
        """A score for each row: the first, where several splits scored it."""
        return self.scores[np.unique(self.rows, return_index=True)[1]]

    def independent(self, rate: float | None, sign: int) -> Array:
        """As many evenly spaced order statistics as the scores are worth in independent rows.

        They come worst first. A row that several splits scored counts once. A subject's rows count
        as fewer, by the design effect of their falling in the tail together.
        """
        ordered = np.argsort(sign * self.scores)
        size, subjects = len(np.unique(self.rows)), np.unique(self.subjects, return_inverse=True)[1]
        if (count := subjects.max() + 1) < size:
            share = float(np.clip(2 * (rate or 0.25), 0.2, 0.5))
            excess = np.full(len(ordered), -share)
            excess[ordered[: round(share * len(ordered))]] += 1
            variance = np.square(np.bincount(subjects, excess)).sum() * count / max(count - 1, 1)
            worth = len(ordered) ** 2 * share * (1 - share) / (variance or 1.0)
            size = int(np.clip(worth, count, size)) if count > 1 else 1
        ranks = ((np.arange(size) + 0.5) * len(ordered) / size).astype(int)
        return np.asarray(self.scores[ordered[ranks]])


def loss(held: HeldOut, targets: Targets) -> float:
    """What a candidate is ranked by: the other error near the stated rate, or else both errors."""
    positives, negatives = held
    if targets.max_fnr is None and targets.max_fpr is not None:
        positives, negatives = -negatives, -positives
    if (rate := targets.max_fnr or targets.max_fpr) is None:
        return float(_balanced_errors(held)[1].min())
    cuts = np.sort(positives)[: math.ceil(_REACH * rate * len(positives))]
    return float(1 - np.searchsorted(np.sort(negatives), cuts).mean() / len(negatives))


def auc(held: HeldOut) -> float:
    """The chance that a positive outscores a negative, with ties counted as half."""
    ordered = np.sort(held.negatives)
    below = np.searchsorted(ordered, held.positives, "left") + np.searchsorted(
        ordered, held.positives, "right"
    )
    return float(below.mean() / 2 / len(ordered))


def require_rows(counts: tuple[int, int], targets: Targets, kind: str = "rows") -> None:
    """Raise unless each class has enough to show its rate. ``kind`` says what was counted."""
    stated = ("positive", "max_fnr", targets.max_fnr), ("negative", "max_fpr", targets.max_fpr)
    for count, (side, name, rate) in zip(counts, stated, strict=True):
        if rate is not None and count < (needed := binomial.rows_needed(rate, targets.risk)):
            least = rounded_up(binomial.upper_bound(0, count, targets.risk))
            raise TooFewRowsError(
                f"Meeting {name}={rate:g} at {100 * targets.confidence:g}% confidence needs "
                f"{needed:,} {side} {kind}, but there are {count:,}. Give more, lower the "
                f"confidence, or loosen {name} to {least}."
            )


def threshold(positive: Side, negative: Side, targets: Targets) -> float:
    """The score above which to call a row positive."""
    if targets.max_fnr is None and targets.max_fpr is None:
        cuts, errors = _balanced_errors(HeldOut(positive.scores, negative.scores))
        return float(np.median(cuts[errors <= errors.min() + 1e-9]))
    rising, falling = (
        positive.independent(targets.max_fnr, 1),
        negative.independent(targets.max_fpr, -1),
    )
    require_rows(
        (len(rising), len(falling)), targets, "rows that are scored out of fold and independent"
    )
    highest = last_allowed(rising, targets.max_fnr, targets.risk)
    lowest = -last_allowed(-falling, targets.max_fpr, targets.risk)
    if targets.max_fpr is None:
        return _gap_below(highest, rising, falling)
    if targets.max_fnr is None:
        return -_gap_below(-lowest, -falling, -rising)
    if lowest < highest:
        return (lowest + highest) / 2
    fpr = binomial.upper_bound(int((falling >= highest).sum()), len(falling), targets.risk)
    fnr = binomial.upper_bound(int((rising <= lowest).sum()), len(rising), targets.risk)
    raise InfeasibleError(
        f"No threshold meets both max_fnr={targets.max_fnr:g} and max_fpr={targets.max_fpr:g} at "
        f"{100 * targets.confidence:g}% confidence, by cross-validation. What would work: at "
        f"max_fnr={targets.max_fnr:g} the smallest max_fpr is {rounded_up(fpr)}; at "
        f"max_fpr={targets.max_fpr:g} the smallest max_fnr is about {rounded_up(fnr)}."
    )


def last_allowed(rising: Array, rate: float | None, risk: float) -> float:
    """The score that a threshold must stay below, for these rows to show the rate.

    A whole number of errors often leaves half of the risk unused, so the order statistic is
    interpolated, as in Hutson's confidence intervals for quantiles.
    """
    if rate is None:
        return math.inf
    n, whole = len(rising), binomial.errors_allowed(len(rising), rate, risk)
    ranks = np.minimum(whole + np.linspace(0, 1, 21), n - 1)
    rank = np.interp(_SPENT * risk, betaincc(ranks + 1, n - ranks, rate), ranks)
    return float(np.interp(rank, np.arange(n), rising))


def _gap_below(limit: float, own: Array, others: Array) -> float:
    """A threshold under the limit, and as far under as costs no error in the other class."""
    if not (under := others[others < limit - 1e-9]).size:
        return float(own.min()) - 0.01
    return float(under.max() + own[own > under.max() + 1e-9].min(initial=limit)) / 2


def _balanced_errors(held: HeldOut) -> tuple[Array, Array]:
    """Thresholds, and the mean of the two rates at each, smoothed so that no lucky gap wins."""
    shares = (np.arange(500) + 0.5) / 500
    sides = [np.quantile(scores, shares, method="inverted_cdf") for scores in held]
    low, high = sorted([sides[1][50], sides[0][-50]])
    cuts = np.linspace(low, high, 201)
    fnr, below = (
        ndtr(
            (cuts[:, None] - side) / (np.ptp(side[[125, 375]]) * len(scores) ** (-1 / 3) + 1e-9)
        ).mean(axis=1)
        for side, scores in zip(sides, held, strict=True)
    )
    return cuts, (fnr + 1 - below) / 2

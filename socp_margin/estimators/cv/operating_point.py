"""From out-of-fold scores to a threshold.

The threshold follows the binomial rule of a certificate, but it is not that of ``thresholds.py``.
The scores come from the folds' models and not from the one that the user gets, so no exact promise
can be made. In return this rule may interpolate between scores, and use all of a subject's rows.

Each fold gives a cluster of equal rows a slightly different score, so a threshold can seem to split
a cluster that the refitted model must class as one. The rule is therefore also applied to that
model's own scores, with ties counted against the claim, and the threshold must pass on both.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc, ndtr

from socp_margin._util.types import Array, Indices
from socp_margin.errors import InfeasibleError
from socp_margin.estimators.strata import TooFewRowsError
from socp_margin.estimators.thresholds import Targets
from socp_margin.margin.refusal import Limit, Rates
from socp_margin.margin.strata import WHOLE_CLASSES
from socp_margin.metrics import binomial
from socp_margin.metrics.held_out import HeldOut
from socp_margin.notes import Message, Remedies, Setting

# Use 80% of the allowed risk, because the folds' models differ from the final one.
_RISK_SHARE = 0.8
# The class means of out-of-fold scores lie 1 apart. On that scale, numbers this close are tied, and
# a threshold with no score below it is put this far under the lowest.
_TIED = 1e-9
_BEYOND_THE_LOWEST = 0.01
# The design effect is measured on a tail of twice the rate, within these shares of the class. A
# smaller tail would hold too few rows to measure it by.
_LEAST_TAIL = 0.2
_MOST_TAIL = 0.5
# Smoothed errors come from this many quantiles of each class, so their cost does not grow with the
# rows, and are found at this many thresholds.
_QUANTILES = 500
_THRESHOLDS = 201


class ClassScores(NamedTuple):
    """One class's out-of-fold scores, with the row and the subject that each belongs to.

    ``refitted`` has the final model's score for each of those rows, on the same scale.
    """

    scores: Array
    refitted: Array
    rows: Indices
    subjects: Indices

    def once(self) -> Array:
        """A score for each row: the first, where several splits scored it."""
        _, first = np.unique(self.rows, return_index=True)
        return self.scores[first]

    def independent(self, rate: float | None, sign: int) -> tuple[Array, Array]:
        """As many evenly spaced order statistics as the scores are worth in independent rows.

        They come worst first: those of the out-of-fold scores, and those of the refitted ones.
        ``sign`` is the one that the class's scores should have.
        """
        worst_first = np.argsort(sign * self.scores)
        size = self._effective_size(worst_first, rate)
        ranks = ((np.arange(size) + 0.5) * len(worst_first) / size).astype(int)
        return self.scores[worst_first[ranks]], sign * np.sort(sign * self.refitted)[ranks]

    def _effective_size(self, worst_first: Indices, rate: float | None) -> int:
        """The number of independent rows that the scores are worth.

        A row that several splits scored counts once. A subject's rows count as fewer, by the design
        effect of their falling in the tail together.
        """
        n_rows = len(np.unique(self.rows))
        distinct, subjects = np.unique(self.subjects, return_inverse=True)
        n_subjects, n_scores = len(distinct), len(worst_first)
        if n_subjects >= n_rows:
            return n_rows
        if n_subjects == 1:
            return 1
        tail = _MOST_TAIL if rate is None else float(np.clip(2 * rate, _LEAST_TAIL, _MOST_TAIL))
        residuals = np.full(n_scores, -tail)
        residuals[worst_first[: round(tail * n_scores)]] += 1
        # This is the cluster-robust variance of the number of scores in the tail.
        by_subject = np.bincount(subjects, residuals)
        variance = np.square(by_subject).sum() * n_subjects / (n_subjects - 1)
        size = n_scores**2 * tail * (1 - tail) / (variance or 1.0)
        return int(np.clip(size, n_subjects, n_rows))


def require_rows(counts: tuple[int, int], targets: Targets, kind: str = "rows") -> None:
    """Raise unless each class has enough to show its rate. ``kind`` says what was counted."""
    rates = targets.max_fnr, targets.max_fpr
    for stratum, count, rate in zip(WHOLE_CLASSES, counts, rates, strict=True):
        if rate is None or count >= (needed := binomial.rows_needed(rate, targets.risk)):
            continue
        least = Limit(binomial.upper_bound(0, count, targets.risk))
        remedies = Remedies(
            "Give more",
            # The command line's confidence is that of a certificate, and not of the tuning.
            Message("lower the confidence", by=Setting("confidence", has_flag=False)),
            Message("loosen {name} to {least}", name=Setting(stratum.rate_name), least=least),
        )
        raise TooFewRowsError(
            Message(
                "Meeting {rate} at {percent:g}% confidence needs {needed:,} {side} {kind}, but "
                "there are {count:,}. {remedies}.",
                rate=Rates(**{stratum.rate_name: rate}),
                percent=100 * targets.confidence,
                needed=needed,
                side=stratum.class_name,
                kind=kind,
                count=count,
                remedies=remedies,
            )
        )


def thresholds(
    positive: ClassScores, negative: ClassScores, targets: Targets, prevalence: float
) -> tuple[float, float]:
    """The scores up to which a row is negative, and above which it is positive.

    They differ only with ``refer``, and only if no one threshold meets both rates. A refusal says
    how many rows that would refer, of a table that is positive with this ``prevalence``.
    """
    if targets.max_fnr is None and targets.max_fpr is None:
        tried, errors = balanced_errors(HeldOut(positive.scores, negative.scores))
        best = float(np.median(tried[errors <= errors.min() + _TIED]))
        return best, best
    # Each class's worst scores come first, so the positives rise and the negatives fall.
    positives, own_positives = positive.independent(targets.max_fnr, sign=1)
    negatives, own_negatives = negative.independent(targets.max_fpr, sign=-1)
    counts = len(positives), len(negatives)
    require_rows(counts, targets, "rows that are scored out of fold and independent")
    highest = last_allowed(positives, targets.max_fnr, targets.risk)
    lowest = -last_allowed(-negatives, targets.max_fpr, targets.risk)
    own_highest = _last_allowed_tied(own_positives, own_negatives, targets.max_fnr, targets.risk)
    own_lowest = -_last_allowed_tied(-own_negatives, -own_positives, targets.max_fpr, targets.risk)
    own = np.concatenate([positive.refitted, negative.refitted])
    # Each rate alone would have one of these. That of a rate which is left open is not used.
    lower = min(_gap_below(highest, positives, negatives), _clear_below(own_highest, own))
    upper = -min(_gap_below(-lowest, -negatives, -positives), _clear_below(-own_lowest, -own))
    if targets.max_fpr is None:
        return lower, lower
    if targets.max_fnr is None:
        return upper, upper
    lowest, highest = max(lowest, own_lowest), min(highest, own_highest)
    if lowest < highest - _TIED:
        middle = (lowest + highest) / 2
        return middle, middle
    if targets.refer:
        return lower, upper
    zone = HeldOut(positive.once() - lower, negative.once() - lower, width=upper - lower)
    misses = max(int((each <= lowest + _TIED).sum()) for each in (positives, own_positives))
    false_alarms = max(int((each >= highest - _TIED).sum()) for each in (negatives, own_negatives))
    raise InfeasibleError(
        targets.refusal(
            "No threshold meets both {asked} at {percent:g}% confidence, by cross-validation. What "
            "would work: at {asked_fnr} the smallest {max_fpr} is {least_fpr}; at {asked_fpr} the "
            "smallest {max_fnr} is about {least_fnr}.",
            least_fnr=binomial.upper_bound(misses, len(positives), targets.risk),
            least_fpr=binomial.upper_bound(false_alarms, len(negatives), targets.risk),
            referred=zone.counts.referred_at(prevalence),
        )
    )


def last_allowed(rising: Array, rate: float | None, risk: float) -> float:
    """The score that a threshold must stay below, for these rows to show the rate."""
    if rate is None:
        return math.inf
    n = len(rising)
    return float(np.interp(_rank_allowed(n, rate, risk), np.arange(n), rising))


def _last_allowed_tied(rising: Array, others: Array, rate: float | None, risk: float) -> float:
    """The same for scores that may be tied or clustered, given those of the other class.

    Any step along the scale from a tied score would give up its whole cluster. So the way to the
    next score is measured in rows of the other class, which show where the population lies.
    """
    if rate is None:
        return math.inf
    rank = _rank_allowed(len(rising), rate, risk)
    edge, following = rising[math.floor(rank)], rising[math.ceil(rank)]
    between = others[(edge - _TIED <= others) & (others < following - _TIED)]
    steps = np.sort(np.append(between, edge))
    return float(steps[int(rank % 1 * len(steps))])


def _rank_allowed(rows: int, rate: float, risk: float) -> float:
    """The errors that so many rows may hold, as a fraction.

    A whole number of errors often leaves half of the risk unused, so the order statistic is
    interpolated, as in Hutson's confidence intervals for quantiles.
    """
    whole_errors = binomial.errors_allowed(rows, rate, risk)
    ranks = np.minimum(whole_errors + np.linspace(0, 1, 21), rows - 1)
    risks = betaincc(ranks + 1, rows - ranks, rate)
    return float(np.interp(_RISK_SHARE * risk, risks, ranks))


def _clear_below(limit: float, scores: Array) -> float:
    """Halfway from the limit to the next lower score, so that no rounding carries a tie across."""
    lower = scores[scores < limit - _TIED]
    return float(limit + lower.max()) / 2 if lower.size else limit - _BEYOND_THE_LOWEST


def _gap_below(limit: float, own: Array, others: Array) -> float:
    """A threshold under the limit, and as far under as costs no error in the other class."""
    others_below = others[others < limit - _TIED]
    if not others_below.size:
        return float(own.min()) - _BEYOND_THE_LOWEST
    bottom = others_below.max()
    top = own[own > bottom + _TIED].min(initial=limit)
    return float(bottom + top) / 2


def balanced_errors(held: HeldOut) -> tuple[Array, Array]:
    """Thresholds, and the mean of the two rates at each, smoothed so that no lucky gap wins."""
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    positives = np.quantile(held.positives, shares, method="inverted_cdf")
    negatives = np.quantile(held.negatives, shares, method="inverted_cdf")
    # The thresholds run from the negatives' lowest tenth to the positives' highest.
    tenth = _QUANTILES // 10
    low, high = sorted([negatives[tenth], positives[-tenth]])
    thresholds = np.linspace(low, high, _THRESHOLDS)
    fnr = _smoothed_share_below(thresholds, positives, len(held.positives))
    specificity = _smoothed_share_below(thresholds, negatives, len(held.negatives))
    return thresholds, (fnr + 1 - specificity) / 2


def _smoothed_share_below(thresholds: Array, quantiles: Array, rows: int) -> Array:
    """A kernel estimate of a distribution function, whose best bandwidth falls as rows^(−1/3)."""
    interquartile_range = quantiles[3 * _QUANTILES // 4] - quantiles[_QUANTILES // 4]
    bandwidth = interquartile_range * rows ** (-1 / 3) + _TIED
    return np.asarray(ndtr((thresholds[:, None] - quantiles) / bandwidth).mean(axis=1))

"""Thresholds whose error rates hold on new data, from order statistics of held-out scores.

Among m held-out scores of a class, the share of that class below the (e + 1)-th smallest exceeds η
with probability at most P(Binomial(m, η) ≤ e), whatever the distribution and with any ties.

Subgroups need not share that risk. One threshold serves them all, so if it breaks any subgroup's
rate, it breaks that of the subgroup whose true quantile is lowest. Which one that is does not
depend on the held-out scores, and it alone can be wrong only with the probability above.

Each class so sets a limit on the threshold, and both limits hold together with the confidence. If
they cross, a grey zone puts a threshold at each. So the scores may decide whether there is one.

``cv/operating_point.py`` has a second rule, and the two are kept apart because they promise
different things. This one is exact: the scores are the final model's, on independent rows, and it
uses whole order statistics. That one spends no rows on holding out, and is only approximate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.types import Array
from socp_margin.data.labels import Side
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.estimators.certificate import RateCertificate, SubgroupBound
from socp_margin.estimators.strata import Goal, Strata, require_rows
from socp_margin.margin.refusal import Limit, Rates, ReferInstead, Refusal
from socp_margin.metrics import binomial
from socp_margin.notes import Joined, Message, Phrase, Setting

# Below this, the risk 1 − confidence rounds the confidence away.
_LEAST_CONFIDENCE = 1e-12
# The same row can score a few roundings differently in another batch. So scores count as tied if
# they differ by less than this share of their size, or by so many roundings of their type.
_TIED_SHARE = 1e-9
_TIED_ROUNDINGS = 16
# An error names about this many subgroups that conflict, and counts the rest.
_MOST_LISTED = 5


@dataclass(frozen=True)
class Targets:
    """The rates to certify, of which one may be None, and the confidence.

    With ``refer``, rates that conflict get a threshold each, and the rows between are referred.
    """

    max_fnr: float | None
    max_fpr: float | None
    confidence: float
    refer: bool = False

    def __post_init__(self) -> None:
        if self.confidence < _LEAST_CONFIDENCE:
            raise InputError(
                Message(
                    "{confidence} is too small to compute with. It is the chance that the "
                    "certificate holds, so use a value near 1, such as 0.95.",
                    confidence=Setting("confidence", self.confidence),
                )
            )
        if not isinstance(self.refer, bool | np.bool_):
            raise InputError(f"refer must be True or False, not {self.refer!r}.")
        if self.refer and None in (self.max_fnr, self.max_fpr):
            raise InputError(
                Message(
                    "{refer} needs both {max_fnr} and {max_fpr}, as one threshold always meets one "
                    "rate. Give both, or leave it out.",
                    refer=Setting("refer", True),
                    max_fnr=Setting("max_fnr"),
                    max_fpr=Setting("max_fpr"),
                )
            )

    @property
    def risk(self) -> float:
        """The chance of failure that each certified rate may take. Two rates share it equally."""
        both = self.max_fnr is not None and self.max_fpr is not None
        return (1 - self.confidence) / (2 if both else 1)

    def rows_needed(self) -> tuple[int, int]:
        """The fewest held-out positives and negatives: those that allow no error among them."""
        positives, negatives = (
            1 if rate is None else binomial.rows_needed(rate, self.risk)
            for rate in (self.max_fnr, self.max_fpr)
        )
        return positives, negatives

    def refusal(
        self, template: str, least_fnr: float, least_fpr: float, referred: float
    ) -> Refusal:
        """That no threshold meets both rates, and the least that each can be beside the other.

        ``referred`` is the share of rows that a grey zone would hold.
        """
        asked = Rates(self.max_fnr, self.max_fpr)
        fnr_limit, fpr_limit = Limit(least_fnr), Limit(least_fpr)
        finding = Message(
            template,
            asked=asked,
            percent=100 * self.confidence,
            asked_fnr=Rates(max_fnr=self.max_fnr),
            asked_fpr=Rates(max_fpr=self.max_fpr),
            max_fnr=Setting("max_fnr"),
            max_fpr=Setting("max_fpr"),
            least_fnr=fnr_limit,
            least_fpr=fpr_limit,
        )
        alternatives = (
            Rates(self.max_fnr, fpr_limit.feasible),
            Rates(fnr_limit.feasible, self.max_fpr),
        )
        return Refusal(asked, finding, alternatives, ReferInstead(referred))


def set_thresholds(
    scores: NDArray[Any],
    strata: Strata,
    targets: Targets,
    totals: Sequence[int],
    *,
    grouped: bool = False,
) -> tuple[tuple[float, float], RateCertificate]:
    """The scores up to which a row is negative and above which it is positive, and a certificate.

    ``totals`` has each stratum's rows in the whole table, for the share that is referred.
    ``grouped`` scores are one for each subject in each class, so the classes may be dependent.
    """
    unit = "subjects" if grouped else "rows"
    require_rows(strata.goals, strata.counts, targets.risk, targets.confidence, unit=unit)
    samples = [
        _StratumScores(scores[strata.codes == k], goal, targets.risk)
        for k, goal in enumerate(strata.goals)
    ]
    positives = [each for each in samples if each.stratum.side == Side.POSITIVE]
    negatives = [each for each in samples if each.stratum.side == Side.NEGATIVE]
    fnr_bound = max(each.promised for each in positives)
    fpr_bound = max(each.promised for each in negatives)
    # A class without a rate is never divided, so it has one stratum.
    if targets.max_fpr is None:
        lower, fpr_bound = _for_one_rate(positives, negatives[0], grouped)
        upper = lower
    elif targets.max_fnr is None:
        mirrored, fnr_bound = _for_one_rate(negatives, positives[0], grouped)
        lower = upper = -mirrored
    else:
        lower, upper = _for_both_rates(positives, negatives)
    shares = [each.between(lower, upper) / len(each.scores) for each in samples]
    referred = float(np.average(shares, weights=totals))
    if lower < upper and not targets.refer:
        raise InfeasibleError(_refusal(positives, negatives, targets, referred))
    return (lower, upper), RateCertificate(
        confidence=targets.confidence,
        n_positive=sum(len(each.scores) for each in positives),
        n_negative=sum(len(each.scores) for each in negatives),
        false_negatives=sum(each.errors(lower) for each in positives),
        false_positives=sum(each.errors(-upper) for each in negatives),
        fnr_bound=fnr_bound,
        fpr_bound=fpr_bound,
        subgroups=tuple(each.record(lower, upper) for each in samples if each.stratum.divided),
        referred_positives=sum(each.between(lower, upper) for each in positives),
        referred_negatives=sum(each.between(lower, upper) for each in negatives),
        referred=referred,
    )


class _StratumScores:
    """One stratum's held-out scores, signed so that its errors are the low ones.

    One with a rate is bounded by the errors that it is ``allowed``, which are fixed in advance.
    The errors that it happened to make would give too low a bound.
    """

    def __init__(self, scores: NDArray[Any], goal: Goal, risk: float) -> None:
        self.goal = goal
        self.stratum = goal.stratum
        self.risk = risk
        self.scores = np.sort(self.stratum.sign * scores.astype(float))
        self.allowed = 0
        if goal.rate is not None:
            self.allowed = binomial.errors_allowed(len(scores), goal.rate, risk)
        # The edge is the lowest score that must be classed rightly.
        self.edge = float(self.scores[self.allowed])
        # Scores within the clearance count as tied, and no threshold comes closer to the edge. It
        # must be above zero even if every score is zero.
        rounding = float(np.finfo(scores.dtype if scores.dtype.kind == "f" else float).eps)
        size = max(abs(self.edge), float(np.median(np.abs(self.scores))))
        self.clearance = max(_TIED_SHARE, _TIED_ROUNDINGS * rounding) * size or 1e-300

    @property
    def limit(self) -> float:
        """The highest threshold that certifies the rate."""
        return self.edge - self.clearance

    @property
    def spacing(self) -> float:
        """The usual gap between scores that differ."""
        gaps = np.diff(self.scores)
        gaps = gaps[gaps > 2 * self.clearance]
        if gaps.size:
            return float(np.median(gaps))
        return abs(self.edge) or 1.0

    @property
    def floor(self) -> float:
        """The lowest that a threshold is put for this rate alone, whatever the other class does."""
        return min(self.edge - self.spacing / 2, self.limit)

    @property
    def promised(self) -> float:
        """The rate's bound at any threshold up to the limit."""
        return self.bound(self.allowed)

    def between(self, lower: float, upper: float) -> int:
        """The number of its rows that these thresholds, on the unsigned scores, would refer."""
        unsigned = self.stratum.sign * self.scores
        return int(((lower < unsigned) & (unsigned <= upper)).sum())

    def record(self, lower: float, upper: float) -> SubgroupBound:
        """Its line of the certificate. Here the thresholds are on the unsigned scores."""
        is_positive = self.stratum.side == Side.POSITIVE
        return SubgroupBound(
            subgroup=self.stratum.subgroup,
            rate="fnr" if is_positive else "fpr",
            rows=len(self.scores),
            errors=self.errors(lower if is_positive else -upper),
            bound=self.promised,
        )

    def errors(self, threshold: float) -> int:
        """The number of its signed scores that are not above the threshold."""
        return int((self.scores <= threshold).sum())

    def bound(self, errors: int, *, at_any_threshold: bool = False) -> float:
        """The rate's upper bound. Sharing the risk among all counts makes it hold for each."""
        rows = len(self.scores)
        return binomial.upper_bound(errors, rows, self.risk / (rows if at_any_threshold else 1))

    def least_rate(self, threshold: float) -> float:
        """The smallest rate that these scores could certify at the threshold."""
        return self.bound(self.errors(threshold))


def _for_one_rate(
    rated: list[_StratumScores], other: _StratumScores, grouped: bool
) -> tuple[float, float]:
    """The threshold, and the other class's bound.

    That bound is exact only at a point which the other class had no part in choosing. So the rated
    class alone fixes a floor for the threshold, and the other's errors are counted there. Subjects
    in both classes have a part even in the floor, so theirs must hold at any threshold.
    """
    threshold = _under_the_edge(rated, [other])
    errors = other.errors(-threshold if grouped else -_strictest(rated).floor)
    return threshold, other.bound(errors, at_any_threshold=grouped)


def _under_the_edge(rated: list[_StratumScores], others: list[_StratumScores]) -> float:
    """A threshold that certifies one class's rate: halfway from its edge to the next score."""
    strictest = _strictest(rated)
    below = _next_below(_together(rated, others), strictest.limit - strictest.clearance)
    return max((below + strictest.edge) / 2, strictest.floor)


def _for_both_rates(
    positives: list[_StratumScores], negatives: list[_StratumScores]
) -> tuple[float, float]:
    """A threshold for each rate, which is the same one if any certifies both.

    That one lies halfway between the two scores around the middle of those that do.
    """
    positive, negative = _strictest(positives), _strictest(negatives)
    lowest, highest = -negative.limit, positive.limit
    if lowest > highest:
        return _under_the_edge(positives, negatives), -_under_the_edge(negatives, positives)
    scores = _together(positives, negatives)
    middle = (lowest + highest) / 2
    above = -_next_below(-scores, -middle)
    below = _next_below(scores, above - (positive.clearance + negative.clearance))
    threshold = float(np.clip((below + above) / 2, lowest, highest))
    return threshold, threshold


def _refusal(
    positives: list[_StratumScores],
    negatives: list[_StratumScores],
    targets: Targets,
    referred: float,
) -> Refusal:
    """That no one threshold certifies both rates, and what could be certified."""
    positive, negative = _strictest(positives), _strictest(negatives)
    clearance = positive.clearance + negative.clearance
    if positive.stratum.divided:
        asked = (
            {each.stratum.subgroup: each.goal.rate for each in own}
            for own in (positives, negatives)
        )
        finding = _conflict(positives, negatives, clearance, targets.confidence)
        return Refusal(Rates(*asked), finding, remedy=ReferInstead(referred))
    return targets.refusal(
        "No threshold certifies both {asked} at {percent:g}% confidence. What can be: at "
        "{asked_fnr} the smallest {max_fpr} is {least_fpr}; at {asked_fpr} the smallest "
        "{max_fnr} is {least_fnr}.",
        least_fnr=positive.least_rate(clearance - negative.limit),
        least_fpr=negative.least_rate(clearance - positive.limit),
        referred=referred,
    )


def _conflict(
    positives: list[_StratumScores],
    negatives: list[_StratumScores],
    clearance: float,
    confidence: float,
) -> Message:
    """The refusal that names the subgroups which no threshold serves together."""
    need_lower, least_fnrs = _broken(positives, negatives, clearance)
    need_higher, least_fprs = _broken(negatives, positives, clearance)
    return Message(
        "No threshold certifies every subgroup at {percent:g}% confidence. It must be lower for "
        "{need_lower}, and higher for {need_higher}. What can be: at this {max_fnr} the smallest "
        "{max_fpr} is {least_fprs}; at this {max_fpr} the smallest {max_fnr} is {least_fnrs}.",
        percent=100 * confidence,
        need_lower=need_lower,
        need_higher=need_higher,
        max_fnr=Setting("max_fnr"),
        max_fpr=Setting("max_fpr"),
        least_fnrs=least_fnrs,
        least_fprs=least_fprs,
    )


def _broken(
    own: list[_StratumScores], others: list[_StratumScores], clearance: float
) -> tuple[Phrase, Phrase]:
    """The goals that break at the threshold which the other class forces, and their least rates."""
    forced = -_strictest(others).limit
    broken = sorted((each for each in own if each.limit < forced), key=lambda each: each.limit)
    least_rates: list[Phrase] = [
        Message(
            "{least} in {subgroup!r}",
            least=Limit(each.least_rate(clearance + forced)),
            subgroup=each.stratum.subgroup,
        )
        for each in broken
    ]
    return _first_few([each.goal.phrase for each in broken]), _first_few(least_rates)


def _first_few(phrases: list[Phrase]) -> Phrase:
    rest = len(phrases) - _MOST_LISTED
    if rest < 2:
        return Joined(phrases, ", ")
    listed = Joined(phrases[:_MOST_LISTED], ", ")
    return Message("{listed} and {rest:,} more", listed=listed, rest=rest)


def _strictest(samples: list[_StratumScores]) -> _StratumScores:
    return min(samples, key=lambda each: each.limit)


def _together(own: list[_StratumScores], others: list[_StratumScores]) -> Array:
    """The scores of both classes, with the sign of the first."""
    return np.concatenate([each.scores for each in own] + [-each.scores for each in others])


def _next_below(scores: Array, value: float) -> float:
    return float(scores[scores < value].max(initial=-math.inf))

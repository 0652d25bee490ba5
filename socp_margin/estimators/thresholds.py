"""Thresholds whose error rates hold on new data, from order statistics of held-out scores.

Among m held-out scores of a class, the share of that class below the (e + 1)-th smallest exceeds η
with probability at most P(Binomial(m, η) ≤ e), whatever the distribution and with any ties.

Subgroups need not share that risk. One threshold serves them all, so if it breaks any subgroup's
rate, it breaks that of the subgroup whose true quantile is lowest. Which one that is does not
depend on the held-out scores, and it alone can be wrong only with the probability above.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.text import some_of
from socp_margin._util.types import Array
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.estimators.certificate import RateCertificate, SubgroupBound
from socp_margin.estimators.strata import Strata, Stratum, require_rows
from socp_margin.margin.bounds import rounded_up
from socp_margin.margin.rates import NAMES
from socp_margin.metrics import binomial

_LEAST_CONFIDENCE = 1e-12  # below this, the risk 1 − confidence rounds it away


@dataclass(frozen=True)
class Targets:
    """The rates to certify, of which one may be None, and the confidence."""

    max_fnr: float | None
    max_fpr: float | None
    confidence: float

    def __post_init__(self) -> None:
        if self.confidence < _LEAST_CONFIDENCE:
            raise InputError(
                f"confidence={self.confidence:g} is too small to compute with. It is the chance "
                "that the certificate holds, so use a value near 1, such as 0.95."
            )

    @property
    def risk(self) -> float:
        """The chance of failure that each certified rate may take."""
        return (1 - self.confidence) / (1 if None in (self.max_fnr, self.max_fpr) else 2)

    def rows_needed(self) -> tuple[int, int]:
        """The fewest held-out positives and negatives: those that allow no error among them."""
        first, second = (
            1 if rate is None else binomial.rows_needed(rate, self.risk)
            for rate in (self.max_fnr, self.max_fpr)
        )
        return first, second


def set_threshold(
    scores: NDArray[Any], strata: Strata, targets: Targets, *, grouped: bool = False
) -> tuple[float, RateCertificate]:
    """A threshold above which to call a score positive, and its certificate.

    ``grouped`` scores are one for each subject in each class, so the classes may be dependent.
    """
    unit = "subjects" if grouped else "rows"
    require_rows(strata.parts, strata.counts, targets.risk, targets.confidence, unit=unit)
    sides = [_Side(scores[strata.codes == k], p, targets.risk) for k, p in enumerate(strata.parts)]
    first, second = ([each for each in sides if each.part.side == side] for side in (0, 1))
    fnr_bound, fpr_bound = (max(each.promised for each in own) for own in (first, second))
    if targets.max_fpr is None:
        threshold, fpr_bound = _for_one_rate(first, second[0], grouped)
    elif targets.max_fnr is None:
        mirrored, fnr_bound = _for_one_rate(second, first[0], grouped)
        threshold = -mirrored
    else:
        threshold = _for_both_rates(first, second, targets)
    return threshold, RateCertificate(
        targets.confidence,
        sum(len(each.scores) for each in first),
        sum(len(each.scores) for each in second),
        sum(each.errors(threshold) for each in first),
        sum(each.errors(-threshold) for each in second),
        fnr_bound,
        fpr_bound,
        subgroups=tuple(each.record(threshold) for each in sides if each.part.divided),
    )


class _Side:
    """One stratum's held-out scores, signed so that its errors are the low ones.

    One with a rate is bounded by the errors that it is ``allowed``, which are fixed in advance.
    The errors that it happened to make would give too low a bound.
    """

    def __init__(self, scores: NDArray[Any], part: Stratum, risk: float) -> None:
        self.part, self.risk, self.sign, rate = part, risk, 1 - 2 * part.side, part.rate
        self.scores = np.sort(self.sign * scores.astype(float))
        self.allowed = 0 if rate is None else binomial.errors_allowed(len(scores), rate, risk)
        # The lowest score that must be classed rightly.
        self.edge = float(self.scores[self.allowed])
        # The same row can score a few roundings differently in another batch. Scores this close
        # count as tied, and no threshold comes closer to the edge.
        precision = float(np.finfo(scores.dtype if scores.dtype.kind == "f" else float).eps)
        size = max(abs(self.edge), float(np.median(np.abs(self.scores))))
        self.clearance = max(1e-9, 16 * precision) * size or 1e-300

    @property
    def limit(self) -> float:
        """The highest threshold that certifies the rate."""
        return self.edge - self.clearance

    @property
    def spacing(self) -> float:
        """The usual gap between scores that differ."""
        gaps = np.diff(self.scores)
        gaps = gaps[gaps > 2 * self.clearance]
        return float(np.median(gaps)) if gaps.size else abs(self.edge) or 1.0

    @property
    def promised(self) -> float:
        """The rate's bound at any threshold up to the limit."""
        return self.bound(self.allowed)

    def record(self, threshold: float) -> SubgroupBound:
        rate, errors = ("fnr", "fpr")[self.part.side], self.errors(self.sign * threshold)
        return SubgroupBound(self.part.subgroup, rate, len(self.scores), errors, self.promised)

    def errors(self, threshold: float) -> int:
        return int((self.scores <= threshold).sum())

    def bound(self, errors: int, *, at_any_threshold: bool = False) -> float:
        """The rate's upper bound. Sharing the risk among all counts makes it hold for each."""
        rows = len(self.scores)
        return binomial.upper_bound(errors, rows, self.risk / (rows if at_any_threshold else 1))


def _for_one_rate(sides: list[_Side], other: _Side, grouped: bool) -> tuple[float, float]:
    """The threshold halfway from the edge to the next score, and the other class's bound.

    That bound is exact only at a point which the other class had no part in choosing. So the rated
    class alone fixes a floor for the threshold, and the other's errors are counted there. Subjects
    in both classes have a part even in the floor, so theirs must hold at any threshold.
    """
    rated = _strictest(sides)
    floor = min(rated.edge - rated.spacing / 2, rated.limit)
    below = _next_below(_together(sides, [other]), rated.limit - rated.clearance)
    threshold = max((below + rated.edge) / 2, floor)
    errors = other.errors(-threshold if grouped else -floor)
    return threshold, other.bound(errors, at_any_threshold=grouped)


def _for_both_rates(first: list[_Side], second: list[_Side], targets: Targets) -> float:
    """The threshold halfway between the two scores around the middle of those that certify."""
    positive, negative = _strictest(first), _strictest(second)
    lowest, highest = -negative.limit, positive.limit
    room = positive.clearance + negative.clearance
    if lowest > highest and positive.part.divided:
        raise _conflict(first, second, room, targets.confidence)
    if lowest > highest:
        best_fpr = negative.bound(negative.errors(room - highest))
        best_fnr = positive.bound(positive.errors(room + lowest))
        raise InfeasibleError(
            f"No threshold certifies both max_fnr={targets.max_fnr:g} and max_fpr="
            f"{targets.max_fpr:g} at {100 * targets.confidence:g}% confidence. What can be: at "
            f"max_fnr={targets.max_fnr:g} the smallest max_fpr is {rounded_up(best_fpr)}; at "
            f"max_fpr={targets.max_fpr:g} the smallest max_fnr is {rounded_up(best_fnr)}."
        )
    scores, middle = _together(first, second), (lowest + highest) / 2
    above = -_next_below(-scores, -middle)
    return float(np.clip((_next_below(scores, above - room) + above) / 2, lowest, highest))


def _conflict(
    first: list[_Side], second: list[_Side], room: float, confidence: float
) -> InfeasibleError:
    """The error that names the subgroups which no threshold serves together."""
    goals, remedies = [], []
    for side, (own, others) in enumerate(((first, second), (second, first))):
        forced = -_strictest(others).limit
        broken = sorted((each for each in own if each.limit < forced), key=lambda each: each.limit)
        least = [each.bound(each.errors(room + forced)) for each in broken]
        goals.append(some_of([each.part.goal for each in broken]))
        each_least = some_of(
            [f"{rounded_up(b)} in {e.part.subgroup!r}" for e, b in zip(broken, least, strict=True)]
        )
        remedies.append(f"at this {NAMES[1 - side]} the smallest {NAMES[side]} is {each_least}")
    return InfeasibleError(
        f"No threshold certifies every subgroup at {100 * confidence:g}% confidence. It must be "
        f"lower for {goals[0]}, and higher for {goals[1]}. What can be: {remedies[1]}; "
        f"{remedies[0]}."
    )


def _strictest(sides: list[_Side]) -> _Side:
    return min(sides, key=lambda each: each.limit)


def _together(own: list[_Side], others: list[_Side]) -> Array:
    """The scores of both classes, with the sign of the first."""
    return np.concatenate([each.scores for each in own] + [-each.scores for each in others])


def _next_below(scores: Array, value: float) -> float:
    return float(scores[scores < value].max(initial=-math.inf))

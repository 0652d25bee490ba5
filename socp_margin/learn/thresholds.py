"""Thresholds whose error rates hold on new data, from order statistics of held-out scores.

Among m held-out scores of a class, the share of that class below the (e + 1)-th smallest exceeds η
with probability at most P(Binomial(m, η) ≤ e), whatever the distribution and with any ties.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.types import Array
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.learn import binomial
from socp_margin.learn.rate_certificate import RateCertificate
from socp_margin.margin.bounds import rounded_up

_LEAST_CONFIDENCE = 1e-12  # below this, the risk 1 − confidence rounds it away


class TooFewRowsError(InfeasibleError, InputError):
    """The error for rows too few to certify any threshold, however good the scores."""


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

    def require_rows(self, counts: tuple[int, int], share: float = 1.0, unit: str = "rows") -> None:
        """Raise unless enough are held out. At most ``share`` of each class can be."""
        kinds = ("positive", "max_fnr", self.max_fnr), ("negative", "max_fpr", self.max_fpr)
        for count, needed, (kind, name, rate) in zip(
            counts, self.rows_needed(), kinds, strict=True
        ):
            if count < needed:
                goal = "The other rate" if rate is None else f"Certifying {name}={rate:g}"
                overall = f" ({math.ceil(needed / share)} in all)" if share < 1 else ""
                raise TooFewRowsError(
                    f"{goal} at {100 * self.confidence:g}% confidence needs {needed} held-out "
                    f"{kind} {unit}{overall}, but there are {count}. Give more {unit}, hold out "
                    "a larger share, or loosen the rate or the confidence."
                )


def set_threshold(
    positives: NDArray[Any], negatives: NDArray[Any], targets: Targets, *, grouped: bool = False
) -> tuple[float, RateCertificate]:
    """A threshold above which to call a score positive, and its certificate.

    ``grouped`` scores are one for each subject in each class, so the classes may be dependent.
    """
    targets.require_rows((len(positives), len(negatives)), unit="subjects" if grouped else "rows")
    first = _Side(positives, 1, targets.max_fnr, targets.risk)
    second = _Side(negatives, -1, targets.max_fpr, targets.risk)
    if targets.max_fpr is None:
        threshold, fpr_bound = _for_one_rate(first, second, grouped)
        fnr_bound = first.bound(first.allowed)
    elif targets.max_fnr is None:
        mirrored, fnr_bound = _for_one_rate(second, first, grouped)
        threshold, fpr_bound = -mirrored, second.bound(second.allowed)
    else:
        threshold = _for_both_rates(first, second, targets)
        fnr_bound, fpr_bound = first.bound(first.allowed), second.bound(second.allowed)
    missed, alarmed = first.errors(threshold), second.errors(-threshold)
    return threshold, RateCertificate(
        targets.confidence, len(positives), len(negatives), missed, alarmed, fnr_bound, fpr_bound
    )


class _Side:
    """One class's held-out scores, signed so that its errors are the low ones.

    A class with a rate is bounded by the errors that it is ``allowed``, which are fixed in advance.
    The errors that it happened to make would give too low a bound.
    """

    def __init__(self, scores: NDArray[Any], sign: int, rate: float | None, risk: float) -> None:
        self.scores, self.risk = np.sort(sign * scores.astype(float)), risk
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

    def errors(self, threshold: float) -> int:
        return int((self.scores <= threshold).sum())

    def bound(self, errors: int, *, at_any_threshold: bool = False) -> float:
        """The rate's upper bound. Sharing the risk among all counts makes it hold for each."""
        rows = len(self.scores)
        return binomial.upper_bound(errors, rows, self.risk / (rows if at_any_threshold else 1))


def _for_one_rate(rated: _Side, other: _Side, grouped: bool) -> tuple[float, float]:
    """The threshold halfway from the edge to the next score, and the other class's bound.

    That bound is exact only at a point which the other class had no part in choosing. So the rated
    class alone fixes a floor for the threshold, and the other's errors are counted there. Subjects
    in both classes have a part even in the floor, so theirs must hold at any threshold.
    """
    floor = min(rated.edge - rated.spacing / 2, rated.limit)
    below = _next_below(np.r_[rated.scores, -other.scores], rated.limit - rated.clearance)
    threshold = max((below + rated.edge) / 2, floor)
    errors = other.errors(-threshold if grouped else -floor)
    return threshold, other.bound(errors, at_any_threshold=grouped)


def _for_both_rates(positive: _Side, negative: _Side, targets: Targets) -> float:
    """The threshold halfway between the two scores around the middle of those that certify."""
    lowest, highest = -negative.limit, positive.limit
    room = positive.clearance + negative.clearance
    if lowest > highest:
        best_fpr = negative.bound(negative.errors(room - highest))
        best_fnr = positive.bound(positive.errors(room + lowest))
        raise InfeasibleError(
            f"No threshold certifies both max_fnr={targets.max_fnr:g} and max_fpr="
            f"{targets.max_fpr:g} at {100 * targets.confidence:g}% confidence. What can be: at "
            f"max_fnr={targets.max_fnr:g} the smallest max_fpr is {rounded_up(best_fpr)}; at "
            f"max_fpr={targets.max_fpr:g} the smallest max_fnr is {rounded_up(best_fnr)}."
        )
    scores, middle = np.r_[positive.scores, -negative.scores], (lowest + highest) / 2
    above = -_next_below(-scores, -middle)
    return float(np.clip((_next_below(scores, above - room) + above) / 2, lowest, highest))


def _next_below(scores: Array, value: float) -> float:
    return float(scores[scores < value].max(initial=-math.inf))

"""Thresholds whose error rates hold on new data, from order statistics of held-out scores.

Among m held-out scores of a class, the share of that class below the (e + 1)-th smallest exceeds η
with probability at most P(Binomial(m, η) ≤ e), whatever the distribution and with any ties.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin.errors import InfeasibleError, InputError
from socp_margin.learn import binomial
from socp_margin.margin.bounds import rounded_up

_LEAST_CONFIDENCE = 1e-12  # below this, the risk 1 − confidence rounds it away


class TooFewRowsError(InfeasibleError, InputError):
    """The error for rows too few to certify any threshold, however good the scores."""


@dataclass(frozen=True)
class RateCertificate:
    """The held-out errors, and the bounds that follow from them.

    Attributes
    ----------
    n_positive, n_negative, false_negatives, false_positives
        The held-out rows, and the errors among them.
    fnr_bound, fpr_bound
        Exact (Clopper-Pearson) upper bounds on the rates for new data from the same distribution.
        Each holds with probability ``confidence``, and both together do if both were asked for.
    """

    confidence: float
    n_positive: int
    n_negative: int
    false_negatives: int
    false_positives: int
    fnr_bound: float
    fpr_bound: float

    def __str__(self) -> str:
        return (
            f"With {100 * self.confidence:g}% confidence, on new data from the same source: "
            f"false negatives at most {self.fnr_bound:.2%} "
            f"({self.false_negatives} of {self.n_positive} held-out positives), "
            f"false positives at most {self.fpr_bound:.2%} "
            f"({self.false_positives} of {self.n_negative} held-out negatives)."
        )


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

    def require_rows(self, counts: tuple[int, int], share: float = 1.0) -> None:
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
                    f"{kind} rows{overall}, but there are {count}. Give more rows, hold out a "
                    "larger share, or loosen the rate or the confidence."
                )


def set_threshold(
    positives: NDArray[Any], negatives: NDArray[Any], targets: Targets
) -> tuple[float, RateCertificate]:
    """A threshold above which to call a score positive, and its certificate."""
    targets.require_rows((len(positives), len(negatives)))
    # The same row can score a few roundings differently in another batch. A threshold that sat on
    # a tied score could then lose the whole tie, so it keeps this far away.
    precision = np.finfo(positives.dtype if positives.dtype.kind == "f" else float).eps
    typical = float(np.median(np.abs(np.r_[positives, negatives])))
    rising, falling = np.sort(positives).astype(float), np.sort(negatives).astype(float)[::-1]

    def clearance(score: float) -> float:
        return max(1e-9, 16 * float(precision)) * max(abs(score), typical) or 1e-300

    risk = targets.risk
    misses = _errors_allowed(len(rising), targets.max_fnr, risk)
    alarms = _errors_allowed(len(falling), targets.max_fpr, risk)
    highest = math.inf if misses is None else rising[misses] - clearance(rising[misses])
    lowest = -math.inf if alarms is None else falling[alarms] + clearance(falling[alarms])
    if lowest > highest:
        best_fpr = binomial.upper_bound(
            int((falling > highest - 2 * clearance(highest)).sum()), len(falling), risk
        )
        best_fnr = binomial.upper_bound(
            int((rising < lowest + 2 * clearance(lowest)).sum()), len(rising), risk
        )
        raise InfeasibleError(
            f"No threshold certifies both max_fnr={targets.max_fnr:g} and max_fpr="
            f"{targets.max_fpr:g} at {100 * targets.confidence:g}% confidence. What can be: at "
            f"max_fnr={targets.max_fnr:g} the smallest max_fpr is {rounded_up(best_fpr)}; at "
            f"max_fpr={targets.max_fpr:g} the smallest max_fnr is {rounded_up(best_fnr)}."
        )
    threshold = float(np.mean([end for end in (lowest, highest) if math.isfinite(end)]))
    missed, alarmed = int((rising <= threshold).sum()), int((falling > threshold).sum())
    # A class that helped to set the threshold is bounded by the errors it was allowed, which were
    # fixed in advance. The errors it happened to make would give too low a bound.
    return threshold, RateCertificate(
        targets.confidence,
        len(rising),
        len(falling),
        missed,
        alarmed,
        binomial.upper_bound(missed if misses is None else misses, len(rising), risk),
        binomial.upper_bound(alarmed if alarms is None else alarms, len(falling), risk),
    )


def _errors_allowed(rows: int, rate: float | None, risk: float) -> int | None:
    if rate is None:
        return None
    return binomial.errors_allowed(rows, rate, risk)

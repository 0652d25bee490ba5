"""The scores of rows that a classifier was not trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from socp_margin._util.types import Array
from socp_margin.metrics.counts import ErrorCounts

# So many scores of each class are enough for a picture.
SAMPLED = 20_000
# A coin's two error rates add up to 1. A classifier whose rates reach this is hardly better.
_GUESSING = 0.9


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The scores of some positive and negative rows. A row above 0 is called positive.

    With a grey zone, a row above 0 and up to its ``width`` is referred instead.
    """

    positives: Array
    negatives: Array
    width: float = field(default=0.0, kw_only=True)

    def __iter__(self) -> Iterator[Array]:
        """Each class's scores in turn."""
        return iter((self.positives, self.negatives))

    @property
    def counts(self) -> ErrorCounts:
        """The rows and the errors of each class."""
        return ErrorCounts(
            n_positive=len(self.positives),
            n_negative=len(self.negatives),
            false_negatives=int((self.positives <= 0).sum()),
            false_positives=int((self.negatives > self.width).sum()),
            referred_positives=int(((self.positives > 0) & (self.positives <= self.width)).sum()),
            referred_negatives=int(((self.negatives > 0) & (self.negatives <= self.width)).sum()),
        )

    @property
    def rates(self) -> tuple[float, float]:
        """The false-negative rate and the false-positive rate."""
        counts = self.counts
        return counts.fnr, counts.fpr


def auc(held: HeldOut) -> float:
    """The chance that a positive outscores a negative, with ties counted as half."""
    negatives = np.sort(held.negatives)
    below = np.searchsorted(negatives, held.positives, "left")
    below_or_tied = np.searchsorted(negatives, held.positives, "right")
    return float((below + below_or_tied).mean() / 2 / len(negatives))


def weakness_warning(counts: ErrorCounts) -> str | None:
    """The same as ``guessing_warning``, for a classifier that may have a grey zone."""
    if not counts.referred > 0:
        return guessing_warning(counts.fnr, counts.fpr)
    # A coin could decide the referred rows, and would be wrong in half of each class.
    if counts.fnr + counts.fpr + counts.referred_at(0.5) < _GUESSING:
        return None
    return (
        "This classifier is hardly better than guessing: on held-out rows it met the rates only by "
        f"referring {counts.referred_positives / counts.n_positive:.1%} of the positives and "
        f"{counts.referred_negatives / counts.n_negative:.1%} of the negatives. It needs better "
        "columns, more rows, or looser rates."
    )


def guessing_warning(fnr: float, fpr: float) -> str | None:
    """What to tell the user of a classifier with these measured rates, if they are that poor."""
    if fnr + fpr < _GUESSING:
        return None
    return (
        f"This classifier is hardly better than guessing: on held-out rows it missed {fnr:.1%} of "
        f"the positives and alarmed on {fpr:.1%} of the negatives, where guessing with as many "
        f"misses alarms on {1 - fnr:.1%}. It needs better columns, more rows, or a looser rate."
    )

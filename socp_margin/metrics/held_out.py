"""The scores of rows that a classifier was not trained on."""

from typing import NamedTuple

from socp_margin._util.types import Array
from socp_margin.metrics.counts import ErrorCounts

# So many scores of each class are enough for a picture.
SAMPLED = 20_000
# A coin's two error rates add up to 1. A classifier whose rates reach this is hardly better.
_GUESSING = 0.9


class HeldOut(NamedTuple):
    """The scores of some positive and negative rows. A row above 0 is called positive."""

    positives: Array
    negatives: Array

    @property
    def counts(self) -> ErrorCounts:
        """The rows and the errors of each class."""
        return ErrorCounts(
            n_positive=len(self.positives),
            n_negative=len(self.negatives),
            false_negatives=int((self.positives <= 0).sum()),
            false_positives=int((self.negatives > 0).sum()),
        )

    @property
    def rates(self) -> tuple[float, float]:
        """The false-negative rate and the false-positive rate."""
        counts = self.counts
        return counts.fnr, counts.fpr


def guessing_warning(fnr: float, fpr: float) -> str | None:
    """What to tell the user of a classifier with these measured rates, if they are that poor."""
    if fnr + fpr < _GUESSING:
        return None
    return (
        f"This classifier is hardly better than guessing: on held-out rows it missed {fnr:.1%} of "
        f"the positives and alarmed on {fpr:.1%} of the negatives, where guessing with as many "
        f"misses alarms on {1 - fnr:.1%}. It needs better columns, more rows, or a looser rate."
    )

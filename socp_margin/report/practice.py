"""What a classifier's rates mean where the positives are as common as in its table."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from socp_margin._util.numbers import percent, whole_percent
from socp_margin.data.labels import Side
from socp_margin.metrics.counts import ErrorCounts


class Practice(NamedTuple):
    """The shares of rows that are positive and ``flagged``, and of alarms that are right."""

    prevalence: float
    flagged: float
    precision: float | None

    @classmethod
    def of(cls, counts: ErrorCounts, class_sizes: Sequence[int]) -> Self:
        """From the rates in ``counts``, whose rows may hold the classes in another proportion."""
        prevalence = class_sizes[Side.POSITIVE] / sum(class_sizes)
        right = prevalence * (1 - counts.fnr)
        flagged = right + (1 - prevalence) * counts.fpr
        return cls(prevalence, flagged, right / flagged if flagged else None)

    def words(self, label: Any) -> str:
        """The figures in a sentence. The ``label`` is that of the positive class."""
        where = f"Where {percent(self.prevalence)} of rows are {label!r}, as in this table,"
        if self.precision is None:
            return f"{where} no row is flagged."
        return (
            f"{where} {percent(self.flagged)} are flagged, with a precision of "
            f"{percent(self.precision)}."
        )


def false_alarm_caveat(precision: float | None) -> str:
    """What to say beside the verdict if most alarms are false, which met rates do not rule out."""
    if precision is not None and precision < 0.5:
        return f"Most alarms are false: {whole_percent(1 - precision)} of them."
    return ""

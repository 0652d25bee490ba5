"""What a classifier's rates mean where the positives are as common as in its table."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from socp_margin._util.numbers import percent, whole_percent
from socp_margin.data.labels import Side
from socp_margin.evaluation.evaluate import DEFAULT_CONFIDENCE
from socp_margin.evaluation.result import interval
from socp_margin.metrics.counts import ErrorCounts


class Practice(NamedTuple):
    """The shares of rows that are positive, flagged and referred, and of alarms that are right."""

    prevalence: float
    flagged: float
    precision: float | None
    referred: float
    referred_interval: tuple[float, float] | None

    @classmethod
    def of(cls, counts: ErrorCounts, class_sizes: Sequence[int], *, has_zone: bool = False) -> Self:
        """From the rates in ``counts``, whose rows may hold the classes in another proportion."""
        prevalence = class_sizes[Side.POSITIVE] / sum(class_sizes)
        right = prevalence * counts.true_positives / counts.n_positive
        flagged = right + (1 - prevalence) * counts.fpr
        return cls(
            prevalence=prevalence,
            flagged=flagged,
            precision=right / flagged if flagged else None,
            referred=counts.referred_at(prevalence),
            referred_interval=_referred_interval(counts, prevalence) if has_zone else None,
        )

    def words(self, label: Any) -> str:
        """The figures in a sentence. The ``label`` is that of the positive class."""
        where = f"Where {percent(self.prevalence)} of rows are {label!r}, as in this table,"
        if self.precision is None:
            return f"{where} no row is flagged."
        return (
            f"{where} {percent(self.flagged)} are flagged, with a precision of "
            f"{percent(self.precision)}."
        )


def _referred_interval(counts: ErrorCounts, prevalence: float) -> tuple[float, float]:
    """The Clopper-Pearson interval at Kish's effective number of rows.

    Reweighted rows are worth fewer. Those in the table's own proportion are worth their number.
    """
    rows = round(
        1 / (prevalence**2 / counts.n_positive + (1 - prevalence) ** 2 / counts.n_negative)
    )
    return interval(round(counts.referred_at(prevalence) * rows), rows, DEFAULT_CONFIDENCE)


def referred_sentence(share: float, ends: tuple[float, float]) -> str:
    """The share of rows in the grey zone, with its interval."""
    low, high = map(percent, ends)
    return (
        f"The grey zone refers {percent(share)} of rows to a person ({DEFAULT_CONFIDENCE:.0%} "
        f"interval: {low} to {high})."
    )


def false_alarm_caveat(precision: float | None) -> str:
    """What to say beside the verdict if most alarms are false, which met rates do not rule out."""
    if precision is not None and precision < 0.5:
        return f"Most alarms are false: {whole_percent(1 - precision)} of them."
    return ""

"""What a certified classifier claims, and the counts that it rests on."""

from dataclasses import InitVar, dataclass, field
from typing import Any, NamedTuple

from socp_margin._util.numbers import at_most, percent
from socp_margin.metrics.counts import ErrorCounts


class SubgroupBound(NamedTuple):
    """One subgroup's held-out errors in one class. ``rate`` is "fnr" or "fpr"."""

    subgroup: Any
    rate: str
    rows: int
    errors: int
    bound: float


@dataclass(frozen=True)
class RateCertificate:
    """Bounds on a classifier's error rates, with the held-out counts that they rest on.

    This is the ``certificate_`` of a ``CertifiedClassifier``. It prints as a sentence.

    Attributes
    ----------
    confidence : float
        The probability, over the draw of the held-out rows, that a bound holds. If both rates were
        asked for, both bounds hold together with it.
    fnr_bound, fpr_bound : float
        Exact (Clopper-Pearson) upper bounds on the miss rate and the false-alarm rate, for new data
        from the same distribution. With subgroups, the bound on a rate that was asked for is the
        largest of theirs.
    n_positive, n_negative : int
        The held-out rows of each class. With groups, a subject gives at most one row to each.
    false_negatives, false_positives : int
        The misses and the false alarms among them.
    subgroups : tuple of named tuples
        One for each subgroup and each rate that was asked for, with the fields ``subgroup``,
        ``rate`` ("fnr" or "fpr"), ``rows``, ``errors`` and ``bound``. These bounds hold together.
    referred_positives, referred_negatives : int
        The held-out rows of each class that lie in the grey zone.
    referred : float
        The share of all rows that the grey zone holds. It is an estimate, and no part of the
        promise.
    """

    confidence: float
    n_positive: int
    n_negative: int
    false_negatives: int
    false_positives: int
    fnr_bound: float
    fpr_bound: float
    subgroups: tuple[SubgroupBound, ...] = field(default=(), kw_only=True, repr=False)
    referred_positives: int = field(default=0, kw_only=True, repr=False)
    referred_negatives: int = field(default=0, kw_only=True, repr=False)
    referred: float = field(default=0.0, kw_only=True, repr=False)
    # The positive and the negative label belong to the model. They are kept out of the fields, so
    # that they are neither compared nor saved with the certificate.
    _labels: InitVar[tuple[Any, Any] | None] = None
    # So does the fact that both rates were asked for, without which the bounds hold only apart.
    _together: InitVar[bool] = False

    def __post_init__(self, _labels: tuple[Any, Any] | None, _together: bool) -> None:
        vars(self).update(_labels=_labels, _together=_together)

    @property
    def counts(self) -> ErrorCounts:
        """The held-out rows and errors, as the record that all other counts use.

        :meta private:
        """
        return ErrorCounts(
            n_positive=self.n_positive,
            n_negative=self.n_negative,
            false_negatives=self.false_negatives,
            false_positives=self.false_positives,
            referred_positives=self.referred_positives,
            referred_negatives=self.referred_negatives,
        )

    @property
    def fnr_bounds(self) -> dict[Any, float]:
        """The bound on the miss rate in each subgroup, if ``max_fnr`` was asked for."""
        return {each.subgroup: each.bound for each in self.subgroups if each.rate == "fnr"}

    @property
    def fpr_bounds(self) -> dict[Any, float]:
        """The bound on the false-alarm rate in each subgroup, if ``max_fpr`` was asked for."""
        return {each.subgroup: each.bound for each in self.subgroups if each.rate == "fpr"}

    def __str__(self) -> str:
        labels = vars(self).get("_labels")
        positive, negative = (f" of class {label!r}" for label in labels) if labels else ("", "")
        apart = "" if vars(self).get("_together") else " for each of the two rates separately"
        summary = (
            f"With {100 * self.confidence:.12g}% confidence{apart}, "
            "on new data from the same source: "
            f"false negatives at most {at_most(self.fnr_bound)}{positive} "
            f"({self.false_negatives} of {self.n_positive} held-out positives), "
            f"false positives at most {at_most(self.fpr_bound)}{negative} "
            f"({self.false_positives} of {self.n_negative} held-out negatives)."
        )
        if self.referred:
            summary += f" About {percent(self.referred)} of the rows are referred."
        return "\n  ".join([summary, *map(_line, self.subgroups)])


def _line(each: SubgroupBound) -> str:
    kind = "negatives" if each.rate == "fnr" else "positives"
    return (
        f"In {each.subgroup!r}: false {kind} at most {at_most(each.bound)} "
        f"({each.errors} of {each.rows})."
    )

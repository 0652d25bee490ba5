"""What a certified classifier claims, and the counts that it rests on."""

from dataclasses import InitVar, dataclass, field
from decimal import ROUND_CEILING, Context
from typing import Any, NamedTuple


class SubgroupBound(NamedTuple):
    """One subgroup's held-out errors in one class. ``rate`` is "fnr" or "fpr"."""

    subgroup: Any
    rate: str
    rows: int
    errors: int
    bound: float


@dataclass(frozen=True)
class RateCertificate:
    """The held-out errors, and the bounds that follow from them.

    Attributes
    ----------
    n_positive, n_negative, false_negatives, false_positives
        The held-out rows, and the errors among them. With groups, a subject gives one row a class.
    fnr_bound, fpr_bound
        Exact (Clopper-Pearson) upper bounds on the rates for new data from the same distribution.
        Each holds with probability ``confidence``, and both together do if both were asked for.
        With subgroups, the bound on a rate that was asked for is the largest of theirs.
    fnr_bounds, fpr_bounds
        The bound in each subgroup, for a rate that was asked for. They all hold together.
    subgroups
        The same bounds with their counts, as records of subgroup, rate, rows, errors and bound.
    """

    confidence: float
    n_positive: int
    n_negative: int
    false_negatives: int
    false_positives: int
    fnr_bound: float
    fpr_bound: float
    subgroups: tuple[SubgroupBound, ...] = field(default=(), kw_only=True, repr=False)
    # The positive and the negative label. They are the model's, and so are no field.
    _labels: InitVar[tuple[Any, Any] | None] = None

    def __post_init__(self, _labels: tuple[Any, Any] | None) -> None:
        vars(self)["_labels"] = _labels

    @property
    def fnr_bounds(self) -> dict[Any, float]:
        return {each.subgroup: each.bound for each in self.subgroups if each.rate == "fnr"}

    @property
    def fpr_bounds(self) -> dict[Any, float]:
        return {each.subgroup: each.bound for each in self.subgroups if each.rate == "fpr"}

    def __str__(self) -> str:
        labels = vars(self).get("_labels")
        first, second = (f" of class {label!r}" for label in labels) if labels else ("", "")
        return (
            f"With {100 * self.confidence:.12g}% confidence, on new data from the same source: "
            f"false negatives at most {_percent_above(self.fnr_bound)}{first} "
            f"({self.false_negatives} of {self.n_positive} held-out positives), "
            f"false positives at most {_percent_above(self.fpr_bound)}{second} "
            f"({self.false_positives} of {self.n_negative} held-out negatives)."
        ) + "".join(map(_line, self.subgroups))


def _line(each: SubgroupBound) -> str:
    kind = "negatives" if each.rate == "fnr" else "positives"
    return (
        f"\n  In {each.subgroup!r}: false {kind} at most {_percent_above(each.bound)} "
        f"({each.errors} of {each.rows})."
    )


def _percent_above(bound: float) -> str:
    """A bound to three digits, rounded up so that it stays true."""
    return f"{Context(3, ROUND_CEILING).create_decimal(f'{100 * bound:.12g}'):f}%"

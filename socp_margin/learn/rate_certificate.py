"""What a certified classifier claims, and the counts that it rests on."""

from dataclasses import InitVar, dataclass
from decimal import ROUND_CEILING, Context
from typing import Any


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
    """

    confidence: float
    n_positive: int
    n_negative: int
    false_negatives: int
    false_positives: int
    fnr_bound: float
    fpr_bound: float
    # The positive and the negative label. They are the model's, and so are no field.
    _labels: InitVar[tuple[Any, Any] | None] = None

    def __post_init__(self, _labels: tuple[Any, Any] | None) -> None:
        vars(self)["_labels"] = _labels

    def __str__(self) -> str:
        labels = vars(self).get("_labels")
        first, second = (f" of class {label!r}" for label in labels) if labels else ("", "")
        return (
            f"With {100 * self.confidence:.12g}% confidence, on new data from the same source: "
            f"false negatives at most {_percent_above(self.fnr_bound)}{first} "
            f"({self.false_negatives} of {self.n_positive} held-out positives), "
            f"false positives at most {_percent_above(self.fpr_bound)}{second} "
            f"({self.false_positives} of {self.n_negative} held-out negatives)."
        )


def _percent_above(bound: float) -> str:
    """A bound to three digits, rounded up so that it stays true."""
    return f"{Context(3, ROUND_CEILING).create_decimal(f'{100 * bound:.12g}'):f}%"

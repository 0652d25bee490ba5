"""The record of a classifier's errors, and a way to count them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from socp_margin._util.types import Indices, Mask
from socp_margin.data.groups import subgroup_order
from socp_margin.data.labels import Side


@dataclass(frozen=True)
class ErrorCounts:
    """The rows of each class, and the errors among them. A rate of no rows is NaN.

    A row that is referred to a person is neither an error nor an alarm, but counts in its class.
    """

    n_positive: int
    n_negative: int
    false_negatives: int
    false_positives: int
    referred_positives: int = field(default=0, kw_only=True)
    referred_negatives: int = field(default=0, kw_only=True)

    def rows(self, side: Side) -> int:
        """The number of rows of one class.

        :meta private:
        """
        return self.n_positive if side == Side.POSITIVE else self.n_negative

    def errors(self, side: Side) -> int:
        """The number of rows of one class that were given the other.

        :meta private:
        """
        return self.false_negatives if side == Side.POSITIVE else self.false_positives

    @property
    def fnr(self) -> float:
        """The share of the positive rows that were missed, or NaN if there are none."""
        return _share(self.false_negatives, self.n_positive)

    @property
    def fpr(self) -> float:
        """The share of the negative rows that raised an alarm, or NaN if there are none."""
        return _share(self.false_positives, self.n_negative)

    @property
    def true_positives(self) -> int:
        """The number of positive rows that raised an alarm.

        :meta private:
        """
        return self.n_positive - self.false_negatives - self.referred_positives

    @property
    def precision(self) -> float:
        """The share of the alarms that were right, or NaN if there were none.

        Unlike the two rates, it depends on how common the positives are.
        """
        return _share(self.true_positives, self.true_positives + self.false_positives)

    @property
    def referred(self) -> float:
        """The share of the rows that lie in the model's grey zone.

        Such a row counts in its class, and is neither a miss nor a false alarm.
        """
        referred = self.referred_positives + self.referred_negatives
        return _share(referred, self.n_positive + self.n_negative)

    def referred_at(self, prevalence: float) -> float:
        """The share that would be referred where this share of the rows is positive.

        :meta private:
        """
        of_positives = _share(self.referred_positives, self.n_positive)
        of_negatives = _share(self.referred_negatives, self.n_negative)
        return prevalence * of_positives + (1 - prevalence) * of_negatives


class ErrorCounter:
    """Counts errors a batch at a time, in all the rows and in each subgroup."""

    def __init__(self) -> None:
        # A row for each subgroup, and a column for each field of ErrorCounts.
        self._counts = np.zeros((1, 6), dtype=np.int64)

    def add(
        self,
        positive: Mask,
        alarm: Mask,
        subgroups: Indices | None = None,
        referred: Mask | None = None,
    ) -> None:
        """Count some rows, given which are positive, which were called so, and their subgroups.

        What a ``referred`` row was called is ignored.
        """
        if referred is None:
            referred = np.zeros(len(positive), dtype=bool)
        if subgroups is None:
            subgroups = np.zeros(len(positive), dtype=np.intp)
        size = max(len(self._counts), int(subgroups.max(initial=0)) + 1)
        self._counts = np.pad(self._counts, ((0, size - len(self._counts)), (0, 0)))
        fields = (
            positive,
            ~positive,
            positive & ~alarm & ~referred,
            ~positive & alarm & ~referred,
            positive & referred,
            ~positive & referred,
        )
        for column, chosen in enumerate(fields):
            self._counts[:, column] += np.bincount(subgroups[chosen], minlength=size)

    @property
    def total(self) -> ErrorCounts:
        """The counts of all the rows."""
        return _from_columns(self._counts.sum(axis=0).tolist())

    def by_subgroup(self, names: Sequence[Any]) -> dict[Any, ErrorCounts]:
        """The counts under each subgroup's name, in the order in which to list them."""
        found = dict(zip(names, self._counts.tolist(), strict=False))
        return {
            name: _from_columns(found[name]) if name in found else ErrorCounts(0, 0, 0, 0)
            for name in sorted(names, key=subgroup_order)
        }


def _from_columns(counts: Sequence[int]) -> ErrorCounts:
    *errors, positives, negatives = counts
    return ErrorCounts(*errors, referred_positives=positives, referred_negatives=negatives)


def _share(count: int, rows: int) -> float:
    return count / rows if rows else math.nan

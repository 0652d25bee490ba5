"""Labelled rows that need not fit in memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from socp_margin._util.memory import require_memory
from socp_margin._util.types import Indices, Mask, Matrix
from socp_margin.data.groups import Groups, assign_folds
from socp_margin.data.labels import Side
from socp_margin.data.schema import Column, expanded_width

_BATCH = 2**20  # The numbers in a batch once it is expanded, which take 8 MB.
# Multiples of the golden section spread more evenly round a circle than those of any other share.
_GOLDEN_SECTION = 0.618034


@dataclass(frozen=True, eq=False)
class Batches:
    """Rows that can be read many times, a batch at a time.

    ``read`` yields each batch, and which of its rows are positive. The rows are coded under the
    ``schema``, or are sparse if there is none. ``labels`` and ``counts`` are those of the positive
    and the negative class. ``groups`` has each row's subject, and ``subgroups`` its part of the
    population, if any are named. A selection keeps the name of a subgroup that it has no row of.
    """

    read: Callable[[], Iterator[tuple[Matrix, Mask]]]
    labels: NDArray[Any]
    counts: tuple[int, int]
    width: int
    schema: Sequence[Column] | None
    groups: Indices | None = None
    subgroups: Groups | None = None

    @classmethod
    def of(
        cls,
        X: Matrix,
        positive: Mask,
        labels: NDArray[Any],
        schema: Sequence[Column] | None,
        groups: Indices | None = None,
        subgroups: Groups | None = None,
    ) -> Self:
        """Rows that are in memory already."""
        m = len(positive)
        step = m if schema is None else batch_height(schema)

        def read() -> Iterator[tuple[Matrix, Mask]]:
            return ((X[i : i + step], positive[i : i + step]) for i in range(0, m, step))

        counts = int(positive.sum()), int((~positive).sum())
        return cls(read, labels, counts, X.shape[1], schema, groups, subgroups)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.counts), self.width

    @cached_property
    def positive(self) -> Mask:
        """Which of all the rows are positive."""
        return np.concatenate([positive for _, positive in self.read()])

    def y(self, positive: Mask) -> NDArray[Any]:
        """The labels of a batch."""
        return np.asarray(self.labels[np.where(positive, Side.POSITIVE, Side.NEGATIVE)])

    def where(self, chosen: Mask) -> Self:
        """The rows that a mask over all of them chooses."""

        def read() -> Iterator[tuple[Matrix, Mask]]:
            start = 0
            for X, positive in self.read():
                part = chosen[start : start + len(positive)]
                start += len(positive)
                if part.any():
                    yield X[part], positive[part]

        counts = int((chosen & self.positive).sum()), int((chosen & ~self.positive).sum())
        groups = None if self.groups is None else self.groups[chosen]
        subgroups = self.subgroups_at(chosen)
        return replace(self, read=read, counts=counts, groups=groups, subgroups=subgroups)

    def subgroups_at(self, rows: Mask | slice) -> Groups | None:
        """The subgroups of some of the rows, if there are subgroups."""
        if self.subgroups is None:
            return None
        return Groups(self.subgroups.codes[rows], self.subgroups.names)

    def batch_subgroups(self) -> Callable[[int], Groups | None]:
        """A function to call with the height of each batch in turn, for its rows' subgroups."""
        start = 0

        def following(height: int) -> Groups | None:
            nonlocal start
            rows = slice(start, start + height)
            start += height
            return self.subgroups_at(rows)

        return following

    def split(self, ranges: tuple[range, range]) -> tuple[Self, Self]:
        """The rows whose place lies in their class's range, and the rest, whatever their groups.

        A row's place is its rank in its class times a stride near the golden section, modulo the
        class's size. So any range is spread evenly through a sorted file, and no list is kept.
        """
        if self.groups is not None or self.subgroups is not None:
            chosen = np.concatenate([mask for _, _, mask in self._within(ranges)])
            return self.where(chosen), self.where(~chosen)
        positives, negatives = map(len, ranges)
        rest = self.counts[Side.POSITIVE] - positives, self.counts[Side.NEGATIVE] - negatives
        return (
            replace(
                self, read=lambda: self._chosen(ranges, inside=True), counts=(positives, negatives)
            ),
            replace(self, read=lambda: self._chosen(ranges, inside=False), counts=rest),
        )

    def at_most(self, sizes: tuple[int, int]) -> Self:
        """No more than so many rows of each class."""
        positives, negatives = (min(sizes[side], self.counts[side]) for side in Side)
        if (positives, negatives) == self.counts:
            return self
        chosen, _ = self.split((range(positives), range(negatives)))
        return chosen

    def sample(self, size: int) -> Self:
        """About this many rows, or all if there are fewer, with the classes in proportion."""
        positives, negatives = (math.ceil(size * count / self.shape[0]) for count in self.counts)
        return self.at_most((positives, negatives))

    def without_fold(self, k: int, folds: int) -> Self:
        """The rows of every fold but one."""
        if self.groups is not None:
            return self.where(self._folds_by_group(self.groups, folds) != k)
        positives, negatives = (range(k * m // folds, (k + 1) * m // folds) for m in self.counts)
        _, rest = self.split((positives, negatives))
        return rest

    def folds(self, folds: int) -> Iterator[tuple[Matrix, Mask, Indices]]:
        """Each batch, which of its rows are positive, and the fold of each. Groups stay whole."""
        if self.groups is None:
            for X, positive, places in self._placed():
                # This is the k for which the place lies in the range that without_fold leaves out.
                yield X, positive, ((places + 1) * folds - 1) // np.where(positive, *self.counts)
            return
        assignment = self._folds_by_group(self.groups, folds)
        start = 0
        for X, positive in self.read():
            yield X, positive, assignment[start : start + len(positive)]
            start += len(positive)

    def whole(self) -> tuple[Matrix, Mask]:
        """All the batches together."""
        if self.schema is not None:
            m, n = self.shape
            work = f"Holding {m:,} rows of {n:,} features for a kernel"
            require_memory(3 * m * n, work, "Use the linear kernel, or fewer rows.")
        X, positive = zip(*self.read(), strict=True)
        if len(X) == 1:
            return X[0], positive[0]
        if self.schema is None:
            return sparse.vstack(X, "csr"), np.concatenate(positive)
        # Concatenating loses the array's subclass, which says that the rows are coded already.
        return np.concatenate(X).view(type(X[0])), np.concatenate(positive)

    def _folds_by_group(self, groups: Indices, folds: int) -> Indices:
        return assign_folds(groups, self.positive, folds, np.random.default_rng(0))

    def _chosen(
        self, ranges: tuple[range, range], *, inside: bool
    ) -> Iterator[tuple[Matrix, Mask]]:
        for X, positive, within in self._within(ranges):
            chosen = within if inside else ~within
            if chosen.any():
                yield X[chosen], positive[chosen]

    def _within(self, ranges: tuple[range, range]) -> Iterator[tuple[Matrix, Mask, Mask]]:
        for X, positive, places in self._placed():
            if_positive, if_negative = (
                (each.start <= places) & (places < each.stop) for each in ranges
            )
            yield X, positive, np.where(positive, if_positive, if_negative)

    def _placed(self) -> Iterator[tuple[Matrix, Mask, Indices]]:
        """Each batch, which of its rows are positive, and each row's place: see ``split``."""
        counts = [max(count, 1) for count in self.counts]
        strides = [_stride(count) for count in counts]
        seen = [0, 0]
        for X, positive in self.read():
            places = np.empty(len(positive), dtype=np.intp)
            for side, members in ((Side.POSITIVE, positive), (Side.NEGATIVE, ~positive)):
                size = int(members.sum())
                # This product is reduced as a Python integer, because it could overflow NumPy's.
                first = seen[side] * strides[side] % counts[side]
                places[members] = (first + np.arange(size) * strides[side]) % counts[side]
                seen[side] += size
            yield X, positive, places


def batch_height(schema: Sequence[Column]) -> int:
    """The rows in a batch: few enough to expand, and enough to be worth merging into moments."""
    n = expanded_width(schema) + 1
    return max(_BATCH // n, 4 * n)


def _stride(count: int) -> int:
    """A step near the golden section, coprime to the count so that no two rows share a place."""
    strides = range(int(_GOLDEN_SECTION * count), 2 * count)
    return next(stride for stride in strides if math.gcd(stride, count) == 1)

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
from socp_margin.data.groups import Groups, deal
from socp_margin.data.schema import Column, expanded_width

_BATCH = 2**20  # numbers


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
        m, step = len(positive), len(positive) if schema is None else batch_height(schema)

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
        return np.asarray(self.labels[(~positive).astype(int)])

    def where(self, chosen: Mask) -> Self:
        """The rows that a mask over all of them chooses."""

        def read() -> Iterator[tuple[Matrix, Mask]]:
            start = 0
            for X, positive in self.read():
                if (part := chosen[start : (start := start + len(positive))]).any():
                    yield X[part], positive[part]

        counts = int((chosen & self.positive).sum()), int((chosen & ~self.positive).sum())
        groups = None if self.groups is None else self.groups[chosen]
        subgroups = self.subgroups_at(chosen)
        return replace(self, read=read, counts=counts, groups=groups, subgroups=subgroups)

    def subgroups_at(self, rows: Mask | slice) -> Groups | None:
        """The subgroups of some of the rows, if there are subgroups."""
        return self.subgroups and Groups(self.subgroups.codes[rows], self.subgroups.names)

    def batch_subgroups(self) -> Callable[[int], Groups | None]:
        """A function to call with the height of each batch in turn, for its rows' subgroups."""
        start = 0

        def following(height: int) -> Groups | None:
            nonlocal start
            return self.subgroups_at(slice(start, start := start + height))

        return following

    def split(self, ranges: tuple[range, range]) -> tuple[Self, Self]:
        """The rows whose place lies in their class's range, and the rest, whatever their groups.

        A row's place is its rank in its class times a stride near the golden section, modulo the
        class's size. So any range is spread evenly through a sorted file, and no list is kept.
        """
        if self.groups is not None or self.subgroups is not None:
            chosen = np.concatenate([mask for _, _, mask in self._within(ranges)])
            return self.where(chosen), self.where(~chosen)
        inside = len(ranges[0]), len(ranges[1])
        outside = self.counts[0] - inside[0], self.counts[1] - inside[1]
        return (
            replace(self, read=lambda: self._chosen(ranges, True), counts=inside),
            replace(self, read=lambda: self._chosen(ranges, False), counts=outside),
        )

    def at_most(self, sizes: tuple[int, int]) -> Self:
        """No more than so many rows of each class."""
        first, second = (min(pair) for pair in zip(sizes, self.counts, strict=True))
        return (
            self if (first, second) == self.counts else self.split((range(first), range(second)))[0]
        )

    def sample(self, size: int) -> Self:
        """About this many rows, or all if there are fewer, with the classes in proportion."""
        first, second = (math.ceil(size * count / self.shape[0]) for count in self.counts)
        return self.at_most((first, second))

    def without_fold(self, k: int, folds: int) -> Self:
        """The rows of every fold but one."""
        if self.groups is not None:
            return self.where(self._dealt(self.groups, folds) != k)
        first, second = (range(k * m // folds, (k + 1) * m // folds) for m in self.counts)
        return self.split((first, second))[1]

    def folds(self, folds: int) -> Iterator[tuple[Matrix, Mask, Indices]]:
        """Each batch, which of its rows are positive, and the fold of each. Groups stay whole."""
        dealt, start = None if self.groups is None else self._dealt(self.groups, folds), 0
        for X, positive, places in self._placed():
            if dealt is None:
                yield X, positive, ((places + 1) * folds - 1) // np.where(positive, *self.counts)
            else:
                yield X, positive, dealt[start : (start := start + len(positive))]

    def whole(self) -> tuple[Matrix, Mask]:
        """All the batches together."""
        if self.schema is not None:
            m, n = self.shape
            work = f"Holding {m:,} rows of {n:,} features for a kernel"
            require_memory(3 * m * n, work, "Use the linear kernel, or fewer rows.")
        X, positive = zip(*self.read(), strict=True)
        if len(X) == 1:
            return X[0], positive[0]
        rows = (
            sparse.vstack(X, "csr") if self.schema is None else np.concatenate(X).view(type(X[0]))
        )
        return rows, np.concatenate(positive)

    def _dealt(self, groups: Indices, folds: int) -> Indices:
        return deal(groups, self.positive, folds, np.random.default_rng(0))

    def _chosen(self, ranges: tuple[range, range], inside: bool) -> Iterator[tuple[Matrix, Mask]]:
        for X, positive, within in self._within(ranges):
            if (chosen := within == inside).any():
                yield X[chosen], positive[chosen]

    def _within(self, ranges: tuple[range, range]) -> Iterator[tuple[Matrix, Mask, Mask]]:
        for X, positive, places in self._placed():
            first, second = ((each.start <= places) & (places < each.stop) for each in ranges)
            yield X, positive, np.where(positive, first, second)

    def _placed(self) -> Iterator[tuple[Matrix, Mask, Indices]]:
        seen, strides = [0, 0], [_stride(max(count, 1)) for count in self.counts]
        for X, positive in self.read():
            places = np.empty(len(positive), dtype=np.intp)
            for side, members in enumerate((positive, ~positive)):
                size, count, stride = int(members.sum()), max(self.counts[side], 1), strides[side]
                places[members] = (seen[side] * stride % count + np.arange(size) * stride) % count
                seen[side] += size
            yield X, positive, places


def batch_height(schema: Sequence[Column]) -> int:
    """The rows in a batch: few enough to expand, and enough to be worth merging into moments."""
    n = expanded_width(schema) + 1
    return max(_BATCH // n, 4 * n)


def _stride(count: int) -> int:
    return next(s for s in range(int(0.618034 * count), 2 * count) if math.gcd(s, count) == 1)

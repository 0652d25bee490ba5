"""Labelled rows that need not fit in memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Batches:
    """Rows that can be read many times, a batch at a time.

    ``read`` yields each batch, and which of its rows are positive. ``labels`` and ``counts`` are
    those of the positive and the negative class.
    """

    read: Callable[[], Iterator[tuple[Array, Mask]]]
    labels: NDArray[Any]
    counts: tuple[int, int]
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.counts), self.width

    def y(self, positive: Mask) -> NDArray[Any]:
        """The labels of a batch."""
        return np.asarray(self.labels[(~positive).astype(int)])

    def split(self, ranges: tuple[range, range]) -> tuple[Self, Self]:
        """The rows whose place lies in their class's range, and the rest.

        A row's place is its rank in its class times a stride near the golden section, modulo the
        class's size. So any range is spread evenly through a sorted file, and no list is kept.
        """
        inside = len(ranges[0]), len(ranges[1])
        outside = self.counts[0] - inside[0], self.counts[1] - inside[1]
        return (
            replace(self, read=lambda: self._chosen(ranges, True), counts=inside),
            replace(self, read=lambda: self._chosen(ranges, False), counts=outside),
        )

    def sample(self, size: int) -> Self:
        """About this many rows, or all if there are fewer, with the classes in proportion."""
        share = min(size / self.shape[0], 1.0)
        first, second = (range(math.ceil(share * count)) for count in self.counts)
        return self.split((first, second))[0]

    def fold(self, k: int, folds: int) -> tuple[Self, Self]:
        """The rows of one fold, and the rest."""
        first, second = (range(k * m // folds, (k + 1) * m // folds) for m in self.counts)
        return self.split((first, second))

    def folds(self, folds: int) -> Iterator[tuple[Array, Mask, Indices]]:
        """Each batch, which of its rows are positive, and the fold of each."""
        for X, positive, places in self._placed():
            yield X, positive, ((places + 1) * folds - 1) // np.where(positive, *self.counts)

    def whole(self) -> tuple[Array, Mask]:
        """All the batches together."""
        m, n = self.shape
        work = f"Holding {m:,} rows of {n:,} features for a kernel"
        require_memory(3 * m * n, work, "Use the linear kernel, or fewer rows.")
        X, positive = zip(*self.read(), strict=True)
        return np.concatenate(X).view(type(X[0])), np.concatenate(positive)

    def _chosen(self, ranges: tuple[range, range], inside: bool) -> Iterator[tuple[Array, Mask]]:
        for X, positive, places in self._placed():
            first, second = ((each.start <= places) & (places < each.stop) for each in ranges)
            if (chosen := np.where(positive, first, second) == inside).any():
                yield X[chosen], positive[chosen]

    def _placed(self) -> Iterator[tuple[Array, Mask, Indices]]:
        seen, strides = [0, 0], [_stride(count) for count in self.counts]
        for X, positive in self.read():
            places = np.empty(len(positive), dtype=np.intp)
            for side, members in enumerate((positive, ~positive)):
                size, count, stride = int(members.sum()), self.counts[side], strides[side]
                places[members] = (seen[side] * stride % count + np.arange(size) * stride) % count
                seen[side] += size
            yield X, positive, places


def _stride(count: int) -> int:
    return next(s for s in range(int(0.618034 * count), 2 * count) if math.gcd(s, count) == 1)

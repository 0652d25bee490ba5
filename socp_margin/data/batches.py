"""Labelled rows that need not fit in memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Mask


@dataclass(frozen=True, eq=False)
class Batches:
    """Rows that can be read many times, a batch at a time. The estimators take them as X.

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

    def map(self, transform: Callable[[Array], Array]) -> Self:
        """The same rows, transformed as they are read."""
        return replace(self, read=lambda: ((transform(X), mask) for X, mask in self.read()))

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

    def whole(self) -> tuple[Array, Mask]:
        """All the batches together."""
        m, n = self.shape
        work = f"Holding {m:,} rows of {n:,} features for a kernel"
        require_memory(3 * m * n, work, "Use the linear kernel, or fewer rows.")
        X, positive = zip(*self.read(), strict=True)
        return np.concatenate(X), np.concatenate(positive)

    def _chosen(self, ranges: tuple[range, range], inside: bool) -> Iterator[tuple[Array, Mask]]:
        seen, strides = [0, 0], [_stride(count) for count in self.counts]
        for X, positive in self.read():
            chosen = np.empty(len(X), dtype=bool)
            for side, members in enumerate((positive, ~positive)):
                size, count, stride = int(members.sum()), self.counts[side], strides[side]
                places = (seen[side] * stride % count + np.arange(size) * stride) % count
                wanted = (ranges[side].start <= places) & (places < ranges[side].stop)
                chosen[members] = wanted == inside
                seen[side] += size
            if chosen.any():
                yield X[chosen], positive[chosen]


def _stride(count: int) -> int:
    return next(s for s in range(int(0.618034 * count), 2 * count) if math.gcd(s, count) == 1)

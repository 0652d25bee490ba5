"""Count the rows and the errors of each subgroup, a batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin._util.types import Indices, Mask
from socp_margin.data.groups import subgroup_order


class Tally:
    """For each subgroup: the positives, the negatives, and the errors among each."""

    def __init__(self) -> None:
        self._counts = np.zeros((1, 4), dtype=np.int64)

    def add(self, positive: Mask, called: Mask, subgroups: Indices) -> None:
        """Count some rows, given which are positive, which were called so, and their subgroups."""
        size = max(len(self._counts), int(subgroups.max()) + 1)
        self._counts = np.pad(self._counts, ((0, size - len(self._counts)), (0, 0)))
        for k, chosen in enumerate((positive, ~positive, positive & ~called, ~positive & called)):
            self._counts[:, k] += np.bincount(subgroups[chosen], minlength=size)

    @property
    def total(self) -> list[int]:
        """The four counts of all the rows."""
        return [int(count) for count in self._counts.sum(axis=0)]

    def named(self, names: Sequence[Any]) -> dict[Any, list[int]]:
        """The four counts under each subgroup's name, in the order to list them in."""
        found = dict(zip(names, self._counts.tolist(), strict=False))
        return {name: found.get(name, [0] * 4) for name in sorted(names, key=subgroup_order)}

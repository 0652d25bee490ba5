"""Forward selection of the columns in which the ellipsoids can grow most before they touch."""

import numpy as np

from socp_margin._util.linalg import times
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.subsets.columns import ColumnGroups
from socp_margin.geometry.subsets.stack import Stack

# Each subset's weights are revised so many times, which is enough to rank the subsets.
_ROUNDS = 3
# One step tries as many columns as this much arithmetic allows, and never fewer than the least.
_WORK = 2**22
_LEAST_TRIED = 8
# A κ that cannot be positive is given this value, to keep the matrices definite.
_LEAST_KAPPA = 1e-6


def forward(columns: ColumnGroups, held: Array, growing: Array) -> list[int]:
    """Columns that allow a large λ in κ = held + λ·growing. Those have an entry for each class."""
    chosen: list[int] = []
    free = np.arange(columns.count)
    weights = np.ones(2)
    r = columns.pair.d
    for _ in range(columns.limit):
        most = max(_WORK // (len(columns.features(chosen)) + 1) ** 3, _LEAST_TRIED)
        tried = free
        if len(free) > most:
            sizes_left = columns.totals((r / columns.sizes) ** 2)[free]
            tried = free[np.argsort(-sizes_left, kind="stable")[:most]]
        winners = [
            _best_of(columns, chosen, added, held, growing, weights)
            for added in columns.batches(chosen, tried)
        ]
        _, column, weights, r = max(winners, key=lambda winner: winner[0])
        chosen.append(column)
        free = free[free != column]
    return chosen


def _best_of(
    columns: ColumnGroups,
    fixed: list[int],
    added: Indices,
    held: Array,
    growing: Array,
    start: Array,
) -> tuple[float, int, Array, Array]:
    """The merit of the best column to add, the column, its weights, and what it leaves of d."""
    stack = Stack(columns, columns.extended(fixed, added))
    weights = start[:, None].repeat(len(added), axis=1)
    for _ in range(_ROUNDS):
        used = weights
        y = stack.solve(used)
        _, spreads = stack.normalised(y, stack.measure(y)[1])
        taken = held.dot(spreads)
        growth = np.maximum((1 - taken) / growing.dot(spreads), 0.0)
        weights = np.maximum(held[:, None] + growing[:, None] * growth, _LEAST_KAPPA) / spreads
    # Until the κ that is held can be met, the merit is the share of it that can.
    merits = np.where(y.any(axis=1), growth + 1 / np.maximum(taken, 1.0), 0.0)
    best = int(merits.argmax())
    rows = columns.grams[:, stack.features[best]]
    r = columns.pair.d - times((used[0, best] * rows[0] + used[1, best] * rows[1]).T, y[best])
    return float(merits[best]), int(added[best]), weights[:, best], r

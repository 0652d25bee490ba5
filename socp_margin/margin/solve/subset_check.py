"""Bound the margin of every subset of the columns, by replaying a proof that is not trusted.

The check keeps its own account of the subsets that are still open, and only a pair of points whose
distance it has measured takes any off. So no proof can leave a subset out: one that is cut short,
or that breaks the rules, bounds nothing.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from socp_margin.geometry.subsets.columns import ColumnGroups
from socp_margin.geometry.subsets.proof import Branch, Leaves, Prune, Step, bounds_by_column
from socp_margin.geometry.subsets.stack import Stack


class _OpenSubsets(NamedTuple):
    fixed: list[int]
    free: set[int]


def widest_margin(columns: ColumnGroups, proof: Iterable[Step]) -> float:
    """The bound that the proof gives on every subset's margin: 0 if all touch, and inf if none."""
    nodes = [_OpenSubsets([], set(range(columns.count)))]
    largest = 0.0
    for step in proof:
        if not nodes:
            break
        node = nodes[-1]
        places = columns.limit - len(node.fixed)
        named = [step.column] if isinstance(step, Branch) else step.columns.tolist()
        if not node.free.issuperset(named):
            return math.inf

        if isinstance(step, Branch):
            square = 0.0 if places else math.inf
        elif isinstance(step, Prune):
            square = _pruned(columns, node, step)
        else:
            square = _leaves(columns, node, step) if places == 1 else math.inf
        if not square < math.inf:  # This also refuses NaN.
            return math.inf
        largest = max(largest, square)

        node.free.difference_update(named)
        if isinstance(step, Branch):
            nodes.append(_OpenSubsets([*node.fixed, step.column], node.free.copy()))
        elif not places:
            nodes.pop()
        while nodes and len(nodes[-1].fixed) + len(nodes[-1].free) < columns.limit:
            nodes.pop()
    return math.inf if nodes else math.sqrt(largest)


def _pruned(columns: ColumnGroups, node: _OpenSubsets, step: Prune) -> float:
    """The largest ‖r_S‖² among the subsets that the step takes off."""
    ranks = columns.pair.first.shape.rank, columns.pair.second.shape.rank
    if (len(step.first), len(step.second)) != ranks:
        return math.inf
    squares = columns.squares(step.first, step.second)
    fixed, places = float(squares[node.fixed].sum()), columns.limit - len(node.fixed)
    if not places:
        return fixed
    free = list(node.free)
    squares[free] = bounds_by_column(fixed, squares[free], places)
    return float(squares[step.columns].max(initial=0.0))


def _leaves(columns: ColumnGroups, node: _OpenSubsets, step: Leaves) -> float:
    """The same, where each subset has its own points."""
    if len(set(columns.widths[step.columns].tolist())) != 1:
        return math.inf
    stack = Stack(columns, columns.extended(node.fixed, step.columns))
    if step.y.shape != stack.d.shape or step.weights.shape != (2, len(step.y)):
        return math.inf
    return float(stack.squares(step.y, step.weights, stack.measure(step.y)).max())

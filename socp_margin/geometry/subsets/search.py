"""Branch and bound for the columns in which two ellipsoids lie furthest apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socp_margin._util.linalg import dot, norm
from socp_margin._util.progress import Advance
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.subsets.columns import LEAST_SPREAD, Columns
from socp_margin.geometry.subsets.forward import forward
from socp_margin.geometry.subsets.proof import Branch, Leaves, Prune, Step, bounds_by_column
from socp_margin.geometry.subsets.relaxation import relax
from socp_margin.geometry.subsets.stack import Stack

# A subset that so many rounds in a stack have not closed is solved by itself.
_STACK_ROUNDS = 8
_NO_COLUMNS = np.empty(0, dtype=np.intp)


@dataclass
class _Node:
    """Some subsets, as in ``proof.py``, and the y to start their relaxation from."""

    fixed: tuple[int, ...]
    free: Indices
    y: Array


class Search:
    """The search for a subset that no other beats by more than the share ``gap``.

    Attributes
    ----------
    chosen, u, margin
        The best columns so far, their unit direction if they part the ellipsoids, and its margin.
    proof
        The steps so far. Whenever the search stops, they bound every subset.
    """

    def __init__(
        self, columns: Columns, gap: float, max_nodes: int | None, time_limit: float | None
    ) -> None:
        self.chosen: tuple[int, ...] = ()
        self.u: Array | None = None
        self.margin = 0.0
        self.proof: list[Step] = []
        self._columns = columns
        self.budget = Budget(max_nodes, time_limit)
        # Work within a node counts against the time alone.
        self._clock = Budget(time_limit=time_limit)
        self._gap = gap
        self._solved: dict[frozenset[int], Prune] = {}
        self._open = [_Node((), np.arange(columns.count), np.zeros(len(columns.owners)))]

    def run(self, advance: Advance) -> str | None:
        """Search, and report the share of subsets ruled out. Returns the limit that stopped it."""
        self._start()
        everything = self._size(self._open[0])
        try:
            self._exchange()
            while self._open:
                self.budget.spend()
                self._visit(self._open[-1])
                self._open = [node for node in self._open if self._size(node)]
                advance(1 - sum(map(self._size, self._open)) / everything)
        except Exhausted as limit:
            self._bound_the_rest()
            return str(limit)
        return None

    @property
    def _target(self) -> float:
        """The bound that closes a node."""
        return self.margin * (1 + self._gap)

    def _size(self, node: _Node) -> int:
        return math.comb(len(node.free), self._columns.limit - len(node.fixed))

    def _start(self) -> None:
        """Begin with forward selection, so that even the least budget gives a classifier.

        It grows both ellipsoids, or failing that only one. Open rates are set in the same ways.
        """
        kappas = self._columns.kappas
        both = kappas / kappas.max() if kappas.any() else np.ones(2)
        for growing, held in ((both, (0, 0)), ((0, 1), (1, 0)), ((1, 0), (0, 1))):
            chosen = tuple(forward(self._columns, kappas * held, np.array(growing, dtype=float)))
            self.chosen = self.chosen or chosen
            self._solve(chosen)
            if self.u is not None:
                return

    def _exchange(self) -> None:
        """Replace each chosen column in turn by the best other one, until that gains nothing."""
        kept = 0
        while self.u is not None and kept < self._columns.limit < self._columns.count:
            self.budget.spend()
            before = self._target
            oldest, *fixed = self.chosen
            others = np.delete(np.arange(self._columns.count), self.chosen)
            self.chosen = (*fixed, oldest)
            self._fill(fixed, others, self.u)
            kept = 1 if self.margin > before else kept + 1

    def _visit(self, node: _Node) -> None:
        """Close the node, or drop the columns that cannot help it and branch on another."""
        columns = self._columns
        places = columns.limit - len(node.fixed)
        if places == 1:
            self.proof += self._fill(node.fixed, node.free, node.y)
            node.free = _NO_COLUMNS
            return
        if places == len(node.free):
            self.proof.append(
                self._solve((*node.fixed, *node.free.tolist()))._replace(columns=node.free)
            )
            node.free = _NO_COLUMNS
            return

        node.y, points, stalled = relax(columns, node.fixed, node.free, node.y, self._target)
        if points is not None:
            self._prune(node, points)
        if stalled and self.u is None and self._size(node):
            # Only a common point can close the node, and reweighting is slow to find a flat one.
            bracket = columns.solve(columns.features([*node.fixed, *node.free.tolist()]))
            if bracket.touching:
                self._prune(node, bracket.balls)
        if self._size(node):
            column = int(node.free[columns.totals(node.y**2)[node.free].argmax()])
            node.free = node.free[node.free != column]
            self.proof.append(Branch(column))
            self._open.append(_Node((*node.fixed, column), node.free, node.y))

    def _prune(self, node: _Node, points: tuple[Array, Array]) -> None:
        """Drop the columns that these points rule out."""
        squares = self._columns.squares(*points)
        places = self._columns.limit - len(node.fixed)
        bounds = bounds_by_column(squares[list(node.fixed)].sum(), squares[node.free], places)
        useless = bounds <= self._target**2
        if useless.any():
            self.proof.append(Prune(node.free[useless], *points))
            node.free = node.free[~useless]

    def _fill(self, fixed: Sequence[int], free: Indices, y: Array) -> list[Step]:
        """Try each free column in the last place. Returns the steps that close those subsets."""
        steps: list[Step] = []
        for added in self._columns.batches(fixed, free):
            self._clock.spend()
            steps += self._fill_batch(fixed, added, y)
        return steps

    def _fill_batch(self, fixed: Sequence[int], added: Indices, start: Array) -> list[Step]:
        columns = self._columns
        kappas = columns.kappas[:, None]
        stack = Stack(columns, columns.extended(fixed, added))
        # Each subset starts from the weights that suit ``start``.
        pair = columns.pair
        along = dot(start, pair.d)
        lengths, spreads = np.ones(len(added)), np.ones((2, len(added)))
        if along > 0:
            lengths *= norm(start) / along
            for row, side in zip(spreads, (pair.first, pair.second), strict=True):
                row *= max(norm(side.shape.project(start)) / along, LEAST_SPREAD)

        ys, all_weights = np.empty(stack.d.shape), np.empty(spreads.shape)
        closed = np.zeros(len(added), dtype=bool)
        left = np.arange(len(added))
        for _ in range(_STACK_ROUNDS):
            weights = kappas / spreads
            y = stack.solve(weights, self._target / lengths[:, None])
            measured = stack.measure(y)
            lengths, spreads = stack.normalised(y, measured[1])
            margins = np.where(y.any(axis=1), (1 - columns.kappas.dot(spreads)) / lengths, 0.0)
            leader = margins.argmax()
            if margins[leader] > self._target:
                self._solve((*fixed, int(added[left[leader]])))
            ys[left], all_weights[:, left] = y, weights
            still_open = ~(stack.squares(y, weights, measured) <= self._target**2)
            closed[left] = ~still_open
            # A subset as good as the best is a tie, which rounds are slow to close.
            still_open &= margins < (1 - 1e-3) * self.margin if self.margin else True
            if not still_open.any():
                break
            stack.keep(still_open)
            left, lengths, spreads = left[still_open], lengths[still_open], spreads[:, still_open]

        steps: list[Step] = []
        for column in added[~closed].tolist():
            self._clock.spend()
            steps += [Branch(column), self._solve((*fixed, column))]
        if closed.any():
            steps.append(Leaves(added[closed], ys[closed], all_weights[:, closed]))
        return steps

    def _solve(self, chosen: tuple[int, ...]) -> Prune:
        """Solve one subset, and keep it if it is the best. Returns the step that closes it."""
        key = frozenset(chosen)
        if key in self._solved:
            return self._solved[key]
        features = self._columns.features(chosen)
        bracket = self._columns.solve(features)
        if bracket.u is not None and not bracket.touching and bracket.lower > self._target:
            self.chosen, self.margin = chosen, bracket.lower
            self.u = np.zeros(len(self._columns.owners))
            self.u[features] = bracket.u
        self._solved[key] = Prune(_NO_COLUMNS, *bracket.balls)
        return self._solved[key]

    def _bound_the_rest(self) -> None:
        """Close each open node with the least bound that its relaxation gives, to show the gap."""
        for node in reversed(self._open):
            points = relax(
                self._columns, node.fixed, node.free, node.y, self._target, thorough=True
            ).points
            pair = self._columns.pair
            centres = np.zeros(pair.first.shape.rank), np.zeros(pair.second.shape.rank)
            self.proof.append(Prune(node.free, *(points or centres)))

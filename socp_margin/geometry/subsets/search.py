"""Branch and bound for the columns in which two ellipsoids lie furthest apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socp_margin._util.linalg import dot, norm
from socp_margin._util.progress import Advance
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.subsets.columns import LEAST_SPREAD, PIN, ColumnGroups
from socp_margin.geometry.subsets.forward import forward
from socp_margin.geometry.subsets.proof import Branch, Leaves, Prune, Step, bounds_by_column
from socp_margin.geometry.subsets.relaxation import relax
from socp_margin.geometry.subsets.stack import Stack

# A subset that so many rounds in a stack have not closed is solved by itself.
_STACK_ROUNDS = 8
# So is one whose margin is this near the best, as rounds are slow to close a tie.
_NEARLY = 1 - 1e-3
# A search that is not over after so many nodes looks for a better subset by exchanges.
_NODES_BEFORE_EXCHANGES = 40
# A node with more than twice this many free columns is relaxed on a working set of them, which
# grows at most so many times.
_WORKING = 48
_MOST_WORKING_SETS = 3
_NO_COLUMNS = np.empty(0, dtype=np.intp)


@dataclass
class _Node:
    """Some subsets, as in ``proof.py``. Its relaxation last gave y, and each column's ‖r‖²."""

    fixed: tuple[int, ...]
    free: Indices
    y: Array
    squares: Array


class BranchAndBound:
    """The search for a subset that no other beats by more than the share ``gap``.

    Attributes
    ----------
    u, margin
        The unit direction of the best subset so far, if any parts the ellipsoids, and its margin.
    proof
        The steps so far. Once ``run`` has returned, they bound every subset, even at a limit.
    budget
        The nodes and the time that are spent.
    """

    def __init__(
        self, columns: ColumnGroups, gap: float, max_nodes: int | None, time_limit: float | None
    ) -> None:
        self.u: Array | None = None
        self.margin = 0.0
        self.proof: list[Step] = []
        self.budget = Budget(max_nodes, time_limit)
        # Work within a node counts against the time alone.
        self._clock = Budget(time_limit=time_limit)
        self._columns = columns
        self._gap = gap
        self._max_nodes = max_nodes or math.inf
        self._time_limit = time_limit or math.inf
        self._chosen: tuple[int, ...] = ()
        self._solved: dict[frozenset[int], Prune] = {}

    def run(self, advance: Advance, start: Sequence[int] = ()) -> str | None:
        """Search, and return the limit that stopped the search, if any.

        ``advance`` hears the share of the subsets that is ruled out, or that of the nodes spent if
        it is larger. ``start`` has columns that are known to part the ellipsoids, if any are.
        """
        columns = self._columns
        if start:
            self._solve(start)
        if self.u is None:
            self._select_forward()
        d = columns.pair.d
        nodes = [_Node((), np.arange(columns.count), d / columns.sizes**2, columns.totals(d * d))]
        everything = self._size(nodes[0])
        try:
            while nodes:
                self.budget.spend()
                if (child := self._visit(nodes[-1])) is not None:
                    nodes.append(child)
                nodes = [node for node in nodes if self._size(node)]
                ruled_out = 1 - sum(map(self._size, nodes)) / everything
                advance(max(ruled_out, self.budget.iterations / self._max_nodes))
                if nodes and self.budget.iterations == _NODES_BEFORE_EXCHANGES:
                    self._exchange()
        except Exhausted as limit:
            # The least bound that each open node's relaxation gives shows the gap.
            for node in reversed(nodes):
                points, _ = self._relax(node, thorough=True)
                self.proof.append(Prune(node.free, *points))
            return str(limit)
        return None

    @property
    def _target(self) -> float:
        """The bound that closes a node."""
        return self.margin * (1 + self._gap)

    def _size(self, node: _Node) -> int:
        return math.comb(len(node.free), self._columns.limit - len(node.fixed))

    def _select_forward(self) -> None:
        """Begin with forward selection, so that even the least budget gives a classifier.

        It grows both ellipsoids, or failing that only one. Open rates are set in the same ways.
        """
        kappas = self._columns.kappas
        both = kappas / kappas.max() if kappas.any() else np.ones(2)
        for growing, held in ((both, (0, 0)), ((0, 1), (1, 0)), ((1, 0), (0, 1))):
            self._solve(forward(self._columns, kappas * held, np.array(growing, dtype=float)))
            if self.u is not None:
                return

    def _exchange(self) -> None:
        """Replace each chosen column in turn by the best other one, until that gains nothing."""
        kept = 0
        while self.u is not None and kept < self._columns.limit:
            self.budget.spend()
            before = self.margin
            oldest, *fixed = self._chosen
            self._chosen = (*fixed, oldest)
            self._fill(fixed, np.delete(np.arange(self._columns.count), self._chosen), self.u)
            kept = 1 if self.margin > before else kept + 1

    def _visit(self, node: _Node) -> _Node | None:
        """Close the node, or drop the columns that cannot help it and branch on another."""
        columns = self._columns
        places = columns.limit - len(node.fixed)
        if places == 1:
            self.proof += self._fill(node.fixed, node.free, node.y)
            node.free = _NO_COLUMNS
        elif places == len(node.free):
            only = self._solve([*node.fixed, *node.free.tolist()])
            self.proof.append(only._replace(columns=node.free))
            node.free = _NO_COLUMNS
        else:
            self._narrow(node)
        if not self._size(node):
            return None
        column = int(node.free[columns.effects(node.y)[node.free].argmax()])
        node.free = node.free[node.free != column]
        self.proof.append(Branch(column))
        return _Node((*node.fixed, column), node.free, node.y, node.squares)

    def _narrow(self, node: _Node) -> None:
        """Drop the free columns that the node's relaxation rules out, which may be all of them."""
        columns = self._columns
        points, refuted = self._relax(node)
        useless = self._bounds(node) <= self._target**2
        if self.u is None and not (refuted or useless.all()):
            # Only a common point can close the node, and reweighting stalls where contact is flat.
            features = columns.features([*node.fixed, *node.free.tolist()])
            bracket = columns.solve(features, self._time_limit - self.budget.seconds)
            if bracket.touching:
                points, useless = (bracket.balls[0], bracket.balls[1]), np.ones_like(useless)
        if useless.any():
            self.proof.append(Prune(node.free[useless], *points))
            node.free = node.free[~useless]

    def _relax(self, node: _Node, *, thorough: bool = False) -> tuple[tuple[Array, Array], bool]:
        """The points of the node's relaxation, and whether it showed that none can close it."""
        columns, working = self._columns, _NO_COLUMNS
        most = max(_WORKING, columns.limit)
        for _ in range(_MOST_WORKING_SETS):
            if len(node.free) <= len(working) + 2 * most:
                working = node.free
            else:
                # Take the columns that y leans on, and those where the points lie furthest apart.
                for merits in (columns.effects(node.y), node.squares):
                    working = np.union1d(working, node.free[np.argsort(-merits[node.free])[:most]])
            node.y, points, refuted = relax(
                columns, node.fixed, working, node.y, self._target, thorough=thorough
            )
            node.squares = columns.squares(*points)
            is_final = working is node.free or (refuted and not thorough)
            if is_final or self._bounds(node).max() <= self._target**2:
                break
        return points, refuted

    def _bounds(self, node: _Node) -> Array:
        places = self._columns.limit - len(node.fixed)
        fixed = node.squares[list(node.fixed)].sum()
        return bounds_by_column(fixed, node.squares[node.free], places)

    def _fill(self, fixed: Sequence[int], free: Indices, start: Array) -> list[Step]:
        """Try each free column in the last place. Returns the steps that close those subsets."""
        steps: list[Step] = []
        for added in self._columns.batches(fixed, free):
            self._clock.spend()
            leaves, unclosed = self._reweight(fixed, added, start)
            for column in unclosed.tolist():
                self._clock.spend()
                steps += [Branch(column), self._solve([*fixed, column])]
            if len(leaves.columns):
                steps.append(leaves)
        return steps

    def _reweight(
        self, fixed: Sequence[int], added: Indices, start: Array
    ) -> tuple[Leaves, Indices]:
        """The step that closes what a stack can, from ``start``, and the columns left open."""
        columns, pair = self._columns, self._columns.pair
        stack = Stack(columns, columns.extended(fixed, added))
        start = start / (dot(start, pair.d) or 1.0)
        lengths = np.full(len(added), norm(start) or 1.0)
        first, second = (
            norm(pair.first.shape.project(start)),
            norm(pair.second.shape.project(start)),
        )
        spreads = np.maximum([[first], [second]], np.full(len(added), LEAST_SPREAD))

        ys, all_weights = np.empty(stack.d.shape), np.empty(spreads.shape)
        closed = np.zeros(len(added), dtype=bool)
        left = np.arange(len(added))
        pinned = np.zeros(ys.shape, dtype=bool)
        for _ in range(_STACK_ROUNDS):
            weights = columns.kappas[:, None] / spreads
            ridges = self._target / lengths[:, None]
            if columns.signs is not None:
                ridges = ridges + PIN * pinned * columns.sizes[stack.features] ** 2
            y = stack.solve(weights, ridges)
            measured = stack.measure(y)
            ys[left], all_weights[:, left] = y, weights
            squares = stack.squares(y, weights, measured)
            closed[left] = done = squares <= self._target**2
            if done.all():
                break
            lengths, spreads = stack.normalised(y, measured[1])
            margins = np.where(done, -np.inf, (1 - columns.kappas.dot(spreads)) / lengths)
            if columns.signs is not None:
                wrong = columns.apart(y, stack.features) < 0
                margins[(wrong & ~pinned).any(axis=1)] = -np.inf
                pinned = wrong
            if margins.max() > self._target:
                self._solve([*fixed, int(added[left[margins.argmax()]])])
            going = ~done & (margins < _NEARLY * self.margin)
            if not going.any():
                break
            stack.keep(going)
            left, pinned = left[going], pinned[going]
            lengths, spreads = lengths[going], spreads[:, going]
        return Leaves(added[closed], ys[closed], all_weights[:, closed]), added[~closed]

    def _solve(self, chosen: Sequence[int]) -> Prune:
        """Solve one subset, and keep it if it is the best. Returns the step that closes it."""
        key = frozenset(chosen)
        if key not in self._solved:
            features = self._columns.features(chosen)
            bracket = self._columns.solve(features)
            if bracket.u is not None and not bracket.touching and bracket.lower > self._target:
                self._chosen, self.margin = tuple(chosen), bracket.lower
                self.u = np.zeros(len(self._columns.owners))
                self.u[features] = bracket.u
            self._solved[key] = Prune(_NO_COLUMNS, *bracket.balls)
        return self._solved[key]

"""Find constraints that cannot hold together, of which none can be spared.

This is a deletion filter (Chinneck and Dravnieks, 1991) that takes no solver's word: constraints go
only if a verified ray does without them, and one stays only if a verified point meets the others.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.conic.backend import DEFAULT_TOL
from socp_margin.conic.calling import Calls
from socp_margin.conic.check import errors_of
from socp_margin.conic.cones import Cones
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.retrying import retry
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import StandardForm, segments_of
from socp_margin.conic.status import Status

_FEASIBLE = (Status.OPTIMAL, Status.FEASIBLE)
# A ridge lets dependent rows be factorised, and a few steps of refinement remove its error.
_RIDGE = 1e-13
_REFINEMENTS = 3
# At this tolerance, a multiplier that should be zero has less than the first share of their total.
# A true one can be smaller still, so the second share is tried next.
_SHARP_TOL = 1e-11
_LEAST_WEIGHTS = (1e-9, 1e-13)


class ConflictingSet(NamedTuple):
    """What a search established.

    ``names`` are verified to be infeasible together, and are empty if the program is verified to be
    feasible. Those in ``doubtful`` may be spare. If neither was verified, ``failure`` says why.
    ``relaxed`` says that the search let integer variables be fractional.
    """

    names: Sequence[str] = ()
    doubtful: Sequence[str] = ()
    failure: str | None = None
    relaxed: bool = False


def find_conflict(
    program: ConicProgram,
    calls: Calls,
    constraints: Mapping[str, Collection[str]] | None = None,
) -> ConflictingSet:
    """A conflict among ``constraints``, which list their blocks. By default, each block is one."""
    if constraints is None:
        constraints = {name: [name] for name in program.block_names}
    names = list(constraints)
    subsets = _Subsets(StandardForm.of(program), list(constraints.values()), calls)
    weights = subsets.elastic_weights()
    guesses = [np.flatnonzero(weights > least).tolist() for least in _LEAST_WEIGHTS]
    answer, support = retry(
        map(subsets.solve, [*guesses, range(len(names))]),
        accept=lambda outcome: outcome[0].status == Status.INFEASIBLE,
    )
    if answer.status in _FEASIBLE and program.has_integers:
        return ConflictingSet(
            failure="The constraints can all hold if the integers may be fractional, and no ray "
            "shows a conflict that needs them whole. solve looks for a whole point."
        )
    if answer.status in _FEASIBLE:
        return ConflictingSet()
    if answer.status != Status.INFEASIBLE:
        return ConflictingSet(failure=answer.message)
    kept, doubtful = _deletion_filter(subsets, support)
    return ConflictingSet(
        [names[k] for k in sorted(kept)],
        [names[k] for k in sorted(doubtful)],
        relaxed=program.has_integers,
    )


def _deletion_filter(subsets: "_Subsets", kept: list[int]) -> tuple[list[int], list[int]]:
    """The constraints left when all that can go have gone, and those whose drop was undecided.

    The lightest in the ray go first, and many at a time, so that the solves grow with the size of
    the conflict and only with the logarithm of the rest.
    """
    needed = subsets.needed_by_algebra(kept)
    # This holds how many were kept at an undecided drop, which is tried again among fewer.
    undecided: dict[int, int] = {}
    count = len(kept) // 2
    while True:
        doubtful = [k for k in kept if k not in needed]
        untried = [k for k in doubtful if k not in undecided]
        untried = untried or [k for k in doubtful if undecided[k] > len(kept)]
        if not untried or subsets.calls.spent:
            return kept, doubtful
        count = max(1, min(count, len(untried) // 2))
        dropped = set(untried[:count])
        answer, support = subsets.solve([k for k in kept if k not in dropped])
        if answer.status == Status.INFEASIBLE:
            kept = support
            needed |= subsets.needed_by_algebra([k for k in kept if k not in needed])
            count *= 2
        elif count > 1:
            count //= 2
        elif answer.status in _FEASIBLE:
            needed |= dropped  # Its point also meets whatever is left of the others later.
        else:
            undecided[untried[0]] = len(kept)


class _Subsets:
    """A solver for the feasibility of some of a program's constraints, which it knows by number."""

    def __init__(
        self,
        form: StandardForm,
        constraints: Sequence[Collection[str]],
        calls: Calls,
    ) -> None:
        self._form = form
        self.calls = calls
        # These are the last ray, with an entry for each row, and the constraints that it uses.
        self._ray = np.zeros(len(form.h))
        self._support: list[int] = []
        by_block = {segment.name: segment.rows for segment in form.segments}
        self._rows = [
            np.array([row for block in blocks for row in by_block[block]], dtype=np.intp)
            for blocks in constraints
        ]
        # A multiplier times the size of its row does not depend on how the row was scaled.
        self._sizes: Array = abs(form.G).sum(axis=1) + np.abs(form.h)

    def elastic_weights(self) -> Array:
        """Each constraint's multiplier when all are loosened until they just hold, as a share.

        An interior-point ray weighs every constraint of every conflict, but these multipliers pick
        out one (Gleeson and Ryan, 1990).
        """
        form, cones = self._form, self._form.cones
        # Each equality becomes two inequalities. Uneven steps break the ties between conflicts.
        rows = np.concatenate([np.arange(cones.zero), np.arange(len(form.h))])
        signs = np.where(np.arange(len(rows)) < cones.zero, -1.0, 1.0)
        sizes = cones.largest(abs(form.G).sum(axis=1))[cones.owners]
        steps = (sizes + (sizes == 0)) * np.random.default_rng(0).uniform(1, 2, len(sizes))
        steps = (steps - cones.tails(steps))[rows]
        G = sparse.diags_array(signs) @ form.G[rows]
        loosened = StandardForm(
            variables={"x": G.shape[1] + 1},
            c=np.append(np.zeros(G.shape[1]), 1.0),
            offset=0.0,
            G=sparse.hstack([G, steps[:, None]], format="csr"),
            h=signs * form.h[rows],
            segments=segments_of(Cones(0, cones.zero + cones.linear, cones.sizes)),
        )
        z = loosened.multipliers(self.calls.solve(loosened.program(), _SHARP_TOL).duals)
        if z is None:
            return np.zeros(len(self._rows))
        shares = np.bincount(rows, z * steps, len(form.h))
        return np.array([shares[own].sum() for own in self._rows])

    def solve(self, chosen: Collection[int]) -> tuple[ProgramSolution, list[int]]:
        """The answer and, if it is infeasible, the constraints in its ray, lightest first."""
        rows = self._rows_of(chosen)
        part = _without_idle_columns(self._form.restricted(rows))
        answer = solve_program(part.program(), self.calls)
        if answer.status != Status.INFEASIBLE:
            return answer, []
        ray = np.zeros(len(self._sizes))
        ray[rows] = part.multipliers(answer.duals)
        weights = np.abs(ray) * self._sizes
        used = [k for k in chosen if ray[self._rows[k]].any()]
        self._ray = ray
        self._support = sorted(used, key=lambda k: weights[self._rows[k]].max())
        return answer, self._support

    def needed_by_algebra(self, candidates: Sequence[int]) -> set[int]:
        """The first of these constraints that can be shown to be needed without a solver.

        In a linear conflict with none to spare, all the rows but any one can be made exactly zero.
        So one factorisation gives a point for each constraint, which the check then verifies.
        """
        form, needed = self._form, set[int]()
        rows = np.flatnonzero(self._ray)
        if rows[-1] >= form.cones.linear:
            return needed
        point_with = _solver_of(form.G[rows])
        for k in candidates:
            heaviest = self._rows[k][np.abs(self._ray[self._rows[k]]).argmax()]
            # The ray adds the rows up to a constant, all of which this row is left to make up.
            slack = np.where(rows == heaviest, self._ray @ form.h / self._ray[heaviest], 0.0)
            x = point_with(slack - form.h[rows])
            others = form.restricted(self._rows_of(j for j in self._support if j != k))
            error = errors_of(others, x, None, DEFAULT_TOL).primal
            if error > DEFAULT_TOL or self.calls.spent:
                break
            needed.add(k)
        return needed

    def _rows_of(self, chosen: Iterable[int]) -> Indices:
        return np.unique(np.concatenate([np.empty(0, np.intp), *(self._rows[k] for k in chosen)]))


def _solver_of(G: Matrix) -> Callable[[Array], Array]:
    """A function that solves Gx = b wherever that has a solution, though the rows are dependent."""
    from scipy.sparse.linalg import splu

    m, n = G.shape
    sizes = abs(G).sum(axis=1)
    scale = 1 / np.where(sizes > 0, sizes, 1.0)
    G = sparse.diags_array(scale) @ G
    system = [[sparse.eye_array(n), G.T], [G, -_RIDGE * sparse.eye_array(m)]]
    factors = splu(sparse.block_array(system, format="csc"))

    def solve(b: Array) -> Array:
        x = np.zeros(n)
        for _ in range(_REFINEMENTS):
            x += factors.solve(np.concatenate([np.zeros(n), scale * b - G @ x]))[:n]
        return x

    return solve


def _without_idle_columns(form: StandardForm) -> StandardForm:
    """The form in one variable, which has only the entries that some row uses, or else one."""
    G = form.G[:, np.unique(form.G.indices)] if form.G.nnz else sparse.csr_array((len(form.h), 1))
    n = G.shape[1]
    return StandardForm({"x": n}, np.zeros(n), 0.0, G, form.h, form.segments)

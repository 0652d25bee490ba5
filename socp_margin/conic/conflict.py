"""Find constraints that cannot hold together, of which none can be spared.

This is a deletion filter (Chinneck and Dravnieks, 1991) that takes no solver's word: constraints go
only if a verified ray does without them, and one stays only if a verified point meets the others.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Indices
from socp_margin.conic.calling import Calls
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import Segment, StandardForm
from socp_margin.conic.status import Status

_FEASIBLE = (Status.OPTIMAL, Status.FEASIBLE)


class Conflict(NamedTuple):
    """What a search established.

    ``names`` are verified to be infeasible together, and are empty if the program is verified to be
    feasible. Those in ``doubtful`` may be spare. If neither was verified, ``failure`` says why.
    """

    names: Sequence[str] = ()
    doubtful: Sequence[str] = ()
    failure: str | None = None


def find_conflict(
    program: ConicProgram,
    calls: Calls,
    constraints: Mapping[str, Collection[str]] | None = None,
) -> Conflict:
    """A conflict among ``constraints``, which list their blocks. By default, each block is one."""
    if constraints is None:
        constraints = {block.name: [block.name] for block in program.blocks}
    names = list(constraints)
    subsets = _Subsets(StandardForm.of(program), list(constraints.values()), calls)
    answer, support = subsets.solve(range(len(names)))
    if answer.status in _FEASIBLE:
        return Conflict()
    if answer.status != Status.INFEASIBLE:
        return Conflict(failure=answer.message)
    kept, doubtful = _filtered(subsets, support)
    return Conflict([names[k] for k in sorted(kept)], [names[k] for k in sorted(doubtful)])


def _filtered(subsets: "_Subsets", kept: list[int]) -> tuple[list[int], list[int]]:
    """The constraints left when all that can go have gone, and those whose drop was undecided.

    The lightest in the ray go first, and many at a time, so that the solves grow with the size of
    the conflict and only with the logarithm of the rest.
    """
    needed: set[int] = set()
    doubtful: list[int] = []
    count = len(kept) // 2
    while untried := [k for k in kept if k not in needed and k not in doubtful]:
        count = max(1, min(count, len(untried) // 2))
        dropped = set(untried[:count])
        answer, support = subsets.solve([k for k in kept if k not in dropped])
        if answer.status == Status.INFEASIBLE:
            kept = support
            count *= 2
            doubtful = []  # What was undecided may be clear among fewer constraints.
        elif subsets.calls.spent:
            return kept, [k for k in kept if k not in needed]
        elif count > 1:
            count //= 2
        elif answer.status in _FEASIBLE:
            needed |= dropped  # Its point also meets whatever is left of the others later.
        else:
            doubtful += dropped
    return kept, doubtful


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
        by_block = {segment.name: segment.rows for segment in form.segments}
        self._rows = [
            np.array([row for block in blocks for row in by_block[block]], dtype=np.intp)
            for blocks in constraints
        ]
        # A multiplier times the size of its row does not depend on how the row was scaled.
        self._sizes: Array = abs(form.G).sum(axis=1) + np.abs(form.h)

    def solve(self, chosen: Collection[int]) -> tuple[ProgramSolution, list[int]]:
        """The answer and, if it is infeasible, the constraints in its ray, lightest first."""
        rows = np.unique(np.concatenate([np.empty(0, np.intp), *(self._rows[k] for k in chosen)]))
        part = _restricted(self._form, rows)
        answer = solve_program(part.program(), self.calls)
        if answer.status != Status.INFEASIBLE:
            return answer, []
        ray = np.zeros(len(self._sizes))
        ray[rows] = part.multipliers(answer.duals)
        weights = np.abs(ray) * self._sizes
        used = [k for k in chosen if ray[self._rows[k]].any()]
        return answer, sorted(used, key=lambda k: weights[self._rows[k]].max())


def _restricted(form: StandardForm, rows: Indices) -> StandardForm:
    """These rows without an objective, over the columns that they use.

    The linear rows make two blocks, since thousands of small ones are slow to hand to a backend.
    """
    cones = form.cones
    zero, linear = np.searchsorted(rows, [cones.zero, cones.linear]).tolist()
    segments = [
        Segment("equalities", "zero", range(zero)),
        Segment("inequalities", "nonnegative", range(zero, linear)),
    ]
    kept = np.isin(cones.heads, rows)
    starts = np.searchsorted(rows, cones.heads[kept])
    for start, size in zip(starts.tolist(), cones.sizes[kept].tolist(), strict=True):
        segments.append(Segment(f"cone {len(segments) - 1}", "cone", range(start, start + size)))
    G = sparse.csr_array(form.G[rows])
    # A program needs a variable, even if no row uses one.
    G = G[:, np.unique(G.indices)] if G.nnz else sparse.csr_array((len(rows), 1))
    return StandardForm(
        variables={"x": G.shape[1]},
        c=np.zeros(G.shape[1]),
        offset=0.0,
        G=G,
        h=form.h[rows],
        segments=[segment for segment in segments if segment.rows],
    )

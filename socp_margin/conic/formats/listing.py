"""A program as files list it: one vector x, with cones on runs of x and of the rows Ax + b."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.standard import KINDS, Kind, Segment, StandardForm

Domain: TypeAlias = Literal["F", "L+", "L-", "L=", "Q", "QR"]
Run: TypeAlias = tuple[Domain, int]  # A run is so many consecutive entries in one domain.

SUPPORTED = "Only linear constraints and second-order cones can be solved"

_KINDS: dict[Domain, Kind] = {
    "L=": "zero",
    "L+": "nonnegative",
    "L-": "nonnegative",
    "Q": "cone",
    "QR": "cone",
}


class _ListedBlock(NamedTuple):
    """A constraint of the program, and its rows in Ax + b followed by x."""

    name: str
    domain: Domain
    rows: range


@dataclass(frozen=True, eq=False)
class Listing:
    """A file's program: the objective cᵀx + offset, and the domains of x and of Ax + b.

    The domains have CBF's names. QR is the rotated cone 2·u₀·u₁ ≥ ‖u₂…‖², with u₀, u₁ ≥ 0.
    ``integers`` are the positions in x that take whole values.
    """

    c: Array
    offset: float
    maximise: bool
    A: Matrix
    b: Array
    variables: Sequence[Run]
    rows: Sequence[Run]
    integers: Sequence[int] = ()

    def program(self) -> ConicProgram:
        """The program over ``x``, with blocks named for their places: ``rows[0:3]``, ``x[3:6]``."""
        m, n = self.A.shape
        blocks = [*_blocks(self.rows, "rows", 0), *_blocks(self.variables, "x", m)]
        blocks.sort(key=lambda block: KINDS.index(_KINDS[block.domain]))
        segments = []
        start = 0
        for name, domain, rows in blocks:
            segments.append(Segment(name, _KINDS[domain], range(start, start + len(rows))))
            start += len(rows)
        to_standard = _to_standard_rows(blocks, m + n)
        sign = -1.0 if self.maximise else 1.0
        form = StandardForm(
            variables={"x": n},
            c=sign * self.c,
            offset=sign * self.offset,
            G=to_standard @ sparse.vstack([self.A, sparse.eye_array(n)], format="csr"),
            h=to_standard @ np.concatenate([self.b, np.zeros(n)]),
            segments=segments,
            maximise=self.maximise,
            integers=np.isin(np.arange(n), self.integers),
        )
        return form.program()


def _blocks(runs: Sequence[Run], name: str, first_row: int) -> Iterator[_ListedBlock]:
    """A block for each run that is not free. Neighbouring linear runs of one domain are joined."""
    joined: list[Run] = []
    for domain, size in runs:
        if size == 0:
            continue
        if domain == "Q" and size == 1:
            domain = "L+"  # A cone without a tail only keeps its head from being negative.
        if joined and joined[-1][0] == domain and domain not in ("Q", "QR"):
            size += joined.pop()[1]
        joined.append((domain, size))
    start = 0
    for domain, size in joined:
        stop = start + size
        if domain != "F":
            rows = range(first_row + start, first_row + stop)
            yield _ListedBlock(f"{name}[{start}:{stop}]", domain, rows)
        start = stop


def _to_standard_rows(blocks: Sequence[_ListedBlock], height: int) -> Matrix:
    """The matrix that puts rows in the blocks' order, negates L-, and turns QR by 45° into Q."""
    domains = np.array([block.domain for block in blocks], dtype=str)
    sizes = np.array([len(block.rows) for block in blocks], dtype=np.intp)
    old_starts = np.array([block.rows.start for block in blocks], dtype=np.intp)
    new_starts = np.cumsum(sizes) - sizes
    new_rows = np.arange(sizes.sum())
    old_rows = new_rows + np.repeat(old_starts - new_starts, sizes)
    weights = np.repeat(np.where(domains == "L-", -1.0, 1.0), sizes)

    # A rotated cone's first rows u and v become (u + v)/√2 and (u − v)/√2. So each changes its own
    # weight, and gains an entry for the other.
    u = new_starts[domains == "QR"]
    v = u + 1
    weights[u] = math.sqrt(0.5)
    weights[v] = -math.sqrt(0.5)
    values = np.concatenate([weights, np.full(2 * len(u), math.sqrt(0.5))])
    rows = np.concatenate([new_rows, u, v])
    columns = np.concatenate([old_rows, old_rows[v], old_rows[u]])
    return sparse.csr_array((values, (rows, columns)), shape=(len(new_rows), height))

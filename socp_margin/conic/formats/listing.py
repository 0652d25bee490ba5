"""A program as files list it: one vector x, with cones on runs of x and of the rows Ax + b."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.standard import KINDS, Kind, Segment, StandardForm

Domain: TypeAlias = Literal["F", "L+", "L-", "L=", "Q", "QR"]
Run: TypeAlias = tuple[Domain, int]

ONLY = "Only linear constraints and second-order cones, over continuous variables, can be solved"

_KINDS: dict[Domain, Kind] = {
    "L=": "zero",
    "L+": "nonnegative",
    "L-": "nonnegative",
    "Q": "cone",
    "QR": "cone",
}


@dataclass(frozen=True, eq=False)
class Listing:
    """A file's program: the objective cᵀx + offset, and the domains of x and of Ax + b.

    The domains have CBF's names. QR is the rotated cone 2·u₀·u₁ ≥ ‖u₂…‖², with u₀, u₁ ≥ 0.
    """

    c: Array
    offset: float
    maximise: bool
    A: Matrix
    b: Array
    variables: Sequence[Run]
    rows: Sequence[Run]

    def program(self) -> ConicProgram:
        """The program over ``x``, with blocks named for their places: ``rows[0:3]``, ``x[3:6]``."""
        m, n = self.A.shape
        runs = [*_merged(self.rows, "rows", 0), *_merged(self.variables, "x", m)]
        runs.sort(key=lambda run: KINDS.index(_KINDS[run[1]]))
        segments, end = [], 0
        for name, domain, span in runs:
            segments.append(Segment(name, _KINDS[domain], range(end, end := end + len(span))))
        arranging = _arranging([run[1:] for run in runs], m + n)
        G = arranging @ sparse.vstack([self.A, sparse.eye_array(n)], format="csr")
        h = arranging @ np.r_[self.b, np.zeros(n)]
        sign = -1.0 if self.maximise else 1.0
        c, offset = sign * self.c, sign * self.offset
        return StandardForm({"x": n}, c, offset, G, h, segments, self.maximise).program()


def _merged(runs: Sequence[Run], name: str, first: int) -> Iterator[tuple[str, Domain, range]]:
    """Each block's name, domain and rows. Neighbouring linear runs of one domain are one block."""
    merged: list[tuple[Domain, int, int]] = []
    end = 0
    for given, size in runs:
        domain: Domain = "L+" if (given, size) == ("Q", 1) else given
        if size:
            joins = merged and merged[-1][0] == domain and domain not in ("Q", "QR")
            merged.append((domain, merged.pop()[1] if joins else end, end := end + size))
    for domain, start, stop in merged:
        if domain != "F":
            yield f"{name}[{start}:{stop}]", domain, range(first + start, first + stop)


def _arranging(runs: Sequence[tuple[Domain, range]], height: int) -> Matrix:
    """The matrix that puts rows in this order, negates L-, and turns QR through 45° into Q."""
    domains = np.array([domain for domain, _ in runs], dtype=str)
    sizes = np.array([len(span) for _, span in runs], dtype=np.intp)
    starts, rows = np.cumsum(sizes) - sizes, np.arange(sizes.sum())
    sources = rows + np.repeat(np.array([span.start for _, span in runs], np.intp) - starts, sizes)
    weights = np.repeat(np.where(domains == "L-", -1.0, 1.0), sizes)
    heads, half = starts[domains == "QR"], math.sqrt(0.5)
    weights[heads], weights[heads + 1] = half, -half
    places = np.r_[rows, heads, heads + 1], np.r_[sources, sources[heads + 1], sources[heads]]
    weights = np.r_[weights, np.full(2 * len(heads), half)]
    return sparse.csr_array((weights, places), shape=(len(rows), height))

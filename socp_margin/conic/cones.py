"""Arithmetic in a product of cones, without a loop over them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socp_margin._util.types import Array, Indices


@dataclass(frozen=True, eq=False)
class Cones:
    """The rows of a standard form: equalities, inequalities, then cones of these ``sizes``.

    A *constraint* is one linear row or one whole cone, whose first row is its head.
    """

    zero: int
    nonnegative: int
    sizes: Indices

    @property
    def linear(self) -> int:
        """The number of rows before the first cone."""
        return self.zero + self.nonnegative

    @cached_property
    def heads(self) -> Indices:
        """The first row of each cone."""
        return self.linear + np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owners(self) -> Indices:
        """The constraint that each row belongs to."""
        cones = self.linear + np.repeat(np.arange(len(self.sizes)), self.sizes)
        return np.concatenate([np.arange(self.linear), cones])

    def total(self, rows: Array) -> Array:
        """The sum over each constraint."""
        return np.bincount(self.owners, rows, self.linear + len(self.sizes)).astype(float)

    def largest(self, rows: Array) -> Array:
        """The maximum over each constraint."""
        cones = np.maximum.reduceat(rows, self.heads) if len(self.sizes) else rows[:0]
        return np.concatenate([rows[: self.linear], cones])

    def tails(self, rows: Array) -> Array:
        """The rows of the cones' tails, with zeros in all the others."""
        tails = rows.copy()
        tails[: self.linear] = 0.0
        tails[self.heads] = 0.0
        return tails

    def lengths(self, rows: Array) -> Array:
        """The norm of each cone's tail."""
        tails = np.abs(self.tails(rows))
        # Each tail is divided by its largest entry, so that no square overflows or underflows.
        unit = self.largest(tails)
        squares = np.square(tails / np.where(unit > 0, unit, 1.0)[self.owners])
        return np.asarray(unit * np.sqrt(self.total(squares)))[self.linear :]

    def longest_tail_rows(self, rows: Array) -> Indices:
        """The index of the largest entry in each cone's tail."""
        sizes = np.abs(rows)
        sizes[: self.linear] = -1.0
        sizes[self.heads] = -1.0
        # Sorting by cone and then by falling size puts that index in the place of the cone's head.
        return np.asarray(np.lexsort((-sizes, self.owners))[self.heads])

    def violations(self, rows: Array) -> Array:
        """How far each constraint is broken: 0 if it holds."""
        equalities = np.abs(rows[: self.zero])
        inequalities = -rows[self.zero : self.linear]
        cones = self.lengths(rows) - rows[self.heads]
        return np.asarray(np.maximum(np.concatenate([equalities, inequalities, cones]), 0.0))

    def into_dual_cone(self, z: Array) -> Array:
        """z, raised where it must be to lie in the dual cone. Equalities have free multipliers."""
        z = z.copy()
        z[self.zero : self.linear] = np.maximum(z[self.zero : self.linear], 0.0)
        z[self.heads] = np.maximum(z[self.heads], self.lengths(z))
        return z

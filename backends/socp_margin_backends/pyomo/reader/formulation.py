"""A parsed model as a ``ConicProgram``, and that program's answers in the model's terms."""

from typing import Any

import numpy as np
from pyomo.common.collections import ComponentMap
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram
from socp_margin.conic.check import ROUNDING
from socp_margin.conic.standard import Kind, Segment, StandardForm
from socp_margin_backends.pyomo.reader.model import ParsedModel

EPIGRAPH = "squares"  # the last cone, which bounds the objective's squares by the last variable
_APEX = 1e-6  # of a rotated cone's unit: a smaller ‖tail‖² says nothing about its balance


class Formulation:
    """The program of a parsed model, over one vector x, to be minimised.

    ‖tail‖² ≤ p·q is the cone with head (p/c + c·q)/2 and the extra tail (p/c − c·q)/2, for any
    *balance* c > 0. Unless p/c is near c·q, the smaller one is lost in that sum.
    """

    def __init__(self, parsed: ParsedModel) -> None:
        self._parsed, self._sides = parsed, [*parsed.zero, *parsed.nonnegative, *parsed.cones]
        self._starts = np.cumsum([0] + [len(side.rows) for side in self._sides])
        rows = [row for side in self._sides for row in side.rows]
        columns = [j for row in rows for j in row.terms]
        entries = [value for row in rows for value in row.terms.values()]
        ends = np.cumsum([0] + [len(row.terms) for row in rows])
        n = len(parsed.variables) or 1
        G = sparse.csr_array((entries, columns, ends), (len(rows), n), dtype=float)
        h, c = np.array([row.constant for row in rows], dtype=float), np.zeros(n)
        c[list(parsed.objective.terms)] = list(parsed.objective.terms.values())
        # Here a rotated cone's first two rows are still p and q.
        self._written = StandardForm({"x": n}, c, parsed.objective.constant, G, h, self._segments())

        self._rotated = np.flatnonzero([side.rotated for side in self._sides])
        self._p = self._starts[self._rotated]
        self._stated = np.array([self._sides[k].owner is not None for k in self._rotated], bool)
        self._balance = np.ones(len(self._p))
        self._norms = abs(G).max(axis=1).toarray().ravel() if rows else h
        self.rebalance(np.pad(parsed.nearest_origin(), (0, n - len(parsed.variables))), 30.0)

    @property
    def rotated(self) -> bool:
        """Whether there is any cone to balance."""
        return bool(len(self._p))

    def program(self) -> ConicProgram:
        """The program, under the present balance."""
        form, p, c = self._written, self._p, self._balance
        diagonal, above, below = np.ones(len(form.h)), np.zeros(len(form.h)), np.zeros(len(form.h))
        diagonal[p], above[p], below[p], diagonal[p + 1] = 0.5 / c, 0.5 * c, 0.5 / c, -0.5 * c
        G, h = form.G, form.h
        if len(p):
            mixing = sparse.diags_array([below[:-1], diagonal, above[:-1]], offsets=[-1, 0, 1])
            G, h = mixing @ G, mixing @ h
        return StandardForm(form.variables, form.c, form.offset, G, h, form.segments).program()

    def holds(self, x: Array, tol: float) -> bool:
        """Whether ‖tail‖² ≤ p·q holds as it was written, which a lopsided cone cannot show."""
        form = self._written
        p, q, squares, unit = self._parts(x)
        rounding = ROUNDING * (abs(form.G) @ np.abs(x) + np.abs(form.h))
        room = (p + rounding[self._p]) * (q + rounding[self._p + 1])
        return bool((squares - room <= 4 * tol * np.maximum(squares, unit))[self._stated].all())

    def rebalance(self, x: Array, beyond: float, *, objective: bool = True) -> bool:
        """Balance each cone that is off by more than this factor at x. False if there is none."""
        p, q, squares, unit = self._parts(x)
        with np.errstate(all="ignore"):
            # At a point outside the cone, the head that has to grow is taken as grown.
            grow_p = (self._norms[self._p + 1] == 0) | ((p < q) & (self._norms[self._p] > 0))
            p, q = (
                np.where(grow_p, np.maximum(p, squares / q), p),
                np.where(grow_p, q, np.maximum(q, squares / p)),
            )
            floor = np.where(squares > _APEX * unit, 0.0, 1.0)
            wanted = np.sqrt(np.maximum(p, floor) / np.maximum(q, floor))
        return self._adopt(np.where(objective | self._stated, wanted, self._balance), beyond)

    def rebalance_along(self, ray: Array) -> bool:
        """The same for the rows' values along a ray that proved nothing."""
        head, tail = ray[self._p], ray[self._p + 1]
        with np.errstate(all="ignore"):
            ratio = np.maximum(head + tail, 1e-12 * head) / np.maximum(head - tail, 1e-12 * head)
            return self._adopt(self._balance * np.sqrt(ratio), 10.0)

    def sizes(self, x: Array) -> Array:
        """A unit for each variable: its size at x, which is below 1 only in a cone's p or q."""
        _, _, squares, unit = self._parts(x)
        first = self._p[squares > _APEX * unit]
        in_head = abs(self._written.G[np.concatenate([first, first + 1])]).sum(axis=0) > 0
        return np.where(in_head & (x != 0), np.abs(x), np.maximum(np.abs(x), 1.0))

    def values(self, x: Array) -> Any:
        """A value for each of the model's variables."""
        pairs = zip(self._parsed.variables, x.tolist(), strict=False)
        return ComponentMap(pair for pair in pairs if pair[0] is not None)

    def multipliers(self, z: Array, slack: Array) -> Any:
        """The objective's rate of change with the bound of each constraint and variable."""
        rates, starts = ComponentMap(), self._starts[:-1]
        for side, rate, head in zip(
            self._sides, z[starts].tolist(), slack[starts].tolist(), strict=True
        ):
            if side.owner is not None:
                share = rate / max(2 * head, 1e-300) if side.squared else rate
                rates[side.owner] = (
                    rates.get(side.owner, 0.0) + self._parsed.sense * side.sign * share
                )
        return rates

    def _segments(self) -> list[Segment]:
        parsed = self._parsed
        zero, linear = len(parsed.zero), len(parsed.zero) + len(parsed.nonnegative)
        spans: dict[Kind, range] = {"zero": range(zero), "nonnegative": range(zero, linear)}
        segments = [Segment(kind, kind, span) for kind, span in spans.items() if span]
        for k, side in enumerate(parsed.cones, linear):
            name = EPIGRAPH if side.rotated and side.owner is None else f"cone_{k}"
            segments.append(Segment(name, "cone", range(*self._starts[k : k + 2].tolist())))
        return segments

    def _parts(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """Each rotated cone's p, q and ‖tail‖², and the size below which those count absolutely."""
        form, first = self._written, self._p
        with np.errstate(all="ignore"):
            rows = form.G @ x + form.h
            p, q = np.maximum(rows[first], 0.0), np.maximum(rows[first + 1], 0.0)
            rows[first] = rows[first + 1] = 0.0
            squares = form.cones.total(rows**2)[self._rotated]
        # A constant in the tail keeps it from vanishing, so that its own size will do.
        fixed = form.cones.total(np.where(self._norms == 0, np.abs(rows), 0.0))[self._rotated]
        sizes = np.where(self._norms > 0, self._norms, np.abs(form.h))
        unit = np.minimum(sizes[first] * sizes[first + 1], 1.0)
        return p, q, squares, np.where(fixed > 0, 0.0, unit)

    def _adopt(self, wanted: Array, beyond: float) -> bool:
        off = (wanted > beyond * self._balance) | (beyond * wanted < self._balance)
        off &= np.isfinite(wanted) & (wanted > 0)
        self._balance = np.where(off, wanted, self._balance)
        return bool(off.any())

"""A parsed model as a ``ConicProgram``, and that program's answers in the model's terms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pyomo.common.collections import ComponentMap
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram
from socp_margin.conic.check import ROUNDING, row_maxima
from socp_margin.conic.standard import StandardForm
from socp_margin_backends.pyomo.reader.model import ParsedModel
from socp_margin_backends.pyomo.reader.names import PyomoNames
from socp_margin_backends.pyomo.reader.quadratics import LinearForm

# A rotated cone is at its apex if ‖tail‖² is below this share of its unit. The point then says
# nothing about the balance.
_APEX = 1e-6
# A guess at a balance, from the bounds or from a ray, is rough. It is adopted only if it differs
# from the present balance by more than these factors.
_FACTOR_FROM_BOUNDS = 30.0
_FACTOR_FROM_RAY = 10.0
# Along a ray, p or q may be zero. Counting it as this share of the head keeps their ratio finite.
_LEAST_SHARE_OF_HEAD = 1e-12
# A relative error of tol in each of p, q and ‖tail‖ adds up to 4·tol in ‖tail‖² ≤ p·q.
_TOLERANCES_IN_A_PRODUCT = 4
# A cone's head may be zero, and its multiplier is divided by it.
_LEAST_DIVISOR = 1e-300


class _RotatedValues(NamedTuple):
    """The rotated cones at a point, with one entry for each."""

    p: Array
    q: Array
    squares: Array  # This is ‖tail‖².
    unit: Array  # Below this size, an error in the squares counts absolutely.

    @property
    def off_apex(self) -> Any:
        return self.squares > _APEX * self.unit


class Formulation:
    """The program of a parsed model. A point x is the program's variables side by side.

    The rotated cone ‖tail‖² ≤ p·q is the ordinary cone with the head (p/c + c·q)/2 and the extra
    tail (p/c − c·q)/2, for any *balance* c > 0. Unless p/c is near c·q, the smaller one is lost in
    that sum. So each rotated cone has a balance of its own, which a point or a ray can improve.
    """

    def __init__(self, parsed: ParsedModel) -> None:
        self._parsed = parsed
        self.names = names = PyomoNames(parsed)
        self._constraints = [*parsed.zero, *parsed.nonnegative, *parsed.cones]
        self._starts = np.cumsum([0] + [len(each.rows) for each in self._constraints])
        rows = [row for each in self._constraints for row in each.rows]
        G, h = _stacked(rows, names)
        F, f = _stacked(parsed.squares, names)
        c, offset = _stacked([parsed.objective], names)
        # A fixed or idle member of an indexed variable only keeps its place.
        integers = np.zeros(names.width, dtype=bool)
        integer_columns = [parsed.column(each) for each in parsed.used if each.is_integer()]
        integers[names.places[integer_columns]] = True
        # In this form, a rotated cone's first two rows are still p and q.
        self._written = StandardForm(
            variables=names.variables,
            c=c.toarray()[0],
            offset=float(offset[0]),
            G=G,
            h=h,
            segments=names.segments,
            maximise=parsed.sense < 0,
            F=F,
            f=f,
            integers=integers,
        )
        self._row_norms = row_maxima(abs(G))

        # Each of the arrays below has one entry for each rotated cone.
        self._rotated = np.flatnonzero([each.rotated for each in self._constraints])
        self._p_rows = self._starts[self._rotated]
        self._q_rows = self._p_rows + 1
        self._balance = np.ones(len(self._rotated))

        start = np.zeros(names.width)
        start[names.places] = parsed.nearest_origin()
        self.rebalance(start, _FACTOR_FROM_BOUNDS)

    @property
    def has_rotated_cones(self) -> bool:
        """Whether there is any cone to balance."""
        return bool(len(self._rotated))

    def program(self) -> ConicProgram:
        """The program, under the present balance."""
        form = self._written
        if not self.has_rotated_cones:
            return form.program()
        rotation = self._rotation()
        return replace(form, G=rotation @ form.G, h=rotation @ form.h).program()

    def point(self, values: Mapping[str, Any]) -> Array | None:
        """x from an answer's values, or None if it has none."""
        return self._written.point(values)

    def broken(self, x: Array, tol: float) -> dict[str, float]:
        """The violation of each nonlinear constraint that does not hold as it was written."""
        allowed = _TOLERANCES_IN_A_PRODUCT * tol
        broken = {}
        by_column = x[self.names.places].tolist()
        for constraint in self._parsed.nonlinear:
            violation, size = constraint.violation(by_column)
            if not violation <= allowed * max(size, 1.0):
                broken[self.names.of(constraint.owner)] = violation

        # An unbalanced cone cannot show that ‖tail‖² ≤ p·q, however small the two sides are.
        form = self._written
        p, q, squares, unit = self._rotated_values(x)
        rounding = ROUNDING * (abs(form.G) @ np.abs(x) + np.abs(form.h))
        excess = squares - (p + rounding[self._p_rows]) * (q + rounding[self._q_rows])
        for k in np.flatnonzero(~(excess <= allowed * np.maximum(squares, unit))):
            broken[self.names.of(self._constraints[self._rotated[k]].owner)] = float(excess[k])
        return broken

    def rebalance(self, x: Array, factor: float) -> bool:
        """Balance each cone that is off by more than this factor at x. False if there is none."""
        at_x = self._rotated_values(x)
        p_varies = self._row_norms[self._p_rows] > 0
        q_is_constant = self._row_norms[self._q_rows] == 0
        with np.errstate(all="ignore"):
            # At a point outside the cone, the head that has to grow is taken as grown.
            p_grows = q_is_constant | ((at_x.p < at_x.q) & p_varies)
            p = np.where(p_grows, np.maximum(at_x.p, at_x.squares / at_x.q), at_x.p)
            q = np.where(p_grows, at_x.q, np.maximum(at_x.q, at_x.squares / at_x.p))
            floor = np.where(at_x.off_apex, 0.0, 1.0)
            wanted = np.sqrt(np.maximum(p, floor) / np.maximum(q, floor))
        return self._adopt(wanted, factor)

    def rebalance_along(self, blocks: Mapping[str, Array]) -> bool:
        """Like ``rebalance``, from the values of each block's rows along an unverified ray."""
        if (ray := self._written.multipliers(blocks)) is None:
            return False
        head, extra_tail = ray[self._p_rows], ray[self._q_rows]
        with np.errstate(all="ignore"):
            least = _LEAST_SHARE_OF_HEAD * head
            ratio = np.maximum(head + extra_tail, least) / np.maximum(head - extra_tail, least)
            return self._adopt(self._balance * np.sqrt(ratio), _FACTOR_FROM_RAY)

    def units(self, x: Array) -> dict[str, Array]:
        """A unit for each variable: its size at x, which is below 1 only in a cone's p or q."""
        off_apex = self._rotated_values(x).off_apex
        heads = np.concatenate([self._p_rows[off_apex], self._q_rows[off_apex]])
        in_head = abs(self._written.G[heads]).sum(axis=0) > 0
        units = np.where(in_head & (x != 0), np.abs(x), np.maximum(np.abs(x), 1.0))
        return self._written.values(units)

    def values(self, x: Array) -> Any:
        """A value for each variable that the model uses, as a ``ComponentMap``."""
        by_column = x[self.names.places].tolist()
        parsed = self._parsed
        return ComponentMap((each, by_column[parsed.column(each)]) for each in parsed.used)

    def multipliers(self, program: ConicProgram, x: Array, duals: Mapping[str, Array]) -> Any:
        """The objective's rate of change with the bound of each constraint and variable.

        The duals are those of this program, under any balance. None if there are none.
        """
        form = StandardForm.of(program)
        if (z := form.multipliers(duals)) is None:
            return None
        rates = ComponentMap()
        heads = self._starts[:-1]
        with np.errstate(all="ignore"):
            slack = (form.G @ x + form.h)[heads]
        # The multiplier of a cone is its head's, and that of an absolute value is its two rows'.
        linear = len(self._constraints) - len(self._parsed.cones)
        totals = z[heads]
        totals[:linear] = np.add.reduceat(z[: self._starts[linear]], heads[:linear])
        for constraint, multiplier, head in zip(
            self._constraints, totals.tolist(), slack.tolist(), strict=True
        ):
            rate = self._parsed.sense * constraint.sign * multiplier
            if constraint.squared:
                rate /= max(2 * head, _LEAST_DIVISOR)
            rates[constraint.owner] = rates.get(constraint.owner, 0.0) + rate
        return rates

    def _rotation(self) -> Any:
        """The matrix that turns each cone's rows p and q into (p/c + c·q)/2 and (p/c − c·q)/2."""
        size, c = len(self._written.h), self._balance
        diagonal, above, below = np.ones(size), np.zeros(size - 1), np.zeros(size - 1)
        diagonal[self._p_rows] = 0.5 / c
        above[self._p_rows] = 0.5 * c
        below[self._p_rows] = 0.5 / c
        diagonal[self._q_rows] = -0.5 * c
        return sparse.diags_array([below, diagonal, above], offsets=[-1, 0, 1])

    def _rotated_values(self, x: Array) -> _RotatedValues:
        form, p_rows, q_rows = self._written, self._p_rows, self._q_rows
        with np.errstate(all="ignore"):
            rows = form.G @ x + form.h
            p = np.maximum(rows[p_rows], 0.0)
            q = np.maximum(rows[q_rows], 0.0)
            rows[p_rows] = rows[q_rows] = 0.0  # Only the tails are left.
            squares = form.cones.total(rows**2)[self._rotated]
        sizes = np.where(self._row_norms > 0, self._row_norms, np.abs(form.h))
        unit = np.minimum(sizes[p_rows] * sizes[q_rows], 1.0)
        # A constant in the tail keeps it from vanishing, so its error can always count relatively.
        constants = np.where(self._row_norms == 0, np.abs(rows), 0.0)
        has_constant = form.cones.total(constants)[self._rotated] > 0
        return _RotatedValues(p, q, squares, unit=np.where(has_constant, 0.0, unit))

    def _adopt(self, wanted: Array, factor: float) -> bool:
        """Take each wanted balance that differs by more than this factor. False if none does."""
        differs = (wanted > factor * self._balance) | (factor * wanted < self._balance)
        adopted = differs & np.isfinite(wanted) & (wanted > 0)
        self._balance = np.where(adopted, wanted, self._balance)
        return bool(adopted.any())


def _stacked(rows: list[LinearForm], names: PyomoNames) -> tuple[Any, Array]:
    """The sparse G and the h for which G·x + h gives these rows."""
    columns = names.places[[j for row in rows for j in row.terms]]
    entries = [value for row in rows for value in row.terms.values()]
    ends = np.cumsum([0] + [len(row.terms) for row in rows])
    G = sparse.csr_array((entries, columns, ends), shape=(len(rows), names.width), dtype=float)
    G.sort_indices()
    return G, np.array([row.constant for row in rows], dtype=float)

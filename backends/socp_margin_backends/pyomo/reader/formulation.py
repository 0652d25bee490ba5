"""A parsed model as a ``ConicProgram``, and that program's answers in the model's terms."""

from typing import Any, NamedTuple

import numpy as np
from pyomo.common.collections import ComponentMap
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram
from socp_margin.conic.check import ROUNDING
from socp_margin.conic.standard import Segment, StandardForm
from socp_margin_backends.pyomo.reader.model import ParsedModel
from socp_margin_backends.pyomo.reader.quadratics import LinearForm

# The name of the last cone, which bounds the objective's squares by the last variable.
EPIGRAPH = "squares"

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
    """The program of a parsed model, over one vector x, to be minimised.

    The rotated cone ‖tail‖² ≤ p·q is the ordinary cone with the head (p/c + c·q)/2 and the extra
    tail (p/c − c·q)/2, for any *balance* c > 0. Unless p/c is near c·q, the smaller one is lost in
    that sum. So each rotated cone has a balance of its own, which a point or a ray can improve.
    """

    def __init__(self, parsed: ParsedModel) -> None:
        self._parsed = parsed
        self._constraints = [*parsed.zero, *parsed.nonnegative, *parsed.cones]
        self._starts = np.cumsum([0] + [len(each.rows) for each in self._constraints])
        rows = [row for each in self._constraints for row in each.rows]
        n = len(parsed.variables) or 1  # A program needs a variable, even if the model has none.
        G, h = _stacked(rows, n)
        c = np.zeros(n)
        c[list(parsed.objective.terms)] = list(parsed.objective.terms.values())
        # In this form, a rotated cone's first two rows are still p and q.
        self._written = StandardForm({"x": n}, c, parsed.objective.constant, G, h, self._segments())
        self._row_norms = abs(G).max(axis=1).toarray().ravel() if rows else np.zeros(0)

        # Each of the arrays below has one entry for each rotated cone.
        self._rotated = np.flatnonzero([each.rotated for each in self._constraints])
        self._p_rows = self._starts[self._rotated]
        self._q_rows = self._p_rows + 1
        owners = [self._constraints[k].owner for k in self._rotated]
        self._is_constraint = np.array([owner is not None for owner in owners], dtype=bool)
        self._balance = np.ones(len(self._rotated))

        start = np.pad(parsed.nearest_origin(), (0, n - len(parsed.variables)))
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
        G, h = rotation @ form.G, rotation @ form.h
        return StandardForm(form.variables, form.c, form.offset, G, h, form.segments).program()

    def holds(self, x: Array, tol: float) -> bool:
        """Whether ‖tail‖² ≤ p·q holds as it was written, which an unbalanced cone cannot show."""
        form = self._written
        p, q, squares, unit = self._rotated_values(x)
        rounding = ROUNDING * (abs(form.G) @ np.abs(x) + np.abs(form.h))
        product = (p + rounding[self._p_rows]) * (q + rounding[self._q_rows])
        allowed = _TOLERANCES_IN_A_PRODUCT * tol * np.maximum(squares, unit)
        return bool((squares - product <= allowed)[self._is_constraint].all())

    def rebalance(self, x: Array, factor: float, *, objective: bool = True) -> bool:
        """Balance each cone that is off by more than this factor at x. False if there is none.

        With ``objective=False``, the epigraph of the objective's squares is left as it is.
        """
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
        if not objective:
            wanted = np.where(self._is_constraint, wanted, self._balance)
        return self._adopt(wanted, factor)

    def rebalance_along(self, ray: Array) -> bool:
        """Like ``rebalance``, from the values of the program's rows along an unverified ray."""
        head, extra_tail = ray[self._p_rows], ray[self._q_rows]
        with np.errstate(all="ignore"):
            least = _LEAST_SHARE_OF_HEAD * head
            ratio = np.maximum(head + extra_tail, least) / np.maximum(head - extra_tail, least)
            return self._adopt(self._balance * np.sqrt(ratio), _FACTOR_FROM_RAY)

    def units(self, x: Array) -> Array:
        """A unit for each variable: its size at x, which is below 1 only in a cone's p or q."""
        off_apex = self._rotated_values(x).off_apex
        heads = np.concatenate([self._p_rows[off_apex], self._q_rows[off_apex]])
        in_head = abs(self._written.G[heads]).sum(axis=0) > 0
        return np.where(in_head & (x != 0), np.abs(x), np.maximum(np.abs(x), 1.0))

    def values(self, x: Array) -> Any:
        """A value for each of the model's variables, as a ``ComponentMap``."""
        pairs = zip(self._parsed.variables, x.tolist(), strict=False)
        return ComponentMap((variable, value) for variable, value in pairs if variable is not None)

    def multipliers(self, z: Array, slack: Array) -> Any:
        """The objective's rate of change with the bound of each constraint and variable."""
        rates = ComponentMap()
        heads = self._starts[:-1]
        for constraint, multiplier, head in zip(
            self._constraints, z[heads].tolist(), slack[heads].tolist(), strict=True
        ):
            if constraint.owner is None:
                continue
            rate = self._parsed.sense * constraint.sign * multiplier
            if constraint.squared:
                rate /= max(2 * head, _LEAST_DIVISOR)
            rates[constraint.owner] = rates.get(constraint.owner, 0.0) + rate
        return rates

    def _segments(self) -> list[Segment]:
        """The equalities, the inequalities and each cone, as ranges of rows."""
        parsed = self._parsed
        n_zero = len(parsed.zero)
        n_linear = n_zero + len(parsed.nonnegative)
        segments = []
        if parsed.zero:
            segments.append(Segment("zero", "zero", range(n_zero)))
        if parsed.nonnegative:
            segments.append(Segment("nonnegative", "nonnegative", range(n_zero, n_linear)))
        for k, cone in enumerate(parsed.cones, start=n_linear):
            name = EPIGRAPH if cone.rotated and cone.owner is None else f"cone_{k}"
            rows = range(int(self._starts[k]), int(self._starts[k + 1]))
            segments.append(Segment(name, "cone", rows))
        return segments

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


def _stacked(rows: list[LinearForm], n: int) -> tuple[Any, Array]:
    """The sparse G and the h for which G·x + h gives these rows."""
    columns = [j for row in rows for j in row.terms]
    entries = [value for row in rows for value in row.terms.values()]
    ends = np.cumsum([0] + [len(row.terms) for row in rows])
    G = sparse.csr_array((entries, columns, ends), shape=(len(rows), n), dtype=float)
    return G, np.array([row.constant for row in rows], dtype=float)

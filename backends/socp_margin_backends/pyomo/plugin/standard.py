"""A model's parsed in Clarabel's standard form: b − Ax lies in a product of cones."""

import math
from collections.abc import Iterator
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin_backends.pyomo.plugin.reader import ParsedModel, Side


class StandardForm:
    """Clarabel's form of a parsed model: minimise xᵀPx/2 + qᵀx over its rows.

    ‖tail‖² ≤ p·q is the cone with head (p/c + c·q)/2 and the extra tail (p/c − c·q)/2, for any
    c > 0. Unless p/c is near c·q, the smaller one is lost in that sum, so c can be changed.
    """

    def __init__(self, parsed: ParsedModel) -> None:
        self.sides = [*parsed.zero, *parsed.nonnegative, *parsed.cones]
        self.starts = np.cumsum([0] + [len(side.rows) for side in self.sides]).tolist()
        self._zeros, self._linear = len(parsed.zero), len(self.sides) - len(parsed.cones)
        self.cones = [
            clarabel.ZeroConeT(len(parsed.zero)),
            clarabel.NonnegativeConeT(len(parsed.nonnegative)),
            *(clarabel.SecondOrderConeT(len(side.rows)) for side in parsed.cones),
        ]
        rows = [row for side in self.sides for row in side.rows]
        n = len(parsed.variables) or 1
        columns = [j for row in rows for j in row.terms]
        entries = [value for row in rows for value in row.terms.values()]
        starts = np.cumsum([0] + [len(row.terms) for row in rows])
        self._rows = sparse.csr_matrix((entries, columns, starts), (len(rows), n), dtype=float)
        self._constants = np.array([row.constant for row in rows], dtype=float)
        self._balance = {start: 1.0 for side, start in self._curved() if side.rotated}

        objective = parsed.objective
        P, self.q = sparse.dok_matrix((n, n)), np.zeros(n)
        for (i, j), value in objective.products.items():
            P[i, j] = 2 * value if i == j else value
        self.P = P.tocsc()
        self.q[list(objective.linear.terms)] = list(objective.linear.terms.values())

    def constraints(self) -> tuple[Any, Array]:
        """A and b."""
        mixing = sparse.eye(len(self._constants), format="lil")
        for i, c in self._balance.items():
            mixing[i : i + 2, i : i + 2] = [[0.5 / c, 0.5 * c], [0.5 / c, -0.5 * c]]
        mixing = mixing.tocsr()
        return (-mixing @ self._rows).tocsc(), mixing @ self._constants

    def rebalance(self, point: Array, *, dual: bool) -> bool:
        """Balance the rotated cones at these slacks or multipliers. False if none needed it."""
        changed = False
        for i in self._balance:
            head, tail = point[i], -point[i + 1] if dual else point[i + 1]
            floor = 1e-12 * head
            if 0 < head < math.inf and abs(tail) > 0.99 * head:
                self._balance[i] *= math.sqrt(max(head + tail, floor) / max(head - tail, floor))
                changed = True
        return changed

    def satisfied(self, x: Array, tol: float) -> bool:
        """Whether each constraint holds as it was written, to ``tol`` of the size of its terms."""
        values = self._rows @ x + self._constants
        slack = tol * (1 + abs(self._rows) @ np.abs(x) + np.abs(self._constants))
        if (np.abs(values) > slack)[: self._zeros].any() or (values < -slack)[: self._linear].any():
            return False
        for side, start in self._curved():
            middle, end = start + 1 + side.rotated, start + len(side.rows)
            heads = values[start:middle] + slack[start:middle]
            reach = norm(values[middle:end]) - norm(slack[middle:end])
            if heads.min() < 0 or not reach <= math.sqrt(heads[0] * heads[-1]):
                return False
        return True

    def _curved(self) -> Iterator[tuple[Side, int]]:
        return zip(self.sides[self._linear :], self.starts[self._linear :], strict=False)

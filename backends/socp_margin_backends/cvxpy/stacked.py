"""A standard form as a few large CVXPY constraints, which compile quickly however many cones."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.conic import ConicProgram
from socp_margin.conic.cones import Cones
from socp_margin.conic.standard import StandardForm
from socp_margin_backends.cvxpy.emitter import integer_attribute, new_variable
from socp_margin_backends.matrices import Matrices


def stacked_constraints(G: Matrix, h: Array, cones: Cones, x: Any) -> Iterator[tuple[Any, Indices]]:
    """Gx + h in the cones: a constraint, and its rows, for each kind of row and size of cone."""

    def body(rows: Indices) -> Any:
        return G[rows] @ x + h[rows]

    if cones.zero:
        rows = np.arange(cones.zero)
        yield cp.Zero(-body(rows)), rows  # CVXPY's multiplier of an equality has the other sign.
    if cones.nonnegative:
        rows = np.arange(cones.zero, cones.linear)
        yield cp.NonNeg(body(rows)), rows
    for size in np.unique(cones.sizes):
        rows_by_cone = cones.heads[cones.sizes == size, None] + np.arange(size)
        shape = (int(size) - 1, len(rows_by_cone))
        tails = cp.reshape(body(rows_by_cone[:, 1:].ravel()), shape, order="F")
        yield cp.SOC(body(rows_by_cone[:, 0]), tails, axis=0), rows_by_cone.ravel()


def named_problem(program: ConicProgram) -> Any:
    """The program as a ``cvxpy.Problem``, with its own variables and sense."""
    form = StandardForm.of(program)
    variables = [new_variable(program, name, name) for name in program.variables]
    x: Any
    if variables:
        x = cp.hstack(variables)
        G, c, F = form.G, form.c, form.F
    else:
        # CVXPY has no empty vector, so a zero stands in for x.
        x = cp.Constant(np.zeros(1))
        G, c, F = np.zeros((len(form.h), 1)), np.zeros(1), np.zeros((len(form.f), 1))
    cost = c @ x + form.offset
    if form.has_squares:
        cost += cp.sum_squares(F @ x + form.f)
    constraints = [constraint for constraint, _ in stacked_constraints(G, form.h, form.cones, x)]
    return cp.Problem(cp.Maximize(-cost) if program.maximise else cp.Minimize(cost), constraints)


class Stacked:
    """A solver's matrices as a ``cvxpy.Problem`` in one variable, and the way back."""

    def __init__(self, matrices: Matrices) -> None:
        n, integers = len(matrices.c), matrices.form.integers
        self.x = cp.Variable(n, integer=integer_attribute(np.pad(integers, (0, n - len(integers)))))
        stacked = stacked_constraints(matrices.G, matrices.h, matrices.cones, self.x)
        constraints, rows = zip(*stacked, strict=True)
        self._row_order = np.concatenate(rows)
        cost = matrices.c @ self.x
        if matrices.curvature is not None:
            cost += cp.quad_form(self.x, matrices.P, assume_PSD=True) / 2
        self.problem = cp.Problem(cp.Minimize(cost), list(constraints))

    def vectors(self, answer: Any) -> tuple[Any, Any]:
        """The point and multipliers that CVXPY found in a solver's output. Either may be None."""
        x = (answer.primal_vars or {}).get(self.x.id)
        found = answer.dual_vars or {}
        duals: list[Any] = [found.get(constraint.id) for constraint in self.problem.constraints]
        if any(dual is None for dual in duals):
            return x, None
        z = np.concatenate([np.ravel(dual) for dual in duals])
        return x, z[np.argsort(self._row_order)] if len(z) == len(self._row_order) else None

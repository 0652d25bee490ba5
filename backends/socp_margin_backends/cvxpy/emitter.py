"""Translate any conic program into CVXPY."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from socp_margin._util.linalg import dense
from socp_margin.conic import Affine, Cone, ConicProgram


def new_variable(program: ConicProgram, name: str, label: str | None = None) -> Any:
    """A ``cvxpy.Variable`` with the shape and the integer entries of one of the program's."""
    integer = integer_attribute(program.integers.get(name, False))
    return cp.Variable(program.variables[name] or (), name=label, integer=integer)


def integer_attribute(mask: Any) -> Any:
    """A mask over a vector as CVXPY's ``integer``, which is a truth value or else indices."""
    if np.all(mask) or not np.any(mask):
        return bool(np.any(mask))
    return (np.flatnonzero(mask),)


class Emitted:
    """A program's variables, constraints and objective, by name.

    Parameters
    ----------
    given
        Expressions to use in place of new variables.
    weights
        Parameters to use in place of cones' weights.
    """

    def __init__(
        self,
        program: ConicProgram,
        given: Mapping[str, Any] | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> None:
        given = given or {}
        weights = weights or {}
        self.variables = {
            name: given[name] if name in given else new_variable(program, name, name)
            for name in program.variables
        }
        self.objective = self.expression(program.objective)
        if program.squares is not None:
            squares = cp.sum_squares(self.expression(program.squares))
            self.objective += -squares if program.maximise else squares
        self.constraints = {}
        for block in program.blocks:
            if isinstance(block, Cone):
                length = cp.norm(self.expression(block.tail), 2)
                weight = weights.get(block.name, block.weight)
                self.constraints[block.name] = weight * length <= self.expression(block.head)
            else:
                body = self.expression(block.body)
                self.constraints[block.name] = body == 0 if block.equality else body >= 0

    def expression(self, affine: Affine) -> Any:
        """The affine map as an expression, which is a scalar if it has one row."""
        one_row = affine.size == 1
        parts = []
        for name, matrix in affine.terms.items():
            variable = self.variables[name]
            if variable.ndim == 0:
                column = float(matrix[0, 0]) if one_row else dense(matrix)[:, 0]
                parts.append(column * variable)
            else:
                rows = dense(matrix)[0] if one_row else matrix
                parts.append(rows @ variable)
        if affine.constant.any() or not parts:
            parts.append(cp.Constant(affine.constant[0] if one_row else affine.constant))
        return sum(parts[1:], parts[0])

    def problem(self) -> Any:
        """The complete ``cvxpy.Problem``."""
        return cp.Problem(cp.Minimize(self.objective), list(self.constraints.values()))

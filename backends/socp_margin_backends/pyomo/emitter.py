"""Translate any conic program into ordinary Pyomo components."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression, MonomialTermExpression
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin.errors import InputError

FORMS = ("squared", "sqrt")
# A complete model needs the first name, and solvers take the others for suffixes.
_RESERVED = ("objective", "dual", "rc", "slack")


class EmittedBlock:
    """A program in a Pyomo block: a variable for each of its own, and a component for each block.

    A cone becomes a sub-block with a mutable ``weight``, variables ``tail`` and ``head`` ≥ 0 tied
    to the program's, and the constraint ``cone``. Conic and mixed-integer solvers recognise its
    squared form. Nonlinear solvers need the square root, as the squared form has no gradient at 0.

    Parameters
    ----------
    given
        Variables or expressions, one for each entry, to use in place of new variables.
    weights
        Expressions of parameters to use in place of cones' weights.
    """

    def __init__(
        self,
        block: Any,
        program: ConicProgram,
        form: str,
        given: Mapping[str, Sequence[Any]] | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> None:
        require_form(form)
        self.block = block
        self.variables = {name: list(entries) for name, entries in (given or {}).items()}
        for name, size in program.variables.items():
            if name not in self.variables:
                variable = self.add(name, pyo.Var() if size is None else pyo.Var(range(size)))
                self.variables[name] = list(variable.values())
                for j in np.flatnonzero(program.integers.get(name, False)):
                    self.variables[name][j].domain = pyo.Integers
        # Pyomo's fast linear expressions can hold variables only, and no expressions or numbers.
        self._only_variables = {
            name: all(map(_is_variable, entries)) for name, entries in self.variables.items()
        }
        self._one = None
        self.cones: dict[str, Any] = {}
        self.linear: dict[str, Any] = {}
        for part in program.blocks:
            if isinstance(part, Cone):
                self.cones[part.name] = self._cone(part, form, (weights or {}).get(part.name))
            else:
                self.linear[part.name] = self._linear(part)

    def rows(self, affine: Affine) -> Iterator[Any]:
        """An expression for each row, with a term for each non-zero."""
        rows: list[list[tuple[float, Any]]] = [[] for _ in range(affine.size)]
        for name, matrix in affine.terms.items():
            csr = matrix if sparse.issparse(matrix) else sparse.csr_array(matrix)
            entries = self.variables[name]
            values, columns = csr.data.tolist(), csr.indices.tolist()
            for row, (start, end) in zip(rows, pairwise(csr.indptr.tolist()), strict=True):
                terms = zip(values[start:end], columns[start:end], strict=True)
                row += [(value, entries[j]) for value, j in terms if value]
        only_variables = all(self._only_variables[name] for name in affine.terms)
        for row, constant in zip(rows, affine.constant.tolist(), strict=True):
            if only_variables and row:
                monomials = list(map(MonomialTermExpression, row))
                yield LinearExpression([*monomials, constant] if constant else monomials)
            else:
                yield sum(value * entry for value, entry in row) + constant

    def add(self, name: str, component: Any) -> Any:
        """Add a component. A name that is taken, as "name" is by Pyomo, gets an underscore."""
        while not name or name in _RESERVED or hasattr(self.block, name):
            name += "_"
        self.block.add_component(name, component)
        return component

    def duals(self, rates: Mapping[Any, float]) -> dict[str, Array]:
        """Each block's multipliers, from the objective's rate of change with each constraint."""
        duals = {}
        for name, rows in self.linear.items():
            found = [rates.get(rows[i], 0.0) if i in rows else 0.0 for i in rows.index_set()]
            duals[name] = np.array(found, dtype=float)
        for name, cone in self.cones.items():
            definitions = (cone.define_head, *cone.define_tail.values())
            duals[name] = -np.array([rates.get(row, 0.0) for row in definitions], dtype=float)
        return duals

    def _cone(self, cone: Cone, form: str, weight: Any) -> Any:
        block = self.add(cone.name, pyo.Block(concrete=True))
        block.is_one_cone = True
        indices = range(cone.tail.size)
        start = 1.0 if form == "sqrt" else None  # The square root has no derivative at 0.
        if weight is None:
            weight = pyo.Param(initialize=cone.weight, mutable=True, within=pyo.NonNegativeReals)
        block.weight = weight
        block.head = pyo.Var(within=pyo.NonNegativeReals, initialize=start)
        block.tail = pyo.Var(indices, initialize=start)
        block.define_head = pyo.Constraint(expr=block.head == next(self.rows(cone.head)))
        tails = list(self.rows(cone.tail))
        block.define_tail = pyo.Constraint(
            indices, rule={i: block.tail[i] == block.weight * tails[i] for i in indices}
        )
        squares = pyo.quicksum(entry**2 for entry in block.tail.values())
        if form == "squared":
            block.cone = pyo.Constraint(expr=squares <= block.head**2)
        else:
            block.cone = pyo.Constraint(expr=pyo.sqrt(squares) <= block.head)
        return block

    def _linear(self, linear: Linear) -> Any:
        # An equality is not written as a range, whose constant SCIP's interface misreads.
        relation = operator.eq if linear.equality else operator.ge
        rows = {}
        for i, row in enumerate(self.rows(linear.body)):
            if not isinstance(row, float):
                rows[i] = relation(row, 0.0)
            elif row < 0 or (linear.equality and row != 0):
                # Pyomo takes no constraint without a variable, but solvers must see a false one.
                rows[i] = relation(row * self._variable_fixed_at_one(), 0.0)
        return self.add(linear.name, pyo.Constraint(range(linear.body.size), rule=rows))

    def _variable_fixed_at_one(self) -> Any:
        if self._one is None:
            self._one = self.add("one", pyo.Var(bounds=(1, 1)))
        return self._one


def cone_around(component: Any) -> Any:
    """The sub-block of the emitted cone that a constraint or a variable is part of, or None."""
    # Components of Pyomo's kernel layer have no parent_block, and nothing is emitted as those.
    block = component.parent_block() if hasattr(component, "parent_block") else None
    return block if getattr(block, "is_one_cone", False) else None


def _is_variable(entry: Any) -> bool:
    return hasattr(entry, "is_variable_type") and entry.is_variable_type()


def require_form(form: str) -> None:
    """Raise InputError unless this is one of the two forms of a cone."""
    if form not in FORMS:
        raise InputError(
            f"Unknown cone form {form!r}. Use 'squared' for conic and mixed-integer solvers, or "
            "'sqrt' for nonlinear ones."
        )


def emit_model(program: ConicProgram, form: str = "squared") -> EmittedBlock:
    """The program as a complete ``ConcreteModel``, which is the result's ``block``."""
    emitted = EmittedBlock(pyo.ConcreteModel("conic_program"), program, form)
    objective = next(emitted.rows(program.objective))
    if program.squares is not None:
        squares = pyo.quicksum(row**2 for row in emitted.rows(program.squares))
        objective = objective - squares if program.maximise else objective + squares
    emitted.block.objective = pyo.Objective(
        expr=objective, sense=pyo.maximize if program.maximise else pyo.minimize
    )
    return emitted

"""Give the rows and columns of a canonicalised model the user's names."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import cvxpy as cp
import numpy as np

from socp_margin.conic.standard import Kind, Segment
from socp_margin_backends.cvxpy.reader.refusals import refuse

KINDS: dict[type, Kind] = {cp.Zero: "zero", cp.NonNeg: "nonnegative", cp.SOC: "cone"}


class CvxpyNames:
    """A source of names that all differ, as those of a program's variables and blocks must."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._suffixes: dict[str, count[int]] = {}

    def take(self, wanted: str) -> str:
        """The wanted name if it is free, and otherwise that name with a number."""
        name = wanted
        while name in self._taken:
            name = f"{wanted}.{next(self._suffixes.setdefault(wanted, count(1)))}"
        self._taken.add(name)
        return name


class Layout:
    """Where the user's variables and constraints lie in CVXPY's cone program.

    Parameters
    ----------
    program
        CVXPY's ``ParamConeProg``.
    variables, constraints
        The user's own, by name.
    written
        The program's constraints other than bounds, in the order in which CVXPY wrote them. Each
        of the user's follows those that define its atoms, and the objective's come first.
    marker
        A constraint of one row that ends the objective's, and has no place in the layout.

    Attributes
    ----------
    variables, columns
        The user's variables, then one vector of all that CVXPY added, and their columns there.
    segments, rows
        The blocks, and the rows of each of the program's constraints by its id.
    marker_row
        The row that must be taken out of CVXPY's matrix.
    """

    def __init__(
        self,
        program: Any,
        variables: Mapping[str, Any],
        constraints: Mapping[str, Any],
        *,
        written: Sequence[Any],
        marker: Any,
        names: CvxpyNames,
    ) -> None:
        self._names = names
        self._own_names = {constraint.id: name for name, constraint in constraints.items()}
        self._variable_names = _match(program.variables, variables)
        self._place_variables(program, variables)

        self._objective = names.take("objective")
        self._owned: dict[str, list[Any]] = {}
        pending = []
        for constraint in written:
            pending.append(constraint)
            if constraint.id == marker.id:
                self._owned[self._objective], pending = pending[:-1], []
            elif constraint.id in self._own_names:
                self._owned[self._own_names[constraint.id]], pending = pending, []
        written_ids = {constraint.id for constraint in written}
        self._own_bounds([each for each in program.constraints if each.id not in written_ids])
        self._place_constraints(program, marker)

    def _place_variables(self, program: Any, variables: Mapping[str, Any]) -> None:
        compiled = {self._variable_names.get(each.id): each for each in program.variables}
        self.variables: dict[str, int | None] = {}
        spans = [np.empty(0, dtype=np.intp)]
        for name, variable in variables.items():
            if name in compiled:
                size = int(compiled[name].size)
                self.variables[name] = size if variable.ndim else None
                spans.append(program.var_id_to_col[compiled[name].id] + np.arange(size))
        own = np.concatenate(spans)
        added = np.setdiff1d(np.arange(program.x.size), own)
        if len(added):
            self.variables[self._names.take("auxiliary")] = len(added)
        self.columns = np.concatenate([own, added])

    def _own_bounds(self, bounds: Sequence[Any]) -> None:
        """Name each bound after its variable, or after the constraint that brought that in."""
        owners: dict[int, str] = {}
        for bound in bounds:
            key = bound.variables()[0].id
            if key not in self._variable_names:
                owners[key] = self._first_users[key]
            elif key not in owners:
                owners[key] = self._names.take(f"{self._variable_names[key]}.bounds")
                self._own_names[bound.id] = owners[key]
            self._owned.setdefault(owners[key], []).append(bound)

    def _place_constraints(self, program: Any, marker: Any) -> None:
        owners = {each.id: name for name, owned in self._owned.items() for each in owned}
        self.segments: list[Segment] = []
        self.rows: dict[int, range] = {}
        self._blocks: dict[int, list[str]] = {}
        start = 0
        for constraint in program.constraints:
            if constraint.id == marker.id:
                self.marker_row = start
                continue
            owner = owners[constraint.id]
            if (kind := KINDS.get(type(constraint))) is None:
                refuse(f"{owner!r} needs a cone of the kind {type(constraint).__name__}")
            name = self._own_names.get(constraint.id) or self._names.take(owner)
            rows = self.rows[constraint.id] = range(start, start + constraint.size)
            number = constraint.num_cones() if kind == "cone" else 1
            blocks = (
                [name] if number == 1 else [self._names.take(f"{name}[{j}]") for j in range(number)]
            )
            size = len(rows) // number
            self.segments += [
                Segment(block, kind, rows[j * size : (j + 1) * size])
                for j, block in enumerate(blocks)
            ]
            self._blocks[constraint.id] = blocks
            start = rows.stop

    @cached_property
    def _first_users(self) -> dict[int, str]:
        """The constraint or objective for which CVXPY added each variable of its own."""
        users: dict[int, str] = {}
        for name, owned in self._owned.items():
            for key in self._added_variables(owned):
                users.setdefault(key, name)
        return users

    def _added_variables(self, constraints: Sequence[Any]) -> set[int]:
        used = {variable.id for each in constraints for variable in each.variables()}
        return {key for key in used if key not in self._variable_names}

    @cached_property
    def blocks_by_constraint(self) -> dict[str, list[str]]:
        """The blocks that each of the user's constraints and bounds needs.

        CVXPY defines a repeated expression once, so a constraint may need an earlier one's blocks.
        """
        definitions: dict[str, dict[str, None]] = {}
        blocks = {}
        for name, owned in self._owned.items():
            own = []
            needed: dict[str, None] = {}
            for constraint in owned:
                if constraint.id in self._own_names:
                    own += self._blocks[constraint.id]
                else:
                    needed |= dict.fromkeys(self._blocks[constraint.id])
            for key in sorted(self._added_variables(owned)):
                needed |= definitions.get(self._first_users[key], {})
            definitions[name] = needed
            blocks[name] = [*own, *needed]
        del blocks[self._objective]
        return blocks


def _match(compiled: Sequence[Any], variables: Mapping[str, Any]) -> dict[int, str]:
    """The user's name for each compiled variable that has one, by its id.

    CVXPY replaces a variable that has attributes by one with the same id or the same name.
    """
    by_id = {variable.id: name for name, variable in variables.items()}
    names = {each.id: by_id.pop(each.id) for each in compiled if each.id in by_id}
    replaced: dict[str, list[str]] = {}
    for name in by_id.values():
        replaced.setdefault(variables[name].name(), []).append(name)
    for each in compiled:
        if each.id not in names and replaced.get(each.name()):
            names[each.id] = replaced[each.name()].pop(0)
    return names

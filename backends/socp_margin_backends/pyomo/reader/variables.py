"""Gather a model's variables into the scalars and vectors that the user declared."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyomo.core.kernel.variable import IVariable


class Group(NamedTuple):
    """An indexed variable and all its members in order, or else one variable on its own."""

    component: Any
    members: list[Any]

    @property
    def size(self) -> int | None:
        """The length, or None for a scalar."""
        return None if self.component is self.members[0] else len(self.members)


def groups_of(used: Sequence[Any]) -> list[Group]:
    """The groups that hold these variables.

    An indexed variable is kept whole, so that each entry of its vector is where the user expects
    it. If most of it is idle, as when one block of a large model is solved, its members go singly.
    """
    by_component: dict[int, Group] = {}
    for variable in used:
        component = _component_of(variable)
        by_component.setdefault(id(component), Group(component, [])).members.append(variable)
    groups = []
    for component, members in by_component.values():
        if component is members[0] or 2 * len(members) < len(component):
            groups += [Group(member, [member]) for member in members]
        else:
            groups.append(Group(component, _members_of(component)))
    return groups


def _component_of(variable: Any) -> Any:
    """The indexed variable or kernel container that holds this one, or else the variable itself."""
    if isinstance(variable, IVariable):
        parent = variable.parent
        return parent if parent is not None and parent.ctype is IVariable else variable
    parent = variable.parent_component()
    return variable if parent is None else parent


def _members_of(component: Any) -> list[Any]:
    if component.ctype is IVariable:
        return [child for child in component.children() if isinstance(child, IVariable)]
    return list(component.values())

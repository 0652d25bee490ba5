"""Give a parsed model's variables and blocks the names that they have in the model."""

from collections import Counter
from typing import Any

import numpy as np

from socp_margin.conic.standard import Kind, Segment
from socp_margin.conic.transform import unused_name
from socp_margin_backends.pyomo.emitter import cone_around
from socp_margin_backends.pyomo.reader.model import ParsedConstraint, ParsedModel


class PyomoNames:
    """The layout of the program of a parsed model.

    Attributes
    ----------
    variables
        The length of each variable. The last, ``norms``, bounds the norms that stand in sums.
    places, width
        Where each of the parsed model's columns lies in x, and the length of x.
    segments
        The rows of each block, in the order of the parsed model.
    constraints
        The blocks of each constraint and bound, by its name. The parts of an emitted cone count as
        one constraint, which has the name of their sub-block.
    """

    def __init__(self, parsed: ParsedModel) -> None:
        self._taken: set[str] = set()
        self._of_component: dict[int, str] = {}
        self._numbers: Counter[str] = Counter()
        self.variables = {self.of(group.component): group.size for group in parsed.groups}
        self.segments: list[Segment] = []
        self.constraints: dict[str, list[str]] = {}
        kinds: dict[Kind, list[ParsedConstraint]] = {
            "zero": parsed.zero,
            "nonnegative": parsed.nonnegative,
            "cone": parsed.cones,
        }
        for kind, parts in kinds.items():
            for part in parts:
                self._add(part, kind)

        columns = [parsed.column(member) for group in parsed.groups for member in group.members]
        if norms := [j for j, variable in enumerate(parsed.variables) if variable is None]:
            self.variables[self._take("norms")] = len(norms)
        self.places = np.argsort(np.array(columns + norms, dtype=np.intp))
        self.width = len(self.places) or 1
        if not self.variables:  # A program needs a variable, even if the model has none.
            self.variables[self._take("unused")] = None

    def of(self, component: Any) -> str:
        """A component's name. Parts of two models can share one, so it may gain a mark."""
        if id(component) not in self._of_component:
            self._of_component[id(component)] = self._take(component.name or "unnamed")
        return self._of_component[id(component)]

    def _add(self, part: ParsedConstraint, kind: Kind) -> None:
        """Name the block of the next rows. A second side of a range joins the first."""
        owner = part.owner
        start = self.segments[-1].rows.stop if self.segments else 0
        rows = range(start, start + len(part.rows))
        if hasattr(owner, "fixed"):
            name = block = self._take(f"{owner.name}.{_bound_in(part, kind)}")
        elif part.sign:
            name = block = self.of(owner)
        else:
            name = self.of(owner)
            self._numbers[name] += 1
            block = self._take(f"{name}.norm_{self._numbers[name]}")

        if self.segments and self.segments[-1].name == block:
            self.segments[-1] = Segment(block, kind, range(self.segments[-1].rows.start, rows.stop))
            return
        self.segments.append(Segment(block, kind, rows))
        if (cone := cone_around(owner)) is not None:
            name = self.of(cone)
        if not hasattr(owner, "sense"):  # The objective's blocks belong to no constraint.
            self.constraints.setdefault(name, []).append(block)

    def _take(self, name: str) -> str:
        name = unused_name(name, self._taken)
        self._taken.add(name)
        return name


def _bound_in(part: ParsedConstraint, kind: Kind) -> str:
    """Pyomo's word for the attribute of a variable that these rows state."""
    if kind == "zero":
        return "fixed" if part.owner.fixed else "bounds"
    return "lb" if part.sign > 0 else "ub"

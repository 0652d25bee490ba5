"""A cone program together with the ellipsoids that it was written from."""

from dataclasses import dataclass, field
from typing import Self

from socp_margin.conic import ConicProgram
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.hulls import Hulls


@dataclass(frozen=True, eq=False, repr=False)
class DistanceProgram(ConicProgram):
    """A margin program that spares geometric backends from reading its ellipsoids out of it.

    ``bodies`` is no argument, so a copy that is altered by ``dataclasses.replace`` loses it.
    """

    bodies: Pair | Hulls | None = field(default=None, init=False)

    @classmethod
    def of(cls, program: ConicProgram, bodies: Pair | Hulls) -> Self:
        """The centred program, whose blocks are the norm's and then those of these ellipsoids."""
        both = object.__new__(cls)
        vars(both).update(vars(program), bodies=bodies)
        return both

"""A cone program together with the ellipsoids that it was written from."""

from dataclasses import dataclass, field
from typing import Self

from socp_margin.conic import ConicProgram
from socp_margin.geometry.ellipsoids import Pair


@dataclass(frozen=True, eq=False, repr=False)
class PairProgram(ConicProgram):
    """A margin program that spares geometric backends from reading its ellipsoids out of it.

    ``pair`` is no argument, so a copy that is altered by ``dataclasses.replace`` loses it.
    """

    pair: Pair | None = field(default=None, init=False)

    @classmethod
    def of(cls, program: ConicProgram, pair: Pair) -> Self:
        """The program, which must be that of this pair."""
        both = object.__new__(cls)
        vars(both).update(vars(program), pair=pair)
        return both

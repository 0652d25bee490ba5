"""A cone program together with the ellipsoids that it was written from."""

from collections.abc import Callable, Sequence
from typing import Self

from socp_margin._util.caching import cached
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.hulls.bounds import Hulls

_OBJECTIVE = Affine({"t": 1.0})


class DistanceProgram(ConicProgram):
    """A margin program that spares geometric backends from reading its ellipsoids out of it.

    Its blocks are written only if a backend looks at them, as a geometric one need not. ``bodies``
    is no argument, so a copy that is altered by ``dataclasses.replace`` loses it.
    """

    bodies: Pair | Hulls | None = None
    names: Sequence[str]  # of the blocks: the norm's, and then those of the ellipsoids
    _write: Callable[[], ConicProgram]

    @classmethod
    def of(
        cls, write: Callable[[], ConicProgram], bodies: Pair | Hulls, names: Sequence[str]
    ) -> Self:
        """The centred program that ``write`` gives for these bodies."""
        program, variables = object.__new__(cls), {"t": None, "w": len(bodies.d), "b": None}
        vars(program).update(
            variables=variables, objective=_OBJECTIVE, bodies=bodies, names=names, _write=write
        )
        return program

    @cached
    def blocks(self) -> Sequence[Cone | Linear]:
        return self._write().blocks

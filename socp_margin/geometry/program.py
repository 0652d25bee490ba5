"""A cone program together with the ellipsoids that it was written from."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from socp_margin._util.caching import cached
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.program import DeferredProgram
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.hulls.bounds import Hulls
from socp_margin.geometry.orthant.bounds import Orthant

_OBJECTIVE = Affine({"t": 1.0})


class DistanceProgram(DeferredProgram):
    """A margin program that spares geometric backends from reading its ellipsoids out of it.

    Those backends take the ``bodies`` and never look at the blocks, which are written only when
    another backend does. A copy altered by ``dataclasses.replace`` has no bodies.

    Attributes
    ----------
    bodies
        The two classes, with the origin midway between their centres.
    names
        The names of the blocks: the norm's, and then those of the ellipsoids.
    orthant
        The signs and the L1 norm, if the program has either.
    """

    def __init__(
        self,
        variables: Mapping[str, int | None],
        objective: Affine,
        blocks: Sequence[Cone | Linear] | Callable[[], Sequence[Cone | Linear]],
        *,
        maximise: bool = False,
        squares: Affine | None = None,
        integers: Mapping[str, Any] | None = None,
        bodies: Pair | Hulls | None = None,
        names: Sequence[str] = (),
        orthant: Orthant | None = None,
    ) -> None:
        super().__init__(
            variables, objective, blocks, maximise=maximise, squares=squares, integers=integers
        )
        self.bodies = bodies
        self.names = names
        self.orthant = orthant

    @classmethod
    def of(
        cls,
        write: Callable[[], ConicProgram],
        bodies: Pair | Hulls,
        names: Sequence[str],
        orthant: Orthant | None = None,
    ) -> Self:
        """The centred program that ``write`` gives for these bodies."""
        variables = {"t": None, "w": len(bodies.d), "b": None}
        objective = _OBJECTIVE
        if orthant is not None and (ratio := orthant.l1_ratio):
            variables["abs_w"] = len(bodies.d)
            objective = Affine({"t": 1 - ratio, "abs_w": np.full(len(bodies.d), ratio)})
        return cls(
            variables,
            objective,
            lambda: write().blocks,
            bodies=bodies,
            names=names,
            orthant=orthant,
        )

    @cached
    def needs(self) -> frozenset[Capability]:
        if isinstance(self.bodies, Pair) and not self.bodies.has_matrices:
            return super().needs | {Capability.MATRIX_FREE}
        return super().needs

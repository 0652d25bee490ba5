"""A margin program with a limit on its columns, and a result that carries its proof."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from socp_margin._util.progress import Progress, silent
from socp_margin.conic import Affine, ConicProgram, RawResult
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.program import DeferredProgram
from socp_margin.geometry.subsets.columns import ColumnGroups
from socp_margin.geometry.subsets.proof import Step


class SubsetProgram(DeferredProgram):
    """The centred margin program, with weights allowed in only so many ``columns``.

    The blocks do not state that limit, so only a backend that takes ``SUBSETS`` is given one.
    """

    columns: ColumnGroups | None = None
    start: Sequence[int] = ()
    max_nodes: int | None = None
    progress: Progress = staticmethod(silent)

    @classmethod
    def of(
        cls,
        write: Callable[[], ConicProgram],
        columns: ColumnGroups,
        start: Sequence[int],
        max_nodes: int | None,
        progress: Progress,
    ) -> Self:
        """The program that ``write`` gives, under the limit. A search may begin from ``start``."""
        variables = {"t": None, "w": len(columns.owners), "b": None}
        program = cls(variables, Affine({"t": 1.0}), lambda: write().blocks)
        # The dataclass is frozen, so these cannot be assigned in the usual way.
        vars(program).update(columns=columns, start=start, max_nodes=max_nodes, progress=progress)
        return program

    @property
    def needs(self) -> frozenset[Capability]:
        return super().needs | {Capability.SUBSETS}


@dataclass(frozen=True, eq=False)
class SubsetResult(RawResult):
    """A backend's answer to a ``SubsetProgram``. No multipliers can prove it, so it has steps."""

    proof: Sequence[Step] = ()

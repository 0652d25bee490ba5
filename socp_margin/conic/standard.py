"""A program as one sparse matrix, which is how file formats see it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.conic.program import Affine, Cone, ConicProgram


class Segment(NamedTuple):
    """Consecutive rows that lie in one cone. The first row of a second-order cone is its head."""

    name: str
    kind: Literal["zero", "nonnegative", "cone"]
    rows: range


@dataclass(frozen=True, eq=False)
class StandardForm:
    """The standard form: minimise cᵀx + offset with Gx + h in the segments' cones, by kind."""

    columns: list[str]
    c: Array
    offset: float
    G: Matrix
    h: Array
    segments: list[Segment]

    @classmethod
    def of(cls, program: ConicProgram) -> Self:
        """Stack the program's blocks, with its variables side by side in their declared order."""

        def matrix(expression: Affine) -> Matrix:
            return sparse.hstack(
                [
                    sparse.csr_array(expression.terms.get(name, (expression.size, size or 1)))
                    for name, size in program.variables.items()
                ],
                format="csr",
            )

        order = sorted(program.blocks, key=lambda b: 2 if isinstance(b, Cone) else not b.equality)
        columns = [
            name if size is None else f"{name}_{j}"
            for name, size in program.variables.items()
            for j in range(size or 1)
        ]
        matrices, constants = [sparse.csr_array((0, len(columns)))], [np.empty(0)]
        segments: list[Segment] = []
        for block in order:
            kind: Literal["zero", "nonnegative", "cone"]
            if isinstance(block, Cone):
                kind, parts = "cone", [(1.0, block.head), (block.weight, block.tail)]
            else:
                kind, parts = "zero" if block.equality else "nonnegative", [(1.0, block.body)]
            matrices += [weight * matrix(part) for weight, part in parts]
            constants += [weight * part.constant for weight, part in parts]
            start = segments[-1].rows.stop if segments else 0
            segments.append(Segment(block.name, kind, range(start, sum(map(len, constants)))))
        return cls(
            columns,
            matrix(program.objective).toarray()[0],
            float(program.objective.constant[0]),
            sparse.vstack(matrices, format="csr"),
            np.concatenate(constants),
            segments,
        )

"""Rewrite a program in other variables."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace

import numpy as np

from socp_margin._util.types import Matrix
from socp_margin.conic.program import Affine, Cone, ConicProgram, Linear


def map_blocks(
    program: ConicProgram, rewrite: Callable[[Affine], Affine]
) -> tuple[Cone | Linear, ...]:
    """The program's blocks, with every expression rewritten."""
    return tuple(
        Cone(block.name, rewrite(block.head), rewrite(block.tail), block.weight)
        if isinstance(block, Cone)
        else Linear(block.name, rewrite(block.body), block.equality)
        for block in program.blocks
    )


def substitute(expression: Affine, matrices: Mapping[str, Matrix]) -> Affine:
    """The expression after each named variable x is replaced by ``matrices[name] @ x``."""
    terms = {
        name: matrix @ matrices[name] if name in matrices else matrix
        for name, matrix in expression.terms.items()
    }
    return Affine(terms, expression.constant)


def scaled(expression: Affine, factor: float) -> Affine:
    """The expression times a number."""
    terms = {name: factor * matrix for name, matrix in expression.terms.items()}
    return Affine(terms, factor * expression.constant)


def unused_name(stem: str, taken: Container[str]) -> str:
    """The stem, with as many underscores after it as make it a new name."""
    while stem in taken:
        stem += "_"
    return stem


def magnify(program: ConicProgram, factor: float, names: Container[str]) -> ConicProgram:
    """The same program, with both sides of the named blocks multiplied by a positive factor."""
    magnified = map_blocks(program, lambda part: scaled(part, factor))
    blocks = [
        new if old.name in names else old
        for old, new in zip(program.blocks, magnified, strict=True)
    ]
    return replace(program, blocks=blocks)


def homogenise(program: ConicProgram, fixed: str, level: str) -> ConicProgram:
    """Swap the roles of a scalar objective and the constants.

    "Minimise ``fixed``, with constants c" becomes "maximise ``level``, with constants c·level and
    ``fixed`` = 1". The solution is the old one divided by its objective.
    """
    if program.has_integers:
        raise ValueError("Dividing a solution by its objective would not keep integers whole.")

    def rewrite(expression: Affine) -> Affine:
        terms = dict(expression.terms)
        constant = terms.pop(fixed) @ np.ones(1) if fixed in terms else np.zeros(expression.size)
        if expression.constant.any():
            terms[level] = expression.constant[:, None]
        return Affine(terms, constant)

    variables = {name: size for name, size in program.variables.items() if name != fixed}
    return ConicProgram(
        {level: None, **variables}, Affine({level: -1.0}), map_blocks(program, rewrite)
    )

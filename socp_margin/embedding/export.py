"""Write the program for another solver to read."""

from typing import Any

from socp_margin._util.files import PathLike, replacing, suffix_of
from socp_margin.conic import ConicProgram
from socp_margin.conic.formats import cbf, mps, sedumi
from socp_margin.conic.guessing import point_with_large_squares
from socp_margin.conic.rewriting import squares_as_cone
from socp_margin.conic.standard import StandardForm
from socp_margin.margin.problem import MarginProblem
from socp_margin.models.reading import program_of

WRITERS = {".cbf": cbf.write, ".mps": mps.write, ".mat": sedumi.write, ".cbf.gz": cbf.write_gzipped}


def export(problem: MarginProblem | ConicProgram | Any, path: PathLike) -> None:
    """Write a problem, a program, or a CVXPY or Pyomo model, at full precision and with no solver.

    The suffix chooses the format: ``.cbf``, ``.cbf.gz``, ``.mps`` (with QCMATRIX) or ``.mat`` (for
    SeDuMi). A problem's first variables are t, w and b. Squares in the objective become a last
    variable and a last cone, with the same optimum.
    """
    write = WRITERS[suffix_of(path, tuple(WRITERS))]
    program = program_of(problem)
    linear = squares_as_cone(program, near=point_with_large_squares(program)).program
    with replacing(path) as stream:
        write(StandardForm.of(linear), stream)

"""Write the program for another solver to read."""

from socp_margin._util.files import PathLike, replacing, suffix_of
from socp_margin.conic import ConicProgram
from socp_margin.conic.formats import cbf, mps, sedumi
from socp_margin.conic.standard import StandardForm
from socp_margin.margin.problem import MarginProblem, program_of

WRITERS = {".cbf": cbf.write, ".mps": mps.write, ".mat": sedumi.write, ".cbf.gz": cbf.write_gzipped}


def export(problem: MarginProblem | ConicProgram, path: PathLike) -> None:
    """Write a program at full precision. A problem's first variables are t, w and b.

    The suffix chooses the format: ``.cbf``, ``.cbf.gz``, ``.mps`` (with QCMATRIX) or ``.mat`` (for
    SeDuMi).
    """
    write = WRITERS[suffix_of(path, tuple(WRITERS))]
    program = program_of(problem)
    with replacing(path) as stream:
        write(StandardForm.of(program), stream)

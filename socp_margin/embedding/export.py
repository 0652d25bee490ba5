"""Write the program for another solver to read."""

from typing import Any

from socp_margin._util.files import PathLike, replacing, suffix_of
from socp_margin.conic import ConicProgram
from socp_margin.conic.formats import cbf, mps, sedumi
from socp_margin.conic.rewriting import point_with_large_squares, squares_as_cone
from socp_margin.conic.standard import StandardForm
from socp_margin.margin.problem import MarginProblem
from socp_margin.models.reading import program_of

WRITERS = {".cbf": cbf.write, ".mps": mps.write, ".mat": sedumi.write, ".cbf.gz": cbf.write_gzipped}


def export(problem: MarginProblem | ConicProgram | Any, path: PathLike) -> None:
    """Write a problem, a program or a model to a file that other solvers read.

    No solver is needed, and the numbers keep their full precision.

    Parameters
    ----------
    problem : MarginProblem, ConicProgram, cvxpy.Problem or Pyomo model
        What to write. A margin problem's first variables are t, w and b.
    path : str or path-like
        The file. Its suffix chooses the format: ``.cbf`` or ``.cbf.gz`` for the Conic Benchmark
        Format, ``.mps`` for MPS with ``QCMATRIX``, or ``.mat`` for SeDuMi's.

    Raises
    ------
    InputError
        If the suffix is unknown, the file cannot be written, a model is no second-order cone
        program, or a program with integer variables is written as ``.mat``.

    See Also
    --------
    read_program : Read a program from a file.

    Notes
    -----
    Squares in the objective become a last variable and a last cone, with the same optimum.

    Examples
    --------
    >>> import socp_margin as sm
    >>> positive, negative = sm.Moments([6.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(positive, negative, max_fnr=0.2, max_fpr=0.2)
    >>> sm.export(problem, "margin.cbf")
    >>> answer = sm.solve(sm.read_program("margin.cbf"))
    >>> answer.values["x"].round(3)  # t, w and b
    array([1., 1., 3.])
    """
    write = WRITERS[suffix_of(path, tuple(WRITERS))]
    program = program_of(problem)
    linear = squares_as_cone(program, near=point_with_large_squares(program)).program
    with replacing(path) as stream:
        write(StandardForm.of(linear), stream)

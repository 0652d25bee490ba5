"""Read a conic program from a file."""

from pathlib import Path

from socp_margin._util.files import PathLike
from socp_margin.conic.formats import cbf_reader, sedumi
from socp_margin.conic.formats.packing import allowance, require_room, unpacked
from socp_margin.conic.program import ConicProgram
from socp_margin.errors import InputError

SUFFIXES = (".cbf", ".cbf.gz", ".mat", ".mat.gz")
_GZIP_SIGNATURE = b"\x1f\x8b"


def is_program_file(path: PathLike) -> bool:
    """Whether the name is that of a file for ``read_program``."""
    return Path(path).name.lower().endswith(SUFFIXES)


def read_program(path: PathLike) -> ConicProgram:
    """Read a second-order cone program from a file.

    Parameters
    ----------
    path : str or path-like
        A file in the Conic Benchmark Format (``.cbf``) or in SeDuMi's format (``.mat``). Either may
        be gzipped, with ``.gz`` after its suffix.

    Returns
    -------
    ConicProgram
        The program, over one variable ``x``. These formats keep no names, so each block is named
        for the rows or the entries of x that it holds, such as ``rows[0:3]`` or ``x[3:6]``.

    Raises
    ------
    InputError
        If the file is missing or damaged, has another suffix, would not fit in memory, or has
        cones of another kind, such as semidefinite ones.

    See Also
    --------
    export : Write a program to a file.

    Notes
    -----
    A rotated cone on (u, v, rest) becomes the plain cone on ((u + v)/√2, (u − v)/√2, rest). CBF's
    ``INT`` gives the program's ``integers``. Of a file with ``CHANGE``, the first program is read.

    Examples
    --------
    >>> import socp_margin as sm
    >>> from socp_margin.conic import Affine, Linear
    >>> floor = Linear("floor", Affine({"y": 1}, -3))
    >>> sm.export(sm.ConicProgram({"y": None}, Affine({"y": 2}), [floor]), "floor.cbf")
    >>> sm.read_program("floor.cbf")
    minimise 2 x over x ∈ R^1
    subject to
      rows[0:1]: x - 3 ≥ 0
    """
    name = str(path)
    if not is_program_file(path):
        raise InputError(
            f"Cannot tell which format to read from the name {name!r}. "
            f"A program's file ends in one of {', '.join(SUFFIXES)}."
        )
    try:
        require_room(Path(path).stat().st_size, name)
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    limit = allowance(len(content))
    if content.startswith(_GZIP_SIGNATURE):
        content = unpacked(content, name, limit)
    if name.lower().endswith((".mat", ".mat.gz")):
        return sedumi.read(content, name, limit).program()
    return cbf_reader.read(content, name).program()

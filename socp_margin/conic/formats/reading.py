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
    """Read a second-order cone program from ``.cbf`` or SeDuMi's ``.mat``, or either with ``.gz``.

    Its one variable is ``x``. Each block is named for the rows or the entries of x that it holds,
    counted from 0: ``rows[0:3]``, ``x[3:6]``. A rotated cone on (u, v, rest) becomes the plain cone
    on ((u + v)/√2, (u − v)/√2, rest). Other cones and damaged files raise ``InputError``. CBF's
    ``INT`` gives the program's ``integers``. Of a file with ``CHANGE``, the first program is read.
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

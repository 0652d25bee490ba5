"""Load variables from a MAT-file that may be damaged.

SciPy trusts the types and sizes that a file declares, and a wrong one can crash the process or
exhaust its memory. So the file's structure is checked first, and SciPy sees only what passed.
"""

import io
import math
import struct
from collections.abc import Collection, Iterator
from typing import Any

from socp_margin.conic.formats.packing import allowance, unpacked
from socp_margin.errors import InputError

_HEADER = 128
_NUMBERS = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}  # types of element
_MATRIX, _COMPRESSED = 14, 15
_STRUCT, _SPARSE, _NUMERIC = 2, 5, range(6, 16)  # classes of matrix
_COMPLEX = 0x800


def load(content: bytes, name: str, wanted: Collection[str]) -> dict[str, Any]:
    """Those of the wanted variables that are there: numbers, or a struct of numbers."""
    from scipy.io import loadmat

    order = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}.get(content[_HEADER - 4 : _HEADER])
    if order is None:
        raise InputError(
            f"{name} is not a MAT-file of version 5 to 7. In MATLAB, save it with the option -v7."
        )
    kept, left = [content[:_HEADER]], allowance(len(content))
    try:
        for stored, body in _elements(memoryview(content)[_HEADER:], order):
            kind, matrix = stored, body
            if stored == _COMPRESSED:
                left -= len(plain := unpacked(bytes(body), name, left))
                ((kind, matrix),) = _elements(memoryview(plain), order)
            label = bytes(list(_elements(matrix, order))[2][1]).decode("latin-1")
            if label in wanted:
                _check(kind, matrix, order, f"{label} in {name}")
                kept += struct.pack(f"{order}II", kind, len(matrix)), bytes(matrix)
        found = loadmat(io.BytesIO(b"".join(kept)))
    except InputError:
        raise
    except Exception as error:  # SciPy raises many types for a damaged file
        raise InputError(f"{name} is damaged ({error}). Fetch or save it again.") from error
    return {label: found[label] for label in wanted if label in found}


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # up to four bytes are kept within the tag
            kind, size, start, end = kind & 0xFFFF, kind >> 16, at + 4, at + 8
        else:
            start, end = at + 8, at + 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if start + size > min(end, len(data)):
            raise ValueError("an array is cut short")
        yield kind, data[start : start + size]
        at = end


def _check(kind: int, matrix: memoryview, order: str, label: str, *, field: bool = False) -> None:
    if kind != _MATRIX:
        raise ValueError("a variable is not an array")
    if field and not matrix:
        return
    (_, flags), (_, dimensions), _, *parts = _elements(matrix, order)
    bits, _ = struct.unpack(f"{order}II", flags)
    shape = struct.unpack(f"{order}{len(dimensions) // 4}I", dimensions)
    if bits & _COMPLEX:
        raise InputError(f"{label} is complex. Write the program in real numbers.")
    if (held := bits & 0xFF) == _STRUCT and not field and math.prod(shape) == 1:
        (_, width), (_, names), *fields = parts
        if len(fields) != len(names) // struct.unpack(f"{order}I", width)[0]:
            raise ValueError("a struct lacks a field")
        for part in fields:
            _check(*part, order, f"A field of {label}", field=True)
    elif held != _SPARSE and held not in _NUMERIC:
        raise InputError(f"{label} does not hold numbers. Save it as a numeric array.")
    elif len(parts) != (3 if held == _SPARSE else 1) or any(p[0] not in _NUMBERS for p in parts):
        raise ValueError("an array holds data of an unknown type")

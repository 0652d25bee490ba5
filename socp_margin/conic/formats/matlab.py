"""Load variables from a MAT-file that may be damaged.

SciPy trusts the types and sizes that a file declares, and a wrong one can crash the process or
exhaust its memory. So the file's structure is checked first, and SciPy sees only what passed.
"""

import io
import math
import struct
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from socp_margin.conic.formats.packing import allowance, unpacked
from socp_margin.errors import InputError

_HEADER_BYTES = 128
# The header ends with the format's version and a mark of its byte order.
_BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}

# These are the format's codes for the type of an element.
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
_MATRIX_TYPE = 14
_COMPRESSED_TYPE = 15

# A matrix starts with flags, whose lowest byte is one of these codes for its class.
_STRUCT_CLASS = 2
_SPARSE_CLASS = 5
_DENSE_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800


class _Element(NamedTuple):
    """The format's unit of data. That of a matrix holds further elements."""

    type: int
    data: memoryview


def load(content: bytes, name: str, wanted: Collection[str]) -> dict[str, Any]:
    """Those of the wanted variables that are there: numbers, or a struct of numbers."""
    from scipy.io import loadmat

    header = content[:_HEADER_BYTES]
    order = _BYTE_ORDERS.get(header[_HEADER_BYTES - 4 :])
    if order is None:
        raise InputError(
            f"{name} is not a MAT-file of version 5 to 7. In MATLAB, save it with the option -v7."
        )
    checked = [header]
    try:
        for variable in _variables(content, order, name):
            _, _, name_element, *_ = _elements(variable.data, order)
            label = bytes(name_element.data).decode("latin-1")
            if label in wanted:
                _check(variable, order, f"{label} in {name}")
                checked.append(struct.pack(f"{order}II", variable.type, len(variable.data)))
                checked.append(bytes(variable.data))
        found = loadmat(io.BytesIO(b"".join(checked)))
    except InputError:
        raise
    except Exception as error:  # SciPy raises many types for a damaged file.
        raise InputError(f"{name} is damaged ({error}). Fetch or save it again.") from error
    return {label: found[label] for label in wanted if label in found}


def _variables(content: bytes, order: str, name: str) -> Iterator[_Element]:
    """The file's outermost elements, unpacked within one allowance for them all."""
    bytes_left = allowance(len(content))
    for element in _elements(memoryview(content)[_HEADER_BYTES:], order):
        if element.type != _COMPRESSED_TYPE:
            yield element
            continue
        plain = unpacked(bytes(element.data), name, bytes_left)
        bytes_left -= len(plain)
        (variable,) = _elements(memoryview(plain), order)
        yield variable


def _elements(data: memoryview, order: str) -> Iterator[_Element]:
    """The elements that lie end to end here. Each has a tag of 8 bytes with its type and size."""
    position = 0
    while position < len(data):
        element_type, size = struct.unpack_from(f"{order}II", data, position)
        if element_type >> 16:
            # Up to four bytes are kept within the tag, whose first half then has the size too.
            size, element_type = divmod(element_type, 1 << 16)
            start = position + 4
            end = position + 8
        else:
            padding = 0 if element_type == _COMPRESSED_TYPE else -size % 8
            start = position + 8
            end = start + size + padding
        if start + size > min(end, len(data)):
            raise ValueError("an array is cut short")
        yield _Element(element_type, data[start : start + size])
        position = end


def _check(matrix: _Element, order: str, label: str, *, is_field: bool = False) -> None:
    """Refuse anything but an array of real numbers, or a single struct of such arrays."""
    if matrix.type != _MATRIX_TYPE:
        raise ValueError("a variable is not an array")
    if is_field and not matrix.data:
        return
    flags_element, dimensions, _name, *parts = _elements(matrix.data, order)
    flags, _ = struct.unpack(f"{order}II", flags_element.data)
    shape = struct.unpack(f"{order}{len(dimensions.data) // 4}I", dimensions.data)
    if flags & _COMPLEX_FLAG:
        raise InputError(f"{label} is complex. Write the program in real numbers.")

    matrix_class = flags & 0xFF
    if matrix_class == _STRUCT_CLASS and not is_field and math.prod(shape) == 1:
        name_width, names, *fields = parts
        if len(fields) != len(names.data) // struct.unpack(f"{order}I", name_width.data)[0]:
            raise ValueError("a struct lacks a field")
        for field in fields:
            _check(field, order, f"A field of {label}", is_field=True)
        return
    if matrix_class != _SPARSE_CLASS and matrix_class not in _DENSE_CLASSES:
        raise InputError(f"{label} does not hold numbers. Save it as a numeric array.")
    # A sparse matrix holds its row indices and its column pointers as well as its values.
    expected = 3 if matrix_class == _SPARSE_CLASS else 1
    if len(parts) != expected or any(part.type not in _NUMBER_TYPES for part in parts):
        raise ValueError("an array holds data of an unknown type")

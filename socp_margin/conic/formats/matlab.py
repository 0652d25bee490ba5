"""Load variables from a MAT-file that may be damaged.

SciPy trusts the types and sizes that a file declares, and a wrong one can crash the process or
exhaust its memory. So the file's structure is checked first, and SciPy sees only what passed.
"""

import io
import math
import struct
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from socp_margin.conic.formats.listing import SUPPORTED
from socp_margin.conic.formats.packing import unpacked
from socp_margin.errors import InputError

_HEADER_BYTES = 128
# The header ends with the format's version and a mark of its byte order.
_BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}

# These are the format's codes for the type of an element.
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
_MATRIX_TYPE = 14
_COMPRESSED_TYPE = 15

# A matrix starts with flags, whose lowest byte is one of these codes for its class.
_CELL_CLASS = 1
_STRUCT_CLASS = 2
_SPARSE_CLASS = 5
_DENSE_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800


class _Element(NamedTuple):
    """The format's unit of data. That of a matrix holds further elements."""

    type: int
    data: memoryview


def load(content: bytes, name: str, wanted: Collection[str], limit: int) -> dict[str, Any]:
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
        for variable in _variables(content, order, name, limit):
            _, _, name_element, *_ = _elements(variable.data, order)
            label = bytes(name_element.data).decode("latin-1")
            if label in wanted:
                checked.append(_checked(variable, order, label, name))
        found = loadmat(io.BytesIO(b"".join(checked)))
    except InputError:
        raise
    except Exception as error:  # SciPy raises many types for a damaged file.
        raise InputError(f"{name} is damaged ({error}). Fetch or save it again.") from error
    return {label: found[label] for label in wanted if label in found}


def _variables(content: bytes, order: str, name: str, limit: int) -> Iterator[_Element]:
    """The file's outermost elements, unpacked within one limit for them all."""
    bytes_left = limit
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


def _checked(variable: _Element, order: str, label: str, name: str) -> bytes:
    """The bytes of an array of real numbers, or of a single struct of such arrays.

    A field with nothing in it becomes an empty array, whatever it was. YALMIP's K.sos is a struct
    of empty cell arrays.
    """
    flags, shape, parts = _matrix(variable, order)
    if flags & 0xFF != _STRUCT_CLASS or math.prod(shape) != 1:
        _require_numbers(variable, order, f"{label} in {name}", "Save it as a numeric array")
        return _packed(variable, order)
    name_width, names, *fields = parts
    (width,) = struct.unpack(f"{order}I", name_width.data)
    if len(fields) != len(names.data) // width:
        raise ValueError("a struct lacks a field")
    kept = list(_elements(variable.data, order))[: -len(fields) or None]
    for i, field in enumerate(fields):
        if _is_empty(field, order):
            kept.append(_Element(_MATRIX_TYPE, memoryview(b"")))
            continue
        field_name = bytes(names.data[i * width : (i + 1) * width]).rstrip(b"\0").decode("latin-1")
        _require_numbers(field, order, f"{label}.{field_name} in {name}", SUPPORTED)
        kept.append(field)
    data = b"".join(_packed(element, order) for element in kept)
    return _packed(_Element(_MATRIX_TYPE, memoryview(data)), order)


def _packed(element: _Element, order: str) -> bytes:
    """The element as a file holds it."""
    size = len(element.data)
    return struct.pack(f"{order}II", element.type, size) + element.data + bytes(-size % 8)


def _matrix(matrix: _Element, order: str) -> tuple[int, tuple[int, ...], list[_Element]]:
    """A matrix's flags, its shape, and the elements that follow its name."""
    if matrix.type != _MATRIX_TYPE:
        raise ValueError("a variable is not an array")
    flags_element, dimensions, _name, *parts = _elements(matrix.data, order)
    flags, _ = struct.unpack(f"{order}II", flags_element.data)
    return flags, struct.unpack(f"{order}{len(dimensions.data) // 4}I", dimensions.data), parts


def _is_empty(matrix: _Element, order: str) -> bool:
    """Whether an array has no entries, or is a struct or a cell array of such arrays."""
    if matrix.type == _MATRIX_TYPE and not matrix.data:
        return True
    flags, shape, parts = _matrix(matrix, order)
    if flags & 0xFF in (_CELL_CLASS, _STRUCT_CLASS):
        # A struct's fields come after two elements that give their names.
        members = parts[2:] if flags & 0xFF == _STRUCT_CLASS else parts
        return all(_is_empty(member, order) for member in members)
    return 0 in shape


def _require_numbers(matrix: _Element, order: str, label: str, remedy: str) -> None:
    """Refuse anything but an array of real numbers."""
    flags, _, parts = _matrix(matrix, order)
    if flags & _COMPLEX_FLAG:
        raise InputError(f"{label} is complex. Write the program in real numbers.")
    matrix_class = flags & 0xFF
    if matrix_class != _SPARSE_CLASS and matrix_class not in _DENSE_CLASSES:
        raise InputError(f"{label} does not hold numbers. {remedy}.")
    # A sparse matrix holds its row indices and its column pointers as well as its values.
    expected = 3 if matrix_class == _SPARSE_CLASS else 1
    if len(parts) != expected or any(part.type not in _NUMBER_TYPES for part in parts):
        raise ValueError("an array holds data of an unknown type")

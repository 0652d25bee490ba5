"""Arrow arrays as numbers, as text and as CSV, with no Python object for each cell."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from socp_margin._util.text import spreadsheet_text
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data import cells
from socp_margin.data.cells import Cell

_PLAIN = r"^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$"
_GROUPED_OR_NOT = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def is_typed(column: Any) -> bool:
    """Whether the column holds numbers, and not text that may spell them."""
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def plain_numbers(column: Any, decimal: str) -> Array | None:
    """The values with NaN for gaps, or None if any cell needs a closer look."""
    if not is_typed(column) or pa.types.is_decimal(column.type):
        text = as_strings(column)
        if decimal == "," and not is_typed(column):
            if _holds(text, b"."):
                return None
            text = pc.replace_substring(text, ",", ".")
        if (column := _parsed(text)) is None:
            return None
    values: Array = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return None if np.isinf(values).any() else values


def distinct(column: Any) -> tuple[list[Cell], Indices]:
    """The distinct cells, and for each row the index of its own among them."""
    if not (pa.types.is_integer(column.type) or column.type == pa.float64()):
        column = as_strings(column)
    encoded = column.dictionary_encode(null_encoding="encode")
    return as_strings(encoded.dictionary).to_pylist(), encoded.indices.to_numpy().astype(np.intp)


def with_marks(column: Any) -> list[tuple[int, Cell]]:
    """The rows and cells that could settle the decimal mark, after the first that leaves doubt."""
    if is_typed(column) or not _holds(text := as_strings(column), b".,"):
        return []
    doubtful = pc.match_substring_regex(text, _GROUPED_OR_NOT)
    others = pc.and_not(pc.match_substring_regex(text, r"\d[.,]|[.,]\d"), doubtful)
    rows = pc.indices_nonzero(doubtful)[:1].to_pylist()
    rows += pc.indices_nonzero(others)[:200].to_pylist()
    return [(i, text[i].as_py()) for i in rows]


def as_strings(column: Any) -> Any:
    """Each cell as text that loses nothing, and a null as the empty text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        text = as_strings(column.dictionary).take(column.indices)
    elif pa.types.is_boolean(kind):
        text = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(kind):
        column = column.cast(pa.float32()) if pa.types.is_float16(kind) else column
        text = column.cast(pa.string())
        if pc.any(pc.equal(pc.floor(column), column)).as_py():
            text = pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
    elif pa.types.is_duration(kind):
        text = _joined(column.cast(pa.int64()).cast(pa.string()), " " + kind.unit)
    elif pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        text = pc.replace_substring_regex(_times(column), r"\.0+($|[Z+-])", r"\1")
    else:
        text = _cast_or_print(column)
    return text.fill_null("") if text.null_count else text


def as_csv(
    columns: Sequence[Any], harmless: Sequence[bool], kept: Mask, scores: Array, labels: Any
) -> Any:
    """The bytes of the kept rows, each with its score and its label, which ends the line.

    ``harmless`` columns hold nothing that a spreadsheet would run.
    """
    if not kept.all():
        mask = pa.array(kept)
        columns = [column.filter(mask) for column in columns]
    fields = [
        as_strings(column) if is_typed(column) else _fields(as_strings(column), safe)
        for column, safe in zip(columns, harmless, strict=True)
    ]
    scored = as_strings(pa.array(scores))
    return _bytes(pc.binary_join_element_wise(*fields, scored, labels, ","))


def chosen(texts: Sequence[str], indices: Indices) -> Any:
    """The text at each index."""
    return pa.array(texts, pa.string()).take(indices)


def _parsed(text: Any) -> Any:
    """Text as floats, with nulls for the usual gaps, or None if some is neither."""
    with suppress(pa.ArrowInvalid):
        return _finite(text.cast(pa.float64()))
    text = pc.ascii_trim(text, " ")
    gaps = pc.is_in(pc.ascii_lower(text), pa.array(sorted(cells.GAPS)))
    with suppress(pa.ArrowInvalid):
        return _finite(pc.if_else(gaps, pa.scalar(None, pa.string()), text).cast(pa.float64()))
    return None


def _finite(values: Any) -> Any:
    if not np.isfinite(pc.sum(values, min_count=0).as_py()):
        raise pa.ArrowInvalid("not finite")
    return values


def _times(column: Any) -> Any:
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:  # this machine does not know the time zone, so the time is given in UTC
        return _joined(column.cast(pa.timestamp(column.type.unit)).cast(pa.string()), "Z")


def _cast_or_print(column: Any) -> Any:
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(pa.string())
    return pa.array([_printed(value) for value in column.to_pylist()], pa.string())


def _printed(value: Any) -> str:
    if not isinstance(value, bytes):
        return "" if value is None else str(value)
    try:
        return value.decode()
    except UnicodeError:
        return "0x" + value.hex()


def _fields(text: Any, harmless: bool) -> Any:
    """Cells as CSV fields: quoted where they must be, and never a formula."""
    if not harmless and _holds(text, b"=+-@"):
        risky = pc.and_not(
            pc.match_substring_regex(text, r"^[\pZ\pC]*[=+@-]"),
            pc.match_substring_regex(text, _PLAIN),
        )
        if pc.any(risky).as_py():
            found = text.filter(risky).dictionary_encode()
            safe = [spreadsheet_text(cell) for cell in found.dictionary.to_pylist()]
            text = pc.replace_with_mask(text, risky, chosen(safe, found.indices))
    if not _holds(text, b'", \r\n'):
        return text
    quoted = _joined('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(text, cells.NEEDS_QUOTES.pattern), quoted, text)


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, "")


def _bytes(text: Any) -> Any:
    """The cells of a string array, end to end."""
    _, offsets, data = text.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]].tolist()
    return data[start:end] if end > start else pa.py_buffer(b"")


def _holds(text: Any, characters: bytes) -> bool:
    data = _bytes(text).to_pybytes()
    return any(character in data for character in characters)

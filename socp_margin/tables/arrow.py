"""Arrow arrays as numbers, as text and as CSV, with no Python object for each cell."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from socp_margin._util.text import spreadsheet_text
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.tables.blocks import Added, Block, Fields, TextColumn

_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$"
_AMBIGUOUS_NUMBER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,250 suits either decimal mark.
_DECIMAL_CANDIDATES = 200  # The cells of a column that are enough to vote on its mark.


@dataclass(frozen=True)
class ArrowBlock(Block):
    """A block whose columns are Arrow arrays.

    Where text was parsed straight to numbers, ``verbatim`` gives the columns as they were written.
    """

    lines: Indices
    columns: Sequence[Any]
    verbatim: Callable[[], Any] | None = None

    def take(self, rows: slice) -> Block:
        return ArrowBlock(self.lines[rows], [column[rows] for column in self._as_written()])

    def cell(self, i: int, j: int) -> Cell:
        return str(as_strings(self._as_written()[j].slice(i, 1))[0].as_py())

    def text(self, j: int) -> TextColumn:
        column = self.columns[j]
        # Numbers are quicker to hash than their text, so only the distinct ones are written out.
        if not (pa.types.is_integer(column.type) or column.type == pa.float64()):
            column = as_strings(column)
        encoded = column.dictionary_encode(null_encoding="encode")
        values = as_strings(encoded.dictionary).to_pylist()
        return TextColumn(values, encoded.indices.to_numpy().astype(np.intp))

    def plain_numbers(self, columns: Sequence[int], decimal: str) -> Iterator[Array | None]:
        return (_plain_numbers(self.columns[j], decimal) for j in columns)

    def decimal_candidates(self, j: int) -> list[tuple[int, Cell]]:
        """The first cell that suits either mark, and then some that could settle which it is."""
        if _is_typed(self.columns[j]):
            return []
        text = as_strings(self.columns[j])
        if not _contains_any(text, b".,"):
            return []
        ambiguous = pc.match_substring_regex(text, _AMBIGUOUS_NUMBER)
        others = pc.and_not(pc.match_substring_regex(text, r"\d[.,]|[.,]\d"), ambiguous)
        rows = pc.indices_nonzero(ambiguous)[:1].to_pylist()
        rows += pc.indices_nonzero(others)[:_DECIMAL_CANDIDATES].to_pylist()
        return [(i, text[i].as_py()) for i in rows]

    def as_csv(
        self, columns: Sequence[int], numeric: Sequence[bool], kept: Mask, added: Added
    ) -> memoryview:
        arrays = [self.columns[j] for j in columns]
        if not kept.all():
            mask = pa.array(kept)
            arrays = [array.filter(mask) for array in arrays]
        fields = [
            as_strings(array) if _is_typed(array) else _csv_fields(as_strings(array), is_numeric)
            for array, is_numeric in zip(arrays, numeric, strict=True)
        ]
        fields += [
            _take(*column) if isinstance(column, Fields) else as_strings(pa.array(column))
            for column in added
        ]
        fields[-1] = _joined(fields[-1], "\n")
        return memoryview(_bytes(pc.binary_join_element_wise(*fields, ",")))

    def _as_written(self) -> Any:
        return self.verbatim() if self.verbatim else self.columns


def _is_typed(column: Any) -> bool:
    """Whether the column holds numbers, and not text that may spell them."""
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def _plain_numbers(column: Any, decimal: str) -> Array | None:
    """The values with NaN for gaps, or None if any cell needs a closer look."""
    if not _is_typed(column) or pa.types.is_decimal(column.type):
        text = as_strings(column)
        if decimal == "," and not _is_typed(column):
            if _contains_any(text, b"."):
                return None
            text = pc.replace_substring(text, ",", ".")
        column = _parsed(text)
        if column is None:
            return None
    values: Array = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return None if np.isinf(values).any() else values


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
        # Arrow writes 2.0 as 2, which another program would read back as an integer.
        if pc.any(pc.equal(pc.floor(column), column)).as_py():
            text = pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
    elif pa.types.is_duration(kind):
        text = _joined(column.cast(pa.int64()).cast(pa.string()), " " + kind.unit)
    elif pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        text = pc.replace_substring_regex(_times(column), r"\.0+($|[Z+-])", r"\1")
    else:
        text = _cast_or_print(column)
    return text.fill_null("") if text.null_count else text


def _take(texts: Sequence[str], indices: Indices) -> Any:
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
    # One infinity or NaN spoils the sum, which is quicker to find than a mask.
    if not np.isfinite(pc.sum(values, min_count=0).as_py()):
        raise pa.ArrowInvalid("not finite")
    return values


def _times(column: Any) -> Any:
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        # The system does not know the time zone, so the time is given in UTC.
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


def _csv_fields(text: Any, is_numeric: bool) -> Any:
    """Cells as CSV fields: quoted where they must be, and never a formula."""
    if not is_numeric and _contains_any(text, b"=+-@"):
        risky = pc.and_not(
            pc.match_substring_regex(text, r"^[\pZ\pC]*[=+@-]"),
            pc.match_substring_regex(text, _PLAIN_NUMBER),
        )
        if pc.any(risky).as_py():
            found = text.filter(risky).dictionary_encode()
            safe = [spreadsheet_text(cell) for cell in found.dictionary.to_pylist()]
            text = pc.replace_with_mask(text, risky, _take(safe, found.indices))
    if not _contains_any(text, b'", \r\n'):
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


def _contains_any(text: Any, characters: bytes) -> bool:
    data = _bytes(text).to_pybytes()
    return any(character in data for character in characters)

"""Parse with pyarrow the chunks of delimited text that are plainly regular.

A chunk is regular if each line is one record of the table's width, its quotes mean the same to
pyarrow as to ``csv``, and no line could be anything but a row. Any other chunk is left to the
parser in ``delimited.py``, which alone passes over lines and words the messages.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from socp_margin.data import cells
from socp_margin.tables import limits
from socp_margin.tables.arrow import ArrowBlock
from socp_margin.tables.blocks import NumberHint
from socp_margin.tables.body import RowShape

_PIECE = 2**17  # The characters that one odd line sends to the slower parser.
_LONGEST_PADDING = 64  # Each space of padding takes a pass to remove, so more would be too slow.
_NULLS = sorted({spell(gap) for gap in cells.GAPS for spell in (str, str.upper, str.title)})
_NULLS += ["NaN"]


class BulkParser:
    """A parser of rows that have the table's usual shape."""

    def __init__(self, delimiter: str, shape: RowShape, hint: NumberHint) -> None:
        self._delimiter = delimiter
        self._hint = hint
        self._empty_columns = [*shape.unused, *range(shape.width, shape.record_length)]
        self._names = [str(j) for j in range(shape.record_length)]
        self._header = list(map(str, shape.header))
        self._titles = pa.array(self._header, pa.string())

    def pieces(self, chunk: str) -> list[tuple[str, ArrowBlock | None]]:
        """The chunk with its rows, or else in pieces, so that one odd line costs little."""
        block = self.parse(chunk)
        if block is not None or len(chunk) < 2 * _PIECE:
            return [(chunk, block)]
        found = []
        start = 0
        while start < len(chunk):
            end = chunk.find("\n", start + _PIECE) + 1 or len(chunk)
            piece = chunk[start:end]
            found.append((piece, self.parse(piece)))
            start = end
        return found

    def parse(self, chunk: str) -> ArrowBlock | None:
        """The chunk's rows with their lines counted from 0, or None if it is not regular."""
        if len(chunk) > limits.MAX_LINE or "\ufeff" in chunk:
            return None
        if (data := self._unpadded(chunk.encode(errors="replace"))) is None:
            return None
        columns = verbatim = None
        # Numbers are parsed at once only if their values cannot depend on an unknown decimal mark.
        if self._hint.columns and (self._hint.decimal or not self._has_marks(data)):
            columns = self._read(data, self._hint.columns)
            verbatim = cache(partial(self._read, data, ()))
        if columns is None:
            columns = self._read(data, ())
            verbatim = None
        if columns is None or not self._are_rows(columns):
            return None
        return ArrowBlock(np.arange(len(columns[0])), columns, verbatim)

    def _has_marks(self, data: bytes) -> bool:
        return b"." in data or (b"," in data and (self._delimiter != "," or b'"' in data))

    def _unpadded(self, data: bytes) -> bytes | None:
        """The text less the spaces that begin cells, or None if its quoting is not plain."""
        mark = self._delimiter.encode()
        spaced = self._delimiter == " "
        if b'"' in data:
            if not (spaced and b"\t" in data) and _matches(
                data, _plain_quoting(mark, padded=False)
            ):
                return data
            if spaced or not _matches(data, _plain_quoting(mark, padded=True)):
                return None
        if spaced:
            data = data.replace(b"\t", b" ")
        if b" " not in data:
            return data
        ends = [end for end in (b"\n", b"\r") if end in data]
        for before in (mark, *ends):
            if not _precedes_a_space(before, data):
                continue
            if before == b"\r":  # Joined to a later "\n", it would lose a line.
                return None
            data = data.replace(before + b" ", before)
            while _precedes_a_space(before, data):
                if before + b" " * _LONGEST_PADDING in data:
                    return None
                data = data.replace(before + b" ", before)
        if spaced:
            for end in ends:
                data = data.replace(b" " + end, end)
            data = data.rstrip(b" ")
        return data.lstrip(b" ")

    def _read(self, data: bytes, numeric: Sequence[int]) -> list[Any] | None:
        """The columns, or None if a line has another width or a ``numeric`` cell is no number."""
        types = dict.fromkeys(self._names, pa.string()) | {str(j): pa.float64() for j in numeric}
        try:
            table = csv.read_csv(
                _owned(data),
                csv.ReadOptions(
                    column_names=self._names, use_threads=False, block_size=len(data) + 1
                ),
                csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=types,
                    null_values=_NULLS,
                    decimal_point=self._hint.decimal or ".",
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        # One infinity or NaN spoils a sum.
        finite = all(np.isfinite(pc.sum(columns[j], min_count=0).as_py()) for j in numeric)
        return columns if finite else None

    def _are_rows(self, columns: list[Any]) -> bool:
        """Whether the slower parser would take every line as a row, with the same cells."""
        if any(pc.max(pc.binary_length(columns[j])).as_py() for j in self._empty_columns):
            return False
        # A run of spaces is one delimiter, so an empty cell shows that pyarrow has split one.
        if self._delimiter == " " and any(
            pa.types.is_string(c.type) and not pc.min(pc.binary_length(c)).as_py() for c in columns
        ):
            return False
        return _all_have_values(columns) and not self._may_repeat_header(columns)

    def _may_repeat_header(self, columns: list[Any]) -> bool:
        """Whether some row might hold nothing but the header's cells, in any order."""
        if not self._header:
            return False
        alike = pa.scalar(True)
        for column in columns[: len(self._header)]:
            if pa.types.is_string(column.type):
                alike = pc.and_(alike, pc.is_in(column, self._titles))
                if not pc.any(alike).as_py():
                    return False
        numbers = [cells.number(title, self._hint.decimal or ".") for title in self._header]
        values = pa.array(numbers, pa.float64())  # A title that is no number becomes a null.
        for column in columns[: len(self._header)]:
            if not pa.types.is_string(column.type):
                alike = pc.and_(alike, pc.is_in(column, values))
                if not pc.any(alike).as_py():
                    return False
        return True


def _all_have_values(columns: list[Any]) -> bool:
    """Whether each row has a number, or a letter or digit beyond its first cell.

    No blank row, comment, ruled line, title or note has.
    """
    found = pa.scalar(False)
    # Columns of numbers come first, because they settle it without a pattern.
    for j in sorted(range(len(columns)), key=lambda j: pa.types.is_string(columns[j].type)):
        if pa.types.is_string(columns[j].type):
            pattern = r"^[^`]*[\pL\pN?]" if j else r"^[+-]?\d+(\.\d+)?$"
            found = pc.or_(found, pc.match_substring_regex(columns[j], pattern))
        else:
            found = pc.or_(found, columns[j].is_valid())
        if pc.all(found).as_py():
            return True
    return False


def _plain_quoting(delimiter: bytes, *, padded: bool) -> str:
    """A pattern for text whose quoted cells each end on their own line.

    If ``padded``, spaces may begin a cell, but no quoted cell has the delimiter before a space.
    """
    mark = rf"\x{delimiter[0]:02x}"
    plain = rf'[^" {mark}\r\n][^{mark}\r\n]*'
    if padded:
        quoted = rf'"(?:[^"{mark}\r\n]|{mark}*""|{mark}+[^" {mark}\r\n])*{mark}*"'
        cell = rf" *(?:{quoted} *|{plain})?"
    else:
        cell = rf'(?:"(?:[^"\r\n]|"")*"|{plain})'
        if delimiter != b" ":  # Only between spaces can a cell not be empty.
            cell += "?"
    return rf"\A(?:{cell}(?:{mark}{cell})*(?:\r\n?|\n|\z))*\z"


def _precedes_a_space(byte: bytes, data: bytes) -> bool:
    codes = np.frombuffer(data, np.uint8)
    return bool(((codes[:-1] == byte[0]) & (codes[1:] == ord(" "))).any())


def _matches(data: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(data, pa.binary()), pattern).as_py())


def _owned(data: bytes) -> Any:
    """A copy that pyarrow's own threads can free without Python, which may be exiting by then."""
    buffer = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(buffer).write(data)
    return buffer

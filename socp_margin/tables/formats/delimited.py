"""Rows from delimited text.

Python's ``csv`` reads any chunk of the text, and can say what is wrong with it. A chunk that is
plainly regular goes to the much faster parser in ``bulk.py``, which gives the same rows.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError
from socp_margin.tables import layout, limits
from socp_margin.tables.blocks import Block, CellBlock, NumberHint
from socp_margin.tables.body import RowFilter, RowShape
from socp_margin.tables.formats import dialect
from socp_margin.tables.formats.base import Reader
from socp_margin.tables.messages import message
from socp_margin.tables.source import Source

if TYPE_CHECKING:
    from socp_margin.tables.arrow import ArrowBlock

# Chunks grow from the first size to the second, in characters, so that a look at the top is cheap.
_FIRST_CHUNK = 2**16
_CHUNK = 2**22
# Chunks that end within quotes are read as one, so their rows are cut into blocks by size.
_BLOCK_CHARACTERS = 2**23
_MOST_BULK_COLUMNS = 2000  # Beyond this, pyarrow's cost for each column outweighs its speed.
_THREADS = 2
# The delimiter is judged by the first lines. Long lines are fewer, but a few are always needed.
_HEAD_LINES = 200
_HEAD_CHARACTERS = 2**18
_LEAST_HEAD_LINES = 8
_MOST_HEAD_CHARACTERS = 2**24
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_EXCEL_DECLARATION = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)

_ParsedChunk: TypeAlias = "tuple[str, ArrowBlock | None]"


class Delimited(Reader):
    """Text in which one character, or any run of spaces, parts the cells."""

    delimiter: str

    def __init__(
        self, source: Source, delimiter: str | None, encoding: str | None, skip: int
    ) -> None:
        self._source = source
        self._encoding = encoding
        self._skip = skip
        csv.field_size_limit(limits.MAX_LINE)
        head, first_line = self._head()
        if head and (declaration := _EXCEL_DECLARATION.fullmatch(head[0].lstrip())):
            self._skip = first_line
            delimiter = delimiter or declaration[1]
        self._quotes_first_column = all(line.startswith('"') for line in head[-5:])
        if delimiter is None:
            delimiter = dialect.find_delimiter(head)
        self.delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
            template = "{DELIMITER} must be one character, 'tab' or 'space', not {given!r}."
            raise InputError(message(template, given=delimiter))

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def records(self) -> Generator[Record, None, None]:
        parser = self._record_parser()
        with closing(self._chunks()) as chunks:
            for chunk in chunks:
                yield from parser.records(chunk, chunks)

    def blocks(self, row_filter: RowFilter, hint: NumberHint) -> Iterator[Block]:
        """Every row: from the bulk parser where a chunk is regular, and otherwise from ``csv``."""
        parser = self._record_parser()
        with closing(self._parsed_chunks(row_filter.shape, hint)) as chunks:
            for chunk, block in chunks:
                if block is not None and row_filter.accept_parsed_rows(
                    parser.line, len(block.lines)
                ):
                    yield replace(block, lines=block.lines + parser.line)
                    parser.line += len(block.lines)
                else:
                    later_chunks = (text for text, _ in chunks)
                    yield from _blocks_by_size(row_filter.rows(parser.records(chunk, later_chunks)))
        yield from row_filter.finish()

    def aligned(self, titles: list[str], header: list[Cell], rows: list[list[Cell]]) -> list[str]:
        # Between spaces, the # that makes NumPy's header a comment is a cell of its own.
        if self.delimiter == " " and titles[:1] == ["#"] and len(titles) > len(rows[0]):
            return titles[1:]
        if layout.has_row_names(header, rows, self._quotes_first_column):
            return ["", *titles]
        return titles

    def _record_parser(self) -> "_RecordParser":
        return _RecordParser(self._source.name, self.delimiter, self._skip)

    def _chunks(self) -> Generator[str, None, None]:
        """The text in runs of whole lines."""
        with self._source.text(self._encoding) as stream:
            assert isinstance(stream, io.TextIOWrapper)
            stream.reconfigure(newline="\n")  # A line end within quotes must stay as it is.
            size = _FIRST_CHUNK
            rest = ""
            while text := stream.read(size):
                end = text.rfind("\n") + 1
                # A lone CR ends a line too, but the last character may be half of a CRLF.
                end = text.rfind("\r", end, -1) + 1 or end
                if end or len(rest) > limits.MAX_LINE or rest.endswith("\r"):
                    yield rest + text[:end]
                    rest = ""
                rest += text[end:]
                size = min(4 * size, _CHUNK)
            if rest:
                yield rest

    def _parsed_chunks(
        self, shape: RowShape, hint: NumberHint
    ) -> Generator[_ParsedChunk, None, None]:
        """Each chunk, and its rows if it is regular. Threads parse the next few meanwhile."""
        suits_bulk = shape.record_length <= _MOST_BULK_COLUMNS and self.delimiter.isascii()
        parser = None
        coming: deque[Future[list[_ParsedChunk]]] = deque()
        with closing(self._chunks()) as chunks, ThreadPoolExecutor(_THREADS) as pool:
            for number, chunk in enumerate(chunks):
                # The first chunk has the header. A file with no other never imports pyarrow.
                if number == 0 or not suits_bulk:
                    yield chunk, None
                    continue
                if parser is None:
                    from socp_margin.tables.formats.bulk import BulkParser

                    parser = BulkParser(self.delimiter, shape, hint)
                coming.append(pool.submit(parser.pieces, chunk))
                # A look at the first rows ends among the small chunks, and would waste any others.
                ahead = 0 if len(chunk) < _CHUNK / 2 else _THREADS + 1
                while len(coming) > ahead:
                    yield from coming.popleft().result()
            while coming:
                yield from coming.popleft().result()

    def _head(self) -> tuple[list[str], int]:
        """The first lines that are not blank, and the number of the very first."""
        head: list[str] = []
        size = first_line = 0
        with closing(self._chunks()) as chunks:
            lines = (line for chunk in chunks for line in io.StringIO(chunk, newline=""))
            for number, line in islice(enumerate(lines, 1), self._skip, None):
                line = line.lstrip("\ufeff")
                if not line.strip():
                    if number > self._skip + limits.MAX_BLANK_ROWS:
                        break
                    continue
                head.append(line)
                first_line = first_line or number
                size += len(line)
                most = _HEAD_CHARACTERS if len(head) >= _LEAST_HEAD_LINES else _MOST_HEAD_CHARACTERS
                if len(head) >= _HEAD_LINES or size > most:
                    break
        return head, first_line


class _RecordParser:
    """One reading of the text by ``csv``. ``line`` is the line on which the next record starts."""

    def __init__(self, name: str, delimiter: str, skip: int) -> None:
        self.line = 1
        self._name = name
        self._delimiter = delimiter
        self._skip = skip

    def records(self, chunk: str, later_chunks: Iterator[str]) -> Iterator[Record]:
        """The records of the next chunk. If it ends within quotes, later chunks are taken too."""
        record_lines: list[str] = []
        lines = self._lines(chunk, later_chunks, record_lines)
        for record in dialect.reader(lines, self._delimiter):
            if len(record_lines) > 1:
                self._check_quotes(record_lines, record)
            yield self.line, record
            self.line += len(record_lines)
            record_lines.clear()

    def _lines(
        self, chunk: str | None, later_chunks: Iterator[str], record_lines: list[str]
    ) -> Iterator[str]:
        """Feed lines to ``csv``, and keep those of the unfinished record in ``record_lines``."""
        record_size = 0
        always_safe = min(limits.MAX_LINE, limits.MAX_COLUMNS)
        while chunk is not None:
            for text in io.StringIO(chunk, newline=""):
                if self.line <= self._skip:
                    self.line += 1
                    continue
                record_size = len(text) + (record_size if record_lines else 0)
                if record_size > always_safe:
                    self._check_size(text, self.line + len(record_lines))
                    if record_size > limits.MAX_LINE:
                        raise self._open_quote()
                text = text.lstrip("\ufeff")
                record_lines.append(text)
                yield text
            if not record_lines:
                return
            chunk = next(later_chunks, None)
        raise self._open_quote()

    def _check_size(self, text: str, line: int) -> None:
        """Refuse a line before it is cut into more cells than there is memory for."""
        place = f"{self._name}, line {line}"
        if len(text) > limits.MAX_LINE:
            raise InputError(
                f"{place} is over the limit of {limits.MAX_LINE:,} characters. Check that the file "
                "is a table, with a line for each row."
            )
        if self._delimiter == " ":
            columns = len(text.split(maxsplit=limits.MAX_COLUMNS))
        else:
            columns = text.count(self._delimiter) + 1
        if columns > limits.MAX_COLUMNS:
            raise InputError(
                f"{place} is over the limit of {limits.MAX_COLUMNS:,} columns. Check that each "
                "case has a line of its own."
            )

    def _check_quotes(self, lines: list[str], record: list[str]) -> None:
        """Refuse a record of several lines if a stray quote has joined them."""
        if not dialect.is_well_quoted(lines, self._delimiter):
            raise self._open_quote()
        if dialect.swallows_rows(lines, record, self._delimiter):
            raise InputError(
                f'{self._name}, line {self.line}: a quote (") opens a cell that runs to line '
                f"{self.line + len(lines) - 1}, and swallows lines that look like rows. Remove the "
                "stray quotes, or if it is one cell, its line breaks."
            )

    def _open_quote(self) -> InputError:
        return InputError(
            f'{self._name}, line {self.line}: a quote (") opens a cell and is not closed, so it '
            "swallows the lines below. Close it or remove it."
        )


def _blocks_by_size(rows: Iterable[Record]) -> Iterator[Block]:
    gathered = []
    size = 0
    for line, row in rows:
        gathered.append((line, row))
        size += len(row) + len("".join(map(str, row)))
        if size > _BLOCK_CHARACTERS:
            yield CellBlock.of(gathered)
            gathered = []
            size = 0
    if gathered:
        yield CellBlock.of(gathered)

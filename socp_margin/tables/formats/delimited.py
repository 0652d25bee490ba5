"""Records from delimited text."""

import csv
import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice

from socp_margin.data.cells import Record
from socp_margin.errors import InputError
from socp_margin.tables.formats import dialect
from socp_margin.tables.source import Source

MAX_LINE, MAX_COLUMNS, MAX_BLANK_ROWS = 2**25, 1_000_000, 2_000_000
_FIRST_CHUNK, _CHUNK = 2**16, 2**22  # characters
_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECLARATION = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)


class Delimited:
    """Text in which one character, or any run of spaces, parts the cells."""

    unit = "line"

    def __init__(
        self, source: Source, delimiter: str | None, encoding: str | None, skip: int
    ) -> None:
        self._source, self._encoding, self._skip = source, encoding, skip
        csv.field_size_limit(MAX_LINE)
        head, first = self._head()
        if head and (declared := _DECLARATION.fullmatch(head[0].lstrip())):
            self._skip = first
            delimiter = delimiter or declared[1]
        self.quotes_first_column = all(line.startswith('"') for line in head[-5:])
        if delimiter is None:
            delimiter = dialect.find_delimiter(head)
        self.delimiter = _NAMES.get(delimiter.lower(), delimiter)
        if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
            raise InputError(
                f"--delimiter must be one character, 'tab' or 'space', not {delimiter!r}."
            )

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def records(self) -> Generator[Record, None, None]:
        """Every record, from the start."""
        line = 1
        with closing(self.chunks()) as chunks:
            for chunk in chunks:
                line = yield from self.parse(chunk, line, chunks)

    def chunks(self) -> Generator[str, None, None]:
        """The text in runs of whole lines. The first runs are short, so that a glance is cheap."""
        with self._source.text(self._encoding) as stream:
            assert isinstance(stream, io.TextIOWrapper)
            stream.reconfigure(newline="\n")  # a line end within quotes is kept as it is
            size, rest = _FIRST_CHUNK, ""
            while text := stream.read(size):
                end = text.rfind("\n") + 1
                end = text.rfind("\r", end, -1) + 1 or end  # the last may be half of a CRLF
                if end or len(rest) > MAX_LINE or rest.endswith("\r"):
                    yield rest + text[:end]
                    rest = ""
                rest += text[end:]
                size = min(4 * size, _CHUNK)
            if rest:
                yield rest

    def parse(self, chunk: str, line: int, later: Iterator[str]) -> Generator[Record, None, int]:
        """The records of a chunk that begins at this line. Returns the line that follows them.

        Where the chunk ends within quotes, the ``later`` ones are taken too.
        """
        consumed: list[str] = []

        def feed(chunk: str | None) -> Iterator[str]:
            nonlocal line
            size = 0
            while chunk is not None:
                for text in io.StringIO(chunk, newline=""):
                    if line <= self._skip:
                        line += 1
                        continue
                    size = len(text) + (size if consumed else 0)
                    if size > min(MAX_LINE, MAX_COLUMNS):
                        self._check_size(text, line + len(consumed))
                        if size > MAX_LINE:
                            raise self._open_quote(line)
                    consumed.append(text := text.lstrip("\ufeff"))
                    yield text
                if not consumed:
                    return
                chunk = next(later, None)
            raise self._open_quote(line)

        for record in dialect.reader(feed(chunk), self.delimiter):
            if len(consumed) > 1:
                self._check_quotes(consumed, record, line)
            yield line, record
            line += len(consumed)
            consumed.clear()
        return line

    def _head(self) -> tuple[list[str], int]:
        """The first lines that are not blank, and the number of the very first."""
        head: list[str] = []
        size = first = 0
        with closing(self.chunks()) as chunks:
            lines = (line for chunk in chunks for line in io.StringIO(chunk, newline=""))
            for number, line in islice(enumerate(lines, 1), self._skip, None):
                if (line := line.lstrip("\ufeff")).strip():
                    head.append(line)
                    first, size = first or number, size + len(line)
                    if len(head) >= 200 or size > (2**18 if len(head) >= 8 else 2**24):
                        break
                elif number > self._skip + MAX_BLANK_ROWS:
                    break
        return head, first

    def _check_size(self, text: str, line: int) -> None:
        """Refuse a line before it is cut into more cells than there is memory for."""
        place = f"{self._source.name}, line {line}"
        if len(text) > MAX_LINE:
            raise InputError(
                f"{place} is over the limit of {MAX_LINE:,} characters. Check that the file is a "
                "table, with a line for each row."
            )
        if self.delimiter == " ":
            many = len(text.split(maxsplit=MAX_COLUMNS)) > MAX_COLUMNS
        else:
            many = text.count(self.delimiter) >= MAX_COLUMNS
        if many:
            raise InputError(
                f"{place} is over the limit of {MAX_COLUMNS:,} columns. Check that each case has "
                "a line of its own."
            )

    def _check_quotes(self, lines: list[str], record: list[str], line: int) -> None:
        if not dialect.is_well_quoted(lines, self.delimiter):
            raise self._open_quote(line)
        if dialect.swallows_rows(lines, record, self.delimiter):
            raise InputError(
                f'{self._source.name}, line {line}: a quote (") opens a cell that runs to line '
                f"{line + len(lines) - 1}, and swallows lines that look like rows. Remove the "
                "stray quotes, or if it is one cell, its line breaks."
            )

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f'{self._source.name}, line {line}: a quote (") opens a cell and is not closed, so it '
            "swallows the lines below. Close it or remove it."
        )

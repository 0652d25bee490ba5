"""Records from delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import Any

from socp_margin.data.tables import cells
from socp_margin.data.tables.cells import Record
from socp_margin.data.tables.source import Source
from socp_margin.errors import InputError

MAX_LINE = 2**25
_DELIMITERS = "\t;|, "  # in the order that settles a tie
_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECLARATION = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)


class Delimited:
    """Text in which one character, or any run of spaces, parts the cells."""

    def __init__(
        self, source: Source, delimiter: str | None, encoding: str | None, skip: int
    ) -> None:
        self._source, self._encoding, self._skip = source, encoding, skip
        csv.field_size_limit(MAX_LINE)
        head, size = [], 0
        for line in self._lines():
            if line.strip():
                head.append(line)
            if len(head) >= 200 or ((size := size + len(line)) > 2**18 and len(head) >= 8):
                break
        if head and (declared := _DECLARATION.fullmatch(head[0].lstrip())):
            self._skip += 1
            delimiter = delimiter or declared[1]
        if delimiter is None:
            delimiter = max(_DELIMITERS, key=lambda candidate: _merit(head, candidate))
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
        consumed: list[str] = []

        def feed() -> Iterator[str]:
            size = 0
            for line in self._lines():
                size = len(line) + (size if consumed else 0)
                if size > MAX_LINE:
                    raise self._open_quote(number)
                consumed.append(line)
                yield line

        number = self._skip + 1
        for record in _reader(feed(), self.delimiter):
            if len(consumed) > 1 and not _well_quoted(consumed, self.delimiter):
                raise self._open_quote(number)
            yield number, record
            number += len(consumed)
            consumed.clear()

    def _lines(self) -> Iterator[str]:
        with self._source.text(self._encoding) as stream:
            lines = iter(lambda: stream.readline(MAX_LINE), "")
            for number, line in islice(enumerate(lines, 1), self._skip, None):
                if len(line) == MAX_LINE:
                    raise InputError(
                        f"{self._source.name}, line {number} is over the limit of {MAX_LINE:,} "
                        "characters. Check that the file is a table, with a line for each row."
                    )
                yield line.lstrip("\ufeff")

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f'{self._source.name}, line {line}: a quote (") opens a cell and is not closed, so it '
            "swallows the lines below. Close it or remove it."
        )


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _well_quoted(lines: list[str], delimiter: str) -> bool:
    """Whether a record of several lines closes its quotes where a cell ends."""
    unpadded = lines if delimiter == " " else [re.sub('" +', '"', line) for line in lines]
    try:
        return len(list(_reader(unpadded, delimiter, strict=True))) == 1
    except csv.Error:
        return False


def _merit(head: list[str], delimiter: str) -> float:
    """How well a delimiter cuts the lines into equal rows of numbers."""
    try:
        records = list(_reader(head, delimiter))
    except csv.Error:
        return 0.0
    widths = Counter(len(record) for record in records if len(record) > 1)
    if not widths:
        return 1e-9 if delimiter == "," else 0.0
    width, agreeing = widths.most_common(1)[0]
    sample = [record[:200] for record in records if len(record) == width][-20:]
    numeric = sum(cells.is_numeric(cell) for record in sample for cell in record) / len(sample)
    # Spaces also pad cells, group digits and part words, so they must win clearly.
    return (numeric + 0.01) * agreeing / len(head) * (0.7 if delimiter == " " else 1.0)

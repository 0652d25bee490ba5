"""Find where a table's rows begin, and which line names its columns."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError
from socp_margin.tables.messages import message

_RULED = re.compile(r"[-=_:+*]{3,} *|```\w*")
_UNIT = re.compile(r"[-–—]+|\([^\d]*\)|\[[^\d]*\]")
_JUDGED_COLUMNS = 500  # Enough to judge a line by, however wide it is.
_TYPICAL_ROWS = 20  # Enough to show the table's width, and which columns hold numbers.


class TableStart(NamedTuple):
    """Positions among the first records. Those before ``first_row`` are titles, or the header."""

    header: int | None
    first_row: int


def filled(record: Sequence[Cell]) -> list[str]:
    """The text of the cells that have any."""
    return [text for text in map(cells.bare, record) if text]


def is_comment(record: Sequence[Cell]) -> bool:
    """Whether a record is a comment, a ruled line or a code fence."""
    first = record[0]
    if not isinstance(first, str):
        return False
    if first.startswith("# "):
        return not filled(record[1:])
    return bool(_RULED.fullmatch(first)) and all(map(_RULED.fullmatch, filled(record)))


def is_lone_text(record: Sequence[Cell]) -> bool:
    """Whether a record is text in the first column, and nothing else."""
    if len(record) > 1 and record[1] != "":
        return False
    return cells.is_text(record[0]) and not filled(record[1:])


def is_footnote(record: Sequence[Cell]) -> bool:
    """Whether a record is a few words in the first column, and nothing else."""
    return is_lone_text(record) and " " in cells.bare(record[0])


def has_row_names(header: list[Cell], rows: list[list[Cell]], quoted: bool) -> bool:
    """Whether each row begins with a name that the header has no cell for, as R writes them."""
    rows = [row for row in rows if len(row) > 1 and row != header]
    if not header or not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    names = [cells.bare(row[0]) for row in rows]
    if len(set(names)) < len(names) or not any(cells.bare(row[-1]) for row in rows):
        return False
    numbered = names == [str(i + 1) for i in range(len(names))]
    return quoted or (len(names) > 2 and (numbered or all(map(cells.is_text, names))))


def find_header(
    head: list[Record], expected: Collection[str], header: bool | None, name: str
) -> TableStart:
    """Judge the first records. ``expected`` has the keys of names that a header would hold."""
    lines = _Lines([record[:_JUDGED_COLUMNS] for _, record in head])
    candidates = [i for i in range(len(head)) if lines.is_wide(i)] or [0]
    top = candidates[0]
    if header is False:
        return TableStart(header=None, first_row=top)

    def matches(i: int) -> set[Cell]:
        return {cell for cell in head[i][1] if cells.key(cell) in expected}

    # The surest sign of a header is that it holds names which the user or the model knows.
    if expected:
        best = max(candidates, key=lambda i: (len(matches(i)), lines.header_fit(i)))
        # Names such as 0, 1, 2 could be a row's values, unless all of them are there.
        named = any(map(cells.is_text, matches(best))) or len(matches(best)) == len(expected) > 2
        if named and (not lines.has_a_class(best) or lines.row_evidence(best) <= 0):
            return lines.with_header(best)

    # Next best is a line of words above columns of numbers. The last may be a line of units.
    above_numbers = takewhile(lines.text_among_numbers, candidates)
    if words := [i for i in above_numbers if lines.is_words(i)][-2:]:
        return lines.with_header(max(words, key=lines.header_fit))
    if header or not (lines.numeric or lines.has_a_class(top)):
        return lines.with_header(top)
    if reason := _reason_for_doubt(lines, top):
        raise InputError(
            message(
                "{name}, line {line} {reason}, so it could be the header or a row. Say which with "
                "{HEADER} or {NO_HEADER}, or pass over it with {SKIP_LINES}.",
                name=name,
                line=head[top][0],
                reason=reason,
            )
        )
    return TableStart(header=None, first_row=top)


def _reason_for_doubt(lines: "_Lines", i: int) -> str:
    """Why a record might not be a row, or "" if it plainly is one."""
    if texts := lines.text_among_numbers(i):
        return f"has {cells.shown(texts[0])} among numbers"
    if _counts_columns(lines.records[i]):
        return "counts the columns"
    unseen = lines.unseen_values(i)
    if unseen and (lines.row_evidence(i) <= 0 or (len(unseen) > 1 and not lines.has_a_class(i))):
        return f"has {cells.shown(unseen[0])}, which the rows below it do not"
    return ""


class _Lines:
    """The first records, each measured against the later half of them, which are surely rows."""

    def __init__(self, records: list[list[Cell]]) -> None:
        self.records = records
        self._compared: dict[int, list[list[Cell]]] = {}
        rows = records[len(records) // 2 :][-_TYPICAL_ROWS:]
        self.width = sorted(len(filled(row)) for row in rows)[len(rows) // 2]
        self.numeric = {
            j
            for j in range(max(map(len, rows)))
            if 2 * sum(j < len(row) and cells.is_numeric(row[j]) for row in rows) >= len(rows)
        }

    def is_wide(self, i: int) -> bool:
        """Whether a record has too many cells for a title."""
        record = self.records[i]
        if is_comment(record):
            return False
        if len(filled(record)) >= max(min(self.width, 2), self.width / 2):
            return True
        # A row that is mostly gaps has few cells too, but they are numbers in the right places.
        return len(record) >= self.width and self._numbers(i) > 0 and not self.text_among_numbers(i)

    def text_among_numbers(self, i: int) -> list[Cell]:
        """A record's text in the columns where the rows have numbers."""
        found = {j: cell for j, cell in enumerate(self.records[i]) if j in self.numeric}
        texts = {j: cell for j, cell in found.items() if cells.is_text(cell)}
        if len(texts) == len(found) > 1:
            return list(texts.values())
        # A category such as "5more" stands among numbers too, but it does so again and again.
        return [cell for j, cell in texts.items() if self._repeats(i, j) < 2]

    def is_words(self, i: int) -> bool:
        """Whether a record has only words where the rows have numbers, and no label."""
        return bool(self.text_among_numbers(i)) and not self._numbers(i) and not self.has_a_class(i)

    def header_fit(self, i: int) -> int:
        """Highest for a record with a different name for each column, as a header has."""
        return -abs(len(set(filled(self.records[i]))) - self.width)

    def has_a_class(self, i: int) -> bool:
        """Whether a record shares text with others below it, as a row with a label does."""
        return self._shared_texts(i) > 0

    def unseen_values(self, i: int) -> list[Cell]:
        """A record's text that is found nowhere below, in columns of a few repeated values."""
        found = []
        for j, cell in enumerate(self.records[i]):
            if j not in self.numeric and cells.is_text(cell) and not self._repeats(i, j):
                below = [row[j] for row in self.records[i + 1 :] if j < len(row)]
                if below and 3 * len(set(below)) <= len(below):
                    found.append(cell)
        return found

    def row_evidence(self, i: int) -> int:
        """The record's cells that are like their columns, less those that are not."""
        alike = self._numbers(i) + self._shared_texts(i)
        return alike - len(self.text_among_numbers(i)) - len(self.unseen_values(i))

    def with_header(self, header: int) -> TableStart:
        """Where the rows start below a header. Ruled lines and a line of units may come first."""
        row = header + 1
        while row < len(self.records) and is_comment(self.records[row]):
            row += 1
        if row + 1 < len(self.records) and self._is_units(row):
            row += 1
        return TableStart(header, row)

    def _is_units(self, i: int) -> bool:
        """Whether a record has words for numbers, or only dashes and what is in brackets."""
        if len(self.numeric) > 1 and self.is_words(i):
            return True
        return all(map(_UNIT.fullmatch, filled(self.records[i]))) and not self.has_a_class(i)

    def _numbers(self, i: int) -> int:
        """How many numbers a record has where the rows have them."""
        record = self.records[i]
        return sum(cells.is_numeric(cell) for j, cell in enumerate(record) if j in self.numeric)

    def _shared_texts(self, i: int) -> int:
        return sum(
            j not in self.numeric and cells.is_text(cell) and self._repeats(i, j) > 0
            for j, cell in enumerate(self.records[i])
        )

    def _repeats(self, i: int, j: int) -> int:
        """How often record i's cell in column j is found again below it."""
        if i not in self._compared:
            self._compared[i] = self._rows_below(i)
        cell = self.records[i][j]
        return sum(other[j] == cell for other in self._compared[i] if j < len(other))

    def _rows_below(self, i: int) -> list[list[Cell]]:
        """The records below one, less any that may be more of the header or a repeat of it."""
        if self.width <= 1:
            return []
        below = self.records[i + 1 :]
        different = [other for other in below if other != self.records[i]]
        if self.numeric:  # The next two lines may be more of the header.
            return different[2:] or different
        # A header is repeated only rarely. A record with many copies is a common row.
        copies = len(below) - len(different)
        return below if copies > max(2, len(below) / 8) else different


def _counts_columns(record: list[Cell]) -> bool:
    """Whether a record is 0, 1, 2, … or 1, 2, 3, …, as the header of an unnamed frame is."""
    texts = filled(record)
    counts = ([str(first + j) for j in range(len(texts))] for first in (0, 1))
    return len(texts) > 2 and texts in counts

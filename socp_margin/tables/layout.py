"""Find where a table's rows begin, and which line names its columns."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError

_RULED = re.compile(r"[-=_:+*]{3,} *|```\w*")
_UNIT = re.compile(r"[-–—]+|\([^\d]*\)|\[[^\d]*\]")
_PROBED = 500  # columns: enough to judge a line by


class Layout(NamedTuple):
    """Positions among the first records. Those before ``first_row`` are titles, or the header."""

    header: int | None
    first_row: int


def filled(record: Sequence[Cell]) -> list[str]:
    """The text of the cells that have any."""
    return [text for cell in record if (text := cells.bare(cell))]


def is_remark(record: Sequence[Cell]) -> bool:
    """Whether a record is a comment, a ruled line or a code fence."""
    if not isinstance(first := record[0], str):
        return False
    if first.startswith("# "):
        return not filled(record[1:])
    return bool(_RULED.fullmatch(first)) and all(map(_RULED.fullmatch, filled(record)))


def is_lone_text(record: Sequence[Cell]) -> bool:
    """Whether a record is text in the first column, and nothing else."""
    if len(record) > 1 and record[1] != "":
        return False
    return cells.is_text(record[0]) and not filled(record[1:])


def is_note(record: Sequence[Cell]) -> bool:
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
    counted = names == [str(i + 1) for i in range(len(names))]
    return quoted or (len(names) > 2 and (counted or all(map(cells.is_text, names))))


def find_header(
    head: list[Record], expected: Collection[str], header: bool | None, name: str
) -> Layout:
    """Judge the first records. ``expected`` has the keys of names that a header would hold."""
    lines = _Lines([record[:_PROBED] for _, record in head])
    wide = [i for i in range(len(head)) if lines.is_wide(i)] or [0]
    top = wide[0]
    if header is False:
        return Layout(None, top)

    def matches(i: int) -> list[Cell]:
        return [cell for cell in head[i][1] if cells.key(cell) in expected]

    best = max(wide, key=lambda i: (len(set(matches(i))), lines.likeness(i))) if expected else top
    # Names such as 0, 1, 2 could be a row's values, unless all of them are there.
    named = any(map(cells.is_text, matches(best))) or len(set(matches(best))) == len(expected) > 2
    if named and (not lines.has_a_class(best) or lines.lean(best) <= 0):
        return lines.below(best)

    above = takewhile(lines.texts, wide)
    if words := [i for i in above if lines.is_words(i)][-2:]:
        return lines.below(max(words, key=lines.likeness))
    if header or not (lines.numeric or lines.has_a_class(top)):
        return lines.below(top)
    if why := _doubt(lines, top):
        raise InputError(
            f"{name}, line {head[top][0]} {why}, so it could be the header or a row. Say which "
            "with --header or --no-header, or pass over it with --skip-lines."
        )
    return Layout(None, top)


def _doubt(lines: "_Lines", i: int) -> str:
    """Why a record that is not plainly the header is not plainly a row either, if it is not."""
    if odd := lines.texts(i):
        return f"has {cells.shown(odd[0])} among numbers"
    if _counts_columns(lines.records[i]):
        return "counts the columns"
    odd = lines.strangers(i)
    if odd and (lines.lean(i) <= 0 or (len(odd) > 1 and not lines.has_a_class(i))):
        return f"has {cells.shown(odd[0])}, which the rows below it do not"
    return ""


class _Lines:
    """The first records, each measured against the later half of them, which are surely rows."""

    def __init__(self, records: list[list[Cell]]) -> None:
        self.records = records
        self._others: dict[int, list[list[Cell]]] = {}
        rows = records[len(records) // 2 :][-20:]
        self.width = sorted(len(filled(row)) for row in rows)[len(rows) // 2]
        self.numeric = {
            j
            for j in range(max(map(len, rows)))
            if 2 * sum(j < len(row) and cells.is_numeric(row[j]) for row in rows) >= len(rows)
        }

    def is_wide(self, i: int) -> bool:
        """Whether a record has too many cells for a title."""
        record = self.records[i]
        size = len(filled(record))
        numbers = len(record) >= self.width and self._numbers(i) and not self.texts(i)
        return (numbers or size >= max(min(self.width, 2), self.width / 2)) and not is_remark(
            record
        )

    def texts(self, i: int) -> list[Cell]:
        """Its text where the rows have numbers."""
        found = [(j, c) for j, c in enumerate(self.records[i]) if j in self.numeric]
        texts = [(j, c) for j, c in found if cells.is_text(c)]
        # A category such as "5more" stands among numbers too, but it does so again and again.
        return [c for j, c in texts if len(texts) == len(found) > 1 or self._count(i, j) < 2]

    def is_words(self, i: int) -> bool:
        return bool(self.texts(i)) and not self._numbers(i) and not self.has_a_class(i)

    def likeness(self, i: int) -> int:
        """A header has a different name for each column."""
        return -abs(len(set(filled(self.records[i]))) - self.width)

    def has_a_class(self, i: int) -> bool:
        """Whether it shares text with other records below, as a row with a label does."""
        return bool(self._classes(i))

    def strangers(self, i: int) -> list[Cell]:
        """Its text that is found nowhere below, in columns where a few values fill the rows."""
        found = []
        for j, cell in enumerate(self.records[i]):
            if j not in self.numeric and cells.is_text(cell) and not self._count(i, j):
                below = [row[j] for row in self.records[i + 1 :] if j < len(row)]
                found += [cell] * (3 * len(set(below)) <= len(below) > 0)
        return found

    def lean(self, i: int) -> int:
        """By how many its cells that are like their columns outnumber those that are not."""
        numbers = sum(
            cells.is_numeric(c) for j, c in enumerate(self.records[i]) if j in self.numeric
        )
        return numbers + self._classes(i) - len(self.texts(i)) - len(self.strangers(i))

    def below(self, header: int) -> Layout:
        """Between a header and its rows there may be ruled lines, and one line of units."""
        row = header + 1
        while row < len(self.records) and is_remark(self.records[row]):
            row += 1
        units = row + 1 < len(self.records) and self._is_units(row)
        return Layout(header, row + units)

    def _is_units(self, i: int) -> bool:
        """Whether it has words for numbers, or is nothing but dashes and what is in brackets."""
        if len(self.numeric) > 1 and self.is_words(i):
            return True
        return all(map(_UNIT.fullmatch, filled(self.records[i]))) and not self.has_a_class(i)

    def _classes(self, i: int) -> int:
        return sum(
            j not in self.numeric and cells.is_text(cell) and self._count(i, j) > 0
            for j, cell in enumerate(self.records[i])
        )

    def _count(self, i: int, j: int) -> int:
        """How often its cell is found again below. A header may be repeated, but only rarely."""
        if i not in self._others:
            below = self.records[i + 1 :]
            others = [other for other in below if other != self.records[i]]
            if not self.numeric and len(below) - len(others) > max(2, len(below) / 8):
                others = below
            # Where there are numbers, the next lines may be more of the header.
            others = (others[2:] or others) if self.numeric else others
            self._others[i] = others if self.width > 1 else []
        cell = self.records[i][j]
        return sum(other[j] == cell for other in self._others[i] if j < len(other))

    def _numbers(self, i: int) -> bool:
        return any(cells.is_numeric(c) for j, c in enumerate(self.records[i]) if j in self.numeric)


def _counts_columns(record: list[Cell]) -> bool:
    texts = filled(record)
    counts = ([str(first + j) for j in range(len(texts))] for first in (0, 1))
    return len(texts) > 2 and texts in counts

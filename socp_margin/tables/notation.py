"""How a file writes its numbers: the decimal mark, groups of digits, and units."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from socp_margin._util.text import first_few
from socp_margin._util.types import Array, Indices
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.errors import InputError
from socp_margin.notes import Message, Setting
from socp_margin.tables.blocks import Block
from socp_margin.tables.table import Table

# Cells that allow only one mark vote for it. So many votes outweigh any that are mistyped.
_VOTES_PER_COLUMN = 50
_ENOUGH_VOTES = 2000


def marked_cells(block: Block, columns: Sequence[int]) -> Iterator[tuple[int, int, Cell, str]]:
    """Cells whose value depends on the decimal mark: row, column, cell and the marks it allows."""
    for j in columns:
        votes = 0
        for i, cell in block.decimal_candidates(j):
            if (marks := cells.marks(cell)) is None:
                continue
            yield i, j, cell, marks
            if len(marks) == 1:
                votes += 1
            if votes >= _VOTES_PER_COLUMN:
                break


def find_decimal(table: Table, columns: Sequence[int]) -> str:
    """The mark that the numbers themselves decide: 1,5 and 0.125 do, and 1,250 does not.

    If none decides it, the mark is that of the model's training file.
    """
    # Where commas part the cells, a point is the decimal mark unless some number shows otherwise.
    by_commas = table.reader.delimiter == ","
    trained, remembered = table.training_writing.decimal, _remembered_mark(table)
    first_ambiguous: tuple[str, Cell] | None = None
    first_point: tuple[str, Cell] | None = None
    for block in table.blocks():
        votes: Counter[str] = Counter()
        for i, j, cell, marks in marked_cells(block, columns):
            if len(marks) == 1:
                votes[marks] += 1
            elif first_ambiguous is None and (remembered or not (by_commas and "." in str(cell))):
                first_ambiguous = table.place(int(block.lines[i]), j), cell
            elif first_point is None:
                first_point = table.place(int(block.lines[i]), j), cell
            if votes.total() > _ENOUGH_VOTES:
                break
        if votes:
            mark, _ = votes.most_common(1)[0]
            table.writing.decimal = mark
            return mark
    if first_ambiguous is None:
        if first_point and trained == ",":
            table.note(_changed_mark(*first_point), is_warning=True)
        return "."
    place, cell = first_ambiguous
    if remembered:
        table.note(
            f"Took {remembered!r} as the decimal mark, as in training: {cells.shown(cell)} is "
            f"{cells.number(cell, remembered):.15g}."
        )
        return remembered
    raise InputError(
        Message(
            "{place} holds {cell}, which could be {by_point:g} or {by_comma:g}, and no other "
            "number settles it. Name the decimal mark with {point} or {comma}.",
            place=place,
            cell=cells.shown(cell),
            by_point=cells.number(cell, "."),
            by_comma=cells.number(cell, ","),
            point=Setting("decimal", "point"),
            comma=Setting("decimal", "comma"),
        )
    )


def _changed_mark(place: str, cell: Cell) -> Message:
    return Message(
        "{place} holds {cell}, which was read as {by_point:g}, because commas part this file's "
        "cells. With the training file's decimal comma it is {by_comma:g}. Name the decimal mark "
        "with {point} or {comma}.",
        place=place,
        cell=cells.shown(cell),
        by_point=cells.number(cell, "."),
        by_comma=cells.number(cell, ","),
        point=Setting("decimal", "point"),
        comma=Setting("decimal", "comma"),
    )


def _remembered_mark(table: Table) -> str | None:
    """The training file's mark, unless a change of delimiter suggests a change of custom too."""
    training = table.training_writing
    delimiter = table.reader.delimiter
    if delimiter != training.delimiter and (delimiter, training.decimal) in (
        (",", ","),
        (";", "."),
    ):
        return None
    return training.decimal


class Notation:
    """A reader of numbers that are not plain, which notes what it drops from them."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._units: dict[int, str] = {}
        self._unitless: set[int] = set()
        # For each sign that was dropped, an example and the columns that had it.
        self._dropped: dict[str, tuple[str, set[int]]] = {}

    def record_plain(self, j: int, values: Array, lines: Indices) -> None:
        """Take note that these numbers of column j have no unit. Zero is the same in any."""
        if j not in self._unitless and (found := np.flatnonzero(np.abs(values) > 0)).size:
            self._check_unit(j, "", int(lines[found[0]]))

    def read(self, j: int, cell: Cell, line: int, decimal: str) -> float | None:
        """The value of a cell of column j, or None if it has none."""
        if (numeral := cells.numeral(cell, decimal)) is None:
            return None
        if numeral.value:
            self._check_unit(j, numeral.unit, line)
        if numeral.unit == "%":
            self._table.writing.percentages.setdefault(j, "points")
        for sign, role in ((numeral.grouping, "a thousands separator"), (numeral.unit, "a unit")):
            if not sign:
                continue
            what = f"{sign!r} as {role}"
            if what not in self._dropped:
                example = f"{cells.shown(cell)} is {numeral.value:.15g}"
                self._dropped[what] = f"{example} at {self._table.place(line, j)}", set()
            _, columns = self._dropped[what]
            columns.add(j)
        return numeral.value

    def report(self) -> None:
        """Say what was dropped, once all the rows are read."""
        for what, (example, columns) in self._dropped.items():
            names = [self._table.names[j] for j in sorted(columns)]
            self._table.note(f"Read {what} in {first_few(names)}: {example}.")

    def _check_unit(self, j: int, unit: str, line: int) -> None:
        """A column has one unit. A currency may be left off, but 5 among percentages is unclear."""
        if unit:
            self._units.setdefault(j, unit)
        else:
            self._unitless.add(j)
        known = self._units.get(j, "")
        differs = unit not in ("", known)
        if differs or (known == "%" and j in self._unitless):
            other = f"in {unit}" if differs else "without it"
            raise InputError(
                f"{self._table.place(line, j)}: the column has numbers in {known} and numbers "
                f"{other}. Write them all in one unit."
            )

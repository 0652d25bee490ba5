"""How a file writes its numbers: the decimal mark, groups of digits, and units."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from socp_margin._util.types import Array, Indices
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.errors import InputError
from socp_margin.tables.blocks import Block
from socp_margin.tables.formats.delimited import Delimited
from socp_margin.tables.table import Table


def marked(block: Block, columns: Sequence[int]) -> Iterator[tuple[int, int, Cell, str]]:
    """Cells whose value depends on the decimal mark: row, column, cell and the marks it allows."""
    for j in columns:
        if block.is_arrow:
            from socp_margin.data import arrow

            found = arrow.with_marks(block.columns[j])
        else:
            found = list(enumerate(block.columns[j]))
        decisive = 0
        for i, cell in found:
            if (marks := cells.marks(cell)) is not None:
                yield i, j, cell, marks
                if (decisive := decisive + (len(marks) == 1)) >= 50:
                    break


def find_decimal(table: Table, columns: Sequence[int]) -> str:
    """The mark that the numbers themselves decide: 1,5 and 0.125 do, and 1,250 does not."""
    by_commas = isinstance(table.reader, Delimited) and table.reader.delimiter == ","
    doubt: tuple[str, Cell] | None = None
    for block in table.blocks():
        votes: Counter[str] = Counter()
        for i, j, cell, marks in marked(block, columns):
            if len(marks) == 1:
                votes[marks] += 1
            elif doubt is None and not (by_commas and "." in str(cell)):
                doubt = table.place(int(block.lines[i]), j), cell
            if votes.total() > 2000:
                break
        if votes:
            return votes.most_common(1)[0][0]
    if doubt is not None:
        place, cell = doubt
        raise InputError(
            f"{place} holds {cells.shown(cell)}, which could be {cells.number(cell, '.'):g} or "
            f"{cells.number(cell, ','):g}, and no other number settles it. Name the decimal "
            "mark with --decimal point or --decimal comma."
        )
    return "."


class Notation:
    """A reader of numbers that are not plain, which notes what it drops from them."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._units: dict[int, str] = {}
        self._unitless: set[int] = set()
        self._dropped: dict[str, tuple[str, set[int]]] = {}  # an example, and the columns

    def plain(self, j: int, values: Array, lines: Indices) -> None:
        """Take note that these numbers of column j have no unit."""
        if j not in self._unitless and (found := np.flatnonzero(np.abs(values) > 0)).size:
            self._check_unit(j, "", int(lines[found[0]]))

    def read(self, j: int, cell: Cell, line: int, decimal: str) -> float | None:
        """The value of a cell of column j, or None if it has none."""
        if (numeral := cells.numeral(cell, decimal)) is None:
            return None
        if numeral.value:
            self._check_unit(j, numeral.unit, line)
        for sign, role in ((numeral.grouping, "a thousands separator"), (numeral.unit, "a unit")):
            if sign:
                if (what := f"{sign!r} as {role}") not in self._dropped:
                    example = f"{cells.shown(cell)} is {numeral.value:.15g}"
                    self._dropped[what] = f"{example} at {self._table.place(line, j)}", set()
                self._dropped[what][1].add(j)
        return numeral.value

    def report(self) -> None:
        """Say what was dropped, once all the rows are read."""
        for what, (example, columns) in self._dropped.items():
            names = [self._table.names[j] for j in sorted(columns)]
            listed = ", ".join(names[:12]) + ", …" * (len(names) > 12)
            self._table.note(f"Read {what} in {listed}: {example}.")

    def _check_unit(self, j: int, unit: str, line: int) -> None:
        """A column has one unit. A currency may be left off, but 5 among percentages is unclear."""
        if not unit:
            self._unitless.add(j)
        known = self._units.setdefault(j, unit) if unit else self._units.get(j, "")
        if unit not in ("", known) or (known == "%" and j in self._unitless):
            other = f"in {unit}" if unit not in ("", known) else "without it"
            raise InputError(
                f"{self._table.place(line, j)}: the column has numbers in {known} and numbers "
                f"{other}. Write them all in one unit."
            )

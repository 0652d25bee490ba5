"""Rows held column by column.

A ``CellBlock`` holds Python's own strings and numbers. An ``ArrowBlock``, in ``arrow.py``, holds
Arrow arrays and is far quicker. It has a module of its own because pyarrow is slow to import, and
a small file never needs it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import NamedTuple, Self

import numpy as np

from socp_margin._util.text import spreadsheet_text
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record


class NumberHint(NamedTuple):
    """The columns that a reader may parse straight to numbers, and their decimal mark if known."""

    columns: Sequence[int] = ()
    decimal: str | None = None


class TextColumn(NamedTuple):
    """A column as its distinct cells, and for each row the index of its own among them."""

    values: list[Cell]
    codes: Indices


class Fields(NamedTuple):
    """A column to write, as its distinct CSV fields, and for each row the index of its own."""

    texts: Sequence[str]
    codes: Indices


Added = Sequence[Array | Fields]  # The columns that follow the table's own.


class Block(ABC):
    """Some rows of a table. ``lines`` has the line on which each starts."""

    lines: Indices

    @abstractmethod
    def take(self, rows: slice) -> "Block":
        """A run of the rows."""

    def after(self, line: int) -> "Block":
        """The rows that follow a line."""
        return self.take(slice(int(self.lines.searchsorted(line, "right")), None))

    @abstractmethod
    def cell(self, i: int, j: int) -> Cell:
        """Row i's cell in column j, as the file has it."""

    @abstractmethod
    def text(self, j: int) -> TextColumn:
        """Column j as its distinct cells."""

    @abstractmethod
    def plain_numbers(self, columns: Sequence[int], decimal: str) -> Iterator[Array | None]:
        """The values of each column, or None for one in which a cell needs a closer look."""

    @abstractmethod
    def decimal_candidates(self, j: int) -> Iterable[tuple[int, Cell]]:
        """The rows and cells of column j that are worth examining for a decimal mark."""

    @abstractmethod
    def as_csv(
        self, columns: Sequence[int], numeric: Sequence[bool], kept: Mask, added: Added
    ) -> bytes | memoryview:
        """These columns of the ``kept`` rows, and then the ``added`` ones.

        Text that a spreadsheet would run is escaped, except in the ``numeric`` columns.
        """


@dataclass(frozen=True)
class CellBlock(Block):
    """A block whose columns are tuples of cells."""

    lines: Indices
    columns: Sequence[tuple[Cell, ...]]

    @classmethod
    def of(cls, rows: Sequence[Record]) -> Self:
        """The block of some rows that are all of one width."""
        lines, records = zip(*rows, strict=True)
        return cls(np.array(lines), list(zip(*records, strict=True)))

    def take(self, rows: slice) -> Block:
        return CellBlock(self.lines[rows], [column[rows] for column in self.columns])

    def cell(self, i: int, j: int) -> Cell:
        return self.columns[j][i]

    def text(self, j: int) -> TextColumn:
        column = self.columns[j]
        index = {cell: k for k, cell in enumerate(dict.fromkeys(column))}
        return TextColumn(list(index), np.array([index[cell] for cell in column]))

    def plain_numbers(self, columns: Sequence[int], decimal: str) -> Iterator[Array | None]:
        # In a wide block, a call for each column would cost more than its cells do.
        if len(columns) > len(self.lines):
            all_cells = list(chain.from_iterable(self.columns[j] for j in columns))
            if (values := cells.plain_numbers(all_cells, decimal)) is not None:
                return iter(values.reshape(len(columns), -1))
        return (cells.plain_numbers(self.columns[j], decimal) for j in columns)

    def decimal_candidates(self, j: int) -> Iterable[tuple[int, Cell]]:
        return enumerate(self.columns[j])

    def as_csv(
        self, columns: Sequence[int], numeric: Sequence[bool], kept: Mask, added: Added
    ) -> bytes:
        records = compress(zip(*(self.columns[j] for j in columns), strict=True), kept.tolist())
        lines = []
        for record, *more in zip(records, *map(_as_fields, added), strict=True):
            fields = (
                csv_field(cell if is_number else spreadsheet_text(cell))
                for cell, is_number in zip(map(str, record), numeric, strict=True)
            )
            lines.append(",".join([*fields, *more]) + "\n")
        return "".join(lines).encode(errors="replace")


def _as_fields(column: Array | Fields) -> list[str]:
    if isinstance(column, Fields):
        return [column.texts[k] for k in column.codes.tolist()]
    return list(map(str, column.tolist()))


def csv_field(cell: str) -> str:
    """The cell, in quotes if CSV needs them."""
    return '"' + cell.replace('"', '""') + '"' if cells.NEEDS_QUOTES.search(cell) else cell

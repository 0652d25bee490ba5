"""A table's columns as numbers and as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from socp_margin._util.types import Array, Indices
from socp_margin.data.tables import cells
from socp_margin.data.tables.cells import Cell
from socp_margin.data.tables.delimited import Delimited
from socp_margin.data.tables.table import Block, Table
from socp_margin.errors import InputError


class Text(NamedTuple):
    """A column as its distinct cells, and for each row the index of its own among them."""

    values: list[Cell]
    codes: Indices


class Rows(NamedTuple):
    """A block of rows: their lines, ``numbers`` with NaN for a gap, and the columns of text."""

    lines: Indices
    numbers: Array
    texts: list[Text]
    block: Block

    def cell(self, i: int, j: int) -> Cell:
        """Row i's cell in the table's column j, as the file has it."""
        return self.block.columns[j][i]


class Features:
    """A reader of some columns as numbers, and of others as text."""

    def __init__(self, table: Table, numeric: Sequence[int], text: Sequence[int] = ()) -> None:
        self.table, self.columns, self._text = table, numeric, text
        self.decimal = table.form.decimal or "."

    def read(self, *, to_copy: bool = False) -> Iterator[Rows]:
        """The rows, from the start. ``to_copy`` keeps every cell fit for ``ScoreWriter``."""
        for block in self._blocks():
            X = self._numbers(block) if self.columns else np.empty((len(block.lines), 0))
            for i, k in np.argwhere(np.isnan(X)).tolist():
                self._require_gap(block, i, self.columns[k])
            texts = [_as_text(block.columns[j]) for j in self._text]
            yield Rows(np.array(block.lines), X, texts, block)

    def _numbers(self, block: Block) -> Array:
        columns = [block.columns[j] for j in self.columns]
        if len(columns) > len(block.lines):  # a call for each column would cost more than its cells
            return np.array(
                [cells.numbers(row, self.decimal) for row in zip(*columns, strict=True)]
            )
        return np.column_stack([cells.numbers(column, self.decimal) for column in columns])

    def _require_gap(self, block: Block, i: int, j: int) -> None:
        if cells.is_gap(cell := block.columns[j][i]):
            return
        place = self.table.place(block.lines[i], j)
        if cells.is_numeric(cell):
            raise InputError(
                f"{place} holds {cells.shown(cell)}, but the file's decimal mark was taken to be "
                f"{self.decimal!r}. Use one mark throughout, or name it with --decimal."
            )
        raise InputError(
            f"{place} holds {cells.shown(cell)}, which is not a finite number. Correct it, or "
            f"leave the column out with --ignore {j + 1}."
        )

    def _blocks(self) -> Iterator[Block]:
        """The table's blocks, with the decimal mark found before the first that needs it."""
        done = 0
        if self.table.form.decimal is None:
            for block in self.table.blocks():
                if any(any(cells.marks(block.columns[j])) for j in self.columns):
                    break
                yield block
                done += 1
            else:
                return
            self.decimal = self._find_decimal()
        yield from islice(self.table.blocks(), done, None)

    def _find_decimal(self) -> str:
        """The mark that the numbers themselves decide: 1,5 and 0.125 do, and 1,250 does not."""
        reader = self.table.reader
        by_commas = isinstance(reader, Delimited) and reader.delimiter == ","
        doubt: tuple[str, Cell] | None = None
        for block in self.table.blocks():
            votes: Counter[str] = Counter()
            for line, row in zip(block.lines, zip(*block.columns, strict=True), strict=True):
                for cell, marks in cells.marks(row[j] for j in self.columns):
                    if len(marks) == 1:
                        votes[marks] += 1
                    elif doubt is None and not (by_commas and "." in str(cell)):
                        doubt = self.table.place(line, row.index(cell)), cell
                if votes.total() > 200:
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


def _as_text(column: Sequence[Cell]) -> Text:
    index = {cell: k for k, cell in enumerate(dict.fromkeys(column))}
    return Text(list(index), np.array([index[cell] for cell in column]))

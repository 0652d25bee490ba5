"""A table's columns as numbers and as text."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from socp_margin._util.types import Array, Indices
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.errors import InputError
from socp_margin.tables import notation
from socp_margin.tables.blocks import Block, Typing
from socp_margin.tables.notation import Notation
from socp_margin.tables.table import Table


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
        return self.block.cell(i, j)


class Features:
    """A reader of some columns as numbers, and of others as text."""

    def __init__(self, table: Table, numeric: Sequence[int], text: Sequence[int] = ()) -> None:
        self.table, self.columns, self._text = table, numeric, text
        self.decimal = table.form.decimal or "."

    def read(self, *, to_copy: bool = False) -> Iterator[Rows]:
        """The rows, from the start. ``to_copy`` keeps every cell fit for ``ScoreWriter``."""
        if not to_copy:
            self.table.report_index({*self.columns, *self._text})
        style = Notation(self.table)
        for block in self._blocks([] if to_copy else sorted({*self.columns} - {*self._text})):
            X = self._numbers(block, style, to_copy)
            yield Rows(block.lines, X, [_as_text(block, j) for j in self._text], block)
        style.report()

    def _numbers(self, block: Block, style: Notation, to_copy: bool) -> Array:
        X = np.empty((len(block.lines), len(self.columns)), order="F")
        plain_numbers, whole = cells.plain_numbers, None
        if block.is_arrow:
            from socp_margin.data.arrow import plain_numbers
        elif len(self.columns) > len(X):  # a call for each column would cost more than its cells
            flat = list(chain.from_iterable(block.columns[j] for j in self.columns))
            whole = plain_numbers(flat, self.decimal)
        strays = []
        for k, j in enumerate(self.columns):
            if whole is not None:
                values: Array | None = whole[k * len(X) : (k + 1) * len(X)]
            else:
                values = plain_numbers(block.columns[j], self.decimal)
            if values is not None:
                style.plain(j, values, block.lines)
            else:
                values, stray = self._closely(block, j, style)
                strays += [(i, j) for i in stray[:1]]
            X[:, k] = values
        if strays:
            raise self._stray(block, *min(strays), to_copy)
        return X

    def _closely(self, block: Block, j: int, style: Notation) -> tuple[Array, list[int]]:
        """A column read one distinct cell at a time, and the rows where text first strays in."""
        distinct, codes = _as_text(block, j)
        values, strays = np.full(len(distinct), np.nan), []
        for k, i in enumerate(np.unique(codes, return_index=True)[1].tolist()):
            if (value := style.read(j, distinct[k], int(block.lines[i]), self.decimal)) is not None:
                values[k] = value
            elif not cells.is_gap(distinct[k]):
                strays.append(i)
        return values[codes], sorted(strays)

    def _stray(self, block: Block, i: int, j: int, to_copy: bool) -> InputError:
        cell = block.cell(i, j)
        holds = f"{self.table.place(int(block.lines[i]), j)} holds {cells.shown(cell)}"
        if cells.is_numeric(cell):
            return InputError(
                f"{holds}, but the file's decimal mark was taken to be {self.decimal!r}. Use one "
                "mark throughout, or name it with --decimal."
            )
        remedy = (
            "Correct it: the model needs a number there."
            if to_copy
            else f"Correct it, leave the column out with --ignore {j + 1}, or read it as "
            f"categories with --categorical {j + 1}."
        )
        return InputError(f"{holds}, which is not a finite number. {remedy}")

    def _blocks(self, typed: Sequence[int]) -> Iterator[Block]:
        """The table's blocks, with the decimal mark found before the first that needs it."""
        done = 0
        if self.table.form.decimal is None:
            for block in self.table.blocks(Typing(typed)):
                if any(notation.marked(block, self.columns)):
                    break
                yield block
                done = int(block.lines[-1])
            else:
                return
            self.decimal = notation.find_decimal(self.table, self.columns)
        for block in self.table.blocks(Typing(typed, self.decimal)):
            if block.lines[-1] > done:
                yield block.after(done)


def _as_text(block: Block, j: int) -> Text:
    column = block.columns[j]
    if block.is_arrow:
        from socp_margin.data import arrow

        return Text(*arrow.distinct(column))
    index = {cell: k for k, cell in enumerate(dict.fromkeys(column))}
    return Text(list(index), np.array([index[cell] for cell in column]))

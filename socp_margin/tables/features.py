"""A table's columns as numbers and as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from socp_margin._util.text import first_few
from socp_margin._util.types import Array, Indices
from socp_margin.data import cells
from socp_margin.data.kinds import is_spreadsheet_error
from socp_margin.data.schema import Levels
from socp_margin.errors import InputError
from socp_margin.notes import Message
from socp_margin.tables.blocks import Block, NumberHint, TextColumn
from socp_margin.tables.messages import message
from socp_margin.tables.notation import Notation, find_decimal, marked_cells
from socp_margin.tables.table import Table

_TOTALS = ("total", "totals", "grandtotal", "sum")


class Rows(NamedTuple):
    """A block of rows: their lines, ``numbers`` with NaN for a gap, and the columns of text."""

    lines: Indices
    numbers: Array
    texts: list[TextColumn]
    block: Block


class Features:
    """A reader of some columns as numbers, and of others as text."""

    def __init__(self, table: Table, numeric: Sequence[int], text: Sequence[int] = ()) -> None:
        self.table = table
        self.columns = numeric
        self.decimal = table.form.decimal or "."
        self._text_columns = text

    def read(self, *, to_copy: bool = False) -> Iterator[Rows]:
        """The rows, from the start. ``to_copy`` keeps each cell as written, for ``ScoreWriter``."""
        only_numbers = []
        if not to_copy:
            self.table.report_index({*self.columns, *self._text_columns})
            only_numbers = sorted(set(self.columns) - set(self._text_columns))
        notation = Notation(self.table)
        for block in self._blocks(only_numbers):
            numbers = self._numbers(block, notation)
            texts = [self.table.text(block, j) for j in self._text_columns]
            yield Rows(block.lines, numbers, texts, block)
        notation.report()

    def _blocks(self, only_numbers: Sequence[int]) -> Iterator[Block]:
        """The table's blocks, with the decimal mark found before the first that needs it."""
        last_line = 0
        if self.table.form.decimal is None:
            for block in self.table.blocks(NumberHint(only_numbers)):
                if any(marked_cells(block, self.columns)):
                    break
                yield block
                last_line = int(block.lines[-1])
            else:
                return
            self.decimal = find_decimal(self.table, self.columns)
        # Finding the mark rewinds the file, so the rows that were yielded above are passed over.
        for block in self.table.blocks(NumberHint(only_numbers, self.decimal)):
            if block.lines[0] > last_line:
                yield block
            elif block.lines[-1] > last_line:
                yield block.after(last_line)

    def _numbers(self, block: Block, notation: Notation) -> Array:
        X = np.empty((len(block.lines), len(self.columns)), order="F")
        text_cells = []
        plain_columns = block.plain_numbers(self.columns, self.decimal)
        for k, (j, plain) in enumerate(zip(self.columns, plain_columns, strict=True)):
            if plain is not None:
                notation.record_plain(j, plain, block.lines)
                X[:, k] = plain
                continue
            X[:, k], text_rows = self._cell_by_cell(block, j, notation)
            if text_rows:
                text_cells.append((min(text_rows), j))
        if text_cells:
            i, j = min(text_cells)
            raise InputError(self._not_a_number(block, i, j))
        return X

    def _cell_by_cell(self, block: Block, j: int, notation: Notation) -> tuple[Array, list[int]]:
        """Column j's values, and the first row of each cell that is neither number nor gap."""
        distinct, codes = block.text(j)
        values = np.full(len(distinct), np.nan)
        text_rows = []
        _, first_rows = np.unique(codes, return_index=True)
        for k, i in enumerate(first_rows.tolist()):
            value = notation.read(j, distinct[k], int(block.lines[i]), self.decimal)
            if value is not None:
                values[k] = value
            elif not cells.is_gap(distinct[k]):
                text_rows.append(i)
        return values[codes], text_rows

    def _not_a_number(self, block: Block, i: int, j: int) -> Message:
        cell = block.cell(i, j)
        found = {"place": self.table.place(int(block.lines[i]), j), "cell": cells.shown(cell)}
        if cells.is_numeric(cell):
            return message(
                "{place} holds {cell}, but the file's decimal mark was taken to be {mark!r}. Use "
                "one mark throughout, or name it with {DECIMAL}.",
                mark=self.decimal,
                **found,
            )
        if is_spreadsheet_error(cell):
            return message(
                "{place} holds {cell}, which is a spreadsheet error. Mend its formula, or empty "
                "the cell to make it a gap.",
                **found,
            )
        # When a table is being fitted, its audit replaces this with the remedies that suit a fit.
        return message(
            "{place} holds {cell}, which is not a finite number. Correct it: the model needs a "
            "number there.",
            **found,
        )


def warn_of_totals(table: Table, last_rows: Rows) -> None:
    """Warn if the table ends in what a spreadsheet calls its row of totals.

    It is not passed over, because the word may as well be a case's name or category.
    """
    block, j = last_rows.block, min([*table.index, *table.columns])
    cell = block.cell(len(block.lines) - 1, j)
    if cells.key(cell).removesuffix(":") not in _TOTALS:
        return
    _, codes = block.text(j)
    if np.count_nonzero(codes == codes[-1]) == 1:
        table.note(
            f"{table.place(int(block.lines[-1]))} starts with {cells.shown(cell)}, and was scored "
            "like any other row. If it sums the rows above, remove it.",
            is_warning=True,
        )


def note_gap_words(table: Table, levels: Mapping[int, Levels]) -> None:
    """Say which words these categories took for gaps, where the format has no mark for one."""
    if table.reader.declared:
        return
    listed = [
        f"{' and '.join(map(repr, sorted(each.gap_words)))} in {table.names[j]}"
        for j, each in levels.items()
        if each.gap_words
    ]
    if listed:
        table.note(
            f"Merged with the gaps: {first_few(listed)}. If one is a value of its own, spell it "
            "another way."
        )

"""A table's feature columns as numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.types import Array
from socp_margin.data.tables import cells
from socp_margin.data.tables.cells import Cell
from socp_margin.data.tables.delimited import Delimited
from socp_margin.data.tables.table import Block, Table
from socp_margin.errors import InputError


class Features:
    """A reader of these columns. A row with a gap is an error unless ``drop_missing`` is set."""

    def __init__(self, table: Table, columns: Sequence[int], drop_missing: bool) -> None:
        self.table, self.columns, self._drop_missing = table, columns, drop_missing
        self.decimal = table.form.decimal or "."
        self.dropped = 0

    def read(self, label: int | None = None) -> Iterator[tuple[Block, Array, NDArray[np.bool_]]]:
        """Each block, its numbers, and which of its rows are whole, in ``label`` too."""
        kept, first = 0, 0
        for block in self._blocks():
            X = self._numbers(block)
            whole = np.asarray(~np.isnan(X).any(axis=1))
            for i in np.flatnonzero(~whole):
                for k in np.flatnonzero(np.isnan(X[i])).tolist():
                    self._check_gap(block, int(i), self.columns[k])
            if label is not None:
                for cell in dict.fromkeys(block.columns[label]):
                    if cells.key(cell) in cells.NO_LABEL:
                        absent = np.array([c is cell or c == cell for c in block.columns[label]])
                        self._check_gap(block, int(absent.argmax()), label)
                        whole &= ~absent
            kept += int(whole.sum())
            self.dropped += int((~whole).sum())
            first = first or (0 if whole.all() else block.lines[whole.argmin()])
            yield block, X, whole
        if not kept:
            raise InputError(
                f"{self.table.name} has no row without a missing cell. Leave out any empty column "
                "with --ignore."
            )
        if self.dropped:
            self.table.note(
                f"Dropped {self.dropped:,} of {kept + self.dropped:,} rows for missing cells, the "
                f"first at {self.table.place(first)}."
            )

    def _numbers(self, block: Block) -> Array:
        columns = [block.columns[j] for j in self.columns]
        if len(columns) > len(block.lines):  # a call for each column would cost more than its cells
            return np.array(
                [cells.numbers(row, self.decimal) for row in zip(*columns, strict=True)]
            )
        return np.column_stack([cells.numbers(column, self.decimal) for column in columns])

    def _check_gap(self, block: Block, i: int, j: int) -> None:
        cell = block.columns[j][i]
        if cells.is_gap(cell) and self._drop_missing:
            return
        place = self.table.place(block.lines[i], j)
        if cells.is_gap(cell):
            what = f"missing ({cells.shown(cell)})" if cells.bare(cell) else "missing"
            raise InputError(
                f"{place} is {what}. Fill it in, drop such rows with --drop-missing, or leave the "
                "column out with --ignore."
            )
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

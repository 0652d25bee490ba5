"""Refuse, or drop and count, the rows that lack a cell."""

from collections.abc import Sequence

import numpy as np

from socp_margin._util.types import Mask
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.errors import InputError
from socp_margin.notes import Message, Text
from socp_margin.tables.features import Rows
from socp_margin.tables.messages import message
from socp_margin.tables.table import Table

FILL_OR_DROP = message("Fill it in, or drop such rows with {DROP_MISSING}.")
NO_NUMBER = message(
    "Fill such gaps with {IMPUTE}, drop their rows with {DROP_MISSING}, or leave the column out "
    "with {IGNORE}."
)
NO_SUBGROUP = message(
    "{SUBGROUP} needs a value in every row. Fill it in, with a word such as 'other' if such rows "
    "should have a rate of their own, or drop them with {DROP_MISSING}."
)


def missing_cell(place: str, cell: Cell, remedy: Text) -> Message:
    """What to say of a gap."""
    missing = f"missing ({cells.shown(cell)})" if cells.bare(cell) else "missing"
    return message("{place} is {missing}. {remedy}", place=place, missing=missing, remedy=remedy)


class Gaps:
    """The rule for missing cells: an error with a remedy, unless ``drop`` is set."""

    def __init__(self, table: Table, drop: bool) -> None:
        self.drop = drop
        self.kept = 0
        self.dropped = 0
        self._table = table
        self._first_dropped_line = 0

    def find(self, rows: Rows, missing: Mask, columns: Sequence[int], remedy: Text) -> Mask:
        """Which rows are complete, given which of their cells in these columns are ``missing``."""
        if not missing.any():
            return np.ones(len(missing), dtype=bool)
        if self.drop:
            return np.asarray(~missing.any(axis=1))
        i, k = np.argwhere(missing)[0].tolist()
        place = self._table.place(int(rows.lines[i]), columns[k])
        raise InputError(missing_cell(place, rows.block.cell(i, columns[k]), remedy))

    def count(self, rows: Rows, kept: Mask) -> None:
        """Count the rows that are used, and those that are not."""
        used = int(kept.sum())
        if used < len(kept) and not self.dropped:
            self._first_dropped_line = int(rows.lines[kept.argmin()])
        self.kept += used
        self.dropped += len(kept) - used

    def report(self) -> None:
        """Account for the dropped rows, once all are read."""
        if not self.kept:
            raise InputError(
                message(
                    "{table} has no row without a missing cell. Leave out any empty column with "
                    "{IGNORE}.",
                    table=self._table.name,
                )
            )
        if self.dropped:
            self._table.note(
                f"Dropped {self.dropped:,} of {self.kept + self.dropped:,} rows for missing cells, "
                f"the first at {self._table.place(self._first_dropped_line)}."
            )

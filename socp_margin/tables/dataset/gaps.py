"""Refuse, or drop and count, the rows that lack a cell."""

from collections.abc import Sequence

import numpy as np

from socp_margin._util.types import Mask
from socp_margin.data import cells
from socp_margin.errors import InputError
from socp_margin.tables.features import Rows
from socp_margin.tables.table import Table

FILL_OR_DROP = "Fill it in, or drop such rows with --drop-missing."


class Gaps:
    """The rule for missing cells: an error with a remedy, unless ``drop`` is set."""

    def __init__(self, table: Table, drop: bool) -> None:
        self._table, self.drop = table, drop
        self.kept = self.dropped = self._first = 0

    def find(self, rows: Rows, missing: Mask, columns: Sequence[int], remedy: str) -> Mask:
        """Which rows are whole, given which of their cells in these columns are ``missing``."""
        if not missing.any():
            return np.ones(len(missing), dtype=bool)
        if not self.drop:
            i, k = np.argwhere(missing)[0].tolist()
            cell = rows.cell(i, columns[k])
            what = f"missing ({cells.shown(cell)})" if cells.bare(cell) else "missing"
            place = self._table.place(int(rows.lines[i]), columns[k])
            raise InputError(f"{place} is {what}. {remedy}")
        return np.asarray(~missing.any(axis=1))

    def count(self, rows: Rows, whole: Mask) -> None:
        """Take note of the rows that are used, and of those that are not."""
        self.kept += (kept := int(whole.sum()))
        self.dropped += len(whole) - kept
        if not self._first and kept < len(whole):
            self._first = int(rows.lines[whole.argmin()])

    def report(self) -> None:
        """Account for the dropped rows, once all are read."""
        if not self.kept:
            raise InputError(
                f"{self._table.name} has no row without a missing cell. Leave out any empty column "
                "with --ignore."
            )
        if self.dropped:
            self._table.note(
                f"Dropped {self.dropped:,} of {self.kept + self.dropped:,} rows for missing cells, "
                f"the first at {self._table.place(self._first)}."
            )

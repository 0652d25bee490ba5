"""Records from an Excel workbook."""

import warnings
import zipfile
from collections.abc import Generator
from itertools import islice
from typing import Any

from socp_margin.data.tables import cells
from socp_margin.data.tables.cells import Record, as_cell
from socp_margin.data.tables.source import Source, damage
from socp_margin.errors import InputError

MAX_SHEET, MAX_OTHER_PART = 2**32, 2**28  # unpacked bytes; only a sheet is read as a stream


class Workbook:
    """One sheet of an xlsx file. A formula counts as the value that was saved with it."""

    def __init__(self, source: Source, sheet: str | None, skip: int) -> None:
        import openpyxl

        self._name, self._skip, self.share_read = source.name, skip, 0.0
        with damage(source.name, "an xlsx workbook"):
            for part in zipfile.ZipFile(source.rewound()).infolist():
                limit = MAX_SHEET if "worksheets/" in part.filename else MAX_OTHER_PART
                if part.file_size > limit:
                    raise InputError(
                        f"{source.name} has a part that unpacks to {part.file_size >> 20:,} MB, "
                        f"over the limit of {limit >> 20:,} MB. Save the table as CSV."
                    )
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(source.rewound(), read_only=True, data_only=True)
            self._heights = {each.title: each.max_row for each in book.worksheets}
            for each in book.worksheets:
                each.reset_dimensions()  # some programs state too few rows
            self.sheets = list(self._heights)
            self.sheet = self._choose(book.worksheets, sheet)

    def records(self) -> Generator[Record, None, None]:
        """Every row, from the start."""
        height = self._heights[self.sheet.title] or 2**20
        with damage(self._name, "an xlsx workbook"):
            rows = enumerate(self.sheet.iter_rows(values_only=True), 1)
            for number, row in islice(rows, self._skip, None):
                self.share_read = min(number / height, 1.0)
                yield number, list(map(as_cell, row))

    def _choose(self, sheets: list[Any], wanted: str | None) -> Any:
        if wanted is not None:
            found = [sheet for sheet in sheets if cells.key(sheet.title) == cells.key(wanted)]
            if not found and wanted.isdecimal():
                found = sheets[int(wanted) - 1 : int(wanted)]
            if not found:
                raise InputError(f"{self._name} has no sheet {wanted!r}. Use one of {self.sheets}.")
            return found[0]
        tables = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _has_rows(sheet)]
        if len(tables) > 1:
            raise InputError(
                f"{self._name} has numbers on several sheets: {[s.title for s in tables]}. Choose "
                "one with --sheet."
            )
        return (tables or sheets)[0]


def _has_rows(sheet: Any) -> bool:
    rows = islice(sheet.iter_rows(values_only=True), 100)
    return sum(any(cells.is_numeric(as_cell(value)) for value in row) for row in rows) > 1

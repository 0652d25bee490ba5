"""Records from an Excel workbook."""

import warnings
import zipfile
from collections.abc import Generator
from itertools import islice
from typing import Any

from socp_margin.data import cells
from socp_margin.data.cells import Record, as_cell
from socp_margin.errors import InputError
from socp_margin.tables.formats import ooxml
from socp_margin.tables.source import Source, damage

MAX_SHEET, MAX_OTHER_PART = 2**32, 2**28  # unpacked bytes; only a sheet is read as a stream


class Workbook:
    """One sheet of an xlsx file. A formula counts as the value that was saved with it."""

    def __init__(self, source: Source, sheet: str | None, skip: int) -> None:
        from openpyxl.reader.excel import ExcelReader

        self._name, self._skip, self.share_read = source.name, skip, 0.0
        with damage(source.name, "an xlsx workbook"):
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                excel = ExcelReader(
                    _package(source), read_only=True, data_only=True, keep_links=False
                )
                excel.read()
                parts = {each.name: link.target for each, link in excel.parser.find_sheets()}
            book = excel.wb
            self._heights = {each.title: each.max_row for each in book.worksheets}
            for each in book.worksheets:
                each.reset_dimensions()  # some programs state too few rows
            self.sheets = list(self._heights)
            self.sheet = self._choose(book.worksheets, sheet)
            awaited = ooxml.awaits_calculation(excel.archive, excel.parser.workbook_part_name)
            for row, cell in ooxml.uncalculated(excel.archive, parts[self.sheet.title], awaited):
                if row > skip:
                    raise InputError(
                        f"{source.name}, sheet {self.sheet.title!r}, cell {cell} has a formula "
                        "that was saved without being calculated. Open the workbook in a "
                        "spreadsheet program, recalculate it, and save it."
                    )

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
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        sizes = {sheet: _size(sheet) for sheet in visible}
        tables = [sheet for sheet in visible if sizes[sheet][0] > 1]
        if len(tables) > 1:
            raise InputError(
                f"{self._name} has numbers on several sheets: {[s.title for s in tables]}. Choose "
                "one with --sheet."
            )
        return max(visible, key=sizes.__getitem__)


def _package(source: Source) -> Any:
    """The workbook's bytes, in the form that openpyxl reads."""
    archive = zipfile.ZipFile(source.rewound())
    for part in archive.infolist():
        limit = MAX_SHEET if "worksheets/" in part.filename else MAX_OTHER_PART
        if part.file_size > limit:
            raise InputError(
                f"{source.name} has a part that unpacks to {part.file_size >> 20:,} MB, "
                f"over the limit of {limit >> 20:,} MB. Save the table as CSV."
            )
    if not ooxml.is_strict(archive):
        return source.rewound()
    ooxml.write_transitional(archive, copy := source.scratch())
    return copy


def _size(sheet: Any) -> tuple[int, int]:
    """How many of a sheet's first rows have a number, and how many cells in them are filled."""
    rows = [list(map(as_cell, row)) for row in islice(sheet.iter_rows(values_only=True), 100)]
    filled = sum(cell != "" for row in rows for cell in row)
    return sum(any(map(cells.is_numeric, row)) for row in rows), filled

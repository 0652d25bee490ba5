"""Records from an Excel workbook."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import suppress
from itertools import islice
from typing import Any

from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record, as_cell
from socp_margin.errors import InputError
from socp_margin.notes import Phrase
from socp_margin.tables.formats import ooxml
from socp_margin.tables.formats.base import Reader
from socp_margin.tables.messages import message
from socp_margin.tables.source import Source, reporting_damage

# The limits are in unpacked bytes. A sheet is read as a stream, but other parts are held whole.
MAX_SHEET = 2**32
MAX_OTHER_PART = 2**28
_EXCEL_ROWS = 2**20  # The height of a sheet that states none.
_SAMPLED_ROWS = 100  # Enough to tell a sheet of data from one of notes.
_KIND = "an xlsx workbook"
# In a number format, a sign that is quoted, escaped, padding or in brackets scales nothing.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


class Workbook(Reader):
    """One sheet of an xlsx file. A formula counts as the value that was saved with it."""

    unit = "row"

    def __init__(
        self, source: Source, sheet: str | None, skip: int, note: Callable[[str | Phrase], None]
    ) -> None:
        from openpyxl.reader.excel import ExcelReader

        self._name = source.name
        self._skip = skip
        self._share_read = 0.0
        with reporting_damage(source.name, _KIND):
            # openpyxl warns about styles, which are not read.
            with warnings.catch_warnings(action="ignore"):
                excel = ExcelReader(
                    _package(source), read_only=True, data_only=True, keep_links=False
                )
                excel.read()
                parts = {each.name: link.target for each, link in excel.parser.find_sheets()}
            book = excel.wb
            self._heights = {each.title: each.max_row for each in book.worksheets}
            for each in book.worksheets:
                each.reset_dimensions()  # Some programs state too few rows.
            self._sheet = self._choose(book.worksheets, sheet)
            self.percent_columns = _percent_columns(self._sheet, skip)
            awaited = ooxml.awaits_calculation(excel.archive, excel.parser.workbook_part_name)
            for row, cell in ooxml.uncalculated(excel.archive, parts[self._sheet.title], awaited):
                if row > skip:
                    raise InputError(
                        f"{source.name}, sheet {self._sheet.title!r}, cell {cell} has a formula "
                        "that was saved without being calculated. Open the workbook in a "
                        "spreadsheet program, recalculate it, and save it."
                    )
        if len(self._heights) > 1:
            template = "Read the sheet {title!r}. Choose another with {SHEET}."
            note(message(template, title=self._sheet.title))

    @property
    def share_read(self) -> float:
        return self._share_read

    def width(self, titles: list[str], rows: list[list[Cell]]) -> int:
        """The longest row's width, because a sheet's rows end at their last value."""
        return max(len(titles), *map(len, rows))

    def records(self) -> Generator[Record, None, None]:
        """Every row, from the start."""
        height = self._heights[self._sheet.title] or _EXCEL_ROWS
        with reporting_damage(self._name, _KIND):
            rows = enumerate(self._sheet.iter_rows(values_only=True), 1)
            for number, row in islice(rows, self._skip, None):
                self._share_read = min(number / height, 1.0)
                yield number, list(map(as_cell, row))

    def _choose(self, sheets: list[Any], wanted: str | None) -> Any:
        """The sheet with this title or position, or else the one that holds a table."""
        if wanted is not None:
            found = [sheet for sheet in sheets if cells.key(sheet.title) == cells.key(wanted)]
            if not found and wanted.isdecimal():
                found = sheets[int(wanted) - 1 : int(wanted)]
            if not found:
                titles = [sheet.title for sheet in sheets]
                raise InputError(f"{self._name} has no sheet {wanted!r}. Use one of {titles}.")
            return found[0]
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        sizes = {sheet: _size(sheet) for sheet in visible}
        tables = [sheet for sheet in visible if sizes[sheet][0] > 1]
        if len(tables) > 1:
            raise InputError(
                message(
                    "{name} has numbers on several sheets: {titles}. Choose one with {SHEET}.",
                    name=self._name,
                    titles=[sheet.title for sheet in tables],
                )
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
    copy = source.scratch()
    ooxml.write_transitional(archive, copy)
    return copy


def _percent_columns(sheet: Any, skip: int) -> set[int]:
    """The columns in whose first rows most numbers are shown as percentages."""
    votes: Counter[int] = Counter()
    for row in islice(sheet.iter_rows(), skip, skip + _SAMPLED_ROWS):
        for j, cell in enumerate(row):
            if isinstance(cell.value, int | float):
                # A workbook may refer to a style that it lacks, and is readable all the same.
                with suppress(IndexError):
                    votes[j] += 1 if "%" in _LITERAL.sub("", cell.number_format) else -1
    return {j for j, lead in votes.items() if lead > 0}


def _size(sheet: Any) -> tuple[int, int]:
    """How many of a sheet's first rows have a number, and how many cells in them are filled."""
    first_rows = islice(sheet.iter_rows(values_only=True), _SAMPLED_ROWS)
    rows = [list(map(as_cell, row)) for row in first_rows]
    filled = sum(cell != "" for row in rows for cell in row)
    return sum(any(map(cells.is_numeric, row)) for row in rows), filled

"""Tell numbers from categories, and both from the text that no classifier can use."""

import re
from collections.abc import Mapping
from enum import StrEnum

from socp_margin.data import cells
from socp_margin.data.cells import Cell

MAX_GUESSED_LEVELS = 200  # Text with more values is a category only if the user says so.
PROBES = 400  # The distinct cells that are enough to judge a column by.
_FEW_LEVELS = 10  # So few values are a category even if they look like measurements.
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[-. ]*{_MONTH}[-, ]*\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([T ].*)?|\d\d?:\d\d(:.*| ?[ap]m)?",
    re.IGNORECASE,
)
_YEAR = r"(19|20)\d\d"
_MONTH_NAME = (
    r"(jan(uary?)?|feb(ruary?)?|m[aä]r(ch|z)?|apr(il)?|ma[yi]|jun[ei]?|jul[yi]?|aug(ust)?"
    r"|sep(t|tember)?|o[ck]t(ober)?|nov(ember)?|de[cz](ember)?)\.?"
)
# A month, a quarter or a week, such as Jan-2018, 2018-01, Q1 2018 or 2018-W05.
_PERIOD = re.compile(
    rf"{_MONTH_NAME}[-/,' ]*({_YEAR}|\d\d)|({_YEAR}|\d\d)[-/ ]?{_MONTH_NAME}"
    rf"|{_YEAR}([-/m](0?[1-9]|1[0-2])|[- ]?(q[1-4]|w\d\d))"
    rf"|((0?[1-9]|1[0-2])[-/]|q[1-4][-/ ]?){_YEAR}",
    re.IGNORECASE,
)
# Such as <0.5 or 7 mg/dL. What follows a hyphen is part of a code, as in 1000-QXAZ.
_MEASURE = re.compile(r"[^\w\s]{0,2} ?\d[\d.,]* ?(?![-_]\w)[^\d\s]{0,6}")
# #N/A is not among these, because spreadsheets use it for a gap.
_SPREADSHEET_ERROR = re.compile(
    r"#(NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|FIELD|ERROR|WERT|BEZUG|ZAHL)!|#{2,})|Err:\d{3}"
)


class ColumnKind(StrEnum):
    """What a column holds. The values are words for a message."""

    NUMBER = "number"
    CATEGORY = "category"
    EMPTY = "empty"
    DATE = "dates or times"
    ID = "ids or free text"
    ERRORS = "spreadsheet errors"

    @property
    def is_unusable(self) -> bool:
        """Whether the user must leave such a column out, or say how to read it."""
        return self in (ColumnKind.DATE, ColumnKind.ID, ColumnKind.ERRORS)


def is_spreadsheet_error(cell: Cell) -> bool:
    """Whether the cell is what a spreadsheet shows for a formula that failed, such as #DIV/0!."""
    return _SPREADSHEET_ERROR.fullmatch(cells.bare(cell)) is not None


def are_codes(counts: Mapping[Cell, int]) -> bool:
    """Whether numbers and text could be a category: the numbers are whole, and values repeat."""
    numbers = (cells.number(cell, ".") or cells.number(cell, ",") or 0 for cell in counts)
    return _repeat(counts) and not any(number % 1 for number in numbers)


def kind_of(counts: Mapping[Cell, int], probes: int = PROBES) -> ColumnKind:
    """Judge a column by how often each cell occurs in it, looking at about ``probes`` of them.

    A column that is mostly numbers is one of numbers, so that its stray text is an error.
    """
    values = list(counts)
    step = max(len(values) // probes, 1)
    if values and cells.plain_numbers(values[::step], ".") is not None:
        return ColumnKind.NUMBER
    probed = [value for value in values[::step] if not cells.is_gap(value)]
    if not probed:  # The step may have passed over the few cells that are filled.
        probed = [value for value in values if not cells.is_gap(value)][:probes]
    if not probed:
        # A declared "NA" beside another cell is a value, though it looks like a gap.
        has_values = len(values) > 1 and any(isinstance(value, cells.Value) for value in values)
        return ColumnKind.CATEGORY if has_values else ColumnKind.EMPTY
    numbers = [value for value in probed if cells.is_numeric(value)]
    half = sum(counts[value] for value in probed) / 2
    in_numbers = sum(counts[value] for value in numbers)
    if in_numbers >= half:
        return ColumnKind.NUMBER
    if in_numbers + sum(counts[value] for value in probed if is_spreadsheet_error(value)) >= half:
        return ColumnKind.ERRORS
    texts = [cells.bare(value) for value in probed]
    dates = sum(bool(_DATE.fullmatch(text) or _PERIOD.fullmatch(text)) for text in texts)
    if 2 * dates > len(texts):
        return ColumnKind.DATE
    measures = sum(bool(_MEASURE.fullmatch(text)) for text in texts)
    if len(values) > _FEW_LEVELS and 2 * max(measures, len(numbers)) > len(texts):
        return ColumnKind.NUMBER
    return ColumnKind.CATEGORY if _repeat(counts) else ColumnKind.ID


def _repeat(counts: Mapping[Cell, int]) -> bool:
    """Whether the values repeat as a category's do, or the table is too small to show it."""
    filled = [value for value in counts if not cells.is_gap(value)]
    rows = sum(counts[value] for value in filled)
    return len(set(map(cells.bare, filled))) <= min(MAX_GUESSED_LEVELS, max(3, rows / 2))

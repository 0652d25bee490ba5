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
_MEASURE = re.compile(r"[^\w\s]{0,2} ?\d[\d.,]* ?[^\d\s]{0,6}")  # Such as <0.5 or 7 mg/dL.


class ColumnKind(StrEnum):
    """What a column holds. The values are words for a message."""

    NUMBER = "number"
    CATEGORY = "category"
    EMPTY = "empty"
    DATE = "dates or times"
    ID = "ids or free text"

    @property
    def is_unusable(self) -> bool:
        """Whether the user must leave such a column out, or say how to read it."""
        return self in (ColumnKind.DATE, ColumnKind.ID)


def kind_of(counts: Mapping[Cell, int], probes: int = PROBES) -> ColumnKind:
    """Judge a column by how often each cell occurs in it, looking at about ``probes`` of them.

    A column that is mostly numbers is one of numbers, so that its stray text is an error.
    """
    values = list(counts)
    step = max(len(values) // probes, 1)
    probed = [value for value in values[::step] if not cells.is_gap(value)]
    if not probed:  # The step may have passed over the few cells that are filled.
        probed = [value for value in values if not cells.is_gap(value)][:probes]
    if not probed:
        return ColumnKind.EMPTY
    numbers = [value for value in probed if cells.is_numeric(value)]
    if 2 * sum(counts[value] for value in numbers) >= sum(counts[value] for value in probed):
        return ColumnKind.NUMBER
    texts = [cells.bare(value) for value in probed]
    if 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts):
        return ColumnKind.DATE
    measures = sum(bool(_MEASURE.fullmatch(text)) for text in texts)
    if len(values) > _FEW_LEVELS and 2 * max(measures, len(numbers)) > len(texts):
        return ColumnKind.NUMBER
    filled = [value for value in values if not cells.is_gap(value)]
    distinct = len(set(map(cells.bare, filled)))
    rows = sum(counts[value] for value in filled)
    # A category's values repeat, except in a table too small to show it.
    most_levels = min(MAX_GUESSED_LEVELS, max(3, rows / 2))
    return ColumnKind.ID if distinct > most_levels else ColumnKind.CATEGORY

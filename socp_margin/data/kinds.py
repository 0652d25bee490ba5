"""Tell numbers from categories, and both from the text that no classifier can use."""

import re
from collections.abc import Mapping
from enum import StrEnum

from socp_margin.data import cells
from socp_margin.data.cells import Cell

MODEST = 200  # the most values that make a category without being told
_FEW = 10
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[-. ]*{_MONTH}[-, ]*\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([T ].*)?|\d\d?:\d\d(:.*| ?[ap]m)?",
    re.IGNORECASE,
)
_MEASURE = re.compile(r"[^\w\s]{0,2} ?\d[\d.,]* ?[^\d\s]{0,6}")  # such as <0.5, $12 or 7 mg/dL


class Kind(StrEnum):
    """What a column holds. The values are words for a message."""

    NUMBER = "number"
    CATEGORY = "category"
    EMPTY = "empty"
    DATE = "dates or times"
    ID = "ids or free text"


def kind_of(counts: Mapping[Cell, int], probes: int = 400) -> Kind:
    """Judge a column by how often each cell occurs in it, looking at about ``probes`` of them.

    A column that is mostly numbers is one of numbers, so that its stray text is an error.
    """
    values = list(counts)
    probed = [v for v in values[:: len(values) // probes or 1] if not cells.is_gap(v)]
    if not (probed := probed or [v for v in values if not cells.is_gap(v)][:probes]):
        return Kind.EMPTY
    numbers = [v for v in probed if cells.is_numeric(v)]
    if 2 * sum(map(counts.__getitem__, numbers)) >= sum(map(counts.__getitem__, probed)):
        return Kind.NUMBER
    texts = [cells.bare(v) for v in probed]
    if 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts):
        return Kind.DATE
    measures = sum(bool(_MEASURE.fullmatch(text)) for text in texts)
    if len(values) > _FEW and 2 * max(measures, len(numbers)) > len(texts):
        return Kind.NUMBER
    present = {cells.bare(v): None for v in values if not cells.is_gap(v)}
    rows = sum(count for v, count in counts.items() if not cells.is_gap(v))
    return Kind.ID if len(present) > min(MODEST, max(3, rows / 2)) else Kind.CATEGORY

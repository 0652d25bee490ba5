"""The page of a report that is not yet built as a ``Document``."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from socp_margin._util.text import Cells
from socp_margin.notes import Note
from socp_margin.report import document
from socp_margin.report.document import Appendix, Document, Gallery, Picture, Remarks
from socp_margin.report.drawing import drawn, picture
from socp_margin.report.render import to_html

__all__ = ["Picture", "Table", "drawn", "picture", "render"]


class Table(NamedTuple):
    """Rows of text under a title. The first row is the header."""

    title: str
    rows: Cells
    notes: list[str]


def render(
    title: str,
    verdict: str,
    good: bool,
    remarks: Sequence[str],
    tables: Sequence[Table],
    pictures: Sequence[Picture],
    versions: Mapping[str, str],
    command: str,
    *,
    opening: Sequence[Table] = (),
    leading: Sequence[Picture] = (),
    folded: Sequence[Table] = (),
    flagged: Sequence[str] = (),
    hardware: str = "",
) -> str:
    """The page."""
    return to_html(
        Document(
            title=title,
            verdict=verdict,
            is_good=good,
            sections=[
                Remarks([Note(remark) for remark in remarks]),
                *(document.Table(*table) for table in opening),
                Gallery(leading),
                *(document.Table(*table) for table in tables),
                Appendix("Every figure", [document.Table(*table) for table in folded]),
                Gallery(pictures, "More pictures"),
            ],
            versions=versions,
            hardware=hardware,
            command=command,
            flagged=flagged,
        )
    )

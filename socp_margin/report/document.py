"""What every report is made of. ``render`` turns a document into text, Markdown or HTML."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from socp_margin._util.text import Cells
from socp_margin.notes import Note, Text


@dataclass(frozen=True)
class TableSection:
    """Rows of text, the first of which is the header, with notes beneath. The title may be ""."""

    title: str
    rows: Cells
    notes: Sequence[Text] = ()


@dataclass(frozen=True)
class Remarks:
    """Notes that stand between the tables. A page makes the warnings among them stand out."""

    notes: Sequence[Note]


@dataclass(frozen=True)
class Picture:
    """An image as a data URI."""

    caption: str
    uri: str


@dataclass(frozen=True)
class Gallery:
    """Pictures side by side. Only a page shows them."""

    pictures: Sequence[Picture]
    title: str = ""


@dataclass(frozen=True)
class Appendix:
    """Tables that open on a click. Only a page shows them."""

    title: str
    tables: Sequence[TableSection]


Section = TableSection | Remarks | Gallery | Appendix


@dataclass(frozen=True, kw_only=True)
class Document:
    """A verdict, the sections that support it, and what is needed to repeat the work.

    Only a page shows the ``title`` and the ``command``, and highlights the cells whose text is in
    ``flagged``. In the verdict or a remark, a line that is indented by two spaces is a command.
    A ``caveat`` ends a page's verdict, which then does not look like plain good news.
    """

    title: str
    verdict: Text
    is_good: bool
    sections: Sequence[Section]
    versions: Mapping[str, str] = field(default_factory=dict)
    hardware: str = ""
    command: str = ""
    flagged: Collection[str] = ()
    caveat: str = ""

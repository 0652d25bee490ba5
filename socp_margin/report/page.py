"""One self-contained HTML page: a verdict, tables, pictures, versions and a command."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

from socp_margin._util.text import Cells


class Table(NamedTuple):
    """Rows of text under a title. The first row is the header."""

    title: str
    rows: Cells
    notes: list[str]


class Picture(NamedTuple):
    """An image as a data URI."""

    caption: str
    uri: str


def drawn(kind: str, draw: Callable[..., object], *arguments: Any) -> bytes:
    """The file of this kind, such as "png", for one of the functions in ``plots``."""
    import matplotlib
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    # In SVG, text is left to the viewer, which has fonts for every script.
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "socp-margin", "text.usetex": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5.6, 4.2), layout="constrained")
        draw(*arguments, ax=figure.subplots())
        figure.savefig(
            stream, format=kind, dpi=170, metadata={"Date": None} if kind == "svg" else None
        )
    return stream.getvalue()


def picture(caption: str, draw: Callable[..., object], *arguments: Any) -> Picture:
    """A plot, ready for a page."""
    content = base64.b64encode(drawn("svg", draw, *arguments)).decode()
    return Picture(caption, f"data:image/svg+xml;base64,{content}")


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
    """The page. Every piece of text is escaped.

    The ``opening`` tables and ``leading`` pictures come before the others, and ``folded`` tables
    open on a click. Cells that read as one of ``flagged`` stand out.

    In the verdict or a remark, what follows a line break and two spaces is a command to paste.
    """
    import jinja2

    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(source).render(
        title=title,
        verdict=verdict,
        good=good,
        remarks=remarks,
        tables=tables,
        opening=opening,
        leading=leading,
        folded=folded,
        flagged=flagged,
        hardware=hardware,
        pictures=pictures,
        versions=versions,
        command=command,
    )

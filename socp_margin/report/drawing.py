"""Turn a plot into a file, or into a picture for a page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from socp_margin.report.document import Picture

# At this size, two pictures side by side on a page have text as large as the page's notes.
_INCHES = (5.6, 4.2)
_DOTS_PER_INCH = 170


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
        figure = Figure(figsize=_INCHES, layout="constrained")
        draw(*arguments, ax=figure.subplots())
        # Without a date, the same plot always gives the same file.
        metadata = {"Date": None} if kind == "svg" else None
        figure.savefig(stream, format=kind, dpi=_DOTS_PER_INCH, metadata=metadata)
    return stream.getvalue()


def picture(caption: str, draw: Callable[..., object], *arguments: Any) -> Picture:
    """A plot, ready for a page."""
    content = base64.b64encode(drawn("svg", draw, *arguments)).decode()
    return Picture(caption, f"data:image/svg+xml;base64,{content}")

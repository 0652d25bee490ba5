"""Write lists, counts and tables as text for a terminal, Markdown, a notebook or a spreadsheet."""

import html
import re
from collections.abc import Sequence
from typing import TypeAlias

Cells: TypeAlias = Sequence[Sequence[str]]

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?%?")
# A message names so many items of a long list, which is enough to recognise it by.
_LISTED = 5
# A sentence that blames constraints names more of them, as each may be the one to change.
_ENUMERATED = 8


def as_text(rows: Cells) -> str:
    """Columns padded with spaces."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*|<>\[\]$&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def as_markdown(rows: Cells) -> str:
    """A pipe table whose first row is the header."""
    header, *body = ([markdown_text(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def as_html(rows: Cells, caption: str, *, header: bool = True) -> str:
    """An HTML table under a caption, in which a notebook typesets no mathematics."""
    table = ""
    for index, row in enumerate(rows):
        tag = "th" if header and index == 0 else "td"
        cells = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        table += f"<tr>{cells}</tr>"
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
        f"<p><strong>{html.escape(caption)}</strong></p><table>{table}</table></div>"
    )


def spreadsheet_text(cell: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula. Numbers are left alone."""
    bare = cell.strip()
    if bare.startswith(("=", "+", "-", "@")) and len(bare) > 1 and not _NUMBER.fullmatch(bare):
        return "'" + cell
    return cell


def some_of(items: Sequence[str], between: str = ", ", most: int = _LISTED) -> str:
    """The first few items, and a count of the rest."""
    rest = len(items) - most
    if rest < 2:  # "and 1 more" would take the room of the item itself.
        return between.join(items)
    # Semicolons part whole clauses, and the count must not read as the end of the last one.
    before_count = between if between == "; " else " "
    return f"{between.join(items[:most])}{before_count}and {rest:,} more"


def first_few(items: Sequence[str], most: int = 12) -> str:
    """The items with commas between them, and an ellipsis in place of any past the ``most``."""
    listed = ", ".join(items[:most])
    return f"{listed}, …" if len(items) > most else listed


def enumerated(items: Sequence[str], more: str = "more") -> str:
    """The items as "a, b and c". A long list ends with a count, and then the words ``more``."""
    if len(items) > _ENUMERATED + 1:
        items = [*items[:_ENUMERATED], f"{len(items) - _ENUMERATED:,} {more}"]
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """The noun in the form that suits a count. ``nouns`` is its plural, if that is irregular."""
    if count == 1:
        return noun
    return nouns or f"{noun}s"


def count_of(count: int, noun: str, nouns: str | None = None) -> str:
    """A count with its noun: "1 row" or "2,500 rows"."""
    return f"{count:,} {plural(count, noun, nouns)}"

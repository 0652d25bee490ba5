"""A document as text, as Markdown, in a notebook, and as one self-contained page."""

import html
from collections.abc import Iterator
from functools import partial
from importlib import resources

from socp_margin._util.text import as_html, as_markdown, as_text, markdown_text
from socp_margin.notes import ARGUMENTS, Wording, worded
from socp_margin.report.document import Appendix, Document, Gallery, Remarks, TableSection


def to_text(document: Document, wording: Wording = ARGUMENTS) -> str:
    """Plain text for a terminal."""
    paragraphs = [[worded(document.verdict, wording)]]
    for table, lines in _written_sections(document, wording):
        if table is None:
            paragraphs.append(lines)
        else:
            paragraphs.append([table.title, as_text(table.rows), *lines])
    texts = ["\n".join(filter(None, paragraph)) for paragraph in paragraphs]
    return "\n\n".join(filter(None, texts))


def to_markdown(document: Document, wording: Wording = ARGUMENTS) -> str:
    """Markdown, in which a user's text stays text."""
    parts = [f"**{markdown_text(worded(document.verdict, wording))}**"]
    for table, lines in _written_sections(document, wording):
        if table is not None:
            if table.title:
                parts.append(f"## {markdown_text(table.title)}")
            parts.append(as_markdown(table.rows))
        parts += map(markdown_text, lines)
    return "\n\n".join(parts)


def to_notebook(document: Document, wording: Wording = ARGUMENTS) -> str:
    """A piece of HTML, in which a notebook typesets no mathematics."""
    parts = [f"<p><strong>{html.escape(worded(document.verdict, wording))}</strong></p>"]
    for table, lines in _written_sections(document, wording):
        if table is not None:
            parts.append(as_html(table.rows, table.title))
        parts.append(f"<p>{'<br>'.join(map(html.escape, lines))}</p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def to_html(document: Document, wording: Wording = ARGUMENTS) -> str:
    """One page that needs no other file. Every piece of text is escaped."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["worded"] = partial(worded, wording=wording)
    environment.tests["instance"] = isinstance
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(source).render(
        document=document,
        wording=wording,
        versions=_versions(document),
        TableSection=TableSection,
        Remarks=Remarks,
        Gallery=Gallery,
        Appendix=Appendix,
    )


def _written_sections(
    document: Document, wording: Wording
) -> Iterator[tuple[TableSection | None, list[str]]]:
    """The parts that can be shown without a page: each is a table or None, and lines of text."""
    for section in document.sections:
        if isinstance(section, TableSection):
            yield section, [worded(note, wording) for note in section.notes]
        elif isinstance(section, Remarks):
            yield None, [note.words(wording) for note in section.notes]
    if conditions := [line for line in (document.hardware, _versions(document)) if line]:
        yield None, conditions


def _versions(document: Document) -> str:
    return ", ".join(f"{name} {version}" for name, version in document.versions.items())

"""A comparison as text, Markdown, a page, JSON and CSV."""

import csv
import io
import json
from dataclasses import asdict, astuple, fields

from socp_margin._util.text import as_markdown, as_text, markdown_text, spreadsheet_text
from socp_margin.comparison.verdict import Results, Row, by_problem

_COLUMNS = {
    "backend": ("backend", ""),
    "status": ("status", ""),
    "t": ("t", ".10g"),
    "w_difference": ("w diff", ".0e"),
    "b_difference": ("b diff", ".0e"),
    "violation": ("violation", ".0e"),
    "gap": ("gap", ".0e"),
    "iterations": ("iterations", ""),
    "seconds": ("seconds", ".4f"),
}
_KEY = (
    "The objective t is ‖w‖. Differences are relative, from the answer with the smallest gap. The "
    "gap bounds the relative error of t, by a check that does not trust the solver. The violation "
    "is how far a constraint is missed."
)


def cells(rows: list[Row]) -> list[list[str]]:
    """A header, then each row's figures as text."""
    return [[title for title, _ in _COLUMNS.values()]] + [
        [_cell(getattr(row, name), style) for name, (_, style) in _COLUMNS.items()] for row in rows
    ]


def version_line(results: Results) -> str:
    """The software versions on one line."""
    return ", ".join(f"{name} {version}" for name, version in results.versions.items())


def to_text(results: Results) -> str:
    """The verdict, then a table for each problem."""
    parts = [results.verdict]
    for name, rows in by_problem(results.rows).items():
        parts.append("\n".join([name, as_text(cells(rows)), *(r.note for r in rows if r.note)]))
    return "\n\n".join([*parts, version_line(results)])


def to_markdown(results: Results) -> str:
    """The same, in Markdown."""
    parts = [f"**{markdown_text(results.verdict)}**"]
    for name, rows in by_problem(results.rows).items():
        parts += [f"## {markdown_text(name)}", as_markdown(cells(rows))]
        parts += [markdown_text(row.note) for row in rows if row.note]
    return "\n\n".join([*parts, version_line(results)])


def to_html(results: Results, command: str) -> str:
    """The same as one self-contained page, with a picture of time against accuracy."""
    from socp_margin import plots
    from socp_margin.report import page

    tables = [
        page.Table(name, cells(rows), [row.note for row in rows if row.note])
        for name, rows in by_problem(results.rows).items()
    ]
    tables[-1].notes.append(_KEY)
    caption = "Time against accuracy. Lower left is better; each mark is one problem."
    timed = any(row.gap is not None for row in results.rows)
    pictures = [page.picture(caption, plots.backends, results)] if timed else []
    title, software = "Backend comparison", results.versions
    return page.render(
        title, results.verdict, results.agree, [], tables, pictures, software, command
    )


def to_json(results: Results) -> str:
    """One object with the verdict, the rows and the versions."""
    content = {
        "agree": results.agree,
        "verdict": results.verdict,
        "rows": [asdict(row) for row in results.rows],
        "versions": dict(results.versions),
    }
    return json.dumps(content, indent=2, allow_nan=False)


def to_csv(results: Results) -> str:
    """The rows at full precision, each with the verdict and the versions."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([*(field.name for field in fields(Row)), "agree", "versions"])
    shared = [results.agree, version_line(results)]
    for row in results.rows:
        values = [*astuple(row), *shared]
        writer.writerow([spreadsheet_text(v) if isinstance(v, str) else v for v in values])
    return stream.getvalue().removesuffix("\n")


def _cell(value: object, style: str) -> str:
    if value is None:
        return "-"
    return "0" if value == 0 else format(value, style)

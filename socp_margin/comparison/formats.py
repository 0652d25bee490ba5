"""A comparison as text, Markdown, a page, JSON and CSV, and in a notebook."""

import csv
import html
import io
import json
from dataclasses import asdict

from socp_margin._util.text import as_html, as_markdown, as_text, markdown_text, spreadsheet_text
from socp_margin.comparison import tables
from socp_margin.comparison.setup import Setup
from socp_margin.comparison.summary import SHIFT, summarise, time_ratio
from socp_margin.comparison.verdict import Results, by_problem
from socp_margin.report import page

_PROFILE = (
    "Performance profile: the share of the problems that each backend verified within a factor of "
    "the fastest. Higher is better."
)
_ACCURACY = "Time against accuracy. Lower left is better; each mark is one problem."


def to_text(results: Results, setup: Setup) -> str:
    """The verdict and the summary, then the problems."""
    parts = ("\n".join([t.title, as_text(t.rows), *t.notes]) for t in _tables(results, setup))
    return "\n\n".join([results.verdict, *parts, f"{setup.hardware}\n{_versions(results)}"])


def to_markdown(results: Results, setup: Setup) -> str:
    """The same, in Markdown."""
    parts = [f"**{markdown_text(results.verdict)}**"]
    for title, rows, notes in _tables(results, setup):
        parts += [f"## {markdown_text(title)}", as_markdown(rows), *map(markdown_text, notes)]
    return "\n\n".join([*parts, markdown_text(setup.hardware), _versions(results)])


def to_notebook(results: Results, setup: Setup) -> str:
    """The same, as a piece of HTML."""
    parts = [f"<p><strong>{html.escape(results.verdict)}</strong></p>"]
    for title, rows, notes in _tables(results, setup):
        parts += [as_html(rows, title), f"<p>{'<br>'.join(map(html.escape, notes))}</p>"]
    parts.append(f"<p>{html.escape(setup.hardware)}<br>{html.escape(_versions(results))}</p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def to_html(results: Results, setup: Setup) -> str:
    """One self-contained page, with pictures and every figure."""
    from socp_margin import plots

    details = tables.details(results.rows)
    details[-1].notes.append(tables.KEY)
    many = len(details) > tables.FEW
    pictures = [page.picture(_PROFILE, plots.profile, results)]
    if any(row.gap is not None for row in results.rows):
        pictures.append(page.picture(_ACCURACY, plots.backends, results))
    return page.render(
        "Backend comparison",
        results.verdict,
        results.agree,
        [],
        [tables.overview(results.rows)] if many else details,
        [],
        results.versions,
        setup.command,
        opening=[tables.summary_table(results.rows, setup)],
        leading=pictures,
        folded=details if many else [],
        flagged=("failed", "inaccurate", "conflicting"),
        hardware=setup.hardware,
    )


def to_json(results: Results, setup: Setup) -> str:
    """One object with the verdict, the summary, the rows and the conditions of the run."""
    content = {
        "agree": results.agree,
        "verdict": results.verdict,
        "summary": [asdict(each) for each in summarise(results.rows, setup.time_limit).values()],
        "rows": [asdict(row) for row in results.rows],
        "versions": dict(results.versions),
        "shift": SHIFT,
        **asdict(setup),
    }
    return json.dumps(content, indent=2, allow_nan=False, default=float)


def to_csv(results: Results, setup: Setup) -> str:
    """The rows at full precision, each with its backend's summary and the conditions of the run."""
    stream, summary = io.StringIO(), summarise(results.rows, setup.time_limit)
    writer = csv.writer(stream, lineterminator="\n")
    shared = {"agree": results.agree, "versions": _versions(results)}
    rivals = by_problem(results.rows)
    for index, row in enumerate(results.rows):
        own, standing = list(asdict(row).items()), summary[row.backend]
        cut = [key for key, _ in own].index("note") + 1  # readers may count on these positions
        record = dict(own[:cut]) | shared | dict(own[cut:])
        record["ratio"] = time_ratio(row, rivals[row.problem])
        for key in ("verified", "refused", "seconds", "solver_seconds"):
            record[f"summary_{key}"] = getattr(standing, key)
        record["settings"] = setup.settings.get(row.backend, "")
        record |= {"repeats": setup.repeats, "hardware": setup.hardware}
        if not index:
            writer.writerow(record)
        writer.writerow([spreadsheet_text(v) if isinstance(v, str) else v for v in record.values()])
    return stream.getvalue().removesuffix("\n")


def _tables(results: Results, setup: Setup) -> list[page.Table]:
    rows = results.rows
    many = len(by_problem(rows)) > tables.FEW
    problems = [tables.overview(rows)] if many else tables.details(rows)
    return [tables.summary_table(rows, setup), *problems]


def _versions(results: Results) -> str:
    return ", ".join(f"{name} {version}" for name, version in results.versions.items())

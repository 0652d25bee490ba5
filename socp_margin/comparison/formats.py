"""A comparison as text, Markdown, a page, JSON and CSV, and in a notebook."""

import csv
import io
import json
from dataclasses import asdict, replace
from typing import Any

from socp_margin._util.text import spreadsheet_text
from socp_margin.comparison.setup import Setup
from socp_margin.comparison.summary import SHIFT, Standing, summarise, time_ratio
from socp_margin.comparison.tables import KEY, details, is_long, overview, summary_table
from socp_margin.comparison.verdict import Results, Row, by_problem, is_claimed
from socp_margin.report import render
from socp_margin.report.document import Appendix, Document, Gallery, Section
from socp_margin.report.drawing import picture

_PROFILE = (
    "Performance profile: the share of the problems that each backend verified within a factor of "
    "the fastest. Higher is better."
)
_ACCURACY = "Time against accuracy. Lower left is better; each mark is one problem."


def to_text(results: Results, setup: Setup) -> str:
    """The verdict and the summary, then the problems."""
    return render.to_text(_short_document(results, setup))


def to_markdown(results: Results, setup: Setup) -> str:
    """What ``to_text`` gives, in Markdown."""
    return render.to_markdown(_short_document(results, setup))


def to_notebook(results: Results, setup: Setup) -> str:
    """What ``to_text`` gives, as a piece of HTML."""
    return render.to_notebook(_short_document(results, setup))


def to_html(results: Results, setup: Setup) -> str:
    """One self-contained page, with pictures and every figure."""
    rows = results.rows
    figures = details(rows)
    figures[-1] = replace(figures[-1], notes=[*figures[-1].notes, KEY])
    sections: list[Section] = [summary_table(rows, setup), _gallery(results)]
    if is_long(rows):
        sections += [overview(rows), Appendix("Every figure", figures)]
    else:
        sections += figures
    return render.to_html(_document(results, setup, sections))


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
    summary = summarise(results.rows, setup.time_limit)
    rivals = by_problem(results.rows)
    outcome = {
        "agree": results.agree,
        "versions": ", ".join(f"{name} {version}" for name, version in results.versions.items()),
    }
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    for index, row in enumerate(results.rows):
        record = _with_outcome(row, outcome)
        record["ratio"] = time_ratio(row, rivals[row.problem])
        record |= _summary_columns(summary[row.backend])
        record["settings"] = setup.settings.get(row.backend, "")
        record["repeats"] = setup.repeats
        record["hardware"] = setup.hardware
        record["summary_declined"] = summary[row.backend].declined
        # Later columns go last, so that the earlier ones keep their places.
        record |= {name: record.pop(name) for name in ("integer", "bound")}
        record["summary_claimed"] = summary[row.backend].claimed
        if index == 0:
            writer.writerow(record.keys())
        writer.writerow(
            spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in record.values()
        )
    return stream.getvalue().removesuffix("\n")


def _with_outcome(row: Row, outcome: dict[str, Any]) -> dict[str, Any]:
    """The row's fields, with the outcome after the note, where the first release put it."""
    record = {}
    for name, value in asdict(row).items():
        record[name] = value
        if name == "note":
            record |= outcome
    return record


def _summary_columns(standing: Standing) -> dict[str, Any]:
    return {
        "summary_verified": standing.verified,
        "summary_refused": standing.refused,
        "summary_seconds": standing.seconds,
        "summary_solver_seconds": standing.solver_seconds,
    }


def _short_document(results: Results, setup: Setup) -> Document:
    """The document without pictures, which take long to draw and which only a page shows."""
    rows = results.rows
    problems = [overview(rows)] if is_long(rows) else details(rows)
    return _document(results, setup, [summary_table(rows, setup), *problems])


def _document(results: Results, setup: Setup, sections: list[Section]) -> Document:
    return Document(
        title="Backend comparison",
        verdict=results.verdict,
        is_good=results.agree,
        sections=sections,
        versions=results.versions,
        hardware=setup.hardware,
        command=setup.command,
        flagged=("failed", "inaccurate", "conflicting"),
    )


def _gallery(results: Results) -> Gallery:
    from socp_margin import plots

    caption = _PROFILE
    if any(map(is_claimed, results.rows)):
        caption += " An integer solver's claim counts as an answer."
    pictures = [picture(caption, plots.profile, results)]
    if any(row.gap is not None for row in results.rows):
        pictures.append(picture(_ACCURACY, plots.backends, results))
    return Gallery(pictures)

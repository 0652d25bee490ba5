"""The ``evaluate`` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from socp_margin._util.files import write_text
from socp_margin.cli import options
from socp_margin.cli.console import Notes, progress, say
from socp_margin.cli.opening import open_table
from socp_margin.cli.options import TableFlags, option
from socp_margin.errors import InputError
from socp_margin.estimators.wrapped import last_step, layout_of
from socp_margin.tables.formats.libsvm import Libsvm
from socp_margin.tables.source import Source
from socp_margin.tables.table import Table


def evaluate(
    context: typer.Context,
    model: Annotated[Path, options.argument("MODEL", "A model from 'fit -o' or sm.save.")],
    data: options.TableFile,
    *,
    label: Annotated[
        str | None,
        option("The column of true classes. The default is the one of training.", metavar="COLUMN"),
    ] = None,
    subgroup: Annotated[
        str | None, option("Also give the rates for each value of this column.", metavar="COLUMN")
    ] = None,
    report: Annotated[
        Path | None, option("Write a report, such as report.html.", metavar="FILE")
    ] = None,
    as_json: Annotated[bool, option("Print the result as one JSON object.", "--json")] = False,
    table_flags: TableFlags,
) -> None:
    """Check a model on labelled rows that it has not seen.

    Gives the misses and false alarms with exact 95% intervals. Exits with 3 if the rows show that
    a rate which the model states is exceeded.
    """
    from socp_margin.report import evaluation as render
    from socp_margin.saving import load
    from socp_margin.workflows.evaluate import evaluate_table

    options.check_output(report, [model, data], [".html", ".htm"])
    fitted = load(model)
    layout = layout_of(last_step(fitted, innermost=True))
    trained = layout.label if layout else None
    named = [name for name in (label or trained, subgroup) if name and not name.isdecimal()]
    with ExitStack() as stack:
        names = [*getattr(fitted, "feature_names_in_", ()), *named]
        table = open_table(Source(data, stack), table_flags, names, notes := Notes())
        column = _label(table, label, trained)
        parts = None if subgroup is None else table.find(subgroup, "--subgroup")
        if parts == column:
            raise InputError("--subgroup names the label column. Name another, such as a site.")
        with progress("Scoring") as advance:
            ignore, drop = table_flags.ignore or [], table_flags.drop_missing
            found = evaluate_table(fitted, table, column, parts, ignore, drop, advance)
    if report is not None:
        write_text(report, render.to_html(found, table.name, notes, options.typed(context)))
        say(f"Wrote {report}", aside=True)
    say(render.to_json(found) if as_json else render.to_text(found))
    if found.result.broken:
        raise typer.Exit(3)


def _label(table: Table, given: str | None, trained: str | None) -> int:
    """The label column: the user's, or else the one that the model was trained on."""
    if given is not None:
        return table.find(given, "--label")
    if isinstance(table.reader, Libsvm):
        return 0
    if trained is None or (column := table.named(trained)) is None:
        lacks = f"{table.name} lacks {trained!r}, the label in training. " if trained else ""
        raise InputError(f"{lacks}Name the column of true classes with --label.")
    return column

"""The ``evaluate`` command."""

from contextlib import ExitStack
from typing import Annotated

import typer

from socp_margin._util.files import write_text
from socp_margin.cli import options
from socp_margin.cli.console import progress, say
from socp_margin.cli.invocation import Invocation
from socp_margin.cli.opening import column_names, open_table
from socp_margin.cli.options import TableFlags, option
from socp_margin.report import render
from socp_margin.tables.source import Source


def evaluate(
    context: typer.Context,
    model: options.ModelFile,
    data: options.TableFile,
    *,
    label: Annotated[
        str | None,
        option(
            "The column of true classes. The default is the one that fit used.", metavar="COLUMN"
        ),
    ] = None,
    subgroup: Annotated[
        str | None,
        option(
            "Also give the rates for each value of this column. The default is the one that "
            "fit used, if any.",
            metavar="COLUMN",
        ),
    ] = None,
    report: options.ReportFile = None,
    as_json: options.AsJson = False,
    table_flags: TableFlags,
) -> None:
    """Check a model on labelled rows that it has not seen.

    Gives the misses and false alarms with exact 95% intervals. Exits with 3 if the rows show that
    a rate which the model states is exceeded.
    """
    from socp_margin.report import evaluation
    from socp_margin.saving import load
    from socp_margin.workflows.evaluate import evaluate_table, training_label

    run = Invocation.of(context)
    options.check_output(report, [model, data], options.PAGE_SUFFIXES)
    fitted = load(model)
    features = getattr(fitted, "feature_names_in_", ())
    expected = [*features, *column_names(label or training_label(fitted), subgroup)]
    with ExitStack() as stack:
        table = open_table(Source(data, stack), table_flags, expected, run.notify)
        with progress("Scoring") as advance:
            found = evaluate_table(
                fitted,
                table,
                label=label,
                subgroup=subgroup,
                ignore=table_flags.ignore or [],
                drop_missing=table_flags.drop_missing,
                advance=advance,
            )
    if report is not None:
        document = evaluation.full(found, table.name, run.notes, run.command_line)
        write_text(report, render.to_html(document, run.wording))
        say(f"Wrote {report}", aside=True)
    if as_json:
        say(evaluation.to_json(found, run.wording))
    else:
        say(render.to_text(evaluation.brief(found), run.wording))
    if found.result.broken:
        raise typer.Exit(3)

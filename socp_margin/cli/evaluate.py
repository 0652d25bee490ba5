"""The ``evaluate`` command."""

from contextlib import ExitStack
from typing import Annotated

import typer

from socp_margin._util.files import write_text
from socp_margin._util.wrappers import innermost
from socp_margin.cli import options
from socp_margin.cli.console import progress, say
from socp_margin.cli.invocation import Invocation
from socp_margin.cli.opening import column_names, open_table
from socp_margin.cli.options import TableFlags, option
from socp_margin.errors import InputError
from socp_margin.estimators.fitted import layout_of
from socp_margin.report import render
from socp_margin.tables.source import Source
from socp_margin.tables.table import Table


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
    from socp_margin.workflows.evaluate import evaluate_table

    run = Invocation.of(context)
    options.check_output(report, [model, data], options.PAGE_SUFFIXES)
    fitted = load(model)
    layout = layout_of(innermost(fitted))
    training_label = layout.label if layout else None
    features = getattr(fitted, "feature_names_in_", ())
    expected = [*features, *column_names(label or training_label, subgroup)]
    with ExitStack() as stack:
        table = open_table(Source(data, stack), table_flags, expected, run.notify)
        label_column = _label_column(table, label, training_label)
        subgroup_column = None if subgroup is None else table.find(subgroup, "subgroups")
        if subgroup_column == label_column:
            raise InputError("--subgroup names the label column. Name another, such as a site.")
        with progress("Scoring") as advance:
            found = evaluate_table(
                fitted,
                table,
                label=label_column,
                subgroup=subgroup_column,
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


def _label_column(table: Table, given: str | None, training_label: str | None) -> int:
    """The label column: the user's, or else the one that the model was trained on."""
    if given is not None:
        return table.find(given, "label")
    if table.default_label is not None:
        return table.default_label
    remedy = "Name the column of true classes with --label."
    if not training_label:
        raise InputError(remedy)
    column = table.named(training_label)
    if column is None:
        raise InputError(f"{table.name} lacks {training_label!r}, the label in training. {remedy}")
    return column

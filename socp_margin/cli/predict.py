"""The ``predict`` command."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from socp_margin._util.files import replacing
from socp_margin.cli import options
from socp_margin.cli.console import progress, say
from socp_margin.cli.invocation import Invocation
from socp_margin.cli.opening import open_table
from socp_margin.cli.options import TableFlags
from socp_margin.errors import InputError
from socp_margin.tables.source import Source

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".gz", ".json", ".html", ".tsv")


def predict(
    context: typer.Context,
    model: options.ModelFile,
    data: options.TableFile,
    *,
    output: Annotated[Path | None, options.output("Write CSV here, and not to the screen.")] = None,
    explain: Annotated[
        int | None,
        options.option(
            "Add each row's N strongest reasons: the columns that move its score most.",
            metavar="N",
            min=1,
        ),
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Add a score and a prediction to each row of a table.

    Columns are matched by name in any order, and the others are kept. A score above 0 means the
    positive class. A model from fit --refer predicts "refer" for a score in its grey zone, which
    starts at 0.
    """
    from socp_margin.saving import load
    from socp_margin.workflows.score import TableScorer

    options.check_output(output, [model, data])
    if output is not None and output.suffix.lower() in _NOT_CSV:
        raise InputError(f"predict writes CSV, so {output} would be misnamed. End it in .csv.")
    fitted = load(model)
    with ExitStack() as stack:
        names = list(getattr(fitted, "feature_names_in_", ()))
        table = open_table(Source(data, stack), table_flags, names, Invocation.of(context).notify)
        stream = sys.stdout.buffer if output is None else stack.enter_context(replacing(output))
        # A progress bar would be drawn among rows that go to the same terminal.
        rows_on_screen = output is None and sys.stdout.isatty()
        with progress("Scoring", bar=not rows_on_screen) as advance:
            scorer = TableScorer(fitted, table, table_flags.ignore or [], table_flags.drop_missing)
            counts = scorer.write(stream, advance, reasons=explain or 0)
    if output is not None:
        tally = ", ".join(f"{count:,} predicted {label!r}" for label, count in counts.items())
        say(f"Wrote {sum(counts.values()):,} rows to {output}: {tally}.", aside=True)

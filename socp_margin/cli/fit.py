"""The ``fit`` command."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import socp_margin
from socp_margin._util.files import write_text
from socp_margin.cli import options, tuning
from socp_margin.cli.console import Notes, progress, say
from socp_margin.cli.opening import table_fit
from socp_margin.cli.options import ModelFlags, TableFlags, option
from socp_margin.cli.wording import FLAGS
from socp_margin.conic.registry import load_backend
from socp_margin.errors import InputError
from socp_margin.notes import Note
from socp_margin.report.wording import with_flags
from socp_margin.tables.source import Source


class _FitNotes(Notes):
    """Notes in which the library's warnings name flags, and not arguments."""

    def __call__(self, note: Note | str) -> None:
        text = note if isinstance(note, str) else note.words(FLAGS)
        super().__call__(with_flags(text) if text.startswith("Warning: ") else text)


def fit(
    context: typer.Context,
    data: options.TableFile,
    flags: ModelFlags,
    *,
    tune: Annotated[
        bool,
        option(
            "Choose the scaling, kernel and threshold by cross-validation, so that the rates hold "
            "on new rows, approximately.",
            "--tune",
        ),
    ] = False,
    confidence: Annotated[
        float | None,
        option(
            "Certify that the rates hold on new rows, with this confidence, such as 95%.",
            metavar="RATE",
            parser=options.rate,
        ),
    ] = None,
    folds: Annotated[
        int,
        option("Folds of cross-validation, or 0 for none. The default is 5.", metavar="N", min=0),
    ] = 5,
    group: Annotated[
        str | None,
        option("The column of subjects, whose rows stay on one side of a split.", metavar="COLUMN"),
    ] = None,
    subgroup: Annotated[
        str | None,
        option(
            "Make the rates hold for each value of this column, such as each site. It is not a "
            "feature.",
            metavar="COLUMN",
        ),
    ] = None,
    backend: Annotated[
        str,
        option("The solver. The default is auto, which is native where it can.", metavar="NAME"),
    ] = "auto",
    output: Annotated[Path | None, options.output("Save the model, such as model.json.")] = None,
    report: Annotated[
        Path | None, option("Write a report, such as report.html.", metavar="FILE")
    ] = None,
    as_json: Annotated[bool, option("Print the result as one JSON object.", "--json")] = False,
    table_flags: TableFlags,
) -> None:
    """Fit the widest-margin classifier that meets two error rates.

    The rates hold in the worst case for the rows' moments, and one that is left out is set a little
    inside what is feasible. With --tune they hold on new rows approximately, and with --confidence
    exactly. For example:

    \b
      socp-margin fit patients.csv --label diagnosis --positive sick \\
          --max-fnr 5% --tune -o model.json --report report.html
    """
    options.check_output(output, [data])
    options.check_output(report, [data, output], [".html", ".htm"])
    if (backend := backend.strip()).lower() != "auto":
        load_backend(backend)
    if confidence is not None and flags.max_fnr is None and flags.max_fpr is None:
        raise InputError("--confidence has nothing to certify. Give --max-fnr, --max-fpr or both.")
    if folds == 1:
        raise InputError("One fold leaves no rows to fit. Give --folds 2 or more, or 0 for none.")
    if tune:
        if subgroup is not None and confidence is None:
            raise InputError(
                "--tune alone sets its threshold for all rows together, so it promises nothing for "
                "a subgroup. Add --confidence 95% to certify each subgroup's rate on held-out "
                "rows, or leave out --tune for each one's worst case."
            )
        if chosen := tuning.chosen_flags(flags, backend):
            raise InputError(
                f"--tune chooses for itself what {chosen[0]} sets. Leave one of them out."
            )
        if not folds:
            raise InputError("--tune needs cross-validation. Give --folds 2 or more.")
        flags = replace(flags, impute=flags.impute or not table_flags.drop_missing)

    with ExitStack() as stack:
        notes = _FitNotes()
        stack.enter_context(warnings.catch_warnings())  # the report keeps warnings too
        warnings.showwarning = lambda message, *_, **__: notes(f"Warning: {message}")
        source = Source(data, stack)
        result = table_fit(source, stack, flags, table_flags, notes, group, subgroup)
        from socp_margin.report import fit as render  # only now, so that a bad file fails at once
        from socp_margin.report.outcome import FitReport

        result.confidence, result.classifier.backend = confidence, backend
        if tune:
            result.kernels = [flags.kernel] if flags.kernel else ["linear", "rbf"]
        result.run(folds, progress)
        needed = [] if subgroup is None else tuning.for_subgroups(flags, result.solution)
        outcome, page = FitReport(result, tuning.command(context.obj, needed)), None
        if report is not None:
            from socp_margin.report.pictures import pictures

            drawn = list(pictures(result, outcome))
            page = render.to_html(outcome, notes, drawn, options.typed(context))
    if output is not None and result.model is not None:
        socp_margin.save(result.labelled_model(), output)
        say(f"Wrote {output}", aside=True)
    if report is not None and page is not None:
        write_text(report, page)
        say(f"Wrote {report}", aside=True)
    if as_json:
        say(render.to_json(outcome))
    elif result.solution is not None:
        say(render.to_text(outcome))
    if result.error is not None:
        raise type(result.error)(outcome.refusal)

"""The ``fit`` command."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import socp_margin
from socp_margin._util.files import write_text
from socp_margin.cli import options, tuning
from socp_margin.cli.console import progress, say
from socp_margin.cli.invocation import Invocation
from socp_margin.cli.opening import table_fit
from socp_margin.cli.options import ModelFlags, TableFlags, option
from socp_margin.conic.registry import load_backend
from socp_margin.errors import InputError
from socp_margin.report import render
from socp_margin.tables.dataset.signs import column_signs
from socp_margin.tables.source import Source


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
    refer: Annotated[
        bool,
        option(
            "Meet any two rates, by referring the rows in a grey zone to a person. It needs --tune "
            "or --confidence.",
            "--refer",
        ),
    ] = False,
    max_features: Annotated[
        int | None,
        option(
            "Use only the best K columns. A category counts as one, and the model needs no others.",
            metavar="K",
            min=1,
        ),
    ] = None,
    raises: Annotated[
        list[str] | None,
        option(
            "A larger value in this column may only raise the score. May be repeated.",
            metavar="COLUMN",
        ),
    ] = None,
    lowers: Annotated[
        list[str] | None,
        option(
            "A larger value in this column may only lower the score. May be repeated.",
            metavar="COLUMN",
        ),
    ] = None,
    folds: Annotated[
        int,
        option("Folds of cross-validation, or 0 for none. The default is 5.", metavar="N", min=0),
    ] = 5,
    group: Annotated[
        str | None,
        option(
            "The column that names each row's subject, such as a patient. One subject's rows are "
            "never split between training and testing.",
            metavar="COLUMN",
        ),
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
        option(
            "The solver, as the backends command lists them. The default, auto, uses native "
            "where it can.",
            metavar="NAME",
        ),
    ] = "auto",
    output: Annotated[Path | None, options.output("Save the model, such as model.json.")] = None,
    report: options.ReportFile = None,
    as_json: options.AsJson = False,
    table_flags: TableFlags,
) -> None:
    """Fit the widest-margin classifier that meets two error rates.

    By default the rates hold for any distribution that has the classes' means and covariances, and
    a rate that you leave out is set a little inside what is feasible. With --tune they hold on new
    rows approximately, and with --confidence they are certified there. For example:

    \b
      socp-margin fit patients.csv --label diagnosis --positive sick \\
          --max-fnr 5% --tune -o model.json --report report.html
    """
    run = Invocation.of(context)
    options.check_output(output, [data])
    options.check_output(report, [data, output], options.PAGE_SUFFIXES)
    backend = backend.strip()
    if backend.lower() != "auto":
        load_backend(backend)
    if confidence is not None and flags.max_fnr is None and flags.max_fpr is None:
        raise InputError("--confidence has nothing to certify. Give --max-fnr, --max-fpr or both.")
    if folds == 1:
        raise InputError("One fold leaves no rows to fit. Give --folds 2 or more, or 0 for none.")
    raises, lowers = raises or [], lowers or []
    _check_linear(flags, {"--max-features": max_features, "--raises": raises, "--lowers": lowers})
    if refer:
        _check_refer(flags, run, is_held_out=tune or confidence is not None, subgroup=subgroup)
    if tune:
        tuning.check(flags, backend=backend, folds=folds, subgroup=subgroup, confidence=confidence)
        flags = replace(flags, impute=flags.impute or not table_flags.drop_missing)

    with ExitStack() as stack:
        source = Source(data, stack)
        result = table_fit(
            source,
            stack,
            flags,
            table_flags,
            run.notify,
            group=group,
            subgroup=subgroup,
            signed=[*raises, *lowers],
        )
        # These load scikit-learn, so they wait until now, and a bad file fails at once.
        from socp_margin.report import fit as fit_report
        from socp_margin.report.outcome import FitReport
        from socp_margin.report.verdict import verdict

        result.confidence = confidence
        result.refer = refer
        result.signs = column_signs(result.data, raises, lowers)
        result.classifier.set_params(backend=backend, max_features=max_features)
        if tune:
            result.kernels = [flags.kernel] if flags.kernel else ["linear", "rbf"]
            result.scales = [flags.scale] if flags.scale else None
        result.run(folds, progress)

        needed = ["--tune"]
        if subgroup is not None:
            needed += tuning.to_certify(flags, result.solution)
        tune_command = tuning.command(run.arguments, needed)
        run.wording = replace(run.wording, tune_command=tune_command, arguments=run.arguments)
        outcome = FitReport(result)
        page = None
        # The pictures read the rows again, so the page is made while the file is open.
        if report is not None:
            from socp_margin.report.fit_pictures import pictures
            from socp_margin.workflows.diagnostics import diagnose

            drawn = list(pictures(outcome, diagnose(result)))
            document = fit_report.full(outcome, run.notes, drawn, run.command_line)
            page = render.to_html(document, run.wording)

    if output is not None and result.model is not None:
        socp_margin.save(result.labelled_model(), output)
        say(f"Wrote {output}", aside=True)
        for note in fit_report.saving_notes(result.model, str(output)):
            run.notify(note)
    if report is not None and page is not None:
        write_text(report, page)
        say(f"Wrote {report}", aside=True)
    if as_json:
        say(fit_report.to_json(outcome, run.wording))
    elif result.solution is not None:
        say(render.to_text(fit_report.brief(outcome), run.wording))
    if result.error is not None:
        raise type(result.error)(verdict(outcome))


def _check_linear(flags: ModelFlags, on_weights: dict[str, object]) -> None:
    """Refuse a kernel if any of the flags that bear ``on_weights`` has a value."""
    for flag, value in on_weights.items():
        if value and flags.kernel not in (None, "linear"):
            raise InputError(
                f"{flag} restricts the weights of the columns, and with a kernel no column has "
                f"one. Leave out --kernel or {flag}."
            )


def _check_refer(
    flags: ModelFlags, run: Invocation, *, is_held_out: bool, subgroup: str | None
) -> None:
    """Refuse --refer without the two rates, or without the scores that set its thresholds."""
    if flags.max_fnr is None or flags.max_fpr is None:
        raise InputError(
            "--refer needs both --max-fnr and --max-fpr. One rate alone can be met without "
            "referring anyone."
        )
    if not is_held_out:
        needed = ["--tune"] if subgroup is None else ["--confidence", "95%"]
        raise InputError(
            "--refer sets its two thresholds on rows that were not trained on, so it needs --tune "
            "(approximate) or --confidence (exact). For example, run:\n  "
            + tuning.command(run.arguments, needed)
        )

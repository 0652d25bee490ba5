"""The commands that study a problem and save no model: ``frontier``, ``compare`` and ``export``."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from socp_margin._util.files import replacing
from socp_margin.cli import options
from socp_margin.cli.console import progress, say
from socp_margin.cli.invocation import Invocation
from socp_margin.cli.opening import read_problem
from socp_margin.cli.options import ModelFlags, TableFlags, option
from socp_margin.comparison import running
from socp_margin.comparison.setup import Problem
from socp_margin.conic.calling import SolveArguments
from socp_margin.conic.formats.reading import is_program_file, read_program
from socp_margin.embedding import export as exporting
from socp_margin.errors import InputError
from socp_margin.margin.frontier import Frontier
from socp_margin.margin.problem import MarginProblem
from socp_margin.report import frontier as frontier_report
from socp_margin.report import render


def frontier(
    context: typer.Context,
    data: options.ProblemFile,
    flags: ModelFlags,
    *,
    output: Annotated[
        Path | None,
        options.output("Draw the frontier as .png, .svg or .pdf, or list its points as .csv."),
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Show which pairs of error rates can be met.

    Give --max-fnr or --max-fpr to learn the best for the other, or both to mark them.
    """
    run = Invocation.of(context)
    options.check_output(output, [data], [*frontier_report.PICTURE_SUFFIXES, ".csv"])
    given = read_problem(data, flags, table_flags, run.notify)
    curve = Frontier(given.classes, given.bound)
    document = frontier_report.brief(curve, given, run.wording)
    if output is not None:
        with replacing(output) as stream:
            stream.write(frontier_report.to_file(curve, given, output.suffix.lower()))
        say(f"Wrote {output}", aside=True)
    say(render.to_text(document, run.wording))


def compare(
    context: typer.Context,
    data: Annotated[
        list[Path],
        options.argument(
            "DATA",
            "One or more files: programs (.cbf or SeDuMi's .mat, also with .gz), tables as for "
            "fit, or JSON files of means and covariances.",
        ),
    ],
    flags: ModelFlags,
    *,
    backends: Annotated[
        str | None,
        option(
            "The backends to run, separated by commas. The default is all that apply.",
            metavar="A,B",
        ),
    ] = None,
    time_limit: Annotated[
        float | None, option("The most time for each solve.", metavar="SECONDS")
    ] = None,
    repeats: Annotated[
        int, option("Run each solve this often, and report the median.", metavar="N", min=1)
    ] = 1,
    output: Annotated[
        Path | None, options.output("Write the comparison as .html, .md, .txt, .json or .csv.")
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Solve on several backends, and say whether they agree.

    The exit status is 0 if they agree, even that one is infeasible, and 1 if they do not.
    """
    options.check_output(output, data, list(running.FORMATS))
    run = Invocation.of(context)
    problems = _read_all(list(dict.fromkeys(data)), flags, table_flags, run)
    names = None if backends is None else backends.replace(",", " ").split()
    run_comparison(run, problems, output, backends=names, time_limit=time_limit, repeats=repeats)


def export(
    context: typer.Context,
    data: options.ProblemFile,
    flags: ModelFlags,
    *,
    output: Annotated[Path, options.output("The file to write: .cbf, .cbf.gz, .mps or .mat.")],
    table_flags: TableFlags,
) -> None:
    """Write the cone program for another solver.

    Its first variables are t (a bound on the norm of w), the weights w, and the offset b.
    """
    options.check_output(output, [data], list(exporting.WRITERS))
    given = read_problem(data, flags, table_flags, Invocation.of(context).notify)
    problem = given.problem()
    exporting.export(problem, output)
    rates = name_by_rates(problem)
    say(f"Wrote {output}: {problem.n_features:,} weights, at {rates}.", aside=True)
    if given.standardised:
        say(
            "w and b are for standardised columns. --scale none keeps the file's units.", aside=True
        )


def run_comparison(
    run: Invocation,
    problems: Mapping[str, Problem],
    output: Path | None,
    *,
    backends: list[str] | None = None,
    time_limit: float | None = None,
    repeats: int = 1,
) -> None:
    """Run a comparison, print and write it, and exit with its status."""
    arguments = SolveArguments(None, None, time_limit, {})
    with progress("Solving") as advance:
        result = running.run_all(problems, backends, arguments, repeats, advance, run.command_line)
    if output is not None:
        result.write(output)
        say(f"Wrote {output}", aside=True)
    say(result)
    raise typer.Exit(0 if result.agree else 1)


def _read_all(
    paths: list[Path], flags: ModelFlags, table_flags: TableFlags, run: Invocation
) -> dict[str, Problem]:
    """What the files hold, by name. Each file takes those of the flags that suit its kind."""
    programs = [path for path in paths if is_program_file(path)]
    if programs == paths and (flags, table_flags) != (ModelFlags(), TableFlags()):
        raise InputError(
            f"{paths[0]} holds a program, which is solved as it is. Leave out the flags for rates, "
            "classes and tables."
        )
    found: dict[Path, Problem] = {}
    with progress("Reading") as advance:
        for path in programs:
            found[path] = read_program(path)
            advance(len(found) / len(programs))
    others = [path for path in paths if path not in found]
    tables = [path for path in others if path.suffix.lower() != ".json"]
    only_rates = ModelFlags(max_fnr=flags.max_fnr, max_fpr=flags.max_fpr, bound=flags.bound)
    for path in others:
        # Two files may deserve the same note, so each starts with none said.
        notify = Invocation(run.arguments, run.wording).notify
        # Beside a table, a file of moments must not refuse the flags that are meant for the table.
        if tables and path not in tables:
            problem = read_problem(path, only_rates, TableFlags(), notify).problem()
        else:
            problem = read_problem(path, flags, table_flags, notify).problem()
        if len(paths) == 1:
            return {name_by_rates(problem): problem}
        found[path] = problem
    names = Counter(path.name for path in paths)
    return {path.name if names[path.name] == 1 else str(path): found[path] for path in paths}


def name_by_rates(problem: MarginProblem) -> str:
    """A problem's rates, which name it where it has no other name."""
    return f"max_fnr={problem.max_fnr:g}, max_fpr={problem.max_fpr:g}"

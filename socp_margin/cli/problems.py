"""The commands that study a problem and save no model: ``frontier``, ``compare`` and ``export``."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from socp_margin._util.files import replacing
from socp_margin._util.numbers import percent
from socp_margin._util.text import as_text
from socp_margin.cli import options
from socp_margin.cli.console import progress, say
from socp_margin.cli.opening import OpenProblem, read_problem
from socp_margin.cli.options import ModelFlags, TableFlags, option
from socp_margin.comparison import running
from socp_margin.comparison.setup import Problem
from socp_margin.conic.calling import SolveArguments
from socp_margin.conic.formats.reading import is_program_file, read_program
from socp_margin.embedding import export as exporting
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.margin.bounds import rounded_up
from socp_margin.margin.frontier import Frontier, feasible_rates
from socp_margin.margin.problem import MarginProblem
from socp_margin.report.page import drawn
from socp_margin.report.wording import with_flags

_PICTURES = (".png", ".svg", ".pdf")
_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)


def frontier(
    data: options.ProblemFile,
    flags: ModelFlags,
    *,
    output: Annotated[
        Path | None, options.output("Draw it as .png, .svg or .pdf, or list its points as .csv.")
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Show which pairs of error rates can be met.

    Give --max-fnr or --max-fpr to learn the best for the other, or both to mark them.
    """
    options.check_output(output, [data], [*_PICTURES, ".csv"])
    given = read_problem(data, flags, table_flags)
    edge = Frontier(given.classes, given.bound)
    equal = feasible_rates(edge).tail.rate(feasible_rates(edge).shared_kappa())
    if output is not None:
        with replacing(output) as stream:
            stream.write(_frontier_file(edge, given, output.suffix.lower()))
        say(f"Wrote {output}", aside=True)
    say(f"The smallest equal rates are {_above(equal)}.")
    if (answer := _answer(edge, given)) is not None:
        say(with_flags(answer))
    rows = [("--max-fnr", "smallest --max-fpr")]
    for rate in (rate for rate in _RATES if rate <= feasible_rates(edge).tail.rate(0.0)):
        try:
            rows.append((percent(rate), _above(edge.best_fpr(rate))))
        except InfeasibleError:
            rows.append((percent(rate), "none is feasible"))
    say(f"\n{as_text(rows)}")


def compare(
    context: typer.Context,
    data: Annotated[
        list[Path],
        options.argument(
            "DATA",
            "One or more files: programs (.cbf, .cbf.gz or SeDuMi's .mat), tables as for fit, or "
            "JSON files of means and covariances.",
        ),
    ],
    flags: ModelFlags,
    *,
    backends: Annotated[
        str | None, option("Names with commas between. The default is all.", metavar="A,B")
    ] = None,
    time_limit: Annotated[
        float | None, option("The most time for each solve.", metavar="SECONDS")
    ] = None,
    repeats: Annotated[
        int, option("Run each solve this often, and report the median.", metavar="N", min=1)
    ] = 1,
    output: Annotated[
        Path | None, options.output("Write it as .html, .md, .txt, .json or .csv.")
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Solve problems and programs on several backends, and say whether they agree.

    The exit status is 0 if they agree, even that one is infeasible, and 1 if they do not.
    """
    options.check_output(output, data, list(running.FORMATS))
    problems = _read_all(list(dict.fromkeys(data)), flags, table_flags)
    names = None if backends is None else backends.replace(",", " ").split()
    report(problems, names, time_limit, repeats, output, options.typed(context))


def export(
    data: options.ProblemFile,
    flags: ModelFlags,
    *,
    output: Annotated[Path, options.output("The file to write: .cbf, .cbf.gz, .mps or .mat.")],
    table_flags: TableFlags,
) -> None:
    """Write the cone program for another solver. Its first variables are t, w and b."""
    options.check_output(output, [data], list(exporting.WRITERS))
    given = read_problem(data, flags, table_flags)
    exporting.export(problem := given.problem(), output)
    say(f"Wrote {output}: {problem.n_features:,} weights, at {rates_of(problem)}.", aside=True)
    if given.standardised:
        say(
            "w and b are for standardised columns. --scale none keeps the file's units.", aside=True
        )


def report(
    problems: Mapping[str, Problem],
    backends: list[str] | None,
    time_limit: float | None,
    repeats: int,
    output: Path | None,
    command: str,
) -> None:
    """Run a comparison, print and write it, and exit with its status."""
    arguments = SolveArguments(None, None, time_limit, {})
    with progress("Solving") as advance:
        result = running.run_all(problems, backends, arguments, repeats, advance, command)
    if output is not None:
        result.write(output)
        say(f"Wrote {output}", aside=True)
    say(result)
    raise typer.Exit(0 if result.agree else 1)


def _read_all(paths: list[Path], flags: ModelFlags, table_flags: TableFlags) -> dict[str, Problem]:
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
    rates = ModelFlags(max_fnr=flags.max_fnr, max_fpr=flags.max_fpr, bound=flags.bound)
    for path in others:
        own = (rates, TableFlags()) if tables and path not in tables else (flags, table_flags)
        found[path] = problem = read_problem(path, *own).problem()
        if len(paths) == 1:
            return {rates_of(problem): problem}
    names = Counter(path.name for path in paths)
    return {path.name if names[path.name] == 1 else str(path): found[path] for path in paths}


def _frontier_file(edge: Frontier, given: OpenProblem, suffix: str) -> bytes:
    if suffix == ".csv":
        points = zip(*(rates.tolist() for rates in edge.curve()), strict=True)
        return "".join(f"{a},{b}\n" for a, b in [("max_fnr", "max_fpr"), *points]).encode()
    from socp_margin import plots

    marked = edge if None in (given.max_fnr, given.max_fpr) else given.problem()
    return drawn(suffix[1:], plots.frontier, marked)


def rates_of(problem: MarginProblem) -> str:
    """A problem's rates, which name it where it has no other name."""
    return f"max_fnr={problem.max_fnr:g}, max_fpr={problem.max_fpr:g}"


def _above(rate: float) -> str:
    """A limiting rate, rounded up so that it can be typed in."""
    return f"{100 * float(rounded_up(rate)):.12g}%" if rate > 0 else "anything above 0%"


def _answer(edge: Frontier, given: OpenProblem) -> str | None:
    """What the frontier says of the rates that were given."""
    fnr, fpr = given.max_fnr, given.max_fpr
    try:
        if fnr is not None and fpr is not None:
            asked = f"max_fnr={fnr:g} with max_fpr={fpr:g} is"
            return (
                f"{asked} feasible."
                if feasible_rates(edge).allows(fnr, fpr)
                else f"{asked} infeasible. {feasible_rates(edge).advice(fnr, fpr)}"
            )
        if fnr is not None:
            return (
                f"At max_fnr={percent(fnr)} the smallest max_fpr is {_above(edge.best_fpr(fnr))}."
            )
        if fpr is not None:
            return (
                f"At max_fpr={percent(fpr)} the smallest max_fnr is {_above(edge.best_fnr(fpr))}."
            )
    except InfeasibleError as error:
        return str(error)
    return None

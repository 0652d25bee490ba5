"""Compare backends on the same problems."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from socp_margin._util.files import PathLike, suffix_of, write_text
from socp_margin._util.progress import Advance
from socp_margin._util.text import as_html
from socp_margin._util.versions import versions
from socp_margin.comparison import formats
from socp_margin.comparison.verdict import UNSUPPORTED, VERIFIED, Results, Row, by_problem, compared
from socp_margin.conic.calling import Calls, SolveArguments, UnsupportedError
from socp_margin.conic.registry import (
    NotInstalledError,
    available_backends,
    canonical_name,
    load_backend,
)
from socp_margin.conic.status import Status
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem, require_problem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solving import solve_problem
from socp_margin.moments.moments import Moments

_TEXTS = {
    ".txt": formats.to_text,
    ".md": formats.to_markdown,
    ".json": formats.to_json,
    ".csv": formats.to_csv,
}
FORMATS = (".html", *_TEXTS)


class Comparison(Results):
    """The result of ``compare``, with ``agree``, ``verdict``, ``rows`` and ``versions``."""

    def write(self, path: PathLike) -> None:
        """Write it in the format that the suffix names: .html, .txt, .md, .json or .csv."""
        suffix = suffix_of(path, FORMATS)
        text = formats.to_html(self, self._command) if suffix == ".html" else _TEXTS[suffix](self)
        write_text(path, text + "\n")

    def __repr__(self) -> str:
        return formats.to_text(self)

    def _repr_html_(self) -> str:
        groups = by_problem(self.rows).items()
        tables = (as_html(formats.cells(rows), name) for name, rows in groups)
        notes = [[f"{row.problem}: {row.note}"] for row in self.rows if row.note]
        return "".join([as_html(notes, self.verdict, header=False), *tables])


def compare(
    problem: MarginProblem | Mapping[str, MarginProblem],
    backends: Sequence[str] | None = None,
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
) -> Comparison:
    """Solve one problem, or a mapping of names to problems, on each backend.

    ``backends`` defaults to all that can run here. One backend's failure is a row of the result,
    not an exception. The other arguments are those of ``solve``, and apply to each solve.
    """
    given = problem if isinstance(problem, Mapping) else {"the problem": problem}
    problems = {str(name): require_problem(each) for name, each in given.items()}
    return run_all(problems, backends, SolveArguments(tol, max_iter, time_limit, {}))


def run_all(
    problems: Mapping[str, MarginProblem],
    backends: Sequence[str] | None,
    arguments: SolveArguments,
    advance: Advance = lambda share: None,
    command: str | None = None,
) -> Comparison:
    """``compare``, which tells ``advance`` what share is done. ``command`` would repeat it."""
    if backends is None:
        backends = available_backends()
    names = list(
        dict.fromkeys(map(canonical_name, [backends] if isinstance(backends, str) else backends))
    )
    if not problems or not names:
        raise InputError("There is nothing to compare. Give at least one problem and one backend.")
    packages: list[str] = []
    for name in names:  # a misspelt name stops everything, before any time is spent
        with suppress(NotInstalledError):
            packages += load_backend(name).packages
    # A solver's first call imports what it needs, which is no part of its time.
    tiny = MarginProblem(Moments([3], [[1]]), Moments([0], [[1]]), 0.5, 0.5)
    for name in names:
        _outcome("", tiny, name, SolveArguments(None, None, None, {}))
    rows: list[Row] = []
    for title, problem in problems.items():
        outcomes: list[tuple[Row, Solution | None]] = []
        for name in names:
            advance((len(rows) + len(outcomes)) / (len(problems) * len(names)))
            outcomes.append(_outcome(title, problem, name, arguments))
        rows += compared(outcomes)
    limits = {key: getattr(arguments, key) for key in ("tol", "max_iter", "time_limit")}
    stated = "".join(f", {key}={value}" for key, value in limits.items() if value is not None)
    command = command or f"sm.compare(problem, backends={names}{stated})"
    return Comparison(tuple(rows), versions(packages), command)


def _outcome(
    name: str, problem: MarginProblem, backend: str, arguments: SolveArguments
) -> tuple[Row, Solution | None]:
    """Solve on one backend. Its refusal or absence is a row like any other."""
    try:
        solution = solve_problem(problem, Calls(load_backend(backend), backend, arguments))
    except UnsupportedError as error:
        return Row(name, backend, UNSUPPORTED, note=str(error)), None
    except Exception as error:
        note = str(error) if isinstance(error, NotInstalledError) else f"{backend}: {error!r}"
        return Row(name, backend, Status.FAILED.value, note=note), None
    note = "" if solution.status in VERIFIED else solution.message
    row = Row(name, backend, solution.status.value, note=note)
    return replace(row, iterations=solution.iterations, seconds=solution.seconds), solution

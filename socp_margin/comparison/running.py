"""Compare backends on the same problems."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from socp_margin._util.files import PathLike, suffix_of, write_text
from socp_margin._util.progress import Advance, lines
from socp_margin._util.types import is_count
from socp_margin._util.versions import versions
from socp_margin.comparison import formats
from socp_margin.comparison.measuring import measure, median_run, tiny_problems_like, warm_up
from socp_margin.comparison.setup import (
    Backends,
    Problem,
    Problems,
    Setup,
    default_backends,
    entries_of,
    named_problems,
    setup_of,
)
from socp_margin.comparison.summary import Standings, summarise
from socp_margin.comparison.verdict import Outcome, Results, Row, compared
from socp_margin.conic.calling import SolveArguments
from socp_margin.errors import InputError
from socp_margin.notes import Message, Setting

_WRITERS = {
    ".html": formats.to_html,
    ".txt": formats.to_text,
    ".md": formats.to_markdown,
    ".json": formats.to_json,
    ".csv": formats.to_csv,
}
FORMATS = tuple(_WRITERS)


@dataclass(frozen=True, repr=False)
class Comparison(Results):
    """The result of ``compare``: ``agree``, ``verdict``, ``summary``, ``rows`` and ``versions``.

    ``Comparison(a.rows + b.rows, a.versions)`` joins two. Rows do not say what machine or settings
    they came from, so the joined report names none.
    """

    _setup: Setup = field(default_factory=Setup)

    @property
    def summary(self) -> Standings:
        """Each backend's share verified, refused claims, mean times and profile, by its label."""
        return summarise(self.rows, self._setup.time_limit)

    def write(self, path: PathLike) -> None:
        """Write it in the format that the suffix names: .html, .txt, .md, .json or .csv."""
        to_format = _WRITERS[suffix_of(path, FORMATS)]
        write_text(path, to_format(self, self._setup) + "\n")

    def __repr__(self) -> str:
        return formats.to_text(self, self._setup)

    def _repr_html_(self) -> str:
        return formats.to_notebook(self, self._setup)


def compare(
    problem: Problems,
    backends: Backends = None,
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    repeats: int = 1,
) -> Comparison:
    """Solve problems, programs and models on each backend, and set the answers side by side.

    One backend's failure is a row of the result, not an exception.

    Parameters
    ----------
    problem
        A ``MarginProblem``, a ``ConicProgram``, or a CVXPY or Pyomo model, which is left as it is.
        Or a sequence of them, or a mapping from names.
    backends
        Names or ``Backend`` instances. The default is all that can run here, and for a problem with
        integers or ``max_features`` those that take it. A mapping gives each its keywords for
        ``solve``, as in ``{"scs": {"max_iters": 500}, "ecos": {}}``. To run one under several
        settings, give it a list of them, or map labels of your own to keywords that include
        ``"backend"``.
    tol, max_iter, time_limit
        As in ``solve``, for every backend that is not given its own.
    repeats
        How often to run each solve, always from empty caches. The median run is reported.
    """
    arguments = SolveArguments(tol=tol, max_iter=max_iter, time_limit=time_limit, extra={})
    with lines("Solving") as advance:
        return run_all(named_problems(problem), backends, arguments, repeats, advance)


def run_all(
    problems: Mapping[str, Problem],
    backends: Backends,
    arguments: SolveArguments,
    repeats: int,
    advance: Advance,
    command: str | None = None,
) -> Comparison:
    """``compare``, which tells ``advance`` what share is done. ``command`` would repeat it."""
    if not is_count(repeats):
        raise InputError(
            Message(
                "{repeats} must be a whole number from 1 up, not {given!r}.",
                repeats=Setting("repeats"),
                given=repeats,
            )
        )
    if backends is None:
        backends = default_backends(problems.values())
    entries = entries_of(backends, arguments)
    if not problems or not entries:
        raise InputError("There is nothing to compare. Give at least one problem and one backend.")
    tiny = tiny_problems_like(problems.values())
    packages = [package for entry in entries for package in warm_up(entry, tiny)]
    rows: list[Row] = []
    done = 0
    total = len(problems) * repeats * len(entries)
    for name, problem in problems.items():
        runs: dict[str, list[Outcome]] = {entry.label: [] for entry in entries}
        # The backends take turns, so that a slow spell of the machine falls on all alike.
        for _ in range(repeats):
            for entry in entries:
                runs[entry.label].append(measure(name, problem, entry))
                done += 1
                advance(done / total)
        rows += compared([median_run(outcomes) for outcomes in runs.values()])
    setup = setup_of(entries, arguments, int(repeats), command)
    return Comparison(tuple(rows), versions(packages), setup)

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
    """Several backends' answers to the same problems, side by side.

    ``compare`` returns one. It prints as a report, and ``write`` saves that report. Construct one
    only to join others: rows do not say what machine or settings they came from, so a joined report
    names none.

    Parameters
    ----------
    rows : tuple of Row
        One for each problem and backend.
    versions : mapping of str to str
        The version of each package that took part.

    Attributes
    ----------
    rows : tuple of Row
        Each backend's status, figures and times on each problem.
    versions : mapping of str to str
        The version of each package that took part.

    Examples
    --------
    >>> import socp_margin as sm
    >>> sick, healthy = sm.Moments([4.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(sick, healthy, max_fnr=0.5, max_fpr=0.5)
    >>> first, second = sm.compare(problem, ["native"]), sm.compare(problem, ["clarabel"])
    >>> joined = sm.Comparison(first.rows + second.rows, first.versions | second.versions)
    >>> joined.summary["clarabel"].verified
    1.0
    """

    _setup: Setup = field(default_factory=Setup)

    @property
    def summary(self) -> Standings:
        """A ``Standing`` for each backend, by its label: how it did over all the problems.

        It is a ``dict``, and prints as a table.
        """
        return summarise(self.rows, self._setup.time_limit)

    def write(self, path: PathLike) -> None:
        """Write the report, or its figures, to a file.

        Parameters
        ----------
        path : str or path
            Its suffix chooses the format: ``.html``, ``.txt`` or ``.md`` for the report, and
            ``.json`` or ``.csv`` for the figures.

        Raises
        ------
        InputError
            If the suffix is another, or the file cannot be written.
        """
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
    """Solve the same problems on several backends, and say whether the answers agree.

    Use it to choose a solver, or to see whether an answer depends on the solver. Every answer is
    checked as by ``solve``. One backend's failure is a row of the result, and not an exception.

    Parameters
    ----------
    problem : MarginProblem, ConicProgram, CVXPY or Pyomo model, or several of them
        Several are given as a sequence, or as a mapping from their names. A model is left as it is.
    backends : sequence or mapping, optional
        Names or ``Backend`` instances. The default is all that can run here, and for a problem with
        integers or ``max_features`` those that take it. A mapping gives each its keywords for
        ``solve``, as in ``{"scs": {"max_iters": 500}, "ecos": {}}``. To run one under several
        settings, give it a list of them, or map labels of your own to keywords that include
        ``"backend"``.
    tol : float, optional
        The accuracy that the check requires, for each backend that is not given its own.
    max_iter : int, optional
        The most iterations of each solve, likewise.
    time_limit : float, optional
        The most seconds of each solve, likewise.
    repeats : int, default 1
        How often to run each solve, always from empty caches. The median run is reported.

    Returns
    -------
    Comparison
        A row for each problem and backend, with the verdict on them.

    Raises
    ------
    InputError
        If there is no problem or no backend, a backend or one of its options is unknown, or a model
        is not a cone program. That is raised before anything is timed.

    See Also
    --------
    solve : One problem on one backend.

    Examples
    --------
    >>> import socp_margin as sm
    >>> sick, healthy = sm.Moments([4.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(sick, healthy, max_fnr=0.5, max_fpr=0.5)
    >>> comparison = sm.compare(problem, ["native", "clarabel"])
    >>> comparison.verdict
    'Both backends agree, and every answer is verified.'
    >>> [(row.backend, round(row.t, 4)) for row in comparison.rows]
    [('native', 1.0), ('clarabel', 1.0)]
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

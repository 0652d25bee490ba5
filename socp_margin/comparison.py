"""Compare backends on the same problems."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from socp_margin._files import PathLike, suffix_of, write_text
from socp_margin._tables import as_html
from socp_margin._versions import versions
from socp_margin.agreement import Results, rows_for
from socp_margin.conic.registry import (
    NotInstalledError,
    available_backends,
    canonical_name,
    load_backend,
)
from socp_margin.errors import InputError
from socp_margin.model.problem import MarginProblem, require_problem
from socp_margin.report import comparison as render
from socp_margin.solving import Settings

_FORMATS = {
    ".txt": render.to_text,
    ".md": render.to_markdown,
    ".json": render.to_json,
    ".csv": render.to_csv,
}


class Comparison(Results):
    """What ``compare`` found: ``agree``, ``verdict``, ``rows`` and ``versions``."""

    def write(self, path: PathLike) -> None:
        """Write the comparison in the format that the suffix names: .txt, .md, .json or .csv."""
        write_text(path, _FORMATS[suffix_of(path, tuple(_FORMATS))](self) + "\n")

    def __repr__(self) -> str:
        return render.to_text(self)

    def _repr_html_(self) -> str:
        groups = self._by_problem().items()
        tables = (as_html(render.cells(rows), name) for name, rows in groups)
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
    settings = Settings(tol, max_iter, time_limit, {})
    given = problem if isinstance(problem, Mapping) else {"the problem": problem}
    problems = {str(name): require_problem(each) for name, each in given.items()}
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
    rows = [row for item in problems.items() for row in rows_for(*item, names, settings)]
    return Comparison(tuple(rows), versions(packages))

"""From a command's arguments to rows, or to the classes of a problem."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from socp_margin.cli.console import Notes, progress
from socp_margin.cli.options import ModelFlags, TableFlags
from socp_margin.errors import InputError
from socp_margin.estimators.defaults import choose_rates
from socp_margin.margin.bounds import check_bound, check_rate
from socp_margin.margin.classes import Classes
from socp_margin.margin.problem import MarginProblem, problem_for
from socp_margin.moments.from_json import read_moments
from socp_margin.tables.dataset.dense import Dataset, Roles
from socp_margin.tables.dataset.sparse import SparseDataset
from socp_margin.tables.formats.libsvm import Libsvm
from socp_margin.tables.formats.readers import Format
from socp_margin.tables.source import Source
from socp_margin.tables.table import Table

if TYPE_CHECKING:
    from socp_margin.workflows.fit import TableFit


class OpenProblem(NamedTuple):
    """A problem whose rates may be left open."""

    classes: Classes
    max_fnr: float | None
    max_fpr: float | None
    bound: str
    standardised: bool

    def problem(self) -> MarginProblem:
        """The problem, with an open rate set just inside the frontier."""
        rates = choose_rates(self.classes, self.bound, self.max_fnr, self.max_fpr)
        return problem_for(self.classes, *rates, self.bound)


def open_table(
    source: Source, table_flags: TableFlags, expected: Collection[str], notes: Notes
) -> Table:
    """The table in a source, whose header would hold the ``expected`` names."""
    form = Format(
        table_flags.delimiter,
        table_flags.decimal,
        table_flags.encoding,
        table_flags.header,
        table_flags.skip_lines,
        table_flags.sheet,
    )
    return Table(source, form, expected, notes)


def table_fit(
    source: Source,
    stack: ExitStack,
    flags: ModelFlags,
    table_flags: TableFlags,
    notes: Notes,
    group: str | None = None,
    subgroup: str | None = None,
) -> "TableFit":
    """Read a table, and set up the fit that the flags ask for."""
    _check_rates(flags, "--max-fnr", "--max-fpr")
    ignore, categorical = table_flags.ignore or [], flags.categorical or []
    names = [
        name
        for name in (flags.label or "", group or "", subgroup or "", *ignore, *categorical)
        if name and not name.isdecimal()
    ]
    table = open_table(source, table_flags, names, notes)
    label = flags.label or ("1" if isinstance(table.reader, Libsvm) else None)
    if label is None:
        last = table.columns[-1]
        raise InputError(
            "Name the column that holds the classes with --label, such as --label "
            f"{table.names[last] if table.has_header else last + 1!r}."
        )
    roles = Roles(
        label,
        flags.positive or [],
        flags.one_vs_rest,
        ignore,
        categorical,
        flags.impute,
        table_flags.drop_missing,
        group,
        subgroup,
    )
    with progress("Reading") as advance:
        as_written = flags.scale in (None, "none") and flags.kernel in (None, "linear")
        if as_written and SparseDataset.suits(table, roles):
            data: Dataset = SparseDataset(table, roles, advance)
        else:
            data = Dataset(table, stack, roles, advance)
    # Only now, so that a bad file fails at once.
    from socp_margin.estimators.margin import MarginClassifier
    from socp_margin.workflows.fit import TableFit

    classifier = MarginClassifier(
        flags.max_fnr,
        flags.max_fpr,
        kernel=flags.kernel or "linear",
        gamma=flags.gamma,
        degree=flags.degree,
        coef0=flags.coef0,
        n_landmarks=flags.landmarks or "auto",
        bound=flags.bound or "chebyshev",
        shrinkage={None: "default", "none": None}.get(flags.shrinkage, flags.shrinkage),
        pos_label=data.rows.labels[0].item(),
    )
    return TableFit(data, classifier, flags.scale or ("standard" if data.schema else "none"))


def read_problem(path: Path, flags: ModelFlags, table_flags: TableFlags) -> OpenProblem:
    """The classes in a table, or in a file of moments."""
    with ExitStack() as stack:
        source = Source(path, stack)
        if source.kind == "json":
            (classes, flags), standardised = _given(source, flags, table_flags), False
        else:
            fit = table_fit(source, stack, flags, table_flags, Notes())
            classes, standardised = fit.classes(), fit.scale != "none"
    return OpenProblem(
        classes, flags.max_fnr, flags.max_fpr, flags.bound or "chebyshev", standardised
    )


def _given(
    source: Source, flags: ModelFlags, table_flags: TableFlags
) -> tuple[Classes, ModelFlags]:
    given = read_moments(source)
    for_rows = {
        "--scale": flags.scale not in (None, "none"),
        "--impute": flags.impute,
        "--categorical": flags.categorical,
        "--one-vs-rest": flags.one_vs_rest,
        "--shrinkage": flags.shrinkage not in (None, "none"),
        "--kernel": flags.kernel not in (None, "linear"),
        "--label": flags.label,
        "--positive": flags.positive,
        "--ignore": table_flags.ignore,
    }
    if unused := [flag for flag, used in for_rows.items() if used]:
        raise InputError(
            f"{source.name} holds moments, which are used as they are. Leave out {unused[0]}."
        )
    open_ones = {key: value for key, value in given.settings.items() if getattr(flags, key) is None}
    flags = replace(flags, **open_ones)
    _check_rates(flags, "max_fnr", "max_fpr")
    return Classes.of(given.positive, given.negative), flags


def _check_rates(flags: ModelFlags, *names: str) -> None:
    check_bound(bound := flags.bound or "chebyshev")
    for name, rate in zip(names, (flags.max_fnr, flags.max_fpr), strict=True):
        if rate is not None:
            check_rate(rate, name, bound)

"""From a command's arguments to rows, or to the classes of a problem."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socp_margin.cli.console import progress
from socp_margin.cli.options import ModelFlags, TableFlags
from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.margin.bounds import check_bound, check_rate
from socp_margin.margin.classes import Classes
from socp_margin.margin.strata import RATE_NAMES
from socp_margin.moments.from_json import read_moments
from socp_margin.notes import Notify
from socp_margin.tables.dataset.dense import Dataset
from socp_margin.tables.dataset.roles import Roles
from socp_margin.tables.dataset.sparse import SparseDataset
from socp_margin.tables.formats.readers import Format
from socp_margin.tables.source import Source
from socp_margin.tables.table import Table
from socp_margin.workflows.open_problem import OpenProblem

if TYPE_CHECKING:
    from socp_margin.workflows.fit import TableFit


_DEFAULT_BOUND = "chebyshev"


def column_names(*columns: str | None) -> list[str]:
    """Those of the user's columns that are names, and so must be in the header, not positions."""
    return [column for column in columns if column and not column.isdecimal()]


def open_table(
    source: Source, table_flags: TableFlags, expected: Collection[str], notify: Notify
) -> Table:
    """The table in a source, whose header would hold the ``expected`` names."""
    form = Format(
        delimiter=table_flags.delimiter,
        decimal=table_flags.decimal,
        encoding=table_flags.encoding,
        header=table_flags.header,
        skip_lines=table_flags.skip_lines,
        sheet=table_flags.sheet,
    )
    return Table(source, form, expected, notify)


def table_fit(
    source: Source,
    stack: ExitStack,
    flags: ModelFlags,
    table_flags: TableFlags,
    notify: Notify,
    *,
    group: str | None = None,
    subgroup: str | None = None,
    signed: Collection[str] = (),
) -> "TableFit":
    """Read a table, and set up the fit that the flags ask for. ``signed`` columns get signs."""
    _check_rates(flags)
    ignore = table_flags.ignore or []
    categorical = flags.categorical or []
    expected = column_names(flags.label, group, subgroup, *ignore, *categorical, *signed)
    table = open_table(source, table_flags, expected, notify)
    roles = Roles(
        label=flags.label,
        positives=flags.positive or [],
        one_vs_rest=flags.one_vs_rest,
        ignore=ignore,
        categorical=categorical,
        impute=flags.impute,
        drop_missing=table_flags.drop_missing,
        group=group,
        subgroup=subgroup,
    )
    may_stay_sparse = flags.scale in (None, "none") and flags.kernel in (None, "linear")
    with progress("Reading") as advance:
        if may_stay_sparse and SparseDataset.suits(table, roles):
            data: Dataset = SparseDataset(table, roles, advance)
        else:
            data = Dataset(table, stack, roles, advance)
    # These load scikit-learn, so they wait until now, and a bad file fails at once.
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
        bound=flags.bound or _DEFAULT_BOUND,
        shrinkage=_shrinkage(flags),
        pos_label=data.rows.labels[Side.POSITIVE].item(),
    )
    # Sparse rows have no schema, and centring them would fill in their zeros.
    default_scale = "standard" if data.schema else "none"
    return TableFit(data, classifier, flags.scale or default_scale)


def read_problem(
    path: Path, flags: ModelFlags, table_flags: TableFlags, notify: Notify
) -> OpenProblem:
    """The classes in a table, or in a file of moments."""
    with ExitStack() as stack:
        source = Source(path, stack)
        if source.kind == "json":
            return _from_moments(source, flags, table_flags)
        fit = table_fit(source, stack, flags, table_flags, notify)
        return _open_problem(fit.classes(), flags, standardised=fit.scale != "none")


def _from_moments(source: Source, flags: ModelFlags, table_flags: TableFlags) -> OpenProblem:
    """The problem in a file of moments. The flags take precedence over the file's settings."""
    given = read_moments(source)
    flags_for_rows = {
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
    for flag, is_given in flags_for_rows.items():
        if is_given:
            raise InputError(
                f"{source.name} holds moments, which are used as they are. Leave out {flag}."
            )
    from_file = {key: value for key, value in given.settings.items() if getattr(flags, key) is None}
    flags = replace(flags, **from_file)
    try:
        _check_rates(flags)
    except InputError as error:
        # The file's keys are spelt as the arguments are in Python.
        raise InputError(str(error)) from None
    return _open_problem(Classes.of(given.positive, given.negative), flags, standardised=False)


def _open_problem(classes: Classes, flags: ModelFlags, *, standardised: bool) -> OpenProblem:
    return OpenProblem(
        classes=classes,
        max_fnr=flags.max_fnr,
        max_fpr=flags.max_fpr,
        bound=flags.bound or _DEFAULT_BOUND,
        standardised=standardised,
    )


def _shrinkage(flags: ModelFlags) -> Any:
    """The classifier's argument for --shrinkage."""
    if flags.shrinkage is None:
        return "default"
    return None if flags.shrinkage == "none" else flags.shrinkage


def _check_rates(flags: ModelFlags) -> None:
    """Refuse a rate that its bound cannot give."""
    bound = flags.bound or _DEFAULT_BOUND
    check_bound(bound)
    for name, rate in zip(RATE_NAMES, (flags.max_fnr, flags.max_fpr), strict=True):
        if rate is not None:
            check_rate(rate, name, bound)

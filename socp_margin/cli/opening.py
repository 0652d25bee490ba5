"""From a command's arguments to rows, or to the classes of a problem."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from socp_margin.cli.console import Notes, progress
from socp_margin.cli.options import Question, Reading
from socp_margin.data.tables.dataset import Dataset
from socp_margin.data.tables.source import Source
from socp_margin.data.tables.table import Format, Table
from socp_margin.errors import InputError
from socp_margin.learn.rates import choose_rates
from socp_margin.margin.bounds import check_bound, check_rate
from socp_margin.margin.classes import Classes
from socp_margin.margin.problem import MarginProblem, problem_for
from socp_margin.moments.from_json import read_moments


class Posed(NamedTuple):
    """Two classes, and whichever rates were given."""

    classes: Classes
    max_fnr: float | None
    max_fpr: float | None
    bound: str
    standardised: bool

    def problem(self) -> MarginProblem:
        """The problem, with an open rate set just inside the frontier."""
        rates = choose_rates(self.classes, self.bound, self.max_fnr, self.max_fpr)
        return problem_for(self.classes, *rates, self.bound)


def open_table(source: Source, reading: Reading, expected: Collection[str], notes: Notes) -> Table:
    """The table in a source, whose header would hold the ``expected`` names."""
    form = Format(
        reading.delimiter,
        reading.decimal,
        reading.encoding,
        reading.header,
        reading.skip_lines,
        reading.sheet,
    )
    return Table(source, form, expected, notes)


def read_rows(
    source: Source, stack: ExitStack, question: Question, reading: Reading, notes: Notes
) -> Dataset:
    """The labelled rows of a table."""
    _check_rates(question, "--max-fnr", "--max-fpr")
    ignore = reading.ignore or []
    names = [name for name in (question.label or "", *ignore) if name and not name.isdecimal()]
    table = open_table(source, reading, names, notes)
    if question.label is None:
        last = table.columns[-1]
        raise InputError(
            "Name the column that holds the classes with --label, such as --label "
            f"{table.names[last] if table.has_header else last + 1!r}."
        )
    with progress("Reading") as advance:
        return Dataset(
            table, stack, question.label, question.positive, ignore, reading.drop_missing, advance
        )


def pose(path: Path, question: Question, reading: Reading) -> Posed:
    """The classes in a table, or in a file of moments."""
    with ExitStack() as stack:
        source = Source(path, stack)
        if source.kind == "json":
            classes, question = _given(source, question, reading)
        else:
            from socp_margin.cli.training import Part, estimate

            classes = estimate(
                Part(read_rows(source, stack, question, reading, Notes())), question
            ).classes
    standardised = source.kind != "json" and question.scale != "none"
    return Posed(
        classes, question.max_fnr, question.max_fpr, question.bound or "chebyshev", standardised
    )


def _given(source: Source, question: Question, reading: Reading) -> tuple[Classes, Question]:
    given = read_moments(source)
    for_rows = {
        "--scale": question.scale == "standard",
        "--shrinkage": question.shrinkage not in (None, "none"),
        "--kernel": question.kernel != "linear",
        "--label": question.label,
        "--positive": question.positive,
        "--ignore": reading.ignore,
    }
    if unused := [flag for flag, used in for_rows.items() if used]:
        raise InputError(
            f"{source.name} holds moments, which are used as they are. Leave out {unused[0]}."
        )
    open_ones = {
        key: value for key, value in given.settings.items() if getattr(question, key) is None
    }
    question = replace(question, **open_ones)
    _check_rates(question, "max_fnr", "max_fpr")
    return MarginProblem(given.positive, given.negative, 0.5, 0.5)._classes, question


def _check_rates(question: Question, *names: str) -> None:
    check_bound(bound := question.bound or "chebyshev")
    for name, rate in zip(names, (question.max_fnr, question.max_fpr), strict=True):
        if rate is not None:
            check_rate(rate, name, bound)

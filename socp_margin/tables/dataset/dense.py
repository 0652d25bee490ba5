"""Labelled rows, read once and kept as numbers in a temporary file."""

import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.types import Array, Mask
from socp_margin.data.batches import Batches, batch_height
from socp_margin.data.kinds import Kind
from socp_margin.data.ranges import Range, sampled_rows
from socp_margin.data.schema import Coded, Column, Levels
from socp_margin.errors import InputError
from socp_margin.tables.dataset.coding import Coder, Subgroups, Subjects
from socp_margin.tables.dataset.gaps import FILL_OR_DROP, Gaps
from socp_margin.tables.dataset.labels import Labels, is_absent
from socp_margin.tables.dataset.survey import survey
from socp_margin.tables.table import Table

_ID = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid)$"
    r"|^(id[\W_].*|index|idx|row|no\.?|nr\.?|#|unnamed: 0|__index_level_0__)$)"
    r"|[a-z]I[dD]$"
)
_NO_NUMBER = (
    "Fill such gaps with --impute, drop their rows with --drop-missing, or leave the column out "
    "with --ignore."
)
_NO_SUBGROUP = (
    "--subgroup needs a value in every row. Fill it in, with a word such as 'other' if such rows "
    "should have a rate of their own, or drop them with --drop-missing."
)


@dataclass(frozen=True)
class Roles:
    """The parts that a user gives a table's columns, each by its name or position."""

    label: str
    positives: Sequence[str] = ()
    one_vs_rest: bool = False
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    impute: bool = False
    drop_missing: bool = False
    group: str | None = None
    subgroup: str | None = None


class Dataset:
    """A table's labelled ``rows``, coded under the ``schema`` of its feature ``columns``."""

    def __init__(self, table: Table, stack: ExitStack, roles: Roles, advance: Advance) -> None:
        self.table, self.roles, self.label = table, roles, table.find(roles.label, "--label")
        self.group = None if roles.group is None else table.find(roles.group, "--group")
        if self.group == self.label:
            raise InputError("--group names the label column. Name the column of subjects.")
        self.subgroup = None if roles.subgroup is None else table.find(roles.subgroup, "--subgroup")
        if self.subgroup == self.label:
            raise InputError("--subgroup names the label column. Name another, such as a site.")
        if self.subgroup is not None and self.subgroup == self.group:
            raise InputError(
                "--group and --subgroup name the same column. A subject stays on one side of each "
                "split, but a subgroup needs rows on both. Leave one of the two out."
            )
        kinds = self._choose_columns()
        self.columns, self.names = list(kinds), [table.names[j] for j in kinds]
        for name in self.names:
            table.named(name)  # a saved model must be able to find each one again
        levels = {j: Levels() for j, kind in kinds.items() if kind == Kind.CATEGORY}
        self._file, self._sides = (
            stack.enter_context(tempfile.SpooledTemporaryFile(2**22))  # noqa: SIM115
            for _ in range(2)
        )
        self._read(Coder(table, self.columns, levels), advance)
        self._describe()

    def _ignored(self) -> set[int]:
        if self.label in (ignored := self.table.leave_out(self.roles.ignore)):
            raise InputError(
                f"--ignore names the label column, {self.roles.label}. Leave that flag out."
            )
        return ignored

    def _choose_columns(self) -> dict[int, Kind]:
        table, roles = self.table, self.roles
        categorical = {table.find(column, "--categorical") for column in roles.categorical}
        ignored = self._ignored()
        others = {self.label, self.group, self.subgroup, *ignored}
        columns = [j for j in table.columns if j not in others]
        kinds = survey(table, columns, categorical | table.categorical) if columns else {}
        empty = [j for j, kind in kinds.items() if kind == Kind.EMPTY]
        if len(empty) == len(columns):
            raise InputError(
                f"{table.name} has no feature columns beside the label. Check --ignore and "
                "--delimiter."
            )
        self._note("Ignored {} column{}: {}.", [table.names[j] for j in sorted(ignored)])
        self._note("Left out {} empty column{}: {}.", [table.names[j] for j in empty])
        return {j: kind for j, kind in kinds.items() if kind != Kind.EMPTY}

    def _read(self, coder: Coder, advance: Advance) -> None:
        table, roles = self.table, self.roles
        labels = Labels(table, self.label, roles.positives, roles.one_vs_rest)
        gaps, positives = Gaps(table, roles.drop_missing), 0
        filled = np.zeros(len(self.columns), dtype=int)
        named, subjects = [j for j in (self.group, self.label) if j is not None], Subjects()
        parts = None if self.subgroup is None else Subgroups(table, self.subgroup)
        for rows in coder.read(*([parts.column] if parts else []), *named):
            absent = np.column_stack([is_absent(text) for text in rows.texts[-len(named) :]])
            whole = gaps.find(rows, absent, named, FILL_OR_DROP)
            if parts is not None:
                absent = is_absent(subgroups := rows.texts[-len(named) - 1])[:, None]
                whole &= gaps.find(rows, absent, [parts.column], _NO_SUBGROUP)
            if not roles.impute:
                whole &= gaps.find(rows, np.isnan(rows.numbers), coder.numeric, _NO_NUMBER)
            gaps.count(rows, whole)
            positive, X = (
                labels.positive(rows.texts[-1], whole, rows.lines),
                coder.code(rows, whole),
            )
            if roles.impute:
                filled += np.isnan(X).sum(axis=0)
            if self.group is not None:
                subjects.add(rows.texts[-2], whole)
            if parts is not None:
                parts.add(subgroups, whole)
            positives += int(positive.sum())
            self._file.write(np.ascontiguousarray(X).data)
            self._sides.write(positive.data)
            advance(table.reader.share_read)
        gaps.report()
        self.dropped, self._filled = gaps.dropped, filled.tolist()
        self.schema = tuple(
            Column(name, "category", tuple(coder.levels[j].names))
            if j in coder.levels
            else Column(name, gaps=count > 0, range=Range.of(values))
            for j, name, count, values in zip(
                self.columns, self.names, self._filled, self._sample(gaps.kept).T, strict=True
            )
        )
        counts = positives, gaps.kept - positives
        self.rows = Batches(
            self._batches,
            np.array(labels.classes()),
            counts,
            len(self.columns),
            self.schema,
            subjects.codes(),
            parts.groups() if parts else None,
        )

    def _sample(self, rows: int) -> Array:
        """Some of the rows, from all through the file."""
        width, parts = len(self.columns), []
        for i in sampled_rows(rows, width):
            self._file.seek(8 * width * i)
            parts.append(np.frombuffer(self._file.read(8 * width)))
        return np.array(parts)

    def _batches(self) -> Iterator[tuple[Array, Mask]]:
        """The rows in order, and which are positive."""
        rows, width, height = self.rows.shape[0], len(self.columns), batch_height(self.schema)
        for start in range(0, rows, height):
            self._file.seek(8 * width * start)
            self._sides.seek(start)
            positive = np.frombuffer(self._sides.read(height), dtype=bool)
            X = np.frombuffer(self._file.read(8 * width * len(positive))).reshape(-1, width)
            yield X.view(Coded), positive

    def _describe(self) -> None:
        """Say what was made of the columns, and warn of any that looks like a row id."""
        categories = [
            f"{c.name} ({n:,} value{'s' * (n > 1)})" for c in self.schema if (n := len(c.levels))
        ]
        self._note("Read {} column{} as categories: {}.", categories)
        gappy = [f"{name} ({n:,})" for name, n in zip(self.names, self._filled, strict=True) if n]
        self._note("Filled gaps with the median, and marked them, in {} column{}: {}.", gappy)
        X = np.asarray(next(self._batches())[0])
        for j, column, values in zip(self.columns, self.schema, X[:2000].T, strict=True):
            if column.kind == "number" and (_ID.search(column.name) or _counts_rows(values)):
                self.table.note(
                    f"{column.name!r} looks like a row id, and is being used as a "
                    f"feature. If it is one, leave it out with --ignore {j + 1}.",
                    is_warning=True,
                )

    def _note(self, template: str, items: Collection[str]) -> None:
        if count := len(items):
            listed = ", ".join(list(items)[:40]) + ", …" * (count > 40)
            self.table.note(template.format(f"{count:,}", "s" * (count > 1), listed))


def _counts_rows(values: Array) -> bool:
    """Whether whole numbers that hardly repeat mostly rise, or run without gaps in some order."""
    if len(values) < 8 or (values % 1).any():
        return False
    distinct = np.unique(values)
    rising = (np.diff(values) > 0).mean() > 0.75 and len(values) >= 20
    dense = distinct[-1] - distinct[0] < 1.1 * len(values)
    return len(distinct) > 0.85 * len(values) and bool(rising or dense)

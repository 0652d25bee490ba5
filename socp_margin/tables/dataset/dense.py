"""Labelled rows, read once and kept as numbers in a temporary file."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.text import count_of, first_few
from socp_margin._util.types import Array, Mask
from socp_margin.data.batches import Batches, batch_height
from socp_margin.data.giveaways import ROWS_FOR_IDS, Leak, find_ids, find_leaks, id_warning
from socp_margin.data.kinds import ColumnKind
from socp_margin.data.ranges import sampled_rows
from socp_margin.data.schema import Coded, Column, Levels
from socp_margin.errors import InputError
from socp_margin.notes import Phrase
from socp_margin.tables.blocks import TextColumn
from socp_margin.tables.dataset.audit import Audit
from socp_margin.tables.dataset.coding import Coder, SubgroupColumn, SubjectColumn, look_alikes
from socp_margin.tables.dataset.faults import for_each_column, refusal
from socp_margin.tables.dataset.gaps import FILL_OR_DROP, NO_NUMBER, NO_SUBGROUP, Gaps
from socp_margin.tables.dataset.labels import Labels, is_absent
from socp_margin.tables.dataset.roles import Roles, note_columns
from socp_margin.tables.dataset.survey import survey
from socp_margin.tables.features import Rows, note_gap_words
from socp_margin.tables.messages import message
from socp_margin.tables.table import Table

_BYTES_IN_MEMORY = 2**22  # A small table never touches the disk.
_FLOAT_BYTES = 8
_CLASSES_AT_ONCE = 2**20


class Dataset:
    """A table's labelled ``rows``, coded under the ``schema`` of its feature ``columns``.

    ``label``, ``group`` and ``subgroup`` are positions in the table, and ``names`` are those of
    the features. ``dropped`` counts the rows that lacked a cell.
    """

    def __init__(self, table: Table, stack: ExitStack, roles: Roles, advance: Advance) -> None:
        self.table = table
        self.roles = roles
        places = roles.locate(table)
        self.label, self.group, self.subgroup = places
        kinds = self._choose_features()
        self.columns = list(kinds)
        self.names = [table.names[j] for j in kinds]
        audit = Audit(table, roles, places, kinds)
        if roles.lacks_label(table) or any(kind.is_unusable for kind in kinds.values()):
            raise refusal(table, audit.faults(advance))
        self._file = _RowFile(stack, len(self.columns))
        levels = {j: Levels() for j, kind in kinds.items() if kind == ColumnKind.CATEGORY}
        try:
            for name in self.names:
                table.named(name)  # This refuses a name by which a saved model could not find it.
            self._read(Coder(table, self.columns, levels), advance)
        except InputError:
            # Reading stops at the first fault, and the user should hear of them all.
            if faults := audit.faults(advance):
                raise refusal(table, faults) from None
            raise
        note_gap_words(table, levels)
        self._warn_of_giveaways()

    def _choose_features(self) -> dict[int, ColumnKind]:
        """The kind of each column that has no other role, and is not empty."""
        table = self.table
        categorical = {table.find(column, "categorical") for column in self.roles.categorical}
        ignored = self.roles.leave_out_ignored(table, self.label)
        others = {self.label, self.group, self.subgroup, *ignored}
        columns = [j for j in table.columns if j not in others]
        kinds = survey(table, columns, categorical) if columns else {}
        empty = [j for j, kind in kinds.items() if kind == ColumnKind.EMPTY]
        if len(empty) == len(columns):
            raise InputError(
                message(
                    "{table} has no feature columns beside the label. Check {IGNORE} and "
                    "{DELIMITER}.",
                    table=table.name,
                )
            )
        note_columns(table, "Ignored {}", [table.names[j] for j in sorted(ignored)])
        note_columns(table, "Left out {}", [table.names[j] for j in empty], "empty column")
        return {j: kind for j, kind in kinds.items() if kind != ColumnKind.EMPTY}

    def _read(self, coder: Coder, advance: Advance) -> None:
        table, roles = self.table, self.roles
        labels = Labels(table, self.label, roles.positives, roles.one_vs_rest)
        gaps = Gaps(table, roles.drop_missing)
        subjects = SubjectColumn()
        subgroups = None if self.subgroup is None else SubgroupColumn(table, self.subgroup)
        filled = np.zeros(len(self.columns), dtype=int)
        others = [j for j in (self.subgroup, self.group, self.label) if j is not None]
        for rows in coder.read(*others):
            texts = dict(zip(others, rows.texts[-len(others) :], strict=True))
            kept = self._complete_rows(rows, texts, coder, gaps)
            gaps.count(rows, kept)
            positive = labels.positive(texts[self.label], kept, rows.lines)
            labels.require_few()
            X = coder.code(rows, kept)
            if roles.impute:
                filled += np.isnan(X).sum(axis=0)
            if self.group is not None:
                subjects.add(texts[self.group], kept)
            if subgroups is not None:
                subgroups.add(texts[subgroups.column], kept)
            self._file.append(X, positive)
            advance(table.share_read)
        gaps.report()
        self.dropped = gaps.dropped
        self.schema = self._schema(coder, filled.tolist())
        self.rows = Batches(
            read=lambda: self._file.batches(batch_height(self.schema)),
            labels=np.array(labels.classes()),
            counts=(self._file.positives, self._file.rows - self._file.positives),
            width=len(self.columns),
            schema=self.schema,
            groups=subjects.codes(),
            subgroups=subgroups.groups() if subgroups else None,
        )
        self._note_coding(filled.tolist())

    def _complete_rows(
        self, rows: Rows, texts: dict[int, TextColumn], coder: Coder, gaps: Gaps
    ) -> Mask:
        """Which rows have every cell that is needed of them."""
        required = [j for j in (self.group, self.label) if j is not None]
        absent = np.column_stack([is_absent(texts[j]) for j in required])
        complete = gaps.find(rows, absent, required, FILL_OR_DROP)
        if self.subgroup is not None:
            absent = is_absent(texts[self.subgroup])[:, None]
            complete &= gaps.find(rows, absent, [self.subgroup], NO_SUBGROUP)
        if not self.roles.impute:
            complete &= gaps.find(rows, np.isnan(rows.numbers), coder.numeric, NO_NUMBER)
        return complete

    def _schema(self, coder: Coder, filled: list[int]) -> tuple[Column, ...]:
        schema = []
        for k, (j, name) in enumerate(zip(self.columns, self.names, strict=True)):
            if j in coder.levels:
                schema.append(Column(name, "category", tuple(coder.levels[j].names)))
            else:
                schema.append(Column(name, gaps=filled[k] > 0))
        return tuple(schema)

    def _note_coding(self, filled: list[int]) -> None:
        categories = [
            f"{column.name} ({count_of(len(column.levels), 'value')})"
            for column in self.schema
            if column.levels
        ]
        note_columns(self.table, "Read {} as categories", categories)
        twins = [
            f"{first!r} and {second!r} in {column.name}"
            for column in self.schema
            for first, second in look_alikes(column.levels)
        ]
        if twins:
            self.table.note(
                f"Kept apart values that look alike: {first_few(twins)}. If they mean the same, "
                "spell them the same."
            )
        with_gaps = [f"{name} ({n:,})" for name, n in zip(self.names, filled, strict=True) if n]
        note_columns(self.table, "Filled gaps with the median, and marked them, in {}", with_gaps)

    def _warn_of_giveaways(self) -> None:
        categories = [k for k, column in enumerate(self.schema) if column.kind == "category"]
        first_batch, _ = next(self.rows.read())
        for k in find_ids(np.asarray(first_batch)[:ROWS_FOR_IDS], self.names, categories):
            self.table.note(id_warning(repr(self.names[k]), self._leave_out(k)), is_warning=True)
        self._warn_of_leaks(find_leaks(*self._file.sample_of_each_class(), categories))

    def _warn_of_leaks(self, leaks: list[Leak]) -> None:
        for leak in leaks:
            warning = leak.warning(repr(self.names[leak.column]), self._leave_out(leak.column))
            self.table.note(warning, is_warning=True)

    def _leave_out(self, k: int) -> Phrase:
        (ignore,) = for_each_column(self.table, "ignore", [self.columns[k]])
        return message("leave it out with {ignore}", ignore=ignore)


class _RowFile:
    """Coded rows and their classes, kept on disk so that memory does not grow with the table."""

    def __init__(self, stack: ExitStack, width: int) -> None:
        self.rows = 0
        self.positives = 0
        self._width = width
        self._numbers = _temporary_file(stack)
        self._classes = _temporary_file(stack)

    def append(self, X: Array, positive: Mask) -> None:
        self._numbers.write(np.ascontiguousarray(X).data)
        self._classes.write(positive.data)
        self.rows += len(positive)
        self.positives += int(positive.sum())

    def batches(self, height: int) -> Iterator[tuple[Array, Mask]]:
        """The rows in order, and which are positive. Several readings may go on at once."""
        for start in range(0, self.rows, height):
            self._classes.seek(start)
            positive = np.frombuffer(self._classes.read(height), dtype=bool)
            yield self._read(start, len(positive)).view(Coded), positive

    def sample_of_each_class(self) -> tuple[Array, Mask]:
        """Some rows of each class, however rare it is, and which of them are positive."""
        chosen: list[int] = []
        classes: list[bool] = []
        for side, count in ((True, self.positives), (False, self.rows - self.positives)):
            ranks = np.array(sampled_rows(count, self._width))
            self._classes.seek(0)
            for start in range(0, self.rows, _CLASSES_AT_ONCE):
                positive = np.frombuffer(self._classes.read(_CLASSES_AT_ONCE), dtype=bool)
                members = start + np.flatnonzero(positive == side)
                chosen += members[ranks[(ranks >= 0) & (ranks < len(members))]].tolist()
                ranks -= len(members)
            classes += [side] * len(ranks)
        return np.concatenate([self._read(i, 1) for i in chosen]), np.array(classes)

    def _read(self, start: int, rows: int) -> Array:
        row_bytes = _FLOAT_BYTES * self._width
        self._numbers.seek(start * row_bytes)
        return np.frombuffer(self._numbers.read(rows * row_bytes)).reshape(-1, self._width)


def _temporary_file(stack: ExitStack) -> IO[bytes]:
    return stack.enter_context(tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY))

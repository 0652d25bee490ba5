"""Score the rows of a table with a fitted model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.types import Array, Mask
from socp_margin.data.ranges import far_warning, sample_size
from socp_margin.data.reservoir import Reservoir
from socp_margin.data.schema import Coded, Levels
from socp_margin.errors import InputError
from socp_margin.estimators.encoder import count_unseen, unseen_note
from socp_margin.estimators.wrapped import first_step, last_step, layout_of, sign_of
from socp_margin.tables.dataset.coding import Coder
from socp_margin.tables.dataset.gaps import FILL_OR_DROP, Gaps
from socp_margin.tables.dataset.labels import is_absent
from socp_margin.tables.dataset.sparse import is_wide, read_sparse
from socp_margin.tables.features import Rows
from socp_margin.tables.formats.libsvm import Libsvm
from socp_margin.tables.table import Table
from socp_margin.tables.writer import ScoreWriter
from socp_margin.workflows.model_inputs import ModelInputs

_REMEDY = "Fill it in, drop such rows with --drop-missing, or fit again with --impute."


class Scored(NamedTuple):
    """A block of rows, which of them were ``kept``, and scikit-learn's score for each of those."""

    rows: Rows
    kept: Mask
    scores: Array


class TableScorer:
    """A fitted model, matched to the columns of a table.

    The ``others``, and then the ``label`` that each row needs, end the ``texts`` of what is read.
    """

    def __init__(
        self,
        model: Any,
        table: Table,
        ignore: Sequence[str],
        drop_missing: bool,
        label: int | None = None,
        others: Sequence[int] = (),
    ) -> None:
        self._label, self._others = label, [*others] if label is None else [*others, label]
        self.model, self.table, self.gaps = model, table, Gaps(table, drop_missing)
        self._inputs = inputs = ModelInputs(model)
        self._used = [k for k, column in enumerate(inputs.schema) if column.kind != "empty"]
        self._schema = [inputs.schema[k] for k in self._used]
        columns = _columns(model, inputs.names, self._used, table, ignore, self._others[::-1])
        if label is not None and label in columns:
            raise InputError(
                f"{table.names[label]!r} is one of the model's features. Name the column of true "
                "classes with --label."
            )
        found = zip(columns, self._schema, strict=True)
        self.coder = Coder(table, columns, {j: Levels(c.levels) for j, c in found if c.levels})
        linear = hasattr(first_step(model), "coef_")
        self.sparse = linear and is_wide(table) and 0 not in columns and self._others in ([], [0])

    def read(self, *, to_copy: bool = False) -> Iterator[Scored]:
        """Score every row, and note what is amiss once all are read."""
        if self.sparse:
            labelled = self._label is not None
            for rows, kept, X in read_sparse(
                self.table, self.coder.columns, self.gaps, labelled=labelled
            ):
                yield self._scored(rows, kept, self._inputs.score_parts([X]))
            return
        inputs, numeric = self._inputs, self.coder.numeric
        takes_gaps = [inputs.takes_gaps[k] for k in self._used if not inputs.schema[k].levels]
        needed, unseen = ~np.array(takes_gaps, dtype=bool), np.zeros(len(self._used), dtype=int)
        sample = Reservoir(sample_size(len(self._used)), len(self._used))
        for rows in self.coder.read(*self._others, to_copy=to_copy):
            kept = self.gaps.find(rows, np.isnan(rows.numbers) & needed, numeric, _REMEDY)
            if self._label is not None:
                kept &= self.gaps.find(
                    rows, is_absent(rows.texts[-1])[:, None], [self._label], FILL_OR_DROP
                )
            self.gaps.count(rows, kept)
            if kept.any():
                unseen += count_unseen(self._schema, coded := self.coder.code(rows, kept))
                sample.add(coded)
                yield self._scored(rows, kept, inputs.score(self._widened(coded)))
        self.gaps.report()
        if note := unseen_note(self._schema, unseen):
            self.table.note(note)
        names = [self.table.names[j] for j in self.coder.columns]
        if warning := far_warning(names, [inputs.ranges[k] for k in self._used], sample.rows):
            self.table.note(f"Warning: {warning}")

    def write(self, stream: BinaryIO, advance: Advance) -> dict[Any, int]:
        """Write the table as CSV with each row's score and prediction, and count the classes."""
        labels, counts = self.model.classes_.tolist(), np.zeros(2, dtype=int)
        writer = ScoreWriter(
            self.table, stream, self.coder.numeric, labels, [0] if self.sparse else None
        )
        for rows, kept, scores in self.read(to_copy=True):
            counts += np.bincount(sides := (scores > 0).astype(np.intp), minlength=2)
            writer.write(rows, kept, sign_of(self.model) * scores, sides)
            advance(self.table.reader.share_read)
        stream.flush()
        return dict(zip(labels, counts.tolist(), strict=True))

    def _scored(self, rows: Rows, kept: Mask, scores: Array) -> Scored:
        if not (finite := np.isfinite(scores)).all():
            place = self.table.place(rows.lines[kept][finite.argmin()])
            raise InputError(f"{place} is too large to score. Check its numbers.")
        return Scored(rows, kept, scores)

    def _widened(self, coded: Coded) -> Coded:
        """The rows, with a gap in each column that the model takes but does not use."""
        if len(self._used) == (n := len(self._inputs.schema)):
            return coded
        wide = np.full((len(coded), n), np.nan)
        wide[:, self._used] = coded
        return wide.view(Coded)


def _columns(
    fitted: Any,
    names: list[str],
    used: list[int],
    table: Table,
    ignore: Sequence[str],
    spare: list[int],
) -> list[int]:
    """The table's column for each of the model's inputs that is ``used``.

    Without names to go by, the first ``spare`` column is no feature, nor are the others while
    there are too many columns.
    """
    ignored = table.leave_out(ignore)
    if names and table.has_header:
        names = [names[k] for k in used]
        found = [table.named(name) for name in names]
        if missing := [name for name, j in zip(names, found, strict=True) if j is None]:
            listed = ", ".join(map(repr, missing[:10])) + f" and {len(missing) - 10} more" * (
                len(missing) > 10
            )
            raise InputError(
                f"{table.name} lacks the column{'s' * (len(missing) > 1)} {listed}, which the "
                "model needs. Add or rename them. If the file was misread, give --delimiter or "
                "--skip-lines."
            )
        columns = [j for j in found if j is not None]
        if len(set(columns)) < len(columns):
            twice = table.names[Counter(columns).most_common(1)[0][0]]
            raise InputError(
                f"Two of the model's features match the column {twice!r}. Give each its own."
            )
        if isinstance(table.reader, Libsvm) and (
            extra := sorted({*table.columns[1:]} - {*columns})
        ):
            table.note(
                f"The model has no weight for {len(extra):,} of the file's features, such as "
                f"{table.names[extra[0]]!r}. Check that both files count their features alike."
            )
        return columns

    columns = [j for j in table.columns if j not in ignored]
    trained = layout_of(last_step(fitted, innermost=True))
    if len(columns) != fitted.n_features_in_ or spare:
        if not ignored and trained is not None and trained.width == table.columns[-1] + 1:
            as_trained = [place - 1 for place in trained.features]
            columns = columns if spare and spare[0] in as_trained else as_trained
        for k, j in enumerate(spare):
            if j in columns and (not k or len(columns) > fitted.n_features_in_):
                columns.remove(j)
        if len(columns) != fitted.n_features_in_:
            raise InputError(
                f"{table.name} has {len(columns)} columns{' beside the label' * bool(spare)} and "
                f"the model needs {fitted.n_features_in_}, but "
                f"{'the file' if names else 'the model'} has no names to match them by. Leave "
                "the others out with --ignore."
            )
    if names or table.has_header or len(columns) < len(table.columns):
        listed = ", ".join(str(j + 1) for j in columns[:12]) + ", …" * (len(columns) > 12)
        table.note(f"With no names to match, took columns {listed} as the features, in that order.")
    return [columns[k] for k in used]

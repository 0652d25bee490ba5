"""Score the rows of a table with a fitted model."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from scipy import sparse

from socp_margin._util.progress import Advance
from socp_margin._util.text import first_few, some_of
from socp_margin._util.types import Array, Indices, Mask
from socp_margin._util.wrappers import deciding_classifier, first_step, innermost
from socp_margin.data.cells import bare
from socp_margin.data.profile import RowCheck
from socp_margin.data.schema import Coded, Levels
from socp_margin.errors import InputError
from socp_margin.estimators.base import VERDICTS
from socp_margin.estimators.explanation import Explainer, strongest
from socp_margin.estimators.fitted import layout_of, sign_of
from socp_margin.notes import Message, Setting
from socp_margin.tables.dataset.coding import Coder
from socp_margin.tables.dataset.gaps import FILL_OR_DROP, Gaps
from socp_margin.tables.dataset.labels import is_absent
from socp_margin.tables.dataset.sparse import is_wide, read_sparse
from socp_margin.tables.features import Rows, warn_of_totals
from socp_margin.tables.table import Table
from socp_margin.tables.writer import Reasons, ScoreWriter
from socp_margin.workflows.model_inputs import ModelInputs, scoring

_GAP_REMEDY = Message(
    "Fill it in, drop such rows with {drop}, or fit again with {impute}.",
    drop=Setting("drop_missing", True),
    impute=Setting("impute", True),
)
# A message lists at most so many columns, because a table may have thousands.
_MOST_NAMES_LISTED = 10
# A referred row gets the first of these that is the name of neither class.
_WORDS_FOR_REFERRED = ("refer", "refer (grey zone)", "undecided")
_REFERRED = VERDICTS.tolist().index("refer")


class Scored(NamedTuple):
    """A block of rows, which of them were ``kept``, and scikit-learn's score for each of those."""

    rows: Rows
    kept: Mask
    scores: Array


class _Block(NamedTuple):
    """A block of rows, and those that were ``kept`` as the model's ``inputs``, coded or sparse."""

    rows: Rows
    kept: Mask
    inputs: Any


class TableScorer:
    """A fitted model, matched to the columns of a table.

    ``others`` are columns to read besides the features, and ``label`` is one that every row must
    have. In each block of rows, they come last among the ``texts``, in that order.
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
        self.model = model
        self.table = table
        self.gaps = Gaps(table, drop_missing)
        self._label = label
        self._others = [*others] if label is None else [*others, label]
        self._inputs = ModelInputs(model)
        self._used = self._inputs.used
        self._schema = [self._inputs.schema[k] for k in self._used]
        table.training_writing = self._inputs.writing

        columns = self._match_columns(ignore)
        if label is not None and label in columns:
            raise InputError(
                Message(
                    "{column!r} is one of the model's features. Name the column of true classes "
                    "with {label}.",
                    column=table.names[label],
                    label=Setting("label"),
                )
            )
        levels = {
            j: Levels(column.levels)
            for j, column in zip(columns, self._schema, strict=True)
            if column.levels
        }
        self.coder = Coder(table, columns, levels)
        # The sparse reader gives the features, and column 0 as the label, but no other column.
        fits_sparse_reader = 0 not in columns and self._others in ([], [0])
        is_bare_linear = hasattr(first_step(model), "coef_")
        self.sparse = is_bare_linear and is_wide(table) and fits_sparse_reader

    def read(self) -> Iterator[Scored]:
        """Score every row, and note what is amiss once all are read."""
        for block in self._blocks(to_copy=False):
            yield Scored(block.rows, block.kept, self._scores(block))

    def write(self, stream: BinaryIO, advance: Advance, reasons: int = 0) -> dict[Any, int]:
        """Write the table as CSV with each row's score, prediction and strongest ``reasons``.

        The result counts the rows that got each prediction.
        """
        explainer = Explainer(self.model) if reasons else None
        reasons = min(reasons, len(self._used))
        names = self._input_names() if reasons else []
        classifier = deciding_classifier(self.model)
        refers = len(set(getattr(classifier, "thresholds_", ()))) > 1
        labels = self.model.classes_.tolist()
        if refers:
            labels.append(self._word_for_referred())
        sign = sign_of(self.model)
        # Sparse rows are too wide to copy, so only their label is.
        copied = [0] if self.sparse else None
        writer = ScoreWriter(self.table, stream, self.coder.numeric, labels, copied, reasons)
        counts = np.zeros(len(labels), dtype=int)
        for block in self._blocks(to_copy=True):
            scores = self._scores(block)
            predicted = (scores > 0).astype(np.intp)
            if refers:
                predicted[classifier.verdict_codes(scores) == _REFERRED] = len(labels) - 1
            counts += np.bincount(predicted, minlength=len(labels))
            why = None
            if explainer is not None and len(scores):
                positions, effects = self._reasons(explainer, block.inputs, reasons)
                why = Reasons(names, positions, sign * effects)
            writer.write(block.rows, block.kept, sign * scores, predicted, why)
            advance(self.table.share_read)
        stream.flush()
        # Reading has refused a table with no rows to score, so there is a last block.
        if block.kept[-1]:
            warn_of_totals(self.table, block.rows)
        return dict(zip(labels, counts.tolist(), strict=True))

    def _match_columns(self, ignore: Sequence[str]) -> list[int]:
        """The table's column for each of the inputs that the model uses."""
        ignored = self.table.leave_out(ignore)
        names = self._inputs.names
        if names and self.table.has_header:
            return _columns_by_name(self.table, [names[k] for k in self._used], names)
        chosen = self._inputs.chosen
        given = [j for j in self.table.columns if j not in ignored and j not in self._others]
        # A file that is as wide as the training file has that file's layout, and not this one.
        is_narrow = not self.table.is_sparse and _columns_as_trained(self.model, self.table) is None
        if chosen and len(given) == len(chosen) < self.model.n_features_in_ and is_narrow:
            listed = first_few([repr(self._inputs.schema[k].name) for k in chosen])
            self.table.note(f"With no names to match, took the columns as {listed}, in that order.")
            return given
        columns = _columns_by_position(
            self.model, self.table, ignored, spare=self._others[::-1], model_has_names=bool(names)
        )
        return [columns[k] for k in self._used]

    def _blocks(self, *, to_copy: bool) -> Iterator[_Block]:
        return self._read_sparse() if self.sparse else self._read_dense(to_copy=to_copy)

    def _read_sparse(self) -> Iterator[_Block]:
        labelled = self._label is not None
        blocks = read_sparse(self.table, self.coder.columns, self.gaps, labelled=labelled)
        for rows, kept, X in blocks:
            yield _Block(rows, kept, self._widened_sparse(X))

    def _read_dense(self, *, to_copy: bool) -> Iterator[_Block]:
        inputs = self._inputs
        takes_gaps = [inputs.takes_gaps[k] for k in self._used if not inputs.schema[k].levels]
        required = ~np.array(takes_gaps, dtype=bool)
        # The warnings name each column as the file does.
        names = [self.table.names[j] for j in self.coder.columns]
        columns = [c._replace(name=name) for c, name in zip(self._schema, names, strict=True)]
        check = RowCheck(columns, [inputs.profile[k] for k in self._used])
        for rows in self.coder.read(*self._others, to_copy=to_copy):
            kept = self._complete_rows(rows, required)
            if kept.any():
                coded = self._as_in_training(self.coder.code(rows, kept))
                check.add(coded)
                yield _Block(rows, kept, self._widened(coded))

        self.gaps.report()
        for note in check.notes():
            self.table.note(note.message, is_warning=note.is_warning)

    def _as_in_training(self, coded: Coded) -> Coded:
        """The rows, with each percentage on the scale that it had in the training file."""
        found = self.table.writing.percentages
        if not found:
            return coded
        factors = np.ones(len(self._used))
        for place, (k, j) in enumerate(zip(self._used, self.coder.columns, strict=True)):
            if j not in self.coder.levels:
                factors[place] = self._inputs.writing.factor(k, found.get(j))
            if factors[place] != 1:
                self.table.note(
                    f"Took the percentages in {self.table.names[j]!r} as in training, where 28.3% "
                    f"was {28.3 if factors[place] > 1 else 0.283}."
                )
        return (coded * factors).view(Coded)

    def _complete_rows(self, rows: Rows, required: Mask) -> Mask:
        """Which rows have every ``required`` number, and a label if one is needed."""
        lacking = np.isnan(rows.numbers) & required
        kept = self.gaps.find(rows, lacking, self.coder.numeric, _GAP_REMEDY)
        if self._label is not None:
            labels = rows.texts[-1]
            # A word such as "NA" is no gap if it is one of the model's classes.
            classes = set(map(str, self.model.classes_))
            is_class = np.array([bare(label) in classes for label in labels.values])
            unlabelled = (is_absent(labels) & ~is_class[labels.codes])[:, None]
            kept &= self.gaps.find(rows, unlabelled, [self._label], FILL_OR_DROP)
        self.gaps.count(rows, kept)
        return kept

    def _scores(self, block: _Block) -> Array:
        rows, kept, inputs = block
        scores = self._inputs.score_parts(self._parts(inputs))
        finite = np.isfinite(scores)
        if not finite.all():
            place = self.table.place(rows.lines[kept][finite.argmin()])
            raise InputError(f"{place} is too large to score. Check its numbers.")
        return scores

    def _parts(self, inputs: Any) -> Iterable[Any]:
        return [inputs] if self.sparse else self._inputs.parts(inputs)

    def _reasons(self, explainer: Explainer, inputs: Any, count: int) -> tuple[Indices, Array]:
        """The positions of each row's strongest inputs, and their parts of its score."""
        with scoring():
            found = [strongest(explainer.values(part), count) for part in self._parts(inputs)]
        positions, effects = map(np.concatenate, zip(*found, strict=True))
        return positions, effects

    def _input_names(self) -> list[str]:
        """What this table calls each of the model's inputs."""
        names = [column.name for column in self._inputs.schema]
        if self.table.has_header or not self._inputs.names:
            for k, j in zip(self._used, self.coder.columns, strict=True):
                names[k] = self.table.names[j]
        return names

    def _word_for_referred(self) -> str:
        # A spreadsheet's filter does not tell letter cases apart.
        taken = {str(label).strip().casefold() for label in self.model.classes_}
        word = next(word for word in _WORDS_FOR_REFERRED if word not in taken)
        if word != _WORDS_FOR_REFERRED[0]:
            self.table.note(f"A class is named 'refer', so referred rows are marked {word!r}.")
        return word

    def _widened(self, coded: Coded) -> Coded:
        """The rows, with a zero in each column that the model takes but does not use."""
        width = len(self._inputs.schema)
        if len(self._used) == width:
            return coded
        wide = np.zeros((len(coded), width))
        wide[:, self._used] = coded
        return wide.view(Coded)

    def _widened_sparse(self, X: Any) -> Any:
        width = len(self._inputs.schema)
        if len(self._used) == width:
            return X
        places = np.array(self._used, dtype=X.indices.dtype)[X.indices]
        return sparse.csr_array((X.data, places, X.indptr), shape=(X.shape[0], width))


def _columns_by_name(table: Table, names: list[str], known: list[str]) -> list[int]:
    """The column for each of the ``names``, which are among those ``known`` in training."""
    found = [table.named(name) for name in names]
    missing = [name for name, j in zip(names, found, strict=True) if j is None]
    if missing:
        raise InputError(_lacks_columns(table, missing))
    columns = [j for j in found if j is not None]
    if len(set(columns)) < len(columns):
        repeated, _ = Counter(columns).most_common(1)[0]
        raise InputError(
            f"Two of the model's features match the column {table.names[repeated]!r}. Give each "
            "its own."
        )
    # A sparse file names its features by number, so one that counts them otherwise matches too.
    if table.is_sparse and (extra := sorted(set(table.columns[1:]) - set(map(table.named, known)))):
        table.note(
            f"The model has no weight for {len(extra):,} of the file's features, such as "
            f"{table.names[extra[0]]!r}. Check that both files count their features alike."
        )
    return columns


def _lacks_columns(table: Table, missing: list[str]) -> Message:
    listed = some_of([repr(name) for name in missing], most=_MOST_NAMES_LISTED)
    return Message(
        "{table} lacks the {noun} {listed}, which the model needs. Add or rename them. If the "
        "file was misread, give {delimiter} or {skip_lines}.",
        table=table.name,
        noun="column" if len(missing) == 1 else "columns",
        listed=listed,
        delimiter=Setting("delimiter"),
        skip_lines=Setting("skip_lines"),
    )


def _columns_by_position(
    model: Any, table: Table, ignored: Collection[int], *, spare: list[int], model_has_names: bool
) -> list[int]:
    """The table's column for each of the model's inputs, where there are no names to go by.

    The first ``spare`` column, which is the label, is never a feature. The others are left out
    only while there are too many columns, because a subgroup may be a feature as well.
    """
    needed = model.n_features_in_
    columns = [j for j in table.columns if j not in ignored]
    if not ignored and (spare or len(columns) != needed):
        as_trained = _columns_as_trained(model, table)
        if as_trained is not None and not (spare and spare[0] in as_trained):
            columns = as_trained
    for j in spare:
        if j in columns and (j == spare[0] or len(columns) > needed):
            columns.remove(j)

    if len(columns) != needed:
        raise InputError(
            Message(
                "{table} has {found} columns{beside} and the model needs {needed}, but {nameless} "
                "has no names to match them by. Leave the others out with {ignore}.",
                table=table.name,
                found=len(columns),
                beside=" beside the label" if spare else "",
                needed=needed,
                nameless="the file" if model_has_names else "the model",
                ignore=Setting("ignore"),
            )
        )
    if model_has_names or table.has_header or len(columns) < len(table.columns):
        listed = first_few([str(j + 1) for j in columns])
        table.note(f"With no names to match, took columns {listed} as the features, in that order.")
    return columns


def _columns_as_trained(model: Any, table: Table) -> list[int] | None:
    """Where the features lay in the training file, if this table is just as wide."""
    layout = layout_of(innermost(model))
    if layout is None or layout.width != table.columns[-1] + 1:
        return None
    return [position - 1 for position in layout.features]

"""Count a model's errors on a labelled table of any length."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.types import Indices, Mask
from socp_margin._util.wrappers import innermost
from socp_margin.data.reservoir import Reservoir
from socp_margin.data.schema import MAX_LEVELS, Levels
from socp_margin.errors import InputError
from socp_margin.estimators.fitted import layout_of, sign_of
from socp_margin.evaluation.decisions import FLAGGED, REFERRED, decisions, zone_width
from socp_margin.evaluation.evaluate import DEFAULT_CONFIDENCE, claims_of, evaluation_of
from socp_margin.evaluation.result import Evaluation
from socp_margin.evaluation.subgroups import Division
from socp_margin.metrics.counts import ErrorCounter
from socp_margin.metrics.held_out import SAMPLED, HeldOut
from socp_margin.notes import Message, Setting
from socp_margin.tables.dataset.coding import level_codes
from socp_margin.tables.dataset.roles import SUBGROUP_IS_LABEL
from socp_margin.tables.features import Rows
from socp_margin.tables.messages import message
from socp_margin.tables.table import Table
from socp_margin.workflows.score import TableScorer


class TableEvaluation(NamedTuple):
    """A ``result`` with its two ``labels``, a sample of the scores, and the rows ``dropped``."""

    result: Evaluation
    labels: tuple[Any, Any]
    held: HeldOut
    dropped: int


def evaluate_table(
    model: Any,
    table: Table,
    label: str | None,
    subgroup: str | None,
    ignore: Sequence[str],
    drop_missing: bool,
    advance: Advance,
) -> TableEvaluation:
    """Check a saved model on a table, in one pass and constant memory.

    ``label`` and ``subgroup`` give columns by name or by position. Each defaults to the one that
    the model was fitted with.
    """
    label_column = _label_column(model, table, label)
    subgroup_column = None if subgroup is None else table.find(subgroup, "subgroups")
    if subgroup_column == label_column:
        raise InputError(SUBGROUP_IS_LABEL)
    labels, claims = claims_of(model)
    sign = sign_of(model)
    own = table.named(claims.column) if claims.column and table.has_header else None
    if subgroup_column is None and own != label_column:
        subgroup_column = own
    others = [] if subgroup_column is None else [subgroup_column]
    scorer = TableScorer(model, table, ignore, drop_missing, label=label_column, others=others)
    counter = ErrorCounter()
    subgroups = Levels()
    positive_scores = Reservoir(SAMPLED)
    negative_scores = Reservoir(SAMPLED)
    filled_gaps = np.zeros(len(scorer.coder.numeric), dtype=int)

    for rows, kept, scores in scorer.read():
        if not scorer.sparse:
            filled_gaps += np.isnan(rows.numbers)[kept].sum(axis=0)
        positive = labels.positive(table, label_column, rows.texts[-1], kept, rows.lines)
        decided = decisions(model, scores)
        codes = None
        if subgroup_column is not None:
            codes = _subgroup_codes(rows, kept, subgroups, table.names[subgroup_column])
        counter.add(positive, decided == FLAGGED, codes, decided == REFERRED)
        positive_scores.add(sign * scores[positive])
        negative_scores.add(sign * scores[~positive])
        advance(table.share_read)

    _note_filled_gaps(table, scorer.coder.numeric, filled_gaps.tolist())
    # An empty cell is a missing subgroup.
    names = [name or None for name in subgroups.names]
    division = Division(names, is_models=None if own is None else subgroup_column == own)
    return TableEvaluation(
        result=evaluation_of(counter, DEFAULT_CONFIDENCE, claims, division),
        labels=labels.classes,
        held=HeldOut(positive_scores.rows, negative_scores.rows, width=zone_width(model)),
        dropped=scorer.gaps.dropped,
    )


def training_label(model: Any) -> str | None:
    """The name of the label column, if the model was fitted to a table."""
    layout = layout_of(innermost(model))
    return layout.label if layout else None


def _label_column(model: Any, table: Table, given: str | None) -> int:
    """The label column: the user's, the format's, or else the one that the model was trained on."""
    if given is not None:
        return table.find(given, "label")
    if table.default_label is not None:
        return table.default_label
    remedy = message("Name the column of true classes with {LABEL}.")
    name = training_label(model)
    if not name:
        raise InputError(remedy)
    column = table.named(name)
    if column is None:
        template = "{table} lacks {name!r}, the label in training. {remedy}"
        raise InputError(message(template, table=table.name, name=name, remedy=remedy))
    return column


def _subgroup_codes(rows: Rows, kept: Mask, subgroups: Levels, column: str) -> Indices:
    """The code of each kept row's subgroup. Those that are new are added to ``subgroups``."""
    # The scorer reads the subgroup just before the label, which is last.
    codes = level_codes(subgroups, rows.texts[-2], kept).astype(np.intp)
    if len(subgroups.names) > MAX_LEVELS:
        raise InputError(
            Message(
                "{column!r} has more than {limit:,} values. Give {subgroups} a column with a few, "
                "such as a site or an age band.",
                column=column,
                limit=MAX_LEVELS,
                subgroups=Setting("subgroups"),
            )
        )
    return codes


def _note_filled_gaps(table: Table, columns: Sequence[int], counts: Sequence[int]) -> None:
    filled = [f"{table.names[j]} ({n:,})" for j, n in zip(columns, counts, strict=True) if n]
    if filled:
        table.note(f"The model filled gaps as it learnt to in training: {', '.join(filled)}.")

"""Count a model's errors on a labelled table of any length."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.types import Indices
from socp_margin.data.reservoir import Reservoir
from socp_margin.data.schema import MAX_LEVELS, Levels
from socp_margin.errors import InputError
from socp_margin.estimators.wrapped import sign_of
from socp_margin.evaluation.evaluate import claims_of, evaluation_of
from socp_margin.evaluation.result import Evaluation
from socp_margin.metrics.counts import Tally
from socp_margin.metrics.held_out import SAMPLED, HeldOut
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
    label: int,
    subgroup: int | None,
    ignore: Sequence[str],
    drop_missing: bool,
    advance: Advance,
) -> TableEvaluation:
    """Check a saved model on a table, in one pass and constant memory."""
    (labels, stated), sign = claims_of(model), sign_of(model)
    others = [] if subgroup is None else [subgroup]
    scorer = TableScorer(model, table, ignore, drop_missing, label, others)
    tally, levels, samples = Tally(), Levels(), (Reservoir(SAMPLED), Reservoir(SAMPLED))
    filled = np.zeros(len(scorer.coder.numeric), dtype=int)
    for rows, kept, scores in scorer.read():
        if not scorer.sparse:
            filled += np.isnan(rows.numbers)[kept].sum(axis=0)
        positive = labels.positive(table, label, rows.texts[-1], kept, rows.lines)
        codes: Indices = np.zeros(len(scores), dtype=np.intp)
        if subgroup is not None:
            used, codes = np.unique(rows.texts[-2].codes[kept], return_inverse=True)
            codes = levels.codes([rows.texts[-2].values[k] for k in used]).astype(np.intp)[codes]
            if len(levels.names) > MAX_LEVELS:
                raise InputError(
                    f"{table.names[subgroup]!r} has more than {MAX_LEVELS:,} values. Give "
                    "--subgroup a column with a few, such as a site or an age band."
                )
        tally.add(positive, (scores > 0) == (sign > 0), codes)
        for sample, own in zip(samples, (positive, ~positive), strict=True):
            sample.add(sign * scores[own])
        advance(table.reader.share_read)
    gappy = zip(scorer.coder.numeric, filled.tolist(), strict=True)
    if listed := ", ".join(f"{table.names[j]} ({n:,})" for j, n in gappy if n):
        table.note(f"The model filled gaps as it learnt to in training: {listed}.")
    names = None if subgroup is None else [name or None for name in levels.names]
    held = HeldOut(samples[0].rows, samples[1].rows)
    return TableEvaluation(
        evaluation_of(tally, 0.95, stated, names), labels.classes, held, scorer.gaps.dropped
    )

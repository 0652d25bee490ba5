"""A wide LIBSVM file as sparse rows, whose zeros are never written out."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.progress import Advance
from socp_margin._util.types import Mask
from socp_margin.data.batches import Batches
from socp_margin.data.giveaways import find_leaks, rows_of_each_class
from socp_margin.data.sparsity import MAX_TABLE_COLUMNS
from socp_margin.errors import InputError
from socp_margin.tables.blocks import CellBlock, TextColumn
from socp_margin.tables.dataset.dense import Dataset
from socp_margin.tables.dataset.gaps import FILL_OR_DROP, Gaps
from socp_margin.tables.dataset.labels import Labels, is_absent
from socp_margin.tables.dataset.roles import Roles, note_columns
from socp_margin.tables.features import Rows
from socp_margin.tables.messages import message
from socp_margin.tables.table import Table

_LABEL = 0  # The label's column in a sparse file. The features follow it.


def is_wide(table: Table) -> bool:
    """Whether the table is sparse, with so many features that it should stay so."""
    return table.reader.sparse is not None and table.reader.sparse.features > MAX_TABLE_COLUMNS


def read_sparse(
    table: Table, columns: Sequence[int], gaps: Gaps, *, labelled: bool
) -> Iterator[tuple[Rows, Mask, Any]]:
    """Each block's lines and labels, which of its rows are kept, and these columns of those."""
    assert table.reader.sparse is not None
    features = np.subtract(columns, 1)
    for block in table.reader.sparse.blocks():
        X = block.X[:, features]
        distinct, codes = np.unique(block.labels, return_inverse=True)
        labels = TextColumn(distinct.tolist(), codes)
        rows = Rows(
            lines=block.lines,
            numbers=np.empty((len(block.lines), 0)),
            texts=[labels],
            block=CellBlock(block.lines, [tuple(block.labels)]),
        )
        kept = gaps.find(rows, is_absent(labels)[:, None] & labelled, [_LABEL], FILL_OR_DROP)
        missing = np.flatnonzero(np.isnan(X.data))
        if missing.size:
            incomplete = np.searchsorted(X.indptr, missing, side="right") - 1
            if not gaps.drop:
                place = table.place(int(block.lines[incomplete[0]]), columns[X.indices[missing[0]]])
                template = "{place} is missing. {remedy}"
                raise InputError(message(template, place=place, remedy=FILL_OR_DROP))
            kept[incomplete] = False
        gaps.count(rows, kept)
        if kept.any():
            yield rows, kept, X[kept]
    gaps.report()


class SparseDataset(Dataset):
    """A ``Dataset`` whose rows are in memory, sparse and as they were written. It has no schema."""

    @staticmethod
    def suits(table: Table, roles: Roles) -> bool:
        """Whether the table is wide, and nothing is asked that needs its columns one by one."""
        if table.reader.sparse is None or not is_wide(table):
            return False
        if roles.categorical or roles.group or roles.subgroup:
            return False
        if roles.impute and table.reader.sparse.has_gaps:
            return False
        return roles.find_label(table) == _LABEL

    def __init__(self, table: Table, roles: Roles, advance: Advance) -> None:
        self.table = table
        self.roles = roles
        self.label = _LABEL
        self.group = None
        self.subgroup = None
        self.schema = ()
        ignored = roles.leave_out_ignored(table, _LABEL)
        note_columns(table, "Ignored {}", [table.names[j] for j in sorted(ignored)])
        self.columns = [j for j in table.columns[1:] if j not in ignored]
        self.names = [table.names[j] for j in self.columns]

        labels = Labels(table, _LABEL, roles.positives, roles.one_vs_rest)
        gaps = Gaps(table, roles.drop_missing)
        blocks = []
        positives = []
        for rows, kept, X in read_sparse(table, self.columns, gaps, labelled=True):
            blocks.append(X)
            positives.append(labels.positive(rows.texts[0], kept, rows.lines))
            labels.require_few()
            advance(table.share_read)
        self.dropped = gaps.dropped
        X, positive = sparse.vstack(blocks, format="csr"), np.concatenate(positives)
        self.rows = Batches.of(X, positive, np.array(labels.classes()), schema=None)
        sample = rows_of_each_class(positive, X.shape[1])
        self._warn_of_leaks(find_leaks(X[sample], positive[sample]))
        table.note(
            f"Kept the {len(self.names):,} features sparse, and so did not standardise them."
        )

"""A wide LIBSVM file as sparse rows, whose zeros are never written out."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.progress import Advance
from socp_margin.data.batches import Batches
from socp_margin.errors import InputError
from socp_margin.tables.blocks import CellBlock, TextColumn
from socp_margin.tables.dataset.dense import Dataset, Roles
from socp_margin.tables.dataset.gaps import FILL_OR_DROP, Gaps
from socp_margin.tables.dataset.labels import Labels, is_absent
from socp_margin.tables.features import Rows
from socp_margin.tables.table import Table

WIDE = 1000  # features, beyond which sparse rows stay sparse


def is_wide(table: Table) -> bool:
    """Whether the table is a LIBSVM file of many features."""
    return table.reader.sparse is not None and table.reader.sparse.features > WIDE


def read_sparse(
    table: Table, columns: Sequence[int], gaps: Gaps, *, labelled: bool
) -> Iterator[tuple[Rows, Any, Any]]:
    """Each block's lines and labels, which of its rows are kept, and these columns of those."""
    assert table.reader.sparse is not None
    places = np.subtract(columns, 1)
    for lines, labels, X in table.reader.sparse.blocks():
        distinct, codes = np.unique(labels, return_inverse=True)
        text, X = TextColumn(distinct.tolist(), codes), X[:, places]
        rows = Rows(lines, np.empty((len(lines), 0)), [text], CellBlock(lines, [tuple(labels)]))
        kept = gaps.find(rows, is_absent(text)[:, None] & labelled, [0], FILL_OR_DROP)
        if (missing := np.flatnonzero(np.isnan(X.data))).size:
            owners = np.searchsorted(X.indptr, missing, side="right") - 1
            if not gaps.drop:
                place = table.place(int(lines[owners[0]]), columns[X.indices[missing[0]]])
                raise InputError(f"{place} is missing. {FILL_OR_DROP}")
            kept[owners] = False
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
        by_column = roles.categorical or roles.group or roles.subgroup
        plain = not (by_column or (roles.impute and table.reader.sparse.has_gaps))
        return plain and table.find(roles.label, "--label") == 0

    def __init__(self, table: Table, roles: Roles, advance: Advance) -> None:
        self.table, self.roles, self.label, self.schema = table, roles, 0, ()
        self.group = self.subgroup = None
        ignored = self._ignored()
        self._note("Ignored {} column{}: {}.", [table.names[j] for j in sorted(ignored)])
        self.columns = [j for j in table.columns[1:] if j not in ignored]
        self.names = [table.names[j] for j in self.columns]
        labels = Labels(table, 0, roles.positives, roles.one_vs_rest)
        gaps, blocks, sides = Gaps(table, roles.drop_missing), [], []
        for rows, kept, X in read_sparse(table, self.columns, gaps, labelled=True):
            blocks.append(X)
            sides.append(labels.positive(rows.texts[0], kept, rows.lines))
            advance(table.reader.share_read)
        self.dropped, X = gaps.dropped, sparse.vstack(blocks, format="csr")
        self.rows = Batches.of(X, np.concatenate(sides), np.array(labels.classes()), None)
        table.note(
            f"Kept the {len(self.names):,} features sparse, and so did not standardise them."
        )

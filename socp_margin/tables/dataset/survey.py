"""Look at a table's first rows to learn what each column holds."""

import sys
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from socp_margin.data.cells import Cell, is_gap
from socp_margin.data.kinds import PROBES, ColumnKind, kind_of
from socp_margin.tables.table import Table

# A column is judged by its first rows, and by some of the distinct cells in them. The columns of a
# wide table share a budget of each, so that its survey takes no longer.
_ROWS = 2000
_LEAST_ROWS = 16
_CELLS_IN_ALL = 2**16
_LEAST_PROBES = 4
_PROBES_IN_ALL = 20_000
_MOST_DISTINCT = 2000  # Far more than any category has, so counting on would only cost memory.


def survey(
    table: Table, columns: Sequence[int], categorical: Collection[int]
) -> dict[int, ColumnKind]:
    """Whether each column is of numbers, a category, empty or unusable.

    The user's ``categorical`` columns come first, then what the file declares, and then a guess.
    """
    rows = min(max(_CELLS_IN_ALL // len(columns), _LEAST_ROWS), _ROWS)
    probes = min(max(_PROBES_IN_ALL // len(columns), _LEAST_PROBES), PROBES)
    declared = {j for j, kind in table.kinds.items() if kind == ColumnKind.CATEGORY}
    categorical = {*categorical, *declared}
    counts = count_cells(table, [j for j in columns if j not in categorical], rows)
    kinds = {
        j: ColumnKind.CATEGORY if j in categorical else kind_of(counts[j], probes) for j in columns
    }
    # The first rows say little of a column that is mostly gaps in them, so it is read to the end.
    unclear = [j for j in counts if kinds[j] != ColumnKind.NUMBER and _is_mostly_gaps(counts[j])]
    for j, all_counts in count_cells(table, unclear, sys.maxsize).items():
        kinds[j] = kind_of(all_counts)
    for j in counts.keys() & table.kinds.keys():
        if kinds[j] != ColumnKind.EMPTY:
            kinds[j] = table.kinds[j]
    return kinds


def count_cells(table: Table, columns: Sequence[int], limit: int) -> dict[int, Counter[Cell]]:
    """How often each cell occurs in the first ``limit`` rows of each column."""
    counts = {j: Counter[Cell]() for j in columns}
    if not columns:
        return counts
    for block in table.blocks():
        # Making a Python object of each cell is slow, and a block may be far longer than the limit.
        rows = block.take(slice(limit))
        for j, found in counts.items():
            if len(found) <= _MOST_DISTINCT:
                values, codes = table.text(rows, j)
                used, times = np.unique(codes, return_counts=True)
                found.update(dict(zip((values[k] for k in used), times.tolist(), strict=True)))
        limit -= len(rows.lines)
        if limit <= 0:
            break
    return counts


def _is_mostly_gaps(counts: Counter[Cell]) -> bool:
    return 2 * sum(count for cell, count in counts.items() if is_gap(cell)) > counts.total()

"""Look at a table's first rows to learn what each column holds."""

import sys
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from socp_margin.data.cells import Cell, is_gap
from socp_margin.data.kinds import MAX_GUESSED_LEVELS, PROBES, ColumnKind, kind_of
from socp_margin.errors import InputError
from socp_margin.notes import Joined, Phrase, Setting
from socp_margin.tables.features import Features
from socp_margin.tables.messages import message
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
    """Whether each column is of numbers, a category or empty. All others are refused at once."""
    rows = min(max(_CELLS_IN_ALL // len(columns), _LEAST_ROWS), _ROWS)
    probes = min(max(_PROBES_IN_ALL // len(columns), _LEAST_PROBES), PROBES)
    counts = _count_cells(table, [j for j in columns if j not in categorical], rows)
    kinds = {
        j: ColumnKind.CATEGORY if j in categorical else kind_of(counts[j], probes) for j in columns
    }
    # The first rows say little of a column that is mostly gaps in them, so it is read to the end.
    unclear = [j for j in counts if kinds[j] != ColumnKind.NUMBER and _is_mostly_gaps(counts[j])]
    for j, all_counts in _count_cells(table, unclear, sys.maxsize).items():
        kinds[j] = kind_of(all_counts)
    if unusable := [j for j, kind in kinds.items() if kind.is_unusable]:
        raise InputError(
            message(
                "{table} has columns that are neither numbers nor categories: {listed}. A category "
                "has values that repeat, and at most {most}; {CATEGORICAL} makes a column one all "
                "the same. To leave them out, add: {remedy}",
                table=table.name,
                listed=", ".join(f"{table.names[j]!r} ({kinds[j]})" for j in unusable),
                most=MAX_GUESSED_LEVELS,
                remedy=for_each_column(table, "ignore", unusable),
            )
        )
    return kinds


def for_each_column(table: Table, setting: str, columns: Collection[int]) -> Phrase:
    """The setting for each column, by its name where that is safe to paste, or its position."""
    uses = Counter(table.names)
    settings = []
    for j in columns:
        name = table.names[j]
        by_name = table.has_header and uses[name] == 1 and name.isprintable() and name[0] != "-"
        settings.append(Setting(setting, name if by_name else j + 1))
    return Joined(settings)


def _count_cells(table: Table, columns: Sequence[int], limit: int) -> dict[int, Counter[Cell]]:
    """How often each cell occurs in the first ``limit`` rows of each column."""
    counts = {j: Counter[Cell]() for j in columns}
    if not columns:
        return counts
    for rows in Features(table, [], columns).read():
        for found, (values, codes) in zip(counts.values(), rows.texts, strict=True):
            if len(found) <= _MOST_DISTINCT:
                used, times = np.unique(codes[:limit], return_counts=True)
                found.update(dict(zip((values[k] for k in used), times.tolist(), strict=True)))
        limit -= len(rows.lines)
        if limit <= 0:
            break
    return counts


def _is_mostly_gaps(counts: Counter[Cell]) -> bool:
    return 2 * sum(count for cell, count in counts.items() if is_gap(cell)) > counts.total()

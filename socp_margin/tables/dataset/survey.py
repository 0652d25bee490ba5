"""Look at a table's first rows to learn what each column holds."""

import shlex
import sys
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from socp_margin.data.cells import Cell, is_gap
from socp_margin.data.kinds import MODEST, Kind, kind_of
from socp_margin.errors import InputError
from socp_margin.tables.features import Features
from socp_margin.tables.table import Table

_ROWS = 2000  # that judge a column, unless it is empty so far
_CELLS = 2**16  # fewer rows are enough for a wide table
_PROBES = 20_000


def survey(table: Table, columns: Sequence[int], categorical: Collection[int]) -> dict[int, Kind]:
    """Whether each column is of numbers, a category or empty. All others are refused at once."""
    kinds = {j: Kind.CATEGORY if j in categorical else Kind.EMPTY for j in columns}
    wanted = min(_ROWS, max(_CELLS // len(columns), 16))
    probes = min(max(_PROBES // len(columns), 4), 400)
    counts = _count(table, [j for j in columns if j not in categorical], wanted)
    kinds |= {j: kind_of(found, probes) for j, found in counts.items()}
    # A column that is mostly gaps so far is judged on all the rows.
    scant = [j for j, found in counts.items() if kinds[j] != Kind.NUMBER and _is_scant(found)]
    kinds |= {j: kind_of(found) for j, found in _count(table, scant, sys.maxsize).items()}
    if unusable := {j: kind for j, kind in kinds.items() if kind in (Kind.DATE, Kind.ID)}:
        listed = ", ".join(f"{table.names[j]!r} ({kind})" for j, kind in unusable.items())
        raise InputError(
            f"{table.name} has columns that are neither numbers nor categories: {listed}. A "
            f"category has values that repeat, and at most {MODEST}; --categorical makes a column "
            f"one all the same. To leave them out, add: {flags(table, '--ignore', unusable)}"
        )
    return kinds


def _count(table: Table, columns: Sequence[int], limit: int) -> dict[int, Counter[Cell]]:
    """How often each cell occurs in the first rows. A column stops at very many distinct ones."""
    counts = {j: Counter[Cell]() for j in columns}
    for rows in Features(table, [], columns).read() if columns else ():
        for found, (values, codes) in zip(counts.values(), rows.texts, strict=True):
            if len(found) <= _ROWS:
                used, times = np.unique(codes[:limit], return_counts=True)
                found.update(dict(zip((values[k] for k in used), times.tolist(), strict=True)))
        if (limit := limit - len(rows.lines)) <= 0:
            break
    return counts


def _is_scant(counts: Counter[Cell]) -> bool:
    return 2 * sum(count for cell, count in counts.items() if is_gap(cell)) > counts.total()


def flags(table: Table, flag: str, columns: Collection[int]) -> str:
    """The flag for each of these columns, ready to paste into a shell."""
    uses = Counter(table.names)
    names = (table.names[j] for j in columns)
    words = (
        name
        if table.has_header and uses[name] == 1 and name.isprintable() and name[0] != "-"
        else str(j + 1)
        for j, name in zip(columns, names, strict=True)
    )
    return " ".join(f"{flag} {shlex.quote(word)}" for word in words)

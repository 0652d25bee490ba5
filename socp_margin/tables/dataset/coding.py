"""A table's feature columns as coded rows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.groups import Groups
from socp_margin.data.schema import MAX_LEVELS, MAX_LEVELS_IN_ALL, Coded, Levels
from socp_margin.errors import InputError
from socp_margin.tables.blocks import TextColumn
from socp_margin.tables.dataset.survey import flags
from socp_margin.tables.features import Features, Rows
from socp_margin.tables.table import Table

# So many subgroups, with so few rows each on average, are ids or measurements.
_MANY, _FEW_ROWS = 20, 4


class Coder:
    """A reader of these ``columns``: those with ``levels`` as categories, the rest as numbers."""

    def __init__(self, table: Table, columns: Sequence[int], levels: Mapping[int, Levels]) -> None:
        self.table, self.columns, self.levels = table, columns, levels
        self.numeric = [j for j in columns if j not in levels]

    def read(self, *others: int, to_copy: bool = False) -> Iterator[Rows]:
        """The table's rows. Their ``texts`` end with those of the ``others``."""
        return Features(self.table, self.numeric, [*self.levels, *others]).read(to_copy=to_copy)

    def code(self, rows: Rows, kept: Mask) -> Coded:
        """The ``kept`` rows, coded. A category that is open learns the values in them."""
        numbers = rows.numbers if kept.all() else rows.numbers[kept]
        if not self.levels:
            return numbers.view(Coded)
        coded = np.empty((len(numbers), len(self.columns)))
        coded[:, [j not in self.levels for j in self.columns]] = numbers
        places = {j: k for k, j in enumerate(self.columns)}
        for (j, levels), column in zip(self.levels.items(), rows.texts, strict=False):
            coded[:, places[j]] = _codes(levels, column, kept)
        self._require_few_levels()
        return coded.view(Coded)

    def _require_few_levels(self) -> None:
        sizes = {j: len(levels.names) for j, levels in self.levels.items()}
        over = [j for j, size in sizes.items() if size > MAX_LEVELS]
        if over or sum(sizes.values()) > MAX_LEVELS_IN_ALL:
            over = over or sorted(sizes, key=sizes.__getitem__)[-3:]
            listed = ", ".join(f"{self.table.names[j]!r} has {sizes[j]:,} or more" for j in over)
            raise InputError(
                f"{self.table.name} has too many categories: the limit is {MAX_LEVELS:,} values in "
                f"a column and {MAX_LEVELS_IN_ALL:,} in all, and {listed}. Merge the rare ones, or "
                f"add: {flags(self.table, '--ignore', over)}"
            )


class Subjects:
    """A column that names each row's subject, kept as an index into its ``levels`` for each row."""

    def __init__(self) -> None:
        self.levels = Levels()
        self._parts: list[Indices] = []

    def add(self, column: TextColumn, kept: Mask) -> None:
        """Take in the ``kept`` rows of a block."""
        self._parts.append(_codes(self.levels, column, kept).astype(np.intp))

    def codes(self) -> Indices | None:
        """The index of every row's subject, or None if no rows were added."""
        return np.concatenate(self._parts) if self._parts else None


class Subgroups:
    """A ``column`` that names each row's part of the population, kept in two bytes a row."""

    def __init__(self, table: Table, column: int) -> None:
        self.column, self._name, self._levels = column, table.names[column], Levels()
        self._parts: list[Indices] = []

    def add(self, column: TextColumn, kept: Mask) -> None:
        """Take in the ``kept`` rows of a block."""
        codes = _codes(self._levels, column, kept)
        if len(self._levels.names) > MAX_LEVELS:
            raise self._too_many(f"more than {MAX_LEVELS:,} values")
        self._parts.append(codes.astype(np.int16))

    def groups(self) -> Groups:
        """The subgroup of every row that was added."""
        codes, names = np.concatenate(self._parts), self._levels.names
        if len(names) > _MANY and len(codes) < _FEW_ROWS * len(names):
            raise self._too_many(f"{len(names):,} values in {len(codes):,} rows")
        return Groups(codes, names)

    def _too_many(self, values: str) -> InputError:
        return InputError(
            f"{self._name!r} has {values}, and each would get its own rate. Give --subgroup a "
            "column with a few, such as a site or an age band. If it names subjects, use --group."
        )


def _codes(levels: Levels, column: TextColumn, kept: Mask) -> Array:
    used = np.flatnonzero(np.bincount(codes := column.codes[kept]))
    lookup = np.zeros(len(column.values))
    lookup[used] = levels.codes([column.values[k] for k in used])
    return np.asarray(lookup[codes])

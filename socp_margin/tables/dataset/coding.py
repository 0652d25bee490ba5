"""A table's feature columns as coded rows."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.groups import Groups
from socp_margin.data.schema import MAX_LEVELS, MAX_LEVELS_IN_ALL, Coded, Levels
from socp_margin.errors import InputError
from socp_margin.tables.blocks import TextColumn
from socp_margin.tables.features import Features, Rows
from socp_margin.tables.messages import message
from socp_margin.tables.table import Table

# So many subgroups, with so few rows each on average, are ids or measurements.
_MANY_SUBGROUPS = 20
_FEW_ROWS = 4


class Coder:
    """A reader of these ``columns``: those with ``levels`` as categories, the rest as numbers."""

    def __init__(self, table: Table, columns: Sequence[int], levels: Mapping[int, Levels]) -> None:
        self.table = table
        self.columns = columns
        self.levels = levels
        self.numeric = [j for j in columns if j not in levels]

    def read(self, *others: int, to_copy: bool = False) -> Iterator[Rows]:
        """The table's rows. Their ``texts`` end with those of the ``others``."""
        return Features(self.table, self.numeric, [*self.levels, *others]).read(to_copy=to_copy)

    def code(self, rows: Rows, kept: Mask) -> Coded:
        """The ``kept`` rows, coded. In training, each category learns the values in them."""
        numbers = rows.numbers if kept.all() else rows.numbers[kept]
        if not self.levels:
            return numbers.view(Coded)
        coded = np.empty((len(numbers), len(self.columns)))
        coded[:, [j not in self.levels for j in self.columns]] = numbers
        places = {j: k for k, j in enumerate(self.columns)}
        for (j, levels), column in zip(self.levels.items(), rows.texts, strict=False):
            coded[:, places[j]] = level_codes(levels, column, kept)
        self._require_few_levels()
        return coded.view(Coded)

    def _require_few_levels(self) -> None:
        """Stop a reading that would learn levels without end. The audit says which to blame."""
        sizes = [len(levels.names) for levels in self.levels.values()]
        if max(sizes) > MAX_LEVELS or sum(sizes) > MAX_LEVELS_IN_ALL:
            raise InputError(f"{self.table.name} has too many categories. Merge the rare ones.")


class SubjectColumn:
    """A column that names each row's subject, kept as an index into its ``levels`` for each row."""

    def __init__(self) -> None:
        self.levels = Levels()
        self._parts: list[Indices] = []

    def add(self, column: TextColumn, kept: Mask) -> None:
        """Take in the ``kept`` rows of a block."""
        self._parts.append(level_codes(self.levels, column, kept).astype(np.intp))

    def codes(self) -> Indices | None:
        """The index of every row's subject, or None if no rows were added."""
        return np.concatenate(self._parts) if self._parts else None


class SubgroupColumn:
    """A ``column`` that names each row's part of the population, kept in two bytes a row."""

    def __init__(self, table: Table, column: int) -> None:
        self.column = column
        self._name = table.names[column]
        self._levels = Levels()
        self._parts: list[Indices] = []

    def add(self, column: TextColumn, kept: Mask) -> None:
        """Take in the ``kept`` rows of a block."""
        codes = level_codes(self._levels, column, kept)
        if len(self._levels.names) > MAX_LEVELS:
            raise self._too_many(f"more than {MAX_LEVELS:,} values")
        self._parts.append(codes.astype(np.int16))

    def groups(self) -> Groups:
        """The subgroup of every row that was added."""
        codes = np.concatenate(self._parts)
        names = self._levels.names
        if len(names) > _MANY_SUBGROUPS and len(codes) < _FEW_ROWS * len(names):
            raise self._too_many(f"{len(names):,} values in {len(codes):,} rows")
        return Groups(codes, names)

    def _too_many(self, values: str) -> InputError:
        return InputError(
            message(
                "{name!r} has {values}, and each would get its own rate. Give {SUBGROUP} a column "
                "with a few, such as a site or an age band. If it names subjects, use {GROUP}.",
                name=self._name,
                values=values,
            )
        )


def look_alikes(levels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Pairs of levels that differ only in a closing stop or comma, or in their letters' width."""
    seen: dict[str, str] = {}
    for level in levels:
        plain = unicodedata.normalize("NFKC", level).rstrip(".,;")
        if plain and seen.setdefault(plain, level) != level:
            yield seen[plain], level


def level_codes(levels: Levels, column: TextColumn, kept: Mask) -> Array:
    """The level of each kept row. A value found only in dropped rows becomes no level."""
    codes = column.codes[kept]
    used = np.flatnonzero(np.bincount(codes))
    lookup = np.zeros(len(column.values))
    lookup[used] = levels.codes([column.values[k] for k in used])
    return np.asarray(lookup[codes])

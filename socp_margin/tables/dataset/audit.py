"""Read the whole of a table that cannot be fitted, to find everything that is wrong with it.

A sound table never comes here, so it is read only once.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.text import count_of, first_few
from socp_margin._util.types import Mask
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.data.kinds import MAX_GUESSED_LEVELS, ColumnKind, are_codes, is_spreadsheet_error
from socp_margin.data.schema import MAX_LEVELS, MAX_LEVELS_IN_ALL, Levels
from socp_margin.errors import InputError
from socp_margin.notes import Joined, Setting, Text
from socp_margin.tables.blocks import Block, NumberHint
from socp_margin.tables.dataset.faults import Fault, for_each_column
from socp_margin.tables.dataset.gaps import FILL_OR_DROP, NO_NUMBER, NO_SUBGROUP, missing_cell
from socp_margin.tables.dataset.labels import Labels, is_absent
from socp_margin.tables.dataset.roles import Roles
from socp_margin.tables.dataset.survey import count_cells
from socp_margin.tables.messages import message
from socp_margin.tables.notation import Notation, find_decimal
from socp_margin.tables.table import Table

_Found = tuple[int, Cell]  # A line, and what a column holds there.
_MAY_BE_A_NAME = "In a text file that word is a gap. If it names a subgroup, spell it another way."


class Audit:
    """A search for faults in features of these ``kinds``, and in the columns that have a role.

    ``places`` are the positions of the label, the group and the subgroup.
    """

    def __init__(
        self,
        table: Table,
        roles: Roles,
        places: tuple[int, int | None, int | None],
        kinds: Mapping[int, ColumnKind],
    ) -> None:
        self._table = table
        self._roles = roles
        self._label, _, self._subgroup = places
        self._required = [j for j in places if j is not None]
        self._kinds = kinds
        self._numeric = [j for j, kind in kinds.items() if kind == ColumnKind.NUMBER]
        self._levels = {j: Levels() for j, kind in kinds.items() if kind == ColumnKind.CATEGORY}
        self._labels = Labels(table, self._label, roles.positives, roles.one_vs_rest)
        self._notation = Notation(table)
        self._gaps: Counter[int] = Counter()
        self._first_gaps: dict[int, _Found] = {}
        self._strays: dict[int, _Found] = {}
        self._mixed_units: dict[int, Text] = {}

    def faults(self, advance: Advance) -> list[Fault]:
        """Every fault, once all the rows are read."""
        faults = [*self._guessed_label(), *self._unusable_columns(), *self._repeated_names()]
        try:
            self._read(advance)
        except InputError as error:
            # The rows beyond a broken line are unknown, so the classes cannot be judged.
            return [Fault(error.phrase), *faults]
        return [
            *faults,
            *self._stray_text(),
            *self._large_categories(),
            *self._doubtful_mark(),
            *self._missing_cells(),
            *self._labels.faults(),
        ]

    def _read(self, advance: Advance) -> None:
        table = self._table
        self._decimal = table.form.decimal or "."
        if table.form.decimal is None:
            # Either mark reads the numbers that leave it in doubt, which is reported later.
            with suppress(InputError):
                self._decimal = find_decimal(table, self._numeric)
        for block in table.blocks(NumberHint(self._numeric, self._decimal)):
            columns = self._sound_numbers()
            plain_columns = block.plain_numbers(columns, self._decimal)
            for j, plain in zip(columns, plain_columns, strict=True):
                try:
                    if plain is None:
                        self._read_cells(block, j)
                    else:
                        self._notation.record_plain(j, plain, block.lines)
                        self._count_gaps(block, j, np.isnan(plain))
                except InputError as error:
                    self._mixed_units[j] = error.phrase
            for j, levels in self._levels.items():
                if len(levels.names) <= MAX_LEVELS:
                    levels.codes(table.text(block, j).values)
            for j in self._required:
                column = table.text(block, j)
                absent = is_absent(column)
                self._count_gaps(block, j, absent)
                if j == self._label and not self._labels.are_too_many:
                    self._labels.positive(column, ~absent, block.lines)
            advance(table.share_read)

    def _sound_numbers(self) -> list[int]:
        return [j for j in self._numeric if j not in self._strays and j not in self._mixed_units]

    def _read_cells(self, block: Block, j: int) -> None:
        values, codes = block.text(j)
        is_gap = np.zeros(len(values), dtype=bool)
        _, first_rows = np.unique(codes, return_index=True)
        for i in np.sort(first_rows).tolist():
            cell, line = values[codes[i]], int(block.lines[i])
            if self._notation.read(j, cell, line, self._decimal) is None:
                if not cells.is_gap(cell):
                    self._strays[j] = line, block.cell(i, j)
                    return
                is_gap[codes[i]] = True
        self._count_gaps(block, j, is_gap[codes])

    def _count_gaps(self, block: Block, j: int, missing: Mask) -> None:
        if missing.any():
            self._gaps[j] += int(missing.sum())
            if j not in self._first_gaps:
                i = int(missing.argmax())
                self._first_gaps[j] = int(block.lines[i]), block.cell(i, j)

    def _ignore(self, *columns: int) -> list[Setting]:
        return for_each_column(self._table, "ignore", columns)

    def _guessed_label(self) -> Iterator[Fault]:
        if self._roles.lacks_label(self._table):
            text = message(
                "Name the column that holds the classes with {LABEL}. It may be {name!r}.",
                name=self._table.names[self._label],
            )
            yield Fault(text, for_each_column(self._table, "label", [self._label]))

    def _unusable_columns(self) -> Iterator[Fault]:
        table, kinds = self._table, self._kinds
        if unusable := [j for j, kind in kinds.items() if kind.is_unusable]:
            text = message(
                "Some columns are neither numbers nor categories: {listed}. A category has values "
                "that repeat, and at most {most}; {CATEGORICAL} makes a column one all the same.",
                listed=", ".join(f"{table.names[j]!r} ({kinds[j]})" for j in unusable),
                most=MAX_GUESSED_LEVELS,
            )
            yield Fault(text, self._ignore(*unusable))

    def _repeated_names(self) -> Iterator[Fault]:
        alike = defaultdict(list)
        for j in (*self._required, *self._kinds):
            alike[self._table.names[j]].append(j)
        for name, (_, *repeats) in alike.items():
            try:
                self._table.named(name)
            except InputError as error:
                yield Fault(error.phrase, self._ignore(*repeats))

    def _stray_text(self) -> Iterator[Fault]:
        table = self._table
        counts = count_cells(table, list(self._strays), sys.maxsize)
        for j, (line, cell) in sorted(self._strays.items()):
            settings = self._ignore(j)
            if is_spreadsheet_error(cell):
                what = "which is a spreadsheet error. Mend the formula, or leave the column out."
            elif cells.is_numeric(cell):
                what = (
                    "but the file's decimal mark was taken to be {mark!r}. Use one mark "
                    "throughout, or name it with {DECIMAL}."
                )
                settings = self._other_mark() or settings
            else:
                what = (
                    "which is not a finite number. Correct it, leave the column out with {IGNORE}, "
                    "or read it as categories with {CATEGORICAL}."
                )
                if are_codes(counts[j]):
                    settings = for_each_column(table, "categorical", [j])
                    self._levels[j] = Levels()
                    self._levels[j].codes(list(counts[j]))
            found = {"place": table.place(line, j), "cell": cells.shown(cell)}
            text = message("{place} holds {cell}, " + what, mark=self._decimal, **found)
            yield Fault(text, settings)
        for j, complaint in sorted(self._mixed_units.items()):
            yield Fault(complaint, self._ignore(j))

    def _other_mark(self) -> list[Setting]:
        """The decimal mark that the user did not give, if the numbers themselves call for it."""
        if self._table.form.decimal is not None:
            with suppress(InputError):
                if (mark := find_decimal(self._table, self._numeric)) != self._decimal:
                    return [_decimal(mark)]
        return []

    def _large_categories(self) -> Iterator[Fault]:
        sizes = {j: len(levels.names) for j, levels in self._levels.items()}
        blamed = []
        total = sum(sizes.values())
        for j in sorted(sizes, key=lambda j: -sizes[j]):
            if sizes[j] > MAX_LEVELS or total > MAX_LEVELS_IN_ALL:
                blamed.append(j)
                total -= sizes[j]
        if blamed:
            text = message(
                "{table} has too many categories: the limit is {each:,} values in a column and "
                "{in_all:,} in all, and {listed}. Merge the rare ones, or leave the column out.",
                table=self._table.name,
                each=MAX_LEVELS,
                in_all=MAX_LEVELS_IN_ALL,
                listed=", ".join(
                    f"{self._table.names[j]!r} has {sizes[j]:,} or more" for j in blamed
                ),
            )
            yield Fault(text, self._ignore(*blamed))

    def _doubtful_mark(self) -> Iterator[Fault]:
        if self._table.form.decimal is None:
            try:
                # A column that is to be left out may have been the one that settled the mark.
                find_decimal(self._table, self._sound_numbers())
            except InputError as error:
                # Spreadsheets part their cells by semicolons where the decimal mark is a comma.
                likely = "," if self._table.reader.delimiter == ";" else "."
                yield Fault(error.phrase, [_decimal(likely)])

    def _missing_cells(self) -> Iterator[Fault]:
        if self._roles.drop_missing:
            return
        for j in self._required:
            if j not in self._gaps:
                continue
            _, first_gap = self._first_gaps[j]
            if j == self._subgroup and cells.bare(first_gap):
                # "NA" may be North America. Pasting a flag would drop that subgroup unnoticed.
                remedy: Text = Joined([_MAY_BE_A_NAME, NO_SUBGROUP])
                yield Fault(self._gaps_in([j], remedy))
            else:
                remedy = NO_SUBGROUP if j == self._subgroup else FILL_OR_DROP
                yield Fault(self._gaps_in([j], remedy), [Setting("drop_missing", True)])
        with_gaps = [j for j in self._sound_numbers() if j in self._gaps]
        if with_gaps and not self._roles.impute:
            yield Fault(self._gaps_in(with_gaps, NO_NUMBER), [Setting("impute", True)])

    def _gaps_in(self, columns: list[int], remedy: Text) -> Text:
        first = min(columns, key=lambda j: self._first_gaps[j][0])
        line, cell = self._first_gaps[first]
        total = sum(self._gaps[j] for j in columns)
        if total > 1:
            remedy = message(
                "There are {gaps}, in {names}. {remedy}",
                gaps=count_of(total, "gap"),
                names=first_few([self._table.names[j] for j in columns]),
                remedy=remedy,
            )
        return missing_cell(self._table.place(line, first), cell, remedy)


def _decimal(mark: str) -> Setting:
    return Setting("decimal", "point" if mark == "." else "comma")

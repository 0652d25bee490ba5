"""The two classes in a label column, however each is spelt."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin._util.types import Array
from socp_margin.data.labels import is_conventional
from socp_margin.data.tables import cells
from socp_margin.data.tables.cells import Cell
from socp_margin.data.tables.table import Table
from socp_margin.errors import InputError


class Labels:
    """The classes of a label column, numbered 0 and 1 in the order that they appear."""

    def __init__(self, table: Table, column: int) -> None:
        self._table, self._column = table, column
        self._spellings: dict[str | float, Counter[str]] = {}

    def codes(self, column: Sequence[Cell], lines: Sequence[int]) -> Array:
        """The number of each cell's class."""
        codes = {}
        for cell, count in Counter(column).items():
            identity = _identity(cell)
            if identity not in self._spellings and len(self._spellings) == 2:
                first, second = map(repr, self.values)
                raise InputError(
                    f"{self._table.place(lines[column.index(cell)], self._column)} holds a third "
                    f"class, {cells.shown(cell)}, after {first} and {second}. Exactly two are "
                    "needed. Correct it, or check --label"
                    + ("." if self._table.has_header else ", or give --header if there is one.")
                )
            spelling = " ".join(cells.bare(cell).split())
            self._spellings.setdefault(identity, Counter())[spelling] += count
            codes[cell] = list(self._spellings).index(identity)
        return np.array([codes[cell] for cell in column], dtype=float)

    @property
    def values(self) -> list[Any]:
        """The classes: whole numbers, booleans, or else each one's commonest spelling."""
        texts = [spellings.most_common(1)[0][0] for spellings in self._spellings.values()]
        if {text.lower() for text in texts} <= {"true", "false"}:
            return [text.lower() == "true" for text in texts]
        whole = [
            int(n)
            for n in self._spellings
            if isinstance(n, float) and n % 1 == 0 and abs(n) < 2**53
        ]
        return whole if len(whole) == len(texts) else texts

    def positive(self, given: str | None) -> int:
        """The number of the positive class."""
        values, name = self.values, self._table.names[self._column]
        if len(values) < 2:
            raise InputError(
                f"Every row of {self._table.name} has the class {values[0]!r} in {name!r}. Give "
                "rows of both classes, or check --label."
            )
        if given is None and is_conventional(values):
            return values.index(1)
        if given is None or _identity(given) not in self._spellings:
            wrong = "" if given is None else f"--positive {given} is not a class. "
            raise InputError(
                f"{wrong}The classes in {name!r} are {values[0]!r} and {values[1]!r}. Name the one "
                "that must not be missed with --positive."
            )
        return list(self._spellings).index(_identity(given))


def _identity(cell: Cell) -> str | float:
    """What all spellings of a class share: 1, 1.0 and +1 are one class, as are Sick and sick."""
    values = (cells.number(cell, mark) for mark in ".,")
    return next((value for value in values if value is not None), cells.key(cell))

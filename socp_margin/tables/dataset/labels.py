"""The two classes in a label column, however each is spelt."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin._util.types import Indices, Mask
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.data.labels import is_conventional
from socp_margin.errors import InputError
from socp_margin.tables.blocks import TextColumn
from socp_margin.tables.table import Table

_LISTED = 12  # the classes that are remembered for a message


class Labels:
    """The classes of a label column, as the two sides of a classifier.

    ``positives`` are the user's names for the positive side. With ``one_vs_rest`` there may be
    several, and any number of other classes.
    """

    def __init__(
        self, table: Table, column: int, positives: Sequence[str], one_vs_rest: bool
    ) -> None:
        self._table, self._column, self._one_vs_rest = table, column, one_vs_rest
        self._given = {
            _identity(name): name for name in (positives if one_vs_rest else positives[-1:])
        }
        self._wanted = self._given.keys() or {1.0}
        self._spellings: dict[str | float, Counter[str]] = {}

    def positive(self, column: TextColumn, kept: Mask, lines: Indices) -> Mask:
        """Which of the ``kept`` rows are positive."""
        codes = column.codes[kept]
        counts, sides = np.bincount(codes), np.zeros(len(column.values), dtype=bool)
        for k in np.flatnonzero(counts).tolist():
            identity = _identity(cell := column.values[k])
            sides[k] = identity in self._wanted
            if (
                identity not in self._spellings
                and len(self._spellings) >= 2
                and not self._one_vs_rest
            ):
                raise self._third_class(cell, int(lines[kept][(codes == k).argmax()]))
            if sides[k] or identity in self._spellings or len(self._spellings) <= _LISTED:
                spelling = " ".join(cells.bare(cell).split())
                self._spellings.setdefault(identity, Counter())[spelling] += int(counts[k])
        return np.asarray(sides[codes])

    def classes(self) -> list[Any]:
        """The labels of the positive and the negative side, once every row is read."""
        values, name = self._values(), self._table.names[self._column]
        if len(values) < 2:
            raise InputError(
                f"Every row of {self._table.name} has the class {values[0]!r} in {name!r}. Give "
                "rows of both classes, or check --label."
            )
        absent = [text for identity, text in self._given.items() if identity not in self._spellings]
        if absent or not (self._given or is_conventional(values)):
            wrong = f"--positive {absent[0]} is not a class. " if absent else ""
            *others, last = [*map(repr, values[:_LISTED]), *["more"] * (len(values) > _LISTED)]
            raise InputError(
                f"{wrong}The classes in {name!r} are {', '.join(others)} and {last}. Name the one "
                "that must not be missed with --positive."
            )
        sides = list(zip(values, (k in self._wanted for k in self._spellings), strict=True))
        positives, negatives = ([v for v, side in sides if side == it] for it in (True, False))
        if not negatives:
            raise InputError(f"--positive names every class in {name!r}. Leave one to be negative.")
        if len(values) == 2:
            return [*positives, *negatives]
        label = " or ".join(sorted(map(str, positives)))
        rest = f"not {label}" if len(positives) == 1 else f"not ({label})"
        return [label, str(negatives[0]) if len(negatives) == 1 else rest]

    def _values(self) -> list[Any]:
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

    def _third_class(self, cell: Cell, line: int) -> InputError:
        first, second = map(repr, self._values())
        header = "" if self._table.has_header else ", or give --header if there is one"
        return InputError(
            f"{self._table.place(line, self._column)} holds a third class, {cells.shown(cell)}, "
            f"after {first} and {second}. To set the --positive classes against all the others, "
            f"give --one-vs-rest. Otherwise correct it, or check --label{header}."
        )


class KnownLabels:
    """A fitted model's two ``classes``, to which labels are matched as they were in training.

    ``positives`` are the labels that were set against all the others, if the fit did so.
    """

    def __init__(
        self, positive: Any, negative: Any, positives: Sequence[str] | None = None
    ) -> None:
        self.classes, self._rest = (positive, negative), False if positives else None
        self.neither = f"which is neither of the model's classes, {positive!r} and {negative!r}"
        self._sides: dict[str | float, bool] = {}
        for label, side in (
            (negative, False),
            *((p, True) for p in (positive, *(positives or ()))),
        ):
            self._sides[_identity(str(label))] = side
            if isinstance(label, bool):
                self._sides[float(label)] = side

    def side(self, label: Any) -> bool | None:
        """Whether a label is positive, or None if it is of neither class."""
        if label in self.classes:
            return bool(label == self.classes[0])
        return self._sides.get(_identity(cells.as_cell(label)), self._rest)

    def positive(
        self, table: Table, column: int, text: TextColumn, kept: Mask, lines: Indices
    ) -> Mask:
        """Which of the ``kept`` rows of a table's label column are positive."""
        codes, sides = text.codes[kept], np.zeros(len(text.values), dtype=bool)
        for k in np.flatnonzero(np.bincount(codes)).tolist():
            if (side := self.side(cell := text.values[k])) is None:
                place = table.place(int(lines[kept][(codes == k).argmax()]), column)
                raise InputError(
                    f"{place} holds {cells.shown(cell)}, {self.neither}. Correct it, or check "
                    "--label."
                )
            sides[k] = side
        return np.asarray(sides[codes])


def is_absent(column: TextColumn) -> Mask:
    """Which rows have no label."""
    gaps = np.array([cells.key(value) in cells.NO_LABEL for value in column.values])
    return np.asarray(gaps[column.codes])


def _identity(cell: Cell) -> str | float:
    """What all spellings of a class share: 1, 1.0 and +1 are one class, as are Sick and sick."""
    values = (cells.number(cell, mark) for mark in ".,")
    return next((value for value in values if value is not None), cells.key(cell))

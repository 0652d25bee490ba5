"""The two classes in a label column, however each is spelt."""

import difflib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin._util.types import Indices, Mask
from socp_margin.data import cells
from socp_margin.data.cells import Cell
from socp_margin.data.labels import is_conventional, yes_among, yes_note
from socp_margin.errors import InputError
from socp_margin.notes import Setting
from socp_margin.tables.blocks import TextColumn
from socp_margin.tables.dataset.faults import Fault, refusal
from socp_margin.tables.messages import message
from socp_margin.tables.table import Table

_LISTED = 12
_MOST_CLASSES = 1000  # More are measurements or ids, and keeping them would only cost memory.
_LARGEST_EXACT_INTEGER = 2**53


class Labels:
    """The classes of a label column, as the two sides of a classifier.

    ``positives`` are the user's names for the positive side. With ``one_vs_rest`` there may be
    several, and any number of other classes.
    """

    def __init__(
        self, table: Table, column: int, positives: Sequence[str], one_vs_rest: bool
    ) -> None:
        self._table = table
        self._column = column
        self._one_vs_rest = one_vs_rest
        names = positives if one_vs_rest else positives[-1:]
        self._given = {_identity(name): name for name in names}
        # With no name given, 1 or yes is positive. ``classes`` refuses labels that leave doubt.
        self._positives = set(self._given) or {1.0, "yes", "y"}
        self._spellings: dict[str | float, Counter[str]] = {}
        self._third: tuple[int, Cell] | None = None  # The line and the cell of a third class.

    @property
    def are_too_many(self) -> bool:
        """Whether the column holds so many values that it cannot be one of classes."""
        return len(self._spellings) > _MOST_CLASSES and not self._one_vs_rest

    def require_few(self) -> None:
        """Refuse such a column without reading on."""
        if self.are_too_many:
            raise refusal(self._table, self.faults())

    def positive(self, column: TextColumn, kept: Mask, lines: Indices) -> Mask:
        """Which of the ``kept`` rows are positive."""
        codes = column.codes[kept]
        counts = np.bincount(codes)
        is_positive = np.zeros(len(column.values), dtype=bool)
        for k in np.flatnonzero(counts).tolist():
            cell = column.values[k]
            identity = _identity(cell)
            is_positive[k] = identity in self._positives
            is_new = identity not in self._spellings
            if is_new and len(self._spellings) == 2:
                self._third = int(lines[kept][(codes == k).argmax()]), cell
            if is_positive[k] or not is_new or len(self._spellings) <= _MOST_CLASSES:
                spelling = " ".join(cells.bare(cell).split())
                self._spellings.setdefault(identity, Counter())[spelling] += int(counts[k])
        return np.asarray(is_positive[codes])

    def classes(self) -> list[Any]:
        """The labels of the positive and the negative side, once every row is read."""
        if faults := self.faults():
            raise refusal(self._table, faults)
        values = self._values()
        if not self._given and (yes := yes_among(values)) is not None:
            self._table.note(yes_note(yes))
        classes = dict(zip(self._spellings, values, strict=True))
        positives = [value for key, value in classes.items() if key in self._positives]
        negatives = [value for key, value in classes.items() if key not in self._positives]
        if len(values) == 2:
            return [*positives, *negatives]
        label = " or ".join(sorted(map(str, positives)))
        rest = f"not {label}" if len(positives) == 1 else f"not ({label})"
        return [label, str(negatives[0]) if len(negatives) == 1 else rest]

    def faults(self) -> list[Fault]:
        """What keeps the classes from making two sides, once every row is read."""
        values = self._values()
        name = self._table.names[self._column]
        if not values:
            return [Fault(message("{name!r} is empty. Check {LABEL}.", name=name))]
        if len(values) == 1:
            template = (
                "Every row of {table} has the class {value!r} in {name!r}. Give rows of both "
                "classes, or check {LABEL}."
            )
            return [Fault(message(template, table=self._table.name, value=values[0], name=name))]
        if self.are_too_many:
            template = "{name!r} has over {most:,} values, so they are not classes. Check {LABEL}."
            return [Fault(message(template, name=name, most=_MOST_CLASSES))]
        faults = []
        if self._third is not None and not self._one_vs_rest:
            faults.append(self._third_class(*self._third))
        absent = [text for identity, text in self._given.items() if identity not in self._spellings]
        if absent or not (self._given or is_conventional(values) or yes_among(values)):
            faults.append(self._unknown_positive(values, name, absent))
        elif self._spellings.keys() <= self._positives:
            template = "{POSITIVE} names every class in {name!r}. Leave one to be negative."
            faults.append(Fault(message(template, name=name)))
        return faults

    def _values(self) -> list[Any]:
        """The classes: whole numbers, booleans, or else each one's commonest spelling."""
        texts = [spellings.most_common(1)[0][0] for spellings in self._spellings.values()]
        if {text.lower() for text in texts} <= {"true", "false"}:
            return [text.lower() == "true" for text in texts]
        integers = [
            int(value)
            for value in self._spellings
            if isinstance(value, float) and value % 1 == 0 and abs(value) < _LARGEST_EXACT_INTEGER
        ]
        return integers if len(integers) == len(texts) else texts

    def _unknown_positive(self, values: list[Any], name: str, absent: list[str]) -> Fault:
        sizes = [spellings.total() for spellings in self._spellings.values()]
        listed = [repr(value) for value in values[:_LISTED]]
        if len(values) > _LISTED:
            listed.append("more")
        question = message(
            "The classes in {name!r} are {others} and {last}. Name the one that must not be missed "
            "with {POSITIVE}.",
            name=name,
            others=", ".join(listed[:-1]),
            last=listed[-1],
        )
        if absent:
            template = "{POSITIVE} {given} is not a class. {question}"
            text = message(template, given=absent[0], question=question)
            close = difflib.get_close_matches(absent[0], list(map(str, values)), 1)
            # A later setting replaces the wrong one, except where several may be given.
            replaces = not self._one_vs_rest and len(values) == 2
            return Fault(text, [Setting("pos_label", each) for each in close if replaces])
        commonest = int(np.argmax(sizes))
        if len(values) <= _LISTED and 2 * sizes[commonest] >= sum(sizes):
            guess = values[:commonest] + values[commonest + 1 :]
            why = "the rarer class" if len(guess) == 1 else "every class but the commonest"
        else:
            guess, why = [values[commonest]], "the commonest class"
        text = message("{question} The guess below is {why}.", question=question, why=why)
        return Fault(text, [Setting("pos_label", value) for value in guess])

    def _third_class(self, line: int, cell: Cell) -> Fault:
        first, second, *_ = self._values()
        no_header = message(", or give {HEADER} if there is one")
        text = message(
            "{place} holds a third class, {cell}, after {first!r} and {second!r}. To set the "
            "{POSITIVE} classes against all the others, give {ONE_VS_REST}. Otherwise correct it, "
            "or check {LABEL}{more}.",
            place=self._table.place(line, self._column),
            cell=cells.shown(cell),
            first=first,
            second=second,
            more="" if self._table.has_header else no_header,
        )
        return Fault(text, [Setting("one_vs_rest", True)])


class KnownLabels:
    """A fitted model's two ``classes``, to which labels are matched as they were in training.

    ``positives`` are the labels that were set against all the others, if the fit did so.
    """

    def __init__(
        self, positive: Any, negative: Any, positives: Sequence[str] | None = None
    ) -> None:
        self.classes = positive, negative
        # Any other label is negative if the fit was of one against the rest, and otherwise wrong.
        self._rest = False if positives else None
        self.neither = f"which is neither of the model's classes, {positive!r} and {negative!r}"
        self._sides: dict[str | float, bool] = {}
        self._add(negative, is_positive=False)
        for label in (positive, *(positives or ())):
            self._add(label, is_positive=True)

    def side(self, label: Any) -> bool | None:
        """Whether a label is positive, or None if it is of neither class."""
        if label in self.classes:
            return bool(label == self.classes[0])
        return self._sides.get(_identity(cells.as_cell(label)), self._rest)

    def positive(
        self, table: Table, column: int, text: TextColumn, kept: Mask, lines: Indices
    ) -> Mask:
        """Which of the ``kept`` rows of a table's label column are positive."""
        codes = text.codes[kept]
        is_positive = np.zeros(len(text.values), dtype=bool)
        for k in np.flatnonzero(np.bincount(codes)).tolist():
            side = self.side(text.values[k])
            if side is None:
                raise InputError(
                    message(
                        "{place} holds {cell}, {neither}. Correct it, or check {LABEL}.",
                        place=table.place(int(lines[kept][(codes == k).argmax()]), column),
                        cell=cells.shown(text.values[k]),
                        neither=self.neither,
                    )
                )
            is_positive[k] = side
        return np.asarray(is_positive[codes])

    def _add(self, label: Any, *, is_positive: bool) -> None:
        self._sides[_identity(str(label))] = is_positive
        if isinstance(label, bool):  # A file may write True as 1.
            self._sides[float(label)] = is_positive


def is_absent(column: TextColumn) -> Mask:
    """Which rows have no label."""
    gaps = np.array([cells.is_absent(value) for value in column.values])
    return np.asarray(gaps[column.codes])


def _identity(cell: Cell) -> str | float:
    """What all spellings of a class share: 1, 1.0 and +1 are one class, as are Sick and sick."""
    values = (cells.number(cell, mark) for mark in ".,")
    return next((value for value in values if value is not None), cells.key(cell))

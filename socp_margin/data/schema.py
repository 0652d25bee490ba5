"""What each column of a table holds, and the codes that stand for its categories."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

import numpy as np

from socp_margin._util.types import Array
from socp_margin.data import cells
from socp_margin.data.cells import Cell

# Each level becomes a feature, and a covariance grows with the square of their number.
MAX_LEVELS = 1000
MAX_LEVELS_IN_ALL = 5000
UNSEEN = -1.0  # The code of a value that training never saw.
_PLAIN_NUMBER = re.compile(r"[+-]?\d{1,40}(\.\d{0,40})?", re.ASCII)


class Column(NamedTuple):
    """One column of a schema.

    A category's ``levels`` are its values, with "" for a gap. ``gaps`` says whether a column of
    numbers had any in training.
    """

    name: str
    kind: Literal["number", "category", "empty"] = "number"
    levels: tuple[str, ...] = ()
    gaps: bool = False


class Coded(np.ndarray):
    """Rows as numbers under a schema: NaN for a gap, and a level's index for a category."""


class Levels:
    """The values of a category, numbered as they appear.

    A category that is given its ``known`` values is closed: it learns no others. ``gap_words``
    are the words, such as "NA", that were taken for a gap.
    """

    def __init__(self, known: Iterable[str] | None = None) -> None:
        self.names = list(known or ())
        self.gap_words: set[str] = set()
        self._closed = known is not None
        self._exact = {name: k for k, name in enumerate(self.names)}
        self._codes = {_identity(name): k for k, name in enumerate(self.names)}

    def codes(self, values: Sequence[Cell]) -> Array:
        """The code of each value, which is ``UNSEEN`` for a new value of a closed category."""
        return np.array([self._code(value) for value in values], dtype=float)

    def _code(self, value: Cell) -> float:
        return self._known_code(value) if self._closed else self._learnt_code(value)

    def _learnt_code(self, value: Cell) -> int:
        name = level_name(value)
        if not name and (word := _spelling(value)):
            self.gap_words.add(word)
        if name in self._exact:
            return self._exact[name]
        identity = _identity(name)
        if identity in self._codes and not isinstance(value, cells.DeclaredLevel):
            return self._codes[identity]
        self._codes[identity] = self._exact[name] = len(self.names)
        self.names.append(name)
        return len(self.names) - 1

    def _known_code(self, value: Cell) -> float:
        """The code that training gave to this text, whichever kind of source it now comes from.

        So "NA" is a value if it was one in training, and otherwise a gap.
        """
        name = _spelling(value)
        if name in self._exact:
            return self._exact[name]
        identity = _identity(name)
        if identity in self._codes:
            return self._codes[identity]
        if "" in self._exact and cells.key(name) in cells.NO_LABEL:
            return self._exact[""]
        # A short code in another case is taken for a known one, unless it could be several.
        alike = [k for known, k in self._codes.items() if known.lower() == identity.lower()]
        return alike[0] if len(alike) == 1 else UNSEEN


def level_name(value: Cell) -> str:
    """The value as a level: its text without padding, or "" for a gap."""
    return "" if cells.is_absent(value) else _spelling(value)


def _spelling(value: Cell) -> str:
    return " ".join(cells.bare(value).split())


def _identity(name: str) -> str:
    """What all spellings of a value share. 1 is 1.0 and Yes is yes, but the code Aa is not aa."""
    if _PLAIN_NUMBER.fullmatch(name):
        whole, _, fraction = f"{Decimal(name):f}".partition(".")
        fraction = fraction.rstrip("0")
        return f"{whole}.{fraction}" if fraction else f"{int(whole)}."  # int makes -0 into 0.
    return name.casefold() if len(name) > 2 or name.lower() == "no" else name


def expanded_width(columns: Iterable[Column]) -> int:
    """The number of features: one for a number, one more for its gaps, and one for each level."""
    return sum(1 + c.gaps if c.kind == "number" else len(c.levels) for c in columns)

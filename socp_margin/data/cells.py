"""What one cell means: a number, a gap, a name or a label."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, time
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from socp_margin._util.types import Array

Cell: TypeAlias = str | float
Record: TypeAlias = tuple[int, list[Cell]]  # The line on which it starts, and its cells.

# "-" and "none" are gaps among numbers, but they can be classes.
NO_LABEL = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
GAPS = NO_LABEL | {"-", "--", "—", ".", "none", "nil", "missing", "n.a.", "-nan"}
_TRUTHS = {"true": 1.0, "false": 0.0}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a\0"))
_SIGNS = str.maketrans("−–’\xa0\u202f\u2009０１２３４５６７８９．，－＋", "--'   0123456789.,-+")
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # Full-width forms to ASCII.
_ACCOUNTING = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-")  # (5) and 5- are negative.
_UNIT = re.compile(r"(?<![\d.,])[$€£¥₹] ?(?=[-+(]?[\d.,])|(?<=[\d)]) ?[$€£¥₹%](?=\)?$)")
_LONGEST_NUMBER = 1000  # A longer cell is text, and the patterns would be slow on it.
_LONGEST_SHOWN = 40
NEEDS_QUOTES = re.compile(r'[",\r\n]|^ ')


class Value(str):
    """Text from a source that has its own mark for a gap, so that "NA" is a value like any other.

    Only in a column of numbers does such a word still stand for a gap.
    """

    __slots__ = ()


class DeclaredLevel(Value):
    """A value that its source lists as a level, so that it is no spelling of another."""

    __slots__ = ()


class Numeral(NamedTuple):
    """A number as it was written: its value, and any thousands separator and unit."""

    value: float
    grouping: str = ""
    unit: str = ""


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups are of three digits, or of two as in India.
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{thousands}' ])(?:\d{{2,3}}(?P=mark))*\d{{3}}"
    plain = rf"(?:\d+(?:[{decimal}]\d*|\.)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{grouped}(?:[{decimal}]\d+)?|{plain})", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def bare(cell: Cell) -> str:
    """The cell's text without padding, invisible characters or single quotes."""
    text = str(cell)
    if not text.isascii() or not text.isprintable():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    text = text.strip()
    if len(text) > 1 and text[0] + text[-1] in ("''", '""', "“”", "‘’"):
        return text[1:-1].strip()
    return text


def key(cell: Cell) -> str:
    """What is left of a name or label when case and spacing do not count."""
    text = bare(cell)
    return "".join((text if text.isascii() else text.translate(_NARROW)).casefold().split())


def shown(cell: Cell) -> str:
    """The cell, quoted and cut to fit a message."""
    text = bare(cell)
    return repr(text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 1] + "…")


def is_gap(cell: Cell) -> bool:
    """Whether the cell says that a number is missing."""
    return key(cell) in GAPS


def is_absent(cell: Cell) -> bool:
    """Whether the cell says that a class or a category's value is missing."""
    return not bare(cell) if isinstance(cell, Value) else key(cell) in NO_LABEL


def numeral(cell: Cell, decimal: str) -> Numeral | None:
    """The cell as a number with this decimal mark, or None if it is no finite number."""
    grouping = unit = ""
    if isinstance(cell, str):
        text = bare(cell)
        if len(text) > _LONGEST_NUMBER:
            return None
        # A leading apostrophe is how spreadsheets mark a number typed as text.
        text = text.translate(_SIGNS).removeprefix("'")
        if found := _UNIT.search(text):
            unit = found[0].strip()
            text = text[: found.start()] + text[found.end() :]
        if negative := _ACCOUNTING.fullmatch(text):
            text = "-" + (negative[1] or negative[2])
        match = _PATTERNS[decimal].fullmatch(text)
        if match is None:
            truth = _TRUTHS.get(text.lower())
            return None if truth is None else Numeral(truth)
        grouping = match["mark"] or ""
        cell = text.replace(grouping, "").replace(decimal, ".")
    value = float(cell)
    return Numeral(value, grouping, unit) if math.isfinite(value) else None


def number(cell: Cell, decimal: str) -> float | None:
    """The cell's value with this decimal mark, or None if it is no finite number."""
    found = numeral(cell, decimal)
    return None if found is None else found.value


def is_numeric(cell: Cell) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_text(cell: Cell) -> bool:
    """Whether the cell is neither a number nor a gap."""
    return not is_numeric(cell) and not is_gap(cell)


def marks(cell: Cell) -> str | None:
    """The decimal marks that the cell allows, or None if its value does not depend on the mark."""
    if not isinstance(cell, str) or ("." not in cell and "," not in cell):
        return None
    values = {mark: number(cell, mark) for mark in _PATTERNS}
    if values["."] == values[","]:
        return None
    return "".join(mark for mark, value in values.items() if value is not None)


def plain_numbers(column: Sequence[Cell], decimal: str) -> Array | None:
    """The values, or None if any cell needs a closer look than Python's own reading gives."""
    try:
        joined = "\n".join(column)  # type: ignore[arg-type]
    except TypeError:  # Some cells are numbers already, as in a workbook.
        if any(isinstance(cell, str) for cell in column):
            return None
        joined = ""
    # Python's float would accept 1_000 and the digits of other scripts, and misread a point that
    # groups digits.
    if not joined.isascii() or "_" in joined or (decimal == "," and "." in joined):
        return None
    quick = joined.replace(",", ".").split("\n") if joined and decimal == "," else column
    try:
        values = np.array(quick, dtype=float)
    except ValueError:
        return None
    return values if len(values) == len(column) and np.isfinite(values).all() else None


def as_cell(value: Any) -> Cell:
    """A value of a workbook as a cell."""
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)

"""What one cell means: a number, a gap, a name or a label."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from socp_margin._util.types import Array

Cell: TypeAlias = str | float
Record: TypeAlias = tuple[int, list[Cell]]  # the line on which it starts, and its cells

# "-" and "none" are gaps among numbers, but they can be classes.
NO_LABEL = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
_GAPS = NO_LABEL | {"-", "--", "—", ".", "none", "nil", "missing", "n.a.", "-nan"}
_TRUTHS = {"true": 1.0, "false": 0.0}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
_SIGNS = str.maketrans("−–’\xa0\u202f\u2009０１２３４５６７８９．，－＋", "--'   0123456789.,-+")
_ACCOUNTING = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-")  # two ways to write a negative


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups are of three digits, or of two as in India.
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{thousands}' ])(?:\d{{2,3}}(?P=mark))*\d{{3}}"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d+)?|[{decimal}]\d+|\d+\."
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def bare(cell: Cell) -> str:
    """The cell's text without padding, invisible characters or single quotes."""
    text = str(cell)
    if not text.isascii() or "\x1a" in text:
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    text = text.strip()
    if len(text) > 1 and text[0] + text[-1] in ("''", '""', "“”", "‘’"):
        return text[1:-1].strip()
    return text


def key(cell: Cell) -> str:
    """What is left of a name or label when case and spacing do not count."""
    return "".join(bare(cell).casefold().split())


def shown(cell: Cell) -> str:
    """The cell, quoted and cut to fit a message."""
    text = bare(cell)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def is_gap(cell: Cell) -> bool:
    """Whether the cell says that a number is missing."""
    return key(cell) in _GAPS


def number(cell: Cell, decimal: str) -> float | None:
    """The cell's value with this decimal mark, or None if it is no finite number."""
    if isinstance(cell, str):
        # A leading apostrophe is how spreadsheets mark a number typed as text.
        text = bare(cell).translate(_SIGNS).removeprefix("'")
        if negative := _ACCOUNTING.fullmatch(text):
            text = "-" + (negative[1] or negative[2])
        if (match := _PATTERNS[decimal].fullmatch(text)) is None:
            return _TRUTHS.get(text.lower())
        cell = (text.replace(match["mark"], "") if match["mark"] else text).replace(decimal, ".")
    return value if math.isfinite(value := float(cell)) else None


def is_numeric(cell: Cell) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_text(cell: Cell) -> bool:
    """Whether the cell is neither a number nor a gap."""
    return not is_numeric(cell) and not is_gap(cell)


def marks(cells: Iterable[Cell]) -> Iterator[tuple[Cell, str]]:
    """Each cell whose value depends on the decimal mark, with the marks that it allows."""
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            values = {mark: number(cell, mark) for mark in _PATTERNS}
            if values["."] != values[","]:
                yield cell, "".join(mark for mark, value in values.items() if value is not None)


def numbers(column: Sequence[Cell], decimal: str) -> Array:
    """A column's values, with NaN wherever there is none."""
    try:
        joined = "\n".join(column)  # type: ignore[arg-type]
    except TypeError:  # a workbook or Parquet file has cells that are numbers already
        joined = "_" if any(isinstance(cell, str) for cell in column) else ""
    # Python's own reading is far quicker, and agrees with `number` in these cases.
    if joined.isascii() and "_" not in joined and (decimal == "." or "." not in joined):
        quick = joined.replace(",", ".").split("\n") if joined and decimal == "," else column
        try:
            values = np.array(quick, dtype=float)
        except ValueError:
            pass
        else:
            if len(values) == len(column):
                return np.where(np.isfinite(values), values, np.nan)
    return np.array([number(cell, decimal) for cell in column], dtype=float)


def as_cell(value: Any) -> Cell:
    """A value of a workbook or a Parquet file as a cell."""
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)

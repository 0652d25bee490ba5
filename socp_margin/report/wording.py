"""Rates as natural frequencies, such as "of 1,000 sick, 50 are missed", and other plain words."""

import math
import re
from collections.abc import Sequence

import numpy as np

from socp_margin.data.labels import Side

ERROR_NAMES = ("false negatives", "false positives")
CLASS_PLURALS = ("positives", "negatives")
ZONE_ON_THE_CURVE = (
    "The grey zone spans the curve between its two thresholds, and keeps the lower rate of each."
)

# Labels that answer a question, and so do not name the rows that have them.
_ANSWERS = frozenset({"true", "false", "yes", "no", "none", "other", "others", "rest"})
_ONE_OR_TWO_WORDS = re.compile(r"[^\W\d_]{3,}([ -][^\W\d_]+)?")
# A sentence with a longer label than this is hard to follow.
_LONGEST_LABEL = 30
# Rounding a smaller count than this to a whole number would change it too much.
SMALLEST_ROUNDED_COUNT = 5
_FATE_OF_ONE = ("is missed", "gets a false alarm")
_FATE_OF_MANY = ("are missed", "get a false alarm")


def rows_labelled(label: object) -> str:
    """The rows of a class, as they follow a number: "sick", or "rows labelled 1"."""
    text = str(label)
    if _ONE_OR_TWO_WORDS.fullmatch(text) and text.lower() not in _ANSWERS:
        return text
    return f"rows labelled {label!r}"


def natural_frequency(
    rate: float, side: Side, labels: Sequence[object], *, bound: bool = True
) -> str:
    """One class's error rate as a count: "of 1,000 sick, at most 100 are missed".

    A ``bound`` is rounded up, and a measured rate to the nearest. A small rate gets a larger base.
    """
    base = 1000
    while (count := _count(rate, base)) < SMALLEST_ROUNDED_COUNT and not count.is_integer():
        base *= 10
    errors = math.ceil(count) if bound else round(rate * base)
    how_many = f"{'at most' if bound else 'about'} {errors:,}" if errors else "none"
    fates = _FATE_OF_ONE if errors == 1 else _FATE_OF_MANY
    if all(len(str(label)) <= _LONGEST_LABEL for label in labels):
        who = rows_labelled(labels[side])
    else:
        who = CLASS_PLURALS[side]
    return f"of {base:,} {who}, {how_many} {fates[side]}"


def _count(rate: float, base: int) -> float:
    """The errors among so many rows, without the rounding error that would make 70 into 71."""
    return round(float(rate) * base, 9)


def how_to_read_scores(*, has_zone: bool) -> str:
    """What a picture of the scores says of a row."""
    if has_zone:
        return "A row left of the grey zone is cleared, one in it referred, and the rest flagged."
    return "A row right of the line is called positive."


def in_full(value: float) -> str:
    """A number with every digit that it has, and no exponent or separator to misread."""
    return np.format_float_positional(value + 0.0, trim="-")


def sentence(text: str) -> str:
    """The text with a capital and a full stop. The rest keeps its case."""
    return f"{text[:1].upper()}{text[1:]}."

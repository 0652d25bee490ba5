"""Rates and advice, as people should read them."""

import math
import re
from collections.abc import Sequence

# Labels that answer a question, and so do not name the rows that have them.
_ANSWERS = frozenset({"true", "false", "yes", "no", "none", "other", "others", "rest"})
_LONGEST_LABEL = 30  # that a sentence can carry


def members(label: object) -> str:
    """The rows of a class, as they follow a number: "sick", or "rows labelled 1"."""
    text = str(label)
    if re.fullmatch(r"[^\W\d_]{3,}([ -][^\W\d_]+)?", text) and text.lower() not in _ANSWERS:
        return text
    return f"rows labelled {label!r}"


def in_people(rate: float, side: int, labels: Sequence[object], *, bound: bool = True) -> str:
    """A rate of the positive (0) or negative (1) class: "of 1,000 sick, at most 100 are missed".

    A ``bound`` is rounded up, and a measured rate to the nearest. A small rate gets a larger base.
    """
    base = 1000
    while 0 < round(rate * base, 9) < 5 and round(rate * base, 9) not in (1, 2, 3, 4):
        base *= 10
    count = math.ceil(round(rate * base, 9)) if bound else round(rate * base)
    how_many = f"{'at most' if bound else 'about'} {count:,}" if count else "none"
    fate = (
        ("is missed", "gets a false alarm") if count == 1 else ("are missed", "get a false alarm")
    )
    short = all(len(str(label)) <= _LONGEST_LABEL for label in labels)
    who = members(labels[side]) if short else ("positives", "negatives")[side]
    return f"of {base:,} {who}, {how_many} {fate[side]}"


def sentence(text: str) -> str:
    """The text with a capital and a full stop. The rest keeps its case."""
    return f"{text[:1].upper()}{text[1:]}."


def as_flags(rates: Sequence[float | None]) -> str:
    """The flags that ask for these two rates. One that is None is left open."""
    given = zip(("--max-fnr", "--max-fpr"), rates, strict=True)
    return " ".join(f"{flag} {100 * rate:.10g}%" for flag, rate in given if rate is not None)


def with_flags(message: str, tune_command: str = "socp-margin fit --tune") -> str:
    """The library's advice on rates, in the command line's spelling."""
    message = re.sub(
        r"use sm\.MarginClassifierCV\(.*\)\.", lambda _: f"run:\n  {tune_command}", message
    )
    message = message.replace("with groups.", "with --group.")
    return re.sub(r"\bmax_(fnr|fpr)\b(=?)", lambda m: f"--max-{m[1]}{' ' * len(m[2])}", message)

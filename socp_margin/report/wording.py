"""Rates and advice, as people should read them."""

import re
from decimal import ROUND_CEILING, Context


def percent(rate: float) -> str:
    """A rate to three digits, which never rounds to zero."""
    return f"{100 * rate:.3g}%"


def at_most(rate: float) -> str:
    """A bound to three digits, rounded up so that it stays true."""
    return percent(float(Context(3, ROUND_CEILING).create_decimal(f"{rate:.12g}")))


def with_flags(message: str, tune_command: str = "socp-margin fit --tune") -> str:
    """The library's advice on rates, in the command line's spelling."""
    message = re.sub(
        r"use sm\.MarginClassifierCV\(.*\)\.", lambda _: f"run:\n  {tune_command}", message
    )
    message = message.replace("with groups.", "with --group.")
    return re.sub(r"\bmax_(fnr|fpr)\b(=?)", lambda m: f"--max-{m[1]}{' ' * len(m[2])}", message)

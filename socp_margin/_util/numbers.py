"""Rates and other numbers, written for people."""

from decimal import ROUND_CEILING, Context

# A worst case under one in a million says only that the classes lie far apart.
_NEGLIGIBLE = 1e-6


def percent(rate: float) -> str:
    """A rate to three digits, which never rounds to zero."""
    return f"{100 * rate:.3g}%"


def at_most(rate: float) -> str:
    """A bound to three digits, rounded up so that it stays true."""
    return percent(float(Context(3, ROUND_CEILING).create_decimal(f"{rate:.12g}")))


def worst_case(rate: float, tolerated: float | None) -> str:
    """A bound for a table. A negligible one has no digits, unless so small a rate was asked for."""
    if 0 < rate < _NEGLIGIBLE <= (tolerated or 1.0):
        return f"below {percent(_NEGLIGIBLE)}"
    return at_most(rate)


def number(value: float, digits: int = 3) -> str:
    """A number to so many digits, with all of its whole part unless that is very long."""
    rounded = float(f"{value:.{digits}g}")
    if 10**digits <= abs(rounded) < 1e12:
        return f"{value:,.0f}"
    # Adding zero turns -0.0 into 0.0.
    return f"{value + 0.0:.{digits}g}"


def counted(errors: int, rows: int) -> str:
    """A measured rate with its counts: "2.83% (6/212)"."""
    return f"{percent(errors / rows)} ({errors:,}/{rows:,})"


def whole_percent(share: float) -> str:
    """A share in whole percent, which reads as 0% or 100% only if it is exactly that."""
    if 0 < share < 1:
        share = min(max(share, 0.01), 0.99)
    return f"{share:.0%}"

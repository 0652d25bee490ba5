"""Tail bounds: how many standard deviations κ an error rate η asks for, and the reverse."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

from socp_margin._util.types import is_number
from socp_margin.errors import InputError
from socp_margin.notes import Message, Setting

_SMALLEST_RATE = 1e-300  # κ² is about 1/rate, and must not overflow


class Bound(NamedTuple):
    """A tail bound: κ(η), its inverse for κ ≥ 0, and its derivative."""

    kappa: Callable[[float], float]
    rate: Callable[[float], float]
    slope: Callable[[float], float]


def _chebyshev_kappa(rate: float) -> float:
    """The one-sided Chebyshev inequality, which holds for every distribution."""
    return math.sqrt((1 - rate) / rate)


def _chebyshev_rate(kappa: float) -> float:
    return 1 / (1 + kappa * kappa)


def _chebyshev_slope(rate: float) -> float:
    return -0.5 / rate / (rate * _chebyshev_kappa(rate))


def _unimodal_kappa(rate: float) -> float:
    """The one-sided Vysochanskij–Petunin inequality. Its two pieces meet at a rate of 1/6."""
    return math.sqrt(4 / (9 * rate) - 1 if rate <= 1 / 6 else 3 * (1 - rate) / (1 + 3 * rate))


def _unimodal_rate(kappa: float) -> float:
    chebyshev = _chebyshev_rate(kappa)
    return max(4 * chebyshev / 9, (4 * chebyshev - 1) / 3)


def _unimodal_slope(rate: float) -> float:
    slope_of_square = -4 / (9 * rate) / rate if rate <= 1 / 6 else -12 / (1 + 3 * rate) ** 2
    return slope_of_square / (2 * _unimodal_kappa(rate))


def _gaussian_kappa(rate: float) -> float:
    return abs(NormalDist().inv_cdf(rate))


def _gaussian_rate(kappa: float) -> float:
    return math.erfc(kappa / math.sqrt(2)) / 2


def _gaussian_slope(rate: float) -> float:
    return -1 / NormalDist().pdf(_gaussian_kappa(rate))


BOUNDS = {
    "chebyshev": Bound(_chebyshev_kappa, _chebyshev_rate, _chebyshev_slope),
    "unimodal": Bound(_unimodal_kappa, _unimodal_rate, _unimodal_slope),
    "gaussian": Bound(_gaussian_kappa, _gaussian_rate, _gaussian_slope),
}


def check_bound(bound: str) -> Bound:
    """The bound of this name."""
    if not isinstance(bound, str) or bound not in BOUNDS:
        raise InputError(f"Unknown bound {bound!r}. Use one of {', '.join(BOUNDS)}.")
    return BOUNDS[bound]


def check_rate(rate: Any, name: str, bound: str = "chebyshev") -> float:
    """The rate as a float, if the bound can use it."""
    if not is_number(rate):
        raise _bad_rate(
            "{name} must be a number between 0 and 1, such as 0.05, not {rate!r}.", name, rate
        )
    if not 0 < rate < 1:
        hint = f" For {rate:g}%, write {rate / 100:g}." if 1 <= rate < 100 else ""
        raise _bad_rate(
            "{name} must lie strictly between 0 and 1, but it is {rate:g}." + hint, name, rate
        )
    if bound != "gaussian" and rate < _SMALLEST_RATE:
        raise _bad_rate(
            "{name} is too small to compute with in double precision. Use at least {rate:g}.",
            name,
            _SMALLEST_RATE,
        )
    if bound == "gaussian" and rate > 0.5:
        raise _bad_rate(
            "The gaussian bound needs {name} ≤ 0.5, but it is {rate:g}: above that the "
            "constraint is not convex. Lower the rate or choose another bound.",
            name,
            rate,
        )
    return float(rate)


def _bad_rate(template: str, name: str, rate: Any) -> InputError:
    return InputError(Message(template, name=Setting(name), rate=rate))


def worst_case_rate(bound: str, clearance: float, spread: float) -> float:
    """The most that a class can err when its mean score clears the plane by ``clearance``."""
    if clearance <= 0:
        return 1.0
    return BOUNDS[bound].rate(clearance / spread) if spread else 0.0


def rounded_up(rate: float) -> str:
    """A short decimal just above a limiting rate, so that typing it in gives a feasible problem."""
    if not 0 < rate < 1:
        return "any rate" if rate <= 0 else "1"
    rate = max(rate, _SMALLEST_RATE)
    # Keep four significant digits of the rate, or of its distance from 1 if that is smaller.
    places = 3 - math.floor(math.log10(min(rate, 1 - rate)))
    # A rate just below a round number goes one step further, as that number would leave no margin.
    steps = math.floor(rate * 10**places + 0.05) + 1
    return f"{steps / 10**places:.15g}"

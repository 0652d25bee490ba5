"""Pull a covariance towards a multiple of the identity: (1 − ρ)Σ + ρ·(tr Σ/n)·I."""

from dataclasses import replace
from typing import Any

from socp_margin._util.types import is_number
from socp_margin.errors import InputError
from socp_margin.moments.statistics import Statistics
from socp_margin.notes import Message, Setting


def check_shrinkage(shrinkage: Any) -> None:
    """Raise InputError unless this is None, "auto" or a number from 0 to 1."""
    named = shrinkage is None or (isinstance(shrinkage, str) and shrinkage == "auto")
    if not (named or (is_number(shrinkage) and 0 <= shrinkage <= 1)):
        raise InputError(
            Message(
                "{name} must be None, 'auto' or from 0 to 1, not {value!r}.",
                name=Setting("shrinkage"),
                value=shrinkage,
            )
        )


def shrink(moments: Statistics, shrinkage: float | str | None, n: int) -> tuple[Statistics, float]:
    """The shrunk moments, and ρ. ``n`` is the dimension of the space that the rows came from."""
    if not shrinkage:
        return moments, 0.0
    size = moments.covariance.size
    if not size:
        return moments, 0.0
    amount = _oas(moments, n) if isinstance(shrinkage, str) else float(shrinkage)
    covariance = moments.covariance.shrunk(amount, ridge=amount * size**2 / n)
    return replace(moments, covariance=covariance), amount


def _oas(moments: Statistics, n: int) -> float:
    """The oracle approximating estimate of Chen, Wiesel, Eldar and Hero, as in scikit-learn.

    Unlike Ledoit-Wolf it needs only the moments, so streamed and merged data give the same ρ.
    """
    assert moments.count is not None
    concentration = moments.covariance.concentration()
    spread = (moments.count + 1) * (concentration - 1 / n)
    return min((concentration + 1) / spread, 1.0) if spread > 0 else 1.0

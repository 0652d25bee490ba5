"""The parts of the population that a certificate counts apart: classes, or their subgroups."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Indices, Mask
from socp_margin.data.groups import Groups
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.margin.members import SIDES
from socp_margin.margin.rates import NAMES, ByRate
from socp_margin.metrics import binomial

_LISTED = 5


class TooFewRowsError(InfeasibleError, InputError):
    """The error for rows too few to certify any threshold, however good the scores."""


class Stratum(NamedTuple):
    """A whole class or, if that is ``divided``, one subgroup of it. Side 0 is positive."""

    side: int
    rate: float | None
    divided: bool = False
    subgroup: Any = None

    def rows_needed(self, risk: float) -> int:
        """The fewest held-out rows: those that allow no error among them."""
        return 1 if self.rate is None else binomial.rows_needed(self.rate, risk)

    @property
    def sign(self) -> int:
        """The sign that its scores should have."""
        return 1 - 2 * self.side

    @property
    def goal(self) -> str:
        """Its rate in words."""
        where = f" in subgroup {self.subgroup!r}" if self.divided else ""
        return f"{NAMES[self.side]}={self.rate:g}{where}"


class Strata(NamedTuple):
    """A partition of rows: each row's index into the ``parts``, of which the positive are first."""

    parts: list[Stratum]
    codes: Indices

    @property
    def positive(self) -> Mask:
        return np.asarray(self.codes < sum(part.side == 0 for part in self.parts))

    @property
    def counts(self) -> list[int]:
        return [int(count) for count in np.bincount(self.codes, minlength=len(self.parts))]

    def take(self, rows: Indices) -> "Strata":
        """Some of the rows. A part stays, and must be certified, even if none of its rows do."""
        return Strata(self.parts, self.codes[rows])


def whole_classes(rates: ByRate) -> list[Stratum]:
    """The two strata of rows that have no subgroups."""
    for name, rate in zip(NAMES, rates, strict=True):
        if isinstance(rate, dict):
            raise InputError(
                f"{name} is a mapping, but fit got no subgroups. Give them, or a number."
            )
    return [Stratum(side, rate) for side, rate in enumerate(rates)]


def stratify(rates: ByRate, positive: Mask, subgroups: Groups | None) -> Strata:
    """Divide each class that has a rate into the subgroups that occur in it."""
    if subgroups is None:
        return Strata(whole_classes(rates), (~positive).astype(np.intp))
    parts: list[Stratum] = []
    codes = np.empty(len(positive), dtype=np.intp)
    for side, (own, rate) in enumerate(zip((positive, ~positive), rates, strict=True)):
        if rate is None or not own.any():
            codes[own] = len(parts)
            parts.append(Stratum(side, None))
            continue
        present, index = np.unique(subgroups.codes[own], return_inverse=True)
        codes[own] = len(parts) + index
        names = [subgroups.names[k] for k in present]
        each = _each_rate(NAMES[side], rate, names, subgroups.names)
        parts += [Stratum(side, each[name], True, name) for name in names]
    return Strata(parts, codes)


def _each_rate(name: str, rate: Any, own: list[Any], known: list[Any]) -> dict[Any, float]:
    if not isinstance(rate, dict):
        return dict.fromkeys(own, rate)
    if absent := [key for key in own if key not in rate]:
        raise InputError(f"{name} has no rate for the subgroup {absent[0]!r}. Give each one.")
    if stray := [key for key in rate if key not in known]:
        raise InputError(f"{name} has a rate for {stray[0]!r}, but the subgroups are {known}.")
    return rate


def require_rows(
    parts: Sequence[Stratum],
    counts: Sequence[int],
    risk: float,
    confidence: float,
    shares: Sequence[float] = (1.0, 1.0),
    unit: str = "rows",
) -> None:
    """Raise unless enough are held out. At most its class's share of each part can be."""
    short = [
        (p, count) for p, count in zip(parts, counts, strict=True) if count < p.rows_needed(risk)
    ]
    if not short:
        return
    divided, sentences = any(part.divided for part, _ in short), []
    for part, count in short[: _LISTED if divided else 1]:
        needed, share = part.rows_needed(risk), shares[part.side]
        goal = "The other rate" if part.rate is None else f"Certifying {part.goal}"
        overall = f" ({math.ceil(needed / share)} in all)" if share < 1 else ""
        sentences.append(
            f"{goal} at {100 * confidence:g}% confidence needs {needed} held-out "
            f"{SIDES[part.side]} {unit}{overall}, but there are {count}."
        )
    if divided and len(short) > _LISTED:
        sentences.append(f"{len(short) - _LISTED:,} more fall short.")
    larger = "hold out a larger share, " * (not divided or shares[short[0][0].side] < 1)
    raise TooFewRowsError(
        f"{' '.join(sentences)} Give more {unit}, {'merge small subgroups, ' * divided}{larger}or "
        "loosen the rate or the confidence."
    )

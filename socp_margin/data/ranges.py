"""Where a column's numbers lay in training, and whether new ones lie far from there.

Zeros are set aside: they are the same in every unit, and often stand for "not measured". A column
is far when its typical size has changed by a large factor, and by more than chance allows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc

from socp_margin._util.types import Array

SAMPLE = 1000  # rows that are enough to describe a column
_RISK = 1e-3  # of a false warning, shared among the columns
_FAR, _VERY_FAR, _FAR_ALONE = 1.5, 3.0, 5.0  # factors. A mile is 1.6 kilometres.
_SHARES = (0.0, 0.05, 0.25)  # of the sizes, that lie beyond each pair of marks


class Range(NamedTuple):
    """The sizes of the numbers other than zero in so many ``rows``.

    ``low`` holds the least size, and those that 5% and 25% are below. ``high`` mirrors it.
    ``typical`` is the median size, with the commoner sign.
    """

    rows: int
    typical: float
    low: tuple[float, float, float]
    high: tuple[float, float, float]

    @classmethod
    def of(cls, values: Array) -> Self | None:
        """The range of a sample, or None if it has only zeros and gaps."""
        if not (n := len(sizes := np.sort(np.abs(values := _telling(values))))):
            return None
        a, b, c = (int(share * n) for share in _SHARES)
        low, high = sizes[[a, b, c]].tolist(), sizes[::-1][[a, b, c]].tolist()
        return cls(n, _typical(values), tuple(low), tuple(high))

    def far(self, values: Array, risk: float) -> tuple[float, float] | None:
        """The typical value now and in training, if these values lie far from the range."""
        if not (k := len(values := _telling(values))):
            return None
        size, usual = abs(now := _typical(values)), abs(self.typical)
        if (factor := max(size / usual, usual / size)) < _FAR:
            return None
        sizes, rose = np.abs(values), size > usual
        # One row is enough where it is well beyond all that training saw. Many a column has
        # sizes that dwindle to zero, and there nothing is too small.
        reach = _VERY_FAR if k > 1 else _FAR_ALONE
        if self.rows >= 30 and (
            size > reach * self.high[0] or self.low[0] > max(reach * size, usual / 10)
        ):
            return now, self.typical
        for share, mark in zip(_SHARES, self.high if rose else self.low, strict=True):
            beyond = int((sizes > mark if rose else sizes < mark).sum())
            if 2 * beyond > k > 1 and (share < _SHARES[-1] or factor >= _VERY_FAR):
                from scipy.stats import betabinom

                rank = int(share * self.rows) + 1  # the law of exceedances of an order statistic
                if betabinom.sf(beyond - 1, k, rank, self.rows + 1 - rank) < risk:
                    return now, self.typical
        return None


class Spread(NamedTuple):
    """A column's mean and deviation, which stand in where a model has no ``Range``."""

    mean: float
    deviation: float

    def far(self, values: Array, risk: float) -> tuple[float, float] | None:
        """The mean now and in training, if no distribution with these moments explains it."""
        if (k := len(values := np.sort(values[np.isfinite(values)]))) < 2 or not self.deviation:
            return None
        mean, deviation = self
        now = float(values.mean())
        small, large = sorted((abs(now), abs(mean)))
        if large < _FAR * small:
            return None
        outward = np.sort((values - mean) * math.copysign(1 / deviation, now - mean))[::-1]
        for beyond in {k, k // 2 + 1, max(k // 5, 2)}:  # Cantelli's inequality bounds each row
            z = float(outward[beyond - 1])
            if z > 2 and bdtrc(beyond - 1, k, 1 / (1 + z * z)) < risk:
                return now, mean
        if values[0] >= 0 and 0 < _VERY_FAR * now < mean:
            # Maurer's inequality, for the mean of numbers that are never negative.
            chance = math.exp(-k / 2 * ((mean - now) / math.hypot(mean, deviation)) ** 2)
            if chance < risk or (k > 2 and values[0] > 0 and outward[-1] > 3):
                return now, mean
        return None


Ranges = Sequence[Range | Spread | None]


def sampled_rows(rows: int, width: int) -> list[int]:
    """Which rows to describe a table by: the same ones each time, and fewer of a wide table."""
    if rows <= (size := sample_size(width)):
        return list(range(rows))
    return sorted(np.random.default_rng(0).choice(rows, size, replace=False).tolist())


def sample_size(width: int) -> int:
    """How many rows of this width to describe a table by."""
    return min(SAMPLE, max(2**21 // max(width, 1), 50))


def far_warning(names: Sequence[str], ranges: Ranges, sample: Array) -> str:
    """What to tell a user of the columns that lie far from their ranges, or "" if none does."""
    risk = _RISK / max(sum(each is not None for each in ranges), 1)
    with np.errstate(all="ignore"):
        found = [
            f"{name!r} is typically {_shown(far[0])} here, and was {_shown(far[1])} in training"
            for name, known, values in zip(names, ranges, np.asarray(sample).T, strict=True)
            if known is not None and (far := known.far(values, risk))
        ]
    if not found:
        return ""
    subject = "A column lies far from its" if len(found) == 1 else "Columns lie far from their"
    listed = "; ".join(found[:10]) + f"; and {len(found) - 10:,} more" * (len(found) > 10)
    return (
        f"{subject} training range: {listed}. Check the units, as the model's rates do not hold "
        "for rows unlike those that it was trained on."
    )


def _telling(values: Array) -> Array:
    return np.asarray(values[np.isfinite(values) & (values != 0)])


def _typical(values: Array) -> float:
    size = float(np.sort(np.abs(values))[len(values) // 2])
    return -size if 2 * np.count_nonzero(values < 0) > len(values) else size


def _shown(value: float) -> str:
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"

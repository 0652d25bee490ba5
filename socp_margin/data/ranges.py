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

# A sample of so many rows describes a column well. A wide table gives fewer, to bound the memory.
_SAMPLE_ROWS = 1000
_LEAST_SAMPLE_ROWS = 50
_SAMPLE_NUMBERS = 2**21
# The typical size must change by one of these factors. The least catches miles given for
# kilometres. Weaker evidence needs the second, and a single row needs the third.
_FAR = 1.5
_VERY_FAR = 3.0
_FAR_ALONE = 5.0
_TAIL_SHARES = (0.0, 0.05, 0.25)  # The shares of the sizes that lie beyond a range's quantiles.
_ROWS_FOR_EXTREMES = 30  # The least and greatest of fewer rows say little.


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
        values = _non_zero(values)
        if not len(values):
            return None
        sizes = np.sort(np.abs(values))
        ranks = [int(share * len(sizes)) for share in _TAIL_SHARES]
        return cls(
            rows=len(sizes),
            typical=_typical(values),
            low=tuple(sizes[ranks].tolist()),
            high=tuple(sizes[::-1][ranks].tolist()),
        )

    def far(self, values: Array, risk: float) -> tuple[float, float] | None:
        """The typical value now and in training, if these values lie far from the range."""
        values = _non_zero(values)
        if not len(values):
            return None
        now = _typical(values)
        size = abs(now)
        usual = abs(self.typical)
        factor = max(size / usual, usual / size)
        if factor < _FAR:
            return None
        if self._is_beyond_extremes(size, len(values)):
            return now, self.typical
        if self._has_shifted(np.abs(values), factor, risk, upward=size > usual):
            return now, self.typical
        return None

    def may_be_far(self, typical: float) -> bool:
        """Whether the rows were too few to prove much, and this size is well beyond them all."""
        size = abs(typical)
        is_beyond = size > _VERY_FAR * self.high[0] or self.low[0] > _VERY_FAR * size
        return self.rows < _ROWS_FOR_EXTREMES and is_beyond

    def _is_beyond_extremes(self, size: float, new_rows: int) -> bool:
        """Whether a size is so far beyond all that training saw that even one row is enough."""
        if self.rows < _ROWS_FOR_EXTREMES:
            return False
        factor = _VERY_FAR if new_rows > 1 else _FAR_ALONE
        least, greatest = self.low[0], self.high[0]
        # In many a column the sizes dwindle to zero, and there nothing is too small.
        stays_clear_of_zero = least > abs(self.typical) / 10
        return size > factor * greatest or (stays_clear_of_zero and least > factor * size)

    def _has_shifted(self, sizes: Array, factor: float, risk: float, *, upward: bool) -> bool:
        """Whether most sizes lie beyond one of the quantiles, and more than chance allows."""
        if len(sizes) < 2:
            return False
        for share, quantile in zip(_TAIL_SHARES, self.high if upward else self.low, strict=True):
            beyond = int((sizes > quantile if upward else sizes < quantile).sum())
            is_quartile = share == _TAIL_SHARES[-1]
            if 2 * beyond <= len(sizes) or (is_quartile and factor < _VERY_FAR):
                continue
            if chance_of_so_many(beyond, len(sizes), int(share * self.rows), self.rows) < risk:
                return True
        return False


class Spread(NamedTuple):
    """A column's mean and deviation, which stand in where a model has no ``Range``."""

    mean: float
    deviation: float

    def far(self, values: Array, risk: float) -> tuple[float, float] | None:
        """The mean now and in training, if no distribution with these moments explains it."""
        values = np.sort(values[np.isfinite(values)])
        k = len(values)
        if k < 2 or not self.deviation:
            return None
        mean, deviation = self
        now = float(values.mean())
        small, large = sorted((abs(now), abs(mean)))
        if large < _FAR * small:
            return None
        outward = np.sort((values - mean) * math.copysign(1 / deviation, now - mean))[::-1]
        # Cantelli's inequality bounds the chance that a row lies z deviations out. Try it on all
        # of the rows, on the outer half, and on the outer fifth.
        for beyond in {k, k // 2 + 1, max(k // 5, 2)}:
            z = float(outward[beyond - 1])
            if z > 2 and bdtrc(beyond - 1, k, 1 / (1 + z * z)) < risk:
                return now, mean
        if values[0] >= 0 and 0 < _VERY_FAR * now < mean:
            # Maurer's inequality, for the mean of numbers that are never negative.
            chance = math.exp(-k / 2 * ((mean - now) / math.hypot(mean, deviation)) ** 2)
            if chance < risk or (k > 2 and values[0] > 0 and outward[-1] > 3):
                return now, mean
        return None


def far_from_all(
    ranges: Sequence[Range | Spread], values: Array, risk: float
) -> tuple[float, float] | None:
    """The typical value now and before, if the values lie far to one side of every range.

    Values that lie between two classes are what a mixture of them gives.
    """
    with np.errstate(all="ignore"):
        verdicts = [known.far(values, risk) for known in ranges]
    found = next(filter(None, verdicts), None)
    if found is None:
        return None
    now, _ = found
    sides = set()
    for known, verdict in zip(ranges, verdicts, strict=True):
        if isinstance(known, Spread):
            is_far, side = bool(verdict), now > known.mean
        else:
            is_far, side = bool(verdict) or known.may_be_far(now), abs(now) > abs(known.typical)
        if not is_far:
            return None
        sides.add(side)
    return found if len(sides) == 1 else None


def chance_of_so_many(count: int, rows: int, before: int, rows_before: int) -> float:
    """The chance that ``count`` or more new rows show what ``before`` of the old ones showed."""
    from scipy.stats import hypergeom

    # This is Fisher's exact test. It is also the law of the new values beyond an order statistic.
    return float(hypergeom.sf(count - 1, rows + rows_before, count + before, rows))


def sampled_rows(rows: int, width: int) -> list[int]:
    """Which rows to describe a table by: the same ones each time, and fewer of a wide table."""
    size = sample_size(width)
    if rows <= size:
        return list(range(rows))
    return sorted(np.random.default_rng(0).choice(rows, size, replace=False).tolist())


def sample_size(width: int) -> int:
    """How many rows of this width to describe a table by."""
    return min(_SAMPLE_ROWS, max(_SAMPLE_NUMBERS // max(width, 1), _LEAST_SAMPLE_ROWS))


def _non_zero(values: Array) -> Array:
    return np.asarray(values[np.isfinite(values) & (values != 0)])


def _typical(values: Array) -> float:
    size = float(np.sort(np.abs(values))[len(values) // 2])
    return -size if 2 * np.count_nonzero(values < 0) > len(values) else size

"""Which pairs of error rates can be met."""

import math

import numpy as np

from socp_margin._util.types import Array
from socp_margin.data.inputs import is_count
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.geometry.tangency import END
from socp_margin.margin.bounds import BOUNDS, check_rate, rounded_up
from socp_margin.margin.classes import Classes
from socp_margin.margin.problem import MarginProblem, require_problem

_NO_ROOM = 1e-7  # a smaller κ is a rate that rounds to its limit
_SAME_MEAN = "The classes have the same mean, so no rates are feasible. Try a kernel."


class Frontier:
    """The boundary of the feasible rates. Rates above it are feasible, and those on it are not.

    A best rate of 0 means that every rate is feasible, which singular covariances allow.
    """

    def __init__(self, classes: Classes, bound: str) -> None:
        self._tangency, self._bound, self._tail = classes.tangency, bound, BOUNDS[bound]

    @property
    def minimax_rate(self) -> float:
        """The smallest rate that both classes can share."""
        return self._tail.rate(self._equal_kappa())

    def best_fpr(self, max_fnr: float) -> float:
        """The smallest max_fpr at this max_fnr. Raises ``InfeasibleError`` if there is none."""
        return self._tail.rate(self._other_kappa("max_fnr", max_fnr))

    def best_fnr(self, max_fpr: float) -> float:
        """The smallest max_fnr at this max_fpr. Raises ``InfeasibleError`` if there is none."""
        return self._tail.rate(self._other_kappa("max_fpr", max_fpr))

    def curve(self, points: int = 200) -> tuple[Array, Array]:
        """max_fnr, rising, and the best max_fpr for each, at points spread along the boundary."""
        if not is_count(points) or points < 2:
            raise InputError(f"points must be a whole number from 2 up, not {points!r}.")
        top = self._tail.rate(0.0)
        if self._tangency is None:
            corners = [(0.0, top), (0.0, 0.0), (top, 0.0)]
        else:
            touching = map(self._tangency.at, np.linspace(-END, END, 2801))
            rates = [(self._tail.rate(k1), self._tail.rate(k2)) for k1, k2 in touching]
            # A flat class extends the boundary along an axis.
            first = (0.0, rates[0][1]) if rates[0][1] < top * (1 - 1e-9) else rates[0]
            last = (rates[-1][0], 0.0) if rates[-1][0] < top * (1 - 1e-9) else rates[-1]
            corners = [first, *rates, last]
        fnr, fpr = np.array(corners).T
        along = np.r_[0, np.cumsum(np.hypot(np.diff(fnr), np.diff(fpr)))]
        even = np.linspace(0, along[-1], points)
        fnr, fpr = np.interp(even, along, fnr), np.interp(even, along, fpr)
        for i in np.flatnonzero((fnr > fnr[0] + 1e-9) & (fnr < fnr[-1] - 1e-9)):
            fpr[i] = self._tail.rate(self._largest("max_fnr", self._tail.kappa(fnr[i])))
        return fnr, fpr

    def __repr__(self) -> str:
        return f"Frontier(minimax_rate={self.minimax_rate:.4g}, bound={self._bound!r})"

    def _advice(self, max_fnr: float, max_fpr: float) -> str:
        """What would work instead of these infeasible rates."""
        if self._equal_kappa() < _NO_ROOM:
            return _SAME_MEAN
        options = []
        for given, rate, other in (
            ("max_fpr", max_fpr, "max_fnr"),
            ("max_fnr", max_fnr, "max_fpr"),
        ):
            if (kappa := self._largest(given, self._tail.kappa(rate))) >= _NO_ROOM:
                best = rounded_up(self._tail.rate(kappa))
                options.append(f"at {given}={rate:g} the smallest {other} is {best}")
        options.append(f"the smallest equal rates are {rounded_up(self.minimax_rate)}")
        return f"What would work: {'; '.join(options)}."

    def _allows(self, max_fnr: float, max_fpr: float) -> bool:
        return self._tail.kappa(max_fpr) < self._largest("max_fnr", self._tail.kappa(max_fnr))

    def _equal_kappa(self) -> float:
        return math.inf if self._tangency is None else self._tangency.largest_equal()

    def _shared_kappa(self) -> float:
        """``_equal_kappa``, or InfeasibleError if no rates at all can be met."""
        if (kappa := self._equal_kappa()) < _NO_ROOM:
            raise InfeasibleError(_SAME_MEAN)
        return kappa

    def _largest(self, given: str, kappa: float) -> float:
        """The other class's κ on the boundary."""
        if self._tangency is None:
            return math.inf
        return (self._tangency if given == "max_fnr" else self._tangency.swapped()).largest_second(
            kappa
        )

    def _other_kappa(self, given: str, rate: float) -> float:
        kappa = self._largest(given, self._tail.kappa(check_rate(rate, given, self._bound)))
        if kappa >= _NO_ROOM:
            return kappa
        other = "max_fpr" if given == "max_fnr" else "max_fnr"
        equal = self._tail.rate(self._shared_kappa())
        least = rounded_up(self._tail.rate(self._largest(other, 0.0)))
        raise InfeasibleError(
            f"No classifier meets {given}={rate:g} for these moments, whatever {other} is: the "
            f"smallest {given} is {least}, and the smallest equal rates are {rounded_up(equal)}."
        )


def frontier(problem: MarginProblem) -> Frontier:
    """The feasible rates for the problem's moments and bound. Its own rates play no part."""
    return Frontier(require_problem(problem)._classes, problem.bound)

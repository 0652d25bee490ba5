"""Which pairs of error rates can be met."""

import numpy as np

from socp_margin._util.types import Array, is_count
from socp_margin.errors import InputError
from socp_margin.geometry.pair.tangency import END
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.feasible import FeasibleRates
from socp_margin.margin.problem import MarginProblem, require_problem


class Frontier:
    """The boundary of the feasible rates. Rates above it are feasible, and those on it are not.

    A best rate of 0 means that every rate is feasible, which singular covariances allow.
    """

    def __init__(self, classes: Classes, bound: str, radius: float = 0.0) -> None:
        self.region = FeasibleRates(classes, bound, radius)  # For the library: not documented.
        self._tail = BOUNDS[bound]

    @property
    def minimax_rate(self) -> float:
        """The smallest rate that both classes can share."""
        return self._tail.rate(max(self.region.equal_kappa(), 0.0))

    def best_fpr(self, max_fnr: float) -> float:
        """The smallest max_fpr at this max_fnr. Raises ``InfeasibleError`` if there is none."""
        return self._tail.rate(self.region.other_kappa("max_fnr", max_fnr))

    def best_fnr(self, max_fpr: float) -> float:
        """The smallest max_fnr at this max_fpr. Raises ``InfeasibleError`` if there is none."""
        return self._tail.rate(self.region.other_kappa("max_fpr", max_fpr))

    def curve(self, points: int = 200) -> tuple[Array, Array]:
        """max_fnr, rising, and the best max_fpr for each, at points spread along the boundary."""
        if not is_count(points) or points < 2:
            raise InputError(f"points must be a whole number from 2 up, not {points!r}.")
        top = self._tail.rate(0.0)
        if self.region.tangency is None:
            corners = [(0.0, top), (0.0, 0.0), (top, 0.0)]
        else:
            touching = map(self.region.tangency.at, np.linspace(-END, END, 2801))
            net = np.array(list(touching)) - self.region.radius
            rates = [
                (self._tail.rate(k1), self._tail.rate(k2)) for k1, k2 in net if min(k1, k2) >= 0
            ]
            rates = rates or [(top, top)]
            # A flat class extends the boundary along an axis.
            flat = 0.0 if self.region.radius else top * (1 - 1e-9)
            first = (0.0, rates[0][1]) if rates[0][1] < flat else rates[0]
            last = (rates[-1][0], 0.0) if rates[-1][0] < flat else rates[-1]
            corners = [first, *rates, last]
        fnr, fpr = np.array(corners).T
        along = np.r_[0, np.cumsum(np.hypot(np.diff(fnr), np.diff(fpr)))]
        even = np.linspace(0, along[-1], points)
        fnr, fpr = np.interp(even, along, fnr), np.interp(even, along, fpr)
        for i in np.flatnonzero((fnr > fnr[0] + 1e-9) & (fnr < fnr[-1] - 1e-9)):
            fpr[i] = self._tail.rate(self.region.largest("max_fnr", self._tail.kappa(fnr[i])))
        return fnr, fpr

    def __repr__(self) -> str:
        return f"Frontier(minimax_rate={self.minimax_rate:.4g}, bound={self.region.bound!r})"


def feasible_rates(frontier: Frontier) -> FeasibleRates:
    """The region that the frontier bounds."""
    return frontier.region


def frontier(problem: MarginProblem) -> Frontier:
    """The feasible rates for the problem's moments and bound. Its own rates play no part."""
    require_problem(problem)
    classes, conditions = problem.classes, problem.conditions
    if classes.subgroups or not conditions.for_feasibility.geometric:
        raise InputError(
            "The frontier is known only for two ellipsoids, without subgroups, signs or blocks. "
            "Solve at the rates that you want: if they are infeasible, the message gives some that "
            "are not."
        )
    return Frontier(classes, problem.bound, conditions.mean_radius)

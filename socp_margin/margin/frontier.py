"""Which pairs of error rates can be met."""

import numpy as np

from socp_margin._util.types import Array, is_count
from socp_margin.errors import InputError
from socp_margin.geometry.pair.tangency import END
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.feasible import FeasibleRates
from socp_margin.margin.problem import MarginProblem, require_problem

# The boundary is first traced at so many points, only to space the requested ones evenly along it.
_TRACED_POINTS = 2801
# A rate this close to an end of the boundary is taken to be at that end.
_AT_END = 1e-9


class Frontier:
    """The boundary between the error rates that can be met and those that cannot.

    ``frontier`` returns one. Rates above the boundary are feasible. Those on it are not, as they
    leave no margin. A best rate of 0 means that every rate is feasible, which singular covariances
    allow.

    See Also
    --------
    frontier : Find the frontier of a problem.

    Examples
    --------
    A stricter limit on misses costs more false alarms:

    >>> import socp_margin as sm
    >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
    >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
    >>> limits = sm.frontier(sm.MarginProblem(sick, healthy, max_fnr=0.2, max_fpr=0.2))
    >>> for max_fnr in (0.2, 0.1, 0.05):
    ...     print(f"{max_fnr:.0%} {limits.best_fpr(max_fnr):.1%}")
    20% 5.9%
    10% 10.0%
    5% 27.1%
    """

    def __init__(self, classes: Classes, bound: str, radius: float = 0.0) -> None:
        self.region = FeasibleRates(classes, bound, radius)  # For the library: not documented.
        self._tail = BOUNDS[bound]

    @property
    def minimax_rate(self) -> float:
        """The point of the boundary at which both error rates are equal."""
        return self._tail.rate(max(self.region.equal_kappa(), 0.0))

    def best_fpr(self, max_fnr: float) -> float:
        """Find the limit on the false-positive rate, given the false-negative rate.

        Parameters
        ----------
        max_fnr : float
            The false-negative rate to hold, strictly between 0 and 1.

        Returns
        -------
        float
            Every ``max_fpr`` above this can be met together with ``max_fnr``.

        Raises
        ------
        InfeasibleError
            If ``max_fnr`` cannot be met, whatever the other rate is.
        InputError
            If ``max_fnr`` is out of range.
        """
        return self._tail.rate(self.region.other_kappa("max_fnr", max_fnr))

    def best_fnr(self, max_fpr: float) -> float:
        """Find the limit on the false-negative rate, given the false-positive rate.

        Parameters
        ----------
        max_fpr : float
            The false-positive rate to hold, strictly between 0 and 1.

        Returns
        -------
        float
            Every ``max_fnr`` above this can be met together with ``max_fpr``.

        Raises
        ------
        InfeasibleError
            If ``max_fpr`` cannot be met, whatever the other rate is.
        InputError
            If ``max_fpr`` is out of range.
        """
        return self._tail.rate(self.region.other_kappa("max_fpr", max_fpr))

    def curve(self, points: int = 200) -> tuple[Array, Array]:
        """Trace the boundary, for a plot or a table.

        Parameters
        ----------
        points : int, default 200
            The number of points, which are spread evenly along the boundary.

        Returns
        -------
        max_fnr : ndarray of shape (points,)
            False-negative rates, in rising order.
        max_fpr : ndarray of shape (points,)
            The best false-positive rate at each.

        Raises
        ------
        InputError
            If ``points`` is not a whole number from 2 up.
        """
        if not is_count(points) or points < 2:
            raise InputError(f"points must be a whole number from 2 up, not {points!r}.")
        fnr, fpr = np.array(self._outline()).T
        lengths = np.concatenate([[0.0], np.cumsum(np.hypot(np.diff(fnr), np.diff(fpr)))])
        even = np.linspace(0, lengths[-1], points)
        fnr, fpr = np.interp(even, lengths, fnr), np.interp(even, lengths, fpr)
        # Interpolation cuts corners, so put the inner points back on the boundary.
        for i in np.flatnonzero((fnr > fnr[0] + _AT_END) & (fnr < fnr[-1] - _AT_END)):
            fpr[i] = self._tail.rate(self.region.largest("max_fnr", self._tail.kappa(fnr[i])))
        return fnr, fpr

    def _outline(self) -> list[tuple[float, float]]:
        """Pairs of rates along the boundary, unevenly spaced."""
        tangency, radius = self.region.tangency, self.region.radius
        rate = self._tail.rate
        top = rate(0.0)
        if tangency is None:  # Every rate is feasible, so the boundary is the two axes.
            return [(0.0, top), (0.0, 0.0), (top, 0.0)]
        touching = np.array([tangency.at(each) for each in np.linspace(-END, END, _TRACED_POINTS)])
        pairs = [(rate(k1), rate(k2)) for k1, k2 in touching - radius if min(k1, k2) >= 0]
        if not pairs:
            pairs = [(top, top)]
        # If the curve ends short of the top, a class has no spread in that direction. Its own rate
        # can then fall to zero at no cost, which extends the boundary to the axis.
        short = 0.0 if radius else top * (1 - _AT_END)
        (first_fnr, first_fpr), (last_fnr, last_fpr) = pairs[0], pairs[-1]
        start = (0.0 if first_fpr < short else first_fnr, first_fpr)
        end = (last_fnr, 0.0 if last_fnr < short else last_fpr)
        return [start, *pairs, end]

    def __repr__(self) -> str:
        return f"Frontier(minimax_rate={self.minimax_rate:.4g}, bound={self.region.bound!r})"


def frontier(problem: MarginProblem) -> Frontier:
    """Find which pairs of error rates can be met.

    Use it to choose rates before solving. It takes no solver, and answers for every pair at once.

    Parameters
    ----------
    problem : MarginProblem
        The problem whose moments, ``bound`` and ``mean_radius`` to use. Its rates play no part.

    Returns
    -------
    Frontier
        The boundary of the feasible rates.

    Raises
    ------
    InputError
        If the problem has subgroups, signs, added blocks or ``max_features``. No formula gives
        the boundary then.

    See Also
    --------
    sweep : Solve at many pairs of rates.

    Examples
    --------
    Each mean is three standard deviations from the midpoint, and Chebyshev's bound for that is
    1/(1 + 3²):

    >>> import socp_margin as sm
    >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
    >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
    >>> problem = sm.MarginProblem(sick, healthy, max_fnr=0.2, max_fpr=0.2)
    >>> sm.frontier(problem)
    Frontier(minimax_rate=0.1, bound='chebyshev')
    """
    require_problem(problem)
    classes, conditions = problem.classes, problem.conditions
    if classes.subgroups or not conditions.for_feasibility.is_plain_distance:
        raise InputError(
            "The frontier is known only for two ellipsoids, without subgroups, signs or blocks, "
            "and without max_features. Solve at the rates that you want: if they are infeasible, "
            "the message gives some that are not."
        )
    return Frontier(classes, problem.bound, conditions.mean_radius)

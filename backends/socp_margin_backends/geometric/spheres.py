"""The published iteration: approximate each ellipsoid from inside by a sphere, and repeat.

The segment between the spheres' centres crosses the two surfaces at x and y. Each centre then moves
to that of a sphere which touches the surface from inside at its crossing. The safe radius makes
this crawl on thin ellipsoids, so the centres also carry momentum, reset whenever it does not help.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import svd, svdvals

from socp_margin._util.linalg import EPS, norm, times
from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram, Options, RawResult
from socp_margin.errors import InputError
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin_backends.geometric.base import GeometricBackend

# The iteration converges only linearly, so it needs a limit even if the user sets none.
_MAX_ITER = 20_000
# The bounds need products of their own, so they are updated only once in this many steps.
_CHECK_EVERY = 10
# After so many steps in which neither bound moves, the iteration has stalled.
_PATIENCE = 2_000
# So many of the first iterates are kept for plots, and then the last one.
_KEPT_ITERATES = 200


class SpheresBackend(GeometricBackend):
    """The backend of the published algorithm. An iteration is one move of both centres."""

    def unsupported(self, program: ConicProgram) -> str | None:
        if (reason := super().unsupported(program)) is not None:
            return reason
        pair = self.read(program, Options()).bodies
        if not isinstance(pair, Pair):
            return "it takes one ellipsoid for each class. For subgroups, use backend='native'."
        for name, side in (("positive", pair.first), ("negative", pair.second)):
            if side.kappa == 0 or _is_singular(side):
                return (
                    f"the {name} class has a singular covariance, and the spheres iteration needs "
                    "solid ellipsoids. Remove constant and dependent columns, add shrinkage, or "
                    "use backend='native'."
                )
        return None

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        problem = self.read(program, options)
        pair = problem.bodies
        if not isinstance(pair, Pair):
            raise InputError(f"Cannot solve this program: {self.unsupported(program)}")
        bracket = Bracket(pair)
        budget = Budget(options.max_iter or _MAX_ITER, options.time_limit)
        iteration = _Iteration(
            _SolidEllipsoid(pair.first, problem.mean),
            _SolidEllipsoid(pair.second, problem.mean - pair.d),
        )
        try:
            limit = iteration.run(bracket, budget, options.tol / 2)
        except Exhausted as exhausted:
            limit = str(exhausted)
        iterates = (
            np.reshape(iteration.iterates, (-1, 2, len(pair.d))) if iteration.iterates else None
        )
        return problem.result(bracket, budget, limit, iterates)


def _is_singular(side: Ellipsoid) -> bool:
    n, rank = side.dense.factor.shape
    deviations = side.shape.deviations
    if rank < n or not deviations.all():
        return True
    return bool(svdvals(side.dense.factor / deviations[:, None])[-1] < math.sqrt(n * EPS))


class _SolidEllipsoid:
    """A solid ellipsoid, with the map from a point to its coordinates in the unit ball."""

    def __init__(self, side: Ellipsoid, mean: Array) -> None:
        deviations = side.shape.deviations
        left, lengths, right = svd(side.dense.factor / deviations[:, None], full_matrices=False)
        self.mean = mean
        self.inverse: Array = (right.T / lengths) @ left.T / (side.kappa * deviations)
        # A sphere of this scale, the least eigenvalue of FFᵀ, fits inside at every surface point.
        self.smallest = float(svdvals(self.inverse)[0]) ** -2

    def ball(self, x: Array) -> Array:
        return times(self.inverse, x - self.mean)

    def exit(self, start: Array, heading: Array) -> float | None:
        """The λ at which start + λ·heading leaves the ellipsoid, or None if the line misses it."""
        p, q = self.ball(start), times(self.inverse, heading)
        qq, pq = float(q @ q), float(p @ q)
        discriminant = pq * pq - qq * (float(p @ p) - 1)
        return (math.sqrt(discriminant) - pq) / qq if discriminant >= 0 else None

    def centre_below(self, x: Array) -> Array:
        """The centre of a sphere that touches the surface at x from inside."""
        return x - self.smallest * times(self.inverse.T, self.ball(x))


class _Crossings(NamedTuple):
    """Where the segment between the centres crosses the two surfaces, and how far apart that is.

    The length is 0 if the crossings have passed each other. x is then in both ellipsoids.
    """

    x: Array
    y: Array
    length: float


class _Iteration:
    def __init__(self, first: _SolidEllipsoid, second: _SolidEllipsoid) -> None:
        self.first = first
        self.second = second
        self.iterates: list[tuple[Array, Array]] = []

    def run(self, bracket: Bracket, budget: Budget, gap: float) -> str | None:
        """Iterate until the bracket closes, or return why it did not."""
        first, second = self.first, self.second
        budget.spend()
        now = before = self._cross(first.mean, second.mean)
        run_length = idle = 0
        while now is not None and before is not None:
            self.iterates[_KEPT_ITERATES:] = [(now.x, now.y)]
            if now.length == 0 or budget.iterations % _CHECK_EVERY == 1:
                bounds = bracket.lower, bracket.upper
                bracket.offer_points(-first.ball(now.x), second.ball(now.y))
                bracket.offer_direction(now.x - now.y)
                if bracket.closed(gap):
                    return None
                unchanged = bounds == (bracket.lower, bracket.upper)
                idle = idle + _CHECK_EVERY if unchanged else 0
                if now.length == 0 or idle > _PATIENCE:
                    break

            budget.spend()
            c1, c2 = first.centre_below(now.x), second.centre_below(now.y)
            run_length += 1
            momentum = (run_length - 1) / (run_length + 2)
            moved = self._cross(
                c1 + momentum * (now.x - before.x), c2 + momentum * (now.y - before.y)
            )
            if momentum and (moved is None or moved.length > now.length):
                moved = self._cross(c1, c2)
                run_length = 0
            before, now = now, moved
        return "stalled"

    def _cross(self, c1: Array, c2: Array) -> _Crossings | None:
        """The crossings for two centres, or None if momentum has carried them off course."""
        heading = c2 - c1
        if not heading.any():
            return _Crossings(c1, c1, 0.0)
        out, back = self.first.exit(c1, heading), self.second.exit(c2, -heading)
        if out is None or back is None:
            return None
        if out + back < 1:
            x, y = c1 + out * heading, c2 - back * heading
            return _Crossings(x, y, norm(x - y))
        shared = c1 + (min(out, 1.0) + max(1 - back, 0.0)) / 2 * heading
        inside = max(norm(self.first.ball(shared)), norm(self.second.ball(shared))) <= 1
        return _Crossings(shared, shared, 0.0) if inside else None

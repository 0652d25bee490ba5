"""Two convex hulls of ellipsoids, and the bounds on their distance that anyone can verify.

The second class is mirrored through the origin. The distance is then the length of the shortest
sum Σ λₖ(mₖ − Fₖaₖ), where ‖aₖ‖ ≤ 1 and each class's weights λ add up to 1.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas

from socp_margin._util.linalg import norm, times
from socp_margin._util.types import Array
from socp_margin.geometry.bounds import Bounds
from socp_margin.geometry.ellipsoids import Ellipsoid
from socp_margin.geometry.shapes import Factored


class Hulls:
    """Ellipsoids around ``means``, of which those before ``split`` make up the first class.

    The origin is midway between the classes' centres, so once the second is mirrored both are d/2.
    """

    def __init__(self, d: Array, means: Array, ellipsoids: Sequence[Ellipsoid], split: int) -> None:
        self.d = d
        self.means = means
        self.ellipsoids = ellipsoids
        self.sides = slice(0, split), slice(split, len(means))
        sizes = np.abs(means - d / 2) + [each.kappa * each.shape.deviations for each in ellipsoids]
        # The size of each coordinate, which rounding in that coordinate is measured against.
        self.scale: Array = np.abs(d) + sum(sizes[side].max(axis=0) for side in self.sides)

    def normalised(self) -> "Hulls":
        """The hulls with every coordinate in units of its own size. They meet where these do."""
        units = np.where(self.scale > 0, self.scale, 1.0)
        ellipsoids = [
            Ellipsoid(Factored(e.dense.factor / units[:, None]), e.kappa) for e in self.ellipsoids
        ]
        return Hulls(self.d / units, self.means / units, ellipsoids, self.sides[1].start)

    def project(self, v: Array) -> list[Array]:
        """Fₖᵀv for each ellipsoid."""
        return [each.project(v) for each in self.ellipsoids]

    def heights(self, v: Array, projections: Sequence[Array]) -> Array:
        """The least value of vᵀx in each ellipsoid."""
        return times(self.means, v) - [norm(p) for p in projections]

    def least(self, heights: Array) -> tuple[float, float]:
        """The least height in each class. Their sum is the margin."""
        return float(heights[self.sides[0]].min()), float(heights[self.sides[1]].min())

    def shares(self, weights: Array) -> Array:
        """Non-negative weights, scaled to add up to 1 in each class."""
        return np.concatenate([weights[side] / weights[side].sum() for side in self.sides])

    def mixture(self, weights: Array, *, rough: bool = False) -> Array:
        """The lower triangle of I + Σ weights[k]·FₖFₖᵀ. Those with no weight cost nothing."""
        n = len(self.d)
        add = blas.saxpy if rough else blas.daxpy
        total = np.eye(n, dtype=np.float32 if rough else float).ravel()
        for weight, each in zip(weights, self.ellipsoids, strict=True):
            if weight:
                square = each.dense.rough_gram if rough else each.dense.gram()
                total = add(square.ravel("K"), total, a=weight * each.kappa**2)
        return np.asarray(total.reshape(n, n).T, dtype=float)


class HullBracket(Bounds):
    """The best bounds on the distance between two hulls so far, with the evidence for each.

    ``weights`` and ``balls`` are the λₖ and aₖ of the closest points found. The ``reaches`` and
    ``offsets`` are measured from the classes' centres.
    """

    def __init__(self, hulls: Hulls) -> None:
        super().__init__(hulls.d, hulls.scale)
        self.hulls = hulls
        self.weights = np.empty(0)
        self.balls: Sequence[Array] = ()

    def offer_direction(self, v: Array, projections: Sequence[Array] | None = None) -> None:
        """Bound δ from below along v, whose ``projections`` may be known already."""
        hulls = self.hulls
        length = norm(v) or 1.0
        first, second = hulls.least(hulls.heights(v, projections or hulls.project(v)))
        u = v / length
        half = float(u.dot(hulls.d)) / 2
        self.offer_reaches(u, half - first / length, half - second / length)

    def offer_centres(self) -> None:
        """Bound δ from above by the average of each class's means."""
        centres = [np.zeros(each.shape.rank) for each in self.hulls.ellipsoids]
        self.offer_points(np.ones(len(centres)), centres, radii=np.zeros_like(self.hulls.means))

    def offer_points(
        self, weights: Array, balls: Sequence[Array], radii: Array | None = None
    ) -> None:
        """Bound δ from above by a point of each hull, first pulled into it.

        ``radii`` are the Fₖaₖ, if those are known already and every aₖ is in its ball.
        """
        hulls = self.hulls
        if not all(weights[side].max(initial=0.0) > 0 for side in hulls.sides):
            return
        weights = hulls.shares(np.maximum(weights, 0.0))
        if radii is None:
            balls = [a / max(norm(a), 1.0) for a in balls]
            radii = np.zeros_like(hulls.means)
            for k in np.flatnonzero(weights).tolist():
                radii[k] = hulls.ellipsoids[k].point(balls[k])
        offsets = hulls.d / 2 - hulls.means + radii
        first, second = (times(offsets[side].T, weights[side]) for side in hulls.sides)
        if self.offer_offsets(first, second):
            self.weights = weights
            self.balls = balls

"""Two ellipsoids seen in some of their columns, and what a pair of points says of every subset.

For any point of each ellipsoid, with r between them, the distance in a subset S of the columns is
at most ‖r_S‖. So one pair of points bounds all the subsets at once. Under signs, the entries of r
that break theirs do not count.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from socp_margin._util.linalg import EPS, gram, norm
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.bounds import TOUCHING
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, close
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin.geometry.orthant import columns as orthant
from socp_margin.geometry.orthant.bounds import Orthant, OrthantBracket
from socp_margin.geometry.orthant.closing import PRECISION, close_in_orthant
from socp_margin.geometry.shapes import Factored

# Adding this share of its diagonal lets a matrix with dependent columns be factorised.
RIDGE = 1e-14
# A class that does not vary along y is given this spread, with yᵀd = 1, to keep its weight finite.
LEAST_SPREAD = 1e-9
# A ridge of so many times its squared size pins a weight to zero. What is left of the weight keeps
# the sign that it would take, which tells when to let it go.
PIN = 1e30
# The methods for one subset give up after so many steps. Their bounds are true even then.
_MOST_STEPS = 3000
# A stack of subsets holds at most so many entries of each covariance.
_STACK_ENTRIES = 2**19


class ColumnGroups:
    """A pair of ellipsoids whose features are grouped into columns, of which ``limit`` may be used.

    Attributes
    ----------
    owners
        The column of each feature, from 0 to ``count`` − 1.
    signs
        The sign of each feature's weight, or 0 where it is free. None if all are free.
    grams, deviations, kappas
        Σ, the root of its diagonal, and κ, with the two classes along the first axis.
    sizes
        The size of each feature whatever κ is, and 1 for a feature that is constant.
    """

    def __init__(self, pair: Pair, owners: Indices, limit: int, signs: Array | None) -> None:
        self.signs = signs
        self.pair = pair
        self.owners = owners
        self.widths = np.bincount(owners)
        self.count = len(self.widths)
        self.limit = min(limit, self.count)
        sides = pair.first, pair.second
        # A Σ that the user gave may differ from that of its factor, which defines the ellipsoid.
        self.grams = np.array([gram(side.dense.factor) for side in sides])
        self.deviations = np.sqrt(self.grams.diagonal(axis1=1, axis2=2))
        self.kappas = np.array([side.kappa for side in sides])
        sizes = np.abs(pair.d) + self.deviations.sum(axis=0)
        self.sizes = np.where(sizes > 0, sizes, 1.0)
        self._by_column = np.argsort(owners, kind="stable")
        self._starts = np.cumsum(self.widths) - self.widths

    def features(self, columns: Sequence[int] | Indices) -> Indices:
        """The features of these columns, in ascending order."""
        chosen = np.zeros(self.count, dtype=bool)
        chosen[np.asarray(columns, dtype=np.intp)] = True
        return chosen[self.owners].nonzero()[0]

    def extended(self, fixed: Sequence[int], added: Indices) -> Indices:
        """A row of features for each added column with the fixed ones. All must be equally wide."""
        shared = self.features(fixed)
        own = self._by_column[self._starts[added, None] + np.arange(self.widths[added[0]])]
        return np.concatenate([shared[None].repeat(len(added), axis=0), own], axis=1)

    def batches(self, fixed: Sequence[int], added: Indices) -> Iterator[Indices]:
        """The added columns, in batches of one width that are small enough to stack."""
        widths = self.widths[added]
        shared = int(self.widths[list(fixed)].sum())
        for width in sorted(set(widths.tolist())):
            alike = added[widths == width]
            most = max(_STACK_ENTRIES // (shared + width) ** 2, 1)
            for start in range(0, len(alike), most):
                yield alike[start : start + most]

    def totals(self, values: Array) -> Array:
        """The sum of the features' values in each column."""
        return np.asarray(np.bincount(self.owners, values, self.count), dtype=float)

    def squares(self, first: Array, second: Array) -> Array:
        """Each column's part of ‖r‖², for the points with these coordinates in the unit ball."""
        pair = self.pair
        r = pair.d - pair.first.point(first / max(norm(first), 1.0))
        r -= pair.second.point(second / max(norm(second), 1.0))
        return self.totals(beyond_rounding(self.apart(r, slice(None)), pair.scale) ** 2)

    def apart(self, r: Array, features: Indices | slice) -> Array:
        """|r| in these features, but negative wherever r breaks a sign."""
        if self.signs is None:
            return np.abs(r)
        signs = self.signs[features]
        return np.where(signs, signs * r, np.abs(r))

    def effects(self, y: Array) -> Array:
        """How far each column moves the scores along y, squared, whatever its units are."""
        return self.totals(np.maximum(self.apart(y, slice(None)) * self.sizes, 0.0) ** 2)

    def restricted(self, features: Indices) -> Pair:
        """The ellipsoids in these features. Their points keep their coordinates in the ball."""
        first, second = (
            Ellipsoid(Factored(side.dense.factor[features]), side.kappa)
            for side in (self.pair.first, self.pair.second)
        )
        return Pair(self.pair.d[features], first, second)

    def solve(self, features: Indices, seconds: float | None = None) -> Bracket | OrthantBracket:
        """The distance in these features, by the methods that any two ellipsoids get."""
        bracket, budget = Bracket(self.restricted(features)), Budget(_MOST_STEPS, seconds)
        with suppress(Exhausted):
            close(bracket, budget, FULL_PRECISION)
        if self.signs is None or bracket.u is None or self.apart(bracket.u, features).min() >= 0:
            return bracket
        first, second = (
            Ellipsoid(
                orthant.ShapeByColumns(side.dense.factor, 0.0, side.shape.deviations), side.kappa
            )
            for side in (bracket.pair.first, bracket.pair.second)
        )
        signed = OrthantBracket(Pair(bracket.d, first, second), Orthant(self.signs[features], 0.0))
        with suppress(Exhausted):
            close_in_orthant(signed, budget, PRECISION)
        return signed


def beyond_rounding(apart: Array, scale: Array) -> Array:
    """How far two points are apart in each feature, which is zero where they count as touching."""
    return np.where(apart <= TOUCHING * scale, 0.0, apart - 2 * EPS * scale)

"""Find a pair of points that closes a node, by reweighting its perspective relaxation.

The relaxation takes a share z of each free column, where the shares add up to the places left, and
measures y by N² = Σ y²/z. Each round chooses the best shares for y, and then solves for the next y.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.linalg import dot, times
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.bounds import TOUCHING
from socp_margin.geometry.subsets.columns import LEAST_SPREAD, PIN, RIDGE, ColumnGroups

# A node that is still in doubt after so many rounds is cheaper to branch on.
_MOST_ROUNDS = 20
# Shares change by a factor in each round, so one that fell to nothing would never come back. The
# least share of a column is this much of an equal one.
_LEAST_SHARE = 0.03


class Relaxed(NamedTuple):
    """The last y, and the ball coordinates of the best points.

    ``refuted`` says that y has a margin above the target, so that no points can close the node.
    """

    y: Array
    points: tuple[Array, Array]
    refuted: bool


def relax(
    columns: ColumnGroups,
    fixed: Sequence[int],
    free: Indices,
    start: Array,
    target: float,
    *,
    thorough: bool = False,
) -> Relaxed:
    """Reweight from ``start`` until points bound the node by ``target``, or y shows that none can.

    If ``thorough``, go on even then, for the least bound. The loop is in one piece, because on a
    small problem calls cost more than arithmetic.
    """
    pair, places = columns.pair, columns.limit - len(fixed)
    # The fixed columns make up group 0, and each free one is a group after it.
    numbers = np.full(columns.count, -1)
    numbers[list(fixed)] = 0
    numbers[free] = np.arange(1, len(free) + 1)
    features = (numbers[columns.owners] >= 0).nonzero()[0]
    groups = numbers[columns.owners[features]]
    n, d = len(features), pair.d[features]
    grams = columns.grams.reshape(2, -1).take(features[:, None] * len(pair.d) + features, axis=1)
    # With these two views, one BLAS call gives c₁Σ₁ + c₂Σ₂, and one gives both Σ₁y and Σ₂y.
    flat, tall = grams.reshape(2, n * n).T, grams.reshape(2 * n, n)
    sizes = columns.sizes[features] ** 2
    floor, touching = RIDGE * sizes, (TOUCHING * pair.scale[features]) ** 2
    kappa1, kappa2 = pair.first.kappa, pair.second.kappa

    y = start[features]
    if not dot(y, d) > 0:
        y = d / sizes
    images = times(tall, y)
    spread1, spread2 = math.sqrt(abs(dot(images[:n], y))), math.sqrt(abs(dot(images[n:], y)))
    least, best = math.inf, (y, 0.0, 0.0)
    refuted = False
    before = None
    signs = None if columns.signs is None else columns.signs[features]
    pinned = np.zeros(n, dtype=bool)
    for _ in range(_MOST_ROUNDS):
        along = dot(y, d)
        if not along > 0:  # The means are the same in all these columns.
            break
        squares: Any = np.bincount(groups, y * y)
        shares = _shares(np.sqrt(squares), places)
        length = math.sqrt(dot(squares, 1 / shares))
        margin = (along - kappa1 * spread1 - kappa2 * spread2) / length
        if signs is not None:
            wrong = signs * y < 0
            if (wrong & ~pinned).any():
                margin = 0.0  # No classifier has this margin.
            pinned, floor = wrong, np.where(wrong, PIN, RIDGE) * sizes
        refuted = margin > target
        if refuted and before is not None and not thorough:
            break
        if before is not None:
            # Going half as far again in the way that the shares moved saves rounds.
            shares = _shares(np.sqrt(squares * shares / before), places)
        before = shares

        c1 = kappa1 / max(spread1 / along, LEAST_SPREAD)
        c2 = kappa2 / max(spread2 / along, LEAST_SPREAD)
        matrix = blas.dgemv(1.0, flat, (c1, c2))
        diagonal = matrix[:: n + 1]
        diagonal *= 1 + RIDGE
        diagonal += floor + (max(margin, target) * along / length / shares)[groups]
        _, solved, singular = lapack.dposv(matrix.reshape(n, n).T, d, lower=1, overwrite_a=1)
        if singular:
            break
        y = solved
        images = times(tall, y)
        spread1, spread2 = math.sqrt(abs(dot(images[:n], y))), math.sqrt(abs(dot(images[n:], y)))

        # The points cΣy are pulled into their ellipsoids.
        c1 = kappa1 / spread1 if c1 * spread1 > kappa1 else c1
        c2 = kappa2 / spread2 if c2 * spread2 > kappa2 else c2
        r = blas.dgemv(-1.0, images.reshape(2, n).T, (c1, c2), 1.0, d)
        if signs is not None:
            r[signs * r < 0] = 0.0
        r *= r
        squares = np.bincount(groups, r if target else r * (r > touching))
        squares[1:].sort()
        bound = squares[0] + sum(squares[-places:].tolist())
        if bound < least:
            least, best = bound, (y, c1, c2)
        if bound <= target * target:
            break

    last, nearest = np.zeros((2, len(pair.d)))
    last[features] = y
    nearest[features], c1, c2 = best
    first = c1 / (kappa1 or 1.0) * pair.first.shape.project(nearest)
    second = c2 / (kappa2 or 1.0) * pair.second.shape.project(nearest)
    return Relaxed(last, (first, second), refuted)


def _shares(sizes: Array, places: int) -> Array:
    """1 for group 0, and min(1, size/c) for the others, where c makes them add up to the places."""
    ascending = sizes[1:].copy()
    ascending.sort()
    # If the largest few get a whole share, the others divide the rest. The right c is the least.
    sums = ascending.cumsum()[-places:].tolist()
    c = min(total / left for left, total in enumerate(sums, start=1))
    shares = np.minimum(sizes / c, 1.0) if c > 0 else np.sign(sizes)
    shares[0] = 1.0
    return np.asarray(np.maximum(shares, _LEAST_SHARE * places / len(sizes)))

"""Find a pair of points that closes a node, by reweighting its perspective relaxation.

The relaxation takes a share z of each free column, where the shares add up to the places left, and
measures y by N² = Σ y²/z. Each round chooses the best shares for y, and then solves for the next y.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.linalg import dot, times
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.subsets.columns import LEAST_SPREAD, RIDGE, Columns, beyond_rounding

_MOST_ROUNDS = 12
# Shares change by a factor in each round, so one that fell to nothing would never come back.
_LEAST_SHARE = 1e-3


class Relaxed(NamedTuple):
    """The last y, the best points' ball coordinates, and whether the node is still in doubt."""

    y: Array
    points: tuple[Array, Array] | None
    stalled: bool


def relax(
    columns: Columns,
    fixed: Sequence[int],
    free: Indices,
    y: Array,
    target: float,
    *,
    thorough: bool = False,
) -> Relaxed:
    """Reweight from y until points bound the node by ``target``, or y shows that none can.

    If ``thorough``, go on even then, for the least bound.
    """
    pair, places = columns.pair, columns.limit - len(fixed)
    features = columns.features([*fixed, *free.tolist()])
    n, owners = len(features), columns.owners[features]
    d, scale = pair.d[features], pair.scale[features]
    grams = columns.grams.take(features, axis=1).take(features, axis=2)
    # With these two views, one BLAS call gives c₁Σ₁ + c₂Σ₂, and one gives both Σ₁y and Σ₂y.
    flat, tall = grams.reshape(2, n * n).T, grams.reshape(2 * n, n)
    floor = RIDGE * columns.sizes[features] ** 2
    kappa1, kappa2 = pair.first.kappa, pair.second.kappa
    taken = np.array(fixed, dtype=np.intp)

    y = y[features]
    if not dot(y, d) > 0:
        y = d / columns.sizes[features] ** 2
    spread1, spread2 = _spreads(times(tall, y), y)
    shares = np.ones(columns.count)
    least, best = math.inf, None
    stalled = True
    for round_ in range(_MOST_ROUNDS):
        along = dot(y, d)
        if not along > 0:  # The means are the same in all these columns.
            return Relaxed(_padded(y, features, pair.d), _points(columns, 0 * pair.d, 0, 0), False)
        squares = np.bincount(owners, y * y, columns.count)
        shares[free] = _shares(np.sqrt(squares[free]), places)
        length = math.sqrt((squares / shares).sum())
        margin = (along - kappa1 * spread1 - kappa2 * spread2) / length
        if margin > target and round_ and not thorough:
            stalled = False
            break

        c1 = kappa1 / max(spread1 / along, LEAST_SPREAD)
        c2 = kappa2 / max(spread2 / along, LEAST_SPREAD)
        matrix = blas.dgemv(1.0, flat, (c1, c2))
        diagonal = matrix[:: n + 1]
        diagonal += RIDGE * diagonal + floor + max(margin, target) * along / length / shares[owners]
        _, solved, singular = lapack.dposv(matrix.reshape(n, n).T, d, lower=1, overwrite_a=1)
        if singular:
            break
        y = solved
        images = times(tall, y)
        spread1, spread2 = _spreads(images, y)
        c1 = kappa1 / spread1 if c1 * spread1 > kappa1 else c1
        c2 = kappa2 / spread2 if c2 * spread2 > kappa2 else c2
        apart = beyond_rounding(np.abs(d - c1 * images[:n] - c2 * images[n:]), scale)
        squares = np.bincount(owners, apart * apart, columns.count)
        bound = squares[taken].sum() + np.sort(squares[free])[-places:].sum()
        if bound < least:
            least, best = bound, (y, c1, c2)
        if bound <= target * target:
            stalled = False
            break

    points = best and _points(columns, _padded(best[0], features, pair.d), *best[1:])
    return Relaxed(_padded(y, features, pair.d), points, stalled)


def _shares(sizes: Array, places: int) -> Array:
    """min(1, size/c) for each column, with the c that makes them add up to the places."""
    ascending = np.sort(sizes)
    sums = ascending.cumsum()[-places:]
    # If the i largest get a whole share, the others divide the rest. The right i has the least c.
    c = (sums / np.arange(1, places + 1)).min()
    if not c > 0:
        return np.where(sizes > 0, 1.0, _LEAST_SHARE)
    return np.asarray(np.maximum(np.minimum(sizes / c, 1.0), _LEAST_SHARE * places / len(sizes)))


def _spreads(images: Array, y: Array) -> tuple[float, float]:
    n = len(y)
    return math.sqrt(abs(dot(images[:n], y))), math.sqrt(abs(dot(images[n:], y)))


def _padded(values: Array, features: Indices, like: Array) -> Array:
    padded = np.zeros(len(like))
    padded[features] = values
    return padded


def _points(columns: Columns, y: Array, c1: float, c2: float) -> tuple[Array, Array]:
    """The ball coordinates of the points c₁Σ₁y and c₂Σ₂y."""
    first, second = columns.pair.first, columns.pair.second
    return (
        c1 / (first.kappa or 1.0) * first.shape.project(y),
        c2 / (second.kappa or 1.0) * second.shape.project(y),
    )

"""Solve (τI + M(s))y = d without losing the digits that forming M(s) loses.

M(s) = F₁F₁ᵀ/s + F₂F₂ᵀ/(1 − s) describes an envelope: an ellipsoid around the sum of the two.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.linalg import cholesky, norm
from socp_margin._util.types import Array
from socp_margin.geometry.bounds import TOUCHING
from socp_margin.geometry.ellipsoids import Pair

# Each refinement gains 16 digits less those of the condition number, so three reach rounding.
_REFINEMENTS = 3
# Beyond this condition number refinement would gain too little, and QR takes over from Cholesky.
_MAX_CONDITION = 1e10
# A refinement that changes a₁ and a₂ by less than this share is the last that is needed.
_SETTLED = 1e-13


class EnvelopeSolution(NamedTuple):
    """A solution y, with a₁ = F₁ᵀy/s and a₂ = F₂ᵀy/(1 − s), for which τy + F₁a₁ + F₂a₂ = d."""

    y: Array
    a1: Array
    a2: Array


def shares(theta: float) -> tuple[float, float]:
    """s and 1 − s for θ = logit s, each to full relative precision."""
    return 1 / (1 + math.exp(-theta)), 1 / (1 + math.exp(theta))


def solve_envelope(pair: Pair, tau: float, theta: float) -> EnvelopeSolution:
    """The solution at (τ, θ), refined against the factors themselves."""
    # A ridge below the touching distance keeps the system regular at τ = 0, and absorbs the
    # rounding noise of dependent columns. Coordinates of size zero take no part.
    ridge = np.where(pair.scale > 0, tau + (0.1 * TOUCHING * pair.scale) ** 2, 1.0)
    s1, s2 = shares(theta)
    solve = _by_cholesky(pair, ridge, s1, s2) or _by_qr(pair, ridge, s1, s2)
    y, a1, a2 = solve(pair.d)
    for _ in range(_REFINEMENTS):
        change = solve(pair.d - ridge * y - pair.first.point(a1) - pair.second.point(a2))
        y, a1, a2 = y + change.y, a1 + change.a1, a2 + change.a2
        if norm(change.a1) + norm(change.a2) <= _SETTLED * (norm(a1) + norm(a2)):
            break
    return EnvelopeSolution(y, a1, a2)


def _by_cholesky(
    pair: Pair, ridge: Array, s1: float, s2: float
) -> Callable[[Array], EnvelopeSolution] | None:
    """A solver that forms M(s), or None if that is too ill-conditioned."""
    first, second = pair.first, pair.second
    matrix = first.kappa**2 / s1 * first.dense.gram() + second.kappa**2 / s2 * second.dense.gram()
    matrix.flat[:: len(ridge) + 1] += ridge
    if (lower := cholesky(matrix, _MAX_CONDITION)) is None:
        return None

    def solve(target: Array) -> EnvelopeSolution:
        y = lapack.dpotrs(lower, target, lower=1)[0]
        return EnvelopeSolution(y, first.project(y) / s1, second.project(y) / s2)

    return solve


def _by_qr(pair: Pair, ridge: Array, s1: float, s2: float) -> Callable[[Array], EnvelopeSolution]:
    """A solver that squares nothing.

    It takes a₁ and a₂ from Q, because at a flat contact Fᵀy/s is rounding noise over almost zero.
    """
    first, second = pair.first, pair.second
    root1, root2 = math.sqrt(s1), math.sqrt(s2)
    rows = np.hstack(
        [first.kappa / root1 * first.dense.factor, second.kappa / root2 * second.dense.factor]
    ).T
    # LAPACK returns the triangle r, and Q as the Householder reflections v and t.
    r, v, t, _ = lapack.dtpqrt(0, min(32, len(ridge)), np.diag(np.sqrt(ridge)), rows, overwrite_b=1)
    split = first.shape.rank

    def solve(target: Array) -> EnvelopeSolution:
        half = blas.dtrsv(r, target, trans=1)
        x = lapack.dtpmqrt(0, v, t, half[:, None], np.zeros((len(rows), 1)))[1][:, 0]
        return EnvelopeSolution(blas.dtrsv(r, half), x[:split] / root1, x[split:] / root2)

    return solve

"""The central path between two hulls: slower than Newton's method, but it takes any of them.

A primal-dual interior-point method minimises ½‖v‖² − α₁ − α₂, where sₖ = (mₖᵀv − α, Fₖᵀv) lies in a
cone for each ellipsoid, and α is its class's. The multipliers are zₖ = λₖ(1, −aₖ). The program
always has a solution, and v = 0 where the hulls meet. Every system is n + 2 square, however many
cones there are.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.linalg import absorb, cholesky, norm, times
from socp_margin._util.types import Array
from socp_margin.geometry.bounds import TOUCHING
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.hulls.bounds import HullBracket, Hulls
from socp_margin.geometry.hulls.lorentz import Lorentz, NesterovTodd, mehrotra_step

# Rounding ends the path long before this. The limit only makes sure that it does end.
_MAX_STEPS = 150
# Beyond this condition number refinement would gain too little, and QR takes over from Cholesky.
_MAX_CONDITION = 1e11
# A step is refined so many times at most, or until it changes by less than this share.
_REFINEMENTS = 3
_SETTLED = 1e-8


def follow(bracket: HullBracket, budget: Budget) -> Iterator[None]:
    """Offer the bracket each point of the path, and pause after it, until rounding ends it."""
    hulls = bracket.hulls
    system = _System(hulls)
    k = len(hulls.means)
    cones = system.cones
    # Equal weights, v = 0 and negative α make a start that is inside every cone.
    z = cones.identity.copy()
    z[:k] = hulls.shares(z[:k])
    x = np.zeros(len(hulls.d) + 2)
    x[-2:] = -0.1 * norm(hulls.scale) ** 2
    for _ in range(_MAX_STEPS):
        budget.spend()
        with np.errstate(all="ignore"):
            if (reached := _step(system, x, z)) is None:
                return
        x, z = reached
        bracket.offer_direction(x[:-2])
        bracket.offer_points(z[:k], cones.tails(-z / z[cones.owners]))
        yield


def _step(system: "_System", x: Array, z: Array) -> tuple[Array, Array] | None:
    """The next x and z, or None once an iterate cannot be told from the boundary."""
    cones = system.cones
    scaling = NesterovTodd(cones, system.forward(x), z)
    point = scaling.point
    if not (cones.lorentz_norms(point) > 0).all():
        return None
    mu = float(point.dot(point)) / cones.count
    solve = system.factorised(scaling, mu)
    residual = system.backward(z) - np.append(x[:-2], (-1.0, -1.0))

    def correction(dx: Array, dz: Array) -> tuple[Array, Array]:
        left = residual + system.backward(dz)
        left[:-2] -= dx[:-2]
        change = solve(left)
        return change, system.forward(change)

    step = mehrotra_step(
        scaling, mu, correction, size=len(x), refinements=_REFINEMENTS, settled=_SETTLED
    )
    if step is None:
        return None
    next_x = x + step.stride * step.dx
    next_z = z + step.stride * scaling.inverse(step.dz)
    finite = np.isfinite(next_x).all() and np.isfinite(next_z).all()
    return (next_x, next_z) if finite and next_z[: cones.count].min() > 0 else None


class _System:
    """The map A from x = (v, α₁, α₂) to the cones, and the equations of a step."""

    def __init__(self, hulls: Hulls) -> None:
        self._hulls = hulls
        self.cones = Lorentz([each.shape.rank for each in hulls.ellipsoids])
        self._heads = np.hstack([hulls.means, np.zeros((len(hulls.means), 2))])
        self._heads[hulls.sides[0], -2] = self._heads[hulls.sides[1], -1] = -1.0

    def forward(self, x: Array) -> Array:
        """A·x."""
        return np.concatenate([times(self._heads, x), *self._hulls.project(x[:-2])])

    def backward(self, z: Array) -> Array:
        """Aᵀz."""
        return np.asarray(self._by_cone(z).sum(axis=0))

    def factorised(self, scaling: NesterovTodd, mu: float) -> Callable[[Array], Array]:
        """A solver for I + AᵀW⁻²A, where the identity leaves out α."""
        hulls = self._hulls
        eta = scaling.eta[:, None]
        # A ridge below the touching distance absorbs the rounding noise of dependent columns.
        ridge = np.append((0.01 * TOUCHING * hulls.scale) ** 2 / mu, (0.0, 0.0))
        matrix = np.diag(ridge).T
        matrix[:-2, :-2] += hulls.mixture(scaling.eta**-2)
        along = self._by_cone(self.cones.signs * scaling.w) / eta
        for weight, rows in ((2.0, along), (-1.0, self._heads / eta)):
            matrix = blas.dsyrk(weight, rows.T, beta=1.0, c=matrix, lower=1, overwrite_c=1)
        if (lower := cholesky(matrix, _MAX_CONDITION)) is None:
            ridge[:-2] += 1.0
            lower = self._by_rows(scaling, np.diag(np.sqrt(ridge))).T
        return lambda target: np.asarray(lapack.dpotrs(lower, target, lower=1)[0])

    def _by_cone(self, z: Array) -> Array:
        """Each cone's part of Aᵀz, as a row."""
        rows: Array = z[: self.cones.count, None] * self._heads
        for row, each, tail in zip(rows, self._hulls.ellipsoids, self.cones.tails(z), strict=True):
            row[:-2] += each.point(tail)
        return rows

    def _by_rows(self, scaling: NesterovTodd, triangle: Array) -> Array:
        """The triangle with the rows of W⁻¹A absorbed, which squares nothing."""
        tails = self.cones.tails(scaling.w)
        for k, (each, head) in enumerate(zip(self._hulls.ellipsoids, self._heads, strict=True)):
            along = np.append(each.point(tails[k]), (0.0, 0.0))
            rows = np.outer(np.append(0.0, tails[k]), along / (1 + scaling.w[k]) - head)
            rows[0] = scaling.w[k] * head - along
            rows[1:, :-2] += each.kappa * each.dense.factor.T
            triangle = absorb(triangle, rows / scaling.eta[k])
        return triangle

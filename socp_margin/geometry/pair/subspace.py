"""Newton's method in a small subspace of directions, which grows until it holds the optimum.

A step costs O(n²) where plain Newton's costs O(n³), and the subspace built for one pair of rates
nearly holds the optimum for the next. Like plain Newton, this guarantees nothing by itself.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from socp_margin._util.linalg import dot, norm, product, times
from socp_margin._util.types import Array
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.pair.envelope import shares
from socp_margin.geometry.pair.newton import Iterate, newton

_ROUGH_PATIENCE = 16  # steps on a factor in single precision, which has then lost too much
_STALLED = 200  # steps that do not halve the residual
_PRECISION = 3e-7  # a residual of this share of δ leaves a gap of half its square
_LOOSEST = 1e-2
_OVERLAP_PRECISION = 1e-4

Weights = tuple[float, float, float]  # of I, Σ₁ and Σ₂ in τI + M(s)


class Thrift(NamedTuple):
    """When the envelope is worth factorising."""

    scouting: int  # steps that first estimate τ and θ
    patience: int  # steps on a factor, before it may be replaced
    stale: float  # the envelope has then changed by this ratio since it was factorised


_SPARING, _EAGER = Thrift(5, 6, 4.0), Thrift(1, 1, 1.3)
_CHEAP = 350  # dimensions, below which a factorisation costs about one step


class Subspace:
    """An orthonormal basis V, with Σ₁V, Σ₂V and the problem in its coordinates."""

    capacity, steps = 96, 48  # the most vectors to hold, and the most steps in one solve

    def __init__(self, pair: Pair, first: Array) -> None:
        n = len(pair.d)
        self._d, self._sides = pair.d, (pair.first, pair.second)
        self._variances = np.square([side.shape.deviations for side in self._sides])
        self._rows = np.empty((self.capacity, 3, n))  # v, Σ₁v and Σ₂v for each basis vector v
        self._basis = np.empty((self.capacity, n))
        self._reduced_d = np.empty(self.capacity)
        self._reduced_grams = np.empty((2, 0, 0))
        self._factor: tuple[Array, Weights] | None = None
        self._rough = True  # while a factor in single precision does its job
        self._size = 0
        self._add(first)

    def solve(
        self,
        kappas: tuple[float, float],
        start: Iterate,
        budget: Budget,
        overlap: float = _OVERLAP_PRECISION,
    ) -> Iterate:
        """The last iterate reached from ``start``. ``overlap`` is the precision for τ = 0."""
        reached, age, before = start, 0, np.empty(0)
        cold = self._size == 1
        precision = _LOOSEST if cold else _PRECISION / 3
        thrift = _EAGER if cold and len(self._d) < _CHEAP else _SPARING
        least, since = math.inf, 0
        for _ in range(self.steps):
            if budget.exhausted():
                break
            budget.spend()
            k = self._size
            d = self._reduced_d[:k]
            near = Iterate(reached.tau, reached.theta, d)
            tau, theta, x = newton(d, self._reduced_grams, kappas, near, Budget(), precision)
            if x is d:
                break
            s1, s2 = shares(theta)
            weights = tau, kappas[0] ** 2 / s1, kappas[1] ** 2 / s2
            images = times(self._rows[:k].reshape(k, -1).T, x).reshape(3, -1)
            reached = Iterate(tau, theta, y := images[0])
            residual = self._d - times(images.T, np.array(weights))
            error = norm(residual) / (tau * norm(y) if tau else norm(self._d))
            exact = precision == _PRECISION / 3
            if error <= (_PRECISION if tau else overlap):
                if exact or not tau:
                    return reached
                precision = _PRECISION / 3
                continue
            least, since = (error, 0) if error < least / 2 else (least, since + 1)
            if since > _STALLED:
                break
            # The subspace's own optimum is needed only a little better than the subspace is.
            precision = max(min(error * error, 1e-2 * error, _LOOSEST), _PRECISION / 3)

            # No direction so far separates if τ = 0. One may yet, and Σ may be singular.
            weights = (tau or 1e-4 * start.tau, *weights[1:])
            age += 1
            if self._wants_factor(weights, age, thrift):
                age = 0
                if not self._factorise(weights):
                    break
            before = self._restart(x, before) if k == self.capacity else x
            if not self._add(self._precondition(residual, weights)):
                break
        return reached if reached.tau or overlap < _OVERLAP_PRECISION else start

    def _restart(self, x: Array, before: Array) -> Array:
        """Keep the last two iterates, as conjugate gradients do. Returns x in the new basis."""
        k, earlier = self._size, np.zeros(self._size)
        earlier[: len(before)] = before
        turn = np.linalg.qr(np.column_stack([x, earlier]))[0]
        self._rows[:2] = product(self._rows[:k].reshape(k, -1).T, turn).T.reshape(2, 3, -1)
        self._basis[:2], self._reduced_d[:2] = self._rows[:2, 0], self._reduced_d[:k] @ turn
        self._reduced_grams, self._size = turn.T @ self._reduced_grams @ turn, 2
        return np.asarray(x @ turn)

    def _wants_factor(self, weights: Weights, age: int, thrift: Thrift) -> bool:
        if self._factor is None:
            return self._size > thrift.scouting
        if self._rough and age >= _ROUGH_PATIENCE:
            self._rough = False
            return True
        ratios = [new / old for new, old in zip(weights, self._factor[1], strict=True) if old]
        return age >= thrift.patience and max(ratios) > thrift.stale * min(ratios)

    def _factorise(self, weights: Weights) -> bool:
        (tau, c1, c2), n = weights, len(self._d)
        shapes = [side.dense for side in self._sides]
        if self._rough:
            (first, second), add, potrf = (
                (s.rough_gram.T for s in shapes),
                blas.saxpy,
                lapack.spotrf,
            )
        else:
            (first, second), add, potrf = (s.gram() for s in shapes), blas.daxpy, lapack.dpotrf
        with np.errstate(all="ignore"):
            matrix = add(second.ravel(), first.dtype.type(c1) * first.ravel(), a=c2)
            matrix[:: n + 1] += tau
        lower, singular = potrf(matrix.reshape(n, n).T, lower=1, clean=0, overwrite_a=1)
        if self._rough and (singular or not np.isfinite(lower.diagonal()).all()):
            self._rough = False
            return self._factorise(weights)
        self._factor = None if singular else (lower, weights)
        return not singular

    def _precondition(self, residual: Array, weights: Weights) -> Array:
        if self._factor is None:
            tau, c1, c2 = weights
            diagonal = times(self._variances.T, np.array([c1, c2]))
            diagonal += tau or (diagonal == 0)  # a column that never varies has no residual
            return np.divide(residual, diagonal, out=diagonal)
        lower = self._factor[0]
        trsv = blas.strsv if lower.dtype == np.float32 else blas.dtrsv
        half = trsv(lower, residual / norm(residual), lower=1)
        return np.asarray(trsv(lower, half, lower=1, trans=1), dtype=float)

    def _add(self, vector: Array) -> bool:
        """Take in a direction, unless the subspace already holds it."""
        k, length = self._size, norm(vector)
        basis, left = self._basis[:k], length
        for _ in range(2 * bool(k)):  # if much has cancelled, a second pass removes its rounding
            vector, before = vector - times(basis.T, times(basis, vector)), left
            if (left := norm(vector)) > before / 4:
                break
        if not 1e-12 * length < left < math.inf:
            return False
        self._rows[k, 0] = v = np.divide(vector, left, out=self._basis[k])
        self._reduced_d[k] = dot(v, self._d)
        reduced = np.empty((2, k + 1, k + 1))
        reduced[:, :k, :k] = self._reduced_grams[:, :k, :k]
        for i, side in enumerate(self._sides):
            self._rows[k, i + 1] = image = side.shape.times(v)
            reduced[i, k] = reduced[i, :, k] = times(self._basis[: k + 1], image)
        self._reduced_grams, self._size = reduced, k + 1
        return True

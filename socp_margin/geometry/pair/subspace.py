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

# A factor in single precision that has not finished the job in so many steps has lost too much.
_ROUGH_PATIENCE = 16
# The iteration gives up after so many steps that do not halve the residual.
_STALLED = 200
# A residual of this share of δ leaves a gap of half its square, which is full precision.
_PRECISION = 3e-7
# The problem within the subspace is solved to between these precisions, as the residual falls.
_LOOSEST = 1e-2
_TIGHTEST = _PRECISION / 3
# At τ = 0, a residual of this share of d suggests overlap, which another method then proves.
_OVERLAP_PRECISION = 1e-4
# At τ = 0, the preconditioner takes this share of the first τ, because Σ may be singular.
_RIDGE_SHARE = 1e-4
# A direction of which less than this share lies outside the subspace adds only rounding noise.
_NEW_SHARE = 1e-12
# Below this many dimensions, a factorisation costs about as much as one step.
_CHEAP = 350

# The coefficients of I, Σ₁ and Σ₂ in τI + M(s).
Weights = tuple[float, float, float]


class RefactorisationPolicy(NamedTuple):
    """When to factorise τI + M(s) as the preconditioner.

    Attributes
    ----------
    diagonal_steps
        The steps that estimate τ and θ before the first factorisation.
    min_age
        The steps that a factor serves before it may be replaced.
    max_drift
        The ratio by which the weights must have changed for it to be replaced.
    """

    diagonal_steps: int
    min_age: int
    max_drift: float


_SPARING = RefactorisationPolicy(diagonal_steps=5, min_age=6, max_drift=4.0)
_EAGER = RefactorisationPolicy(diagonal_steps=1, min_age=1, max_drift=1.3)


class Subspace:
    """An orthonormal basis V, with Σ₁V, Σ₂V and the problem in its coordinates."""

    # A solve usually takes 6 to 25 steps. The basis has room for a sweep's, and restarts when full.
    max_steps = 48
    capacity = 96

    def __init__(self, pair: Pair, first: Array) -> None:
        n = len(pair.d)
        self._d = pair.d
        self._sides = pair.first, pair.second
        self._variances = np.square([side.shape.deviations for side in self._sides])
        # Each basis vector v has a row that holds v, Σ₁v and Σ₂v.
        self._rows = np.empty((self.capacity, 3, n))
        self._basis = np.empty((self.capacity, n))
        self._reduced_d = np.empty(self.capacity)
        self._reduced_grams = np.empty((2, 0, 0))
        self._factor: tuple[Array, Weights] | None = None
        # The factor only steers, so it is made in single precision until that fails.
        self._rough = True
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
        cold = self._size == 1
        precision = _LOOSEST if cold else _TIGHTEST
        policy = _EAGER if cold and len(self._d) < _CHEAP else _SPARING
        reached = start
        previous_x = np.empty(0)
        factor_age = 0
        least_error = math.inf
        idle_steps = 0
        for _ in range(self.max_steps):
            if budget.exhausted():
                break
            budget.spend()

            # Solve the problem within the subspace, where y has the coordinates x.
            k = self._size
            d = self._reduced_d[:k]
            near = Iterate(reached.tau, reached.theta, d)
            tau, theta, x = newton(d, self._reduced_grams, kappas, near, Budget(), precision)
            if x is d:  # Newton's method could not take a single step.
                break

            # See how far that is from solving the whole problem.
            s1, s2 = shares(theta)
            weights = tau, kappas[0] ** 2 / s1, kappas[1] ** 2 / s2
            images = times(self._rows[:k].reshape(k, -1).T, x).reshape(3, -1)
            reached = Iterate(tau, theta, images[0])
            residual = self._d - times(images.T, np.array(weights))
            error = norm(residual) / (tau * norm(reached.y) if tau else norm(self._d))
            if error <= (_PRECISION if tau else overlap):
                if precision == _TIGHTEST or not tau:
                    return reached
                precision = _TIGHTEST
                continue
            if error < least_error / 2:
                least_error = error
                idle_steps = 0
            else:
                idle_steps += 1
                if idle_steps > _STALLED:
                    break
            # The subspace's own optimum is needed only a little better than the subspace is.
            precision = max(min(error * error, _LOOSEST * error, _LOOSEST), _TIGHTEST)

            # Add the preconditioned residual. If τ = 0, no direction separates so far, but one may.
            weights = (tau or _RIDGE_SHARE * start.tau, *weights[1:])
            factor_age += 1
            if self._wants_factor(weights, factor_age, policy):
                factor_age = 0
                if not self._factorise(weights):
                    break
            previous_x = self._restart(x, previous_x) if k == self.capacity else x
            if not self._add(self._precondition(residual, weights)):
                break
        # An unfinished overlap is a poor start for another method. A caller that asked for more
        # precision has no other method, and goes on from it.
        return reached if reached.tau or overlap < _OVERLAP_PRECISION else start

    def _restart(self, x: Array, previous_x: Array) -> Array:
        """Keep the last two iterates, as conjugate gradients do. Returns x in the new basis."""
        k = self._size
        padded = np.zeros(k)
        padded[: len(previous_x)] = previous_x
        rotation = np.linalg.qr(np.column_stack([x, padded]))[0]
        self._rows[:2] = product(self._rows[:k].reshape(k, -1).T, rotation).T.reshape(2, 3, -1)
        self._basis[:2] = self._rows[:2, 0]
        self._reduced_d[:2] = self._reduced_d[:k] @ rotation
        self._reduced_grams = rotation.T @ self._reduced_grams @ rotation
        self._size = 2
        return np.asarray(x @ rotation)

    def _wants_factor(self, weights: Weights, age: int, policy: RefactorisationPolicy) -> bool:
        if self._factor is None:
            return self._size > policy.diagonal_steps
        if self._rough and age >= _ROUGH_PATIENCE:
            self._rough = False
            return True
        ratios = [new / old for new, old in zip(weights, self._factor[1], strict=True) if old]
        return age >= policy.min_age and max(ratios) > policy.max_drift * min(ratios)

    def _factorise(self, weights: Weights) -> bool:
        """Make τI + M(s) the preconditioner, and say whether it could be factorised."""
        tau, c1, c2 = weights
        n = len(self._d)
        if self._rough:
            first, second = (side.dense.rough_gram.T for side in self._sides)
            add, potrf = blas.saxpy, lapack.spotrf
        else:
            first, second = (side.dense.gram() for side in self._sides)
            add, potrf = blas.daxpy, lapack.dpotrf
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
            if tau:
                diagonal += tau
            else:
                # A column that never varies has no residual, so any divisor will do.
                diagonal[diagonal == 0] = 1.0
            return np.divide(residual, diagonal, out=diagonal)
        lower = self._factor[0]
        trsv = blas.strsv if lower.dtype == np.float32 else blas.dtrsv
        half = trsv(lower, residual / norm(residual), lower=1)
        return np.asarray(trsv(lower, half, lower=1, trans=1), dtype=float)

    def _add(self, vector: Array) -> bool:
        """Take in a direction, unless the subspace already holds it."""
        k = self._size
        basis = self._basis[:k]
        length = remaining = norm(vector)
        if k:
            # If much has cancelled, a second pass of Gram-Schmidt removes the first one's rounding.
            for _ in range(2):
                before = remaining
                vector = vector - times(basis.T, times(basis, vector))
                remaining = norm(vector)
                if remaining > before / 4:
                    break
        if not _NEW_SHARE * length < remaining < math.inf:
            return False
        v = np.divide(vector, remaining, out=self._basis[k])
        self._rows[k, 0] = v
        self._reduced_d[k] = dot(v, self._d)
        reduced = np.empty((2, k + 1, k + 1))
        reduced[:, :k, :k] = self._reduced_grams[:, :k, :k]
        for i, side in enumerate(self._sides):
            image = side.shape.times(v)
            self._rows[k, i + 1] = image
            reduced[i, k] = reduced[i, :, k] = times(self._basis[: k + 1], image)
        self._reduced_grams = reduced
        self._size = k + 1
        return True

"""The linear systems of both methods: a diagonal, the two covariances, and a few outer products."""

import operator
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from socp_margin._util.caching import cached
from socp_margin._util.linalg import dense, dot, gram, product, times
from socp_margin._util.memory import fits
from socp_margin._util.types import Array, Indices
from socp_margin.geometry.orthant.columns import ShapeByColumns

Solver = Callable[[Array], Array]

# Sparse rows are factorised up to these sizes, and only multiplied beyond them. A ridge makes
# conjugate gradients quick. Without one they may need very many steps.
_LARGEST_WITH_RIDGE = 300
_LARGEST_WITHOUT = 6000
# The rows are used if they are this many times fewer than the features, and magnify rounding by
# less than this factor. If they are far fewer and the features too many, they are used anyway.
_FEWER_ROWS = 2
_MAX_LOSS = 1e6
_FAR_FEWER_ROWS = 8
_AFFORDABLE = 2000
# A factorisation holds about so many matrices at once.
_MATRICES = 6
_MAX_PRODUCTS = 1000
# A matrix that rounding has made indefinite gets these shares of its diagonal added, in turn.
_JITTERS = (1e-15, 1e-13, 1e-11, 1e-9)


class NewtonSystem:
    """The matrix diag(diagonal) + Σ weights[i]·Σᵢ + Σ amounts[j]·vectors[j]·vectors[j]ᵀ.

    It is factorised in the features or in the rows, whichever are fewer. If sparse rows have many
    of both, it is solved by conjugate gradients.
    """

    def __init__(
        self,
        diagonal: Array,
        shapes: Sequence[ShapeByColumns],
        weights: Sequence[float],
        vectors: Sequence[Array],
        amounts: Sequence[float],
    ) -> None:
        self._terms = list(zip(shapes, weights, strict=True))
        self._diagonal = diagonal + sum(weight * shape.ridge for shape, weight in self._terms)
        self._vectors = np.array(vectors)
        self._amounts = np.array(amounts)

    def times(self, v: Array) -> Array:
        """The matrix times v."""
        total = self._diagonal * v + times(self._vectors.T, self._amounts * times(self._vectors, v))
        for shape, weight in self._terms:
            total += shape.combination(weight * shape.scores(v))
        return total

    def solver(self, accuracy: float, kept: Indices | None = None) -> Solver | None:
        """A solver for the ``kept`` unknowns, with the others at zero. None if there is none.

        ``accuracy`` is the share of the residual that conjugate gradients may leave.
        """
        shapes = [shape for shape, _ in self._terms]
        size, width = len(self._diagonal), sum(shape.width for shape in shapes)
        by_rows = self._suits_rows(width)
        order = width if by_rows else size
        largest = _LARGEST_WITH_RIDGE if all(s.ridge for s in shapes) else _LARGEST_WITHOUT
        too_large = any(shape.is_sparse for shape in shapes) and order > largest
        by_products = too_large or not fits(_MATRICES * order**2)
        if not (by_rows or by_products):
            return self._by_features(kept)
        mask = np.ones(size) if kept is None else np.bincount(kept, minlength=size).astype(float)
        return self._by_products(mask, accuracy) if by_products else self._by_rows(mask)

    def _suits_rows(self, width: int) -> bool:
        """Whether to work through the rows, which loses digits where the diagonal is small."""
        size = len(self._diagonal)
        if size <= _FEWER_ROWS * width or not self._diagonal.min() > 0:
            return False
        is_accurate = bool((self._whole_diagonal < _MAX_LOSS * self._diagonal).all())
        return is_accurate or size > max(_AFFORDABLE, _FAR_FEWER_ROWS * width)

    @cached
    def _whole_diagonal(self) -> Array:
        """The matrix's diagonal, without the outer products."""
        total = self._diagonal.copy()
        for shape, weight in self._terms:
            total += weight * np.maximum(shape.deviations**2 - shape.ridge, 0.0)
        return total

    @cached
    def _matrix(self) -> Array:
        """The matrix, in column order."""
        size = len(self._diagonal)
        total = product(self._vectors.T * self._amounts, self._vectors).ravel("K")
        for shape, weight in self._terms:
            total = blas.daxpy(shape.square.ravel("K"), total, a=weight)
        total[:: size + 1] += self._diagonal
        return total.reshape(size, size).T

    def _by_features(self, kept: Indices | None) -> Solver | None:
        matrix = self._matrix
        if kept is not None:
            matrix = matrix.T.take(kept, axis=0).take(kept, axis=1).T
        for jitter in _JITTERS:
            shifted = matrix.copy("F")
            shifted.ravel("K")[:: len(matrix) + 1] *= 1 + jitter
            lower, failed = lapack.dpotrf(shifted, lower=1, clean=0, overwrite_a=1)
            if not failed:
                break
        else:
            return None
        chosen = slice(None) if kept is None else kept

        def solve(target: Array) -> Array:
            found = np.zeros_like(target)
            half = blas.dtrsv(lower, target[chosen], lower=1)
            found[chosen] = blas.dtrsv(lower, half, lower=1, trans=1)
            return found

        return solve

    def _by_rows(self, mask: Array) -> Solver | None:
        """Woodbury's identity, for the matrix as D + U·diag(signs)·Uᵀ."""
        unit = mask / np.sqrt(self._diagonal)
        blocks, outer = [], [*(self._vectors * np.sqrt(np.abs(self._amounts))[:, None])]
        for shape, weight in self._terms:
            matrix, mean = shape.parts()
            blocks.append(sparse.diags_array(np.sqrt(weight) * unit) @ matrix)
            outer.append(np.sqrt(weight) * mean)
        blocks.append((unit * np.array(outer)).T)
        if any(map(sparse.issparse, blocks)):
            stack = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csc")
            inner = dense(stack.T @ stack)
        else:
            stack = np.hstack(blocks)
            inner = gram(stack.T)
        multiply: Callable[..., Array] = operator.matmul if sparse.issparse(stack) else times
        signs = np.ones(len(inner))
        signs[-len(outer) :] = [*np.where(self._amounts < 0, -1.0, 1.0), -1.0, -1.0]
        inner[np.diag_indices_from(inner)] += signs
        factors, pivots, singular = lapack.dgetrf(inner)
        if singular:
            return None

        def solve(target: Array) -> Array:
            scaled = unit * target
            amounts = lapack.dgetrs(factors, pivots, multiply(stack.T, scaled))[0]
            return np.asarray(unit * (scaled - multiply(stack, amounts)))

        return solve

    def _by_products(self, mask: Array, accuracy: float) -> Solver:
        """Conjugate gradients, preconditioned by the diagonal."""
        diagonal = self._whole_diagonal
        inverse = np.divide(mask, diagonal, out=mask.copy(), where=diagonal > 0)

        def solve(target: Array) -> Array:
            found, residual = np.zeros_like(target), target.copy()
            heading = inverse * residual
            size = dot(residual, heading)
            goal = accuracy**2 * size
            for _ in range(_MAX_PRODUCTS):
                image = self.times(heading)
                if not (size > goal and (curvature := dot(heading, image)) > 0):
                    break
                found += size / curvature * heading
                residual -= size / curvature * image
                steepest = inverse * residual
                size, previous = dot(residual, steepest), size
                heading = steepest + size / previous * heading
            return found

        return solve

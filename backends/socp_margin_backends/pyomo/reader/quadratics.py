"""Write a convex quadratic as a sum of squares. Variables are column numbers here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, lapack
from scipy.sparse.csgraph import connected_components

from socp_margin._util.types import Array
from socp_margin.conic.check import ROUNDING

# Eigenvectors are less accurate than eigenvalues, so a projection on them is given more room.
_PROJECTION_ROUNDING = 1e3 * ROUNDING
# The constant may be a small radius around a distant centre, so it is given less room.
_CONSTANT_ROUNDING = 0.01 * ROUNDING


class Unrecognised(Exception):
    """An expression is no cone. The message completes a sentence that starts with its name."""


@dataclass
class LinearForm:
    """The expression Σ terms[j]·xⱼ + constant."""

    terms: dict[int, float] = field(default_factory=dict)
    constant: float = 0.0

    def at(self, x: Sequence[float]) -> tuple[float, float]:
        """The value at x, and the total size of its terms."""
        terms = [value * x[j] for j, value in self.terms.items()]
        return sum(terms, self.constant), sum(map(abs, terms), abs(self.constant))

    def times(self, factor: float) -> "LinearForm":
        terms = {j: factor * value for j, value in self.terms.items()}
        return LinearForm(terms, factor * self.constant)

    def plus(self, other: "LinearForm") -> "LinearForm":
        total = LinearForm(dict(self.terms), self.constant)
        total.add(other)
        return total

    def add(self, other: "LinearForm") -> None:
        """Add another form to this one, in place."""
        for j, value in other.terms.items():
            self.terms[j] = self.terms.get(j, 0.0) + value
        self.constant += other.constant


@dataclass
class QuadraticForm:
    """The expression Σ products[i, j]·xᵢxⱼ + linear, with i ≤ j and no zero among the products."""

    products: dict[tuple[int, int], float]
    linear: LinearForm


def complete_squares(
    quadratic: QuadraticForm, cancelled: float = 0.0
) -> tuple[list[LinearForm], LinearForm]:
    """Rows and a remainder, with quadratic = Σ row² + remainder. Raises unless it is convex.

    ``cancelled`` is the size of any terms that have already cancelled in the constant.
    """
    remainder = dict(quadratic.linear.terms)
    rows: list[LinearForm] = []
    for columns, matrix in _independent_parts(quadratic.products):
        scale, roots, basis = _square_root(matrix)
        # Linear terms in the matrix's range move into the squares. The others stay linear.
        linear = np.array([remainder.pop(j, 0.0) for j in columns]) / scale
        inside = basis.T @ linear
        outside = linear - basis @ inside
        if np.abs(outside).max() > _PROJECTION_ROUNDING * np.abs(linear).max():
            remainder.update(zip(columns, (outside * scale).tolist(), strict=True))
        coefficients = (basis * roots).T * scale
        shifts = inside / (2 * roots)
        for row, shift in zip(coefficients, shifts, strict=True):
            rows.append(LinearForm(dict(zip(columns, row.tolist(), strict=True)), float(shift)))

    absorbed = sum(row.constant**2 for row in rows)
    constant = quadratic.linear.constant - absorbed
    if abs(constant) <= _CONSTANT_ROUNDING * (absorbed + cancelled):
        constant = 0.0
    return rows, LinearForm({j: value for j, value in remainder.items() if value}, constant)


def sparse_squares(products: dict[tuple[int, int], float]) -> list[LinearForm]:
    """Rows with Σ products = Σ row². Raises unless that is convex.

    They are Cholesky's, which keep much of the matrix's sparsity, where eigenvectors keep none.
    """
    rows = []
    for columns, matrix in _independent_parts(products):
        scale, roots, _ = _square_root(matrix)
        upper, pivots, rank, _ = lapack.dpstrf(matrix / np.outer(scale, scale))
        factor = np.triu(upper[: min(rank, len(roots))])[:, np.argsort(pivots)] * scale
        for row in factor:
            rows.append(LinearForm({columns[j]: float(row[j]) for j in np.flatnonzero(row)}))
    return rows


def _square_root(matrix: Array) -> tuple[Array, Array, Array]:
    """The scale, roots and basis with matrix = F·Fᵀ, where F = diag(scale)·basis·diag(roots).

    The matrix is scaled to a unit diagonal first, so that its rank does not depend on the
    variables' units. Raises unless it is positive semidefinite.
    """
    if not (matrix.diagonal() > 0).all():
        raise Unrecognised("is not convex")
    scale = np.sqrt(matrix.diagonal())
    if len(scale) == 1:
        return scale, np.ones(1), np.ones((1, 1))
    values, vectors = eigh(matrix / np.outer(scale, scale))
    rounding = ROUNDING * len(scale)
    if values[0] < -rounding:
        raise Unrecognised("is not convex")
    kept = values > rounding
    return scale, np.sqrt(values[kept]), vectors[:, kept]


def _independent_parts(products: dict[tuple[int, int], float]) -> Iterator[tuple[list[int], Array]]:
    """The columns and the symmetric matrix of each group of variables that products link."""
    if all(i == j for i, j in products):
        for (i, _), value in products.items():
            yield [i], np.array([[value]])
        return
    columns, positions = np.unique(list(products), return_inverse=True)
    first, second = positions.reshape(-1, 2).T
    shape = (len(columns), len(columns))
    upper = sparse.csr_array((list(products.values()), (first, second)), shape=shape)
    matrix = (upper + upper.T) / 2
    count, groups = connected_components(matrix, directed=False)
    for group in range(count):
        members = np.flatnonzero(groups == group)
        yield columns[members].tolist(), matrix[members][:, members].toarray()

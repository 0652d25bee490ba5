"""Write a convex quadratic as a sum of squares. Variables are column numbers here."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components

from socp_margin._util.types import Array

ROUNDING = 1e-13  # relative to the terms that cancel


class Unrecognised(Exception):
    """The message completes a sentence that starts with the component's name."""


@dataclass
class Row:
    """The expression Σ terms[j]·xⱼ + constant."""

    terms: dict[int, float] = field(default_factory=dict)
    constant: float = 0.0

    def times(self, factor: float) -> "Row":
        return Row({j: factor * value for j, value in self.terms.items()}, factor * self.constant)

    def plus(self, other: "Row") -> "Row":
        total = Row(dict(self.terms), self.constant)
        total.add(other)
        return total

    def add(self, other: "Row") -> None:
        for j, value in other.terms.items():
            self.terms[j] = self.terms.get(j, 0.0) + value
        self.constant += other.constant


@dataclass
class Quadratic:
    """The expression Σ products[i, j]·xᵢxⱼ + linear, with i ≤ j and no zero among the products."""

    products: dict[tuple[int, int], float]
    linear: Row


def as_squares(quadratic: Quadratic, size: float = 0.0) -> tuple[list[Row], Row]:
    """Rows and a remainder, with quadratic = Σ row² + remainder. Raises unless it is convex.

    ``size`` is that of any terms which have already cancelled in the constant.
    """
    rest = dict(quadratic.linear.terms)
    rows: list[Row] = []
    for columns, matrix in _independent_parts(quadratic.products):
        if not (matrix.diagonal() > 0).all():
            raise Unrecognised("is not convex")
        scale = np.sqrt(matrix.diagonal())
        values, vectors = eigh(matrix / np.outer(scale, scale)) if len(scale) > 1 else _ONE_SQUARE
        if values[0] < -ROUNDING * len(scale):
            raise Unrecognised("is not convex")
        kept = values > ROUNDING * len(scale)
        roots, basis = np.sqrt(values[kept]), vectors[:, kept]
        # Complete the square. What lies outside the matrix's range stays linear.
        linear = np.array([rest.pop(j, 0.0) for j in columns]) / scale
        along = basis.T @ linear
        outside = linear - basis @ along
        if np.abs(outside).max() > 1e3 * ROUNDING * np.abs(linear).max():
            rest.update(zip(columns, (outside * scale).tolist(), strict=True))
        for row, shift in zip((basis * roots).T * scale, along / (2 * roots), strict=True):
            rows.append(Row(dict(zip(columns, row.tolist(), strict=True)), float(shift)))
    taken = sum(row.constant**2 for row in rows)
    constant = quadratic.linear.constant - taken
    if abs(constant) <= 0.01 * ROUNDING * (taken + size):
        constant = 0.0
    return rows, Row({j: value for j, value in rest.items() if value}, constant)


_ONE_SQUARE = np.ones(1), np.ones((1, 1))


def _independent_parts(products: dict[tuple[int, int], float]) -> Iterator[tuple[list[int], Array]]:
    """The symmetric matrix of each group of variables that products link."""
    if all(i == j for i, j in products):
        yield from (([i], np.array([[value]])) for (i, _), value in products.items())
        return
    columns, pairs = np.unique(list(products), return_inverse=True)
    shape = (len(columns), len(columns))
    upper = sparse.csr_array((list(products.values()), tuple(pairs.reshape(-1, 2).T)), shape=shape)
    matrix = (upper + upper.T) / 2
    count, groups = connected_components(matrix, directed=False)
    for group in range(count):
        members = np.flatnonzero(groups == group)
        yield columns[members].tolist(), matrix[members][:, members].toarray()

"""Recognise a quadratic inequality as a second-order cone. Variables are column numbers here."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components

from socp_margin._types import Array

_ROUNDING = 1e-13  # relative to the terms that cancel


class Unrecognised(Exception):
    """The message completes a sentence that starts with the component's name."""


class MayBeNegative(Exception):
    """A cone's head, in the column ``args[0]``, is not known to keep one sign."""


@dataclass
class Row:
    """Σ terms[j]·xⱼ + constant."""

    terms: dict[int, float] = field(default_factory=dict)
    constant: float = 0.0

    def times(self, factor: float) -> "Row":
        return Row({j: factor * value for j, value in self.terms.items()}, factor * self.constant)

    def plus(self, other: "Row") -> "Row":
        terms = dict(self.terms)
        for j, value in other.terms.items():
            terms[j] = terms.get(j, 0.0) + value
        return Row(terms, self.constant + other.constant)


@dataclass
class Quadratic:
    """Σ products[i, j]·xᵢxⱼ + linear, with i ≤ j and no zero among the products."""

    products: dict[tuple[int, int], float]
    linear: Row

    def times(self, factor: float) -> "Quadratic":
        products = {pair: factor * value for pair, value in self.products.items()}
        return Quadratic(products, self.linear.times(factor))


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
        if values[0] < -_ROUNDING * len(scale):
            raise Unrecognised("is not convex")
        kept = values > _ROUNDING * len(scale)
        roots, basis = np.sqrt(values[kept]), vectors[:, kept]
        # Complete the square. What lies outside the matrix's range stays linear.
        linear = np.array([rest.pop(j, 0.0) for j in columns]) / scale
        along = basis.T @ linear
        outside = linear - basis @ along
        if np.abs(outside).max() > 1e3 * _ROUNDING * np.abs(linear).max():
            rest.update(zip(columns, (outside * scale).tolist(), strict=True))
        for row, shift in zip((basis * roots).T * scale, along / (2 * roots), strict=True):
            rows.append(Row(dict(zip(columns, row.tolist(), strict=True)), float(shift)))
    taken = sum(row.constant**2 for row in rows)
    constant = quadratic.linear.constant - taken
    if abs(constant) <= 0.01 * _ROUNDING * (taken + size):
        constant = 0.0
    return rows, Row({j: value for j, value in rest.items() if value}, constant)


def as_norm(quadratic: Quadratic, size: float = 0.0) -> list[Row]:
    """Rows with quadratic = Σ row². Raises unless there are such rows."""
    rows, rest = as_squares(quadratic, size)
    if rest.terms or rest.constant < 0:
        raise Unrecognised("is not a cone: its smaller side is not a sum of squares")
    return [*rows, Row({}, math.sqrt(rest.constant))] if rest.constant else rows


def as_cone(quadratic: Quadratic, bounds: Callable[[int], tuple[float, float]]) -> list[Row]:
    """[head, *tail] with ‖tail‖² − head² = quadratic, so that quadratic ≤ 0 is head ≥ ‖tail‖."""
    products = quadratic.products
    heads = [
        (i, j)
        for (i, j), value in products.items()
        if (value < 0 if i == j else (i, i) not in products and (j, j) not in products)
    ]
    if not heads:
        rows, rest = as_squares(quadratic)
        if rest.terms:
            return _rotated(rest.times(-1), Row({}, 1.0), rows)
        return [Row({}, -math.copysign(math.sqrt(abs(rest.constant)), rest.constant)), *rows]

    i, j = heads[0]
    others = {pair: value for pair, value in products.items() if pair != (i, j)}
    if len(heads) > 1 or any(i in pair or j in pair for pair in others):
        raise Unrecognised("is not convex, or is not a cone with a variable for its head")
    # The head's terms are −a·(xᵢ + p)(xⱼ + q) + a·p·q.
    a = -products[i, j]
    rest_terms = dict(quadratic.linear.terms)
    if i == j:
        p = q = -rest_terms.pop(i, 0.0) / (2 * a)
    else:
        p, q = -rest_terms.pop(j, 0.0) / a, -rest_terms.pop(i, 0.0) / a
    remainder = Quadratic(others, Row(rest_terms, quadratic.linear.constant + a * p * q))
    tail = as_norm(remainder, abs(a * p * q))
    sign_i, sign_j = _sign(i, p, bounds), _sign(j, q, bounds)
    if a * sign_i * sign_j < 0:
        raise Unrecognised("is not convex")
    first = Row({i: 1.0}, p).times(sign_i * math.sqrt(abs(a)))
    second = Row({j: 1.0}, q).times(sign_j * math.sqrt(abs(a)))
    return [first, *tail] if i == j else _rotated(first, second, tail)


def _rotated(p: Row, q: Row, tail: list[Row]) -> list[Row]:
    """‖tail‖² ≤ p·q, with p, q ≥ 0."""
    return [p.plus(q).times(0.5), p.plus(q.times(-1)).times(0.5), *tail]


def _sign(column: int, shift: float, bounds: Callable[[int], tuple[float, float]]) -> float:
    """The sign that x + shift keeps within its bounds."""
    lower, upper = bounds(column)
    slack = _ROUNDING * abs(shift)
    if lower + shift >= -slack:
        return 1.0
    if upper + shift <= slack:
        return -1.0
    raise MayBeNegative(column)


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

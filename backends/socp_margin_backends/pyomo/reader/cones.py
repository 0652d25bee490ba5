"""Recognise a cone among squares and products of linear expressions, kept as they were written.

Multiplying out (x − 5e6)² ≤ 0.01 would lose the radius, and factoring ‖Ax − b‖² again would lose
half its digits. Only what has no such shape is multiplied out, and factored in ``quadratics``.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from socp_margin_backends.pyomo.reader import quadratics
from socp_margin_backends.pyomo.reader.quadratics import ROUNDING, Quadratic, Row, Unrecognised

Bounds: TypeAlias = Callable[[int], tuple[float, float]]

_NO_SQUARES = "is not a cone: its smaller side is not a sum of squares"


class MayBeNegative(Exception):
    """The variable in column ``args[0]`` lets a cone's head change its sign."""


class Product(NamedTuple):
    """The term coefficient · first · second."""

    coefficient: float
    first: Row
    second: Row

    @property
    def square(self) -> bool:
        """Whether this is the square of a linear expression."""
        return self.first == self.second and self.coefficient > 0


class Factored(NamedTuple):
    """The expression Σ products + linear."""

    products: list[Product]
    linear: Row

    def times(self, factor: float) -> "Factored":
        products = [Product(factor * c, first, second) for c, first, second in self.products]
        return Factored(products, self.linear.times(factor))

    def expanded(self) -> Quadratic:
        """The same, multiplied out."""
        total: dict[tuple[int, int], float] = {}
        linear = Row(dict(self.linear.terms), self.linear.constant)
        for c, first, second in self.products:
            for i, a in first.terms.items():
                for j, b in second.terms.items():
                    pair = (i, j) if i <= j else (j, i)
                    total[pair] = total.get(pair, 0.0) + c * a * b
            for row, constant in ((first, second.constant), (second, first.constant)):
                for j, a in row.terms.items():
                    linear.terms[j] = linear.terms.get(j, 0.0) + c * a * constant
            linear.constant += c * first.constant * second.constant
        linear.terms = {j: value for j, value in linear.terms.items() if value}
        return Quadratic({pair: value for pair, value in total.items() if value}, linear)


class Cone(NamedTuple):
    """The cone ‖tail‖ ≤ head for one head, or ‖tail‖² ≤ p·q with p, q ≥ 0 for two."""

    heads: list[Row]
    tail: list[Row]


def as_norm(square: Factored) -> list[Row]:
    """Rows with square = Σ row². Raises unless there are such rows."""
    for form in (square, None):
        products, rest = form or _refactored(square.expanded())
        if all(product.square for product in products) and not rest.terms and rest.constant >= 0:
            return _tail(products, rest.constant)
    raise Unrecognised(_NO_SQUARES)


def as_squares(convex: Factored) -> tuple[list[Row], Row]:
    """Rows and a linear rest, with convex = Σ row² + rest. Raises unless it is convex."""
    squares = [product for product in convex.products if product.square]
    others = [product for product in convex.products if not product.square]
    try:
        rows, rest = _factored(Factored(others, convex.linear))
    except Unrecognised:
        return _factored(convex)
    return [*_tail(squares), *rows], rest


def _factored(convex: Factored) -> tuple[list[Row], Row]:
    """The linear terms stay out of the squares, where a slight curvature would make them huge."""
    whole = convex.expanded()
    return quadratics.as_squares(Quadratic(whole.products, Row()))[0], whole.linear


def as_cone(excess: Factored, bounds: Bounds) -> Cone:
    """The cone that excess ≤ 0 describes."""
    try:
        return _read(excess, bounds)
    except (Unrecognised, MayBeNegative) as objection:
        try:
            return _read(_refactored(excess.expanded()), bounds)
        except Unrecognised:
            if isinstance(objection, MayBeNegative):
                raise objection from None
            raise


def _read(excess: Factored, bounds: Bounds) -> Cone:
    squares = [product for product in excess.products if product.square]
    others = [product for product in excess.products if not product.square]
    rest = excess.linear
    if not others:
        if rest.terms:
            return Cone([rest.times(-1), Row({}, 1.0)], _tail(squares))
        radius = -math.copysign(math.sqrt(abs(rest.constant)), rest.constant)
        return Cone([Row({}, radius)], _tail(squares))
    if len(others) > 1:
        raise Unrecognised("is not convex, or is not written as a cone")
    if rest.terms or rest.constant < 0:
        raise Unrecognised(_NO_SQUARES)
    ((c, p, q),) = others
    signs = _sign(p, bounds), _sign(q, bounds)
    if c * signs[0] * signs[1] > 0:
        raise Unrecognised("is not convex")
    heads = [row.times(sign * math.sqrt(abs(c))) for row, sign in zip((p, q), signs, strict=True)]
    return Cone(heads[:1] if p == q else heads, _tail(squares, rest.constant))


def _tail(squares: list[Product], constant: float = 0.0) -> list[Row]:
    rows = [row.times(math.sqrt(c)) for c, row, _ in squares]
    return [*rows, Row({}, math.sqrt(constant))] if constant else rows


def _refactored(quadratic: Quadratic) -> Factored:
    """Squares, and at most one other product, of variables that appear in no square."""
    products = quadratic.products
    heads = [
        (i, j)
        for (i, j), value in products.items()
        if (value < 0 if i == j else (i, i) not in products and (j, j) not in products)
    ]
    head, cancelled = [], 0.0
    if heads:
        i, j = heads[0]
        others = {pair: value for pair, value in products.items() if pair != (i, j)}
        if len(heads) > 1 or any(i in pair or j in pair for pair in others):
            raise Unrecognised("is not convex, or is not written as a cone")
        # The head's terms are c·(xᵢ + p)(xⱼ + q) − c·p·q.
        c, terms = products[i, j], dict(quadratic.linear.terms)
        if i == j:
            p = q = terms.pop(i, 0.0) / (2 * c)
        else:
            p, q = terms.pop(j, 0.0) / c, terms.pop(i, 0.0) / c
        head, cancelled = [Product(c, Row({i: 1.0}, p), Row({j: 1.0}, q))], c * p * q
        quadratic = Quadratic(others, Row(terms, quadratic.linear.constant - cancelled))
    rows, rest = quadratics.as_squares(quadratic, abs(cancelled))
    return Factored([*head, *(Product(1.0, row, row) for row in rows)], rest)


def _sign(row: Row, bounds: Bounds) -> float:
    """The sign that the row keeps within its variables' bounds."""
    ranges = {j: sorted(value * end for end in bounds(j)) for j, value in row.terms.items()}
    slack = ROUNDING * abs(row.constant)
    if sum(low for low, _ in ranges.values()) + row.constant >= -slack:
        return 1.0
    if sum(high for _, high in ranges.values()) + row.constant <= slack:
        return -1.0
    raise MayBeNegative(min(ranges, key=lambda j: ranges[j][0]))

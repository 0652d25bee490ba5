"""Recognise a cone among squares and products of linear expressions, kept as they were written.

Multiplying out (x − 5e6)² ≤ 0.01 would lose the radius, and factoring ‖Ax − b‖² again would lose
half its digits. Only what has no such shape is multiplied out, and factored in ``quadratics``.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from socp_margin.conic.check import ROUNDING
from socp_margin_backends.pyomo.reader.quadratics import (
    LinearForm,
    QuadraticForm,
    Unrecognised,
    complete_squares,
    sparse_squares,
)

# The lower and upper bound of the variable in a column.
BoundsOfColumn: TypeAlias = Callable[[int], tuple[float, float]]

_NO_SQUARES = "is not a cone: its smaller side is not a sum of squares"
_NO_CONE = "is not convex, or is not written as a cone"


class MayBeNegative(Exception):
    """The variable in this column lets a cone's head change its sign."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column


class Product(NamedTuple):
    """The term coefficient · first · second."""

    coefficient: float
    first: LinearForm
    second: LinearForm

    @property
    def is_square(self) -> bool:
        """Whether this is the square of a linear expression."""
        return self.first == self.second and self.coefficient > 0


class SumOfProducts(NamedTuple):
    """The expression Σ products + linear."""

    products: list[Product]
    linear: LinearForm

    def times(self, factor: float) -> "SumOfProducts":
        products = [Product(factor * c, first, second) for c, first, second in self.products]
        return SumOfProducts(products, self.linear.times(factor))

    def squares_and_others(self) -> tuple[list[Product], list[Product]]:
        """The products that are squares, and those that are not."""
        squares = [product for product in self.products if product.is_square]
        others = [product for product in self.products if not product.is_square]
        return squares, others

    def expanded(self) -> QuadraticForm:
        """The same expression, multiplied out."""
        products: dict[tuple[int, int], float] = {}
        terms = dict(self.linear.terms)
        constant = self.linear.constant
        for c, first, second in self.products:
            for i, a in first.terms.items():
                for j, b in second.terms.items():
                    pair = (i, j) if i <= j else (j, i)
                    products[pair] = products.get(pair, 0.0) + c * a * b
            for factor, other in ((first, second), (second, first)):
                for j, a in factor.terms.items():
                    terms[j] = terms.get(j, 0.0) + c * a * other.constant
            constant += c * first.constant * second.constant
        return QuadraticForm(
            {pair: value for pair, value in products.items() if value},
            LinearForm({j: value for j, value in terms.items() if value}, constant),
        )


class RecognisedCone(NamedTuple):
    """The cone ‖tail‖ ≤ head for one head, or ‖tail‖² ≤ p·q with p, q ≥ 0 for two."""

    heads: list[LinearForm]
    tail: list[LinearForm]


def as_norm(radicand: SumOfProducts) -> list[LinearForm]:
    """Rows with radicand = Σ row². Raises unless there are such rows."""
    if not _is_sum_of_squares(radicand):
        radicand = _refactored(radicand.expanded())
        if not _is_sum_of_squares(radicand):
            raise Unrecognised(_NO_SQUARES)
    return _tail(radicand.products, radicand.linear.constant)


def as_squares(convex: SumOfProducts) -> tuple[list[LinearForm], LinearForm]:
    """Rows and a linear rest, with convex = Σ row² + rest. Raises unless it is convex."""
    squares, others = convex.squares_and_others()
    try:
        rows, rest = _squares_of_expansion(SumOfProducts(others, convex.linear))
    except Unrecognised:
        # The other products may be convex only together with the squares, as in x² + x·y + y².
        return _squares_of_expansion(convex)
    return [*_tail(squares), *rows], rest


def as_cone(excess: SumOfProducts, bounds: BoundsOfColumn) -> RecognisedCone:
    """The cone that excess ≤ 0 describes: as it was written, or else multiplied out."""
    try:
        return _cone_as_written(excess, bounds)
    except (Unrecognised, MayBeNegative) as first_error:
        try:
            return _cone_as_written(_refactored(excess.expanded()), bounds)
        except Unrecognised:
            # A missing bound is the more useful complaint, because it names the remedy.
            if isinstance(first_error, MayBeNegative):
                raise first_error from None
            raise


def _is_sum_of_squares(expression: SumOfProducts) -> bool:
    products, rest = expression
    return all(product.is_square for product in products) and not rest.terms and rest.constant >= 0


def _squares_of_expansion(convex: SumOfProducts) -> tuple[list[LinearForm], LinearForm]:
    """``as_squares``, by multiplying out.

    The linear terms stay out of the squares, where a slight curvature would make them huge.
    """
    whole = convex.expanded()
    return sparse_squares(whole.products), whole.linear


def _cone_as_written(excess: SumOfProducts, bounds: BoundsOfColumn) -> RecognisedCone:
    squares, others = excess.squares_and_others()
    rest = excess.linear
    if not others and rest.terms:
        # ‖tail‖² ≤ −rest is the rotated cone whose second head is 1.
        return RecognisedCone([rest.times(-1), LinearForm({}, 1.0)], _tail(squares))
    if not others:
        # ‖tail‖² ≤ −constant is a ball. A negative radius keeps an empty one infeasible.
        radius = -math.copysign(math.sqrt(abs(rest.constant)), rest.constant)
        return RecognisedCone([LinearForm({}, radius)], _tail(squares))

    # What is left is ‖tail‖² + c·p·q ≤ 0, which is convex if p and q keep signs with c·p·q ≤ 0.
    if len(others) > 1:
        raise Unrecognised(_NO_CONE)
    if rest.terms or rest.constant < 0:
        raise Unrecognised(_NO_SQUARES)
    c, p, q = others[0]
    sign_of_p = _sign(p, bounds)
    sign_of_q = _sign(q, bounds)
    if c * sign_of_p * sign_of_q > 0:
        raise Unrecognised("is not convex")
    root = math.sqrt(abs(c))
    heads = [p.times(sign_of_p * root)]
    if p != q:
        heads.append(q.times(sign_of_q * root))
    return RecognisedCone(heads, _tail(squares, rest.constant))


def _tail(squares: list[Product], constant: float = 0.0) -> list[LinearForm]:
    """Rows with Σ row² = Σ squares + constant."""
    rows = [square.first.times(math.sqrt(square.coefficient)) for square in squares]
    if constant:
        rows.append(LinearForm({}, math.sqrt(constant)))
    return rows


def _refactored(quadratic: QuadraticForm) -> SumOfProducts:
    """Squares, and at most one other product, of variables that appear in no square."""
    head = _head_of(quadratic.products)
    products: list[Product] = []
    cancelled = 0.0
    if head is not None:
        i, j = head
        others = dict(quadratic.products)
        terms = dict(quadratic.linear.terms)
        # The head's terms are c·(xᵢ + p)(xⱼ + q) − c·p·q.
        c = others.pop(head)
        if i == j:
            p = q = terms.pop(i, 0.0) / (2 * c)
        else:
            p = terms.pop(j, 0.0) / c
            q = terms.pop(i, 0.0) / c
        products.append(Product(c, LinearForm({i: 1.0}, p), LinearForm({j: 1.0}, q)))
        cancelled = c * p * q
        quadratic = QuadraticForm(others, LinearForm(terms, quadratic.linear.constant - cancelled))
    rows, rest = complete_squares(quadratic, abs(cancelled))
    products += [Product(1.0, row, row) for row in rows]
    return SumOfProducts(products, rest)


def _head_of(products: dict[tuple[int, int], float]) -> tuple[int, int] | None:
    """The columns of the one product that no sum of squares can hold, if there is one.

    That is a negative square, or a product of two variables that are not squared.
    """
    heads = [
        (i, j)
        for (i, j), value in products.items()
        if (i == j and value < 0) or ((i, i) not in products and (j, j) not in products)
    ]
    if not heads:
        return None
    i, j = heads[0]
    used_elsewhere = any(i in pair or j in pair for pair in products if pair != (i, j))
    if len(heads) > 1 or used_elsewhere:
        raise Unrecognised(_NO_CONE)
    return i, j


def _sign(row: LinearForm, bounds: BoundsOfColumn) -> float:
    """The sign that the row keeps within its variables' bounds."""
    ranges = {j: sorted(value * end for end in bounds(j)) for j, value in row.terms.items()}
    slack = ROUNDING * abs(row.constant)
    if sum(low for low, _ in ranges.values()) + row.constant >= -slack:
        return 1.0
    if sum(high for _, high in ranges.values()) + row.constant <= slack:
        return -1.0
    raise MayBeNegative(min(ranges, key=lambda j: ranges[j][0]))

"""Read the active parts of a Pyomo model as linear rows, cones and a quadratic objective."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyomo.environ as pyo
from pyomo.repn import generate_standard_repn

from socp_margin.conic.check import ROUNDING
from socp_margin_backends.pyomo.reader.components import (
    RefusedModelError,
    refuse_missing_values,
    refuse_other_components,
)
from socp_margin_backends.pyomo.reader.cones import (
    MayBeNegative,
    Product,
    SumOfProducts,
    as_cone,
    as_norm,
    as_squares,
)
from socp_margin_backends.pyomo.reader.expressions import factors, is_absolute, is_norm, summands
from socp_margin_backends.pyomo.reader.quadratics import LinearForm, Unrecognised
from socp_margin_backends.pyomo.reader.variables import Group, groups_of


class _NormTerm(NamedTuple):
    """The term coefficient · ‖rows‖."""

    coefficient: float
    rows: list[LinearForm]


class WrittenConstraint(NamedTuple):
    """A nonlinear constraint, whose body is a quadratic plus norms, before it was made a cone."""

    owner: Any
    quadratic: SumOfProducts
    norms: list[_NormTerm]

    def violation(self, x: Sequence[float]) -> tuple[float, float]:
        """How far x breaks it beyond rounding, and the total size of its terms."""
        value, size = self.quadratic.linear.at(x)
        rounded = size
        for c, first, second in self.quadratic.products:
            (a, size_of_a), (b, size_of_b) = first.at(x), second.at(x)
            value += c * a * b
            size += abs(c * a * b)
            rounded += abs(c * a * size_of_b) + abs(c * b * size_of_a)
        for c, rows in self.norms:
            entries, sizes = zip(*(row.at(x) for row in rows), strict=True)
            value += c * math.hypot(*entries)
            size += abs(c) * math.hypot(*entries)
            rounded += abs(c) * math.hypot(*sizes)
        lower, upper = _limits(self.owner)
        return max(lower - value, value - upper) - ROUNDING * rounded, size


@dataclass
class ParsedConstraint:
    """A constraint, a variable's bound or a part of either, as rows that must lie in a cone.

    Attributes
    ----------
    owner
        The model's constraint, variable or objective.
    sign
        1 for a lower bound and −1 for an upper one. It turns the multiplier into the objective's
        rate of change with the bound. It is 0 where the rows only bound a norm inside a sum.
    squared
        Whether the model states the cone as ‖tail‖² ≤ head², whose multiplier differs by 2·head.
    rotated
        Whether the cone is ‖tail‖² ≤ p·q. Its rows then start with p and q.
    """

    owner: Any
    rows: list[LinearForm]
    sign: float
    squared: bool = False
    rotated: bool = False


class ParsedModel:
    """A model as an ``objective``, rows that are ``zero`` or ``nonnegative``, and ``cones``.

    Fixed variables and parameters are read as the numbers that they are now. A norm in a sum is
    bounded by an auxiliary variable, which is None in ``variables``. The ``objective`` plus the sum
    of the ``squares`` is to be minimised: it is the model's own times ``sense``, which is 1 or −1.

    ``used`` are the variables that a solver sets. ``groups`` holds them by component, together
    with any fixed or idle members that keep the others in their places.
    """

    def __init__(self, model: Any) -> None:
        refuse_other_components(model)
        self.variables: list[Any] = []
        self.zero: list[ParsedConstraint] = []
        self.nonnegative: list[ParsedConstraint] = []
        self.cones: list[ParsedConstraint] = []
        self.nonlinear: list[WrittenConstraint] = []
        # Variables are looked up by identity, because Pyomo overloads == on them.
        self._columns: dict[int, int] = {}
        # A column's bounds, as tightened by the constraints in which it is the only variable.
        self._implied_bounds: dict[int, tuple[float, float]] = {}

        self._read_constraints(model)
        self.sense, self.objective, self.squares = self._read_objective(model)
        self.used = [variable for variable in self.variables if variable is not None]
        for variable in self.used:
            _require_real_or_integer(variable)
        self.groups: list[Group] = groups_of(self.used)
        for group in self.groups:
            for variable in group.members:
                with self._naming_in_errors("Variable", variable):
                    self._add_linear(variable, LinearForm({self.column(variable): 1.0}))

    def column(self, variable: Any) -> int:
        """The variable's column, which it is given when it is first met."""
        column = self._columns.setdefault(id(variable), len(self.variables))
        if column == len(self.variables):
            self.variables.append(variable)
        return column

    def nearest_origin(self) -> list[float]:
        """The point within the variables' bounds that is nearest to the origin."""
        bounds = map(self._bounds, range(len(self.variables)))
        return [min(max(0.0, lower), upper) for lower, upper in bounds]

    def _read_constraints(self, model: Any) -> None:
        # Linear constraints come first, since one of them may be what keeps a head positive.
        nonlinear = []
        for constraint in model.component_data_objects(pyo.Constraint, active=True):
            with self._naming_in_errors("Constraint", constraint):
                linear, rest = self._split(constraint.body)
                if rest is None:
                    self._add_linear(constraint, linear)
                else:
                    nonlinear.append((constraint, linear, rest))
        for constraint, linear, rest in nonlinear:
            with self._naming_in_errors("Constraint", constraint):
                self._add_nonlinear(constraint, linear, rest)

    def _read_objective(self, model: Any) -> tuple[float, LinearForm, list[LinearForm]]:
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if not objectives:
            return 1.0, LinearForm(), []
        if len(objectives) > 1:
            names = ", ".join(f"'{objective.name}'" for objective in objectives)
            raise RefusedModelError(f"Objectives {names} are all active. Deactivate all but one.")
        objective = objectives[0]
        sense = 1.0 if objective.is_minimizing() else -1.0
        with self._naming_in_errors("Objective", objective):
            linear, rest = self._split(objective.expr)
            body, norms = self._quadratic_and_norms(
                linear, rest, refusal="is not a sum of linear terms, quadratic terms and norms"
            )
            _require_convex(norms, sense)
            squares, cost = as_squares(body.times(sense))
        cost.add(self._epigraph_of_norms(objective, norms))
        return sense, cost, squares

    def _add_linear(self, owner: Any, body: LinearForm) -> None:
        """Keep the body within the bounds of its owner, a constraint or a variable."""
        lower, upper = _limits(owner)
        if lower == upper:
            row = LinearForm(body.terms, body.constant - lower)
            self.zero.append(ParsedConstraint(owner, [row], sign=1.0))
        else:
            for limit, sign in _finite_limits(lower, upper):
                row = LinearForm(body.terms, body.constant - limit).times(sign)
                self.nonnegative.append(ParsedConstraint(owner, [row], sign))
        if len(body.terms) == 1:
            column, coefficient = next(iter(body.terms.items()))
            low, high = sorted((limit - body.constant) / coefficient for limit in (lower, upper))
            known_low, known_high = self._bounds(column)
            self._implied_bounds[column] = max(low, known_low), min(high, known_high)

    def _add_nonlinear(self, constraint: Any, linear: LinearForm, rest: Any) -> None:
        body, norms = self._quadratic_and_norms(
            linear, rest, refusal="is not a linear or second-order cone constraint"
        )
        self.nonlinear.append(WrittenConstraint(constraint, body, norms))
        body = _without_cancelling_products(body)
        if not body.products and not norms:
            self._add_linear(constraint, body.linear)
            return
        # Each finite limit gives an inequality sign·(limit − body) ≤ 0, which must be convex.
        for limit, sign in _finite_limits(*_limits(constraint)):
            _require_convex(norms, -sign)
            beyond_limit = SumOfProducts(body.products, body.linear.plus(LinearForm({}, -limit)))
            self._add_convex(constraint, beyond_limit.times(-sign), norms, sign)

    def _add_convex(
        self, constraint: Any, excess: SumOfProducts, norms: list[_NormTerm], sign: float
    ) -> None:
        """Require that excess + Σ |coefficient|·‖rows‖ ≤ 0."""
        if len(norms) == 1 and not excess.products:
            tail = [row.times(norms[0].coefficient) for row in norms[0].rows]
            self._add_norm(constraint, excess.linear.times(-1), tail, sign)
            return
        excess.linear.add(self._epigraph_of_norms(constraint, norms))
        if not excess.products:
            self.nonnegative.append(ParsedConstraint(constraint, [excess.linear.times(-1)], sign))
            return
        heads, tail = as_cone(excess, self._bounds)
        rows = heads + (tail or [LinearForm()])
        self.cones.append(
            ParsedConstraint(constraint, rows, sign, squared=True, rotated=len(heads) == 2)
        )

    def _add_norm(self, owner: Any, head: LinearForm, tail: list[LinearForm], sign: float) -> None:
        """Require that ‖tail‖ ≤ head. An absolute value needs only two linear rows."""
        if len(tail) > 1:
            self.cones.append(ParsedConstraint(owner, [head, *tail], sign))
            return
        rows = [head.plus(tail[0].times(direction)) for direction in (1, -1)]
        self.nonnegative.append(ParsedConstraint(owner, rows, sign))

    def _epigraph_of_norms(self, owner: Any, norms: list[_NormTerm]) -> LinearForm:
        """A sum of auxiliary variables that is at least Σ |coefficient|·‖rows‖."""
        total = LinearForm()
        for coefficient, rows in norms:
            head = self._auxiliary_variable()
            self._add_norm(owner, head, rows, sign=0.0)
            total.add(head.times(abs(coefficient)))
        return total

    def _split(self, expression: Any) -> tuple[LinearForm, Any]:
        """The expression's linear part, and its nonlinear rest or None."""
        repn = generate_standard_repn(expression, quadratic=False)
        pairs = zip(repn.linear_vars, repn.linear_coefs, strict=True)
        terms = {self.column(variable): float(c) for variable, c in pairs if c}
        linear = LinearForm(terms, float(repn.constant))
        _require_finite(sum(terms.values(), linear.constant))
        return linear, repn.nonlinear_expr

    def _quadratic_and_norms(
        self, linear: LinearForm, rest: Any, refusal: str
    ) -> tuple[SumOfProducts, list[_NormTerm]]:
        """The expression linear + rest, as a quadratic and a sum of norms.

        ``refusal`` is what to say of an expression that is no such sum.
        """
        norms, others = [], []
        for c, node in _summands(rest):
            if is_norm(node):
                norms.append(_NormTerm(c, self._rows_of_norm(node, refusal)))
            else:
                others.append((c, node))
        return self._factor(linear, others, refusal), norms

    def _rows_of_norm(self, node: Any, refusal: str) -> list[LinearForm]:
        """The rows whose norm is this square root or absolute value."""
        linear, rest = self._split(node.arg(0))
        if is_absolute(node):
            if rest is not None:
                raise Unrecognised("takes abs of an expression that is not linear")
            return [linear]
        return as_norm(self._factor(linear, _summands(rest), refusal)) or [LinearForm()]

    def _factor(
        self, linear: LinearForm, rest: Iterable[tuple[float, Any]], refusal: str
    ) -> SumOfProducts:
        """The quadratic linear + Σ c·node, as products of linear expressions."""
        products = []
        for c, node in rest:
            parts = [self._split(part) for part in factors(node)]
            if parts and all(nonlinear is None for _, nonlinear in parts):
                forms = [form for form, _ in parts]
                products.append(Product(c, forms[0], forms[-1]))
                continue
            # The term is not written as a product of linear factors, so Pyomo multiplies it out.
            repn = generate_standard_repn(node, quadratic=True)
            if repn.nonlinear_expr is not None:
                raise Unrecognised(refusal)
            for pair, value in zip(repn.quadratic_vars, repn.quadratic_coefs, strict=True):
                first, second = (LinearForm({self.column(variable): 1.0}) for variable in pair)
                products.append(Product(c * value, first, second))
            terms = zip(map(self.column, repn.linear_vars), repn.linear_coefs, strict=True)
            linear.add(LinearForm(dict(terms), repn.constant).times(c))
        return SumOfProducts([product for product in products if product.coefficient], linear)

    def _auxiliary_variable(self) -> LinearForm:
        column = len(self.variables)
        self.variables.append(None)
        self._implied_bounds[column] = -math.inf, math.inf
        return LinearForm({column: 1.0})

    def _bounds(self, column: int) -> tuple[float, float]:
        return self._implied_bounds.get(column) or _limits(self.variables[column])

    @contextmanager
    def _naming_in_errors(self, kind: str, component: Any) -> Iterator[None]:
        """Turn a failure to recognise an expression into an error that names its component."""
        try:
            yield
        except Unrecognised as reason:
            raise RefusedModelError(
                f"{kind} '{component.name}' {reason}. Write cones as sum(x**2) <= r**2, "
                "sum(x**2) <= p*q or sqrt(sum(x**2)) <= r, or use a nonlinear solver."
            ) from None
        except MayBeNegative as error:
            name = self.variables[error.column].name
            raise RefusedModelError(
                f"{kind} '{component.name}' is convex only if its head keeps one sign, but "
                f"'{name}' lets it be negative. Give '{name}' a lower bound, usually 0."
            ) from None
        except (TypeError, ValueError):
            refuse_missing_values(kind, component)
            raise


def _without_cancelling_products(body: SumOfProducts) -> SumOfProducts:
    """The body as it is, or its linear part if its products cancel, as in x·y − y·x."""
    squares = sum(product.is_square for product in body.products)
    if 2 * squares > len(body.products):
        # Multiplying out is slow, and a body that is mostly squares is taken for a cone.
        return body
    expanded = body.expanded()
    return body if expanded.products else SumOfProducts([], expanded.linear)


def _summands(expression: Any) -> list[tuple[float, Any]]:
    terms = [] if expression is None else list(summands(expression))
    _require_finite(sum(c for c, _ in terms))
    return terms


def _require_convex(norms: list[_NormTerm], factor: float) -> None:
    if any(factor * norm.coefficient < 0 for norm in norms):
        raise Unrecognised("is not convex")


def _require_real_or_integer(variable: Any) -> None:
    if not (variable.is_continuous() or variable.is_integer()):
        raise RefusedModelError(
            f"Variable '{variable.name}' has a domain that is no range of real or whole numbers. "
            "Choose among its values with binary variables."
        )


def _require_finite(coefficient: float) -> None:
    if not math.isfinite(coefficient):
        raise Unrecognised("has a coefficient that is NaN or infinite")


def _limits(owner: Any) -> tuple[float, float]:
    """The lower and upper bound of a constraint or variable. A missing one is infinite."""
    lower, upper = owner.lb, owner.ub
    if getattr(owner, "fixed", False) and owner.value is not None:
        lower = upper = owner.value
    return (
        -math.inf if lower is None else float(lower),
        math.inf if upper is None else float(upper),
    )


def _finite_limits(lower: float, upper: float) -> Iterator[tuple[float, float]]:
    """Each finite limit, and the sign with which it says that sign·(body − limit) ≥ 0."""
    if math.isfinite(lower):
        yield lower, 1.0
    if math.isfinite(upper):
        yield upper, -1.0

"""Read the active parts of a Pyomo model as linear rows, cones and a linear objective."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyomo.environ as pyo
from pyomo.repn import generate_standard_repn

from socp_margin_backends.pyomo.reader import cones, expressions
from socp_margin_backends.pyomo.reader.components import RefusedModelError, refuse_other_components
from socp_margin_backends.pyomo.reader.cones import Factored, MayBeNegative, Product
from socp_margin_backends.pyomo.reader.quadratics import Row, Unrecognised


class _Norm(NamedTuple):
    """The term coefficient · ‖rows‖."""

    coefficient: float
    rows: list[Row]


@dataclass
class Side:
    """One bound of a constraint or variable, as rows that must lie in a cone.

    ``sign`` turns its multiplier into the objective's rate of change with the bound. ``squared``
    marks a cone that the model states as ‖tail‖² ≤ head², whose multiplier differs by 2·head.
    A ``rotated`` cone is ‖tail‖² ≤ p·q, and its rows start with p and q. The ``owner`` is None
    where the side only defines a variable of our own.
    """

    owner: Any
    rows: list[Row]
    sign: float
    squared: bool = False
    rotated: bool = False


class ParsedModel:
    """A model as an ``objective``, rows that are ``zero`` or ``nonnegative``, and ``cones``.

    Fixed variables and parameters are read as the numbers that they are now. A norm in a sum, and
    the objective's squares, are bounded by a further variable, which is None in ``variables``.
    """

    def __init__(self, model: Any) -> None:
        refuse_other_components(model)
        self.variables: list[Any] = []
        self._columns: dict[int, int] = {}
        self._implied: dict[int, tuple[float, float]] = {}
        self.zero: list[Side] = []
        self.nonnegative: list[Side] = []
        self.cones: list[Side] = []

        # Linear constraints come first, since one of them may be what keeps a head positive.
        curved = []
        for constraint in model.component_data_objects(pyo.Constraint, active=True):
            with self._blaming("Constraint", constraint):
                linear, rest = self._split(constraint.body)
                if rest is None:
                    self._add_linear(constraint, linear)
                else:
                    curved.append((constraint, linear, rest))
        for constraint, linear, rest in curved:
            with self._blaming("Constraint", constraint):
                self._add_curved(constraint, linear, rest)
        self.sense, self.objective = self._read_objective(model)
        for column, variable in enumerate(self.variables):
            if variable is not None:
                self._add_linear(variable, Row({column: 1.0}))

    def nearest_origin(self) -> list[float]:
        """The least point within the variables' bounds."""
        return [min(max(0.0, lo), hi) for lo, hi in map(self._bounds, range(len(self.variables)))]

    def _split(self, expression: Any) -> tuple[Row, Any]:
        """The expression's linear part, and whatever is left, or None."""
        repn = generate_standard_repn(expression, quadratic=False)
        terms = zip(repn.linear_vars, repn.linear_coefs, strict=True)
        linear = Row({self._column(v): float(c) for v, c in terms if c}, float(repn.constant))
        _require_finite(sum(linear.terms.values(), linear.constant))
        return linear, repn.nonlinear_expr

    def _take_apart(self, linear: Row, rest: Any, objection: str) -> tuple[Factored, list[_Norm]]:
        """The expression linear + rest, as a quadratic and a sum of norms."""
        norms, others = [], []
        for c, node in _summands(rest):
            if not expressions.is_norm(node):
                others.append((c, node))
                continue
            inside, beyond = self._split(node.arg(0))
            if not expressions.is_absolute(node):
                rows = cones.as_norm(self._factor(inside, _summands(beyond), objection))
            elif beyond is None:
                rows = [inside]
            else:
                raise Unrecognised("takes abs of an expression that is not linear")
            norms.append(_Norm(c, rows or [Row()]))
        return self._factor(linear, others, objection), norms

    def _factor(self, linear: Row, rest: Iterable[tuple[float, Any]], objection: str) -> Factored:
        """The quadratic linear + Σ c·node, as products of linear expressions."""
        products = []
        for c, node in rest:
            parts = [self._split(part) for part in expressions.factors(node)]
            if parts and all(beyond is None for _, beyond in parts):
                products.append(Product(c, parts[0][0], parts[-1][0]))
                continue
            repn = generate_standard_repn(node, quadratic=True)
            if repn.nonlinear_expr is not None:
                raise Unrecognised(objection)
            for pair, value in zip(repn.quadratic_vars, repn.quadratic_coefs, strict=True):
                first, second = (Row({self._column(variable): 1.0}) for variable in pair)
                products.append(Product(c * value, first, second))
            terms = zip(map(self._column, repn.linear_vars), repn.linear_coefs, strict=True)
            linear.add(Row(dict(terms), repn.constant).times(c))
        return Factored([product for product in products if product.coefficient], linear)

    def _new_variable(self) -> Row:
        self.variables.append(None)
        self._implied[len(self.variables) - 1] = -math.inf, math.inf
        return Row({len(self.variables) - 1: 1.0})

    def _column(self, variable: Any) -> int:
        if (column := self._columns.get(id(variable))) is None:
            if not variable.is_continuous():
                raise RefusedModelError(
                    f"Variable '{variable.name}' is integer or binary, and Clarabel solves "
                    "continuous models only. Fix or relax it, or use a solver such as scip_direct."
                )
            column = self._columns[id(variable)] = len(self.variables)
            self.variables.append(variable)
        return column

    def _add_linear(self, owner: Any, body: Row) -> None:
        lower, upper = _limits(owner)
        if lower == upper:
            self.zero.append(Side(owner, [Row(body.terms, body.constant - lower)], 1.0))
        else:
            for limit, sign in ((lower, 1.0), (upper, -1.0)):
                if math.isfinite(limit):
                    row = Row(body.terms, body.constant - limit).times(sign)
                    self.nonnegative.append(Side(owner, [row], sign))
        if len(body.terms) == 1:
            ((column, coefficient),) = body.terms.items()
            low, high = sorted((limit - body.constant) / coefficient for limit in (lower, upper))
            known = self._bounds(column)
            self._implied[column] = max(low, known[0]), min(high, known[1])

    def _bounds(self, column: int) -> tuple[float, float]:
        return self._implied.get(column) or _limits(self.variables[column])

    def _add_curved(self, constraint: Any, linear: Row, rest: Any) -> None:
        objection = "is not a linear or second-order cone constraint"
        body, norms = self._take_apart(linear, rest, objection)
        squares = sum(product.square for product in body.products)
        # Terms that are not plain squares may cancel, as in x·y − y·x.
        if 2 * squares <= len(body.products) and not (whole := body.expanded()).products:
            body = Factored([], whole.linear)
            if not norms:
                self._add_linear(constraint, whole.linear)
                return
        # Each finite limit gives an inequality sign·(limit − body) ≤ 0, which must be convex.
        for limit, sign in zip(_limits(constraint), (1.0, -1.0), strict=True):
            if not math.isfinite(limit):
                continue
            excess = Factored(body.products, body.linear.plus(Row({}, -limit))).times(-sign)
            _require_convex(norms, -sign)
            if len(norms) == 1 and not body.products:
                tail = [row.times(norms[0].coefficient) for row in norms[0].rows]
                self._add_norm(constraint, excess.linear.times(-1), tail, sign)
                continue
            excess.linear.add(self._epigraphs(norms))
            if not body.products:
                self.nonnegative.append(Side(constraint, [excess.linear.times(-1)], sign))
                continue
            heads, tail = cones.as_cone(excess, self._bounds)
            rows = [*heads, *(tail or [Row()])]
            self.cones.append(Side(constraint, rows, sign, squared=True, rotated=len(heads) == 2))

    def _add_norm(self, owner: Any, head: Row, tail: list[Row], sign: float) -> None:
        if len(tail) > 1:
            self.cones.append(Side(owner, [head, *tail], sign))
        else:
            self.nonnegative += [Side(owner, [head.plus(tail[0].times(s))], sign) for s in (1, -1)]

    def _epigraphs(self, norms: list[_Norm]) -> Row:
        """A sum of new variables that is at least Σ |coefficient|·‖rows‖."""
        total = Row()
        for coefficient, rows in norms:
            self._add_norm(None, head := self._new_variable(), rows, 1.0)
            total.add(head.times(abs(coefficient)))
        return total

    def _read_objective(self, model: Any) -> tuple[float, Row]:
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if not objectives:
            return 1.0, Row()
        if len(objectives) > 1:
            names = ", ".join(f"'{objective.name}'" for objective in objectives)
            raise RefusedModelError(f"Objectives {names} are all active. Deactivate all but one.")
        sense = 1.0 if objectives[0].is_minimizing() else -1.0
        with self._blaming("Objective", objectives[0]):
            objection = "is not a sum of linear terms, quadratic terms and norms"
            body, norms = self._take_apart(*self._split(objectives[0].expr), objection)
            _require_convex(norms, sense)
            squares, objective = cones.as_squares(body.times(sense))
        objective.add(self._epigraphs(norms))
        if squares:
            # Small squares are bounded in their own unit, so that the check sees how small.
            unit = min(max(abs(a) for row in squares for a in (0, *row.terms.values())) or 1.0, 1.0)
            rows = [self._new_variable(), Row({}, 1.0), *(row.times(1 / unit) for row in squares)]
            self.cones.append(Side(None, rows, 1.0, rotated=True))
            objective.add(rows[0].times(unit**2))
        return sense, objective

    @contextmanager
    def _blaming(self, kind: str, component: Any) -> Iterator[None]:
        try:
            yield
        except Unrecognised as reason:
            raise RefusedModelError(
                f"{kind} '{component.name}' {reason}. Write cones as sum(x**2) <= r**2, "
                "sum(x**2) <= p*q or sqrt(sum(x**2)) <= r, or use a nonlinear solver."
            ) from None
        except MayBeNegative as head:
            name = self.variables[head.args[0]].name
            raise RefusedModelError(
                f"{kind} '{component.name}' is convex only if its head keeps one sign, but "
                f"'{name}' lets it be negative. Give '{name}' a lower bound, usually 0."
            ) from None


def _summands(expression: Any) -> list[tuple[float, Any]]:
    terms = [] if expression is None else list(expressions.summands(expression))
    _require_finite(sum(c for c, _ in terms))
    return terms


def _require_convex(norms: list[_Norm], factor: float) -> None:
    if any(factor * norm.coefficient < 0 for norm in norms):
        raise Unrecognised("is not convex")


def _require_finite(coefficient: float) -> None:
    if not math.isfinite(coefficient):
        raise Unrecognised("has a coefficient that is NaN or infinite")


def _limits(owner: Any) -> tuple[float, float]:
    lower, upper = owner.lb, owner.ub
    return -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)

"""Read the active parts of a Pyomo model as linear rows, cones and a quadratic objective."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyomo.environ as pyo
from pyomo.contrib.solver.common.util import IncompatibleModelError
from pyomo.core.base.block import BlockData
from pyomo.core.kernel.base import ICategorizedObject
from pyomo.repn import generate_standard_repn

from socp_margin.errors import InputError
from socp_margin_backends.pyomo.plugin import cones, expressions, quadratics
from socp_margin_backends.pyomo.plugin.cones import Factored, MayBeNegative, Product
from socp_margin_backends.pyomo.plugin.quadratics import Quadratic, Row, Unrecognised

# Every other kind of component that can be active constrains the model in a way we cannot express.
_UNDERSTOOD = (pyo.Block, pyo.Constraint, pyo.Objective, pyo.Suffix)


class RefusedModelError(InputError, IncompatibleModelError):
    """The model has a part that a conic solver cannot solve."""


@dataclass
class Side:
    """One bound of a constraint or variable, as rows that must lie in a cone.

    ``sign`` turns its multiplier into the objective's rate of change with the bound. ``squared``
    marks a cone that the model states as ‖tail‖² ≤ head², whose multiplier differs by 2·head.
    A ``rotated`` cone is ‖tail‖² ≤ p·q, and its rows start with p and q.
    """

    owner: Any
    rows: list[Row]
    sign: float
    squared: bool = False
    rotated: bool = False


class ParsedModel:
    """A model as an ``objective``, rows that are ``zero`` or ``nonnegative``, and ``cones``.

    Fixed variables and parameters are read as the numbers that they are now.
    """

    def __init__(self, model: Any) -> None:
        _refuse_other_components(model)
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
            self._add_linear(variable, Row({column: 1.0}))

    def _split(self, expression: Any) -> tuple[Row, Any]:
        """The expression's linear part, and whatever is left, or None."""
        repn = generate_standard_repn(expression, quadratic=False)
        terms = zip(repn.linear_vars, repn.linear_coefs, strict=True)
        linear = Row({self._column(v): float(c) for v, c in terms if c}, float(repn.constant))
        _require_finite(sum(linear.terms.values(), linear.constant))
        return linear, repn.nonlinear_expr

    def _factor(self, linear: Row, rest: Any, objection: str) -> Factored:
        """The quadratic linear + rest, as products of linear expressions."""
        products = []
        for c, node in () if rest is None else expressions.summands(rest):
            _require_finite(c)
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
            linear = linear.plus(Row(dict(terms), repn.constant).times(c))
        return Factored([product for product in products if product.coefficient], linear)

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
        terms = list(expressions.summands(rest))
        radicand = expressions.radicand(terms[0][1]) if len(terms) == 1 else None
        if radicand is None:
            body = self._factor(linear, rest, objection)
            squares = sum(product.square for product in body.products)
            # Terms that are not plain squares may cancel, as in x·y − y·x.
            if 2 * squares <= len(body.products) and not (whole := body.expanded()).products:
                self._add_linear(constraint, whole.linear)
                return
        # Each finite limit gives an inequality sign·(limit − body) ≤ 0, which must be convex.
        for limit, sign in zip(_limits(constraint), (1.0, -1.0), strict=True):
            if not math.isfinite(limit):
                continue
            if radicand is None:
                excess = Factored(body.products, body.linear.plus(Row({}, -limit))).times(-sign)
                heads, tail = cones.as_cone(excess, self._bounds)
            else:
                inside = self._factor(*self._split(radicand), objection)
                if sign * terms[0][0] > 0:
                    raise Unrecognised("is not convex")
                heads = [linear.plus(Row({}, -limit)).times(sign)]
                tail = [row.times(terms[0][0]) for row in cones.as_norm(inside)]
            side = Side(constraint, [*heads, *tail], sign, radicand is None, len(heads) == 2)
            self.cones.append(side)

    def _read_objective(self, model: Any) -> tuple[float, Quadratic]:
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if not objectives:
            return 1.0, Quadratic({}, Row())
        if len(objectives) > 1:
            names = ", ".join(f"'{objective.name}'" for objective in objectives)
            raise RefusedModelError(f"Objectives {names} are all active. Deactivate all but one.")
        sense = 1.0 if objectives[0].is_minimizing() else -1.0
        with self._blaming("Objective", objectives[0]):
            parts = self._split(objectives[0].expr)
            body = self._factor(*parts, "is not linear or quadratic").times(sense)
            objective = body.expanded()
            if not all(product.square for product in body.products):
                quadratics.as_squares(objective)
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


def _require_finite(coefficient: float) -> None:
    if not math.isfinite(coefficient):
        raise Unrecognised("has a coefficient that is NaN or infinite")


def _limits(owner: Any) -> tuple[float, float]:
    lower, upper = owner.lb, owner.ub
    return -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)


def _refuse_other_components(model: Any) -> None:
    if not isinstance(model, BlockData) or not model.is_constructed():
        raise RefusedModelError("Expected a ConcreteModel, or an instance of an AbstractModel.")
    for block in model.block_data_objects(active=True):
        for name, value in vars(block).items():
            if isinstance(value, ICategorizedObject):
                raise RefusedModelError(
                    f"'{name}' comes from pyomo.kernel, which a ConcreteModel ignores. Write it "
                    "with pyomo.environ components."
                )
        for component in block.component_objects(active=True, descend_into=False):
            if component.ctype not in _UNDERSTOOD and hasattr(component, "deactivate"):
                for part in component.values():
                    if part.active:
                        raise RefusedModelError(
                            f"'{part.name}' is a {component.ctype.__name__}, which a conic solver "
                            "cannot take. Deactivate or transform it, or use another solver."
                        )

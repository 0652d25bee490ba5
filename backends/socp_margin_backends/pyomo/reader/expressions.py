"""Take a Pyomo expression apart as it was written, without multiplying anything out."""

from collections.abc import Iterator
from typing import Any

import pyomo.environ as pyo
from pyomo.core import expr as tree


def summands(node: Any, factor: float = 1.0) -> Iterator[tuple[float, Any]]:
    """Pairs (c, e) whose c·e add up to the expression, where no e is a sum or a multiple."""
    if not factor:
        return
    if tree.is_fixed(node):
        if value := pyo.value(node):
            yield factor * value, 1.0
    elif node.is_named_expression_type():
        yield from summands(node.expr, factor)
    elif isinstance(node, tree.SumExpression):
        for argument in node.args:
            yield from summands(argument, factor)
    elif isinstance(node, tree.NegationExpression):
        yield from summands(node.arg(0), -factor)
    elif isinstance(node, tree.DivisionExpression) and tree.is_fixed(node.arg(1)):
        yield from summands(node.arg(0), factor / pyo.value(node.arg(1)))
    elif isinstance(node, tree.ProductExpression) and any(map(tree.is_fixed, node.args)):
        varying, number = node.args
        if tree.is_fixed(varying):
            varying, number = number, varying
        yield from summands(varying, factor * pyo.value(number))
    else:
        yield factor, node


def is_norm(node: Any) -> bool:
    """Whether this is √e or |e|. In both, e is the first argument."""
    return _function(node) in ("sqrt", "abs") or _exponent(node) == 0.5


def is_absolute(node: Any) -> bool:
    """Whether this is |e|."""
    return _function(node) == "abs"


def factors(node: Any) -> tuple[Any, ...]:
    """(e,) for the expression e², (e, f) for e·f, and nothing for any other."""
    if _exponent(node) == 2:
        return (node.arg(0),)
    return tuple(node.args) if isinstance(node, tree.ProductExpression) else ()


def _function(node: Any) -> str | None:
    return node.getname() if isinstance(node, tree.UnaryFunctionExpression) else None


def _exponent(node: Any) -> float | None:
    if isinstance(node, tree.PowExpression) and tree.is_fixed(node.arg(1)):
        return float(pyo.value(node.arg(1)))
    return None

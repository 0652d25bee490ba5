"""Name the part of a model that linear and second-order cones cannot express."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import cvxpy as cp
from cvxpy import atoms

from socp_margin.errors import InputError

_CONSTRAINTS = (
    cp.constraints.Equality,
    cp.constraints.Inequality,
    cp.Zero,
    cp.NonNeg,
    cp.NonPos,
    cp.SOC,
)
_CONES_OF_ATOMS = {
    **dict.fromkeys(atoms.POWCONE_ATOMS + atoms.POWCONE_ND_ATOMS, "a power cone"),
    **dict.fromkeys(atoms.EXP_ATOMS, "an exponential cone"),
    **dict.fromkeys(atoms.PSD_ATOMS, "a semidefinite cone"),
}
_ATTRIBUTES = ("PSD", "NSD", "hermitian", "complex", "imag")


def require_cone_program(model: Any, constraints: Mapping[str, Any]) -> None:
    """Refuse a model, whose constraints have these names, before it is compiled."""
    for variable in model.variables():
        for attribute in _ATTRIBUTES:
            if variable.attributes[attribute]:
                refuse(f"The variable {variable.name()!r} is {attribute}")
    for name, part in [("objective", model.objective), *constraints.items()]:
        if part is not model.objective and not isinstance(part, _CONSTRAINTS):
            refuse(f"{name!r} is a constraint of the kind {type(part).__name__}")
        if not part.is_dcp():
            culprit = next((node for node in _nodes(part) if not node.is_dcp()), part)
            raise InputError(
                f"{name!r} is not convex by CVXPY's rules (DCP), because of {culprit}. Rewrite it "
                "so that its is_dcp() is true."
            )
        for node in _nodes(part):
            if node.is_complex():
                refuse(f"{name!r} has complex numbers")
            if type(node) in _CONES_OF_ATOMS and not node.is_constant():
                cone = _CONES_OF_ATOMS[type(node)]
                refuse(f"{name!r} uses {type(node).__name__}, which needs {cone}")


def refuse(cause: str) -> NoReturn:
    """Raise the error for a model that is beyond a second-order cone program."""
    raise InputError(
        f"{cause}. Only real models with linear and second-order cones can be read. "
        "Rewrite that part, or use the model's own solve()."
    )


def _nodes(part: Any) -> Iterator[Any]:
    """The expressions in an objective, a constraint or an expression, innermost first."""
    for argument in part.args:
        if isinstance(argument, cp.Expression):
            yield from _nodes(argument)
            yield argument

"""What a problem asks of its classifier beside the rates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from socp_margin._util.linalg import frozen, norm
from socp_margin._util.types import Array, is_number
from socp_margin.conic import Cone, Linear
from socp_margin.errors import InputError
from socp_margin.margin.classes import Classes
from socp_margin.notes import Message, Setting

# An error lists at most so many column names.
_LISTED_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class Conditions:
    """A problem's side conditions. ``signs`` is None if every weight is free."""

    l1_ratio: float = 0.0
    signs: Array | None = None
    mean_radius: float = 0.0
    blocks: tuple[Cone | Linear, ...] = ()
    variables: Mapping[str, int | None] = field(default_factory=dict)

    @classmethod
    def checked(cls, classes: Classes, l1_ratio: Any, signs: Any, mean_radius: Any) -> Self:
        """The conditions that a user's arguments put on these classes."""
        if not (is_number(l1_ratio) and 0 <= l1_ratio <= 1):
            raise _out_of_range("l1_ratio", "a number from 0 to 1", l1_ratio)
        if not (is_number(mean_radius) and 0 <= mean_radius < math.inf):
            raise _out_of_range("mean_radius", "a finite number from 0 up", mean_radius)
        if classes.features is not None and (signs is not None or l1_ratio):
            raise InputError(
                Message(
                    "{name} is about the weight of each column, and with a kernel no column has "
                    "one. Use the linear kernel, or leave {name} out.",
                    name=Setting("l1_ratio" if signs is None else "signs"),
                )
            )
        return cls(float(l1_ratio), _as_signs(signs, classes), float(mean_radius))

    @property
    def is_plain_distance(self) -> bool:
        """Whether the problem is still the distance between two convex bodies."""
        return not (self.l1_ratio or self.signs is not None or self.blocks or self.variables)

    @property
    def for_feasibility(self) -> Self:
        """The conditions that decide which rates are feasible.

        The objective plays no part in that, but a user's block may refer to its ``abs_w``.
        """
        return self if self.blocks else replace(self, l1_ratio=0.0)

    def hold_at(self, point: Mapping[str, Any], tol: float) -> bool:
        """Whether the signs and the blocks hold, to this share of the size of their terms."""
        w = point["w"]
        if self.signs is not None and (self.signs * w).min() < -tol * np.abs(w).max():
            return False
        for block in self.blocks:
            part = block.head if isinstance(block, Cone) else block.body
            size = np.abs(part.constant).max() + sum(
                abs(matrix).max() * np.abs(point[name]).max() for name, matrix in part.terms.items()
            )
            # The second term is for a block whose own terms are all zero.
            if block.violation(point) > tol * size + tol * tol:
                return False
        return True

    def objective(self, w: Array) -> float:
        """(1 − l1_ratio)‖w‖₂ + l1_ratio‖w‖₁."""
        return (1 - self.l1_ratio) * norm(w) + self.l1_ratio * float(np.abs(w).sum())


NO_CONDITIONS = Conditions()


def _out_of_range(name: str, allowed: str, value: Any) -> InputError:
    template = "{name} must be {allowed}, not {value!r}."
    return InputError(Message(template, name=Setting(name), allowed=allowed, value=value))


def _as_signs(signs: Any, classes: Classes) -> Array | None:
    """A sign for each feature, or None if all are free."""
    if signs is None:
        return None
    n = len(classes.d)
    if hasattr(signs, "keys"):
        signs = _in_column_order(signs, classes.columns or (), n)
    values = np.asarray(signs, dtype=object)
    if values.shape != (n,) or not all(is_number(sign) and sign in (-1, 0, 1) for sign in values):
        raise InputError(
            f"signs needs +1, −1 or 0 (free) for each of the {n} features, or a mapping from "
            "column names to those."
        )
    return frozen(values.astype(float)) if values.any() else None


def _in_column_order(signs: Mapping[Any, Any], columns: tuple[str, ...], n: int) -> list[Any]:
    """The signs of a mapping whose keys are the names or the positions of columns."""
    positions: dict[Any, int] = {name: position for position, name in enumerate(columns)}
    positions.update({position: position for position in range(n)})
    ordered: list[Any] = [0] * n
    for key, sign in signs.items():
        if key not in positions:
            listed = list(columns[:_LISTED_COLUMNS])
            known = f"Its columns are {listed}" if columns else "They have no names"
            raise InputError(f"signs has {key!r}, which is none of the data's columns. {known}.")
        ordered[positions[key]] = sign
    return ordered

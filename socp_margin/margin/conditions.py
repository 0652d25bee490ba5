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
            raise InputError(f"l1_ratio must be a number from 0 to 1, not {l1_ratio!r}.")
        if not (is_number(mean_radius) and 0 <= mean_radius < math.inf):
            raise InputError(f"mean_radius must be a finite number from 0 up, not {mean_radius!r}.")
        if classes.features is not None and (signs is not None or l1_ratio):
            name = "l1_ratio" if signs is None else "signs"
            raise InputError(
                f"{name} is about the weight of each column, and with a kernel no column has one. "
                f"Use the linear kernel, or leave {name} out."
            )
        return cls(float(l1_ratio), _as_signs(signs, classes), float(mean_radius))

    @property
    def geometric(self) -> bool:
        """Whether the problem is still the distance between two convex bodies."""
        return not (self.l1_ratio or self.signs is not None or self.blocks or self.variables)

    @property
    def for_feasibility(self) -> Self:
        """The same, less what cannot change which rates are feasible."""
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
            if block.violation(point) > tol * size + tol * tol:
                return False
        return True

    def objective(self, w: Array) -> float:
        """(1 − l1_ratio)‖w‖₂ + l1_ratio‖w‖₁."""
        return (1 - self.l1_ratio) * norm(w) + self.l1_ratio * float(np.abs(w).sum())


NO_CONDITIONS = Conditions()


def _as_signs(signs: Any, classes: Classes) -> Array | None:
    if signs is None:
        return None
    n, columns = len(classes.d), classes.columns or ()
    if hasattr(signs, "keys"):
        places: dict[Any, int] = {name: j for j, name in enumerate(columns)}
        places.update(enumerate(range(n)))
        given: list[Any] = [0] * n
        for key, sign in signs.items():
            if key not in places:
                known = f"Its columns are {list(columns[:20])}" if columns else "They have no names"
                raise InputError(
                    f"signs has {key!r}, which is none of the data's columns. {known}."
                )
            given[places[key]] = sign
        signs = given
    values = np.asarray(signs, dtype=object)
    if values.shape != (n,) or not all(is_number(sign) and sign in (-1, 0, 1) for sign in values):
        raise InputError(
            f"signs needs +1, −1 or 0 (free) for each of the {n} features, or a mapping from "
            "column names to those."
        )
    return frozen(values.astype(float)) if values.any() else None

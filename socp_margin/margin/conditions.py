"""What a problem asks of its classifier beside the rates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from socp_margin._util.linalg import frozen, norm
from socp_margin._util.progress import Progress, lines
from socp_margin._util.types import Array, Indices, Mask, is_count, is_number
from socp_margin.conic import Cone, Linear
from socp_margin.errors import InputError
from socp_margin.margin.classes import Classes
from socp_margin.notes import Message, Setting

# The program's binary variable for ``max_features``, which has an entry for each column.
CHOSEN = "chosen"
# An error lists at most so many column names.
_LISTED_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class Conditions:
    """A problem's side conditions.

    Attributes
    ----------
    signs
        None if every weight is free.
    blocks, variables, integers
        What the user added by ``with_blocks``.
    max_features
        The most columns that may have weights. None if all of them may.
    feature_columns
        With ``max_features``, the column of each feature, counted from 0. The indicators of a
        category share one.
    max_nodes, progress
        The most nodes that one search for the best columns may visit, and who hears of it.
    """

    l1_ratio: float = 0.0
    signs: Array | None = None
    mean_radius: float = 0.0
    blocks: tuple[Cone | Linear, ...] = ()
    variables: Mapping[str, int | None] = field(default_factory=dict)
    integers: Mapping[str, Mask] = field(default_factory=dict)
    max_features: int | None = None
    feature_columns: Indices | None = None
    max_nodes: int | None = None
    progress: Progress = lines

    @classmethod
    def checked(
        cls,
        classes: Classes,
        l1_ratio: Any,
        signs: Any,
        mean_radius: Any,
        *,
        max_features: Any = None,
        feature_columns: Any = None,
        max_nodes: int | None = None,
        progress: Progress = lines,
    ) -> Self:
        """The conditions that a user's arguments put on these classes.

        Features with equal labels in ``feature_columns`` count as one column.
        """
        if not (is_number(l1_ratio) and 0 <= l1_ratio <= 1):
            raise _out_of_range("l1_ratio", "a number from 0 to 1", l1_ratio)
        if not (is_number(mean_radius) and 0 <= mean_radius < math.inf):
            raise _out_of_range("mean_radius", "a finite number from 0 up", mean_radius)
        if not (max_features is None or is_count(max_features)):
            raise _out_of_range("max_features", "a whole number from 1 up", max_features)
        on_columns = {"signs": signs, "l1_ratio": l1_ratio or None, "max_features": max_features}
        given = [name for name, value in on_columns.items() if value is not None]
        if classes.features is not None and given:
            raise InputError(
                Message(
                    "{name} is about the weight of each column, and with a kernel no column has "
                    "one. Use the linear kernel, or leave {name} out.",
                    name=Setting(given[0]),
                )
            )
        conditions = cls(float(l1_ratio), _as_signs(signs, classes), float(mean_radius))
        if max_features is None:
            return conditions
        labels = np.arange(len(classes.d)) if feature_columns is None else feature_columns
        distinct, columns = np.unique(labels, return_inverse=True)
        if max_features >= len(distinct):
            return conditions
        return replace(
            conditions,
            max_features=int(max_features),
            feature_columns=columns,
            max_nodes=max_nodes,
            progress=progress,
        )

    @property
    def is_plain_distance(self) -> bool:
        """Whether the problem is still the distance between two convex bodies."""
        own = self.blocks or self.variables
        return not (self.l1_ratio or self.signs is not None or own or self.has_integers)

    @property
    def has_integers(self) -> bool:
        """Whether the program has integer variables, so that no multipliers can prove anything."""
        return bool(self.max_features or self.integers)

    @property
    def is_scale_free(self) -> bool:
        """Whether the conditions bind only the direction of w, so that w may be rescaled."""
        return not (self.blocks or self.integers)

    @property
    def without_limit(self) -> Self:
        """The same conditions, with weights allowed in every column."""
        return replace(self, max_features=None, feature_columns=None)

    @property
    def rates_alone(self) -> Self:
        """No side conditions, but the ``mean_radius``, which is part of what the rates ask."""
        return type(self)(mean_radius=self.mean_radius)

    @property
    def for_feasibility(self) -> Self:
        """The conditions that decide which rates are feasible.

        The objective plays no part in that, but a user's block may refer to its ``abs_w``.
        """
        return replace(self, l1_ratio=0.0) if self.is_scale_free else self

    @property
    def shown_variables(self) -> list[str]:
        """The variables beside t, w and b that mean something to the user."""
        return [*self.variables, *([CHOSEN] if self.max_features else [])]

    def rounded(self, found: Mapping[str, Any]) -> dict[str, Any]:
        """The values with whole integers, and with no weight in a column that is not chosen."""
        values = dict(found)
        for name in self.integers.keys() & values.keys():
            value = values[name]
            whole = np.rint(value) + 0.0  # Adding zero turns −0 into 0.
            values[name] = np.where(self.integers[name].reshape(np.shape(value)), whole, value)[()]
        if self.max_features:
            values[CHOSEN] = np.rint(values[CHOSEN]) + 0.0
            values["w"] = np.where(values[CHOSEN][self.feature_columns], values["w"], 0.0)
        return values

    def hold_at(self, point: Mapping[str, Any], tol: float) -> bool:
        """Whether the conditions hold, to this share of the size of their terms."""
        w = point["w"]
        if self.signs is not None and (self.signs * w).min() < -tol * np.abs(w).max():
            return False
        if self.max_features and self.columns_used(np.abs(w) > tol * norm(w)) > self.max_features:
            return False
        for name, mask in self.integers.items():
            entries = np.atleast_1d(point[name])[mask]
            if np.abs(entries - entries.round()).max() > tol:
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

    def columns_used(self, w: Array | Mask) -> int:
        """The number of columns in which w is not zero, for a problem with ``max_features``."""
        assert self.feature_columns is not None
        return len(np.unique(self.feature_columns[w != 0]))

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

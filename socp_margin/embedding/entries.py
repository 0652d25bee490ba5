"""List the entries of a user's sequence, mapping or indexed Pyomo component."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from socp_margin.errors import InputError


def entries_of(given: Any, name: str, size: int, columns: Sequence[str] | None = None) -> list[Any]:
    """The entries of a component, mapping or sequence, in the order of the features."""
    if hasattr(given, "keys"):
        entries = [given[key] for key in _keys_of_features(list(given.keys()), name, columns)]
    else:
        entries = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
    if len(entries) != size:
        raise InputError(f"{name} has {len(entries)} entries, but it needs {size}.")
    for entry in entries:
        if not is_usable(entry):
            raise InputError(
                f"{name} holds {entry!r}. Give variables, linear expressions or finite numbers."
            )
    return entries


def is_usable(entry: Any) -> bool:
    """Whether this is a finite number, or else something that takes part in arithmetic."""
    if isinstance(entry, Real):
        return math.isfinite(entry)
    return hasattr(entry, "__neg__")


def in_order(keys: list[Any]) -> list[Any]:
    """Whole numbers sorted, and other keys as they are."""
    return sorted(keys) if all(isinstance(key, Integral) for key in keys) else keys


def _keys_of_features(keys: list[Any], name: str, columns: Sequence[str] | None) -> list[Any]:
    """The keys in the data's order if they are names of its columns, and otherwise in their own."""
    if columns is None or set(keys).isdisjoint(columns):
        return in_order(keys)
    if missing := [column for column in columns if column not in keys]:
        raise InputError(
            f"{name} is indexed by feature names, but lacks {missing}. Spell them as in the "
            "data, or pass a list."
        )
    return list(columns)

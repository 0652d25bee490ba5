"""Limits on a tuned model's weights, which the user states for the table's own columns."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.text import some_of
from socp_margin._util.types import is_number
from socp_margin.data.schema import Column
from socp_margin.errors import InputError
from socp_margin.estimators.encoder import features_of


class Limits(NamedTuple):
    """The ``max_features`` and ``signs`` of every candidate. The signs are one for each feature."""

    max_features: int | None = None
    signs: Any = None

    @property
    def given(self) -> list[str]:
        """The names of those that are set."""
        return [name for name, value in self._asdict().items() if value is not None]


def feature_signs(signs: Any, schema: Sequence[Column] | None) -> Any:
    """The sign of each encoded feature, from a mapping or a list of the columns' signs.

    A gap is neither a large nor a small value, so its indicator stays free. Sparse rows have no
    schema, and their columns are the features.
    """
    if signs is None or schema is None:
        return signs
    if not hasattr(signs, "keys"):
        if np.asarray(signs, dtype=object).shape != (len(schema),):
            raise InputError(
                f"signs needs +1, −1 or 0 (free) for each of the table's {len(schema)} columns, or "
                "a mapping from names or positions to those."
            )
        signs = dict(enumerate(signs))
    by_column = _by_position(signs, schema)
    found = [by_column.get(j, 0) if level is None else 0 for j, level in features_of(schema)]
    return found if any(found) else None


def _by_position(signs: Mapping[Any, Any], schema: Sequence[Column]) -> dict[int, int]:
    found: dict[int, int] = {}
    for key, sign in signs.items():
        position = _position(key, [column.name for column in schema])
        name = schema[position].name
        if not (is_number(sign) and sign in (-1, 0, 1)):
            raise InputError(f"The sign of {name!r} must be +1, −1 or 0 (free), not {sign!r}.")
        if sign and schema[position].kind == "category":
            raise InputError(
                f"{name!r} is a category, whose values have no order, so it cannot have a sign. "
                "Write its values as numbers, or leave it free."
            )
        if found.setdefault(position, int(sign)) != sign:
            raise InputError(f"{name!r} is given two different signs. Keep one.")
    return found


def _position(key: Any, names: list[str]) -> int:
    if isinstance(key, str) and key in names:
        return names.index(key)
    if is_number(key) and key in range(len(names)):
        return int(key)
    closest = get_close_matches(str(key), names, n=len(names), cutoff=0)
    raise InputError(
        f"A sign is given for {key!r}, which is none of the columns. Give a position from 0 to "
        f"{len(names) - 1}, or a name: {some_of([repr(name) for name in closest])}."
    )

"""Match the subgroups of fresh rows with those that a model was fitted with."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from socp_margin.data.schema import UNSEEN, Levels


class Division(NamedTuple):
    """The ``names`` of the subgroups among some rows, with None for a gap.

    ``is_models`` says whether they come from the column that the model was fitted with. If that is
    not known, their names decide.
    """

    names: Sequence[Any] = ()
    is_models: bool | None = None


class Coverage(NamedTuple):
    """What one rate is ``stated`` to be in each subgroup of the rows, and those they lack."""

    stated: dict[Any, float]
    unchecked: list[Any]


def coverage(rate: Any, fitted_with: Iterable[Any], division: Division) -> Coverage:
    """Which subgroups a rate can be tested in. It is a number, one for each subgroup, or None."""
    if rate is None:
        return Coverage({}, [])
    has_several = hasattr(rate, "keys")
    fitted = list(rate.keys() if has_several else fitted_with)
    names = [name for name in division.names if name is not None]
    known = _namesakes(names, fitted)
    is_models = bool(known) if division.is_models is None else division.is_models
    if not (fitted and is_models):
        return Coverage({}, fitted)
    if has_several:
        stated = {name: rate[namesake] for name, namesake in known.items()}
    else:
        stated = dict.fromkeys(names, rate)
    return Coverage(stated, [name for name in fitted if name not in known.values()])


def _namesakes(names: list[Any], fitted: list[Any]) -> dict[Any, Any]:
    """The model's name for each of these subgroups that it knows. A file's "1" is a frame's 1.0."""
    codes = Levels(map(str, fitted)).codes([str(name) for name in names])
    return {name: fitted[int(k)] for name, k in zip(names, codes, strict=True) if k != UNSEEN}

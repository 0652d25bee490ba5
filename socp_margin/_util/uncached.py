"""Copy the library's objects without what they have cached."""

import inspect
from enum import Enum
from functools import cache, cached_property
from types import MethodType
from typing import Any, TypeVar, cast

T = TypeVar("T")


def uncached(value: T) -> T:
    """A copy in which no ``cached_property`` is filled, at any depth. Arrays are shared."""
    return cast(T, _copy(value, {}))


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    kind: Any = type(value)
    if kind is dict:
        return {key: _copy(each, copies) for key, each in value.items()}
    if kind in (tuple, list):
        return kind(_copy(each, copies) for each in value)
    if isinstance(value, tuple) and hasattr(kind, "_make"):  # This is a named tuple.
        return kind(*(_copy(each, copies) for each in value))
    if kind is MethodType:
        return MethodType(value.__func__, _copy(value.__self__, copies))
    caches = _caches(kind)
    if caches is None or not hasattr(value, "__dict__"):
        return value
    if id(value) not in copies:
        # The copy is recorded before it is filled, so that shared objects stay shared.
        copy = object.__new__(kind)
        copies[id(value)] = copy
        kept = {name: each for name, each in vars(value).items() if name not in caches}
        vars(copy).update(_copy(kept, copies))
    return copies[id(value)]


@cache
def _caches(kind: Any) -> set[str] | None:
    """The names of a class's caches, or None if it is not one of the library's to copy."""
    ours = any(base.__module__.startswith("socp_margin.") for base in kind.__mro__)
    if not ours or issubclass(kind, Enum):
        return None
    names: set[str] = set()
    for base in reversed(kind.__mro__):
        # A subclass may declare as a plain attribute what its base computes and caches.
        names -= inspect.get_annotations(base).keys()
        names |= {name for name, each in vars(base).items() if isinstance(each, cached_property)}
    return names

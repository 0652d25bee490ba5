"""A problem's rates: a number for a class, or one for each of its subgroups."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from socp_margin.errors import InputError
from socp_margin.margin.bounds import check_bound, check_rate
from socp_margin.margin.classes import Classes

NAMES = ("max_fnr", "max_fpr")


class ByRate(NamedTuple):
    """A value for each of the two rates, or for a class with subgroups a mapping of them."""

    max_fnr: Any
    max_fpr: Any


def check_rates(max_fnr: Any, max_fpr: Any, bound: str) -> ByRate:
    """The rates as floats or as new dictionaries of them, if the bound can use them all."""
    check_bound(bound)
    return ByRate(check_each(max_fnr, "max_fnr", bound), check_each(max_fpr, "max_fpr", bound))


def check_each(rate: Any, name: str, bound: str) -> Any:
    """One class's rate, or its subgroups' rates."""
    if type(rate) is float or not hasattr(rate, "keys"):
        return check_rate(rate, name, bound)
    return {key: check_rate(each, f"{name}[{key!r}]", bound) for key, each in rate.items()}


def for_members(rates: ByRate, classes: Classes) -> tuple[float, ...]:
    """The rate of each of the classes' members. A number binds every subgroup."""
    if not (isinstance(rates.max_fnr, dict) or isinstance(rates.max_fpr, dict)):
        return tuple(rates[member.side] for member in classes.members)
    known = {member.subgroup for member in classes.members if member.divided}
    for side, (name, rate) in enumerate(zip(NAMES, rates, strict=True)):
        if not isinstance(rate, dict):
            continue
        own = [m.subgroup for m in classes.members if m.side == side and m.divided]
        if not own:
            raise InputError(f"{name} is a mapping, but its class has no subgroups. Give a number.")
        if absent := [key for key in own if key not in rate]:
            raise InputError(f"{name} has no rate for the subgroup {absent[0]!r}. Give each one.")
        if stray := [key for key in rate if key not in known]:
            raise InputError(f"{name} has a rate for {stray[0]!r}, but the subgroups are {own}.")
    given = ((rates[member.side], member.subgroup) for member in classes.members)
    return tuple(rate[key] if isinstance(rate, dict) else rate for rate, key in given)


def by_rate(values: Sequence[Any], classes: Classes) -> ByRate:
    """A value for each member, in the shape that users give rates in."""
    found: list[Any] = [{}, {}]
    for member, value in zip(classes.members, values, strict=True):
        if member.divided:
            found[member.side][member.subgroup] = value
        else:
            found[member.side] = value
    return ByRate(*found)


def in_words(max_fnr: Any, max_fpr: Any, joint: str = " and ") -> str:
    """The rates as a user would type them."""

    def typed(rate: Any) -> str:
        if not isinstance(rate, Mapping):
            return f"{rate:g}"
        return "{" + ", ".join(f"{key!r}: {each:g}" for key, each in rate.items()) + "}"

    return f"max_fnr={typed(max_fnr)}{joint}max_fpr={typed(max_fpr)}"

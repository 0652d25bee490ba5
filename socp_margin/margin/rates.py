"""A problem's rates: a number for a class, or one for each of its subgroups."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.margin.bounds import check_bound, check_rate
from socp_margin.margin.classes import Classes
from socp_margin.margin.strata import RATE_NAMES, Stratum


class ByRate(NamedTuple):
    """A value for each of the two rates, or for a class with subgroups a mapping of them."""

    max_fnr: Any
    max_fpr: Any


def check_rates(max_fnr: Any, max_fpr: Any, bound: str) -> ByRate:
    """The rates as floats or as new dictionaries of them, if the bound can use them all."""
    check_bound(bound)
    return ByRate(check_each(max_fnr, "max_fnr", bound), check_each(max_fpr, "max_fpr", bound))


def check_each(rate: Any, name: str, bound: str) -> Any:
    """One class's rate, or its subgroups' rates, if the bound can use them."""
    if not hasattr(rate, "keys"):
        return check_rate(rate, name, bound)
    return {key: check_rate(each, f"{name}[{key!r}]", bound) for key, each in rate.items()}


def rates_for(
    rates: ByRate, strata: Sequence[Stratum], known: Sequence[Any] | None = None
) -> tuple[Any, ...]:
    """The rate of each stratum. A number, or None for an open rate, applies to every subgroup.

    A mapping must cover the subgroups of its class. It may also name others that are ``known``,
    which by default are those of either class, so that one mapping can serve both.
    """
    if not (isinstance(rates.max_fnr, dict) or isinstance(rates.max_fpr, dict)):
        return tuple(rates[stratum.side] for stratum in strata)
    if known is None:
        known = list(dict.fromkeys(stratum.subgroup for stratum in strata if stratum.divided))
    for side in Side:
        if isinstance(rates[side], dict):
            own = [each.subgroup for each in strata if each.side == side and each.divided]
            _check_mapping(rates[side], RATE_NAMES[side], own, known)
    found = []
    for stratum in strata:
        rate = rates[stratum.side]
        found.append(rate[stratum.subgroup] if isinstance(rate, dict) else rate)
    return tuple(found)


def _check_mapping(
    rate: Mapping[Any, float], name: str, own: Sequence[Any], known: Sequence[Any]
) -> None:
    if not own:
        raise InputError(
            f"{name} is a mapping, but its class has no subgroups. Give them, or a number."
        )
    if absent := [key for key in own if key not in rate]:
        raise InputError(f"{name} has no rate for the subgroup {absent[0]!r}. Give each one.")
    allowed = set(known)
    if unknown := [key for key in rate if key not in allowed]:
        raise InputError(f"{name} has a rate for {unknown[0]!r}, but the subgroups are {known}.")


def for_members(rates: ByRate, classes: Classes) -> tuple[float, ...]:
    """The rate of each of the classes' members."""
    return rates_for(rates, [member.stratum for member in classes.members])


def by_rate(values: Sequence[Any], classes: Classes) -> ByRate:
    """A value for each member, in the shape that users give rates in."""
    by_side: list[Any] = [{}, {}]
    for member, value in zip(classes.members, values, strict=True):
        side, divided, subgroup = member.stratum
        if divided:
            by_side[side][subgroup] = value
        else:
            by_side[side] = value
    return ByRate(*by_side)

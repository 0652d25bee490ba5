"""The moments and rates of a call for chance constraints, in either modelling language."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin._util.types import Array, is_number
from socp_margin.errors import InputError
from socp_margin.margin.bounds import check_bound, check_rate
from socp_margin.moments.moments import Moments, statistics_of


class Chances:
    """The checked moments and settings of one call, which turn a rate into a cone's weight."""

    def __init__(self, moments: Any, bound: str, mean_radius: float, joint: bool) -> None:
        self.listed = not isinstance(moments, Moments)
        self.members = _checked_moments(moments)
        self.count = len(self.members)
        self.n_features = len(self.members[0].mean)
        check_bound(bound)
        if not (is_number(mean_radius) and 0 <= mean_radius < math.inf):
            raise InputError(f"mean_radius must be a finite number from 0 up, not {mean_radius!r}.")
        if not isinstance(joint, bool | np.bool_):
            raise InputError(f"joint must be True or False, not {joint!r}.")
        self._bound, self._mean_radius, self._joint = bound, float(mean_radius), joint

    def kappa(self, rate: Any, name: str) -> float:
        """The weight for one rate."""
        if self._joint and self.count > 1:
            # The chance that any fails is at most the sum of their chances, however they depend on
            # each other. It is each share, and not the whole, that the bound must be able to use.
            rate, name = check_rate(rate, name) / self.count, f"{name} / {self.count}"
        rate = check_rate(rate, name, self._bound)
        return check_bound(self._bound).kappa(rate) + self._mean_radius

    def kappas(self, rate: Any) -> float | Array:
        """One weight for all, or one for each."""
        rates = as_list(rate)
        if rates is None:
            return self.kappa(rate[()] if isinstance(rate, np.ndarray) else rate, "rate")
        self.require_rates(len(rates))
        kappas = [self.kappa(entry, name) for name, entry in named_rates(rates)]
        return kappas[0] if len(kappas) == 1 else np.array(kappas)

    def require_rates(self, size: int) -> None:
        """Raise unless this many rates can be matched with the moments."""
        if size != 1 and self._joint:
            raise InputError(
                f"With joint=True, one rate covers all the constraints, but rate has {size} "
                "entries. To share it out unequally, give rates that add up to it, without joint."
            )
        require_one_or_each(size, "rate", self.count)


def _checked_moments(moments: Any) -> list[Moments]:
    members = as_list(moments)
    if members is None:
        members = [moments]
    if not members:
        raise InputError("The list of moments is empty. It needs a Moments for each constraint.")
    orders: dict[frozenset[str], Sequence[str]] = {}
    for i, member in enumerate(members):
        if not isinstance(member, Moments):
            raise InputError(
                f"Expected Moments or a list of them, but found {type(member).__name__}. Build "
                "them with Moments(mean, covariance) or Moments.from_data(X)."
            )
        if len(member.mean) != len(members[0].mean):
            raise InputError(
                f"moments[{i}] has {len(member.mean)} features, but moments[0] has "
                f"{len(members[0].mean)}. Make a separate call for each number of features."
            )
        columns = statistics_of(member).columns
        if columns is not None and orders.setdefault(frozenset(columns), columns) != columns:
            raise InputError(
                f"moments[{i}] has the same columns as an earlier one, in another order. Put the "
                "columns of the data frames in one order."
            )
    return members


def as_list(given: Any) -> list[Any] | None:
    """The entries of a list, a tuple, an array or a series, in their order, and otherwise None."""
    is_array = hasattr(given, "dtype") and getattr(given, "ndim", 0) > 0
    return list(given) if is_array or isinstance(given, list | tuple) else None


def named_rates(rates: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each rate, after what a message calls it."""
    return [("rate" if len(rates) == 1 else f"rate[{i}]", rate) for i, rate in enumerate(rates)]


def require_one_or_each(size: int, name: str, count: int) -> None:
    if size not in (1, count):
        raise InputError(
            f"{name} has {size} entries, for {count} Moments. Give one for all, or one for each."
        )


def variable_rate(parameter: str) -> InputError:
    return InputError(
        "rate depends on a variable, so the constraint would not be convex. Use a number or a "
        f"{parameter}."
    )

"""The region of feasible rates in terms of κ, and advice on rates outside it."""

import math
from typing import Any

from socp_margin.errors import InfeasibleError
from socp_margin.margin.bounds import BOUNDS, check_rate, rounded_up
from socp_margin.margin.classes import Classes

_NO_ROOM = 1e-7  # a smaller κ is a rate that rounds to its limit
_SLACK = 1e-6
_SAME_MEAN = "The classes have the same mean, so no rates are feasible. Try a kernel."
_WITHIN_RADIUS = "Within mean_radius the means can be the same, so no rates are feasible. Lower it."
_ONLY_ROUNDING = (
    "At these rates only rounding error keeps the classes apart, so the frontier is no guide. "
    "Nearly constant columns that depend on one another cause this: drop them, or loosen the rates."
)


class FeasibleRates:
    """The pairs of rates that two classes allow under a tail bound.

    Its κ are those of the rates alone. Each ellipsoid is larger by the ``radius`` of its mean.
    """

    def __init__(self, classes: Classes, bound: str, radius: float = 0.0) -> None:
        self.radius = radius
        self.tangency, self.bound, self.tail = classes.tangency, bound, BOUNDS[bound]

    @property
    def _hopeless(self) -> str:
        return _WITHIN_RADIUS if self.radius else _SAME_MEAN

    def advice(self, max_fnr: float, max_fpr: float) -> str:
        """What would work instead of these infeasible rates."""
        if self.equal_kappa() < _NO_ROOM:
            return self._hopeless
        # The frontier counts a gap of any width, and the check only one wider than rounding.
        # Rates on the frontier itself may fall to either side of it, hence the slack.
        kappa1, kappa2 = ((1 + _SLACK) * self.tail.kappa(rate) for rate in (max_fnr, max_fpr))
        if kappa2 < self.largest("max_fnr", kappa1):
            return _ONLY_ROUNDING
        options = []
        for given, rate, other in (
            ("max_fpr", max_fpr, "max_fnr"),
            ("max_fnr", max_fnr, "max_fpr"),
        ):
            if (kappa := self.largest(given, self.tail.kappa(rate))) >= _NO_ROOM:
                best = rounded_up(self.tail.rate(kappa))
                options.append(f"at {given}={rate:g} the smallest {other} is {best}")
        equal = rounded_up(self.tail.rate(self.equal_kappa()))
        options.append(f"the smallest equal rates are {equal}")
        return f"What would work: {'; '.join(options)}."

    def allows(self, max_fnr: float, max_fpr: float) -> bool:
        """Whether these rates are feasible."""
        return self.tail.kappa(max_fpr) < self.largest("max_fnr", self.tail.kappa(max_fnr))

    def equal_kappa(self) -> float:
        """The largest κ that both classes can share."""
        return math.inf if self.tangency is None else self.tangency.largest_equal() - self.radius

    def shared_kappa(self) -> float:
        """``equal_kappa``, or InfeasibleError if no rates at all can be met."""
        if (kappa := self.equal_kappa()) < _NO_ROOM:
            raise InfeasibleError(self._hopeless)
        return kappa

    def largest(self, given: str, kappa: float) -> float:
        """The other class's κ on the boundary."""
        if self.tangency is None:
            return math.inf
        curve = self.tangency if given == "max_fnr" else self.tangency.swapped()
        return curve.largest_second(kappa + self.radius) - self.radius

    def other_kappa(self, given: str, rate: float) -> float:
        """The other class's κ on the boundary at a given rate, or InfeasibleError."""
        kappa = self.largest(given, self.tail.kappa(check_rate(rate, given, self.bound)))
        if kappa >= _NO_ROOM:
            return kappa
        other = "max_fpr" if given == "max_fnr" else "max_fnr"
        equal = self.tail.rate(self.shared_kappa())
        least = rounded_up(self.tail.rate(self.largest(other, 0.0)))
        raise InfeasibleError(
            f"No classifier meets {given}={rate:g} for these moments, whatever {other} is: the "
            f"smallest {given} is {least}, and the smallest equal rates are {rounded_up(equal)}."
        )


def way_out(max_fnr: float | None, max_fpr: float | None, pos_label: Any) -> str:
    """What to tell a user whose rates are infeasible, beside the rates that are not."""
    given = {
        "max_fnr": max_fnr,
        "max_fpr": max_fpr,
        "pos_label": None if pos_label == 1 else pos_label,
    }
    stated = (f"{name}={value!r}" for name, value in given.items() if value is not None)
    return (
        "Only the worst case is ruled out, and real data is usually far kinder. To meet the rates "
        f"on new rows like yours, use sm.MarginClassifierCV({', '.join(stated)})."
    )

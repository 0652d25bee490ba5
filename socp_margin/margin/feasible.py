"""The region of feasible rates in terms of κ, and advice on rates outside it."""

import math

from socp_margin.errors import InfeasibleError
from socp_margin.margin.bounds import BOUNDS, check_rate
from socp_margin.margin.classes import Classes
from socp_margin.margin.refusal import Limit, Rates, Refusal
from socp_margin.notes import Joined, Message, Phrase, Setting

# A κ below this stands for a rate that rounds to its largest value, so it counts as infeasible.
_SMALLEST_KAPPA = 1e-7
# Rates on the frontier itself may round to either side of it. Within this share of κ they are
# taken to lie on it.
_SLACK = 1e-6

_OTHER_RATE = {"max_fnr": "max_fpr", "max_fpr": "max_fnr"}
_SAME_MEAN = Message("The classes have the same mean, so no rates are feasible. Try a kernel.")
_WITHIN_RADIUS = Message(
    "Within {radius} the means can be the same, so no rates are feasible. Lower it.",
    radius=Setting("mean_radius"),
)
_ONLY_ROUNDING = Message(
    "At these rates only rounding error keeps the classes apart, so the frontier is no guide. "
    "Nearly constant columns that depend on one another cause this: drop them, or loosen the rates."
)


class FeasibleRates:
    """The pairs of rates that two classes allow under a tail bound.

    The κ here are those of the rates alone. Each ellipsoid is larger by the ``radius`` of its mean.
    """

    def __init__(self, classes: Classes, bound: str, radius: float = 0.0) -> None:
        self.tangency = classes.tangency
        self.bound = bound
        self.tail = BOUNDS[bound]
        self.radius = radius

    def allows(self, max_fnr: float, max_fpr: float) -> bool:
        """Whether these rates are feasible."""
        return self.tail.kappa(max_fpr) < self.largest("max_fnr", self.tail.kappa(max_fnr))

    def equal_kappa(self) -> float:
        """The largest κ that both classes can share. It is not positive if there is none."""
        return math.inf if self.tangency is None else self.tangency.largest_equal() - self.radius

    def largest(self, given: str, kappa: float) -> float:
        """The other class's κ on the boundary, when the rate named ``given`` asks for ``kappa``."""
        if self.tangency is None:
            return math.inf
        curve = self.tangency if given == "max_fnr" else self.tangency.swapped()
        return curve.largest_second(kappa + self.radius) - self.radius

    def shared_kappa(self) -> float:
        """``equal_kappa``, or InfeasibleError if no rates at all can be met."""
        kappa = self.equal_kappa()
        if kappa < _SMALLEST_KAPPA:
            raise InfeasibleError(Refusal(Rates(), self._why_none))
        return kappa

    def other_kappa(self, given: str, rate: float) -> float:
        """The other class's κ on the boundary at a given rate, or InfeasibleError."""
        kappa = self.largest(given, self.tail.kappa(check_rate(rate, given, self.bound)))
        if kappa >= _SMALLEST_KAPPA:
            return kappa
        other = _OTHER_RATE[given]
        asked = Rates(**{given: rate})
        equal = self._limit(self.shared_kappa())
        least = self._limit(self.largest(other, 0.0))
        finding = Message(
            "No classifier meets {asked} for these moments, whatever {other} is: the smallest "
            "{given} is {least}, and the smallest equal rates are {equal}.",
            asked=asked,
            other=Setting(other),
            given=Setting(given),
            least=least,
            equal=equal,
        )
        alternatives = Rates(**{given: least.feasible}), Rates(equal.feasible, equal.feasible)
        raise InfeasibleError(Refusal(asked, finding, alternatives))

    def advice(self, max_fnr: float, max_fpr: float) -> Refusal:
        """What would work instead of these infeasible rates."""
        asked = Rates(max_fnr, max_fpr)
        if self.equal_kappa() < _SMALLEST_KAPPA:
            return Refusal(asked, self._why_none)
        # The frontier counts a gap of any width, and the check only one wider than rounding. So
        # rates that the check refused can lie inside the frontier.
        positive, negative = ((1 + _SLACK) * self.tail.kappa(rate) for rate in (max_fnr, max_fpr))
        if negative < self.largest("max_fnr", positive):
            return Refusal(asked, _ONLY_ROUNDING)

        options, alternatives = [], []
        for given, rate in (("max_fpr", max_fpr), ("max_fnr", max_fnr)):
            kappa = self.largest(given, self.tail.kappa(rate))
            if kappa < _SMALLEST_KAPPA:
                continue
            other, least = _OTHER_RATE[given], self._limit(kappa)
            option = Message(
                "at {kept} the smallest {other} is {least}",
                kept=Rates(**{given: rate}),
                other=Setting(other),
                least=least,
            )
            options.append(option)
            alternatives.append(Rates(**{given: rate, other: least.feasible}))
        equal = self._limit(self.equal_kappa())
        options.append(Message("the smallest equal rates are {equal}", equal=equal))
        alternatives.append(Rates(equal.feasible, equal.feasible))
        finding = Message("What would work: {options}.", options=Joined(options, "; "))
        return Refusal(asked, finding, tuple(alternatives))

    @property
    def _why_none(self) -> Phrase:
        return _WITHIN_RADIUS if self.radius else _SAME_MEAN

    def _limit(self, kappa: float) -> Limit:
        return Limit(self.tail.rate(kappa))

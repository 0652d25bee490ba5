"""The parts of the population that a certificate counts apart, and the rows that each needs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from socp_margin._util.types import Indices, Mask
from socp_margin.data.groups import Groups
from socp_margin.data.labels import Side
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.margin.rates import ByRate, rates_for
from socp_margin.margin.refusal import Rates
from socp_margin.margin.strata import WHOLE_CLASSES, Stratum
from socp_margin.metrics import binomial
from socp_margin.notes import Joined, Message, Phrase, Remedies, Setting, Text

# An error names at most this many subgroups that have too few rows, and counts the rest.
_MOST_LISTED = 5


class TooFewRowsError(InfeasibleError, InputError):
    """The error for rows too few to certify any threshold, however good the scores."""


class Goal(NamedTuple):
    """The rate that a stratum must meet. None means that its errors are only to be bounded."""

    stratum: Stratum
    rate: float | None

    def rows_needed(self, risk: float) -> int:
        """The fewest held-out rows: those that allow no error among them."""
        return 1 if self.rate is None else binomial.rows_needed(self.rate, risk)

    @property
    def phrase(self) -> Phrase:
        """The rate as a setting, with its subgroup if it has one."""
        rate = Rates(**{self.stratum.rate_name: self.rate})
        if not self.stratum.divided:
            return rate
        return Message("{rate} in subgroup {name!r}", rate=rate, name=self.stratum.subgroup)


class Strata(NamedTuple):
    """A partition of rows: each row's index into the ``goals``, of which the positive are first."""

    goals: list[Goal]
    codes: Indices

    @property
    def positive(self) -> Mask:
        """Which rows are positive."""
        positive_strata = sum(goal.stratum.side == Side.POSITIVE for goal in self.goals)
        return np.asarray(self.codes < positive_strata)

    @property
    def counts(self) -> list[int]:
        """The number of rows in each stratum."""
        return [int(count) for count in np.bincount(self.codes, minlength=len(self.goals))]

    def take(self, rows: Indices) -> "Strata":
        """Some of the rows. A stratum stays, and must be certified, even if none of its rows do."""
        return Strata(self.goals, self.codes[rows])


def goals_for(
    rates: ByRate, strata: Sequence[Stratum] = WHOLE_CLASSES, subgroups: Groups | None = None
) -> list[Goal]:
    """Each stratum with its rate. A mapping may also name ``subgroups`` that its class lacks."""
    known = None if subgroups is None else subgroups.names
    return list(map(Goal, strata, rates_for(rates, strata, known)))


def stratify(rates: ByRate, positive: Mask, subgroups: Groups | None) -> Strata:
    """Divide each class that has a rate into the subgroups that occur in it."""
    strata: list[Stratum] = []
    codes = np.empty(len(positive), dtype=np.intp)
    for side, in_class in zip(Side, (positive, ~positive), strict=True):
        if subgroups is None or rates[side] is None:
            codes[in_class] = len(strata)
            strata.append(Stratum(side))
        else:
            present, index = np.unique(subgroups.codes[in_class], return_inverse=True)
            codes[in_class] = len(strata) + index
            strata += [Stratum(side, divided=True, subgroup=subgroups.names[k]) for k in present]
    return Strata(goals_for(rates, strata, subgroups), codes)


def require_rows(
    goals: Sequence[Goal],
    counts: Sequence[int],
    risk: float,
    confidence: float,
    *,
    shares: Sequence[float] = (1.0, 1.0),
    unit: str = "rows",
) -> None:
    """Raise unless enough are held out. ``shares`` is the most of each class that can be."""
    short = [
        (goal, count)
        for goal, count in zip(goals, counts, strict=True)
        if count < goal.rows_needed(risk)
    ]
    if not short:
        return
    divided = any(goal.stratum.divided for goal, _ in short)
    sentences: list[Text] = [
        _shortfall(goal, count, risk, confidence, shares[goal.stratum.side], unit)
        for goal, count in short[: _MOST_LISTED if divided else 1]
    ]
    if divided and len(short) > _MOST_LISTED:
        sentences.append(f"{len(short) - _MOST_LISTED:,} more fall short.")

    remedies: list[Text] = [f"Give more {unit}"]
    if divided:
        remedies.append("merge small subgroups")
    first_goal, _ = short[0]
    if not divided or shares[first_goal.stratum.side] < 1:
        remedies.append(Message("hold out a larger share", by=Setting("calibration_size")))
    remedies.append("loosen the rate or the confidence")
    raise TooFewRowsError(
        Message("{causes} {remedies}.", causes=Joined(sentences), remedies=Remedies(*remedies))
    )


def _shortfall(
    goal: Goal, count: int, risk: float, confidence: float, share: float, unit: str
) -> Message:
    """The sentence that says how many rows a goal needs."""
    needed = goal.rows_needed(risk)
    subject: Text = "The other rate"
    if goal.rate is not None:
        subject = Message("Certifying {goal}", goal=goal.phrase)
    return Message(
        "{subject} at {percent:g}% confidence needs {needed} held-out {side} {unit}{in_all}, but "
        "there are {count}.",
        subject=subject,
        percent=100 * confidence,
        needed=needed,
        side=goal.stratum.class_name,
        unit=unit,
        in_all=f" ({math.ceil(needed / share)} in all)" if share < 1 else "",
        count=count,
    )

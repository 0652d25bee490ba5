"""Advice on rates that cannot be met, as data that Python and the command line each word."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from socp_margin._util.numbers import whole_percent
from socp_margin.data.labels import Side
from socp_margin.margin.bounds import rounded_up
from socp_margin.margin.strata import RATE_NAMES
from socp_margin.notes import Again, Phrase, Setting, Wording


@dataclass(frozen=True)
class Rates(Phrase):
    """A pair of rates. Each is a number, a mapping from subgroups, or None if it is left open."""

    max_fnr: Any = None
    max_fpr: Any = None

    @property
    def settings(self) -> list[Setting]:
        """The rates that are given, to six digits."""
        pairs = zip(RATE_NAMES, (self.max_fnr, self.max_fpr), strict=True)
        return [Setting(name, _shortened(rate)) for name, rate in pairs if rate is not None]

    def words(self, wording: Wording) -> str:
        return " and ".join(setting.words(wording) for setting in self.settings)


def _shortened(rate: Any) -> Any:
    if isinstance(rate, Mapping):
        return {subgroup: _shortened(each) for subgroup, each in rate.items()}
    return float(f"{rate:g}")


@dataclass(frozen=True)
class Limit(Phrase):
    """A rate on the frontier. It is worded rounded up, so that typing it in is feasible."""

    rate: float

    @property
    def feasible(self) -> float:
        """The rounded rate, or 0 if every rate is feasible."""
        return float(rounded_up(self.rate)) if self.rate > 0 else 0.0

    def words(self, wording: Wording) -> str:
        return wording.rate(self.feasible) if self.feasible else "any rate"


@dataclass(frozen=True)
class TuneInstead(Phrase):
    """The remedy for infeasible rates: tune a classifier to meet them on held-out rows instead."""

    max_fnr: float | None
    max_fpr: float | None
    pos_label: Any = 1

    @property
    def settings(self) -> list[Setting]:
        """The arguments to give ``MarginClassifierCV``, without those at their defaults."""
        rates = self.max_fnr, self.max_fpr
        found = [Setting(RATE_NAMES[side], rates[side]) for side in Side if rates[side] is not None]
        if self.pos_label != 1:
            found.append(Setting("pos_label", self.pos_label))
        return found

    def words(self, wording: Wording) -> str:
        return (
            "Only the worst case is ruled out, and real data is usually far kinder. To meet the "
            f"rates on new rows like yours, {wording.tuning(self.settings)}"
        )


@dataclass(frozen=True)
class ReferInstead(Phrase):
    """The remedy for two rates that no one threshold meets: refer about this ``share`` of rows."""

    share: float

    def words(self, wording: Wording) -> str:
        return (
            f"To meet both by referring about {whole_percent(self.share)} of the rows to a person, "
            f"{Again(Setting('refer', True)).words(wording)}"
        )


@dataclass(frozen=True)
class Refusal(Phrase):
    """Why no classifier meets some rates, and what to do instead.

    Attributes
    ----------
    asked
        The rates that cannot be met.
    finding
        That they cannot, and which rates could, in words.
    alternatives
        The rates that would work. A rate of 0 in one of them means that any rate would.
    remedy
        The way to meet the rates as they were asked, if there is one.
    """

    asked: Rates
    finding: Phrase
    alternatives: tuple[Rates, ...] = ()
    remedy: TuneInstead | ReferInstead | None = None

    def words(self, wording: Wording) -> str:
        finding = self.finding.words(wording)
        return finding if self.remedy is None else f"{finding} {self.remedy.words(wording)}"

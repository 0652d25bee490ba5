"""Which rows to hold out for a certificate.

Each choice here leaves the held-out rows of a stratum independent of each other and of the training
rows. So sizes depend on the strata's counts alone, and never on a score.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from socp_margin._util.types import Indices, Mask, is_count, is_number
from socp_margin.data.batches import Batches
from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.estimators.strata import (
    Goal,
    Strata,
    TooFewRowsError,
    goals_for,
    require_rows,
    stratify,
)
from socp_margin.estimators.thresholds import Targets
from socp_margin.margin.bounds import check_rate
from socp_margin.margin.rates import ByRate, check_each
from socp_margin.metrics import binomial
from socp_margin.notes import Message, Remedies, Setting

# A stratum usually gives the first share. It gives up to the second if its rate needs that many
# rows, which still leaves some to train on.
_USUAL_SHARE = 0.4
_LARGEST_SHARE = 0.7
# With one rate, its class alone sets the threshold, and so gives up to this share. It stops when
# the rows would hold enough errors to place the threshold well, or would leave too few to train on.
# In a grey zone each class sets a threshold of its own, so both do this.
_RATED_SHARE = 0.65
_ENOUGH_ERRORS = 50
_LEFT_TO_TRAIN = 20
# The other class sets no threshold. It gives only what its bound needs: this share, or these rows.
_OTHER_SHARE = 0.2
_OTHER_ROWS = 50
# With groups, at least this share of the subjects is held out, as each gives only one row a class.
_SUBJECTS_SHARE = 0.5
# The strata's sizes are then only estimates, so aim at this multiple of the subjects needed.
_SAFETY_FACTOR = 1.5
# A table gives at most this many rows of a stratum, as more would hardly tighten the bounds. A very
# tight rate gets this multiple of the fewest rows that could show it.
_ENOUGH_HELD_OUT = 100_000
_ENOUGH_MULTIPLE = 100


class HoldOutSplit(NamedTuple):
    """The rows to train on, and those to hold out. With groups, some rows are in neither."""

    train: Indices
    held: Indices


@dataclass(frozen=True)
class Calibration:
    """A rule for holding rows out: the rates that they must certify, and ``calibration_size``."""

    rates: ByRate
    confidence: float
    size: Any
    refer: bool = False

    @classmethod
    def checked(
        cls, max_fnr: Any, max_fpr: Any, confidence: Any, size: Any, refer: Any = False
    ) -> Self:
        """The rule for a user's settings."""
        if max_fnr is None and max_fpr is None:
            raise InputError(
                Message(
                    "There is nothing to certify. Give {max_fnr}, {max_fpr} or both.",
                    max_fnr=Setting("max_fnr"),
                    max_fpr=Setting("max_fpr"),
                )
            )
        rates = ByRate(_checked_rate(max_fnr, "max_fnr"), _checked_rate(max_fpr, "max_fpr"))
        return cls(rates, check_rate(confidence, "confidence"), size, refer)

    @cached_property
    def targets(self) -> Targets:
        """The confidence, and the strictest rate of each class."""
        max_fnr, max_fpr = (
            min(rate.values()) if isinstance(rate, dict) else rate for rate in self.rates
        )
        return Targets(max_fnr, max_fpr, self.confidence, self.refer)

    def splits(self, strata: Strata, subjects: Indices | None, rng: Any) -> list[HoldOutSplit]:
        """A random split, and perhaps a second for a scorer that the first leaves too few rows.

        The second holds out only rows that the first does, so falling back on it costs no
        confidence.
        """
        if subjects is not None:
            return [self._by_subject(strata, subjects, rng)]
        return _divide(strata, self._choices(strata.goals, strata.counts), rng)

    def batch_splits(self, rows: Batches) -> list[tuple[Batches, Batches]]:
        """The same for a table: the rows to train on and those to hold out, alike on every run.

        Held-out scores are kept in memory, so a very long table gives only as many as are of use.
        """
        if rows.groups is None and rows.subgroups is None:
            # This split keeps nothing for each row, so it takes constant memory.
            choices = self._choices(goals_for(self.rates), rows.counts, capped=True)
            pairs = [rows.split((range(first), range(second))) for first, second in choices]
            return [(train, held) for held, train in pairs]
        strata = stratify(self.rates, rows.positive, rows.subgroups)
        rng = np.random.default_rng(0)
        if rows.groups is None:
            choices = self._choices(strata.goals, strata.counts, capped=True)
            splits = _divide(strata, choices, rng)
        else:
            splits = [self._by_subject(strata, rows.groups, rng)]
        every = np.arange(rows.shape[0])
        return [
            (rows.where(np.isin(every, train)), rows.where(np.isin(every, held)))
            for train, held in splits
        ]

    def _choices(
        self, goals: list[Goal], counts: Sequence[int], *, capped: bool = False
    ) -> list[list[int]]:
        """How many rows of each stratum to hold out: the best sizes, and perhaps smaller ones."""
        usual = self._usual_sizes(goals, counts)
        best = usual
        if self.size == "auto" and (None in self.rates or self.refer):
            best = list(map(self._size_for_one_rate, goals, counts, usual))
        if capped:
            best = list(map(min, best, map(self._cap, goals)))
        smaller = list(map(min, best, usual))
        return [best] if smaller == best else [best, smaller]

    def _cap(self, goal: Goal) -> int:
        return max(_ENOUGH_HELD_OUT, _ENOUGH_MULTIPLE * goal.rows_needed(self.targets.risk))

    def _size_for_one_rate(self, goal: Goal, rows: int, usual: int) -> int:
        """With a rate, the fewest rows that allow as many errors as the most that can be spared.

        Further rows that allow no further error would only push the threshold outwards.
        """
        rate, risk = goal.rate, self.targets.risk
        if rate is None:
            return min(usual, max(round(_OTHER_SHARE * rows), _OTHER_ROWS))
        spared = int(min(_RATED_SHARE * rows, _ENOUGH_ERRORS / rate, rows - _LEFT_TO_TRAIN))
        most = max(usual, spared)

        def allowed(size: int) -> int:
            return binomial.errors_allowed(size, rate, risk)

        return bisect_left(range(most), allowed(most), lo=goal.rows_needed(risk), key=allowed)

    def _usual_sizes(self, goals: list[Goal], counts: Sequence[int]) -> list[int]:
        """The same share of every stratum, or more of one whose rate needs more."""
        share = self._asked_share(sum(counts), "rows")
        risk = self.targets.risk
        largest_shares = [share or self._largest_share(goals, counts, side) for side in Side]
        sizes = []
        for goal, rows in zip(goals, counts, strict=True):
            wanted = max(round((share or _USUAL_SHARE) * rows), goal.rows_needed(risk))
            largest_share = largest_shares[goal.stratum.side]
            # The small term keeps a whole product from being rounded up to the next row.
            most = math.ceil(largest_share * rows - 1e-9)
            if largest_share < 1:
                most = min(most, rows - 1)
            sizes.append(min(wanted, most))
        require_rows(goals, sizes, risk, self.confidence, shares=largest_shares)
        return sizes

    def _largest_share(self, goals: list[Goal], counts: Sequence[int], side: Side) -> float:
        """A small subgroup may give all its rows, if the others leave its class enough to train."""
        own = [k for k, goal in enumerate(goals) if goal.stratum.side == side]
        needed = sum(goals[k].rows_needed(self.targets.risk) for k in own)
        if len(own) > 1 and needed <= _LARGEST_SHARE * sum(counts[k] for k in own):
            return 1.0
        return _LARGEST_SHARE

    def _asked_share(self, total: int, unit: str) -> float | None:
        """The share that ``calibration_size`` asks for, or None for "auto"."""
        size = self.size
        if size == "auto":
            return None
        if is_count(size):
            if 0 < size < total:
                return float(size / total)
        elif is_number(size) and 0 < size < 1:
            return float(size)
        raise InputError(
            f"calibration_size must be 'auto', a share between 0 and 1, or a number of {unit} "
            f"below {total}, not {size!r}."
        )

    def _by_subject(self, strata: Strata, subjects: Indices, rng: Any) -> HoldOutSplit:
        """Hold out whole subjects, whatever their classes.

        A subject may be in both classes, so stratifying by one would bias the other's sample.
        """
        distinct, subjects = np.unique(subjects, return_inverse=True)
        total = len(distinct)
        # Subjects are put in a random order, and the first of them are held out.
        ranks = rng.permutation(total)[subjects]
        share = self._asked_share(total, "subjects")
        if share is None:
            share = self._share_of_subjects(strata, ranks, total)
        is_held = ranks < round(share * total)
        held = one_row_each(np.flatnonzero(is_held), strata.positive, subjects, rng)
        require_rows(
            strata.goals,
            strata.take(held).counts,
            self.targets.risk,
            self.confidence,
            shares=(share, share),
            unit="subjects",
        )
        if len(np.unique(strata.positive[~is_held])) < 2:
            smaller = Message("hold out a smaller share", by=Setting("calibration_size"))
            raise TooFewRowsError(
                Message(
                    "The subjects that are left to train on lack one class. {remedies}.",
                    remedies=Remedies("Give more subjects", smaller),
                )
            )
        return HoldOutSplit(np.flatnonzero(~is_held), held)

    def _share_of_subjects(self, strata: Strata, ranks: Indices, total: int) -> float:
        """The share that should give every stratum the subjects that it needs.

        The strata's sizes are judged only from subjects that train at any share. To look at the
        others would bias the held-out sample.
        """
        always_train = ranks >= round(_LARGEST_SHARE * total)
        seen = [
            len(np.unique(ranks[always_train & (strata.codes == k)]))
            for k in range(len(strata.goals))
        ]
        needed = [goal.rows_needed(self.targets.risk) for goal in strata.goals]
        # A stratum that was not seen at all counts as half a subject.
        multiple = np.max(np.divide(needed, np.maximum(seen, 0.5)))
        wanted = _SAFETY_FACTOR * multiple * (1 - _LARGEST_SHARE)
        return float(np.clip(wanted, _SUBJECTS_SHARE, _LARGEST_SHARE))


def _checked_rate(rate: Any, name: str) -> Any:
    if rate is None:
        return None
    # Chebyshev's bound takes any rate between 0 and 1, as a certificate does.
    checked = check_each(rate, name, "chebyshev")
    if checked == {}:
        raise InputError(f"{name} is an empty mapping. Give a rate for each subgroup.")
    return checked


def _divide(strata: Strata, choices: list[list[int]], rng: Any) -> list[HoldOutSplit]:
    """A split for each choice of sizes, all from one random order of each stratum."""
    shuffled = [
        rng.permutation(np.flatnonzero(strata.codes == k)) for k in range(len(strata.goals))
    ]
    every = np.arange(len(strata.codes))
    splits = []
    for sizes in choices:
        held = np.concatenate([rows[:size] for rows, size in zip(shuffled, sizes, strict=True)])
        splits.append(HoldOutSplit(train=np.setdiff1d(every, held), held=np.sort(held)))
    return splits


def one_row_each(rows: Indices, positive: Mask, subjects: Indices, rng: Any) -> Indices:
    """Of these rows, one at random for each subject in each class.

    A subject's rows are not independent, but one row from each of several subjects is. The row is
    drawn whatever its subgroup, so that a class's subgroups are independent of each other too.
    """
    rows = rng.permutation(rows)
    subject_and_class = 2 * subjects[rows] + positive[rows]
    _, first = np.unique(subject_and_class, return_index=True)
    return np.sort(rows[first])

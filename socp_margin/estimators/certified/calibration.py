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
from socp_margin.errors import InputError
from socp_margin.estimators.strata import (
    Strata,
    Stratum,
    TooFewRowsError,
    require_rows,
    stratify,
    whole_classes,
)
from socp_margin.estimators.thresholds import Targets
from socp_margin.margin.bounds import check_rate
from socp_margin.margin.rates import NAMES, ByRate, check_each
from socp_margin.metrics import binomial

_USUAL_SHARE, _LARGEST_SHARE = 0.4, 0.7
# With one rate, its class gives up to this share, until the rows would hold so many errors.
_RATED_SHARE, _ENOUGH_ERRORS, _LEFT_TO_TRAIN = 0.65, 50, 20
# The other class sets no threshold. It gives only what its bound needs.
_OTHER_SHARE, _OTHER_ROWS = 0.2, 50
_SUBJECTS_SHARE, _SPARE = 0.5, 1.5
_ENOUGH_HELD_OUT = 100_000  # of each stratum: more would hardly tighten the bounds


class Division(NamedTuple):
    """The rows to train on, and those to hold out. With groups, some rows are in neither."""

    train: Indices
    held: Indices


@dataclass(frozen=True)
class Calibration:
    """A rule for holding rows out: the rates that they must certify, and ``calibration_size``."""

    rates: ByRate
    confidence: float
    size: Any

    @classmethod
    def checked(cls, max_fnr: Any, max_fpr: Any, confidence: Any, size: Any) -> Self:
        """The rule for a user's settings."""
        if max_fnr is None and max_fpr is None:
            raise InputError("There is nothing to certify. Give max_fnr, max_fpr or both.")
        rates = []
        for name, rate in zip(NAMES, (max_fnr, max_fpr), strict=True):
            rates.append(None if rate is None else check_each(rate, name, "chebyshev"))
            if rates[-1] == {}:
                raise InputError(f"{name} is an empty mapping. Give a rate for each subgroup.")
        return cls(ByRate(*rates), check_rate(confidence, "confidence"), size)

    @cached_property
    def targets(self) -> Targets:
        """The confidence, and the strictest rate of each class."""
        fnr, fpr = (min(r.values()) if isinstance(r, dict) else r for r in self.rates)
        return Targets(fnr, fpr, self.confidence)

    def divisions(self, strata: Strata, subjects: Indices | None, rng: Any) -> list[Division]:
        """A random division, and perhaps a second for a scorer that the first leaves too few rows.

        The second holds out only rows that the first does, so falling back on it costs no
        confidence.
        """
        if subjects is not None:
            return [self._by_subject(strata, subjects, rng)]
        return _divide(strata, self._choices(strata.parts, strata.counts), rng)

    def batch_divisions(self, rows: Batches) -> list[tuple[Batches, Batches]]:
        """The same for a table: the rows to train on and those to hold out, alike on every run.

        Held-out scores are kept in memory, so a very long table gives only as many as are of use.
        """
        if rows.groups is None and rows.subgroups is None:
            # This split keeps nothing for each row, so it takes constant memory.
            choices = self._choices(whole_classes(self.rates), rows.counts, capped=True)
            splits = [rows.split((range(first), range(second))) for first, second in choices]
            return [(train, held) for held, train in splits]
        strata = stratify(self.rates, rows.positive, rows.subgroups)
        rng = np.random.default_rng(0)
        if rows.groups is None:
            choices = self._choices(strata.parts, strata.counts, capped=True)
            divisions = _divide(strata, choices, rng)
        else:
            divisions = [self._by_subject(strata, rows.groups, rng)]
        every = np.arange(rows.shape[0])
        return [
            (rows.where(np.isin(every, train)), rows.where(np.isin(every, held)))
            for train, held in divisions
        ]

    def _choices(
        self, parts: list[Stratum], counts: Sequence[int], *, capped: bool = False
    ) -> list[list[int]]:
        """How many rows of each stratum to hold out: the best sizes, and perhaps smaller ones."""
        best = self._sizes(parts, counts)
        if capped:
            best = [min(size, self._cap(part)) for part, size in zip(parts, best, strict=True)]
        smaller = list(map(min, best, self._usual_sizes(parts, counts)))
        return [best] if smaller == best else [best, smaller]

    def _cap(self, part: Stratum) -> int:
        return max(_ENOUGH_HELD_OUT, 100 * part.rows_needed(self.targets.risk))

    def _sizes(self, parts: list[Stratum], counts: Sequence[int]) -> list[int]:
        """How many rows of each stratum to hold out."""
        usual = self._usual_sizes(parts, counts)
        if self.size != "auto" or None not in self.rates:
            return usual
        return [
            min(size, max(round(_OTHER_SHARE * rows), _OTHER_ROWS))
            if part.rate is None
            else self._without_waste(rows, size, part.rate)
            for rows, size, part in zip(counts, usual, parts, strict=True)
        ]

    def _without_waste(self, rows: int, usual: int, rate: float) -> int:
        """The fewest rows that allow as many errors as the most that can be spared.

        Further rows that allow no further error would only push the threshold outwards.
        """
        most = max(
            usual, int(min(_RATED_SHARE * rows, _ENOUGH_ERRORS / rate, rows - _LEFT_TO_TRAIN))
        )

        def allowed(size: int) -> int:
            return binomial.errors_allowed(size, rate, self.targets.risk)

        fewest = binomial.rows_needed(rate, self.targets.risk)
        return bisect_left(range(most), allowed(most), lo=fewest, key=allowed)

    def _usual_sizes(self, parts: list[Stratum], counts: Sequence[int]) -> list[int]:
        share, risk = self._share(sum(counts), "rows"), self.targets.risk
        largest = [share or self._largest_share(parts, counts, side) for side in (0, 1)]
        sizes = [
            min(
                max(round((share or _USUAL_SHARE) * rows), part.rows_needed(risk)),
                math.ceil(largest[part.side] * rows - 1e-9),
                rows if largest[part.side] == 1 else rows - 1,
            )
            for part, rows in zip(parts, counts, strict=True)
        ]
        require_rows(parts, sizes, risk, self.confidence, largest)
        return sizes

    def _largest_share(self, parts: list[Stratum], counts: Sequence[int], side: int) -> float:
        """A small subgroup may give all its rows, if the others leave its class enough to train."""
        own = [k for k, part in enumerate(parts) if part.side == side]
        needed = sum(parts[k].rows_needed(self.targets.risk) for k in own)
        spare = len(own) > 1 and needed <= _LARGEST_SHARE * sum(counts[k] for k in own)
        return 1.0 if spare else _LARGEST_SHARE

    def _share(self, total: int, unit: str) -> float | None:
        """The share that was asked for, if any was."""
        size = self.size
        if size == "auto":
            return None
        if is_number(size) and 0 < size < (total if is_count(size) else 1):
            return float(size / total if is_count(size) else size)
        raise InputError(
            f"calibration_size must be 'auto', a share between 0 and 1, or a number of {unit} "
            f"below {total}, not {size!r}."
        )

    def _by_subject(self, strata: Strata, subjects: Indices, rng: Any) -> Division:
        """Hold out whole subjects, whatever their classes.

        A subject may be in both classes, so stratifying by one would bias the other's sample. For
        the same reason "auto" judges the strata's sizes only from subjects that always train.
        """
        distinct, subjects = np.unique(subjects, return_inverse=True)
        total, positive, risk = len(distinct), strata.positive, self.targets.risk
        place = rng.permutation(total)[subjects]
        if (share := self._share(total, "subjects")) is None:
            pilot = place >= round(_LARGEST_SHARE * total)
            seen = [
                len(np.unique(place[pilot & (strata.codes == k)])) for k in range(len(strata.parts))
            ]
            needed = [part.rows_needed(risk) for part in strata.parts]
            short = np.max(np.divide(needed, np.maximum(seen, 0.5)))
            wanted = _SPARE * short * (1 - _LARGEST_SHARE)
            share = float(np.clip(wanted, _SUBJECTS_SHARE, _LARGEST_SHARE))
        out = place < round(share * total)
        held = one_row_each(np.flatnonzero(out), positive, subjects, rng)
        counts = strata.take(held).counts
        require_rows(strata.parts, counts, risk, self.confidence, (share, share), "subjects")
        if len(np.unique(positive[~out])) < 2:
            raise TooFewRowsError(
                "The subjects that are left to train on lack one class. Give more subjects, or "
                "hold out a smaller share."
            )
        return Division(np.flatnonzero(~out), held)


def _divide(strata: Strata, choices: list[list[int]], rng: Any) -> list[Division]:
    """A division for each choice of sizes, all from one random order of each stratum."""
    members = [rng.permutation(np.flatnonzero(strata.codes == k)) for k in range(len(strata.parts))]
    held = [
        np.concatenate([rows[:size] for rows, size in zip(members, sizes, strict=True)])
        for sizes in choices
    ]
    return [Division(np.setdiff1d(np.arange(len(strata.codes)), h), np.sort(h)) for h in held]


def one_row_each(rows: Indices, positive: Mask, subjects: Indices, rng: Any) -> Indices:
    """Of these rows, one at random for each subject in each class.

    A subject's rows are not independent, but one row from each of several subjects is. The row is
    drawn whatever its subgroup, so that a class's subgroups are independent of each other too.
    """
    rows = rng.permutation(rows)
    return np.sort(rows[np.unique(2 * subjects[rows] + positive[rows], return_index=True)[1]])

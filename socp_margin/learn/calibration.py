"""Which rows to hold out for a certificate.

Each choice here leaves the held-out rows of a class independent of each other and of the training
rows. So sizes depend on the class counts alone, and never on a score.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Indices, Mask, is_count, is_number
from socp_margin.data.batches import Batches
from socp_margin.errors import InputError
from socp_margin.learn import binomial
from socp_margin.learn.thresholds import Targets, TooFewRowsError

_USUAL_SHARE, _LARGEST_SHARE = 0.4, 0.7
# With one rate, its class gives up to this share, until the rows would hold so many errors.
_RATED_SHARE, _ENOUGH_ERRORS, _LEFT_TO_TRAIN = 0.65, 50, 20
# The other class sets no threshold. It gives only what its bound needs.
_OTHER_SHARE, _OTHER_ROWS = 0.2, 50
_SUBJECTS_SHARE, _SPARE = 0.5, 1.5
_ENOUGH_HELD_OUT = 100_000  # of each class: more would hardly tighten the bounds


class Division(NamedTuple):
    """The rows to train on, and those to hold out. With groups, some rows are in neither."""

    train: Indices
    held: Indices


@dataclass(frozen=True)
class Calibration:
    """A rule for holding rows out: the rates that they must certify, and ``calibration_size``."""

    targets: Targets
    size: Any

    def divisions(self, positive: Mask, subjects: Indices | None, rng: Any) -> list[Division]:
        """A random division, and perhaps a second for a scorer that the first leaves too few rows.

        The second holds out only rows that the first does, so falling back on it costs no
        confidence.
        """
        if subjects is not None:
            return [self._by_subject(positive, subjects, rng)]
        members = [rng.permutation(np.flatnonzero(own)) for own in (positive, ~positive)]
        counts = len(members[0]), len(members[1])
        best = self.sizes(counts)
        smaller = tuple(map(min, best, self._usual_sizes(counts)))
        held = [np.r_[members[0][:m], members[1][:n]] for m, n in dict.fromkeys((best, smaller))]
        return [Division(np.setdiff1d(np.arange(len(positive)), h), np.sort(h)) for h in held]

    def hold_out(self, rows: Batches) -> tuple[Batches, Batches]:
        """The rows to hold out and those to train on, the same each time."""
        if rows.groups is not None:
            train, held = self._by_subject(rows.positive, rows.groups, np.random.default_rng(0))
            every = np.arange(rows.shape[0])
            return rows.where(np.isin(every, held)), rows.where(np.isin(every, train))
        sizes = zip(self.sizes(rows.counts), self.targets.rows_needed(), strict=True)
        first, second = (min(size, max(_ENOUGH_HELD_OUT, 100 * needed)) for size, needed in sizes)
        return rows.split((range(first), range(second)))

    def sizes(self, counts: tuple[int, int]) -> tuple[int, int]:
        """How many rows of each class to hold out."""
        usual, rates = self._usual_sizes(counts), (self.targets.max_fnr, self.targets.max_fpr)
        if self.size != "auto" or None not in rates:
            return usual
        first, second = (
            min(size, max(round(_OTHER_SHARE * rows), _OTHER_ROWS))
            if rate is None
            else self._without_waste(rows, size, rate)
            for rows, size, rate in zip(counts, usual, rates, strict=True)
        )
        return first, second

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

    def _usual_sizes(self, counts: tuple[int, int]) -> tuple[int, int]:
        share = self._share(sum(counts), "rows")
        usual, largest = (share, share) if share else (_USUAL_SHARE, _LARGEST_SHARE)
        first, second = (
            min(max(round(usual * rows), needed), math.ceil(largest * rows - 1e-9), rows - 1)
            for rows, needed in zip(counts, self.targets.rows_needed(), strict=True)
        )
        self.targets.require_rows((first, second), largest)
        return first, second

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

    def _by_subject(self, positive: Mask, subjects: Indices, rng: Any) -> Division:
        """Hold out whole subjects, whatever their classes.

        A subject may be in both classes, so stratifying by one would bias the other's sample. For
        the same reason "auto" judges the classes' sizes only from subjects that always train.
        """
        distinct, subjects = np.unique(subjects, return_inverse=True)
        total = len(distinct)
        place = rng.permutation(total)[subjects]
        if (share := self._share(total, "subjects")) is None:
            pilot = place >= round(_LARGEST_SHARE * total)
            seen = [len(np.unique(place[pilot & own])) for own in (positive, ~positive)]
            short = np.max(np.divide(self.targets.rows_needed(), np.maximum(seen, 0.5)))
            wanted = _SPARE * short * (1 - _LARGEST_SHARE)
            share = float(np.clip(wanted, _SUBJECTS_SHARE, _LARGEST_SHARE))
        out = place < round(share * total)
        held = one_row_each(np.flatnonzero(out), positive, subjects, rng)
        first = int(positive[held].sum())
        self.targets.require_rows((first, len(held) - first), share, "subjects")
        if len(np.unique(positive[~out])) < 2:
            raise TooFewRowsError(
                "The subjects that are left to train on lack one class. Give more subjects, or "
                "hold out a smaller share."
            )
        return Division(np.flatnonzero(~out), held)


def one_row_each(rows: Indices, positive: Mask, subjects: Indices, rng: Any) -> Indices:
    """Of these rows, one at random for each subject in each class.

    A subject's rows are not independent, but one row from each of several subjects is.
    """
    rows = rng.permutation(rows)
    return np.sort(rows[np.unique(2 * subjects[rows] + positive[rows], return_index=True)[1]])

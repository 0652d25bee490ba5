"""What each class's training rows were like, and the one check of new rows against them.

A batch may hold the classes in any proportion, or only one. So a column is named only if it
differs from every class, in the same direction.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from socp_margin._util.numbers import number, whole_percent
from socp_margin._util.text import some_of
from socp_margin._util.types import Array, Mask
from socp_margin.data.ranges import Range, Spread, chance_of_so_many, far_from_all, sample_size
from socp_margin.data.reservoir import Reservoir
from socp_margin.data.schema import UNSEEN, Column
from socp_margin.notes import Note

_RISK = 1e-3  # The chance of a false warning of each kind, which is shared among the columns.
# "Far more" gaps or unseen values are so many times the odds, and so much more of the rows.
_ODDS_RATIO = 3.0
_EXCESS = 0.03
_ROWS_FOR_NEVER = 50  # If so many rows never had a gap or a new value, one row with it counts.
_LISTED_COLUMNS = 10


class Usual(NamedTuple):
    """One column in so many training ``rows`` of one class.

    ``gaps`` counts the rows without a value. ``lone`` counts those whose category no other row had,
    which is Good and Turing's estimate of how often a new row brings an unseen one. Either is None
    if it is not known.
    """

    rows: int
    gaps: int | None = None
    lone: int | None = None
    range: Range | Spread | None = None


# For each column, what is usual in each class, or in all the rows if the classes were not known.
Profile = Sequence[Sequence[Usual]]


class _Tally:
    """The counts of each column's gaps and levels in a stream of coded rows, and a sample."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.rows = 0
        self.gaps = np.zeros(len(columns), dtype=int)
        self.unseen = np.zeros(len(columns), dtype=int)
        self.levels = {j: np.zeros(len(c.levels), int) for j, c in enumerate(columns) if c.levels}
        self.sample = Reservoir(sample_size(len(columns)), len(columns))
        self._columns = columns

    def add(self, coded: Array) -> None:
        coded = np.asarray(coded)
        self.rows += len(coded)
        missing = np.isnan(coded)
        if missing.any():  # Counting by column is far slower than this look.
            self.gaps += missing.sum(axis=0)
        self.sample.add(coded)
        for j, total in self.levels.items():
            codes = coded[:, j]
            seen = codes[codes != UNSEEN].astype(np.intp)
            counts = np.bincount(seen, minlength=len(total))
            total += counts
            self.unseen[j] += len(codes) - len(seen)
            if "" in self._columns[j].levels:
                self.gaps[j] += counts[self._columns[j].levels.index("")]


def profile_of(columns: Sequence[Column], batches: Iterable[tuple[Array, Mask]]) -> Profile:
    """The profile of coded rows. Each batch comes with a mask of one class's rows."""
    tallies = [_Tally(columns), _Tally(columns)]
    for coded, mask in batches:
        for tally, chosen in zip(tallies, (mask, ~mask), strict=True):
            tally.add(coded.compress(chosen, axis=0))
    tallies = [tally for tally in tallies if tally.rows]

    def usual(tally: _Tally, j: int) -> Usual:
        gaps = int(tally.gaps[j])
        if j not in tally.levels:
            return Usual(tally.rows, gaps, range=Range.of(tally.sample.rows[:, j]))
        is_lone = sum(each.levels[j] for each in tallies) == 1
        return Usual(tally.rows, gaps, lone=int(tally.levels[j][is_lone].sum()))

    return [[usual(tally, j) for tally in tallies] for j in range(len(columns))]


class RowCheck:
    """A comparison of new rows with the training rows, for units, gaps and unseen values."""

    def __init__(self, columns: Sequence[Column], profile: Profile) -> None:
        self._columns = columns
        self._profile = profile
        self._new = _Tally(columns)
        self._risk = _RISK / max(len(columns), 1)

    def add(self, coded: Array) -> None:
        """Take in some of the new rows."""
        self._new.add(coded)

    def notes(self) -> list[Note]:
        """A count of the unseen values, if any, and a warning of each way that the rows differ."""
        counts = zip(self._columns, self._new.unseen.tolist(), strict=True)
        notes = []
        if unseen := ", ".join(f"{n:,} in {column.name!r}" for column, n in counts if n):
            notes.append(
                Note(f"Unseen categories were scored as none of the known ones: {unseen}.")
            )
        warnings = self._of_units(), self._of_gaps(), self._of_unseen_values()
        return notes + [Note(warning, is_warning=True) for warning in warnings if warning]

    def _of_units(self) -> str:
        found = []
        samples = self._new.sample.rows.T
        for column, classes, values in zip(self._columns, self._profile, samples, strict=True):
            # The largest class comes first, and its typical value is the one to be shown.
            by_size = sorted(classes, key=lambda usual: -usual.rows)
            ranges = [usual.range for usual in by_size if usual.range is not None]
            if far := far_from_all(ranges, values, self._risk):
                now, before = map(number, far)
                found.append(
                    f"{column.name!r} is typically {now} here, and was {before} in training"
                )
        subject = "A column lies far from its" if len(found) == 1 else "Columns lie far from their"
        return _warning(f"{subject} training range", found, "Check the units")

    def _of_gaps(self) -> str:
        found = []
        for j, (column, classes) in enumerate(zip(self._columns, self._profile, strict=True)):
            count = int(self._new.gaps[j])
            known = [(usual.gaps, usual.rows) for usual in classes]
            if column.kind != "empty" and self._is_far_more(count, known):
                text = f"{column.name!r} is missing in {self._share(count)}"
                if all(usual.gaps is not None for usual in classes):
                    gaps = sum(usual.gaps or 0 for usual in classes)
                    share = gaps / sum(usual.rows for usual in classes)
                    text += f", and was in {whole_percent(share)} in training"
                found.append(text)
        return _warning("There are far more gaps than in training", found, "Check the source")

    def _of_unseen_values(self) -> str:
        found = []
        for j, (column, classes) in enumerate(zip(self._columns, self._profile, strict=True)):
            count = int(self._new.unseen[j])
            if self._is_far_more(count, [(usual.lone, usual.rows) for usual in classes]):
                found.append(f"{count:,} in {column.name!r}, which is {self._share(count)}")
        return _warning(
            "Unseen categories are far more common than training would suggest",
            found,
            "Check for gaps and for other spellings",
        )

    def _share(self, count: int) -> str:
        return f"{whole_percent(count / self._new.rows)} of the rows"

    def _is_far_more(self, count: int, classes: Sequence[tuple[int | None, int]]) -> bool:
        """Whether a count is far above that of every class, each given as a count and its rows."""
        if not count or not classes:
            return False
        rows = self._new.rows
        known = [(before, total) for before, total in classes if before is not None]
        if not known:
            return count == rows >= _ROWS_FOR_NEVER
        befores, totals = zip(*known, strict=True)
        if not any(befores) and sum(totals) >= _ROWS_FOR_NEVER and 2 * count > rows:
            return True
        return all(
            count / rows >= before / total + _EXCESS
            and count * (total - before) >= _ODDS_RATIO * before * (rows - count)
            and chance_of_so_many(count, rows, before, total) < self._risk
            for before, total in known
        )


def _warning(subject: str, found: Sequence[str], remedy: str) -> str:
    if not found:
        return ""
    listed = some_of(found, "; ", most=_LISTED_COLUMNS)
    return (
        f"{subject}: {listed}. {remedy}, as the model's rates do not hold for rows unlike those "
        "that it was trained on."
    )

"""What a model's first step remembers of its training rows, as it is stored."""

import sys
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from socp_margin._util.json import require
from socp_margin.data.profile import Usual
from socp_margin.data.ranges import Range
from socp_margin.data.writing import Writing
from socp_margin.saving.arrays import Count, Finite, Index

_Magnitude = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
_Magnitudes = tuple[_Magnitude, _Magnitude, _Magnitude]
_Rows = Annotated[int, Meta(ge=0, le=2**53)]
StoredRange = tuple[Count, Finite, _Magnitudes, _Magnitudes]
StoredUsual = tuple[_Rows, _Rows, _Rows | None, StoredRange | None]


def read_range(place: str, stored: StoredRange | None) -> Range | None:
    """The ``Range`` with these fields, if there are any."""
    if stored is None:
        return None
    known = Range(*stored)
    require(place, known.typical != 0, "of values other than zero")
    return known


def read_usual(stored: StoredUsual) -> Usual:
    """The ``Usual`` with these fields."""
    rows, gaps, lone, known = stored
    require("profile", max(gaps, lone or 0, 1) <= rows, "made of counts within their rows")
    return Usual(rows, gaps, lone, read_range("profile", known))


class StoredWriting(Struct, omit_defaults=True):
    """A ``Writing``. ``points`` and ``fractions`` are the inputs that were percentages."""

    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None
    points: tuple[Index, ...] = ()
    fractions: tuple[Index, ...] = ()

    @classmethod
    def of(cls, writing: Writing) -> Self:
        read_as = sorted(writing.percentages.items())
        return cls(
            decimal=writing.decimal,  # type: ignore[arg-type]
            delimiter=writing.delimiter,
            points=tuple(k for k, form in read_as if form == "points"),
            fractions=tuple(k for k, form in read_as if form == "fraction"),
        )

    def build(self, inputs: int) -> Writing:
        last = max((*self.points, *self.fractions), default=0)
        require("writing", last < inputs, "about the step's inputs")
        writing = Writing(self.decimal, self.delimiter)
        writing.percentages.update(dict.fromkeys(self.points, "points"))
        writing.percentages.update(dict.fromkeys(self.fractions, "fraction"))
        return writing

"""How a table wrote its numbers, which a model remembers so as to read the next one alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

# The text 28.3% is read as 28.3 points. A workbook's cell that shows 28.3% holds a fraction, 0.283.
Percentage = Literal["points", "fraction"]


@dataclass
class Writing:
    """A table's ``decimal`` mark, if it was stated or a number showed it, and its ``delimiter``.

    ``percentages`` has the columns that held them, by position, and what each was read as.
    """

    decimal: str | None = None
    delimiter: str | None = None
    percentages: dict[int, Percentage] = field(default_factory=dict)

    def of_columns(self, columns: Sequence[int]) -> "Writing":
        """The writing of just these columns, by their positions among them."""
        found = {k: self.percentages[j] for k, j in enumerate(columns) if j in self.percentages}
        return Writing(self.decimal, self.delimiter if self.decimal else None, found)

    def factor(self, column: int, found: Percentage | None) -> float:
        """What brings a percentage that was ``found`` elsewhere to the scale of this column."""
        own = self.percentages.get(column)
        if own is None or found in (None, own):
            return 1.0
        return 100.0 if own == "points" else 0.01

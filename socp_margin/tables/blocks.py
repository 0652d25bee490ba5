"""Rows held column by column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from socp_margin._util.types import Indices
from socp_margin.data.cells import Cell


class Typing(NamedTuple):
    """The columns that may be parsed straight to numbers, and their decimal mark if it is known."""

    columns: Sequence[int] = ()
    decimal: str | None = None


@dataclass(frozen=True)
class Block:
    """Some rows and the line of each. The columns are all tuples of cells, or all Arrow arrays.

    Where text was parsed straight to numbers, ``verbatim`` gives the columns as they were written.
    """

    lines: Indices
    columns: Sequence[Any]
    verbatim: Callable[[], Sequence[Any]] | None = None

    @property
    def is_arrow(self) -> bool:
        return not isinstance(self.columns[0], tuple)

    def after(self, line: int) -> "Block":
        """The rows that follow a line."""
        if not (start := int(self.lines.searchsorted(line, "right"))):
            return self
        columns = self.verbatim() if self.verbatim else self.columns
        return Block(self.lines[start:], [column[start:] for column in columns])

    def cell(self, i: int, j: int) -> Cell:
        """Row i's cell in column j, as the file has it."""
        column = (self.verbatim() if self.verbatim else self.columns)[j]
        if self.is_arrow:
            from socp_margin.data import arrow

            return str(arrow.as_strings(column.slice(i, 1))[0].as_py())
        cell: Cell = column[i]
        return cell

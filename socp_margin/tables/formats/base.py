"""What the reader of any format offers to a table."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from socp_margin._util.types import Indices
from socp_margin.data.cells import Cell, Record
from socp_margin.data.kinds import ColumnKind
from socp_margin.tables.blocks import Block, NumberHint
from socp_margin.tables.body import RowFilter, in_blocks


@dataclass(frozen=True)
class Declarations:
    """What a file itself says of its columns. Positions count from 0.

    ``kinds`` has the categories and the dates. ``gap`` is the cell by which the reader gives a gap,
    if the format has a mark of its own for one. No other word is then taken for a missing value.
    """

    names: list[str]
    kinds: Mapping[int, ColumnKind] = field(default_factory=dict)
    gap: str | None = None
    index: Collection[int] = ()  # The columns of a data frame's saved index.
    label: int | None = None


class SparseBlock(NamedTuple):
    """Some rows: the line and label of each, and their features as a CSR array, NaN for a gap."""

    lines: Indices
    labels: list[str]
    X: Any


class SparseRows(NamedTuple):
    """A file's rows without their zeros. Column k of a block is the table's column k + 1."""

    features: int
    has_gaps: bool
    blocks: Callable[[], Iterator[SparseBlock]]


class Reader(ABC):
    """The reader of one format. A new one needs only ``records`` and ``share_read``.

    If a format has ``declared`` columns, each of its records is a row of that width. In any other,
    the table must find the header, and tell the rows from titles, comments and footnotes.
    """

    unit = "line"  # What messages call a record's place in the file.
    declared: Declarations | None = None
    delimiter: str | None = None
    sparse: SparseRows | None = None
    percent_columns: Collection[int] = ()  # Those that hold 0.283 and show it as 28.3%.

    @property
    @abstractmethod
    def share_read(self) -> float:
        """How far the latest reading has come, from 0 to 1."""

    @abstractmethod
    def records(self) -> Generator[Record, None, None]:
        """Every record, from the start."""

    def blocks(self, row_filter: RowFilter, hint: NumberHint) -> Iterator[Block]:
        """Every row, from the start. A format overrides this if it has a quicker way."""
        with closing(self.records()) as records:
            rows = records if self.declared else row_filter.rows(records)
            yield from in_blocks(rows, row_filter.shape.width)
        yield from row_filter.finish()

    def aligned(self, titles: list[str], header: list[Cell], rows: list[list[Cell]]) -> list[str]:
        """The titles in a header, each at the position of its column in the first rows."""
        return titles

    def width(self, titles: list[str], rows: list[list[Cell]]) -> int:
        """The number of columns: that of the titles, or else the commonest among the first rows."""
        return len(titles) or Counter(map(len, rows)).most_common(1)[0][0]

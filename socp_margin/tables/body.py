"""Tell a table's rows from the other lines below its header, and account for those."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from socp_margin._util.text import count_of, first_few
from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError
from socp_margin.tables import layout, limits
from socp_margin.tables.blocks import Block, CellBlock
from socp_margin.tables.messages import message

# A cell is a Python object, so a block is kept small. It has a few rows however wide they are.
_BLOCK_CELLS = 2**16
_LEAST_BLOCK_ROWS = 16
_LISTED_LINES = 5
# A longer run of lone cells is no title or footnote, but rows that lack their other cells.
_MOST_UNDECIDED = 20
# Each data row allows this many more blank rows, so a long double-spaced file is within the limit.
_BLANKS_PER_ROW = 10
_CELLS_PER_BLANK = 64  # A wide blank row costs as much to read as many narrow ones.
_NUMBER_WITH_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}(\.\d+)?")


class LineCount:
    """A count of lines, with the first few of them."""

    def __init__(self, lines: Iterable[int] = ()) -> None:
        self.count = 0
        self._first: list[str] = []
        for line in lines:
            self.add(line)

    def add(self, line: int) -> None:
        self.count += 1
        if len(self._first) <= _LISTED_LINES:  # The one too many becomes the ellipsis.
            self._first.append(str(line))

    def report(self, note: Callable[[str], None], what: str, verb: str = "Passed over") -> None:
        """Say what became of the lines, if there were any."""
        if self.count:
            listed = first_few(self._first, _LISTED_LINES)
            note(f"{verb} {count_of(self.count, 'line')} {what}: {listed}.")


class BlankFilter:
    """A filter of blank records, which refuses a file that has little else."""

    def __init__(self, place: Callable[[int], str]) -> None:
        self._place = place
        self._excess = 0

    def filled_records(self, records: Iterable[Record]) -> Iterator[Record]:
        for line, record in records:
            if record.count("") < len(record) and any(map(cells.bare, record)):
                self.credit_rows(1)
                yield line, record
                continue
            self._excess += 1 + len(record) // _CELLS_PER_BLANK
            if self._excess > limits.MAX_BLANK_ROWS:
                raise InputError(
                    f"{self._place(line)} is past the limit of {limits.MAX_BLANK_ROWS:,} blank "
                    "rows, where a very wide one counts as many. Remove them."
                )

    def credit_rows(self, rows: int) -> None:
        """Allow for the blank rows that may lie between so many filled ones."""
        self._excess = max(self._excess - _BLANKS_PER_ROW * rows, 0)


@dataclass(frozen=True)
class RowShape:
    """What the first rows show of all the rest."""

    first_line: int
    header: list[Cell]
    width: int
    unused: list[int]  # The columns with no name and no cells.
    delimiter: str | None
    record_length: int  # The cells in a record, with any empty ones that always end it.
    ends_in_gaps: bool  # Whether the last column is sometimes empty.


def usual_length(rows: Sequence[list[Cell]], width: int) -> int:
    """The cells in a record: the table's width, unless every row ends in spare delimiters."""
    # If each row might hold a number such as 1,250 cut in two, its extra cell is not spare.
    if all(any(_NUMBER_WITH_COMMA.fullmatch(f"{a},{b}") for a, b in pairwise(row)) for row in rows):
        return width
    return max(width, min(map(len, rows)))


class RowFilter:
    """One reading of the lines below a header. Its notes are given when it is finished."""

    def __init__(
        self, shape: RowShape, place: Callable[[int], str], note: Callable[[str], None]
    ) -> None:
        self.shape = shape
        self._place = place
        self._note = note
        self._blanks = BlankFilter(place)
        self._passed_over = LineCount()
        self._short = LineCount()
        self._column_names = set(shape.header)
        # Only what follows a lone cell shows whether it is a title, a footnote or a short row.
        self._undecided: list[Record] = []

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """The records less the blanks, titles, comments and repeats of the header."""
        shape = self.shape
        several_columns = shape.width - len(shape.unused) > 1
        for line, record in self._blanks.filled_records(records):
            if line < shape.first_line:
                continue
            if record[0] in self._column_names and self._is_header(line, record):
                for title_line, _ in self._undecided:
                    self._passed_over.add(title_line)
                self._undecided.clear()
                self._passed_over.add(line)
            elif layout.is_comment(record):
                self._passed_over.add(line)
            elif (
                several_columns
                and len(self._undecided) < _MOST_UNDECIDED
                and layout.is_lone_text(record)
            ):
                self._undecided.append((line, record))
            else:
                while self._undecided:  # A row follows them, so they are rows too.
                    yield self._pad_or_trim(*self._undecided.pop(0))
                yield self._pad_or_trim(line, record)

    def accept_parsed_rows(self, first_line: int, rows: int) -> bool:
        """Count rows that a faster parser has read, or return False if they must be filtered."""
        if first_line <= self.shape.first_line or self._undecided:
            return False
        self._blanks.credit_rows(rows)
        return True

    def finish(self) -> Iterator[Block]:
        """The lone cells at the end that are rows after all. Then say what was passed over."""
        footnotes = LineCount()
        rows = []
        for line, record in self._undecided:
            if layout.is_footnote(record):
                footnotes.add(line)
            else:
                rows.append(self._pad_or_trim(line, record))
        if rows:
            yield CellBlock.of(rows)
        self._passed_over.report(self._note, "of comments, titles or repeated headers")
        footnotes.report(self._note, "of notes below the rows")
        self._short.report(
            self._note, "that lacked cells, taking the missing final cells to be empty", "Read"
        )

    def _is_header(self, line: int, record: list[Cell]) -> bool:
        header = self.shape.header
        if record == header:
            return True
        reordered = len(record) == len(header) and set(record) == self._column_names
        if reordered and all(map(cells.is_text, layout.filled(header))):
            raise InputError(
                f"{self._place(line)} repeats the header in another order. Give the rows below it "
                "the same order of columns as those above."
            )
        return False

    def _pad_or_trim(self, line: int, record: list[Cell]) -> Record:
        """A record of the table's width. Programs leave out, or add, empty cells at the end."""
        shape = self.shape
        size, width, unused = len(record), shape.width, shape.unused
        if size == width and not (unused and any(record[j] != "" for j in unused)):
            return line, record
        if layout.filled(record[width:] + [record[j] for j in unused if j < size]):
            last_filled = max(j for j, cell in enumerate(record) if cells.bare(cell))
            raise self._wrong_width(line, last_filled + 1)
        # Between runs of spaces, nothing shows which cell of a short row is the missing one.
        if (shape.delimiter == " " and size < width) or self._may_be_shifted(record):
            raise self._wrong_width(line, size)
        if shape.delimiter and any(j not in unused for j in range(size, width)):
            self._short.add(line)
        return line, record[:width] + [""] * (width - size)

    def _may_be_shifted(self, record: list[Cell]) -> bool:
        """Whether an unquoted delimiter may have shifted the cells one place to the right."""
        shape = self.shape
        if shape.delimiter is None or len(record) <= shape.record_length:
            return False
        pairs = (f"{a},{b}" for a, b in pairwise(record) if a != "" and b != "")
        return shape.ends_in_gaps or (shape.delimiter == "," and any(map(cells.is_numeric, pairs)))

    def _wrong_width(self, line: int, size: int) -> InputError:
        return InputError(
            message(
                "{place} has {size} cells, but the table has {width} columns. Quote any cell that "
                "holds the delimiter, such as a number with a decimal comma. If the file was "
                "misread, give {DELIMITER}, {NO_HEADER} or {SKIP_LINES}.",
                place=self._place(line),
                size=size,
                width=self.shape.width - len(self.shape.unused),
            )
        )


def in_blocks(rows: Iterator[Record], width: int) -> Iterator[Block]:
    """Rows of this width, gathered into blocks."""
    height = max(_BLOCK_CELLS // width, _LEAST_BLOCK_ROWS)
    while some := list(islice(rows, height)):
        yield CellBlock.of(some)

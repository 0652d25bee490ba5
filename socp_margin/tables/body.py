"""Tell a table's rows from the other lines below its header, and account for those."""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError
from socp_margin.tables import layout
from socp_margin.tables.blocks import Block, Typing
from socp_margin.tables.formats import delimited
from socp_margin.tables.formats.delimited import Delimited

_BLOCK = 2**16  # cells
_WIDEST = 2000  # columns: beyond this, pyarrow's cost for each one outweighs its speed
_THREADS = 2
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}(\.\d+)?")


class Tally:
    """A count of lines, with the first few of them."""

    def __init__(self, lines: Iterable[int] = ()) -> None:
        self.count, self._first = 0, list[int]()
        self.add(lines)

    def add(self, lines: Iterable[int]) -> None:
        for line in lines:
            self.count += 1
            self._first += [line] * (self.count <= 5)

    def report(self, note: Callable[[str], None], what: str, verb: str = "Passed over") -> None:
        """Say what became of the lines, if there were any."""
        if count := self.count:
            listed = ", ".join(map(str, self._first)) + ", …" * (count > 5)
            note(f"{verb} {count:,} line{'s' * (count > 1)} {what}: {listed}.")


class Blanks:
    """A filter of blank records, which refuses a file that has little else."""

    def __init__(self, place: Callable[[int], str]) -> None:
        self._place, self._excess = place, 0

    def without(self, records: Iterable[Record]) -> Iterator[Record]:
        for line, record in records:
            if record.count("") < len(record) and any(map(cells.bare, record)):
                self.allow(1)
                yield line, record
                continue
            self._excess += 1 + len(record) // 64
            if self._excess > delimited.MAX_BLANK_ROWS:
                raise InputError(
                    f"{self._place(line)} is past the limit of {delimited.MAX_BLANK_ROWS:,} blank "
                    "rows, where a very wide one counts as many. Remove them."
                )

    def allow(self, rows: int) -> None:
        """Rows may have a few blank ones between them, however long the file."""
        self._excess = max(self._excess - 10 * rows, 0)


@dataclass(frozen=True)
class Shape:
    """What the first rows show of all the rest."""

    first_line: int
    header: list[Cell]
    width: int
    unused: list[int]  # columns with no name and no cells
    delimiter: str | None
    length: int  # the cells in a record, with any empty ones that always end it
    ends_in_gaps: bool


def usual_length(rows: Sequence[list[Cell]], width: int) -> int:
    """The cells in a record: the table's width, unless every row ends in spare delimiters."""
    if all(any(_GROUPED.fullmatch(f"{a},{b}") for a, b in pairwise(row)) for row in rows):
        return width
    return max(width, min(map(len, rows)))


class Body:
    """One reading of a table's rows. Its notes are given when it reaches the end."""

    def __init__(
        self, shape: Shape, place: Callable[[int], str], note: Callable[[str], None]
    ) -> None:
        self._shape, self._place, self._note = shape, place, note
        self._blanks, self._passed, self._short = Blanks(place), Tally(), Tally()
        self._held: list[Record] = []  # lone cells: titles, notes or rows, as what follows shows
        self._titles = set(shape.header)

    def of_rows(self, rows: Iterable[Record]) -> Iterator[Block]:
        """Blocks from records that are all rows."""
        return self._batched(self._fitted(*row) for row in rows if row[0])

    def of_records(self, records: Iterable[Record]) -> Iterator[Block]:
        """Blocks from records of any kind."""
        yield from self._batched(self._rows(records))
        yield from self._finish()

    def of_text(self, reader: Delimited, typing: Typing) -> Iterator[Block]:
        """A block from each chunk: pyarrow's if the chunk is regular, or else the careful one."""
        line = 1
        with closing(self._parsed(reader, typing)) as chunks:
            for chunk, block in chunks:
                if block is not None and line > self._shape.first_line and not self._held:
                    yield replace(block, lines=block.lines + line)
                    line += len(block.lines)
                    self._blanks.allow(len(block.lines))
                    continue

                def records(chunk: str = chunk) -> Iterator[Record]:
                    nonlocal line
                    line = yield from reader.parse(chunk, line, (text for text, _ in chunks))

                rows = self._rows(records())
                # Chunks that end within quotes are read on as one, and may be very many.
                while some := list(_up_to(rows, 2**23)):
                    yield _block(some)
        yield from self._finish()

    def _parsed(
        self, reader: Delimited, typing: Typing
    ) -> Generator[tuple[str, Block | None], None, None]:
        """Each chunk, and its rows if it is regular. Threads parse the next few meanwhile."""
        shape = self._shape
        with closing(reader.chunks()) as chunks, ThreadPoolExecutor(_THREADS) as pool:
            yield from ((chunk, None) for chunk in islice(chunks, 1))
            parser = None
            coming: deque[Future[list[tuple[str, Block | None]]]] = deque()
            for chunk in chunks:
                if shape.length > _WIDEST or not reader.delimiter.isascii():
                    yield chunk, None
                    continue
                if parser is None:
                    from socp_margin.tables.formats.bulk import BulkParser

                    unused = [*shape.unused, *range(shape.width, shape.length)]
                    header = list(map(str, shape.header))
                    parser = BulkParser(reader.delimiter, shape.length, unused, header, typing)
                coming.append(pool.submit(parser.pieces, chunk))
                if len(coming) > _THREADS + 1:
                    yield from coming.popleft().result()
            while coming:
                yield from coming.popleft().result()

    def _rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """The records less the blanks, titles, comments and repeats of the header."""
        shape = self._shape
        several = shape.width - len(shape.unused) > 1
        for line, record in self._blanks.without(records):
            if line < shape.first_line:
                continue
            if record[0] in self._titles and self._is_header(line, record):
                self._passed.add([*(line for line, _ in self._held), line])
                self._held.clear()
            elif layout.is_remark(record):
                self._passed.add([line])
            elif several and len(self._held) < 20 and layout.is_lone_text(record):
                self._held.append((line, record))
            else:
                while self._held:  # they are rows with cells missing
                    yield self._fitted(*self._held.pop(0))
                yield self._fitted(line, record)

    def _is_header(self, line: int, record: list[Cell]) -> bool:
        header = self._shape.header
        if record == header:
            return True
        reordered = len(record) == len(header) and set(record) == self._titles
        if reordered and all(map(cells.is_text, layout.filled(header))):
            raise InputError(
                f"{self._place(line)} repeats the header in another order. Give the rows below it "
                "the same order of columns as those above."
            )
        return False

    def _finish(self) -> Iterator[Block]:
        notes = Tally(line for line, record in self._held if layout.is_note(record))
        if rows := [self._fitted(*row) for row in self._held if not layout.is_note(row[1])]:
            yield _block(rows)
        self._passed.report(self._note, "of comments, titles or repeated headers")
        notes.report(self._note, "of notes below the rows")
        self._short.report(self._note, "that lacked cells, taking the last to be empty", "Read")

    def _fitted(self, line: int, record: list[Cell]) -> Record:
        """A record of the table's width. Programs leave out, or add, empty cells at the end."""
        shape, size = self._shape, len(record)
        width, unused = shape.width, shape.unused
        if size == width and not (unused and any(record[j] != "" for j in unused)):
            return line, record
        extra = layout.filled(record[width:] + [record[j] for j in unused if j < size])
        if extra or (shape.delimiter == " " and size < width) or self._may_be_shifted(record):
            if extra:
                size = max(j + 1 for j, cell in enumerate(record) if cells.bare(cell))
            raise InputError(
                f"{self._place(line)} has {size} cells, but the table has {width - len(unused)} "
                "columns. Quote any cell that holds the delimiter, such as a number with a decimal "
                "comma. If the file was misread, give --delimiter, --no-header or --skip-lines."
            )
        if shape.delimiter and any(j not in unused for j in range(size, width)):
            self._short.add([line])
        return line, record[:width] + [""] * (width - size)

    def _may_be_shifted(self, record: list[Cell]) -> bool:
        """Whether an empty cell too many could be the row's last, pushed out by a split cell."""
        shape = self._shape
        if shape.delimiter is None or len(record) <= shape.length:
            return False
        pairs = (f"{a},{b}" for a, b in pairwise(record) if a != "" and b != "")
        return shape.ends_in_gaps or (shape.delimiter == "," and any(map(cells.is_numeric, pairs)))

    def _batched(self, rows: Iterator[Record]) -> Iterator[Block]:
        while some := list(islice(rows, max(_BLOCK // self._shape.width, 16))):
            yield _block(some)


def _up_to(rows: Iterator[Record], characters: int) -> Iterator[Record]:
    for row in rows:
        yield row
        if (characters := characters - len(row[1]) - len("".join(map(str, row[1])))) < 0:
            return


def _block(rows: list[Record]) -> Block:
    lines, records = zip(*rows, strict=True)
    return Block(np.array(lines), list(zip(*records, strict=True)))

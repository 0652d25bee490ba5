"""A file's columns, and its rows a block at a time."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from socp_margin.data.tables import cells, layout
from socp_margin.data.tables.cells import Cell, Record
from socp_margin.data.tables.delimited import Delimited
from socp_margin.data.tables.readers import Format, open_reader
from socp_margin.data.tables.source import Source
from socp_margin.data.tables.workbook import Workbook
from socp_margin.errors import InputError

MAX_COLUMNS, MAX_BLANK_ROWS = 1_000_000, 2_000_000
_BLOCK = 2**16  # cells


class Block(NamedTuple):
    """Some rows: the line of each, and their cells column by column."""

    lines: list[int]
    columns: list[tuple[Cell, ...]]


class Table:
    """A file's rows and columns.

    ``columns`` are the positions in use, from 0, and ``names`` has one for every position.
    ``expected`` names help to find the header. ``note`` is told of each line that is passed over.

    A reader that is ``named`` gives the names as a record at line 0, and then only rows. Its
    ``unit`` is "line" or "row", and ``categorical`` the positions that it declares to be so.
    """

    def __init__(
        self, source: Source, form: Format, expected: Collection[str], note: Callable[[str], None]
    ) -> None:
        self.name, self.form, self.note = source.name, form, note
        self.reader = reader = open_reader(source, form)
        if isinstance(reader, Workbook) and len(reader.sheets) > 1:
            note(f"Read the sheet {reader.sheet.title!r}. Choose another with --sheet.")
        self._spaced = isinstance(reader, Delimited) and reader.delimiter == " "
        self._named: bool = getattr(reader, "named", False)
        self._unit: str = getattr(
            reader, "unit", "line" if isinstance(reader, Delimited) else "row"
        )
        self.categorical: set[int] = set(getattr(reader, "categorical", ()))
        head = self._head()
        if self._named:
            header, first_row = layout.Layout(0, 1)
        else:
            header, first_row = layout.find(
                head, set(map(cells.key, expected)), form.header, self.name
            )
        if first_row >= len(head):
            raise InputError(f"{self.name} has a header but no rows. Add a row for each case.")
        self.has_header, self._first_line = header is not None, head[first_row][0]
        self._report(
            [line for i, (line, _) in enumerate(head[:first_row]) if i != header], "above the rows"
        )

        rows = [record for _, record in head[first_row:]]
        self._header = [] if header is None else head[header][1]
        titles = [" ".join(cells.bare(cell).split()) for cell in self._header]
        if titles and titles[0].startswith("# ") and "# " + titles[0][2:] not in expected:
            titles[0] = titles[0][2:]  # NumPy writes its header as a comment
        elif self._spaced and titles[:1] == ["#"] and len(titles) > len(rows[0]):
            del titles[0]
        width = len(titles) or Counter(map(len, rows)).most_common(1)[0][0]
        if isinstance(reader, Workbook):  # its rows end at their last value
            width = max(width, *map(len, rows))
        titles += [""] * (width - len(titles))
        self._titles = titles
        self.names = [title or f"column {j + 1}" for j, title in enumerate(titles)]
        self.columns = [
            j
            for j in range(width)
            if titles[j] or any(layout.filled(row[j : j + 1]) for row in rows)
        ]
        self._by_key: dict[str, list[int]] = {}
        for j in self.columns:
            self._by_key.setdefault(cells.key(self.names[j]), []).append(j)

    def named(self, name: str) -> int | None:
        """The column of this name. Case and spacing count only where they tell two apart."""
        found = self._by_key.get(cells.key(name), [])
        found = [j for j in found if self.names[j] == name] or found
        if len(found) > 1:
            raise InputError(
                f"{self.name} has the name {name!r} on columns {found[0] + 1} and {found[1] + 1}. "
                "Rename one, or leave it out with --ignore and its position."
            )
        return found[0] if found else None

    def find(self, column: str, flag: str) -> int:
        """The column that a user gave by name, or by position counted from 1."""
        position = int(column) - 1 if column.strip().isdecimal() and len(column) < 20 else None
        if (found := self.named(column)) is not None:
            if position not in (None, found):
                self.note(f"Took {flag} {column} as the name of column {found + 1}.")
            return found
        if position is not None and position in self.columns:
            return position
        listed = ", ".join(self.names[j] for j in self.columns[:12]) + ", …" * (
            len(self.columns) > 12
        )
        close = difflib.get_close_matches(column, self.names[:5000], 1)
        raise InputError(
            f"{flag} {column}: {self.name} has no such column. "
            + (f"Did you mean {close[0]!r}? " if close else "")
            + (f"Its columns are: {listed}. " if self.has_header else "It has no header. ")
            + f"A position runs from 1 to {self.columns[-1] + 1}. If the file was misread, give "
            "--delimiter, --header or --skip-lines."
        )

    def leave_out(self, columns: Sequence[str]) -> set[int]:
        """The columns that --ignore names, which no name finds afterwards."""
        found = {self.find(column, "--ignore") for column in columns}
        for j in found:
            self._by_key[cells.key(self.names[j])].remove(j)
        return found

    def place(self, line: int, column: int | None = None) -> str:
        """Where a row or cell is, as its user would look for it."""
        place = f"{self.name}, {self._unit} {line}"
        if column is None:
            return place
        title = self._titles[column]
        return f"{place}, column {column + 1}" + (f" ({cells.shown(title)})" if title else "")

    def blocks(self) -> Iterator[Block]:
        """The rows, from the start."""
        width = len(self.names)
        unused = sorted(set(range(width)) - set(self.columns))
        lines, rows, size = [], [], 0
        for line, record in self._rows():
            if len(record) != width or (unused and any(record[j] != "" for j in unused)):
                record = self._fitted(line, record, unused)
            lines.append(line)
            rows.append(record)
            if (size := size + width) >= _BLOCK and len(rows) >= 16:
                yield Block(lines, list(zip(*rows, strict=True)))
                lines, rows, size = [], [], 0
        if rows:
            yield Block(lines, list(zip(*rows, strict=True)))

    def _records(self) -> Iterator[Record]:
        """The records that are not blank."""
        blank, keep = 0, self._named
        with closing(self.reader.records()) as records:
            for line, record in records:
                if keep or any(map(cells.bare, record)):
                    blank = 0
                    yield line, record
                elif (blank := blank + 1) > MAX_BLANK_ROWS:
                    raise InputError(
                        f"{self.place(line)} ends a run of over {MAX_BLANK_ROWS:,} blank rows, "
                        "which is the limit. Remove them."
                    )

    def _head(self) -> list[Record]:
        head, size = [], 0
        for line, record in self._records():
            if len(record) > MAX_COLUMNS:
                raise InputError(
                    f"{self.place(line)} has {len(record):,} cells, over the limit of "
                    f"{MAX_COLUMNS:,} columns. Check that each case has a line of its own."
                )
            head.append((line, record))
            if len(head) >= 200 or ((size := size + len(record)) > _BLOCK and len(head) >= 12):
                break
        if not head:
            raise InputError(f"{self.name} is empty. Give a table with a row for each case.")
        return head

    def _rows(self) -> Iterator[Record]:
        """The records less the titles, comments, repeats of the header, and notes at the end."""
        if self._named:
            yield from (item for item in self._records() if item[0])
            return
        passed: list[int] = []
        count = 0
        notes: list[Record] = []
        for line, record in self._records():
            if line < self._first_line:
                continue
            if record == self._header or layout.is_remark(record):
                count += 1
                passed += [line] * (count <= 5)
                continue
            if len(self.columns) > 1 and len(notes) < 20 and layout.is_note(record):
                notes.append((line, record))
                continue
            if notes:  # they were not at the end, so they are rows with cells missing
                yield from notes
                notes.clear()
            yield line, record
        self._report(passed, "of comments or repeated headers", count)
        self._report([line for line, _ in notes], "of notes below the rows")

    def _fitted(self, line: int, record: list[Cell], unused: list[int]) -> list[Cell]:
        """A record of the table's width. Programs leave out, or add, empty cells at the end."""
        width = len(self.names)
        extra = layout.filled(record[width:] + [record[j] for j in unused if j < len(record)])
        if extra or (self._spaced and len(record) < width):
            size = max(j + 1 for j, cell in enumerate(record) if cells.bare(cell))
            raise InputError(
                f"{self.place(line)} has {size} cells, but the table has {len(self.columns)} "
                "columns. Quote any cell that holds the delimiter, such as a number with a decimal "
                "comma. If the file was misread, give --delimiter, --no-header or --skip-lines."
            )
        return record[:width] + [""] * (width - len(record))

    def _report(self, lines: list[int], what: str, count: int = 0) -> None:
        if count := count or len(lines):
            listed = ", ".join(map(str, lines[:5])) + ", …" * (count > 5)
            self.note(f"Passed over {count:,} line{'s' * (count > 1)} {what}: {listed}.")

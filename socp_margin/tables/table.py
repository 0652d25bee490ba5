"""A file's columns, and its rows a block at a time."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing

from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError
from socp_margin.notes import Note, Notify, Phrase
from socp_margin.tables import layout
from socp_margin.tables.blocks import Block, Typing
from socp_margin.tables.body import Blanks, Body, Shape, Tally, usual_length
from socp_margin.tables.formats import delimited
from socp_margin.tables.formats.delimited import Delimited
from socp_margin.tables.formats.libsvm import Libsvm
from socp_margin.tables.formats.parquet import Parquet
from socp_margin.tables.formats.readers import Format, open_reader
from socp_margin.tables.formats.workbook import Workbook
from socp_margin.tables.source import Source

_HEAD = 2**16  # cells
_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas names it
_AS_TEXT = Typing()


class Table:
    """A file's rows and columns.

    ``columns`` are the positions in use, from 0, and ``names`` has one for every position.
    ``index`` are the positions of a saved index, which only a name or position brings into use.
    ``expected`` names help to find the header. ``note`` is told of each line that is passed over.

    A reader that is ``named`` gives the names as a record at line 0, and then only rows. Its
    ``unit`` is "line" or "row", and ``categorical`` the positions that it declares to be so.
    """

    def __init__(
        self, source: Source, form: Format, expected: Collection[str], notify: Notify
    ) -> None:
        self.name, self.form, self._notify = source.name, form, notify
        self._said: set[str] = set()
        self.reader = reader = open_reader(source, form, expected, self.note)
        if isinstance(reader, Workbook) and len(reader.sheets) > 1:
            self.note(f"Read the sheet {reader.sheet.title!r}. Choose another with --sheet.")
        delimiter = reader.delimiter if isinstance(reader, Delimited) else None
        self._named: bool = getattr(reader, "named", False)
        self._unit: str = getattr(reader, "unit", "row")
        self.categorical: set[int] = set(getattr(reader, "categorical", ()))
        head = self._head()
        if self._named:
            header, first_row = layout.Layout(0, 1)
        else:
            header, first_row = layout.find(
                head, set(map(cells.key, expected)), form.header, self.name
            )
        if first_row >= len(head):
            raise InputError(
                f"{self.name} has a header but no rows. Add a row for each case"
                + ("." if self._named else ", or give --no-header if that line is one.")
            )
        self.has_header = header is not None
        above = Tally(line for i, (line, _) in enumerate(head[:first_row]) if i != header)
        above.report(self.note, "above the rows")

        rows = [record for _, record in head[first_row:]]
        written = [] if header is None else head[header][1]
        self.titles = titles = self._titles(written, rows, expected)
        width = len(titles)
        self.names = [title or f"column {j + 1}" for j, title in enumerate(titles)]
        used = [
            j
            for j in range(width)
            if titles[j] or self._named or any(layout.filled(row[j : j + 1]) for row in rows)
        ]
        self.index = self._saved_index(used, rows)
        self.columns = [j for j in used if j not in self.index]
        self._chosen: set[int] = set()
        self._by_key: dict[str, list[int]] = {}
        for j in used:
            self._by_key.setdefault(cells.key(self.names[j]), []).append(j)
        self._shape = Shape(
            head[first_row][0],
            written,
            width,
            sorted(set(range(width)) - set(used)),
            delimiter,
            usual_length(rows, width),
            any(row[used[-1] : used[-1] + 1] == [""] for row in rows),
        )

    @property
    def share_read(self) -> float:
        """How far the latest reading has come, from 0 to 1."""
        return self.reader.share_read

    @property
    def is_sparse(self) -> bool:
        """Whether the file lists only its non-zeros, as LIBSVM does."""
        return isinstance(self.reader, Libsvm)

    @property
    def default_label(self) -> int | None:
        """The column that the format itself makes the label, if any."""
        return 0 if self.is_sparse else None

    def note(self, message: str | Phrase, *, is_warning: bool = False) -> None:
        """Tell the user something, once however often the rows are read."""
        if str(message) not in self._said:
            self._said.add(str(message))
            self._notify(Note(message, is_warning))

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

    def find(self, column: str, setting: str) -> int:
        """The column that a user gave by name, or by position counted from 1."""
        flag = "--" + setting.removeprefix("--").removesuffix("s")
        position = int(column) - 1 if column.strip().isdecimal() and len(column) < 20 else None
        if (found := self.named(column)) is not None:
            if position not in (None, found):
                self.note(f"Took {flag} {column} as the name of column {found + 1}.")
            self._chosen.add(found)
            return found
        if position is not None and position in (*self.index, *self.columns):
            self._chosen.add(position)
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
        title = self.titles[column]
        return f"{place}, column {column + 1}" + (f" ({cells.shown(title)})" if title else "")

    def report_index(self, read: Collection[int]) -> None:
        """Note each column of a saved index, unless it is ``read`` or the user has named it."""
        for j in self.index:
            if j not in read and j not in self._chosen:
                title = f" ({cells.shown(self.titles[j])})" if self.titles[j] else ""
                self.note(
                    f"Left out column {j + 1}{title}, which is a saved index or row names. To use "
                    "it, save it as an ordinary column with a name of its own."
                )

    def blocks(self, typing: Typing = _AS_TEXT) -> Iterator[Block]:
        """The rows, from the start."""
        reader, body = self.reader, Body(self._shape, self.place, self.note)
        if isinstance(reader, Parquet):
            yield from reader.blocks()
        elif isinstance(reader, Delimited):
            yield from body.of_text(reader, typing)
        else:
            with closing(reader.records()) as records:
                yield from (body.of_rows if self._named else body.of_records)(records)

    def _head(self) -> list[Record]:
        head, size = [], 0
        with closing(self.reader.records()) as records:
            for line, record in records if self._named else Blanks(self.place).without(records):
                if len(record) > delimited.MAX_COLUMNS:
                    raise InputError(
                        f"{self.place(line)} has {len(record):,} cells, over the limit of "
                        f"{delimited.MAX_COLUMNS:,} columns. Check that each case has a line of "
                        "its own."
                    )
                head.append((line, record))
                size += len(record) + sum(len(c) for c in record if isinstance(c, str)) // 64
                if len(head) >= (2 if self._named else 12 if size > _HEAD else 200):
                    break
        if not head:
            raise InputError(f"{self.name} is empty. Give a table with a row for each case.")
        return head

    def _titles(
        self, header: list[Cell], rows: list[list[Cell]], expected: Collection[str]
    ) -> list[str]:
        """What the header calls each column, which may be nothing."""
        reader, titles = self.reader, [" ".join(cells.bare(cell).split()) for cell in header]
        spaced = isinstance(reader, Delimited) and reader.delimiter == " "
        if titles and titles[0].startswith("# ") and titles[0] not in expected:
            titles[0] = titles[0][2:]  # NumPy writes its header as a comment
        elif spaced and titles[:1] == ["#"] and len(titles) > len(rows[0]):
            del titles[0]
        elif isinstance(reader, Delimited) and layout.has_row_names(
            header, rows, reader.quotes_first_column
        ):
            titles.insert(0, "")
        width = len(titles) or Counter(map(len, rows)).most_common(1)[0][0]
        if isinstance(reader, Workbook):  # its rows end at their last value
            width = max(width, *map(len, rows))
        return titles + [""] * (width - len(titles))

    def _saved_index(self, used: list[int], rows: list[list[Cell]]) -> list[int]:
        """The columns that pandas names as an index, and unnamed ones that begin the table."""
        declared = self.reader.index if isinstance(self.reader, Parquet) else []
        index = {j for j in used if self.titles[j] in declared or _INDEX.fullmatch(self.titles[j])}
        for j in used if any(self.titles) else ():
            values = (cells.number(row[j], ".") for row in rows if j < len(row))
            if self.titles[j] or any(value and value % 1 for value in values):
                break
            index.add(j)
        return sorted(index) if len(index) < len(used) else []

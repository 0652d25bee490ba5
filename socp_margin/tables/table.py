"""A file's columns, and its rows a block at a time."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing

from socp_margin._util.text import first_few
from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.data.kinds import ColumnKind
from socp_margin.data.writing import Writing
from socp_margin.errors import InputError
from socp_margin.notes import Message, Note, Notify, Phrase, Setting
from socp_margin.tables import layout, limits
from socp_margin.tables.blocks import Block, NumberHint, TextColumn
from socp_margin.tables.body import BlankFilter, LineCount, RowFilter, RowShape, usual_length
from socp_margin.tables.formats.readers import Format, open_reader
from socp_margin.tables.messages import message
from socp_margin.tables.source import Source

# The header is looked for in the first records. Fewer are read once they hold many cells, and a
# long cell counts as several, so that opening a wide table stays quick.
_HEAD_RECORDS = 200
_WIDE_HEAD_RECORDS = 12
_WIDE_HEAD_CELLS = 2**16
_CHARACTERS_PER_CELL = 64
_NAMES_COMPARED = 5000  # Looking for a misspelt name among more would delay the error.
_LONGEST_POSITION = 19  # Python refuses to convert a very long run of digits.
_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_NO_HINT = NumberHint()


class Table:
    """A file's rows and columns. Positions count from 0.

    ``titles`` has the header's text for every position, and ``names`` fills in any that is empty.
    ``columns`` are the positions in use. ``index`` are those of a saved index, which is used only
    if the user names it. ``kinds`` has those that the file declares to be categories or dates.

    ``writing`` is what reading has shown so far of how the numbers are written. Whoever reads the
    table for a model sets ``training_writing``, which settles what the table itself leaves open.

    The ``expected`` names help to find the header. ``notify`` is told of all that is passed over.
    """

    def __init__(
        self, source: Source, form: Format, expected: Collection[str], notify: Notify
    ) -> None:
        self.name = source.name
        self.form = form
        self._notify = notify
        self._said: set[str] = set()
        self._chosen: set[int] = set()
        self.reader = open_reader(source, form, expected, self.note)
        declared = self.reader.declared
        self.kinds = dict(declared.kinds if declared else {})
        fractions = self.reader.percent_columns
        self.writing = Writing(
            form.decimal, self.reader.delimiter, dict.fromkeys(fractions, "fraction")
        )
        self.training_writing = Writing()

        header, first_records = self._header_and_rows(expected)
        rows = [record for _, record in first_records]
        self.has_header = header is not None
        self.titles = self._titles(header or [], rows, expected)
        self.names = [title or f"column {j + 1}" for j, title in enumerate(self.titles)]

        width = len(self.titles)
        used = [j for j in range(width) if self._is_used(j, rows)]
        self.index = self._saved_index(used, rows)
        self.columns = [j for j in used if j not in self.index]
        self._by_key: dict[str, list[int]] = {}
        for j in used:
            self._by_key.setdefault(cells.key(self.names[j]), []).append(j)
        last = used[-1]
        self._shape = RowShape(
            first_line=first_records[0][0],
            header=header or [],
            width=width,
            unused=sorted(set(range(width)) - set(used)),
            delimiter=self.reader.delimiter,
            record_length=usual_length(rows, width),
            ends_in_gaps=any(last < len(row) and row[last] == "" for row in rows),
        )

    @property
    def share_read(self) -> float:
        """How far the latest reading has come, from 0 to 1."""
        return self.reader.share_read

    @property
    def is_sparse(self) -> bool:
        """Whether the file lists only its non-zeros, as LIBSVM does."""
        return self.reader.sparse is not None

    @property
    def default_label(self) -> int | None:
        """The column that the format itself makes the label, if any."""
        return self.reader.declared.label if self.reader.declared else None

    def blocks(self, hint: NumberHint = _NO_HINT) -> Iterator[Block]:
        """The rows, from the start."""
        return self.reader.blocks(RowFilter(self._shape, self.place, self.note), hint)

    def text(self, block: Block, j: int) -> TextColumn:
        """A block's column j as its distinct cells, marked if the format declares them."""
        column = block.text(j)
        declared = self.reader.declared
        if declared is None or declared.gap is None:
            return column
        mark = cells.DeclaredLevel if self.kinds.get(j) == ColumnKind.CATEGORY else cells.Value
        values = [
            mark(cell) if isinstance(cell, str) and cell != declared.gap else cell
            for cell in column.values
        ]
        return TextColumn(values, column.codes)

    def note(self, text: str | Phrase, *, is_warning: bool = False) -> None:
        """Tell the user something, once however often the rows are read."""
        if str(text) not in self._said:
            self._said.add(str(text))
            self._notify(Note(text, is_warning))

    def named(self, name: str) -> int | None:
        """The column of this name. Case and spacing count only where they tell two apart."""
        alike = self._by_key.get(cells.key(name), [])
        found = [j for j in alike if self.names[j] == name] or alike
        if len(found) > 1:
            raise InputError(
                message(
                    "{table} has the name {name!r} on columns {first} and {second}. Rename one, or "
                    "leave it out with {IGNORE} and its position.",
                    table=self.name,
                    name=name,
                    first=found[0] + 1,
                    second=found[1] + 1,
                )
            )
        return found[0] if found else None

    def find(self, column: str, setting: str) -> int:
        """The column that a user gave to a setting, by name or by position counted from 1."""
        given = Message("{setting} {column}", setting=Setting(setting), column=column)
        is_position = column.strip().isdecimal() and len(column) <= _LONGEST_POSITION
        position = int(column) - 1 if is_position else None
        found = self.named(column)
        if found is None:
            if position is None or position not in (*self.index, *self.columns):
                raise InputError(self._no_such_column(given, column))
            found = position
        elif position not in (None, found):
            self.note(Message("Took {given} as the name of column {j}.", given=given, j=found + 1))
        self._chosen.add(found)
        return found

    def leave_out(self, columns: Sequence[str]) -> set[int]:
        """The columns that the user ignores, which no name finds afterwards."""
        found = {self.find(column, "ignore") for column in columns}
        for j in found:
            self._by_key[cells.key(self.names[j])].remove(j)
        return found

    def place(self, line: int, column: int | None = None) -> str:
        """Where a row or cell is, as its user would look for it."""
        place = f"{self.name}, {self.reader.unit} {line}"
        return place if column is None else f"{place}, {self._described(column)}"

    def report_index(self, read: Collection[int]) -> None:
        """Note each column of a saved index, unless it is ``read`` or the user has named it."""
        for j in self.index:
            if j not in read and j not in self._chosen:
                self.note(
                    f"Left out {self._described(j)}, which is a saved index or row names. To use "
                    "it, save it as an ordinary column with a name of its own."
                )

    def _described(self, j: int) -> str:
        title = self.titles[j]
        return f"column {j + 1} ({cells.shown(title)})" if title else f"column {j + 1}"

    def _no_such_column(self, given: Phrase, column: str) -> Message:
        hints = []
        if close := difflib.get_close_matches(column, self.names[:_NAMES_COMPARED], 1):
            hints.append(f"Did you mean {close[0]!r}?")
        if self.has_header:
            hints.append(f"Its columns are: {first_few([self.names[j] for j in self.columns])}.")
        else:
            hints.append("It has no header.")
        return message(
            "{given}: {table} has no such column. {hints} A position runs from 1 to {last}. If the "
            "file was misread, give {DELIMITER}, {HEADER} or {SKIP_LINES}.",
            given=given,
            table=self.name,
            hints=" ".join(hints),
            last=self.columns[-1] + 1,
        )

    def _header_and_rows(self, expected: Collection[str]) -> tuple[list[Cell] | None, list[Record]]:
        """The header as it is written, if there is one, and the first rows."""
        no_rows = f"{self.name} has a header but no rows. Add a row for each case"
        if (declared := self.reader.declared) is not None:
            with closing(self.reader.records()) as records:
                first = next(records, None)
            if first is None:
                raise InputError(f"{no_rows}.")
            self._require_few_columns(first)
            return list(declared.names), [first]

        head = self._head()
        keys = set(map(cells.key, expected))
        header, first_row = layout.find_header(head, keys, self.form.header, self.name)
        if first_row >= len(head):
            template = "{no_rows}, or give {NO_HEADER} if that line is one."
            raise InputError(message(template, no_rows=no_rows))
        above = LineCount(line for i, (line, _) in enumerate(head[:first_row]) if i != header)
        above.report(self.note, "above the rows")
        return None if header is None else head[header][1], head[first_row:]

    def _head(self) -> list[Record]:
        """The first records that are not blank."""
        head = []
        size = 0
        with closing(self.reader.records()) as records:
            for line, record in BlankFilter(self.place).filled_records(records):
                self._require_few_columns((line, record))
                head.append((line, record))
                characters = sum(len(cell) for cell in record if isinstance(cell, str))
                size += len(record) + characters // _CHARACTERS_PER_CELL
                if len(head) >= (_WIDE_HEAD_RECORDS if size > _WIDE_HEAD_CELLS else _HEAD_RECORDS):
                    break
        if not head:
            raise InputError(f"{self.name} is empty. Give a table with a row for each case.")
        return head

    def _require_few_columns(self, record: Record) -> None:
        line, row = record
        if len(row) > limits.MAX_COLUMNS:
            raise InputError(
                f"{self.place(line)} has {len(row):,} cells, over the limit of "
                f"{limits.MAX_COLUMNS:,} columns. Check that each case has a line of its own."
            )

    def _titles(
        self, header: list[Cell], rows: list[list[Cell]], expected: Collection[str]
    ) -> list[str]:
        """What the header calls each column, which may be nothing."""
        titles = [" ".join(cells.bare(cell).split()) for cell in header]
        if titles and titles[0].startswith("# ") and titles[0] not in expected:
            titles[0] = titles[0].removeprefix("# ")  # NumPy writes its header as a comment.
        else:
            titles = self.reader.aligned(titles, header, rows)
        return titles + [""] * (self.reader.width(titles, rows) - len(titles))

    def _is_used(self, j: int, rows: list[list[Cell]]) -> bool:
        """Whether a column is declared, or has a title, or has a cell in the first rows."""
        if self.reader.declared or self.titles[j]:
            return True
        return any(j < len(row) and cells.bare(row[j]) for row in rows)

    def _saved_index(self, used: list[int], rows: list[list[Cell]]) -> list[int]:
        """The columns that pandas saved as an index, and unnamed ones that begin the table."""
        declared = self.reader.declared.index if self.reader.declared else ()
        index = {j for j in used if j in declared or _PANDAS_INDEX.fullmatch(self.titles[j])}
        if any(self.titles):
            for j in used:
                # A column with fractions is a measurement, even if it has no name.
                values = (cells.number(row[j], ".") for row in rows if j < len(row))
                if self.titles[j] or any(value and value % 1 for value in values):
                    break
                index.add(j)
        return sorted(index) if len(index) < len(used) else []

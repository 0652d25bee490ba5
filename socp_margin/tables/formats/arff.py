"""Records from an ARFF file, as Weka and OpenML write them."""

import math
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from socp_margin._util.text import first_few
from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.data.kinds import ColumnKind
from socp_margin.errors import InputError
from socp_margin.tables import limits
from socp_margin.tables.formats.base import Declarations, Reader
from socp_margin.tables.source import Source

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# Inside a word, a quote is a letter. A lone quote is left unclosed.
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[,{{}}'"]|[^\s,{{}}%]+""")
_TOKEN_WITH_PERCENT = re.compile(rf"""{_QUOTED}|%.*|[,{{}}'"]|[^\s,{{}}]+""")
_SPECIAL = re.compile(r"""['"%{}]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", **{mark: mark for mark in "\\'\"% "}}
_NUMBER = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?", re.ASCII)
_MARKS = frozenset(",{}")
_GAP = "?"
# Python refuses to convert a very long run of digits to an integer.
_LONGEST_INTEGER = 399
_LONGEST_INDEX = 19
_Parsed = TypeVar("_Parsed")


class _Fault(Exception):
    """What is wrong with a line, and the remedy."""


class _Attribute(NamedTuple):
    """A declared column. Only a nominal one has ``levels``."""

    name: str
    omitted: Cell  # Its value where a sparse row leaves it out.
    numeric: bool = False
    is_date: bool = False
    levels: frozenset[str] | None = None
    has_weight: bool = False

    def cell(self, token: str) -> Cell:
        text = _unquoted(token)
        if self.levels is not None and text in self.levels:
            if text != _GAP:
                return text
            # Only in quotes is ? the level. The gap then needs another cell, to be told from it.
            return "" if token == _GAP else cells.DeclaredLevel(text)
        if text in (_GAP, "") or (self.numeric and text.lower() == "nan"):
            return _GAP
        if self.levels is not None:
            raise _Fault(
                f"{cells.shown(text)} is not a declared value of {self.name!r}. Correct it, or add "
                "it to the @attribute line."
            )
        if not self.numeric:
            return text
        value = float(text) if _NUMBER.fullmatch(text) else math.nan
        if not math.isfinite(value):
            raise _Fault(
                f"{self.name!r} is declared numeric, but holds {cells.shown(text)}. Write a finite "
                "number, or ? for a gap."
            )
        # A whole number stays an integer, so that a long id is copied with all of its digits.
        is_whole = len(text) <= _LONGEST_INTEGER and text.lstrip("+-").isdigit()
        return int(text) if is_whole else value


def is_arff(head: str) -> bool:
    """Whether text starts with the declarations of ARFF."""
    if not re.search(r"(?im)^[ \t]*@attribute\s", head):
        return False
    lines = (line.strip() for line in head.split("\n"))
    first = next((line for line in lines if line and not line.startswith("%")), "")
    return first.startswith("@") or bool(re.search(r"(?im)^[ \t]*@relation\s", head))


class Arff(Reader):
    """An ARFF file, whose rows may be dense or sparse. Its nominal columns are categorical."""

    def __init__(
        self, source: Source, encoding: str | None, skip: int, note: Callable[[str], None]
    ) -> None:
        self._source = source
        self._encoding = encoding
        self._attributes: list[_Attribute] = []
        self._data_line = self._read_header(skip)
        if weighted := [attribute.name for attribute in self._attributes if attribute.has_weight]:
            note(f"Left out the attribute weights of {first_few(weighted)}. The columns are read.")
        self._omitted = [attribute.omitted for attribute in self._attributes]
        self.declared = Declarations(
            names=[attribute.name for attribute in self._attributes],
            kinds={
                j: ColumnKind.DATE if attribute.is_date else ColumnKind.CATEGORY
                for j, attribute in enumerate(self._attributes)
                if attribute.is_date or attribute.levels is not None
            },
            gap=_GAP,
        )

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def records(self) -> Generator[Record, None, None]:
        with closing(self._source.lines(self._encoding, self._data_line, "%")) as lines:
            for number, line in lines:
                try:
                    yield number, self._row(line)
                except _Fault as fault:
                    raise self._error(number, fault) from None

    def _read_header(self, skip: int) -> int:
        """Collect the attributes, and return the line of @data."""
        with closing(self._source.lines(self._encoding, skip, "%")) as lines:
            for number, line in lines:
                try:
                    if self._declare(line):
                        return number
                except _Fault as fault:
                    raise self._error(number, fault) from None
        raise InputError(f"{self._source.name} is ARFF, but ends before @data. Copy it again.")

    def _declare(self, line: str) -> bool:
        """Take in a line of the header, and say whether it is the last."""
        keyword = re.split(r"[\s%]", line, maxsplit=1)[0].lower()
        if keyword == "@attribute":
            if len(self._attributes) == limits.MAX_COLUMNS:
                raise _Fault(f"the limit is {limits.MAX_COLUMNS:,} columns. Remove some.")
            self._attributes.append(_parse(line, _attribute))
        elif keyword == "@data" and self._attributes:
            if _tokens(line[len(keyword) :]):
                raise _Fault("there is text after @data. Start the rows on the next line.")
            return True
        elif keyword != "@relation":
            raise _Fault(
                f"{cells.shown(line)} is out of place. An ARFF file has @relation, each "
                "@attribute, then @data. Start a comment with %."
            )
        return False

    def _row(self, line: str) -> list[Cell]:
        if "," in line and not _SPECIAL.search(line):
            values = [value.strip() for value in line.split(",")]
            if len(values) == len(self._attributes) and values[-1]:
                return list(map(_Attribute.cell, self._attributes, values))
        return _parse(line, self._cells)

    def _cells(self, tokens: list[str]) -> list[Cell]:
        if _ends_in_weight(tokens):
            raise _Fault("the row has an instance weight, which is not supported. Remove it.")
        if tokens[0] == "{":
            return self._sparse(tokens)
        width = len(self._attributes)
        # Most rows are just their values with a comma between each two.
        values = tokens[::2]
        if (
            tokens[1::2] == [","] * (width - 1)
            and len(values) == width
            and _MARKS.isdisjoint(values)
        ):
            return list(map(_Attribute.cell, self._attributes, values))
        entries = list(_listed(tokens))
        # To Weka, spaces part values as commas do. A row that commas alone make whole may hold
        # an empty cell, or a value with a space and no quotes.
        values = [token for entry in entries for token in entry]
        if len(entries) > 1 and (len(values) != width or (len(entries) == width and entries[-1])):
            values = _joined(entries)
        if values[width:] == [""]:  # The line ends in a comma.
            del values[width]
        if len(values) != width:
            raise _Fault(
                f"the row has {len(values)} values, but {width} attributes are declared. Part "
                "values with commas, quote any that hold one, and write ? for a gap."
            )
        return list(map(_Attribute.cell, self._attributes, values))

    def _sparse(self, tokens: list[str]) -> list[Cell]:
        row = self._omitted.copy()
        seen = set()
        for entry in filter(None, _listed(_inside_braces(tokens))):
            index = entry[0]
            if len(entry) != 2 or not (index.isdecimal() and len(index) <= _LONGEST_INDEX):
                raise _Fault(
                    f"{cells.shown(' '.join(entry))} is not an index and a value. Write a sparse "
                    "row as {0 1.5, 3 'a b'}."
                )
            j = int(index)
            if j >= len(row) or j in seen:
                raise _Fault(
                    f"index {j} is {'repeated' if j in seen else 'too high'}. Use each of 0 to "
                    f"{len(row) - 1} at most once."
                )
            seen.add(j)
            row[j] = self._attributes[j].cell(entry[1])
        return row

    def _error(self, line: int, fault: _Fault) -> InputError:
        return InputError(f"{self._source.name}, line {line}: {fault}")


def _attribute(tokens: list[str]) -> _Attribute:
    """The column that a line declares."""
    tokens = tokens[1:]
    has_weight = _ends_in_weight(tokens[1:])
    return _typed(tokens[:-3] if has_weight else tokens)._replace(has_weight=has_weight)


def _ends_in_weight(tokens: list[str]) -> bool:
    return len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"


def _typed(tokens: list[str]) -> _Attribute:
    if len(tokens) < 2:
        raise _Fault("an @attribute needs a name and a type. Add what is missing.")
    name = _unquoted(tokens[0])
    kind = tokens[1].lower().partition("[")[0]  # A range in brackets may follow the type.
    if kind == "{":
        entries = list(filter(None, _listed(_inside_braces(tokens[1:]))))
        # As in a row, words between two commas may be several values or one.
        words = [_unquoted(token) for entry in entries for token in entry]
        levels = frozenset([*words, *(" ".join(entry) for entry in entries if len(entry) > 1)])
        return _Attribute(name, cells.DeclaredLevel(words[0]) if words else _GAP, levels=levels)
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, 0, numeric=True)
    if kind in ("string", "date"):
        return _Attribute(name, _GAP, is_date=kind == "date")
    if kind == "relational":
        raise _Fault(
            f"{name!r} is a relational attribute, which is not supported. Flatten it, so that each "
            "case is one row."
        )
    raise _Fault(
        f"{name!r} has the unknown type {cells.shown(tokens[1])}. Use numeric, string, date or "
        "{a, b}, and quote a name that has spaces."
    )


def _parse(line: str, parse: Callable[[list[str]], _Parsed]) -> _Parsed:
    """A line as Weka reads it, where % starts a comment even inside a word.

    A line that makes no sense so may have a value such as 5%, which other programs leave unquoted.
    """
    try:
        return parse(_tokens(line))
    except _Fault as fault:
        with suppress(_Fault):
            return parse(_tokens(line, _TOKEN_WITH_PERCENT))
        raise fault from None


def _tokens(line: str, pattern: re.Pattern[str] = _TOKEN) -> list[str]:
    """Words, quoted values, commas and braces, up to any comment."""
    tokens = []
    for token in pattern.findall(line):
        if token in ("'", '"'):
            raise _Fault(f"a quote ({token}) is not closed. Close it or remove it.")
        if token[0] != "%":
            tokens.append(token)
    return tokens


def _inside_braces(tokens: list[str]) -> list[str]:
    while tokens[-1] == ",":
        tokens = tokens[:-1]
    if tokens[-1] != "}":
        raise _Fault("what starts with { must end the line with }. Close it there.")
    return tokens[1:-1]


def _listed(tokens: list[str]) -> Iterator[list[str]]:
    """The tokens between one comma and the next."""
    entry: list[str] = []
    for token in [*tokens, ","]:
        if token in ("{", "}"):
            raise _Fault(f"there is a stray {token}. Remove it, or quote the value that holds it.")
        if token == ",":
            yield entry
            entry = []
        else:
            entry.append(token)


def _joined(entries: list[list[str]]) -> list[str]:
    """The words of each entry as one value."""
    if any(len(entry) > 1 and any(token[0] in "'\"" for token in entry) for entry in entries):
        raise _Fault("a value goes on beyond its quotes. Add a comma, or write \\' for a quote.")
    return [" ".join(entry) for entry in entries]


def _unquoted(token: str) -> str:
    return _ESCAPE.sub(_unescaped, token[1:-1]) if token.startswith(("'", '"')) else token


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _ESCAPES.get(code, match[0])
    point = int(code[1:], 16) if code[0] == "u" else int(code, 8)
    is_surrogate = 0xD800 <= point < 0xE000  # Half of a UTF-16 pair is no character.
    return match[0] if is_surrogate else chr(point)

"""Read the Conic Benchmark Format, versions 1 to 4."""

import codecs
import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn, cast, get_args

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic.formats.listing import SUPPORTED, Domain, Listing, Run
from socp_margin.errors import InputError

# This finds a line that is neither blank nor a comment.
_LINE = re.compile(rb"^[ \t]*+([^\s#][^\n#]*)", re.MULTILINE)
_KEYWORD = re.compile(rb"\n[ \t]*+[A-Z]")
# The format allows lines of 512 bytes, so no more than this is decoded of a damaged one.
_LONGEST_LINE = 600
# A message quotes only so many characters of the file.
_QUOTED = 40
# A damaged file may declare any size. It may have one variable or row for each of its bytes, and so
# many more, because those that are all zero are not listed.
_UNLISTED_ENTRIES = 1_000_000

_SMALLEST_CONES = {"Q": 1, "QR": 2}
_DOMAINS = get_args(Domain)
_REFUSED = {
    **dict.fromkeys(["PSDVAR", "OBJFCOORD", "FCOORD"], "semidefinite (PSD) variables"),
    **dict.fromkeys(["PSDCON", "HCOORD", "DCOORD"], "semidefinite (PSD) constraints"),
    **dict.fromkeys(["POWCONES", "POW*CONES"], "power cones"),
}
_OTHER_CONES = {
    "EXP": "an exponential cone",
    "POW": "a power cone",
    "SVECPSD": "a semidefinite (PSD) cone",
    "GMEAN": "a geometric mean cone",
    "ONENORM": "a 1-norm cone",
    "INFNORM": "an infinity-norm cone",
}
# Each section of coordinates is indexed by the entries of these sections.
_INDICES = {"OBJACOORD": ["VAR"], "OBJBCOORD": [], "ACOORD": ["CON", "VAR"], "BCOORD": ["CON"]}


def read(content: bytes, name: str) -> Listing:
    """The program in a file's content. ``name`` is for messages."""
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = _Text(content.removeprefix(codecs.BOM_UTF8), name)
    found = _sections(text)
    for keyword in ("OBJSENSE", "VAR"):
        if keyword not in found:
            text.damaged(f"the file ends without {keyword}")
    variables = found["VAR"]
    rows = found.get("CON", [])
    shape = (_size(rows), _size(variables))
    return Listing(
        c=_vector(found.get("OBJACOORD"), _size(variables)),
        offset=found.get("OBJBCOORD", 0.0),
        maximise=found["OBJSENSE"] == "MAX",
        A=sparse.csr_array(found["ACOORD"], shape)
        if "ACOORD" in found
        else sparse.csr_array(shape),
        b=_vector(found.get("BCOORD"), _size(rows)),
        variables=variables,
        rows=rows,
        integers=found.get("INT", ()),
    )


class _Text:
    """A place in the file, from which lines are taken."""

    def __init__(self, content: bytes, name: str) -> None:
        self.content = content
        self.name = name
        # These are the offsets of the line that was last taken.
        self.start = 0
        self.end = 0

    def lines(self) -> Iterator[str]:
        """Take lines for as long as they are asked for."""
        while match := _LINE.search(self.content, self.end):
            self.start, self.end = match.span()
            yield match[1][:_LONGEST_LINE].decode(errors="replace").strip()

    def line(self, expected: str) -> str:
        """The next line, which must be there."""
        line = next(self.lines(), None)
        if not line:
            self.damaged(f"the file ends before {expected}")
        return line

    def counts(self, many: int, expected: str) -> list[int]:
        """A line of so many whole numbers."""
        line = self.line(expected)
        words = line.split()
        if len(words) != many or not all(map(_is_count, words)):
            self.unexpected(line, expected)
        return [int(word) for word in words]

    def refuse(self, problem: str) -> NoReturn:
        """Raise the error for the line last taken."""
        number = self.content.count(b"\n", 0, self.start) + 1
        raise InputError(f"{self.name}, line {number}: {problem}.")

    def damaged(self, problem: str) -> NoReturn:
        """Raise the error for a line that breaks the format."""
        self.refuse(f"{problem}. Correct the file, or fetch it again")

    def unexpected(self, found: str, expected: str) -> NoReturn:
        """Raise the error for a line that holds the wrong thing."""
        self.damaged(f"expected {expected}, but found {found[:_QUOTED]!r}")


def _sections(text: _Text) -> dict[str, Any]:
    """The content of each section, by its keyword."""
    if text.line("VER") != "VER":
        text.refuse("a CBF file starts with VER. Check that this is the right file")
    (version,) = text.counts(1, "a version")
    if not 1 <= version <= 4:
        text.refuse(f"version {version} of CBF is unknown. Write the file as version 1 to 4")
    found: dict[str, Any] = {"VER": version}
    for keyword in text.lines():
        if keyword in found:
            text.damaged(f"{keyword} appears twice")
        elif keyword == "OBJSENSE":
            found[keyword] = text.line("MIN or MAX").upper()
            if found[keyword] not in ("MIN", "MAX"):
                text.unexpected(found[keyword], "MIN or MAX")
        elif keyword in ("VAR", "CON"):
            found[keyword] = _runs(text, keyword)
        elif keyword == "INT":
            found[keyword] = _integers(text, found)
        elif keyword == "OBJBCOORD":
            found[keyword] = _entry(text, text.line("the objective's constant"), [])
        elif keyword in _INDICES:
            found[keyword] = _coordinates(text, keyword, found)
        elif keyword in _REFUSED:
            start = text.start
            if text.line("a count").split()[0] != "0":
                text.start = start  # The message names the keyword's line.
                text.refuse(f"the program has {_REFUSED[keyword]} ({keyword}). {SUPPORTED}")
        elif keyword == "CHANGE":
            break  # Variants of the program follow, and the format lets a reader stop here.
        else:
            text.unexpected(keyword, "a keyword such as ACOORD")
    return found


def _runs(text: _Text, keyword: str) -> list[Run]:
    total, count = text.counts(2, f"the size of {keyword} and its number of cones")
    header = text.start
    if max(total, count) > len(text.content) + _UNLISTED_ENTRIES:
        text.damaged(
            f"{keyword} declares a size of {max(total, count):,}, far more than a file of "
            f"{len(text.content):,} bytes can describe"
        )
    if keyword == "VAR" and not total:
        text.refuse(f"the program has no scalar variables. {SUPPORTED}")
    runs = [_run(text, text.line(f"all {count:,} cones are listed")) for _ in range(count)]
    if _size(runs) != total:
        text.start = header
        text.damaged(f"{keyword} declares {total:,} entries, but its cones hold {_size(runs):,}")
    return runs


def _run(text: _Text, line: str) -> Run:
    domain, *sizes = line.split()
    if domain not in _DOMAINS:
        for word, cone in _OTHER_CONES.items():
            if word in domain:
                text.refuse(f"the program has {cone} ({domain[:_QUOTED]}). {SUPPORTED}")
    if domain not in _DOMAINS or len(sizes) != 1 or not _is_count(sizes[0]):
        text.unexpected(line, "a cone and its size, such as 'Q 3'")
    if int(sizes[0]) < _SMALLEST_CONES.get(domain, 0):
        text.damaged(f"a {domain} cone cannot have size {sizes[0]}")
    return cast("Domain", domain), int(sizes[0])


def _integers(text: _Text, found: dict[str, Any]) -> list[int]:
    """The positions of the variables that take whole values."""
    (count,) = text.counts(1, "the number of integer variables")
    if count and "VAR" not in found:
        text.damaged("INT must come after VAR")
    size = _size(found.get("VAR", []))
    positions = []
    for _ in range(count):
        (index,) = text.counts(1, f"an index for each of the {count:,} integer variables")
        _require_within(text, index, size)
        positions.append(index)
    return positions


def _coordinates(text: _Text, keyword: str, found: dict[str, Any]) -> tuple[Array, Any]:
    """A section's values and their indices. It is parsed in bulk, and by line to name a fault."""
    (count,) = text.counts(1, f"the number of entries in {keyword}")
    if count and (absent := [each for each in _INDICES[keyword] if each not in found]):
        text.damaged(f"{keyword} must come after {absent[0]}")
    shape = [_size(found.get(each, [])) for each in _INDICES[keyword]]
    following = _KEYWORD.search(text.content, text.end)
    body = text.content[text.end : following.start() if following else None]
    table = _parse_in_bulk(body, shape)
    if table is None or len(table) != count:
        _find_fault(text, keyword, count, shape)
    text.end += len(body)
    return table["value"], tuple(table["indices"].T)


def _parse_in_bulk(body: bytes, shape: list[int]) -> Any:
    """A record for each entry, or None if one is malformed, out of range or repeated."""
    record = np.dtype([("indices", np.int64, (len(shape),)), ("value", float)])
    if not _LINE.search(body):
        return np.empty(0, record)
    try:
        # Older versions of NumPy read an index of 2.5 as 2, with only a warning.
        with warnings.catch_warnings(action="error", category=DeprecationWarning):
            table = np.loadtxt(io.BytesIO(body), record, ndmin=1)
        positions = np.ravel_multi_index(tuple(table["indices"].T), shape)
    except ValueError:
        return None
    distinct = np.diff(np.sort(positions)).all()
    return table if distinct and np.isfinite(table["value"]).all() else None


def _find_fault(text: _Text, keyword: str, count: int, shape: list[int]) -> NoReturn:
    """Read a faulty section line by line, and raise the error for its first fault."""
    seen = set()
    for line in islice(text.lines(), min(count, len(text.content))):
        if line.isalpha() and line.isupper():
            break
        _entry(text, line, shape)
        place = tuple(int(index) for index in line.split()[:-1])
        if place in seen:
            text.damaged(f"{keyword} gives the entry at {' '.join(map(str, place))} twice")
        seen.add(place)
    if len(seen) < count:
        text.damaged(f"{keyword} declares {count:,} entries, but ends after {len(seen):,}")
    next(text.lines(), None)  # The message names the first line too many.
    text.damaged(f"{keyword} holds something besides the {count:,} entries that it declares")


def _entry(text: _Text, line: str, shape: list[int]) -> float:
    """The value on a line, after indices that must lie within this shape."""
    *indices, word = line.split()
    value = _number(word)
    if len(indices) != len(shape) or not all(map(_is_count, indices)) or not np.isfinite(value):
        expected = ["", "an index and ", "two indices and "][len(shape)]
        text.unexpected(line, f"{expected}a finite number")
    for index, size in zip(map(int, indices), shape, strict=True):
        _require_within(text, index, size)
    return value


def _require_within(text: _Text, index: int, size: int) -> None:
    if index >= size:
        text.damaged(f"index {index} is beyond the {size:,} declared, which count from 0")


def _number(word: str) -> float:
    """The word's value, or NaN. Python reads underscores and other scripts' digits, but CBF not."""
    if not word.isascii() or "_" in word:
        return np.nan
    try:
        return float(word)
    except ValueError:
        return np.nan


def _is_count(word: str) -> bool:
    return word.isascii() and word.removeprefix("+").isdecimal()


def _size(runs: list[Run]) -> int:
    return sum(size for _, size in runs)


def _vector(entries: tuple[Array, Any] | None, size: int) -> Array:
    vector = np.zeros(size)
    if entries is not None:
        values, indices = entries
        vector[indices] = values
    return vector

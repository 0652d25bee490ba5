"""Read the Conic Benchmark Format, versions 1 to 4."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn, cast, get_args

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic.formats.listing import ONLY, Domain, Listing, Run
from socp_margin.errors import InputError

_LINE = re.compile(rb"^[ \t]*+([^\s#][^\n#]*)", re.MULTILINE)  # neither blank nor a comment
_KEYWORD = re.compile(rb"\n[ \t]*+[A-Z]")
_UNMENTIONED = 1_000_000  # variables or rows that a file may declare beyond one for each byte
_DOMAINS = get_args(Domain)
_REFUSED = {
    "INT": "integer variables",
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
_INDICES = {"OBJACOORD": ["VAR"], "OBJBCOORD": [], "ACOORD": ["CON", "VAR"], "BCOORD": ["CON"]}


def read(content: bytes, name: str) -> Listing:
    """The program in a file's content. ``name`` is for messages."""
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = _Text(content.removeprefix(b"\xef\xbb\xbf"), name)
    found = _sections(text)
    for keyword in ("OBJSENSE", "VAR"):
        if keyword not in found:
            text.damaged(f"the file ends without {keyword}")
    n, m = _size(found["VAR"]), _size(found.get("CON", []))
    A = sparse.csr_array(found.get("ACOORD", (m, n)), shape=(m, n))
    c, b = _vector(found.get("OBJACOORD"), n), _vector(found.get("BCOORD"), m)
    offset, maximise = found.get("OBJBCOORD", 0.0), found["OBJSENSE"] == "MAX"
    return Listing(c, offset, maximise, A, b, found["VAR"], found.get("CON", []))


class _Text:
    """A place in the file, from which lines are taken."""

    def __init__(self, content: bytes, name: str) -> None:
        self.content, self.name = content, name
        self.start = self.end = 0  # of the line last taken

    def lines(self) -> Iterator[str]:
        """Take lines for as long as they are asked for."""
        while match := _LINE.search(self.content, self.end):
            self.start, self.end = match.span()
            yield match[1][:600].decode(errors="replace").strip()

    def line(self, expected: str) -> str:
        """The next line, which must be there."""
        return next(self.lines(), None) or self.damaged(f"the file ends before {expected}")

    def counts(self, many: int, expected: str) -> list[int]:
        """A line of so many whole numbers."""
        words = (line := self.line(expected)).split()
        if len(words) != many or not all(map(_is_count, words)):
            self.damaged(f"expected {expected}, but found {line[:40]!r}")
        return [int(word) for word in words]

    def refuse(self, problem: str) -> NoReturn:
        """Raise the error for the line last taken."""
        number = self.content.count(b"\n", 0, self.start) + 1
        raise InputError(f"{self.name}, line {number}: {problem}.")

    def damaged(self, problem: str) -> NoReturn:
        """The same, for a line that breaks the format."""
        self.refuse(f"{problem}. Correct the file, or fetch it again")


def _sections(text: _Text) -> dict[str, Any]:
    if text.line("VER") != "VER":
        text.refuse("a CBF file starts with VER. Check that this is the right file")
    if not 1 <= (version := text.counts(1, "a version")[0]) <= 4:
        text.refuse(f"version {version} of CBF is unknown. Write the file as version 1 to 4")
    found: dict[str, Any] = {"VER": version}
    for keyword in text.lines():
        if keyword in found:
            text.damaged(f"{keyword} appears twice")
        elif keyword == "OBJSENSE":
            found[keyword] = text.line("MIN or MAX").upper()
            if found[keyword] not in ("MIN", "MAX"):
                text.damaged(f"expected MIN or MAX, but found {found[keyword][:40]!r}")
        elif keyword in ("VAR", "CON"):
            found[keyword] = _runs(text, keyword)
        elif keyword == "OBJBCOORD":
            found[keyword] = _entry(text, text.line("the objective's constant"), [])
        elif keyword in _INDICES:
            found[keyword] = _coordinates(text, keyword, found)
        elif keyword in _REFUSED:
            start = text.start
            if text.line("a count").split()[0] != "0":
                text.start = start
                text.refuse(f"the program has {_REFUSED[keyword]} ({keyword}). {ONLY}")
        elif keyword == "CHANGE":
            text.refuse("CHANGE starts a second program. Give each program a file of its own")
        else:
            text.damaged(f"expected a keyword such as ACOORD, but found {keyword[:40]!r}")
    return found


def _runs(text: _Text, keyword: str) -> list[Run]:
    total, count = text.counts(2, f"the size of {keyword} and its number of cones")
    header, runs = text.start, []
    if max(total, count) > len(text.content) + _UNMENTIONED:
        text.damaged(
            f"{keyword} declares a size of {max(total, count):,}, far more than a file of "
            f"{len(text.content):,} bytes can describe"
        )
    if keyword == "VAR" and not total:
        text.refuse(f"the program has no scalar variables. {ONLY}")
    for _ in range(count):
        domain, *size = (line := text.line(f"all {count:,} cones are listed")).split()
        for word, cone in _OTHER_CONES.items() if domain not in _DOMAINS else ():
            if word in domain:
                text.refuse(f"the program has {cone} ({domain[:40]}). {ONLY}")
        if domain not in _DOMAINS or len(size) != 1 or not _is_count(size[0]):
            text.damaged(f"expected a cone and its size, such as 'Q 3', but found {line[:40]!r}")
        if int(size[0]) < {"Q": 1, "QR": 2}.get(domain, 0):
            text.damaged(f"a {domain} cone cannot have size {size[0]}")
        runs.append((cast("Domain", domain), int(size[0])))
    if _size(runs) != total:
        text.start = header
        text.damaged(f"{keyword} declares {total:,} entries, but its cones hold {_size(runs):,}")
    return runs


def _coordinates(text: _Text, keyword: str, found: dict[str, Any]) -> tuple[Array, Any]:
    """A section's values and their indices. It is parsed in bulk, and by line to name a fault."""
    (count,) = text.counts(1, f"the number of entries in {keyword}")
    if count and (absent := [each for each in _INDICES[keyword] if each not in found]):
        text.damaged(f"{keyword} must come after {absent[0]}")
    shape = [_size(found.get(each, [])) for each in _INDICES[keyword]]
    following = _KEYWORD.search(text.content, text.end)
    body = text.content[text.end : following.start() if following else None]
    columns = np.dtype([("at", np.int64, (len(shape),)), ("value", float)])
    try:
        given = _LINE.search(body)
        table = np.loadtxt(io.BytesIO(body), columns, ndmin=1) if given else np.empty(0, columns)
        places = np.sort(np.ravel_multi_index(tuple(table["at"].T), shape)) if given else table
        sound = np.isfinite(table["value"]).all() and (len(places) < 2 or np.diff(places).all())
    except ValueError:
        sound = False
    if not sound or len(table) != count:
        _find_fault(text, keyword, count, shape)
    text.end += len(body)
    return table["value"], tuple(table["at"].T)


def _find_fault(text: _Text, keyword: str, count: int, shape: list[int]) -> NoReturn:
    seen = set()
    for line in islice(text.lines(), min(count, len(text.content))):
        if line.isalpha() and line.isupper():
            break
        _entry(text, line, shape)
        if (place := tuple(map(int, line.split()[:-1]))) in seen:
            text.damaged(f"{keyword} gives the entry at {' '.join(map(str, place))} twice")
        seen.add(place)
    if len(seen) < count:
        text.damaged(f"{keyword} declares {count:,} entries, but ends after {len(seen):,}")
    next(text.lines(), None)
    text.damaged(f"{keyword} holds something besides the {count:,} entries that it declares")


def _entry(text: _Text, line: str, shape: list[int]) -> float:
    *indices, word = line.split()
    try:
        value = float(word if word.isascii() and "_" not in word else "")
    except ValueError:
        value = np.nan
    if len(indices) != len(shape) or not all(map(_is_count, indices)) or not np.isfinite(value):
        expected = ["", "an index and ", "two indices and "][len(shape)]
        text.damaged(f"expected {expected}a finite number, but found {line[:40]!r}")
    for index, size in zip(map(int, indices), shape, strict=True):
        if index >= size:
            text.damaged(f"index {index} is beyond the {size:,} declared, which count from 0")
    return value


def _is_count(word: str) -> bool:
    return word.isascii() and word.removeprefix("+").isdecimal()


def _size(runs: list[Run]) -> int:
    return sum(size for _, size in runs)


def _vector(entries: tuple[Array, Any] | None, size: int) -> Array:
    vector = np.zeros(size)
    if entries is not None:
        vector[entries[1]] = entries[0]
    return vector

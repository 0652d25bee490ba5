"""How delimited text parts and quotes its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from socp_margin.data import cells

_DELIMITERS = "\t;|, "  # in the order that settles a tie
_TAB_OR_QUOTED = re.compile(r'("[^"]*")|\t')
_PROBED = 500  # cells: enough to judge a line by


def reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    """The records in some lines. Spaces that begin a cell are padding."""
    if delimiter == " ":
        lines = _spaced(lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_delimiter(head: list[str]) -> str:
    """The delimiter that best cuts the first lines into equal rows."""
    cuts = {delimiter: _cut(head, delimiter) for delimiter in _DELIMITERS}
    if _spaces_part_words(head, cuts):
        del cuts[" "]
    return max(cuts, key=lambda delimiter: _merit(cuts[delimiter], delimiter, len(head)))


def is_well_quoted(lines: list[str], delimiter: str) -> bool:
    """Whether a record of several lines closes its quotes where a cell ends."""
    unpadded = lines if delimiter == " " else [re.sub('" +', '"', line) for line in lines]
    try:
        return len(list(reader(unpadded, delimiter, strict=True))) == 1
    except csv.Error:
        return False


def swallows_rows(lines: list[str], record: list[str], delimiter: str) -> bool:
    """Whether two of a record's lines would each be a row, if its quotes were mere characters."""
    numbers, rows = sum(map(cells.is_numeric, record[:_PROBED])), 0
    for line in lines:
        parts = line.split(None if delimiter == " " else delimiter)
        if numbers and len(parts) >= len(record):
            found = sum(cells.is_numeric(part.strip('"\r\n')) for part in parts[:_PROBED])
            rows += 2 * found >= numbers
        else:
            rows += len(parts) == len(record) > 1
    return rows > 1


def _spaced(lines: Iterable[str]) -> Iterator[str]:
    """Lines in which tabs are spaces and none ends a row. What is quoted is left alone."""
    inside = False
    for line in lines:
        if not inside and '"' not in line:
            yield line.replace("\t", " ").strip(" \r\n") + "\n"
            continue
        opening = '"' * inside
        line = _TAB_OR_QUOTED.sub(lambda match: match[1] or " ", opening + line)
        inside = bool(re.match(r'(?> *(?:"[^"]*+")++\S*| *[^"\s]\S*)*+ *"', line))
        yield (line if inside else line.rstrip(" \r\n") + "\n").removeprefix(opening)


def _cut(head: list[str], delimiter: str) -> list[list[str]]:
    """The records that have the commonest width."""
    starts = [
        delimiter.join(line.split(delimiter, _PROBED)[:_PROBED]) if len(line) > 2**15 else line
        for line in head
    ]
    try:
        records = [record for record in reader(starts, delimiter) if len(record) > 1]
    except csv.Error:
        return []
    commonest = [width for width, _ in Counter(map(len, records)).most_common(1)]
    return [record for record in records if len(record) in commonest]


def _merit(records: list[list[str]], delimiter: str, lines: int) -> float:
    """Higher for more lines of one width, and for more numbers in them."""
    if not records:
        return 1e-9 if delimiter == "," else 0.0
    sample = [cell for record in records[-20:] for cell in record[:200]]
    numeric = sum(cells.is_numeric(c) and not c.endswith(",") for c in sample) / len(records[-20:])
    # Spaces also pad cells, group digits and part words, so they must win clearly.
    return (numeric + 0.01) * len(records) / lines * (0.7 if delimiter == " " else 1.0)


def _spaces_part_words(head: list[str], cuts: dict[str, list[list[str]]]) -> bool:
    """Whether another delimiter cuts the lines evenly, into cells such as "10 to 20"."""
    for delimiter in _DELIMITERS[:-1]:
        if len(cuts[delimiter]) < 0.9 * len(head):
            continue
        sample = [cell[:200] for record in cuts[delimiter][-20:] for cell in record[:200]]
        phrases = [words for cell in sample if len(words := cell.split()) > 1]
        if delimiter == ",":  # it may be the decimal mark, or be quoted
            words = [word for line in head[-20:] for word in line[:2000].split()]
            if any("," in word and '"' not in word and cells.is_text(word) for word in words):
                return not any('" ' in line for line in head)
        elif all(any(map(cells.is_text, words)) for words in phrases):
            return True
    return False

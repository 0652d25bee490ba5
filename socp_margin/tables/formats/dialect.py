"""How delimited text parts and quotes its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from socp_margin.data import cells

_DELIMITERS = "\t;|, "  # The earlier one wins a tie.
_TAB_OR_QUOTED = re.compile(r'("[^"]*")|\t')
_ENDS_IN_QUOTES = re.compile(r'(?> *(?:"[^"]*+")++\S*| *[^"\s]\S*)*+ *"')
# Only a part of the text is judged, so that a very wide table takes no longer than a narrow one.
_JUDGED_CELLS = 500
_LONG_LINE = 2**15  # characters
_SAMPLED_LINES = 20  # The last ones, which are the likeliest to be rows.
_SAMPLED_CELLS = 200
# Spaces also pad cells, group digits and part words, so they must win clearly.
_SPACE_WEIGHT = 0.7
_EVEN_SHARE = 0.9  # A delimiter cuts evenly if it gives this share of the lines one width.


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
    numbers = sum(map(cells.is_numeric, record[:_JUDGED_CELLS]))
    rows = 0
    for line in lines:
        parts = line.split(None if delimiter == " " else delimiter)
        if numbers and len(parts) >= len(record):
            found = sum(cells.is_numeric(part.strip('"\r\n')) for part in parts[:_JUDGED_CELLS])
            is_row = 2 * found >= numbers
        else:
            is_row = len(parts) == len(record) > 1
        if is_row:
            rows += 1
    return rows > 1


def _spaced(lines: Iterable[str]) -> Iterator[str]:
    """Lines in which tabs are spaces and none ends a row. What is quoted is left alone."""
    inside = False
    for line in lines:
        if not inside and '"' not in line:
            yield line.replace("\t", " ").strip(" \r\n") + "\n"
            continue
        # A line that starts within quotes is given an opening one, so that the patterns see it.
        opening = '"' if inside else ""
        line = _TAB_OR_QUOTED.sub(lambda match: match[1] or " ", opening + line)
        inside = bool(_ENDS_IN_QUOTES.match(line))
        yield (line if inside else line.rstrip(" \r\n") + "\n").removeprefix(opening)


def _cut(head: list[str], delimiter: str) -> list[list[str]]:
    """The records that have the commonest width."""
    starts = [
        delimiter.join(line.split(delimiter, _JUDGED_CELLS)[:_JUDGED_CELLS])
        if len(line) > _LONG_LINE
        else line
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
    if not records:  # If nothing cuts the lines, there is one column, and the comma is assumed.
        return 1e-9 if delimiter == "," else 0.0
    sampled = records[-_SAMPLED_LINES:]
    sample = [cell for record in sampled for cell in record[:_SAMPLED_CELLS]]
    numbers = sum(cells.is_numeric(cell) and not cell.endswith(",") for cell in sample)
    # The small constant lets evenness decide for a table that has no numbers.
    merit = (numbers / len(sampled) + 0.01) * len(records) / lines
    return merit * _SPACE_WEIGHT if delimiter == " " else merit


def _spaces_part_words(head: list[str], cuts: dict[str, list[list[str]]]) -> bool:
    """Whether another delimiter cuts the lines evenly, into cells such as "10 to 20"."""
    for delimiter in _DELIMITERS[:-1]:
        if len(cuts[delimiter]) < _EVEN_SHARE * len(head):
            continue
        sample = [
            cell[:200]
            for record in cuts[delimiter][-_SAMPLED_LINES:]
            for cell in record[:_SAMPLED_CELLS]
        ]
        phrases = [words for words in map(str.split, sample) if len(words) > 1]
        if delimiter == ",":  # A comma may also be the decimal mark, or be quoted.
            words = [word for line in head[-_SAMPLED_LINES:] for word in line[:2000].split()]
            if any("," in word and '"' not in word and cells.is_text(word) for word in words):
                return not any('" ' in line for line in head)
        elif all(any(map(cells.is_text, words)) for words in phrases):
            return True
    return False

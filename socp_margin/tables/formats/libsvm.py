"""Rows from a LIBSVM file, where a line is a label and then ``index:value`` for each non-zero.

A feature is named after its index as written. So a training file and a new one agree whether
indices start at 0 or at 1, and whichever of them happen to occur in each.
"""

import math
import re
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError
from socp_margin.tables import limits
from socp_margin.tables.formats.base import Declarations, Reader, SparseBlock, SparseRows
from socp_margin.tables.source import Source

MAX_INDEX = limits.MAX_COLUMNS - 2  # Index 0 and the label are columns too.
_BLOCK = 2**20  # characters
_ROW_OVERHEAD = 16  # A row counts as so many characters more, so that short ones fill a block.
# The format is judged by the starts of its first lines, of which many may be a bare label.
_SCANNED_LINES = 5000
_JUDGED_LINES = 200
_JUDGED_CHARACTERS = 500
_ENTRY = r"^[0-9]+:[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:nan))$"
_START = re.compile(r"([^\s:]+(?:\s+|$))?")
_LIKE_A_ROW = re.compile(r"(?:[\w.+-]+(?:,\d+)*\s+)?(?:\d+:[^\s:;|]+(?:\s+|$))+")
_BARE_LABEL = re.compile(r"[\w.+-]+")
# SVMlight takes these anywhere among a row's entries.
_NO_FEATURES = {
    "qid": "Left out qid, which groups rows for ranking and is no feature.",
    "sid": "Left out sid, which makes rows share a slack variable and is no feature.",
    "cost": "Left out cost, which weighs a row's error and is no feature. Each row counts once.",
}
_NO_FEATURE = re.compile(rf"(?<!\S)({'|'.join(_NO_FEATURES)}):\S+\s*")
_NAME = re.compile(r"feature (\d{1,6})", re.ASCII)


def is_libsvm(head: str) -> bool:
    """Whether most lines of some text that have more than a label have ``index:value`` entries."""
    starts = filter(None, map(_whole_entries, head.split("\n", _SCANNED_LINES)[:_SCANNED_LINES]))
    rows = list(islice(filterfalse(_BARE_LABEL.fullmatch, starts), _JUDGED_LINES))
    matching = [row for row in rows if _LIKE_A_ROW.fullmatch(row)]
    # A comma suggests CSV with times of day. It may be a list of labels, but only if every line
    # has the form of LIBSVM.
    without_commas = sum("," not in row for row in matching)
    without_later_commas = sum("," not in row.partition(":")[2] for row in matching)
    return 2 * without_commas > len(rows) or 0 < without_later_commas == len(rows)


def _whole_entries(line: str) -> str:
    """The start of a line, with only its label and the features that are not cut short."""
    start = line.partition("#")[0].strip()[:_JUDGED_CHARACTERS]
    whole = start.rsplit(None, 1)[0] if len(start) == _JUDGED_CHARACTERS else start
    return _NO_FEATURE.sub("", whole).strip()


class Libsvm(Reader):
    """A LIBSVM file as a table: the label, then a column for each of the ``indices``.

    These run up to the highest in the file or among the ``expected`` names of a model's features.
    """

    def __init__(
        self,
        source: Source,
        encoding: str | None,
        skip: int,
        expected: Collection[str],
        note: Callable[[str], None],
    ) -> None:
        self._source = source
        self._encoding = encoding
        self._skip = skip
        self._note = note
        known = [int(match[1]) for match in map(_NAME.fullmatch, expected) if match]
        lowest = min([1, *known])
        highest = min(max([0, *known]), MAX_INDEX)
        has_gaps = False
        for block in self._parsed():
            has_gaps |= bool(np.isnan(block.X.data).any())
            lowest = block.X.indices.min(initial=lowest)
            highest = block.X.indices.max(initial=highest)
        self.indices = range(lowest, highest + 1)
        names = ["label", *(f"feature {index}" for index in self.indices)]
        self.declared = Declarations(names, label=0)
        self.sparse = SparseRows(len(self.indices), has_gaps, self._sparse_blocks)

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def _sparse_blocks(self) -> Iterator[SparseBlock]:
        """The rows, from the start. Column k of a block is the table's column k + 1."""
        for block in self._parsed():
            yield block._replace(X=block.X[:, self.indices.start : self.indices.stop])

    def records(self) -> Generator[Record, None, None]:
        """Every row, with its zeros."""
        for lines, labels, X in self._sparse_blocks():
            starts, places = X.indptr.tolist(), X.indices.tolist()
            values = ["nan" if math.isnan(value) else value for value in X.data.tolist()]
            for i, line in enumerate(lines.tolist()):
                row: list[Cell] = [labels[i]] + [0.0] * len(self.indices)
                for k in range(starts[i], starts[i + 1]):
                    row[places[k] + 1] = values[k]
                yield line, row

    def _parsed(self) -> Iterator[SparseBlock]:
        """Blocks with a column for every index that there may be."""
        rows = []
        size = 0
        with closing(self._source.lines(self._encoding, self._skip, "#")) as lines:
            for number, line in lines:
                line = line.partition("#")[0]
                if "id:" in line or "cost:" in line:
                    line = _NO_FEATURE.sub(self._leave_out, line)
                start = _START.match(line)
                assert start is not None  # Every part of the pattern is optional.
                label = (start[1] or "").strip()
                if "," in label:
                    raise self._error(
                        number, f"{cells.shown(label)} is several labels. Give each row one."
                    )
                rows.append((number, label, line[start.end() :].strip()))
                size += len(line) + _ROW_OVERHEAD
                if size >= _BLOCK:
                    yield self._block(rows)
                    rows = []
                    size = 0
        if rows:
            yield self._block(rows)

    def _leave_out(self, entry: re.Match[str]) -> str:
        self._note(_NO_FEATURES[entry[1]])
        return ""

    def _block(self, rows: list[tuple[int, str, str]]) -> SparseBlock:
        import pyarrow as pa
        from pyarrow import compute
        from scipy.sparse import csr_array

        numbers, labels, texts = zip(*rows, strict=True)
        split = compute.utf8_split_whitespace(pa.array([text or None for text in texts], "string"))
        entries = split.flatten()
        entry_rows = compute.list_parent_indices(split).to_numpy()

        def refuse(wrong: Any, fault: str) -> None:
            if wrong.any():
                k = int(wrong.argmax())
                entry = entries[k].as_py()
                raise self._error(numbers[entry_rows[k]], f"{cells.shown(entry)} {fault}")

        valid = compute.match_substring_regex(entries, _ENTRY).to_numpy(zero_copy_only=False)
        refuse(~valid, "is not an index and a number. Write each entry as in 3:0.25.")
        pairs = compute.split_pattern(entries, ":").flatten().cast(pa.float64()).to_numpy()
        indices, values = pairs[::2], pairs[1::2]
        refuse(indices > MAX_INDEX, f"has an index over {MAX_INDEX:,}. Renumber the features.")
        refuse(np.isinf(values), "is too large a number. Correct it.")
        places = indices.astype(np.int32)
        X = csr_array((values, (entry_rows, places)), shape=(len(rows), MAX_INDEX + 1))
        if X.nnz < len(values):  # SciPy has added up entries that share a place.
            repeated = np.ones(len(values), dtype=bool)
            _, first_entries = np.unique(entry_rows * (MAX_INDEX + 1) + places, return_index=True)
            repeated[first_entries] = False
            refuse(repeated, "repeats an index. Give each once, and each row a line of its own.")
        return SparseBlock(np.array(numbers), list(labels), X)

    def _error(self, line: int, fault: str) -> InputError:
        return InputError(f"{self._source.name}, line {line}: {fault}")

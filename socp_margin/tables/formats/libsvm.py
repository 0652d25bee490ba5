"""Rows from a LIBSVM file, where a line is a label and then ``index:value`` for each non-zero.

A feature is named after its index as written. So a training file and a new one agree whether
indices start at 0 or at 1, and whichever of them happen to occur in each.
"""

import re
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from itertools import filterfalse, islice
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Indices
from socp_margin.data import cells
from socp_margin.data.cells import Cell, Record
from socp_margin.errors import InputError
from socp_margin.tables.source import Source

MAX_INDEX = 999_998  # with index 0 and the label, a million columns
_BLOCK = 2**20  # characters
_ENTRY = r"^[0-9]+:[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:nan))$"
_START = re.compile(r"([^\s:]+(?:\s+|$))?(qid:\S+\s*)?")
_LIKE_A_ROW = re.compile(r"(?:[\w.+-]+(?:,\d+)*\s+)?(?:qid:\S+\s+)?(?:\d+:[^\s:;|]+(?:\s+|$))+")
_BARE_LABEL = re.compile(r"[\w.+-]+(\s+qid:\S+)?")
_NAME = re.compile(r"feature (\d{1,6})", re.ASCII)


class SparseBlock(NamedTuple):
    """Some rows: the line and label of each, and their features as a CSR array, NaN for a gap."""

    lines: Indices
    labels: list[str]
    X: Any


def is_libsvm(head: str) -> bool:
    """Whether most lines of some text that have more than a label have ``index:value`` entries."""
    lines = (line.partition("#")[0].strip()[:500] for line in head.split("\n", 5000)[:5000])
    rows = (line.rsplit(None, 1)[0] if len(line) == 500 else line for line in lines if line)
    telling = list(islice(filterfalse(_BARE_LABEL.fullmatch, rows), 200))
    # Commas tell of a CSV file with times of day, unless no line has another form.
    fitting = [row for row in telling if _LIKE_A_ROW.fullmatch(row)]
    plain = sum("," not in row for row in fitting)
    listed = sum("," not in row.partition(":")[2] for row in fitting)
    return 2 * plain > len(telling) or 0 < listed == len(telling)


class Libsvm:
    """A LIBSVM file as a table: the label, then a column for each of the ``indices``.

    These run up to the highest in the file or among the ``expected`` names of a model's features.
    """

    named, unit = True, "line"

    def __init__(
        self,
        source: Source,
        encoding: str | None,
        skip: int,
        expected: Collection[str],
        note: Callable[[str], None],
    ) -> None:
        self._source, self._encoding, self._skip, self._note = source, encoding, skip, note
        known = [int(match[1]) for match in map(_NAME.fullmatch, expected) if match]
        low, high = min([1, *known]), min(max([0, *known]), MAX_INDEX)
        self.has_gaps = False
        for block in self._parsed():
            self.has_gaps |= bool(np.isnan(block.X.data).any())
            low, high = block.X.indices.min(initial=low), block.X.indices.max(initial=high)
        self.indices = range(low, high + 1)

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def sparse_blocks(self) -> Iterator[SparseBlock]:
        """The rows, from the start. Column k of a block is the table's column k + 1."""
        for block in self._parsed():
            yield block._replace(X=block.X[:, self.indices.start : self.indices.stop])

    def records(self) -> Generator[Record, None, None]:
        """The names, then every row with its zeros."""
        yield 0, ["label", *(f"feature {index}" for index in self.indices)]
        for lines, labels, X in self.sparse_blocks():
            starts, places = X.indptr.tolist(), X.indices.tolist()
            values = ["nan" if value != value else value for value in X.data.tolist()]
            for i, line in enumerate(lines.tolist()):
                row: list[Cell] = [labels[i]] + [0.0] * len(self.indices)
                for k in range(starts[i], starts[i + 1]):
                    row[places[k] + 1] = values[k]
                yield line, row

    def _parsed(self) -> Iterator[SparseBlock]:
        """Blocks with a column for every index that there may be."""
        rows, size = [], 0
        with closing(self._source.lines(self._encoding, self._skip, "#")) as lines:
            for number, line in lines:
                start = _START.match(line := line.partition("#")[0])
                assert start is not None  # all of it is optional
                if "," in (label := (start[1] or "").strip()):
                    raise self._error(
                        number, f"{cells.shown(label)} is several labels. Give each row one."
                    )
                if start[2]:
                    self._note("Left out qid, which groups rows for ranking and is no feature.")
                rows.append((number, label, line[start.end() :].strip()))
                if (size := size + len(line) + 16) >= _BLOCK:
                    yield self._block(rows)
                    rows, size = [], 0
        if rows:
            yield self._block(rows)

    def _block(self, rows: list[tuple[int, str, str]]) -> SparseBlock:
        import pyarrow as pa
        from pyarrow import compute
        from scipy.sparse import csr_array

        numbers, labels, texts = zip(*rows, strict=True)
        split = compute.utf8_split_whitespace(pa.array([text or None for text in texts], "string"))
        entries, owners = split.flatten(), compute.list_parent_indices(split).to_numpy()

        def refuse(wrong: Any, fault: str) -> None:
            if wrong.any():
                entry = entries[k := int(wrong.argmax())].as_py()
                raise self._error(numbers[owners[k]], f"{cells.shown(entry)} {fault}")

        valid = compute.match_substring_regex(entries, _ENTRY).to_numpy(zero_copy_only=False)
        refuse(~valid, "is not an index and a number. Write each entry as in 3:0.25.")
        pairs = compute.split_pattern(entries, ":").flatten().cast(pa.float64()).to_numpy()
        indices, values = pairs[::2], pairs[1::2]
        refuse(indices > MAX_INDEX, f"has an index over {MAX_INDEX:,}. Renumber the features.")
        refuse(np.isinf(values), "is too large a number. Correct it.")
        places = indices.astype(np.int32)
        X = csr_array((values, (owners, places)), shape=(len(rows), MAX_INDEX + 1))
        if X.nnz < len(values):  # SciPy has added up entries in one place
            repeated = np.ones(len(values), dtype=bool)
            repeated[np.unique(owners * (MAX_INDEX + 1) + places, return_index=True)[1]] = False
            refuse(repeated, "repeats an index. Give each once, and each row a line of its own.")
        return SparseBlock(np.array(numbers), list(labels), X)

    def _error(self, line: int, fault: str) -> InputError:
        return InputError(f"{self._source.name}, line {line}: {fault}")

"""Write a table back as CSV, with a score and a prediction for each row."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import compress, count
from typing import Any, BinaryIO

from socp_margin._util.text import spreadsheet_text
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.tables.cells import key
from socp_margin.data.tables.features import Rows
from socp_margin.data.tables.table import Table


class ScoreWriter:
    """A writer of a table's rows. ``numeric`` columns are known to hold no text."""

    def __init__(
        self, table: Table, stream: BinaryIO, numeric: Sequence[int], labels: Sequence[Any]
    ) -> None:
        self._table, self._stream, self._numeric = table, stream, set(numeric)
        self._labels = [spreadsheet_text(str(label)) for label in labels]
        names = [spreadsheet_text(table.names[j]) for j in table.columns]
        self._header: list[Sequence[Any]] = [[*names, *_new_names(table)]]

    def write(self, rows: Rows, kept: Mask, scores: Array, predictions: Indices) -> None:
        """Write the ``kept`` rows, each with its score and the label at its prediction's index."""
        columns = (
            rows.block.columns[j]
            if j in self._numeric
            else [spreadsheet_text(str(cell)) for cell in rows.block.columns[j]]
            for j in self._table.columns
        )
        added, mask = (scores.tolist(), [self._labels[k] for k in predictions]), kept.tolist()
        lines: Iterable[Sequence[Any]] = zip(
            *(compress(c, mask) for c in columns), *added, strict=True
        )
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([*self._header, *lines])
        self._stream.write(text.getvalue().encode(errors="replace"))
        self._header = []


def _new_names(table: Table) -> list[str]:
    taken = set(map(key, table.names))
    pairs = ([f"{name}{f'_{k}' * (k > 1)}" for name in ("score", "prediction")] for k in count(1))
    return next(pair for pair in pairs if taken.isdisjoint(pair))

"""Write a table back as CSV, with a score and a prediction for each row."""

from collections.abc import Sequence
from itertools import compress, count
from typing import Any, BinaryIO

from socp_margin._util.text import spreadsheet_text
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data.cells import NEEDS_QUOTES, key
from socp_margin.tables.features import Rows
from socp_margin.tables.table import Table


class ScoreWriter:
    """A writer of a table's rows. ``numeric`` columns are known to hold no text."""

    def __init__(
        self,
        table: Table,
        stream: BinaryIO,
        numeric: Sequence[int],
        labels: Sequence[Any],
        only: Sequence[int] | None = None,
    ) -> None:
        self._table, self._stream, self._numeric = table, stream, set(numeric)
        self._endings = [_field(spreadsheet_text(str(label))) + "\n" for label in labels]
        self._columns = only or sorted([*table.index, *table.columns])
        names = [table.titles[j] if j in table.index else table.names[j] for j in self._columns]
        fields = [_field(spreadsheet_text(name)) for name in (*names, *_new_names(table))]
        self._header = (",".join(fields) + "\n").encode(errors="replace")

    def write(self, rows: Rows, kept: Mask, scores: Array, predictions: Indices) -> None:
        """Write the ``kept`` rows, each with its score and the label at its prediction's index."""
        self._stream.write(self._header)
        self._header = b""
        if not len(scores):
            return
        columns = [rows.block.columns[j] for j in self._columns]
        harmless = [j in self._numeric for j in self._columns]
        if rows.block.is_arrow:
            from socp_margin.data import arrow

            labels = arrow.chosen(self._endings, predictions)
            self._stream.write(arrow.as_csv(columns, harmless, kept, scores, labels))
            return
        records = compress(zip(*columns, strict=True), kept.tolist())
        lines = []
        for record, score, k in zip(records, scores.tolist(), predictions.tolist(), strict=True):
            fields = (
                _field(cell if safe else spreadsheet_text(cell))
                for cell, safe in zip(map(str, record), harmless, strict=True)
            )
            lines.append(f"{','.join(fields)},{score},{self._endings[k]}")
        self._stream.write("".join(lines).encode(errors="replace"))


def _field(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if NEEDS_QUOTES.search(cell) else cell


def _new_names(table: Table) -> list[str]:
    taken = set(map(key, table.names))
    pairs = ([f"{name}{f'_{k}' * (k > 1)}" for name in ("score", "prediction")] for k in count(1))
    return next(pair for pair in pairs if taken.isdisjoint(pair))

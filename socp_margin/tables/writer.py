"""Write a table back as CSV, with a score, a prediction and perhaps reasons for each row."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from socp_margin._util.text import spreadsheet_text
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data import cells
from socp_margin.tables.blocks import Fields, csv_field
from socp_margin.tables.features import Rows
from socp_margin.tables.table import Table


class Reasons(NamedTuple):
    """For each row, its strongest columns as indices into ``names``, and their ``effects``.

    An effect is the column's part of the score. One of zero is no reason.
    """

    names: Sequence[str]
    positions: Indices
    effects: Array


class ScoreWriter:
    """A writer of all of a table's columns, or ``only`` some. ``numeric`` ones hold no text.

    Each row gains a score, one of the ``labels``, and so many ``reasons``.
    """

    def __init__(
        self,
        table: Table,
        stream: BinaryIO,
        numeric: Sequence[int],
        labels: Sequence[Any],
        only: Sequence[int] | None = None,
        reasons: int = 0,
    ) -> None:
        self._stream = stream
        self._columns = only or sorted([*table.index, *table.columns])
        numeric_columns = set(numeric)
        self._is_numeric = [j in numeric_columns for j in self._columns]
        self._labels = [_text_field(str(label)) for label in labels]
        # An index that had no name keeps none, so that the copy is read as the table was.
        names = [table.titles[j] if j in table.index else table.names[j] for j in self._columns]
        header = ",".join(map(_text_field, [*names, *_new_names(table, reasons)])) + "\n"
        self._unwritten_header = header.encode(errors="replace")

    def write(
        self,
        rows: Rows,
        kept: Mask,
        scores: Array,
        classes: Indices,
        reasons: Reasons | None = None,
    ) -> None:
        """Write the ``kept`` rows, each with its score and the label that ``classes`` indexes."""
        # The header waits for the first rows, so that a table which is refused writes nothing.
        self._stream.write(self._unwritten_header)
        self._unwritten_header = b""
        if len(scores):
            added: list[Array | Fields] = [scores, Fields(self._labels, classes)]
            if reasons is not None:
                added += _reason_columns(reasons)
            self._stream.write(rows.block.as_csv(self._columns, self._is_numeric, kept, added))


def _reason_columns(reasons: Reasons) -> Iterator[Array | Fields]:
    for positions, effects in zip(reasons.positions.T, reasons.effects.T, strict=True):
        # Only the names in use are written out, because sparse rows may have millions.
        used, codes = np.unique(np.where(effects == 0, -1, positions), return_inverse=True)
        yield Fields(["" if k < 0 else _text_field(reasons.names[k]) for k in used], codes)
        yield effects + 0.0  # This turns −0 into 0.


def _text_field(text: str) -> str:
    return csv_field(spreadsheet_text(text))


def _new_names(table: Table, reasons: int) -> list[str]:
    """Names for the added columns, which are numbered if the table has such columns already."""
    taken = set(map(cells.key, table.names))
    plain = ["score", "prediction"]
    for rank in range(1, reasons + 1):
        plain += [f"reason_{rank}", f"effect_{rank}"]
    names = plain
    number = 1
    while not taken.isdisjoint(names):
        number += 1
        names = [f"{name}_{number}" for name in plain]
    return names

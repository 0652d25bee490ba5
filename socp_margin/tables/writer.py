"""Write a table back as CSV, with a score and a prediction for each row."""

from collections.abc import Sequence
from typing import Any, BinaryIO

from socp_margin._util.text import spreadsheet_text
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.data import cells
from socp_margin.tables.blocks import Predictions, csv_field
from socp_margin.tables.features import Rows
from socp_margin.tables.table import Table


class ScoreWriter:
    """A writer of all of a table's columns, or ``only`` some. ``numeric`` ones hold no text."""

    def __init__(
        self,
        table: Table,
        stream: BinaryIO,
        numeric: Sequence[int],
        labels: Sequence[Any],
        only: Sequence[int] | None = None,
    ) -> None:
        self._stream = stream
        self._columns = only or sorted([*table.index, *table.columns])
        numeric_columns = set(numeric)
        self._is_numeric = [j in numeric_columns for j in self._columns]
        self._endings = [_text_field(str(label)) + "\n" for label in labels]
        # An index that had no name keeps none, so that the copy is read as the table was.
        names = [table.titles[j] if j in table.index else table.names[j] for j in self._columns]
        header = ",".join(map(_text_field, [*names, *_new_names(table)])) + "\n"
        self._unwritten_header = header.encode(errors="replace")

    def write(self, rows: Rows, kept: Mask, scores: Array, classes: Indices) -> None:
        """Write the ``kept`` rows, each with its score and the label that ``classes`` indexes."""
        # The header waits for the first rows, so that a table which is refused writes nothing.
        self._stream.write(self._unwritten_header)
        self._unwritten_header = b""
        if len(scores):
            predictions = Predictions(scores, classes, self._endings)
            text = rows.block.as_csv(self._columns, self._is_numeric, kept, predictions)
            self._stream.write(text)


def _text_field(text: str) -> str:
    return csv_field(spreadsheet_text(text))


def _new_names(table: Table) -> list[str]:
    """Names for the score and the prediction, numbered if the table has such columns already."""
    taken = set(map(cells.key, table.names))
    names = ["score", "prediction"]
    number = 1
    while not taken.isdisjoint(names):
        number += 1
        names = [f"score_{number}", f"prediction_{number}"]
    return names

"""Typed columns from a Parquet file."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np

from socp_margin.data.cells import Record
from socp_margin.tables.blocks import Block
from socp_margin.tables.source import Source, damage

_BLOCK = 2**23  # bytes
_GLANCE = 16  # rows


class Parquet:
    """A Parquet file. Rows are counted from 1, and ``index`` names the columns of a saved index."""

    named, unit = True, "row"

    def __init__(self, source: Source) -> None:
        from pyarrow import parquet

        self._name, self.share_read = source.name, 0.0
        with damage(source.name, "a Parquet file"):
            self._file = parquet.ParquetFile(source.rewound(), buffer_size=2**18, pre_buffer=False)
            schema = self._file.schema_arrow
            self.names = schema.names
        self.index: list[str] = []
        with suppress(ValueError, KeyError, TypeError):  # pandas did not write the file
            saved = schema.pandas_metadata["index_columns"]
            self.index = [name for name in self.names if name in saved]

    def records(self) -> Generator[Record, None, None]:
        """The names, then every row as text."""
        from socp_margin.data.arrow import as_strings

        yield 0, list(self.names)
        number = 0
        with damage(self._name, "a Parquet file"):
            for batch in self._file.iter_batches(_GLANCE, use_threads=False):
                columns = (as_strings(column).to_pylist() for column in batch.columns)
                for row in zip(*columns, strict=True):
                    yield (number := number + 1), list(row)

    def blocks(self) -> Generator[Block, None, None]:
        """Every row. The next block is decoded while this one is used."""
        done = 0
        with damage(self._name, "a Parquet file"), ThreadPoolExecutor(1) as pool:
            batches = self._file.iter_batches(self._height(), use_threads=False)
            coming = pool.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = pool.submit(next, batches, None)
                lines = np.arange(done + 1, (done := done + len(batch)) + 1)
                self.share_read = done / max(self._file.metadata.num_rows, 1)
                if len(batch):
                    yield Block(lines, [_decoded(column) for column in batch.columns])

    def _height(self) -> int:
        """The rows in a block, judged both by the first rows and by the sizes that are stated."""
        metadata = self._file.metadata
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        sizes = [group.total_byte_size / max(group.num_rows, 1) for group in groups]
        first = next(self._file.iter_batches(_GLANCE, use_threads=False))
        seen = sum(_decoded(column).nbytes for column in first.columns) / max(len(first), 1)
        return max(int(_BLOCK / max(*sizes, seen, 8 * len(self.names), 64)), _GLANCE)


def _decoded(column: Any) -> Any:
    return column.dictionary_decode() if hasattr(column, "dictionary_decode") else column

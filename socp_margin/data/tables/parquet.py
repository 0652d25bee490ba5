"""Records from a Parquet file."""

from collections.abc import Generator

from socp_margin.data.tables.cells import Record, as_cell
from socp_margin.data.tables.source import Source, damage


class Parquet:
    """A Parquet file, whose first record is its column names. Rows are counted from 1."""

    named = True

    def __init__(self, source: Source) -> None:
        from pyarrow import parquet

        self._name, self.share_read = source.name, 0.0
        with damage(source.name, "a Parquet file"):
            self._file = parquet.ParquetFile(source.rewound(), buffer_size=2**16, pre_buffer=False)
            self.names = self._file.schema_arrow.names

    def records(self) -> Generator[Record, None, None]:
        """The names, then every row."""
        yield 0, list(self.names)
        number, height = 0, max(2**17 // max(len(self.names), 1), 16)
        with damage(self._name, "a Parquet file"):
            for batch in self._file.iter_batches(height, use_threads=False):
                columns = (map(as_cell, column.to_pylist()) for column in batch.columns)
                for row in zip(*columns, strict=True):
                    yield (number := number + 1), list(row)
                self.share_read = number / self._file.metadata.num_rows

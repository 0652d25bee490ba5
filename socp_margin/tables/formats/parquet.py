"""Typed columns from a Parquet file."""

import base64
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np

from socp_margin.data.cells import Record
from socp_margin.data.frames import declared_kind
from socp_margin.data.kinds import ColumnKind
from socp_margin.tables.blocks import Block, NumberHint
from socp_margin.tables.body import RowFilter
from socp_margin.tables.formats.base import Declarations, Reader
from socp_margin.tables.source import Source, reporting_damage

_KIND = "a Parquet file"
# Without a buffer of its own size, pyarrow would hold a whole row group in memory.
_BUFFER_BYTES = 2**18
_BLOCK_BYTES = 2**23
_LEAST_ROW_BYTES = 64  # A narrow row costs more than this once it is scored and written.
_FEW_ROWS = 16


class Parquet(Reader):
    """A Parquet file. Its rows are counted from 1."""

    unit = "row"

    def __init__(self, source: Source) -> None:
        from pyarrow import parquet

        self._name = source.name
        self._rows_read = 0
        with reporting_damage(source.name, _KIND):
            self._file = parquet.ParquetFile(
                source.rewound(), buffer_size=_BUFFER_BYTES, pre_buffer=False
            )
            schema = self._file.schema_arrow
            names = schema.names
            kinds = _declared_kinds(self._file)
        index = []
        with suppress(ValueError, KeyError, TypeError):  # Only pandas writes this metadata.
            saved = schema.pandas_metadata["index_columns"]
            index = [j for j, name in enumerate(names) if name in saved]
        self.declared = Declarations(names, kinds, gap="", index=index)

    @property
    def share_read(self) -> float:
        return float(self._rows_read / max(self._file.metadata.num_rows, 1))

    def records(self) -> Generator[Record, None, None]:
        """Every row as text."""
        from socp_margin.tables.arrow import as_strings

        number = 0
        with reporting_damage(self._name, _KIND):
            for batch in self._file.iter_batches(_FEW_ROWS, use_threads=False):
                columns = (as_strings(column).to_pylist() for column in batch.columns)
                for row in zip(*columns, strict=True):
                    number += 1
                    yield number, list(row)

    def blocks(self, row_filter: RowFilter, hint: NumberHint) -> Iterator[Block]:
        """Every row. A thread decodes the next block while this one is used."""
        from socp_margin.tables.arrow import ArrowBlock

        done = 0
        with reporting_damage(self._name, _KIND), ThreadPoolExecutor(1) as pool:
            batches = self._file.iter_batches(self._block_height(), use_threads=False)
            coming = pool.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = pool.submit(next, batches, None)
                lines = done + 1 + np.arange(len(batch))
                done += len(batch)
                self._rows_read = done
                if len(batch):
                    yield ArrowBlock(lines, [_decoded(column) for column in batch.columns])

    def _block_height(self) -> int:
        """The rows in a block.

        The stated sizes are too small where a dictionary encodes long text, and the first rows may
        be unlike the rest. So a row is taken to be as large as the larger estimate.
        """
        metadata = self._file.metadata
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        stated = [group.total_byte_size / max(group.num_rows, 1) for group in groups]
        first = next(self._file.iter_batches(_FEW_ROWS, use_threads=False))
        seen = sum(_decoded(column).nbytes for column in first.columns) / max(len(first), 1)
        as_floats = 8 * first.num_columns
        row_bytes = max(*stated, seen, as_floats, _LEAST_ROW_BYTES)
        return max(int(_BLOCK_BYTES / row_bytes), _FEW_ROWS)


def _declared_kinds(file: Any) -> dict[int, ColumnKind]:
    """The columns of categories and of dates.

    pyarrow restores a dictionary only if it is of text, so the writer's own schema is asked too.
    """
    import pyarrow as pa

    written = {}
    with suppress(ValueError, KeyError, TypeError, OSError):  # Not every writer saves its schema.
        saved = base64.b64decode(file.metadata.metadata[b"ARROW:schema"])
        written = {field.name: field for field in pa.ipc.read_schema(pa.py_buffer(saved))}
    kinds = {}
    for j, field in enumerate(file.schema_arrow):
        # This is how a column of pandas' periods appears while pandas is not imported.
        if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
            kinds[j] = ColumnKind.DATE
        elif kind := declared_kind(written.get(field.name, field).type):
            kinds[j] = kind
    return kinds


def _decoded(column: Any) -> Any:
    return column.dictionary_decode() if hasattr(column, "dictionary_decode") else column

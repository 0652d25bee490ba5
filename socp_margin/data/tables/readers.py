"""Choose the reader for a kind of file."""

from dataclasses import dataclass

from socp_margin.data.tables.delimited import Delimited
from socp_margin.data.tables.parquet import Parquet
from socp_margin.data.tables.source import Source
from socp_margin.data.tables.workbook import Workbook
from socp_margin.errors import InputError


@dataclass(frozen=True)
class Format:
    """A file's format, as far as the user has stated it. None leaves it to be found out."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_lines: int = 0
    sheet: str | None = None


def open_reader(source: Source, form: Format) -> Delimited | Workbook | Parquet:
    """The reader of the source's records."""
    if source.kind == "json":
        raise InputError(
            f"{source.name} is JSON, but this command needs a table: CSV, xlsx or Parquet. Check "
            "the order of the arguments."
        )
    if source.kind == "xlsx":
        return Workbook(source, form.sheet, form.skip_lines)
    if source.kind == "parquet":
        return Parquet(source)
    return Delimited(source, form.delimiter, form.encoding, form.skip_lines)

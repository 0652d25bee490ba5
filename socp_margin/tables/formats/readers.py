"""Choose the reader for a kind of file."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from socp_margin.errors import InputError
from socp_margin.notes import Phrase
from socp_margin.tables.formats.arff import Arff, is_arff
from socp_margin.tables.formats.base import Reader
from socp_margin.tables.formats.delimited import Delimited
from socp_margin.tables.formats.libsvm import Libsvm, is_libsvm
from socp_margin.tables.formats.parquet import Parquet
from socp_margin.tables.formats.workbook import Workbook
from socp_margin.tables.source import Source

_HEAD_CHARACTERS = 2**20  # Enough to get past the long comments that begin many ARFF files.


@dataclass(frozen=True)
class Format:
    """A file's format, as far as the user has stated it. None leaves it to be found out."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_lines: int = 0
    sheet: str | None = None


def open_reader(
    source: Source,
    form: Format,
    expected: Collection[str],
    note: Callable[[str | Phrase], None],
) -> Reader:
    """The reader of the source's records. A sparse file has zeros in the ``expected`` columns."""
    if source.kind == "json":
        raise InputError(
            f"{source.name} is JSON, but this command needs a table: CSV, xlsx or Parquet. Check "
            "the order of the arguments."
        )
    if source.kind == "xlsx":
        return Workbook(source, form.sheet, form.skip_lines, note)
    if source.kind == "parquet":
        return Parquet(source)
    if form.delimiter is None:
        with source.text(form.encoding) as stream:
            start = stream.read(_HEAD_CHARACTERS).lstrip("\ufeff")
        head = "".join(start.split("\n", form.skip_lines)[form.skip_lines :])
        if is_arff(head):
            return Arff(source, form.encoding, form.skip_lines, note)
        if is_libsvm(head):
            return Libsvm(source, form.encoding, form.skip_lines, expected, note)
    return Delimited(source, form.delimiter, form.encoding, form.skip_lines)

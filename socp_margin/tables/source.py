"""A file, a pipe or standard input, as bytes that can be read more than once."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from socp_margin._util.json import starts_an_object
from socp_margin.errors import InputError, MarginError
from socp_margin.tables import limits
from socp_margin.tables.messages import message

_START_BYTES = 2**16  # Enough of a file to tell its kind and its encoding by.
_GZIP_MAGIC = b"\x1f\x8b"
_MAGIC = {b"PK\x03\x04": "xlsx", b"PAR1": "parquet"}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"%PDF": "a PDF",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# JSON below a comment or a code fence is still JSON, and is refused as such.
_PREAMBLE = re.compile(rb"\A(?:\s*(?://|#|```).*\n)+")


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("socp_margin.cp1252", _as_windows_1252)


class Source:
    """A file's bytes. Its content decides its ``kind``: "text", "json", "xlsx" or "parquet"."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        is_stdin = str(path) == "-"
        self.name = "standard input" if is_stdin else str(path)
        self._stack = stack
        with self.reading():
            if is_stdin and (sys.stdin is None or sys.stdin.isatty()):
                raise InputError(
                    "Nothing is piped to standard input. Pipe a table, or name a file."
                )
            stream = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
            start = stream.read(_START_BYTES)
            if not start.strip(b"\0"):
                raise InputError(f"{self.name} is empty. Give a table with a row for each case.")
            can_rewind = not is_stdin and path.is_file()
            self._file = stream if can_rewind else self._copy(stream, start)
            self._compressed = start.startswith(_GZIP_MAGIC)
            if self._compressed:
                start = self.rewound().read(_START_BYTES)
            self.start = start
            kinds = (kind for magic, kind in _MAGIC.items() if start.startswith(magic))
            self.kind = next(kinds, "text")
            # The binary formats are read by seeking, which is very slow through gzip.
            if self._compressed and self.kind != "text":
                self._file = self._copy(self.rewound(), b"")
                self._compressed = False
            self._size = self._file.seek(0, io.SEEK_END)
        if starts_an_object(_PREAMBLE.sub(b"", start)):
            self.kind = "json"
        for magic, what in _FOREIGN.items():
            if start.startswith(magic):
                raise InputError(f"{self.name} is {what}. Save it as CSV, xlsx or Parquet.")

    @property
    def share_read(self) -> float:
        """How far the reading has come, from 0 to 1."""
        return self._file.tell() / self._size

    def rewound(self) -> Any:
        """The uncompressed bytes from their start. Only the latest stream may be read."""
        self._file.seek(0)
        return gzip.GzipFile(fileobj=self._file, mode="rb") if self._compressed else self._file

    def scratch(self) -> IO[bytes]:
        """A temporary file that lasts as long as the source."""
        return self._stack.enter_context(tempfile.TemporaryFile())

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[IO[str]]:
        """The text, with every kind of line end as a newline."""
        errors = "strict"
        if encoding is None:
            encoding = self._encoding()
            errors = "socp_margin.cp1252" if encoding == "utf-8" else errors
        try:
            stream = io.TextIOWrapper(self.rewound(), encoding, errors)
        except LookupError as error:
            template = "Unknown {ENCODING} {encoding!r}. Try utf-8 or cp1252."
            raise InputError(message(template, encoding=encoding)) from error
        try:
            with self.reading():
                yield stream
        except UnicodeError as error:
            template = "{name} is not valid {encoding}. Name its encoding with {ENCODING}."
            raise InputError(message(template, name=self.name, encoding=encoding)) from error
        finally:
            if not stream.closed:
                stream.detach()

    def lines(
        self, encoding: str | None, skip: int, comment: str
    ) -> Generator[tuple[int, str], None, None]:
        """The number and unpadded text of each line that is neither blank nor a comment."""
        with self.text(encoding) as stream:
            last = skip
            for number, line in enumerate(iter(lambda: stream.readline(limits.MAX_LINE), ""), 1):
                if len(line) == limits.MAX_LINE:
                    raise InputError(
                        f"{self.name}, line {number} is over the limit of {limits.MAX_LINE:,} "
                        "characters. Check that the file has a line for each row."
                    )
                text = line.strip().strip("\ufeff\x1a\0").strip()
                if number > skip and text and not text.startswith(comment):
                    last = number
                    yield number, text
                elif number - last > limits.MAX_BLANK_ROWS:
                    raise InputError(
                        f"{self.name}, line {number} ends a run of over {limits.MAX_BLANK_ROWS:,} "
                        "blank lines or comments, which is the limit. Remove them."
                    )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn the failures of reading into messages."""
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{self.name} is a damaged gzip file ({error}). Copy it again."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot read {self.name}: {error.strerror or error}. Check its name, and that it "
                "is a file that you may read."
            ) from error

    def _encoding(self) -> str:
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if self.start.startswith(mark):
                return encoding
        # Some exports have a stray zero byte. In UTF-16, every other byte of Latin text is zero.
        if self.start.count(0) <= len(self.start) // 1000 + 1:
            return "utf-8"
        even, odd = self.start[::2].count(0), self.start[1::2].count(0)
        if max(even, odd) > len(self.start) / 4 > 20 * min(even, odd):
            return "utf-16-be" if even > odd else "utf-16-le"
        raise InputError(f"{self.name} is binary, and no table. Give CSV, xlsx or Parquet.")

    def _copy(self, stream: Any, start: bytes) -> Any:
        copy = self.scratch()
        copy.write(start)
        shutil.copyfileobj(stream, copy)
        return copy


@contextmanager
def reporting_damage(name: str, kind: str) -> Iterator[None]:
    """Turn a parser's failure into a message that the file is not of this kind."""
    try:
        yield
    except (MarginError, MemoryError):
        raise
    except Exception as error:  # The parsers raise errors of many kinds.
        raise InputError(
            f"{name} is damaged, or is not {kind} ({error}). Save it again, or as CSV."
        ) from error

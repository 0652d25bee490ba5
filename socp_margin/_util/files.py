"""Write a file whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from socp_margin.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of ``path`` only if the block succeeds."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
            with given.open("wb") as stream:
                yield stream
            return
        target = given.resolve()
        temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with temporary.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check that its folder exists, is "
            "writable and has room."
        ) from error


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as stream:
        stream.write(text.encode())


def suffix_of(path: PathLike, known: tuple[str, ...]) -> str:
    """The path's suffix in lower case, which must be one of ``known``."""
    suffix = Path(path).suffix.lower()
    if suffix not in known:
        raise InputError(
            f"Cannot tell which format to write from the name {str(path)!r}. "
            f"End it in one of {', '.join(known)}."
        )
    return suffix

"""Write a file whole, or not at all."""

import errno
import os
import shutil
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from socp_margin.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_WINDOWS = os.name == "nt"
# Linux follows so many symbolic links before it reports a loop.
_MAX_LINKS = 40
_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# Each temporary file, with the process that is writing it. A forked child must not remove it.
_unfinished: dict[Path, int] = {}


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of ``path`` only if the block succeeds.

    A pipe, a device or an open descriptor such as /dev/stdout is written to as it stands.
    """
    try:
        target = _followed(Path(path))
        if _is_descriptor(target):
            # Opening it anew would erase a file that the shell is appending to.
            with os.fdopen(os.dup(int(target.name)), "wb") as stream:
                if sys.stdout is not None:
                    sys.stdout.flush()
                yield stream
        elif Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as stream:
                yield stream
        else:
            with _temporary(target.parent) as temporary:
                with temporary.open("xb") as stream:
                    yield stream
                    stream.flush()
                    os.fsync(stream.fileno())
                if target.exists():
                    shutil.copymode(target, temporary)
                temporary.replace(target)
    except OSError as error:
        if is_closed_pipe(error):
            raise
        remedy = {
            errno.ELOOP: "A link leads back to itself. Remove it, or choose another name",
            errno.EBADF: "It is not open for writing. Name a file",
        }.get(error.errno or 0, "Check that its folder exists, is writable and has room")
        raise InputError(f"Cannot write {path}: {error.strerror or error}. {remedy}.") from error


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone, which Windows reports as EINVAL."""
    invalid = error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (_WINDOWS and invalid)


def _followed(path: Path) -> Path:
    """The end of a chain of links, or the first descriptor in it."""
    for _ in range(_MAX_LINKS):
        if _is_descriptor(path) or not path.is_symlink():
            return path.absolute()
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _is_descriptor(path: Path) -> bool:
    numbered = path.name.isdecimal() and len(path.name) < 10
    return numbered and os.path.realpath(path.parent) == os.path.realpath("/dev/fd")


@contextmanager
def _temporary(folder: Path) -> Iterator[Path]:
    """A name whose file is removed afterwards, even if a signal ends the process.

    Signals are caught only meanwhile, because Python's handlers wait for a solver to return. Those
    that the program handles or ignores are left to it.
    """
    path = folder / f".{uuid.uuid4().hex}.tmp"
    may_catch = threading.current_thread() is threading.main_thread()
    caught = [
        each for each in _FATAL_SIGNALS if may_catch and signal.getsignal(each) == signal.SIG_DFL
    ]
    _unfinished[path] = os.getpid()
    try:
        for each in caught:
            signal.signal(each, _clean_up_and_exit)
        yield path
    finally:
        try:
            path.unlink(missing_ok=True)
        finally:
            del _unfinished[path]
            for each in caught:
                signal.signal(each, signal.SIG_DFL)


def _clean_up_and_exit(number: int, _frame: object) -> None:
    try:
        for path, process in list(_unfinished.items()):
            if process == os.getpid():
                path.unlink(missing_ok=True)
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as stream:
        stream.write(text.encode())


def suffix_of(path: PathLike, known: tuple[str, ...]) -> str:
    """The path's suffix in lower case, which must be one of ``known``."""
    suffix = next((each for each in known if Path(path).name.lower().endswith(each)), None)
    if suffix is None:
        raise InputError(
            f"Cannot tell which format to write from the name {str(path)!r}. "
            f"End it in one of {', '.join(known)}."
        )
    return suffix

"""Silence a solver that prints although it was told not to."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO


class _Capture(NamedTuple):
    """What one thread has written, and whether that is printed as well."""

    written: list[str]
    echo: bool


_lock = threading.Lock()
_descriptor_lock = threading.RLock()
_STDERR = 2
_captures: dict[int, _Capture] = {}  # The keys identify threads.


class _CapturingStream:
    """A stand-in for sys.stdout that holds back only what the capturing threads write.

    ``contextlib.redirect_stdout`` would also silence the user's other threads.
    """

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        capture = _captures.get(threading.get_ident())
        if capture is not None:
            capture.written.append(text)
            if not capture.echo:
                return len(text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def quiet(*, unless: bool = False) -> Iterator[list[str]]:
    """Hold back this thread's writes to sys.stdout, and list them. It is thread-safe."""
    written: list[str] = []
    if sys.stdout is None:
        yield written
        return
    with _lock:
        if not isinstance(sys.stdout, _CapturingStream):
            sys.stdout = _CapturingStream(sys.stdout)
        _captures[threading.get_ident()] = _Capture(written, echo=unless)
    try:
        yield written
    finally:
        with _lock:
            _captures.pop(threading.get_ident(), None)
            if not _captures and isinstance(sys.stdout, _CapturingStream):
                sys.stdout = sys.stdout.stream


@contextmanager
def quiet_library(*, unless: bool = False) -> Iterator[None]:
    """Discard what a compiled library writes to standard error, where Python cannot catch it.

    The descriptor is the whole process's, so this is for a library with no setting for silence.
    """
    if unless or sys.__stderr__ is None:
        yield
        return
    with _descriptor_lock, Path(os.devnull).open("wb") as nowhere:
        saved = os.dup(_STDERR)
        try:
            os.dup2(nowhere.fileno(), _STDERR)
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)

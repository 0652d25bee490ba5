"""Silence a solver that prints although it was told not to."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

_lock = threading.Lock()
# For each thread that is overheard: what it wrote, and whether to let that through.
_overheard: dict[int, tuple[list[str], bool]] = {}


class _Gate:
    """A stand-in for sys.stdout that holds back only what the overheard threads write."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        written, echo = _overheard.get(threading.get_ident(), ([], True))
        written.append(text)
        return self.stream.write(text) if echo else len(text)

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
        if not isinstance(sys.stdout, _Gate):
            sys.stdout = _Gate(sys.stdout)
        _overheard[threading.get_ident()] = written, unless
    try:
        yield written
    finally:
        with _lock:
            _overheard.pop(threading.get_ident(), None)
            if not _overheard and isinstance(sys.stdout, _Gate):
                sys.stdout = sys.stdout.stream

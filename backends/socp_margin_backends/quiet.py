"""Silence a solver that prints although it was told not to."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

_lock = threading.Lock()
_silenced: set[int] = set()


class _Gate:
    """A stand-in for sys.stdout that drops only what the silenced threads write."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() in _silenced else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def quiet(*, unless: bool = False) -> Iterator[None]:
    """Discard this thread's writes to sys.stdout. Unlike redirect_stdout, it is thread-safe."""
    if unless or sys.stdout is None:
        yield
        return
    with _lock:
        if not isinstance(sys.stdout, _Gate):
            sys.stdout = _Gate(sys.stdout)
        _silenced.add(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _silenced.discard(threading.get_ident())
            if not _silenced and isinstance(sys.stdout, _Gate):
                sys.stdout = sys.stdout.stream

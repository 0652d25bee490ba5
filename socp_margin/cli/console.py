"""Results go to standard output. Notes and progress go to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from socp_margin._util.progress import lines

# Work that ends sooner than this shows no progress in a log, where it would only be noise.
_QUIET_SECONDS = 2.0
_LAST_STANDARD_DESCRIPTOR = 2
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def prepare_streams() -> None:
    """Make the standard streams safe to use, whatever state the caller left them in."""
    # A closed stream's number would go to the next file opened, and so would its output.
    # So each closed one is filled with the null device.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= _LAST_STANDARD_DESCRIPTOR:
        pass
    os.close(descriptor)
    if sys.stdout is None:
        # It is opened for reading, so that rows written here fail and do not vanish.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in (sys.stdout, sys.stderr):
        # A console that lacks a character must not crash the command.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def abandon_output() -> None:
    """Drop what standard output cannot take, which Python would complain of as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(text: object, *, aside: bool = False) -> None:
    """Print text that may come from a file, and so must not drive the terminal."""
    # Whoever closed standard output wants no summary.
    if not aside and sys.__stdout__ is None:
        return
    print(_CONTROLS.sub("\ufffd", str(text)), file=sys.stderr if aside else sys.stdout, flush=True)


@contextmanager
def progress(work: str, *, bar: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the share done: a bar on a terminal, and lines in a log."""
    if bar and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as shown:
            task = shown.add_task(work, total=1.0)
            yield lambda share: shown.update(task, completed=share)
        return
    with lines(work, _QUIET_SECONDS) as advance:
        yield advance

"""Results go to standard output. Notes and progress go to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from socp_margin._util.progress import lines
from socp_margin.cli.wording import FLAGS
from socp_margin.notes import Note

_QUIET_SECONDS = 2.0  # work that ends sooner shows no progress in a log
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def prepare_streams() -> None:
    """Make the standard streams safe to use, whatever state the caller left them in."""
    # A closed stream's number would go to the next file opened, and so would its output.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(descriptor)
    if sys.stdout is None:  # rows written here must fail, and not vanish
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a console that lacks a character must not crash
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
    if not aside and sys.__stdout__ is None:  # whoever closed it wants no summary
        return
    print(_CONTROLS.sub("\ufffd", str(text)), file=sys.stderr if aside else sys.stdout, flush=True)


class Notes(list[str]):
    """The notes so far, kept for a report. Calling it says a note, once."""

    def __call__(self, note: Note | str) -> None:
        text = note if isinstance(note, str) else note.words(FLAGS)
        if text not in self:
            self.append(text)
            say(text, aside=True)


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

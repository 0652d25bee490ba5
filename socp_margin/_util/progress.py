"""How long work tells its caller how far it has come."""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

# Work calls a ``Progress`` with its name, and then the ``Advance`` with the share that is done.
Advance: TypeAlias = Callable[[float], None]
Progress: TypeAlias = Callable[[str], AbstractContextManager[Advance]]


def silent(work: str) -> AbstractContextManager[Advance]:
    """The ``Progress`` that shows nothing."""
    return nullcontext(lambda share: None)


def through(advance: Advance) -> Progress:
    """The ``Progress`` of work that is part of some other, whose ``advance`` it moves."""
    return lambda work: nullcontext(advance)


def part_of(advance: Advance, done: int, parts: int) -> Advance:
    """The ``Advance`` for the next of some equal parts of the work."""
    return lambda share: advance((done + share) / parts)


def lines(work: str, quiet: float = 10.0) -> AbstractContextManager[Advance]:
    """The ``Progress`` that writes lines to standard error, once ``quiet`` seconds have passed."""
    due = time.monotonic() + quiet

    def advance(share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            print(f"{work}: {share:.0%}", file=sys.stderr, flush=True)
            due = time.monotonic() + 2 * quiet

    return nullcontext(advance)

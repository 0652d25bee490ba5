"""How long work tells its caller how far it has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

Advance: TypeAlias = Callable[[float], None]  # takes the share that is done
Progress: TypeAlias = Callable[[str], AbstractContextManager[Advance]]  # takes the work's name


def silent(work: str) -> AbstractContextManager[Advance]:
    """The ``Progress`` that shows nothing."""
    return nullcontext(lambda share: None)

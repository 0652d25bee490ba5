"""Refuse work that cannot fit in memory before it starts."""

from contextlib import suppress
from pathlib import Path

from socp_margin.errors import InputError

_ALWAYS_FITS = 2**28
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(numbers: float, work: str, remedy: str) -> None:
    """Raise InputError unless the machine can hold this many double-precision numbers."""
    needed = 8 * numbers
    if needed > _ALWAYS_FITS and needed > (capacity := _capacity()):
        raise InputError(
            f"{work} needs about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{capacity / 1e9:,.1f} GB. {remedy}"
        )


def _capacity() -> int:
    import psutil

    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or one without a limit
            limits.append(int(Path(path).read_text()))
    return min(limits)

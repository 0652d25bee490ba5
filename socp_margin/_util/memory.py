"""Refuse work that cannot fit in memory before it starts."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from socp_margin.errors import InputError
from socp_margin.notes import Message, Phrase

# Work of up to so many bytes is allowed without asking the system, which would slow small solves.
_ALWAYS_FITS = 2**28
_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def fits(numbers: float) -> bool:
    """Whether the process may hold this many double-precision numbers."""
    return 8 * numbers <= _ALWAYS_FITS or 8 * numbers <= _capacity()


def require_memory(numbers: float, work: str, remedy: str | Phrase) -> None:
    """Raise InputError unless the process may hold this many double-precision numbers."""
    if not fits(numbers):
        raise InputError(
            Message(
                "{work} needs about {needed:,.1f} GB of memory, and this process may use "
                "{allowed:,.1f} GB. {remedy}",
                work=work,
                needed=8 * numbers / 1e9,
                allowed=_capacity() / 1e9,
                remedy=remedy,
            )
        )


def _capacity() -> int:
    import psutil

    limits = [int(psutil.virtual_memory().total)]
    for path in _cgroup_limit_files():
        # The group may not exist, or may have no limit.
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    if sys.platform != "win32":
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
        if allowed != resource.RLIM_INFINITY:
            limits.append(allowed)
    return min(limits)


def _cgroup_limit_files() -> Iterator[Path]:
    """Where the limits of the process's control group and its ancestors may be, in v2 and v1.

    In a container, the root of the hierarchy is the container's own group.
    """
    groups = {}
    with suppress(OSError, ValueError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            groups.update(dict.fromkeys(controllers.split(","), path))
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = PurePosixPath(groups.get(controller, "").lstrip("/"))
        for group in (own, *own.parents):
            yield _CGROUPS / controller / group / name

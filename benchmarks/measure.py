"""Time calls, trace their memory, and print Markdown tables."""

import os
import platform
import statistics
import time
import tracemalloc
from collections.abc import Callable, Sequence
from typing import Any

from threadpoolctl import threadpool_info

from socp_margin._util.text import as_markdown
from socp_margin._util.versions import versions


def timed(
    call: Callable[..., Any], setup: Callable[[], tuple[Any, ...]] = tuple, budget: float = 1.0
) -> tuple[float, Any]:
    """The median seconds of ``call(*setup())`` over about ``budget`` seconds, and its result.

    ``setup`` is not timed. The first call is a warm-up, unless it is the only one.
    """
    times: list[float] = []
    began = time.perf_counter()
    while not times or time.perf_counter() - began < budget or (len(times) < 4 and times[0] < 1):
        arguments = setup()
        start = time.perf_counter()
        result = call(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


def in_turn(calls: Sequence[Callable[[], Any]], rounds: int) -> list[tuple[float, Any]]:
    """``timed`` for each call, taking turns, so that a drift in the machine's speed is shared."""
    found = [[timed(call, budget=1 / rounds) for call in calls] for _ in range(rounds)]
    return [(statistics.median(s for s, _ in own), own[0][1]) for own in zip(*found, strict=True)]


def peak_bytes(call: Callable[[], Any]) -> int:
    """The most memory that Python and NumPy hold during the call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    body = [[str(cell) for cell in row] for row in rows]
    print(f"\n### {title}\n\n{as_markdown([header, *body])}", flush=True)


def machine() -> str:
    pools = {f"{p.get('architecture')}, {p['num_threads']} threads" for p in threadpool_info()}
    packages = ["cvxpy", "clarabel", "ecos", "scs", "pyomo", "scikit-learn"]
    software = ", ".join(f"{name} {version}" for name, version in versions(packages).items())
    return f"{platform.machine()}, {os.cpu_count()} cores, BLAS {'; '.join(pools)}. {software}."

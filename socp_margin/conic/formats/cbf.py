"""The Conic Benchmark Format."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from socp_margin._util.types import Array
from socp_margin.conic.standard import StandardForm

_CONES = {"zero": "L=", "nonnegative": "L+", "cone": "Q"}


def write(program: StandardForm, stream: BinaryIO) -> None:
    """Write version 1 of the format, which has all that a second-order cone program needs."""
    stream.writelines(f"{line}\n".encode() for line in _lines(program))


def _lines(program: StandardForm) -> Iterator[str]:
    n, G = len(program.columns), program.G.tocoo()
    yield from ["VER", "1", "", "OBJSENSE", "MIN", "", "VAR", f"{n} 1", f"F {n}", ""]
    yield from ["CON", f"{len(program.h)} {len(program.segments)}"]
    yield from (f"{_CONES[segment.kind]} {len(segment.rows)}" for segment in program.segments)
    yield from _vector("OBJACOORD", program.c)
    if program.offset:
        yield from ["", "OBJBCOORD", repr(program.offset)]
    entries = zip(G.row.tolist(), G.col.tolist(), G.data.tolist(), strict=True)
    yield from _section("ACOORD", G.nnz, (f"{i} {j} {value!r}" for i, j, value in entries))
    yield from _vector("BCOORD", program.h)


def _vector(keyword: str, values: Array) -> Iterator[str]:
    lines = [f"{i} {value!r}" for i, value in enumerate(values.tolist()) if value]
    return _section(keyword, len(lines), lines)


def _section(keyword: str, count: int, lines: Iterable[str]) -> Iterator[str]:
    if count:
        yield from ["", keyword, str(count)]
        yield from lines

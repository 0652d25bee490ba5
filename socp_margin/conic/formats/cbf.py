"""Write the Conic Benchmark Format."""

import gzip
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from socp_margin._util.types import Array
from socp_margin.conic.standard import StandardForm

_CONES = {"zero": "L=", "nonnegative": "L+", "cone": "Q"}


def write(program: StandardForm, stream: BinaryIO) -> None:
    """Write version 1 of the format, which has all that a second-order cone program needs."""
    stream.writelines(f"{line}\n".encode() for line in _lines(program))


def write_gzipped(program: StandardForm, stream: BinaryIO) -> None:
    """The same, compressed. No time is recorded, so equal programs give equal files."""
    with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
        packed.write("".join(f"{line}\n" for line in _lines(program)).encode())


def _lines(program: StandardForm) -> Iterator[str]:
    n, G = len(program.c), program.G.tocoo()
    sense, sign = ("MAX", -1.0) if program.maximise else ("MIN", 1.0)
    segments = [segment for segment in program.segments if segment.rows]
    yield from ["VER", "1", "", "OBJSENSE", sense, "", "VAR", f"{n} 1", f"F {n}", ""]
    yield from ["CON", f"{len(program.h)} {len(segments)}"]
    yield from (f"{_CONES[segment.kind]} {len(segment.rows)}" for segment in segments)
    yield from _vector("OBJACOORD", sign * program.c)
    if program.offset:
        yield from ["", "OBJBCOORD", repr(sign * program.offset)]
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

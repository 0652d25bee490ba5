"""Write the Conic Benchmark Format."""

import gzip
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic.standard import StandardForm

_CONES = {"zero": "L=", "nonnegative": "L+", "cone": "Q"}
# Higher levels are much slower, and hardly shrink a list of numbers further.
_COMPRESSION_LEVEL = 6


def write(form: StandardForm, stream: BinaryIO) -> None:
    """Write version 1 of the format, which has all that a second-order cone program needs."""
    stream.writelines(f"{line}\n".encode() for line in _lines(form))


def write_gzipped(form: StandardForm, stream: BinaryIO) -> None:
    """The same, compressed. No time is recorded, so equal programs give equal files."""
    with gzip.GzipFile(
        "", "wb", compresslevel=_COMPRESSION_LEVEL, fileobj=stream, mtime=0
    ) as packed:
        packed.write("".join(f"{line}\n" for line in _lines(form)).encode())


def _lines(form: StandardForm) -> Iterator[str]:
    n = len(form.c)
    G = form.G.tocoo()
    segments = [segment for segment in form.segments if segment.rows]
    yield from ["VER", "1", ""]
    yield from ["OBJSENSE", "MAX" if form.maximise else "MIN", ""]
    yield from ["VAR", f"{n} 1", f"F {n}"]
    integers = np.flatnonzero(form.integers).tolist()
    yield from _section("INT", len(integers), map(str, integers))
    yield from ["", "CON", f"{len(form.h)} {len(segments)}"]
    yield from (f"{_CONES[segment.kind]} {len(segment.rows)}" for segment in segments)
    yield from _vector("OBJACOORD", form.sense * form.c)
    if form.offset:
        yield from ["", "OBJBCOORD", repr(form.sense * form.offset)]
    entries = zip(G.row.tolist(), G.col.tolist(), G.data.tolist(), strict=True)
    yield from _section("ACOORD", G.nnz, (f"{i} {j} {value!r}" for i, j, value in entries))
    yield from _vector("BCOORD", form.h)


def _vector(keyword: str, values: Array) -> Iterator[str]:
    lines = [f"{i} {value!r}" for i, value in enumerate(values.tolist()) if value]
    return _section(keyword, len(lines), lines)


def _section(keyword: str, count: int, lines: Iterable[str]) -> Iterator[str]:
    if count:
        yield from ["", keyword, str(count)]
        yield from lines

"""Free-format MPS, with a QCMATRIX section for each cone."""

from collections.abc import Iterator
from typing import BinaryIO

from socp_margin.conic.standard import StandardForm


def write(program: StandardForm, stream: BinaryIO) -> None:
    """Each row of a cone defines a new variable, and the cone is Σ tail² − head² ≤ 0, head ≥ 0."""
    stream.writelines(f"{line}\n".encode() for line in _lines(program))


def _lines(program: StandardForm) -> Iterator[str]:
    rows = [f"{_name(s.name)}.{k}" for s in program.segments for k in range(len(s.rows))]
    cones = {
        _name(s.name): [f"{rows[i]}.value" for i in s.rows]
        for s in program.segments
        if s.kind == "cone"
    }
    columns = [_name(column) for column in program.columns]
    sign = -1.0 if program.maximise else 1.0

    yield "NAME conic_program"
    yield from ["OBJSENSE", "    MAX"] if program.maximise else []
    yield from ["ROWS", " N  objective"]
    for segment in program.segments:
        yield from (
            f" {'G' if segment.kind == 'nonnegative' else 'E'}  {rows[i]}" for i in segment.rows
        )
    yield from (f" L  {cone}" for cone in cones)

    yield "COLUMNS"
    G = program.G.tocsc()
    for j, column in enumerate(columns):
        yield _entry(column, "objective", sign * float(program.c[j]) + 0.0)
        span = slice(G.indptr[j], G.indptr[j + 1])
        for i, value in zip(G.indices[span].tolist(), G.data[span].tolist(), strict=True):
            yield _entry(column, rows[i], value)
    for members in cones.values():
        yield from (_entry(member, member.removesuffix(".value"), -1.0) for member in members)

    yield "RHS"
    constants = zip(["objective", *rows], [sign * program.offset, *program.h.tolist()], strict=True)
    yield from (_entry("rhs", row, -value) for row, value in constants if value)

    yield "BOUNDS"  # a head keeps the format's default lower bound of 0
    free = columns + [tail for _, *tails in cones.values() for tail in tails]
    yield from (f" FR bound     {column}" for column in free)

    for cone, (head, *tails) in cones.items():
        yield f"QCMATRIX   {cone}"
        yield _entry(head, head, -1.0)
        yield from (_entry(tail, tail, 1.0) for tail in tails)
    yield "ENDATA"


def _entry(first: str, second: str, value: float) -> str:
    return f"    {first:<8}  {second:<8}  {value!r}"


def _name(name: str) -> str:
    return "_".join(name.split())

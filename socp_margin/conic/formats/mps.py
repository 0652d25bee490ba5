"""Free-format MPS, with a QCMATRIX section for each cone."""

from collections.abc import Iterator
from typing import BinaryIO

from socp_margin.conic.standard import StandardForm


def write(form: StandardForm, stream: BinaryIO) -> None:
    """Each row of a cone defines a new variable, and the cone is Σ tail² − head² ≤ 0, head ≥ 0."""
    stream.writelines(f"{line}\n".encode() for line in _lines(form))


def _lines(form: StandardForm) -> Iterator[str]:
    columns = [_name(column) for column in form.columns]
    rows: list[str] = []
    cones: dict[str, list[str]] = {}  # Each cone has a variable for each row, the head's first.
    for segment in form.segments:
        own_rows = [f"{_name(segment.name)}.{k}" for k in range(len(segment.rows))]
        rows += own_rows
        if segment.kind == "cone":
            cones[_name(segment.name)] = [f"{row}.value" for row in own_rows]

    yield "NAME conic_program"
    if form.maximise:
        yield from ["OBJSENSE", "    MAX"]
    yield from ["ROWS", " N  objective"]
    for segment in form.segments:
        relation = "G" if segment.kind == "nonnegative" else "E"
        yield from (f" {relation}  {rows[i]}" for i in segment.rows)
    yield from (f" L  {cone}" for cone in cones)

    yield "COLUMNS"
    G = form.G.tocsc()
    costs = (form.sense * form.c + 0.0).tolist()  # Adding zero turns −0 into 0.
    for j, column in enumerate(columns):
        yield _entry(column, "objective", costs[j])
        span = slice(G.indptr[j], G.indptr[j + 1])
        for i, value in zip(G.indices[span].tolist(), G.data[span].tolist(), strict=True):
            yield _entry(column, rows[i], value)
    for variables in cones.values():
        for variable in variables:
            yield _entry(variable, variable.removesuffix(".value"), -1.0)

    yield "RHS"
    if form.offset:
        yield _entry("rhs", "objective", -form.sense * form.offset)
    for row, constant in zip(rows, form.h.tolist(), strict=True):
        if constant:
            yield _entry("rhs", row, -constant)

    yield "BOUNDS"  # A head keeps the format's default lower bound of 0.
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
    """The name without spaces, which separate the format's fields."""
    return "_".join(name.split())

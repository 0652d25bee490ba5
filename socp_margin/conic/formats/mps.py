"""Free-format MPS, with a QCMATRIX section for each cone."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from typing import BinaryIO

from socp_margin.conic.standard import StandardForm

# A space ends a field, $ and * start comments, and quotes mark integer variables.
_ILLEGAL = re.compile(r"""[^!-~]|[$*'"\\]""")
# Readers allow 255 characters, and this leaves room for a number that tells two names apart.
_LONGEST_NAME = 240
# Some readers take a name for a section's heading, in either case and wherever it stands.
_HEADINGS = """
    NAME OBJSENSE OBJSENS OBJNAME MAX MIN MAXIMIZE MINIMIZE ROWS USERCUTS LAZYCONS DELAYEDROWS
    MODELCUTS COLUMNS RHS RANGES BOUNDS SOS SETS QSECTION QMATRIX QUADOBJ QCMATRIX CSECTION
    INDICATORS GENCONS PWLOBJ PWLNAM PWLCON ENDATA
"""
_RESERVED = frozenset([*_HEADINGS.lower().split(), "objective", "bound"])


def write(form: StandardForm, stream: BinaryIO) -> None:
    """Each row of a cone defines a new variable, and the cone is Σ tail² − head² ≤ 0, head ≥ 0."""
    stream.writelines(f"{line}\n".encode() for line in _lines(form))


def _lines(form: StandardForm) -> Iterator[str]:
    columns, rows, cones = _names(form)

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
    for is_integer, run in groupby(range(len(columns)), key=lambda j: form.integers[j]):
        if is_integer:
            yield _marker("INTORG")
        for j in run:
            yield _entry(columns[j], "objective", costs[j])
            span = slice(G.indptr[j], G.indptr[j + 1])
            for i, value in zip(G.indices[span].tolist(), G.data[span].tolist(), strict=True):
                yield _entry(columns[j], rows[i], value)
        if is_integer:
            yield _marker("INTEND")
    values = [variable for variables in cones.values() for variable in variables]
    cone_rows = rows[form.cones.linear :]
    for variable, row in zip(values, cone_rows, strict=True):
        yield _entry(variable, row, -1.0)

    yield "RHS"
    if form.offset:
        yield _entry("rhs", "objective", -form.sense * form.offset)
    for row, constant in zip(rows, form.h.tolist(), strict=True):
        if constant:
            yield _entry("rhs", row, -constant)

    # A head keeps the format's default lower bound of 0. An integer column must be listed here like
    # any other, since many readers take one without bounds to be binary.
    yield "BOUNDS"
    free = columns + [tail for _, *tails in cones.values() for tail in tails]
    yield from (f" FR bound     {column}" for column in free)

    for cone, (head, *tails) in cones.items():
        yield f"QCMATRIX   {cone}"
        yield _entry(head, head, -1.0)
        yield from (_entry(tail, tail, 1.0) for tail in tails)
    yield "ENDATA"


def _entry(first: str, second: str, value: float) -> str:
    return f"    {first:<8}  {second:<8}  {value!r}"


def _marker(word: str) -> str:
    """The line that opens or closes a run of integer columns."""
    return f"    MARKER    'MARKER'                 '{word}'"


def _names(form: StandardForm) -> tuple[list[str], list[str], dict[str, list[str]]]:
    """The columns, the rows, and each cone with a variable for each row, the head's first."""
    cones = [segment for segment in form.segments if segment.kind == "cone"]
    rows = [f"{name}.{k}" for name, _, own in form.segments for k in range(len(own))]
    values = [f"{rows[i]}.value" for cone in cones for i in cone.rows]
    columns = form.columns
    names = iter(_distinct([*columns, *rows, *(cone.name for cone in cones), *values]))

    def take(count: int) -> list[str]:
        return list(islice(names, count))

    columns, rows, cone_names = take(len(columns)), take(len(rows)), take(len(cones))
    sizes = [len(cone.rows) for cone in cones]
    return columns, rows, {name: take(size) for name, size in zip(cone_names, sizes, strict=True)}


def _distinct(wanted: list[str]) -> list[str]:
    """A legal name for each, with ~2, ~3 and so on after one that is taken or reserved."""
    names = [_legal(name) for name in wanted]
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    # The names that were legal already choose first, so that they stay as the user wrote them.
    for i in sorted(range(len(names)), key=lambda i: names[i] != wanted[i]):
        stem = names[i]
        while names[i] in taken or names[i].lower() in _RESERVED:
            repeats[stem] += 1
            names[i] = f"{stem}~{repeats[stem] + 1}"
        taken.add(names[i])
    return names


def _legal(name: str) -> str:
    """The name in printable ASCII. Other letters are spelt by their codes, as α is _u03b1."""
    spelt = name.encode("ascii", "backslashreplace").decode()
    return _ILLEGAL.sub("_", spelt)[:_LONGEST_NAME] or "_"

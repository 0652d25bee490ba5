"""A program as one sparse matrix, which is how solvers, the check and file formats see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import frozen
from socp_margin._util.types import Array, Matrix
from socp_margin.conic.cones import Cones
from socp_margin.conic.program import Affine, Cone, ConicProgram, Linear

Kind: TypeAlias = Literal["zero", "nonnegative", "cone"]
KINDS: tuple[Kind, ...] = ("zero", "nonnegative", "cone")

_forms: "WeakKeyDictionary[ConicProgram, StandardForm]" = WeakKeyDictionary()


class Segment(NamedTuple):
    """The consecutive rows of one block. The first row of a second-order cone is its head."""

    name: str
    kind: Kind
    rows: range


@dataclass(frozen=True, eq=False)
class StandardForm:
    """The standard form: minimise cᵀx + offset with Gx + h in the segments' cones.

    x is the ``variables`` side by side, G is CSR, and the segments are in the order of ``KINDS``. A
    cone's weight is multiplied into its tail. If the program is to ``maximise``, c and the offset
    are its objective's, negated. The multipliers z lie in the dual cone, with Gᵀz = c.
    """

    variables: Mapping[str, int | None]
    c: Array
    offset: float
    G: Matrix
    h: Array
    segments: Sequence[Segment]
    maximise: bool = False

    @classmethod
    def of(cls, program: ConicProgram) -> "StandardForm":
        """Stack the program's blocks. A backend and the check share the result, read-only."""
        if (form := _forms.get(program)) is None:
            form = _forms[program] = _stack(program)
        return form

    @cached_property
    def cones(self) -> Cones:
        """The cones that the rows lie in."""
        sizes: dict[Kind, list[int]] = {kind: [] for kind in KINDS}
        for segment in self.segments:
            sizes[segment.kind].append(len(segment.rows))
        zero, nonnegative, cones = sizes.values()
        return Cones(sum(zero), sum(nonnegative), np.array(cones, dtype=np.intp))

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each variable lies in x."""
        return _spans(self.variables)

    @property
    def columns(self) -> list[str]:
        """A name for each entry of x."""
        return [
            name if size is None else f"{name}_{j}"
            for name, size in self.variables.items()
            for j in range(size or 1)
        ]

    def values(self, x: Array) -> dict[str, Array]:
        """A vector for each variable."""
        return {name: x[span] for name, span in self.spans.items()}

    def duals(self, z: Array) -> dict[str, Array]:
        """A vector of multipliers for each block."""
        return {name: z[rows.start : rows.stop] for name, _, rows in self.segments}

    def point(self, values: Mapping[str, Any]) -> Array | None:
        """x from a backend's ``values``, unless one is absent, of the wrong size or not finite."""
        return _joined(values, {name: size or 1 for name, size in self.variables.items()})

    def multipliers(self, duals: Mapping[str, Any]) -> Array | None:
        """z from a backend's ``duals``, on the same conditions."""
        return _joined(duals, {name: len(rows) for name, _, rows in self.segments})

    def program(self) -> ConicProgram:
        """The program with this form, in time that grows with the non-zeros and the blocks."""
        G, names = sparse.csr_array(self.G), list(self.variables)
        G.sum_duplicates()
        starts = np.array([span.start for span in self.spans.values()])
        owners = np.searchsorted(starts, G.indices, "right") - 1
        rows = np.repeat(np.arange(G.shape[0]), np.diff(G.indptr))

        def affine(first: int, stop: int) -> Affine:
            own, terms = np.arange(G.indptr[first], G.indptr[stop]), {}
            own = own[np.argsort(owners[own], kind="stable")]
            for part in np.split(own, np.flatnonzero(np.diff(owners[own])) + 1) if len(own) else ():
                k, indptr = owners[part[0]], np.searchsorted(rows[part], np.arange(first, stop + 1))
                shape = stop - first, self.variables[names[k]] or 1
                matrix = sparse.csr_array(
                    (G.data[part], G.indices[part] - starts[k], indptr), shape
                )
                frozen(matrix.data)
                terms[names[k]] = matrix
            return Affine(terms, self.h[first:stop])

        blocks = [
            Cone(name, affine(span.start, span.start + 1), affine(span.start + 1, span.stop))
            if kind == "cone"
            else Linear(name, affine(span.start, span.stop), equality=kind == "zero")
            for name, kind, span in self.segments
        ]
        sign = -1.0 if self.maximise else 1.0
        costs = {
            name: sign * part + 0.0 for name, part in self.values(self.c).items() if part.any()
        }
        objective = Affine(costs, sign * self.offset + 0.0)
        return ConicProgram(self.variables, objective, blocks, maximise=self.maximise)


def _stack(program: ConicProgram) -> StandardForm:
    spans = _spans(program.variables)
    n = max((span.stop for span in spans.values()), default=0)
    parts: list[tuple[Affine, float]] = []
    segments, m = [], 0
    for block in sorted(program.blocks, key=lambda b: 2 if isinstance(b, Cone) else not b.equality):
        kind: Kind
        if isinstance(block, Cone):
            kind, size = "cone", 1 + block.tail.size
            parts += (block.head, 1.0), (block.tail, block.weight)
        else:
            kind, size = "zero" if block.equality else "nonnegative", block.body.size
            parts.append((block.body, 1.0))
        segments.append(Segment(block.name, kind, range(m, m := m + size)))
    G, h = _rows(parts, spans, n)
    c, offset = _rows([(program.objective, -1.0 if program.maximise else 1.0)], spans, n)
    costs = frozen(c.toarray()[0])
    return StandardForm(
        program.variables, costs, float(offset[0]), G, frozen(h), segments, program.maximise
    )


def _rows(
    parts: list[tuple[Affine, float]], spans: dict[str, slice], n: int
) -> tuple[Matrix, Array]:
    """Weighted expressions, one below another. SciPy's own stacking is far slower on small ones."""
    empty, m = sparse.csr_array((0, 1)), 0
    terms = [(empty, 0, 0, 0.0)]  # each matrix, its first row and column, and its weight
    for part, weight in parts:
        for name, matrix in part.terms.items():
            stored = sparse.csr_array(matrix) if isinstance(matrix, np.ndarray) else matrix
            terms.append((stored, m, spans[name].start, weight))
        m += part.size
    matrices, firsts, columns, weights = zip(*terms, strict=True)
    counts, lengths = [len(each.data) for each in matrices], [len(each.indptr) for each in matrices]
    # Each indptr ends one past its last row. That entry is given no non-zeros.
    per_row = np.maximum(np.diff(np.concatenate([each.indptr for each in matrices]), append=0), 0)
    shifts = np.repeat(np.subtract(firsts, np.cumsum(lengths) - lengths), lengths)
    rows = np.repeat(np.arange(len(per_row)) + shifts, per_row)
    data = np.concatenate([each.data for each in matrices]) * np.repeat(weights, counts)
    places = np.concatenate([each.indices for each in matrices]) + np.repeat(columns, counts)
    G = sparse.csr_array((data, (rows, places)), shape=(m, n))
    G.eliminate_zeros()
    constants = np.concatenate([np.empty(0), *(part.constant for part, _ in parts)])
    return G, constants * np.repeat([w for _, w in parts], [part.size for part, _ in parts] or 0)


def _spans(variables: Mapping[str, int | None]) -> dict[str, slice]:
    end = 0
    return {name: slice(end, end := end + (size or 1)) for name, size in variables.items()}


def _joined(vectors: Mapping[str, Any], sizes: Mapping[str, int]) -> Array | None:
    parts = [np.empty(0)]
    for name, size in sizes.items():
        parts.append(part := np.asarray(vectors.get(name, ()) if size else ()).ravel())
        if len(part) != size:
            return None
    joined = np.concatenate(parts).astype(float)
    return joined if np.isfinite(joined).all() else None

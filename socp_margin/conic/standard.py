"""A program as one sparse matrix, which is how solvers, the check and file formats see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from socp_margin._util.caching import cached
from socp_margin._util.linalg import dense, frozen
from socp_margin._util.types import Array, Indices, Mask, Matrix
from socp_margin.conic.cones import Cones
from socp_margin.conic.program import (
    Affine,
    Cone,
    ConicProgram,
    Linear,
    integer_masks,
    require_different_names,
    require_finite,
)
from socp_margin.conic.transform import unused_name

Kind: TypeAlias = Literal["zero", "nonnegative", "cone"]
KINDS: tuple[Kind, ...] = ("zero", "nonnegative", "cone")

# Stacking a large program is slow, so its form is kept for as long as the program lives.
_forms: "WeakKeyDictionary[ConicProgram, StandardForm]" = WeakKeyDictionary()


class Segment(NamedTuple):
    """The consecutive rows of one block. The first row of a second-order cone is its head."""

    name: str
    kind: Kind
    rows: range


@dataclass(frozen=True, eq=False)
class StandardForm:
    """The standard form: minimise cᵀx + offset + ‖Fx + f‖² with Gx + h in the segments' cones.

    x is the ``variables`` side by side, G and F are CSR, and the segments are in the order of
    ``KINDS``. A cone's weight is multiplied into its tail. If the program is to ``maximise``, c and
    the offset are its objective's, negated. F and f have no rows if the objective is linear.
    ``integers`` is a mask over x, of the entries that must be whole.

    The multipliers z lie in the dual cone, with Gᵀz = c + Fᵀy. The *slopes* y are those of the
    squares, which are 2(Fx + f) at the optimum.
    """

    variables: Mapping[str, int | None]
    c: Array
    offset: float
    G: Matrix
    h: Array
    segments: Sequence[Segment]
    maximise: bool = False
    F: Matrix = field(default=None, kw_only=True)
    f: Array = field(default_factory=lambda: np.empty(0), kw_only=True)
    integers: Mask = field(default_factory=lambda: np.zeros(0, bool), kw_only=True)

    def __post_init__(self) -> None:
        if self.F is None or (not self.has_squares and self.F.shape[1] != len(self.c)):
            object.__setattr__(self, "F", sparse.csr_array((0, len(self.c))))
        if len(self.integers) != len(self.c) and not self.has_integers:
            object.__setattr__(self, "integers", np.zeros(len(self.c), bool))

    @classmethod
    def of(cls, program: ConicProgram) -> "StandardForm":
        """Stack the program's blocks. A backend and the check share the result, read-only."""
        if isinstance(program, StackedProgram):
            return program.form
        if program not in _forms:
            _forms[program] = _stack(program)
        return _forms[program]

    @property
    def sense(self) -> float:
        """The factor that turns the form's objective into the program's own."""
        return -1.0 if self.maximise else 1.0

    @property
    def has_squares(self) -> bool:
        """Whether the objective is quadratic."""
        return len(self.f) > 0

    @property
    def has_integers(self) -> bool:
        """Whether any entry of x must be whole."""
        return bool(self.integers.any())

    @property
    def is_linear(self) -> bool:
        """Whether there are no cones and no squares."""
        return not (self.has_squares or len(self.cones.sizes))

    def relaxed(self) -> "StandardForm":
        """The form in which every variable is continuous."""
        return replace(self, integers=np.zeros_like(self.integers))

    def restricted(self, rows: Indices) -> "StandardForm":
        """These rows, which are in order and make up whole cones, with no objective or integers."""
        cones = self.cones
        zero, linear = np.searchsorted(rows, [cones.zero, cones.linear]).tolist()
        segments = segments_of(Cones(zero, linear - zero, cones.sizes[np.isin(cones.heads, rows)]))
        costs = np.zeros(len(self.c))
        return StandardForm(self.variables, costs, 0.0, self.G[rows], self.h[rows], segments)

    @cached_property
    def squares_name(self) -> str:
        """The key of the slopes among a backend's duals, which no block or variable has."""
        return unused_name("squares", {*self.variables, *(name for name, _, _ in self.segments)})

    def objective_at(self, x: Array) -> float:
        """The objective that is minimised."""
        rows = self.F @ x + self.f
        return float(self.c @ x + self.offset + rows @ rows)

    def gradient(self, x: Array) -> Array:
        """The gradient of the objective that is minimised."""
        return np.asarray(self.c + 2 * (self.F.T @ (self.F @ x + self.f)))

    @cached_property
    def cones(self) -> Cones:
        """The cones that the rows lie in."""
        sizes: dict[Kind, list[int]] = {kind: [] for kind in KINDS}
        for segment in self.segments:
            sizes[segment.kind].append(len(segment.rows))
        return Cones(
            zero=sum(sizes["zero"]),
            nonnegative=sum(sizes["nonnegative"]),
            sizes=np.array(sizes["cone"], dtype=np.intp),
        )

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

    def slopes(self, duals: Mapping[str, Any]) -> Array | None:
        """y from a backend's ``duals``, on the same conditions.

        A cone fixes only half the digits of x, so 2(Fx + f) is a poor substitute for these.
        """
        return _joined(duals, {self.squares_name: len(self.f)} if self.has_squares else {})

    def admissible_multipliers(self, z: Array) -> Array:
        """z moved into the dual cone, or zeros if there are no costs, since those are exact."""
        return self.cones.into_dual_cone(z if self.c.any() or self.F.nnz else 0 * z)

    def program(self) -> ConicProgram:
        """The program with this form. Its blocks are written only if someone reads them."""
        require_different_names([*self.variables, *(name for name, _, _ in self.segments)])
        form = replace(
            self,
            variables=dict(self.variables),
            c=_finite_copy(self.c),
            offset=float(require_finite(np.array(self.offset))),
            G=_canonical_copy(self.G),
            h=_finite_copy(self.h),
            segments=tuple(self.segments),
            F=_canonical_copy(self.F),
            f=_finite_copy(self.f),
            integers=np.array(self.integers, dtype=bool),
        )
        return StackedProgram.of(form)


class StackedProgram(ConicProgram):
    """A program that is held as its standard ``form``, from which its parts are written on demand.

    Solvers and the check read only the form, so a model of many thousand constraints need never
    become as many blocks. A copy altered by ``dataclasses.replace`` is stacked afresh.
    """

    form: StandardForm

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(form=_stack(self))

    @classmethod
    def of(cls, form: StandardForm) -> Self:
        """The program with a form that is known to be valid, and that nobody will change."""
        program = cls.__new__(cls)
        # The fields are frozen, so they cannot be assigned in the usual way.
        vars(program).update(form=form, variables=form.variables, maximise=form.maximise)
        return program

    @cached
    def objective(self) -> Affine:
        form = self.form
        # Adding zero turns −0 into 0.
        costs = form.values(form.sense * form.c + 0.0)
        terms = {name: vector for name, vector in costs.items() if vector.any()}
        return Affine(terms, form.sense * form.offset + 0.0)

    @cached
    def squares(self) -> Affine | None:
        form = self.form
        if not form.has_squares:
            return None
        return _RowReader(form, form.F, form.f).affine(range(len(form.f)))

    @cached
    def integers(self) -> Mapping[str, Any]:
        form = self.form
        if not form.has_integers:
            return {}
        masks = {name: form.integers[span] for name, span in form.spans.items()}
        return integer_masks(form.variables, masks)

    @cached
    def blocks(self) -> Sequence[Cone | Linear]:
        reader = _RowReader(self.form, self.form.G, self.form.h)
        blocks: list[Cone | Linear] = []
        for name, kind, rows in self.form.segments:
            if kind == "cone":
                blocks.append(Cone(name, reader.affine(rows[:1]), reader.affine(rows[1:])))
            else:
                blocks.append(Linear(name, reader.affine(rows), equality=kind == "zero"))
        return tuple(blocks)

    @property
    def block_names(self) -> list[str]:
        if "blocks" in vars(self):
            return super().block_names
        return [name for name, _, _ in self.form.segments]

    @property
    def has_squares(self) -> bool:
        return self.form.has_squares

    @property
    def has_integers(self) -> bool:
        return self.form.has_integers

    def with_objective(
        self, objective: Affine, *, maximise: bool = False, squares: Affine | None = None
    ) -> ConicProgram:
        alone = _stack(
            ConicProgram(self.variables, objective, (), maximise=maximise, squares=squares)
        )
        form = self.form
        return self.of(
            replace(alone, G=form.G, h=form.h, segments=form.segments, integers=form.integers)
        )


def segments_of(cones: Cones) -> list[Segment]:
    """A block for each cone, but only two for the linear rows, as thousands would be slow."""
    segments = [
        Segment("equalities", "zero", range(cones.zero)),
        Segment("inequalities", "nonnegative", range(cones.zero, cones.linear)),
    ]
    for k, (head, size) in enumerate(zip(cones.heads.tolist(), cones.sizes.tolist(), strict=True)):
        segments.append(Segment(f"cone {k + 1}", "cone", range(head, head + size)))
    return [segment for segment in segments if segment.rows]


def _finite_copy(vector: Array) -> Array:
    return require_finite(frozen(np.array(vector, dtype=float)))


def _canonical_copy(matrix: Matrix) -> Matrix:
    """A CSR copy with its entries in order, none of them repeated or zero."""
    copy = sparse.csr_array(matrix, dtype=float, copy=True)
    copy.sum_duplicates()
    copy.eliminate_zeros()
    require_finite(copy.data)
    return copy


class _RowReader:
    """A reader of rows of Gx + h as expressions. Slicing G for each block would be far slower."""

    def __init__(self, form: StandardForm, G: Matrix, h: Array) -> None:
        self._form = form
        self._h = h
        self._names = list(form.variables)
        self._G = G
        self._first_columns = np.array([span.start for span in form.spans.values()])
        # These hold the variable and the row of each non-zero.
        self._variables = np.searchsorted(self._first_columns, self._G.indices, "right") - 1
        self._rows = np.repeat(np.arange(self._G.shape[0]), np.diff(self._G.indptr))

    def affine(self, rows: range) -> Affine:
        """These consecutive rows, with a matrix for each variable that they use."""
        G, terms = self._G, {}
        for entries in self._entries_by_variable(rows):
            variable = self._variables[entries[0]]
            name = self._names[variable]
            columns = G.indices[entries] - self._first_columns[variable]
            indptr = np.searchsorted(self._rows[entries], np.arange(rows.start, rows.stop + 1))
            shape = (len(rows), self._form.variables[name] or 1)
            terms[name] = sparse.csr_array((G.data[entries], columns, indptr), shape)
            frozen(terms[name].data)  # An Affine need not copy a read-only matrix.
        return Affine(terms, self._h[rows.start : rows.stop])

    def _entries_by_variable(self, rows: range) -> list[Indices]:
        """The positions in G's data of these rows' non-zeros, in a group for each variable."""
        entries = np.arange(self._G.indptr[rows.start], self._G.indptr[rows.stop])
        if not len(entries):
            return []
        entries = entries[np.argsort(self._variables[entries], kind="stable")]
        return np.split(entries, np.flatnonzero(np.diff(self._variables[entries])) + 1)


def _kind(block: Cone | Linear) -> Kind:
    if isinstance(block, Cone):
        return "cone"
    return "zero" if block.equality else "nonnegative"


def _stack(program: ConicProgram) -> StandardForm:
    spans = _spans(program.variables)
    parts: list[tuple[Affine, float]] = []
    segments = []
    start = 0
    for block in sorted(program.blocks, key=lambda block: KINDS.index(_kind(block))):
        if isinstance(block, Cone):
            parts += [(block.head, 1.0), (block.tail, block.weight)]
            size = 1 + block.tail.size
        else:
            parts.append((block.body, 1.0))
            size = block.body.size
        segments.append(Segment(block.name, _kind(block), range(start, start + size)))
        start += size
    G, h = _stack_rows(parts, spans)
    sense = -1.0 if program.maximise else 1.0
    c = np.zeros(G.shape[1])
    for name, row in program.objective.terms.items():
        c[spans[name]] += sense * dense(row)[0]
    F, f = _stack_rows([] if program.squares is None else [(program.squares, 1.0)], spans)
    integers = np.zeros(len(c), bool)
    for name, mask in program.integers.items():
        integers[spans[name]] = mask
    return StandardForm(
        variables=program.variables,
        c=frozen(c),
        offset=sense * float(program.objective.constant[0]),
        G=G,
        h=frozen(h),
        segments=segments,
        maximise=program.maximise,
        F=F,
        f=frozen(f),
        integers=integers,
    )


def _stack_rows(parts: list[tuple[Affine, float]], spans: dict[str, slice]) -> tuple[Matrix, Array]:
    """Weighted expressions, one below another. SciPy's own stacking is far slower on small ones."""
    width = max((span.stop for span in spans.values()), default=0)
    if not parts:
        return sparse.csr_array((0, width)), np.empty(0)

    # The empty term gives the arrays below something to join when no expression has a variable.
    terms = [(*_entries(np.empty((0, 0))), 0, 0, 0.0)]
    height = 0
    for part, weight in parts:
        for name, matrix in part.terms.items():
            terms.append((*_entries(matrix), height, spans[name].start, weight))
        height += part.size
    data, rows, columns, first_rows, first_columns, weights = zip(*terms, strict=True)

    counts = [len(entries) for entries in data]
    positions = (
        np.concatenate(rows) + np.repeat(first_rows, counts),
        np.concatenate(columns) + np.repeat(first_columns, counts),
    )
    weighted = np.concatenate(data) * np.repeat(weights, counts)
    G = sparse.csr_array((weighted, positions), shape=(height, width))
    G.eliminate_zeros()

    constants = np.concatenate([part.constant for part, _ in parts])
    row_weights = np.repeat([weight for _, weight in parts], [part.size for part, _ in parts])
    return G, constants * row_weights


def _entries(matrix: Matrix) -> tuple[Array, Indices, Indices]:
    """The non-zeros of a dense or CSR matrix, with their rows and columns."""
    if isinstance(matrix, np.ndarray):
        rows, columns = matrix.nonzero()
        return matrix[rows, columns], rows, columns
    counts = matrix.indptr[1:] - matrix.indptr[:-1]
    return matrix.data, np.arange(len(counts)).repeat(counts), matrix.indices


def _spans(variables: Mapping[str, int | None]) -> dict[str, slice]:
    spans = {}
    start = 0
    for name, size in variables.items():
        stop = start + (size or 1)
        spans[name] = slice(start, stop)
        start = stop
    return spans


def _joined(vectors: Mapping[str, Any], sizes: Mapping[str, int]) -> Array | None:
    """The named vectors end to end, if each has its size and all are finite."""
    parts = [np.empty(0)]
    for name, size in sizes.items():
        if size == 0:
            continue
        part = np.asarray(vectors.get(name, ())).ravel()
        if len(part) != size:
            return None
        parts.append(part)
    joined = np.concatenate(parts).astype(float)
    return joined if np.isfinite(joined).all() else None

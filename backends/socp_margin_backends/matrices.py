"""A standard form as the matrices that solvers take, and the way back from their vectors."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.conic import Cone, ConicProgram
from socp_margin.conic.check import row_maxima
from socp_margin.conic.cones import Cones
from socp_margin.conic.standard import StackedProgram, StandardForm

# Squares are not multiplied out if the product might have more non-zeros than this.
_LARGEST_PRODUCT = 25_000_000
# An entry of FᵀF below this share of its two columns' lengths is what cancellation has left of 0.
_CANCELLED = 1e-13


@dataclass(frozen=True, eq=False)
class Matrices:
    """Minimise xᵀPx/2 + cᵀx with Gx + h in the cones.

    Any variables that the ``form`` lacks come after its own.

    Attributes
    ----------
    curvature
        The leading block of P, in which all its non-zeros lie, or None if it has none.
    defined
        The squares that have a variable of their own.
    to_form
        The matrix that takes multipliers back to the form's rows, followed by the defined squares.
        None stands for the identity.
    """

    form: StandardForm
    curvature: Matrix | None
    c: Array
    G: Matrix
    h: Array
    cones: Cones
    defined: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    to_form: Matrix | None = None

    @classmethod
    def of(cls, program: ConicProgram) -> "Matrices":
        """The program as every solver is given it."""
        matrices = _with_curvature(StandardForm.of(program))
        # A stacked program has no weights, and reading its blocks would write them.
        if not isinstance(program, StackedProgram):
            weights = [block.weight for block in program.blocks if isinstance(block, Cone)]
            matrices = _with_epigraphs(matrices, np.array(weights))
        return _padded(matrices)

    @property
    def P(self) -> Matrix:
        """The objective's symmetric matrix, compressed by columns."""
        n, block = len(self.c), self.curvature
        if block is None:
            return sparse.csc_array((n, n))
        starts = np.pad(block.indptr, (0, n - block.shape[1]), mode="edge")
        return sparse.csc_array((block.data, block.indices, starts), shape=(n, n), copy=True)

    @property
    def A(self) -> Matrix:
        """The matrix with h − Ax in the cones, compressed by columns."""
        A = self.G.tocsc(copy=True)
        A.data *= -1
        return A

    def values(self, x: Any) -> dict[str, Array]:
        """A vector for each of the program's variables, from the solver's point."""
        return {} if x is None else self.form.values(np.array(x, dtype=float).ravel())

    def duals(self, z: Any, x: Any = None) -> dict[str, Array]:
        """A vector for each block, from the solver's multipliers. With x, the squares have one."""
        if z is None or len(z) != len(self.h):
            return {}
        z = np.array(z, dtype=float)
        if self.to_form is not None:
            z = self.to_form @ z
        form, duals = self.form, self.form.duals(z)
        if form.has_squares and x is not None:
            slopes = 2 * (form.F @ np.ravel(x)[: len(form.c)] + form.f)
            slopes[self.defined] = z[len(form.h) :]
            duals[form.squares_name] = slopes
        return duals


def _with_curvature(form: StandardForm) -> Matrices:
    """The form, with its squares as a quadratic objective.

    A square gets a variable, which an equality defines, unless it is better multiplied out. A
    shifted one never is: that would leave a constant that the solver's relative gap does not see.
    """
    F, f, cones = form.F, form.f, form.cones
    if not F.nnz:
        return Matrices(form, None, form.c, form.G, form.h, cones)

    m, counts = len(form.h), np.diff(F.indptr)
    is_multiplied = (f == 0) | (counts == 0)
    unshifted = F if is_multiplied.all() else F[is_multiplied]
    product = _sparse_product(unshifted) if counts[is_multiplied].max(initial=0) > 1 else None
    if product is None:
        is_multiplied &= counts <= 1
        plain = np.repeat(is_multiplied, counts)
        diagonal = np.bincount(F.indices[plain], F.data[plain] ** 2, len(form.c))
        product = sparse.diags_array(diagonal, dtype=float)
    defined = np.flatnonzero(~is_multiplied)
    k = len(defined)
    if k:
        sizes = row_maxima(abs(F))[defined]
        product = sparse.block_diag([product, sparse.diags_array(sizes**2)])
    curvature = product.tocsc()
    # A small objective is scaled up, or it would drown in a solver's regularisation.
    unit = min(max(2 * curvature.data.max(initial=0.0), np.abs(form.c).max()), 1.0) or 1.0
    curvature.data *= 2 / unit
    if not k:
        to_form = None if unit == 1 else sparse.diags_array(np.full(m, unit))
        return Matrices(form, curvature, form.c / unit, form.G, form.h, cones, to_form=to_form)

    # The new variables are (Fx + f)/sizes, and their equalities come first.
    definitions = [F[defined] / -sizes[:, None], sparse.eye_array(k)]
    factors = unit * np.concatenate([1 / sizes, np.ones(m)])
    positions = np.roll(np.arange(m + k), k), np.arange(m + k)
    return Matrices(
        form,
        curvature=curvature,
        c=np.pad(form.c / unit, (0, k)),
        G=sparse.block_array([definitions, [form.G, None]], format="csr"),
        h=np.concatenate([-f[defined] / sizes, form.h]),
        cones=replace(cones, zero=cones.zero + k),
        defined=defined,
        to_form=sparse.csr_array((factors, positions), shape=(m + k, m + k)),
    )


def _sparse_product(F: Matrix) -> Matrix | None:
    """FᵀF, unless a solver would have more to factorise in it than in F.

    Where F is the Cholesky factor of a sparse matrix, this gives that matrix back without the fill.
    """
    n, counts = F.shape[1], np.diff(F.indptr).astype(float)
    most = 2 * F.nnz  # A solver reads one triangle.
    if counts.max() ** 2 > most or min(counts @ counts, n * n) > _LARGEST_PRODUCT:
        return None
    product = sparse.coo_array(F.T @ F)
    lengths = np.sqrt(product.diagonal())
    product.data[
        np.abs(product.data) < _CANCELLED * lengths[product.row] * lengths[product.col]
    ] = 0
    product.eliminate_zeros()
    return product if product.nnz <= most else None


def _with_epigraphs(given: Matrices, weights: Array) -> Matrices:
    """Each cone as head ≥ weight·u and u ≥ ‖tail‖ for a new variable u, if any has a weight.

    Clarabel, ECOS and SCS all solve more margin problems near tangency this way.
    """
    cones, m = given.cones, len(given.h)
    weighted = weights > 0
    if (weights[weighted] == 1).all():
        return given
    heads = cones.heads[weighted]
    k = len(heads)

    # The heads become k inequalities, which move the cones down. The tails lose their weights.
    inequalities = cones.linear + np.arange(k)
    new_rows = np.concatenate([np.arange(cones.linear), np.arange(cones.linear, m) + k])
    new_rows[heads] = inequalities
    tail_scales = 1 / np.where(weighted, weights, 1)
    scales = np.concatenate([np.ones(cones.linear), np.repeat(tail_scales, cones.sizes)])
    scales[heads] = 1.0
    moves = sparse.csr_array((scales, (new_rows, np.arange(m))), shape=(m + k, m))

    # Each u is subtracted in its inequality, and takes the place of its cone's head.
    values = np.concatenate([-weights[weighted], np.ones(k)])
    rows = np.concatenate([inequalities, heads + k])
    u_columns = sparse.csr_array((values, (rows, np.tile(np.arange(k), 2))), shape=(m + k, k))
    cones = replace(cones, nonnegative=cones.nonnegative + k)
    return _extended(given, moves, u_columns, np.zeros(m + k), cones)


def _padded(given: Matrices) -> Matrices:
    """The same with a spare u = 0 and u + 1 ≥ 0, if a solver would refuse an empty matrix."""
    cones, m = given.cones, len(given.h)
    equality_entries = given.G.indptr[cones.zero]
    empty_equalities = cones.zero > 0 and equality_entries == 0
    empty_inequalities = equality_entries == given.G.nnz
    if not (empty_equalities or empty_inequalities):
        return given
    # The two rows go where the equalities end.
    spare = [cones.zero, cones.zero + 1]
    moves = sparse.eye_array(m + 2, format="csr")[:, np.delete(np.arange(m + 2), spare)]
    u_column, constants = np.zeros((m + 2, 1)), np.zeros(m + 2)
    u_column[spare] = constants[cones.zero + 1] = 1.0
    cones = Cones(cones.zero + 1, cones.nonnegative + 1, cones.sizes)
    return _extended(given, moves, sparse.csr_array(u_column), constants, cones)


def _extended(
    given: Matrices, moves: Matrix, columns: Matrix, constants: Array, cones: Cones
) -> Matrices:
    """The rows moves·(Gx + h) + columns·u + constants, for new variables u without costs."""
    return replace(
        given,
        c=np.concatenate([given.c, np.zeros(columns.shape[1])]),
        G=sparse.hstack([moves @ given.G, columns], format="csr"),
        h=moves @ given.h + constants,
        cones=cones,
        to_form=moves.T if given.to_form is None else given.to_form @ moves.T,
    )

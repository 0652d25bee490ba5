"""A standard form as a few large CVXPY constraints, which compile quickly however many cones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.conic import Cone, ConicProgram
from socp_margin.conic.cones import Cones
from socp_margin.conic.standard import StandardForm


def stacked_constraints(G: Matrix, h: Array, cones: Cones, x: Any) -> Iterator[tuple[Any, Indices]]:
    """Gx + h in the cones: a constraint, and its rows, for each kind of row and size of cone."""

    def body(rows: Indices) -> Any:
        return G[rows] @ x + h[rows]

    if cones.zero:
        rows = np.arange(cones.zero)
        yield cp.Zero(-body(rows)), rows  # CVXPY's multiplier of an equality has the other sign.
    if cones.nonnegative:
        rows = np.arange(cones.zero, cones.linear)
        yield cp.NonNeg(body(rows)), rows
    for size in np.unique(cones.sizes):
        rows_by_cone = cones.heads[cones.sizes == size, None] + np.arange(size)
        shape = (int(size) - 1, len(rows_by_cone))
        tails = cp.reshape(body(rows_by_cone[:, 1:].ravel()), shape, order="F")
        yield cp.SOC(body(rows_by_cone[:, 0]), tails, axis=0), rows_by_cone.ravel()


def named_problem(program: ConicProgram) -> Any:
    """The program as a ``cvxpy.Problem``, with its own variables and sense."""
    form = StandardForm.of(program)
    variables = [cp.Variable(size or (), name=name) for name, size in program.variables.items()]
    x: Any
    if variables:
        x = cp.hstack(variables)
        G, c = form.G, form.c
    else:
        # CVXPY has no empty vector, so a zero stands in for x.
        x = cp.Constant(np.zeros(1))
        G, c = np.zeros((len(form.h), 1)), np.zeros(1)
    cost = c @ x + form.offset
    constraints = [constraint for constraint, _ in stacked_constraints(G, form.h, form.cones, x)]
    return cp.Problem(cp.Maximize(-cost) if program.maximise else cp.Minimize(cost), constraints)


class _SolverRows(NamedTuple):
    """The constraints Gx + h in the cones, as a solver is given them.

    ``from_form`` makes these rows from the standard form's, so its transpose takes multipliers
    back. Any further variables come after the form's own.
    """

    G: Matrix
    h: Array
    cones: Cones
    from_form: Matrix


class Stacked:
    """A program as a ``cvxpy.Problem`` in one variable, and the way back from its answer."""

    def __init__(self, program: ConicProgram) -> None:
        self.form = StandardForm.of(program)
        weights = np.array([block.weight for block in program.blocks if isinstance(block, Cone)])
        G, h, cones, self._from_form = _padded(_with_epigraphs(self.form, weights))
        self.x = cp.Variable(G.shape[1])
        constraints, rows = zip(*stacked_constraints(G, h, cones, self.x), strict=True)
        self._row_order = np.concatenate(rows)
        costs = np.pad(self.form.c, (0, G.shape[1] - len(self.form.c)))
        self.problem = cp.Problem(cp.Minimize(costs @ self.x), list(constraints))

    def vectors(self, answer: Any) -> tuple[Any, Any]:
        """The point and multipliers that CVXPY found in a solver's output. Either may be None."""
        x = (answer.primal_vars or {}).get(self.x.id)
        found = answer.dual_vars or {}
        duals: list[Any] = [found.get(constraint.id) for constraint in self.problem.constraints]
        if any(dual is None for dual in duals):
            return x, None
        return x, np.concatenate([np.ravel(dual) for dual in duals])

    def values(self, x: Any) -> dict[str, Array]:
        """A vector for each of the program's variables, from the solver's point."""
        return {} if x is None else self.form.values(np.array(x, dtype=float).ravel())

    def duals(self, z: Any) -> dict[str, Array]:
        """A vector for each of the program's blocks, from the solver's multipliers."""
        if z is None or len(z) != len(self._row_order):
            return {}
        ordered = np.empty(len(z))
        ordered[self._row_order] = z
        return self.form.duals(self._from_form.T @ ordered)


def _with_epigraphs(form: StandardForm, weights: Array) -> _SolverRows:
    """Each cone as head ≥ weight·u and u ≥ ‖tail‖ for a new variable u, if any has a weight.

    ECOS and SCS solve more margin problems near tangency this way.
    """
    cones, m = form.cones, len(form.h)
    weighted = weights > 0
    if (weights[weighted] == 1).all():
        return _SolverRows(form.G, form.h, cones, sparse.eye_array(m, format="csr"))
    heads = cones.heads[weighted]
    k = len(heads)

    # The heads become k new inequalities, which move the cones down. The tails lose their weights.
    inequalities = cones.linear + np.arange(k)
    new_rows = np.concatenate([np.arange(cones.linear), np.arange(cones.linear, m) + k])
    new_rows[heads] = inequalities
    tail_scales = 1 / np.where(weighted, weights, 1)
    scales = np.concatenate([np.ones(cones.linear), np.repeat(tail_scales, cones.sizes)])
    scales[heads] = 1.0
    from_form = sparse.csr_array((scales, (new_rows, np.arange(m))), shape=(m + k, m))

    # Each u is subtracted in its inequality, and takes the place of its cone's head.
    values = np.concatenate([-weights[weighted], np.ones(k)])
    rows = np.concatenate([inequalities, heads + k])
    u_columns = sparse.csr_array((values, (rows, np.tile(np.arange(k), 2))), shape=(m + k, k))
    return _SolverRows(
        G=sparse.hstack([from_form @ form.G, u_columns], format="csr"),
        h=from_form @ form.h,
        cones=Cones(cones.zero, cones.nonnegative + k, cones.sizes),
        from_form=from_form,
    )


def _padded(rows: _SolverRows) -> _SolverRows:
    """The rows with a spare u = 0 and u + 1 ≥ 0, if a solver would refuse an empty matrix."""
    G, h, cones, from_form = rows
    equality_entries = G.indptr[cones.zero]
    empty_equalities = cones.zero > 0 and equality_entries == 0
    empty_inequalities = equality_entries == G.nnz
    if not (empty_equalities or empty_inequalities):
        return rows
    # The two rows are appended, and then moved to where the equalities end.
    m = len(h)
    order = np.concatenate([np.arange(cones.zero), [m, m + 1], np.arange(cones.zero, m)])
    G = sparse.csr_array(sparse.block_diag([G, np.ones((2, 1))]))
    from_form = sparse.vstack([from_form, sparse.csr_array((2, from_form.shape[1]))], format="csr")
    return _SolverRows(
        G=G[order],
        h=np.append(h, [0.0, 1.0])[order],
        cones=Cones(cones.zero + 1, cones.nonnegative + 1, cones.sizes),
        from_form=from_form[order],
    )

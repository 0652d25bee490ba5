"""A standard form as a few large CVXPY constraints, which compile quickly however many cones."""

from collections.abc import Iterator
from typing import Any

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

    if len(rows := np.arange(cones.zero)):
        yield cp.Zero(-body(rows)), rows  # CVXPY's multiplier of an equality has the other sign
    if len(rows := np.arange(cones.zero, cones.linear)):
        yield cp.NonNeg(body(rows)), rows
    for size in np.unique(cones.sizes):
        table = cones.heads[cones.sizes == size, None] + np.arange(size)
        tails = cp.reshape(body(table[:, 1:].ravel()), (int(size) - 1, len(table)), order="F")
        yield cp.SOC(body(table[:, 0]), tails, axis=0), table.ravel()


def named_problem(program: ConicProgram) -> Any:
    """The program as a ``cvxpy.Problem``, with its own variables and sense."""
    form = StandardForm.of(program)
    variables = [cp.Variable(size or (), name=name) for name, size in program.variables.items()]
    G, c = (form.G, form.c) if variables else (np.zeros((len(form.h), 1)), np.zeros(1))
    x = cp.hstack(variables) if variables else cp.Constant(np.zeros(1))
    cost = c @ x + form.offset
    constraints = [each for each, _ in stacked_constraints(G, form.h, form.cones, x)]
    return cp.Problem(cp.Maximize(-cost) if program.maximise else cp.Minimize(cost), constraints)


class Stacked:
    """A program as a ``cvxpy.Problem`` in one variable, and the way back from its answer."""

    def __init__(self, program: ConicProgram) -> None:
        self.form = form = StandardForm.of(program)
        weights = np.array([block.weight for block in program.blocks if isinstance(block, Cone)])
        G, h, cones, self._mixing = _with_epigraphs(form, weights)
        G, h, cones, self._mixing = _padded(G, h, cones, self._mixing)
        self.x = cp.Variable(G.shape[1])
        constraints, rows = zip(*stacked_constraints(G, h, cones, self.x), strict=True)
        self._rows = np.concatenate(rows)
        costs = np.pad(form.c, (0, G.shape[1] - len(form.c)))
        self.problem = cp.Problem(cp.Minimize(costs @ self.x), list(constraints))

    def vectors(self, answer: Any) -> tuple[Any, Any]:
        """The point and multipliers that CVXPY found in a solver's output. Either may be None."""
        duals: list[Any] = [(answer.dual_vars or {}).get(c.id) for c in self.problem.constraints]
        whole = all(each is not None for each in duals)
        z = np.concatenate([np.ravel(each) for each in duals]) if whole else None
        return (answer.primal_vars or {}).get(self.x.id), z

    def values(self, x: Any) -> dict[str, Array]:
        """A vector for each of the program's variables, from the solver's point."""
        return {} if x is None else self.form.values(np.array(x, dtype=float).ravel())

    def duals(self, z: Any) -> dict[str, Array]:
        """A vector for each of the program's blocks, from the solver's multipliers."""
        if z is None or len(z) != len(self._rows):
            return {}
        ordered = np.empty(len(z))
        ordered[self._rows] = z
        return self.form.duals(self._mixing.T @ ordered)


def _with_epigraphs(form: StandardForm, weights: Array) -> tuple[Matrix, Array, Cones, Matrix]:
    """G, h and the cones with each cone as head ≥ weight·u and u ≥ ‖tail‖, if any has a weight.

    ECOS and SCS solve more margin problems near tangency this way. The last matrix makes the new
    rows from the old, so its transpose takes multipliers back.
    """
    cones, m = form.cones, len(form.h)
    chosen = weights > 0
    if (weights[chosen] == 1).all():
        return form.G, form.h, cones, sparse.eye_array(m, format="csr")
    heads, k = cones.heads[chosen], int(chosen.sum())
    scales = np.r_[np.ones(cones.linear), np.repeat(1 / np.where(chosen, weights, 1), cones.sizes)]
    places = np.r_[: cones.linear, cones.linear + k : m + k]
    scales[heads], places[heads] = 1.0, cones.linear + np.arange(k)
    mixing = sparse.csr_array((scales, (places, np.arange(m))), shape=(m + k, m))
    entries = np.r_[-weights[chosen], np.ones(k)], (np.r_[places[heads], heads + k], np.r_[:k, :k])
    G = sparse.hstack([mixing @ form.G, sparse.csr_array(entries, shape=(m + k, k))], format="csr")
    return G, mixing @ form.h, Cones(cones.zero, cones.nonnegative + k, cones.sizes), mixing


def _padded(
    G: Matrix, h: Array, cones: Cones, mixing: Matrix
) -> tuple[Matrix, Array, Cones, Matrix]:
    """The same four with a spare u = 0 and u + 1 ≥ 0, if a solver would refuse an empty matrix."""
    in_equalities, m = G.indptr[cones.zero], len(h)
    if in_equalities < G.nnz and (in_equalities or not cones.zero):
        return G, h, cones, mixing
    order = np.r_[: cones.zero, m, m + 1, cones.zero : m]
    G = sparse.csr_array(sparse.block_diag([G, np.ones((2, 1))]))
    mixing = sparse.vstack([mixing, sparse.csr_array((2, mixing.shape[1]))], format="csr")
    wider = Cones(cones.zero + 1, cones.nonnegative + 1, cones.sizes)
    return G[order], np.r_[h, 0.0, 1.0][order], wider, mixing[order]

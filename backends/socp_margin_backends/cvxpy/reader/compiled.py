"""Have CVXPY canonicalise a model, and take an answer back through its reductions."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.cvx_attr2constr import CvxAttr2Constr
from cvxpy.reductions.dcp2cone.cone_matrix_stuffing import ConeMatrixStuffing
from cvxpy.reductions.eval_params import EvalParams
from cvxpy.reductions.solution import Solution
from scipy import sparse

from socp_margin._util.linalg import frozen
from socp_margin._util.types import Array, Matrix
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError
from socp_margin_backends.cvxpy.reader.factoring import square_root
from socp_margin_backends.cvxpy.reader.integers import (
    boolean_bounds,
    integer_mask,
    is_integer,
    relaxed,
)
from socp_margin_backends.cvxpy.reader.layout import KINDS, CvxpyNames, Layout
from socp_margin_backends.cvxpy.reader.refusals import require_cone_program


class Compiled:
    """A model in CVXPY's canonical form, which serves for all values of its parameters if it can.

    The form is the one that CVXPY prepares for Clarabel. It is compiled from a twin of the model,
    because a ``Problem`` keeps only its last compilation, and the user's must stay.

    Attributes
    ----------
    variables, constraints
        The user's own, by name. A constraint that is listed twice counts once. The constraints
        end with the bounds of boolean variables.
    reusable
        Whether ``form`` follows the parameters. If not, it has the values that they had at first.
    """

    def __init__(self, model: Any) -> None:
        self.labels = labels_of(model)
        self._names = CvxpyNames()
        self.variables = {self._names.take(each.name()): each for each in model.variables()}
        places: dict[int, tuple[int, Any]] = {}
        for place, constraint in enumerate(model.constraints):
            places.setdefault(constraint.id, (place, constraint))
        self.constraints = {
            self._names.take(constraint.label or f"constraints[{place}]"): constraint
            for place, constraint in places.values()
        }
        require_cone_program(model, self.constraints)
        for name, variable in self.variables.items():
            if variable.attributes["boolean"]:
                self.constraints[self._names.take(f"{name}.bounds")] = boolean_bounds(variable)

        self._maximise = isinstance(model.objective, cp.Maximize)
        self._parameters = model.parameters()
        objective = model.objective
        if not any(variable.size for variable in self.variables.values()):
            # CVXPY does not compile a model without variables.
            objective = type(objective)(objective.expr + 0 * cp.Variable())
        marker = self._marker = cp.Constant(1.0) >= 0
        self._twin = self._continuous(objective, [marker, *self.constraints.values()])
        self._compile()
        self.layout = Layout(
            self._data[cp.settings.PARAM_PROB],
            self.variables,
            self.constraints,
            written=self._written(),
            marker=marker,
            names=self._names,
        )
        self._integers = integer_mask(self.variables, self.layout.variables)
        self._is_fresh = True
        self._quadratic: tuple[Matrix, Matrix] | None = None

    def _continuous(self, objective: Any, constraints: list[Any]) -> Any:
        """The problem of these parts, with a stand-in for each integer variable."""
        variables = list(self.variables.values())
        if stand_ins := {id(each): relaxed(each) for each in variables if is_integer(each)}:
            with keeping_values(variables):
                objective = objective.tree_copy(stand_ins)
                constraints = [each.tree_copy(stand_ins) for each in constraints]
        return cp.Problem(objective, constraints)

    def _compile(self) -> None:
        self.reusable = True
        with warnings.catch_warnings():
            # CVXPY's advice on solving again is out of place for one who only exports the model.
            warnings.filterwarnings("ignore", ".*not DPP")
            self._update()
        self.reusable = not any(isinstance(step, EvalParams) for step in self._chain.reductions)
        cones = self._data[cp.settings.PARAM_PROB].constraints
        if self._parameters and self.reusable and any(type(each) not in KINDS for each in cones):
            # The exponential of a parameter takes a cone, unless it is read as a number.
            self.reusable = False
            self._update()

    def _update(self) -> None:
        for parameter in self._parameters:
            if not isinstance(parameter, cp.CallbackParam) and _stored(parameter) is None:
                raise InputError(f"The parameter {parameter.name()!r} has no value. Give it one.")
        # An embedding forgets its result when it is compiled, but to read a model is not to solve.
        with keeping_values(list(self.variables.values())):
            # CVXPY derives a start from old values, and fails on those under cvar. Only a
            # callback could need them.
            if not any(isinstance(each, cp.CallbackParam) for each in self._parameters):
                for variable in self.variables.values():
                    variable.save_value(None)
            self._data, self._chain, self._inverses = self._twin.get_problem_data(
                cp.CLARABEL, ignore_dpp=not self.reusable
            )

    def _written(self) -> list[Any]:
        """The canonical constraints in their first order, without those that attributes added."""
        inverses = dict(zip(map(type, self._chain.reductions), self._inverses, strict=True))
        attributes, constraints = inverses[CvxAttr2Constr], inverses[ConeMatrixStuffing].id2cons
        carried = set(attributes[-1].values()) if attributes else constraints
        return [constraint for key, constraint in constraints.items() if key in carried]

    def form(self) -> StandardForm:
        """The standard form, at the present values of the parameters."""
        if self._parameters and not self._is_fresh:
            self._update()
        self._is_fresh = False
        data, layout = self._data, self.layout
        A = data[cp.settings.A][:, layout.columns].tocsr()
        h = np.delete(data[cp.settings.B], layout.marker_row)
        indptr = np.delete(A.indptr, layout.marker_row)
        G = sparse.csr_array((-A.data, A.indices, indptr), shape=(len(h), A.shape[1]))
        c = data[cp.settings.C][layout.columns]
        offset = float(self._inverses[-1][cp.settings.OFFSET])
        P = data.get(cp.settings.P)
        if not (
            np.isfinite(c).all()
            and np.isfinite(offset)
            and (P is None or np.isfinite(P.data).all())
        ):
            raise _not_finite("objective")
        if not (np.isfinite(h).all() and np.isfinite(G.data).all()):
            self._settle_infinite_bounds(G, h)
        G.eliminate_zeros()
        F = None if P is None else self._squares(P)
        return StandardForm(
            variables=layout.variables,
            c=frozen(c),
            offset=offset,
            G=G,
            h=frozen(h),
            segments=layout.segments,
            maximise=self._maximise,
            F=F,
            f=np.zeros(0 if F is None else F.shape[0]),
            integers=self._integers,
        )

    def _settle_infinite_bounds(self, G: Matrix, h: Array) -> None:
        """Make a row with an infinite bound 1 ≥ 0 or −1 ≥ 0, and refuse any other such number."""
        entry_rows = np.repeat(np.arange(len(h)), np.diff(G.indptr))
        is_bound = np.zeros(len(h), dtype=bool)
        for _, kind, rows in self.layout.segments:
            is_bound[rows.start : rows.stop] = kind == "nonnegative"
        is_bound &= np.isinf(h)
        h[is_bound] = np.sign(h[is_bound])
        G.data[is_bound[entry_rows]] = 0.0
        bad = np.union1d(np.flatnonzero(~np.isfinite(h)), entry_rows[~np.isfinite(G.data)])
        if len(bad):
            segments = self.layout.segments
            raise _not_finite(next(name for name, _, rows in segments if bad[0] in rows))

    def _squares(self, P: Matrix) -> Matrix:
        """F with ‖Fx‖² = ½xᵀPx, which is factorised again only when P has changed."""
        if self._quadratic is None or not _same(P, self._quadratic[0]):
            F = square_root(P)
            F = sparse.csr_array(
                (F.data * np.sqrt(0.5), np.argsort(self.layout.columns)[F.indices], F.indptr),
                F.shape,
            )
            F.sort_indices()
            self._quadratic = P, F
        return self._quadratic[1]

    def solution(self, status: str, x: Array | None, z: Array | None) -> Any:
        """CVXPY's ``Solution`` of the model, from the standard form's point and multipliers."""
        primal = {}
        duals: dict[int, Any] | None = None
        if x is not None:
            point = np.empty(len(x))
            point[self.layout.columns] = x
            primal[self._data[cp.settings.PARAM_PROB].x.id] = point
        if z is not None:
            duals = {self._marker.id: 0.0}
            for key, rows in self.layout.rows.items():
                duals[key] = float(z[rows.start]) if len(rows) == 1 else z[rows.start : rows.stop]
        solution = Solution(status, 0.0, primal, duals, {})
        steps = list(zip(self._chain.reductions, self._inverses, strict=True))
        for step, inverse in reversed(steps[:-1]):
            solution = step.invert(solution, inverse)
        return solution


def labels_of(model: Any) -> list[str | None]:
    """The constraints' labels, which alone of a model's parts can change after it is built."""
    return [constraint.label for constraint in model.constraints]


@contextmanager
def keeping_values(variables: Sequence[Any]) -> Iterator[None]:
    """Give these variables their present values back on leaving."""
    values = [_stored(variable) for variable in variables]
    try:
        yield
    finally:
        for variable, value in zip(variables, values, strict=True):
            variable.save_value(value, sparse_path=variable.sparse_idx is not None)


def _stored(leaf: Any) -> Any:
    """A variable's or parameter's value. CVXPY warns if a sparse one's is read as an array."""
    return leaf.value if leaf.sparse_idx is None else leaf.value_sparse


def _same(first: Matrix, second: Matrix) -> bool:
    parts = ("data", "indices", "indptr")
    return all(np.array_equal(getattr(first, part), getattr(second, part)) for part in parts)


def _not_finite(name: str) -> InputError:
    return InputError(f"{name!r} holds NaN or infinity. Check its constants and parameters.")

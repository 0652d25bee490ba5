"""Embedding in CVXPY."""

from typing import Any

import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram
from socp_margin.conic.transform import magnify
from socp_margin.embedding.handle import Embedding, no_result
from socp_margin.errors import InputError
from socp_margin.margin.conditioning import Scaling
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import (
    MarginProblem,
    classes_of,
    conditions_of,
    kappas_of,
    require_problem,
)

# When a user's constraints make the model infeasible, Clarabel at its default settings often breaks
# down just short of the proof. Larger rows for the classes have the effect of more regularisation.
# They also shrink the multipliers, so a problem whose t is small already is magnified less.
_MAGNIFICATION = 1e3


def to_cvxpy(problem: MarginProblem | ConicProgram) -> Any:
    """A ``cvxpy.Problem`` whose ``var_dict`` holds the variables: t, w and b for a margin problem.

    A margin problem has one constraint for each block. A program has one for its equalities, one
    for its inequalities and one for each size of cone, which CVXPY compiles far faster.
    """
    from socp_margin_backends.cvxpy.emitter import Emitted
    from socp_margin_backends.cvxpy.stacked import named_problem

    if isinstance(problem, ConicProgram):
        return named_problem(problem)
    return Emitted(require_problem(problem).program).problem()


def embed_cvxpy(problem: MarginProblem, w: Any = None, b: Any = None) -> Embedding:
    """The problem's constraints for a CVXPY model, as the result's ``constraints``.

    Parameters
    ----------
    w, b
        The user's own variables or affine expressions. Where one is left out, the embedding owns a
        well-conditioned variable, and shows it in the user's units.
    """
    return _CvxpyEmbedding(require_problem(problem), w, b)


class _CvxpyEmbedding(Embedding):
    _language = "cvxpy"

    def __init__(self, problem: MarginProblem, w: Any, b: Any) -> None:
        import cvxpy as cp

        from socp_margin_backends.cvxpy.emitter import Emitted
        from socp_margin_backends.cvxpy.fresh import clear_before_each_solve

        self.problem = problem
        classes, n = classes_of(problem), problem.n_features
        # Unnamed variables get unique names from CVXPY, so embeddings cannot clash.
        self._t, unknown = cp.Variable(), cp.Variable(n)
        offset = cp.Variable() if b is None else _shaped(b, "b", ())
        scaling = Scaling.for_embedding(classes, kappas_of(problem), whiten=True)
        program = formulate(classes, kappas_of(problem), conditions_of(problem), centred=b is None)
        if w is None:
            program, self.w, self.t = (
                scaling.apply(program),
                scaling.matrix @ unknown,
                self._t / scaling.length,
            )
        else:
            self.w = unknown = _shaped(w, "w", (n,))
            self.t = self._t
        self.b = offset + classes.centre @ self.w if b is None else offset
        self._weights = {
            name: cp.Parameter(nonneg=True, value=kappa)
            for name, kappa in zip(("positive", "negative"), kappas_of(problem), strict=True)
        }
        factor = np.clip(_MAGNIFICATION * 2 / scaling.length, 1.0, _MAGNIFICATION)
        program = magnify(program, float(factor), self._weights)
        emitted = Emitted(program, {"t": self._t, "w": unknown, "b": offset}, self._weights)
        self.constraints = list(emitted.constraints.values())
        clear_before_each_solve(self._t, emitted.constraints["norm"])

    def _reset(self, weights: dict[str, float]) -> None:
        for name, weight in weights.items():
            self._weights[name].value = weight
        self._t.value = None

    def _values(self) -> tuple[Array, float]:
        if self._t.value is None or self.w.value is None or self.b.value is None:
            raise no_result()
        return np.asarray(self.w.value), float(self.b.value)


def _shaped(given: Any, name: str, shape: tuple[int, ...]) -> Any:
    import cvxpy as cp

    try:
        listed = isinstance(given, list | tuple)
        expression = cp.hstack(given) if listed else cp.Expression.cast_to_const(given)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a CVXPY variable, an expression or a constant."
        ) from error
    if expression.size != np.prod(shape) or not expression.is_affine():
        raise InputError(
            f"{name} must be affine with shape {shape}, but it is {expression.curvature.lower()} "
            f"with shape {expression.shape}."
        )
    return expression if expression.shape == shape else cp.reshape(expression, shape, order="C")

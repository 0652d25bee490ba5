"""Embedding in CVXPY."""

from typing import Any

import numpy as np

from socp_margin.conic import ConicProgram
from socp_margin.embedding.handle import Constraints, Embedding, no_result
from socp_margin.embedding.sharing import claim
from socp_margin.errors import InputError
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import (
    MarginProblem,
    classes_of,
    conditions_of,
    kappas_of,
    program_of,
    require_problem,
)
from socp_margin.margin.solve.scaling import Scaling


def to_cvxpy(problem: MarginProblem | ConicProgram) -> Any:
    """A ``cvxpy.Problem`` whose ``var_dict`` holds the variables: t, w and b for a margin problem.

    A margin problem has one constraint for each block. A program has one for its equalities, one
    for its inequalities and one for each size of cone, which CVXPY compiles far faster.
    """
    from socp_margin_backends.cvxpy.emitter import Emitted
    from socp_margin_backends.cvxpy.stacked import named_problem

    if isinstance(problem, ConicProgram):
        return named_problem(problem)
    return Emitted(program_of(problem)).problem()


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
        self.t, unknown = cp.Variable(), cp.Variable(n)
        offset = cp.Variable() if b is None else shaped(b, "b", ())
        conditions = conditions_of(problem)
        program = formulate(classes, kappas_of(problem), conditions, centred=b is None)
        if w is None:
            # No row is multiplied, so multipliers are the user's. And w′ is as large as w, so a
            # solver weighs the user's objective as it would in a model written by hand.
            whiten = conditions.geometric
            scaling = Scaling.for_embedding(classes, kappas_of(problem), whiten=whiten)
            scaling = Scaling(scaling.length * scaling.matrix, 1.0)
            program, self.w = scaling.apply(program), scaling.matrix @ unknown
        else:
            self.w = unknown = shaped(w, "w", (n,))
        parts = self.w.variables()
        whole = sum(part.size for part in parts) == n
        claim([part for part in parts if whole or part.size == n], classes.features)
        self.b = offset + classes.centre @ self.w if b is None else offset
        self._weights = {
            name: cp.Parameter(nonneg=True, value=kappa) for name, kappa in self._kappas().items()
        }
        given = {name: cp.Variable(size or ()) for name, size in program.variables.items()}
        emitted = Emitted(program, given | {"t": self.t, "w": unknown, "b": offset}, self._weights)
        self.objective = emitted.objective
        self.variables = {name: given[name] for name in conditions.variables}
        named = emitted.constraints
        for name in self._weights:  # t tells of a result, even in a model without the norm's cone
            length, head = named[name].args
            named[name] = length <= head + 0 * self.t
        self.constraints = Constraints(named.values(), named)
        clear_before_each_solve(self.t, (named[name] for name in ("norm", *self._weights)))

    def _reset(self, weights: dict[str, float]) -> None:
        for name, weight in weights.items():
            self._weights[name].value = weight
        self.t.value = None

    def _values(self) -> dict[str, Any]:
        own = {"t": self.t, "w": self.w, "b": self.b}
        if any(part.value is None for part in own.values()):
            raise no_result()
        return {
            name: (np.zeros(part.shape) if part.value is None else np.asarray(part.value))[()]
            for name, part in (self.variables | own).items()
        }


def shaped(given: Any, name: str, shape: tuple[int, ...]) -> Any:
    """A user's variable, expression, constant or list of them, as one affine expression."""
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

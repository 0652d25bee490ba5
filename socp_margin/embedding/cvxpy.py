"""Embedding in CVXPY."""

from typing import Any

import numpy as np

from socp_margin.embedding.handle import Constraints, Embedding, no_result
from socp_margin.embedding.sharing import claim_weights
from socp_margin.errors import InputError
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem, require_problem
from socp_margin.margin.solve.scaling import Scaling
from socp_margin.models.reading import program_of


def to_cvxpy(problem: Any) -> Any:
    """Write a problem, a program or a model as a new CVXPY problem.

    Parameters
    ----------
    problem : MarginProblem, ConicProgram, cvxpy.Problem or Pyomo model
        What to convert.

    Returns
    -------
    cvxpy.Problem
        A problem with the same optimum. Its ``var_dict`` holds the variables by name, which for a
        margin problem are t, w and b.

    Raises
    ------
    InputError
        If a model is no second-order cone program.

    See Also
    --------
    embed_cvxpy : Put a margin problem's constraints in a model of your own.
    from_cvxpy : The other direction.

    Notes
    -----
    A margin problem has one constraint for each block. Anything else has one for its equalities,
    one for its inequalities and one for each size of cone, which CVXPY compiles far faster.

    Examples
    --------
    >>> import socp_margin as sm
    >>> positive, negative = sm.Moments([6.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(positive, negative, max_fnr=0.2, max_fpr=0.2)
    >>> model = sm.to_cvxpy(problem)
    >>> _ = model.solve(solver="CLARABEL")
    >>> print(model.var_dict["w"].value.round(3), f"{model.var_dict['b'].value:.3f}")
    [1.] 3.000
    """
    from socp_margin_backends.cvxpy.emitter import Emitted
    from socp_margin_backends.cvxpy.stacked import named_problem

    if isinstance(problem, MarginProblem):
        return Emitted(problem.program).problem()
    return named_problem(program_of(problem))


def embed_cvxpy(problem: MarginProblem, w: Any = None, b: Any = None) -> Embedding:
    """Give a margin problem's constraints, to use in your own CVXPY model.

    Use it when the classifier is one part of a larger decision. The objective is yours to write.

    Parameters
    ----------
    problem : MarginProblem
        The classes and the rates.
    w : CVXPY expression of shape (n_features,) or None, default None
        Your own variable or affine expression for the weights. By default, the embedding makes a
        well-conditioned variable, and shows it in the data's units.
    b : scalar CVXPY expression or None, default None
        Your own offset. Leave it out if the data lies far from the origin.

    Returns
    -------
    Embedding
        The variables, and the ``constraints`` to pass to ``cvxpy.Problem``.

    Raises
    ------
    InputError
        If w or b is not affine or has the wrong size, or if w already belongs to a problem with
        another kernel basis.

    See Also
    --------
    embed_pyomo : The same for Pyomo.
    to_cvxpy : The problem as a complete model.

    Examples
    --------
    Find the widest margin whose weight is at least 2.

    >>> import cvxpy as cp
    >>> import socp_margin as sm
    >>> positive, negative = sm.Moments([6.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(positive, negative, max_fnr=0.2, max_fpr=0.2)
    >>> embedding = sm.embed_cvxpy(problem)
    >>> model = cp.Problem(cp.Minimize(embedding.t), [*embedding.constraints, embedding.w >= 2])
    >>> print(sm.solve(model).status, embedding.solution().w.round(3))
    optimal [2.]
    """
    return _CvxpyEmbedding(require_problem(problem), w, b)


class _CvxpyEmbedding(Embedding):
    _language = "cvxpy"

    def __init__(self, problem: MarginProblem, w: Any, b: Any) -> None:
        import cvxpy as cp

        from socp_margin_backends.cvxpy.emitter import Emitted, new_variable
        from socp_margin_backends.cvxpy.fresh import clear_before_each_solve

        self.problem = problem
        classes = problem.classes
        # Unnamed variables get unique names from CVXPY, so embeddings cannot clash.
        self.t = cp.Variable()
        program_w = cp.Variable(problem.n_features)
        program_b = cp.Variable() if b is None else as_affine_expression(b, "b", ())
        program = formulate(
            classes, problem.kappas, problem.conditions, centred=b is None, own_objective=False
        )
        if w is None:
            scaling = _scaling_of_weights(problem)
            program = scaling.apply(program)
            self.w = scaling.matrix @ program_w
        else:
            program_w = as_affine_expression(w, "w", (problem.n_features,))
            self.w = program_w
        claim_weights(_weight_variables(self.w), classes.features)
        # A b of our own is measured from the centre of the classes.
        self.b = program_b + classes.centre @ self.w if b is None else program_b

        self._weights = {
            name: cp.Parameter(nonneg=True, value=kappa) for name, kappa in self._kappas().items()
        }
        given = {name: new_variable(program, name) for name in program.variables}
        given |= {"t": self.t, "w": program_w, "b": program_b}
        emitted = Emitted(program, given, self._weights)
        self.objective = emitted.objective
        self.variables = {name: given[name] for name in problem.conditions.shown_variables}

        # A value in t shows that the model holds a result. So t joins each rate's constraint with
        # a coefficient of 0, and is solved for even in a model without the norm's cone.
        named = emitted.constraints
        for name in self._weights:
            tail_norm, head = named[name].args
            named[name] = tail_norm <= head + 0 * self.t
        for name, constraint in named.items():
            constraint.set_label(name)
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
        return {name: _value_of(part) for name, part in (self.variables | own).items()}


def _scaling_of_weights(problem: MarginProblem) -> Scaling:
    """A well-conditioned change of variables that the rest of the user's model does not notice.

    No row is multiplied, so the multipliers are the user's. And w′ is as large as w, so a solver
    weighs the user's objective as it would in a model written by hand.
    """
    whiten = problem.conditions.is_plain_distance
    scaling = Scaling.for_embedding(problem.classes, problem.kappas, whiten=whiten)
    return Scaling(matrix=scaling.length * scaling.matrix, length=1.0)


def _weight_variables(w: Any) -> list[Any]:
    """The variables in w that hold weights of this problem alone.

    A larger variable, of which w is a slice, may also hold the weights of other problems.
    """
    variables = w.variables()
    if sum(variable.size for variable in variables) == w.size:
        return list(variables)
    return [variable for variable in variables if variable.size == w.size]


def _value_of(expression: Any) -> Any:
    """A number or an array, which is zero for a variable that the solver never saw."""
    value = np.zeros(expression.shape) if expression.value is None else np.asarray(expression.value)
    return value[()]  # This turns an array with no dimensions into a number.


def as_affine_expression(given: Any, name: str, shape: tuple[int, ...]) -> Any:
    """A user's variable, expression, constant or list of them, as one affine expression."""
    import cvxpy as cp

    try:
        if isinstance(given, list | tuple):
            expression = cp.hstack(given)
        else:
            expression = cp.Expression.cast_to_const(given)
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

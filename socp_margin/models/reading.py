"""Tell a model's language, and read it. Neither language is imported until a model needs it."""

import sys
from importlib import import_module
from typing import Any

from socp_margin.conic import ConicProgram
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem
from socp_margin.models.base import Reading

# The classes of each language's models. Its module here has ``read`` and ``clear_unread``.
_MODEL_CLASSES = {
    "cvxpy": [("cvxpy.problems.problem", "Problem")],
    "pyomo": [("pyomo.core.base.block", "BlockData"), ("pyomo.core.kernel.block", "IBlock")],
}


def language_of(model: object) -> str | None:
    """The language of a model, which is "cvxpy" or "pyomo", or None for anything else."""
    for language, classes in _MODEL_CLASSES.items():
        for module, name in classes:
            if module in sys.modules and isinstance(model, getattr(sys.modules[module], name)):
                return language
    return None


def is_model(model: object) -> bool:
    """Whether this is a ``cvxpy.Problem``, or a Pyomo model or block."""
    return language_of(model) is not None


def read_model(model: Any) -> Reading:
    """Read a model of either language, at the present values of its parameters."""
    if (language := language_of(model)) is None:
        raise InputError(f"Expected a cvxpy.Problem or a Pyomo model, not {type(model).__name__}.")
    reading: Reading = import_module(f"socp_margin.models.{language}").read(model)
    return reading


def read_to_solve(model: Any) -> Reading:
    """Read a model. If its parameters have gone bad, it loses its earlier answer."""
    try:
        return read_model(model)
    except Exception:
        if (language := language_of(model)) is not None:
            import_module(f"socp_margin.models.{language}").clear_unread(model)
        raise


def program_of(problem: object) -> ConicProgram:
    """A program itself, or the program of a problem or a model."""
    if isinstance(problem, ConicProgram):
        return problem
    if isinstance(problem, MarginProblem):
        return problem.program
    if is_model(problem):
        return read_model(problem).program
    raise InputError(
        "Expected a MarginProblem, a ConicProgram, a cvxpy.Problem or a Pyomo model, not "
        f"{type(problem).__name__}. Build one with MarginProblem.from_data(X, y, max_fnr, "
        "max_fpr), or use read_program."
    )


def from_cvxpy(model: Any) -> ConicProgram:
    """Read a CVXPY problem as a conic program.

    Parameters
    ----------
    model : cvxpy.Problem
        The problem, which is read at the present values of its parameters and is not changed.

    Returns
    -------
    ConicProgram
        A program with the same optimum. Variables keep their names, and a matrix is laid out by
        columns. A block is named by its constraint's label, or else by its place, such as
        ``constraints[3]``.

    Raises
    ------
    InputError
        If the problem is not convex by CVXPY's rules, needs more than linear and second-order
        cones, or has a parameter without a value. The message names the part.

    See Also
    --------
    to_cvxpy : The other direction.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import socp_margin as sm
    >>> x = cp.Variable(name="x")
    >>> sm.from_cvxpy(cp.Problem(cp.Minimize(2 * x), [(x >= 3).set_label("floor")]))
    minimise 2 x over x
    subject to
      floor: x - 3 ≥ 0
    """
    if language_of(model) != "cvxpy":
        raise InputError(f"Expected a cvxpy.Problem, not {type(model).__name__}.")
    return read_model(model).program


def from_pyomo(model: Any) -> ConicProgram:
    """Read a Pyomo model as a conic program.

    Parameters
    ----------
    model : Pyomo model or block
        A concrete model, a block or a kernel block. Its active parts are read at the present values
        of its parameters and fixed variables, and it is not changed.

    Returns
    -------
    ConicProgram
        A program with the same optimum, and the names of the model's variables and constraints.

    Raises
    ------
    InputError
        If a part is not convex, is not made of linear terms, squares and norms, or uses a parameter
        without a value. The message names the part.

    See Also
    --------
    to_pyomo : The other direction.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> import socp_margin as sm
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var()
    >>> model.floor = pyo.Constraint(expr=model.x >= 3)
    >>> model.cost = pyo.Objective(expr=2 * model.x)
    >>> sm.from_pyomo(model)
    minimise 2 x over x
    subject to
      floor: x - 3 ≥ 0
    """
    if language_of(model) != "pyomo":
        raise InputError(f"Expected a Pyomo model or block, not {type(model).__name__}.")
    return read_model(model).program

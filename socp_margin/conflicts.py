"""Say which constraints make a model, a program or a problem infeasible."""

from collections.abc import Mapping, Sequence
from typing import Any

from socp_margin.conic import Backend
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.conflict import find_conflict
from socp_margin.conic.registry import resolve
from socp_margin.errors import SolverError
from socp_margin.margin.conflict import conflict_of
from socp_margin.margin.problem import MarginProblem, is_two_ellipsoids
from socp_margin.margin.solve.orthant import takes_orthant
from socp_margin.margin.solving import default_backend
from socp_margin.models.base import Reading
from socp_margin.models.reading import is_model, program_of, read_model
from socp_margin.notes import warn


def conflict(
    problem: Any, backend: str | Backend = "auto", *, time_limit: float | None = None
) -> list[str]:
    """Name the constraints that make a problem, a program or a model infeasible.

    The constraints that are named are verified to be infeasible together, and feasible without any
    one of them. Such a set is also called an irreducible infeasible subsystem, or IIS. There may be
    other conflicts too.

    Parameters
    ----------
    problem : MarginProblem, ConicProgram, cvxpy.Problem or Pyomo model
        What to examine. It is left as it is. The constraints of a problem or a program are its
        blocks. In a program or a model, integer variables are taken as fractional.
    backend : str or Backend, default "auto"
        As in ``solve``. It must take any conic program, and give the rays that prove infeasibility.
    time_limit : float, optional
        The most seconds for the whole search.

    Returns
    -------
    list of str
        The names of the constraints that conflict. The list is empty if all the constraints are
        verified to be feasible together.

    Raises
    ------
    SolverError
        If neither a conflict nor a feasible point is verified.
    InputError
        If a model is not a conic program, or the backend is unknown or cannot take the problem.

    Warns
    -----
    MarginWarning
        If the constraints are verified to conflict, but some of them may not be needed for that.

    See Also
    --------
    frontier : Find which rates can be met.

    Examples
    --------
    Only the first feature tells these classes apart, and its weight must be positive:

    >>> import socp_margin as sm
    >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
    >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
    >>> sm.conflict(sm.MarginProblem(sick, healthy, 0.2, 0.2, signs=[-1, 0]))
    ['positive', 'negative', 'signs']
    >>> sm.conflict(sm.MarginProblem(sick, healthy, 0.2, 0.2, signs=[+1, 0]))
    []
    """
    if isinstance(backend, str) and backend.strip().lower() == "auto":
        backend = _default_backend(problem)
    calls = Calls(*resolve(backend), SolveArguments(None, None, time_limit, {}))
    if isinstance(problem, MarginProblem):
        found = conflict_of(problem, calls)
    elif is_model(problem):
        reading = read_model(problem)
        found = find_conflict(reading.program, calls, _constraints(reading))
    else:
        found = find_conflict(program_of(problem), calls)

    if found.failure is not None:
        raise SolverError(f"Neither a conflict nor a feasible point is verified. {found.failure}")
    if found.doubtful:
        remedy = "Raise time_limit" if calls.spent else "Try another backend"
        warn(
            f"These {len(found.names):,} constraints are verified to conflict, but "
            f"{len(found.doubtful):,} of them may be spare, such as {found.doubtful[0]!r}: without "
            f"it, {calls.name} gave no verified answer. {remedy}."
        )
    elif found.relaxed and len(found.names) > 1:
        warn(
            f"These {len(found.names):,} constraints are verified to conflict even if the integers "
            "may be fractional. With whole integers, some of them may be spare."
        )
    return list(found.names)


def _default_backend(problem: Any) -> str:
    if not isinstance(problem, MarginProblem):
        return "clarabel"
    if problem.conditions.has_integers or takes_orthant(problem):
        return default_backend(problem)[1]
    return "native" if is_two_ellipsoids(problem) else "clarabel"


def _constraints(reading: Reading) -> Mapping[str, Sequence[str]]:
    """The model's constraints, and its objective, which as in sqrt(x) may restrict a variable."""
    listed = {block for blocks in reading.constraints.values() for block in blocks}
    others = [block for block in reading.program.block_names if block not in listed]
    name = "objective"
    while name in reading.constraints:
        name = f"the {name}"
    return {**reading.constraints, name: others}

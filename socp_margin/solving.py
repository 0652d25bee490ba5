"""Hand a problem to a backend, and check what comes back."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

from socp_margin.conic import Backend, ConicProgram
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.registry import general_backend, resolve
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem, require_problem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solving import default_backend, solve_problem
from socp_margin.models.reading import is_model, program_of, read_to_solve
from socp_margin.models.solving import solve_reading


@overload
def solve(problem: MarginProblem, backend: str | Backend = ..., **options: Any) -> Solution: ...
@overload
def solve(
    problem: ConicProgram, backend: str | Backend = ..., **options: Any
) -> ProgramSolution: ...
@overload
def solve(problem: Any, backend: str | Backend = ..., **options: Any) -> Any: ...
def solve(
    problem: Any,
    backend: str | Backend = "auto",
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    **solver_options: Any,
) -> Solution | ProgramSolution:
    """Solve a margin problem, a conic program or a model, and verify the answer.

    The answer is checked outside the backend that found it. An infeasible problem or a solver's
    failure is reported in the result's ``status``, and raises nothing.

    Parameters
    ----------
    problem : MarginProblem, ConicProgram, cvxpy.Problem or Pyomo model
        What to solve. A model is also left with its values and duals, as by its own solver.
    backend : str or Backend, default "auto"
        A name from ``available_backends()``, ``"cvxpy:SOLVER"``, ``"pyomo:solver_name"``, or a
        ``Backend``. "auto" is ``native`` where that supports the problem, and ``clarabel`` if not.
        For other problems with integers it is ``highs``, or ``scip`` if there are cones or squares.
        A backend that is named is never swapped for another.
    tol : float, optional
        The relative error in the objective that must be verified for the status ``optimal``. The
        default is 5e-7, or 1e-8 for a margin problem on ``native`` without signs or an L1 norm.
    max_iter : int, optional
        The most iterations, in the solver's own count.
    time_limit : float, optional
        The most seconds.
    **solver_options : dict
        Passed to the solver under its own names.

    Returns
    -------
    Solution or ProgramSolution
        A ``Solution`` for a margin problem, and a ``ProgramSolution`` for a program or a model.

    Raises
    ------
    InputError
        If an argument is out of range, a model is not a conic program, or the backend is unknown,
        is not installed or cannot take the problem.

    Warns
    -----
    MarginWarning
        If the solver cannot honour ``max_iter`` or ``time_limit``.

    See Also
    --------
    sweep : Solve at many pairs of rates.
    compare : Solve on several backends, side by side.
    conflict : Find why there is no feasible point.

    Examples
    --------
    >>> import socp_margin as sm
    >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
    >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
    >>> problem = sm.MarginProblem(sick, healthy, max_fnr=0.2, max_fpr=0.2)
    >>> solution = sm.solve(problem)
    >>> print(solution.status, solution.backend, f"{solution.distance:.3f}")
    optimal native 2.000

    Another backend finds the same margin, and rates that are too strict give a status:

    >>> print(f"{sm.solve(problem, 'clarabel').distance:.3f}")
    2.000
    >>> print(sm.solve(problem.with_rates(0.05, 0.05)).status)
    infeasible
    """
    arguments = SolveArguments(tol, max_iter, time_limit, solver_options)
    if isinstance(problem, MarginProblem) or not is_model(problem):
        return run(problem, *choose(problem, backend), arguments)
    reading = read_to_solve(problem)
    calls = Calls(*choose(reading.program, backend), arguments)
    # The model is cleared first, so that an interrupted solve leaves no earlier answer in it.
    reading.clear()
    answer = solve_reading(reading, calls)
    reading.load(answer)
    return answer


def sweep(
    problem: MarginProblem,
    rate_pairs: Iterable[Sequence[float]],
    backend: str | Backend = "auto",
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    **solver_options: Any,
) -> list[Solution]:
    """Solve one problem at many pairs of rates.

    Each answer is verified as by ``solve``. The ``native`` backend reuses its work from one pair
    to the next, so this is quicker than a loop, most of all if neighbouring pairs are close.

    Parameters
    ----------
    problem : MarginProblem
        The classes and the side conditions. Its own rates play no part.
    rate_pairs : iterable of (max_fnr, max_fpr)
        The rates to solve at, each as in ``MarginProblem.with_rates``.
    backend : str or Backend, default "auto"
        The backend for every pair, as in ``solve``.
    tol : float, optional
        The relative error in the objective that must be verified, as in ``solve``.
    max_iter : int, optional
        The most iterations for each pair.
    time_limit : float, optional
        The most seconds for each pair.
    **solver_options : dict
        Passed to the solver under its own names.

    Returns
    -------
    list of Solution
        A solution for each pair, in order. A pair that cannot be met has the status ``infeasible``.

    Raises
    ------
    InputError
        If ``rate_pairs`` does not hold pairs of usable rates, or for any reason that ``solve`` has.

    See Also
    --------
    frontier : Find which rates can be met, without solving.

    Examples
    --------
    Stricter rates narrow the margin, until there is none:

    >>> import socp_margin as sm
    >>> sick = sm.Moments([3, 0], [[1, 0], [0, 1]])
    >>> healthy = sm.Moments([-3, 0], [[1, 0], [0, 1]])
    >>> problem = sm.MarginProblem(sick, healthy, max_fnr=0.2, max_fpr=0.2)
    >>> for solution in sm.sweep(problem, [(0.5, 0.5), (0.2, 0.2), (0.05, 0.05)]):
    ...     print(solution.status, f"{solution.distance_bounds[0]:.3f}")
    optimal 4.000
    optimal 2.000
    infeasible 0.000
    """
    arguments = SolveArguments(tol, max_iter, time_limit, solver_options)
    require_problem(problem)
    try:
        pairs = [(max_fnr, max_fpr) for max_fnr, max_fpr in rate_pairs]
    except (TypeError, ValueError) as error:
        raise InputError(
            "rate_pairs must hold pairs (max_fnr, max_fpr), such as [(0.1, 0.3), (0.2, 0.2)]."
        ) from error
    problems = [problem.with_rates(*pair) for pair in pairs]
    solver, name = choose(problem, backend)
    return [solve_problem(each, Calls(solver, name, arguments)) for each in problems]


def choose(problem: MarginProblem | ConicProgram, backend: str | Backend) -> tuple[Backend, str]:
    """The backend that a name means for this problem, and what reports should call it."""
    if not (isinstance(backend, str) and backend.strip().lower() == "auto"):
        return resolve(backend)
    if isinstance(problem, MarginProblem):
        return default_backend(problem)
    program = program_of(problem)
    return general_backend(program) if program.has_integers else default_backend(program)


def run(
    problem: MarginProblem | ConicProgram, backend: Backend, name: str, arguments: SolveArguments
) -> Solution | ProgramSolution:
    """``solve``, on a backend that is already loaded."""
    calls = Calls(backend, name, arguments)
    if isinstance(problem, ConicProgram):
        return solve_program(problem, calls)
    return solve_problem(require_problem(problem), calls)

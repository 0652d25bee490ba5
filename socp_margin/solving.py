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
    """Solve a margin problem, a conic program or a model on one backend, and verify the answer.

    An infeasible problem or a solver's failure is a status, not an exception. A problem gives a
    ``Solution``, and a program a ``ProgramSolution``. So does a ``cvxpy.Problem`` or a Pyomo model,
    which is also left with the values and duals, as by its own solver.

    Parameters
    ----------
    backend
        A name from ``available_backends()``, ``"cvxpy:SOLVER"``, ``"pyomo:solver_name"``, or a
        ``Backend``. "auto" is ``native`` where that supports the program, and ``clarabel`` if not.
        With integer variables it is ``highs``, or ``scip`` if there are cones or squares.
        A backend that is named is never swapped for another.
    tol
        The relative error in the objective that must be verified for the status ``optimal``. The
        default is 5e-7, or 1e-8 for a margin problem on ``native`` without signs or an L1 norm.
    max_iter, time_limit
        The most iterations, in the solver's own count, and the most seconds. A solver that
        cannot honour one of them warns.
    **solver_options
        Passed to the solver under its own names.
    """
    arguments = SolveArguments(tol, max_iter, time_limit, solver_options)
    if not is_model(problem):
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
    """A solution for each (max_fnr, max_fpr), in order, each verified as by ``solve``.

    ``native`` reuses its work from one pair to the next. The limits apply to each pair.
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

"""Find the blocks of a margin problem that conflict, in variables that a solver can work in."""

from socp_margin.conic.calling import Calls
from socp_margin.conic.conflict import ConflictingSet, find_conflict
from socp_margin.conic.retrying import retry
from socp_margin.conic.status import Status
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem, is_two_ellipsoids
from socp_margin.margin.solve.orthant import goes_by_orthant
from socp_margin.margin.solve.routes import solve_checked
from socp_margin.margin.solve.side_conditions import scalings


def conflict_of(problem: MarginProblem, calls: Calls) -> ConflictingSet:
    """A conflict among the blocks of ``problem.program``."""
    if problem.conditions.has_integers:
        return _with_integers(problem, calls)
    if is_two_ellipsoids(problem) or goes_by_orthant(problem, calls):
        solution = solve_checked(problem, calls)
        if solution.status == Status.INFEASIBLE:
            return _between_two_rates(problem, calls)
        return ConflictingSet(failure=solution.message if solution.plane is None else None)
    program = formulate(problem.classes, problem.kappas, problem.conditions, centred=True)
    return retry(
        (find_conflict(scaling.apply(program), calls) for scaling in scalings(problem, calls)),
        accept=lambda found: found.failure is None and not found.doubtful,
        merit=lambda found: (found.failure is None, -len(found.doubtful)),
    )


def _with_integers(problem: MarginProblem, calls: Calls) -> ConflictingSet:
    """The conflict of a problem with integers. All the blocks of ``max_features`` count as one."""
    solution = solve_checked(problem, calls)
    if solution.plane is not None:
        return ConflictingSet()
    relaxed = problem.with_conditions(problem.conditions.without_limit.for_feasibility)
    if solution.status == Status.INFEASIBLE and is_two_ellipsoids(relaxed):
        return _between_two_rates(problem, calls)
    return ConflictingSet(
        failure=f"The status is {solution.status.value!r}. With integers, a conflict can be proved "
        "only between two rates and max_features, on native. Ask again without max_features and "
        "integers, to see whether the rest conflict."
    )


def _between_two_rates(problem: MarginProblem, calls: Calls) -> ConflictingSet:
    """Both rates, as w = 0 meets either alone, and any one condition that they fail only with."""
    names = [member.name for member in problem.classes.members]
    if problem.conditions.signs is None and problem.conditions.max_features is None:
        return ConflictingSet(names)
    alone = solve_checked(problem.with_conditions(problem.conditions.rates_alone), calls)
    if alone.status == Status.INFEASIBLE:
        return ConflictingSet(names)
    condition = "max_features" if problem.conditions.signs is None else "signs"
    return ConflictingSet([*names, condition], doubtful=[condition] if alone.plane is None else [])

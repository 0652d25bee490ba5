"""How an estimator searches for the best ``max_features`` columns, and says that it gave up."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from socp_margin._util.linalg import norm
from socp_margin._util.numbers import at_most
from socp_margin._util.progress import Progress, lines
from socp_margin._util.text import count_of
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.status import Status
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.weight_bounds import greedy_plane
from socp_margin.notes import Message, Setting
from socp_margin.solving import choose, solve

# The budget counts nodes and not seconds, so that the same rows always give the same model.
MAX_NODES = 10_000
# A general solver's node costs tens of times as much as one of native's.
MAX_SOLVER_NODES = 500


class Search(NamedTuple):
    """A label of each feature's column, if some share one; its progress; a lower budget."""

    feature_columns: Sequence[Hashable] | None = None
    progress: Progress = lines
    max_nodes: int | None = None


def solve_within_budget(problem: MarginProblem, backend: Any) -> Solution:
    """The best classifier on few columns that the budget finds."""
    solver, _ = choose(problem, backend)
    if Capability.SUBSETS in solver.takes:
        return solve(problem, backend)
    solution = solve(problem, backend, max_iter=MAX_SOLVER_NODES)
    if solution.claim != "limit":
        return solution
    # A general solver may spend its whole budget before it matches forward selection.
    plane = greedy_plane(problem.classes, problem.kappas, problem.conditions)
    if plane is None:
        return solution
    objective = problem.conditions.objective(plane.w)
    if solution.plane is not None and solution.objective <= objective:
        return solution
    return replace(
        solution,
        status=Status.FEASIBLE,
        backend="native",
        solver_status="forward selection",
        plane=plane,
        certificate=Certificate(lower=2 / objective, u=plane.w / norm(plane.w)),
    )


def unfinished(solution: Solution) -> Message:
    """What is known of a classifier whose columns were the best found within the budget."""
    if solution.claim is None:
        lower, upper = solution.distance_bounds
        gap = at_most(1 - lower / upper)
    else:
        shortfall = 1 - (solution.bound or 0.0) / solution.objective
        gap = f"{at_most(min(max(shortfall, 0.0), 1.0))}, by the solver's own bound"
    return Message(
        "The search for the best {columns} stopped after {nodes}. The classifier meets its rates, "
        "but other columns may give a wider margin: the gap is at most {gap}. A smaller {setting}, "
        "or fewer columns to choose from, makes the search shorter.",
        columns=count_of(solution.problem.conditions.max_features or 0, "column"),
        nodes=count_of(solution.iterations or 0, "node"),
        gap=gap,
        setting=Setting("max_features"),
    )

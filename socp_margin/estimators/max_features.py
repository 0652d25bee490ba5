"""Fit with ``max_features``: choose any open rates, and search for the columns within a budget."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.linalg import norm
from socp_margin._util.numbers import at_most
from socp_margin._util.progress import Progress, lines
from socp_margin._util.text import count_of
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.status import Status
from socp_margin.errors import InfeasibleError
from socp_margin.estimators.defaults import MAX_KAPPA, STEP, choose_rates
from socp_margin.margin.advice import LEAST_SHARE
from socp_margin.margin.bounds import BOUNDS, rounded_up
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.feasible import FeasibleRates
from socp_margin.margin.problem import MarginProblem, problem_for
from socp_margin.margin.refusal import Rates, Refusal
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.subsets import forward_reach
from socp_margin.margin.weight_bounds import greedy_plane
from socp_margin.notes import Joined, Message, Setting, Text
from socp_margin.solving import choose, solve

# The budget counts nodes and not seconds, so that the same rows always give the same model.
MAX_NODES = 10_000
# A general solver's node costs tens of times as much as one of native's.
MAX_SOLVER_NODES = 500
# An open rate with a smaller κ than this promises nothing.
_LEAST_KAPPA = LEAST_SHARE * MAX_KAPPA


class ColumnSearch(NamedTuple):
    """The settings of a search for the best columns.

    Features with equal labels in ``feature_columns`` count as one column. ``max_nodes`` replaces
    the usual budget.
    """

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


def rates_on_few_columns(
    classes: Classes, bound: str, asked: tuple[Any, Any], conditions: Conditions
) -> tuple[Any, Any]:
    """The given rates as they are, and open ones that some choice of columns is known to meet.

    The frontier of the best columns would itself take many searches to find. So an open rate lies a
    step inside what the columns of forward selection reach.
    """
    has_formula = not classes.subgroups and conditions.signs is None
    if not has_formula or all(rate is not None for rate in asked):
        return choose_rates(classes, bound, *asked, conditions)

    tail = BOUNDS[bound]
    positive, negative = (None if rate is None else tail.kappa(rate) for rate in asked)
    reach = forward_reach(classes, conditions, (positive, negative))
    if reach.kappa > _LEAST_KAPPA:
        return _filled(asked, tail.rate(min(STEP * reach.kappa, MAX_KAPPA)))

    everything = FeasibleRates(classes, bound, conditions.mean_radius)
    everything.shared_kappa()  # This raises if the classes allow no rates at all.
    loosest = _filled(asked, tail.rate(_LEAST_KAPPA))
    if not everything.allows(*loosest):
        raise _refusal(classes, bound, asked, conditions, "Nor do all the columns together.")
    # Columns that are useless one at a time may still meet the given rate together.
    best = solve_within_budget(
        problem_for(classes, *loosest, bound, conditions.for_feasibility), "auto"
    )
    if best.status == Status.INFEASIBLE:
        more = Message("A larger {setting} would.", setting=Setting("max_features"))
        raise _refusal(classes, bound, asked, conditions, more)
    chosen = classes.restricted(np.flatnonzero(best.w))
    return choose_rates(chosen, bound, *asked, conditions.without_limit)


def _filled(asked: tuple[Any, Any], open_rate: float) -> tuple[float, float]:
    max_fnr, max_fpr = asked
    return max_fnr or open_rate, max_fpr or open_rate


def _refusal(
    classes: Classes, bound: str, asked: tuple[Any, Any], conditions: Conditions, more: Text
) -> InfeasibleError:
    """That the limit rules out the given rate, what ``more`` columns do, and what would work."""
    sentences: list[Text] = [
        Message(
            "No classifier on {columns} meets {asked} for these moments.",
            columns=count_of(conditions.max_features or 0, "column"),
            asked="any rates" if asked == (None, None) else Rates(*asked),
        ),
        more,
    ]
    alternatives = []
    kappa = forward_reach(classes, conditions, (None, None)).kappa
    if kappa > _LEAST_KAPPA:
        rate = float(rounded_up(BOUNDS[bound].rate(min(kappa, MAX_KAPPA))))
        alternatives.append(Rates(rate, rate))
        sentences.append(Message("What would work: {rates}.", rates=alternatives[0]))
    return InfeasibleError(Refusal(Rates(*asked), Joined(sentences), tuple(alternatives)))

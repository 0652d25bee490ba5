"""The edge of the feasible rates by bisection, for problems whose frontier has no formula."""

from collections.abc import Callable, Sequence
from itertools import compress

from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.geometry.hulls.newton import nearest_weights
from socp_margin.margin.bounds import BOUNDS, rounded_up
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.members import Member
from socp_margin.margin.problem import (
    MarginProblem,
    classes_of,
    conditions_of,
    problem_for,
    rates_of,
)
from socp_margin.margin.rates import by_rate, in_words
from socp_margin.margin.solution import Solution, binding_members, plane_of, worst_cases
from socp_margin.margin.solve.distance import default_backend, solve_problem

_STEPS = 12
LEAST_SHARE = 1e-3  # of the whole range: rates as loose as this say nothing


def last_feasible(
    classes: Classes, bound: str, conditions: Conditions, rates: Callable[[float], Sequence[float]]
) -> tuple[float, Solution] | None:
    """The largest share in (0, 1] whose members' ``rates`` can be met, to 3 digits, and how.

    A larger share must mean tighter rates. None if even the smallest cannot be met.
    """

    def solved(share: float) -> Solution | None:
        problem = problem_for(
            classes, *by_rate(rates(share), classes), bound, conditions.for_feasibility
        )
        calls = Calls(*default_backend(problem), SolveArguments(None, None, None, {}))
        return solution if plane_of(solution := solve_problem(problem, calls)) else None

    if (best := solved(1.0)) is not None:
        return 1.0, best
    if (best := solved(LEAST_SHARE)) is None:
        return None
    low, high = LEAST_SHARE, 1.0
    for _ in range(_STEPS):
        if (found := solved(middle := (low + high) / 2)) is None:
            high = middle
        else:
            low, best = middle, found
    return low, best


def conflict(problem: MarginProblem) -> tuple[list[Member], list[float] | None]:
    """For an infeasible problem, members that conflict, and rates that would work if any do.

    All the κ shrink by one factor until they can be met. The members that then bind conflict.
    """
    classes, conditions, tail = classes_of(problem), conditions_of(problem), BOUNDS[problem.bound]
    given = rates_of(problem)

    def loosened(share: float) -> list[float]:
        return [tail.rate(share * tail.kappa(rate)) for rate in given]

    if (found := last_feasible(classes, problem.bound, conditions, loosened)) is None:
        members = list(classes.members)
        if conditions.for_feasibility.geometric and not conditions.mean_radius:
            hulls = classes.working.hulls([0.0] * len(members))
            weights = nearest_weights(hulls.normalised().means.T, hulls.sides)
            members = list(compress(members, weights > 1e-9))
        return members, None
    share, solution = found
    # Without blocks w may grow until the margin is nothing, so only the worst case counts.
    needed = loosened(share) if conditions.blocks else worst_cases(solution)
    return binding_members(solution), [
        rate if rate > need else min(float(rounded_up(need)), tail.rate(0.0))
        for rate, need in zip(given, needed, strict=True)
    ]


def advice(problem: MarginProblem) -> str:
    """The ``conflict`` in words."""
    (members, rates), conditions = conflict(problem), conditions_of(problem)
    plain = conditions.for_feasibility.geometric and not conditions.mean_radius
    under = "" if plain else ", under the side conditions"
    if rates is not None:
        listed = in_words(*by_rate(rates, classes_of(problem)))
        return f"{_conflict(members, under)}What would work: {listed}."
    remedy = "Merge those subgroups, or try a kernel." if plain else "Loosen the conditions."
    reason = f"No rates would work, as no plane even parts the means{under}."
    return f"{_conflict(members, under)}{reason} {remedy}"


def _conflict(members: Sequence[Member], under: str) -> str:
    if not any(member.divided for member in members):
        return ""
    sides = []
    for side, word in enumerate(("positives", "negatives")):
        names = [repr(m.subgroup) for m in members if m.side == side and m.divided]
        sides.append(f"{word} of {', '.join(names)}" if names else word)
    return f"The {sides[0]} conflict with the {sides[1]}{under}. "

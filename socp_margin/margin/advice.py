"""Explain an infeasible problem: what conflicts, and which rates would work.

Two ellipsoids have a frontier with a formula. With subgroups, signs or blocks there is none, so
the edge of the feasible rates is found by bisection, which solves further problems.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

from socp_margin._util.text import enumerated
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.status import Status
from socp_margin.data.labels import Side
from socp_margin.geometry.hulls.newton import nearest_weights
from socp_margin.margin.bounds import BOUNDS, rounded_up
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.conflict import conflict_of
from socp_margin.margin.feasible import FeasibleRates
from socp_margin.margin.members import Member
from socp_margin.margin.outcome import binding_members, worst_cases
from socp_margin.margin.problem import MarginProblem, problem_for
from socp_margin.margin.rates import by_rate
from socp_margin.margin.refusal import Rates, Refusal, TuneInstead
from socp_margin.margin.solution import Advisor, Solution
from socp_margin.margin.solve.routes import default_backend, solve_checked
from socp_margin.margin.strata import SIDES
from socp_margin.margin.weight_bounds import greedy_plane
from socp_margin.notes import Joined, Message, Phrase, Setting

# Twelve halvings give the three digits that advice is printed to.
_BISECTIONS = 12
# Rates loosened to less than this share of their κ promise nothing, so the search stops there.
LEAST_SHARE = 1e-3
# A share of a larger κ than this may still be a strict rate, so the search is repeated from here.
_LARGE_KAPPA = 10.0
# No κ is loosened below this, because its rate would round to 1.
_SMALLEST_KAPPA = 1e-6
# A mean with less weight than this in the nearest points of the hulls is only rounding.
_LEAST_WEIGHT = 1e-9


def last_feasible(
    classes: Classes, bound: str, conditions: Conditions, rates: Callable[[float], Sequence[float]]
) -> tuple[float, Solution] | None:
    """The largest share in (0, 1] whose members' ``rates`` can be met, and a solution there.

    A larger share must mean tighter rates. None if even ``LEAST_SHARE`` cannot be met.
    """

    def solved(share: float) -> Solution | None:
        max_fnr, max_fpr = by_rate(rates(share), classes)
        problem = problem_for(classes, max_fnr, max_fpr, bound, conditions.for_feasibility)
        if conditions.max_features is not None:
            return _on_few_features(problem)
        solution = _solved(problem)
        return None if solution.plane is None else solution

    if (best := solved(1.0)) is not None:
        return 1.0, best
    if (best := solved(LEAST_SHARE)) is None:
        return None
    low, high = LEAST_SHARE, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if (found := solved(middle)) is None:
            high = middle
        else:
            low, best = middle, found
    return low, best


def _calls(problem: MarginProblem) -> Calls:
    arguments = SolveArguments(tol=None, max_iter=None, time_limit=None, extra={})
    return Calls(*default_backend(problem), arguments)


def _solved(problem: MarginProblem) -> Solution:
    return solve_checked(problem, _calls(problem))


def _on_few_features(problem: MarginProblem) -> Solution | None:
    """A classifier under ``max_features``, if one is easily found.

    Advice must be quick, and to prove that there is none can take exponential time.
    """
    plane = greedy_plane(problem.classes, problem.kappas, problem.conditions)
    if plane is None:
        return None
    return Solution(
        problem=problem,
        status=Status.FEASIBLE,
        backend="native",
        solver_status="forward selection",
        iterations=None,
        seconds=0.0,
        iterates=None,
        plane=plane,
    )


def conflict(problem: MarginProblem) -> tuple[list[Member], list[float] | None]:
    """For an infeasible problem, members that conflict, and a rate for each member that would work.

    All the κ shrink by one factor until they can be met. The members that then bind conflict. The
    rates are None if no factor is small enough.
    """
    tail = BOUNDS[problem.bound]
    kappas = [tail.kappa(rate) for rate in problem.member_rates]

    def loosened(share: float) -> list[float]:
        return [tail.rate(max(share * kappa, _SMALLEST_KAPPA)) for kappa in kappas]

    found = last_feasible(problem.classes, problem.bound, problem.conditions, loosened)
    if found is None and max(kappas) > _LARGE_KAPPA:
        kappas = [min(kappa, _LARGE_KAPPA) for kappa in kappas]
        found = last_feasible(problem.classes, problem.bound, problem.conditions, loosened)
    if found is None:
        return _inseparable_members(problem), None
    share, solution = found
    # Without blocks w may grow until the margin is nothing, so only the worst case counts.
    needed = loosened(share) if problem.conditions.blocks else worst_cases(solution)
    rates = [
        asked if asked > need else min(float(rounded_up(need)), tail.rate(0.0))
        for asked, need in zip(problem.member_rates, needed, strict=True)
    ]
    return binding_members(solution), rates


def _inseparable_members(problem: MarginProblem) -> list[Member]:
    """The members whose means no plane parts. Under side conditions, any of them may be."""
    members = problem.classes.members
    if _is_restricted(problem.conditions):
        return list(members)
    hulls = problem.classes.working.hulls([0.0] * len(members))
    weights = nearest_weights(hulls.normalised().means.T, hulls.sides)
    return list(compress(members, weights > _LEAST_WEIGHT))


def _is_restricted(conditions: Conditions) -> bool:
    """Whether the conditions can rule out rates that the moments alone allow."""
    return not conditions.for_feasibility.is_plain_distance or conditions.mean_radius > 0


class RateAdvisor(Advisor):
    """The advisor that infeasible solutions carry. It has no state, so they stay easy to pickle."""

    def conflicting(self, problem: MarginProblem) -> list[Member]:
        if problem.conditions.has_integers:
            # Each choice of the integers has a conflict of its own, so any member may take part.
            return super().conflicting(problem)
        members, _ = conflict(problem)
        return members

    def remedy_for_claim(self, problem: MarginProblem) -> Phrase:
        return _with_integers(problem).finding

    def refusal(self, problem: MarginProblem) -> Refusal:
        classes, conditions = problem.classes, problem.conditions
        refusal = super().refusal(problem)
        if conditions.has_integers:
            if _signs_allow_no_plane(problem):
                return self.refusal(problem.with_conditions(conditions.without_limit))
            finding = Message(
                "No classifier meets {asked} for these moments under {culprits}.",
                asked=refusal.asked,
                culprits=_listed_conditions(conditions),
            )
            return _extended(replace(refusal, finding=finding), _with_integers(problem))
        if not conditions.for_feasibility.is_plain_distance:
            return _under_conditions(problem, refusal)
        if classes.subgroups:
            return _by_bisection(problem, refusal)
        if classes.has_frontier:
            region = FeasibleRates(classes, problem.bound, conditions.mean_radius)
            refusal = _extended(refusal, region.advice(problem.max_fnr, problem.max_fpr))
        remedy = TuneInstead(problem.max_fnr, problem.max_fpr, classes.labels[Side.POSITIVE])
        return replace(refusal, remedy=remedy)


def _extended(refusal: Refusal, advice: Refusal) -> Refusal:
    return replace(advice, finding=Joined([refusal.finding, advice.finding]))


def _under_conditions(problem: MarginProblem, refusal: Refusal) -> Refusal:
    """The refusal of a problem with signs or blocks, which names those that take part."""
    conditions = problem.conditions
    alone = _with_rates_alone(problem)
    if alone.status == Status.INFEASIBLE:
        return _by_bisection(problem, refusal)

    own = {block.name: f"the block {block.name!r}" for block in conditions.blocks}
    if conditions.signs is not None:
        own = {"signs": "the signs", **own}
    # If no conflict can be verified, any of the conditions may take part.
    names = conflict_of(problem, _calls(problem)).names or [*own, *_names(problem)]
    taking_part = [own[name] for name in own if name in names] or list(own.values())
    culprits = enumerated(taking_part, more="more (see sm.conflict)")
    if not any(name in names for name in _names(problem)):
        template = "No classifier can satisfy {culprits}, whatever the rates. Loosen or drop one."
        return replace(refusal, finding=Message(template, culprits=culprits))
    finding = Message(
        "No classifier meets {asked} for these moments under {culprits}.{alone}",
        asked=refusal.asked,
        culprits=culprits,
        alone="" if alone.plane is None else " The rates alone can be met.",
    )
    return _by_bisection(problem, replace(refusal, finding=finding), culprits)


def _signs_allow_no_plane(problem: MarginProblem) -> bool:
    """Whether a problem with ``max_features`` would meet no rates even on all its columns."""
    conditions = problem.conditions
    if conditions.signs is None or not conditions.is_scale_free:
        return False
    unlimited = problem.with_conditions(conditions.without_limit)
    return _solved(unlimited).status == Status.INFEASIBLE and conflict(unlimited)[1] is None


def _with_rates_alone(problem: MarginProblem) -> Solution:
    return _solved(problem.with_conditions(problem.conditions.rates_alone))


def _listed_conditions(conditions: Conditions) -> Phrase:
    present: list[tuple[Phrase | str, object]] = [
        (Setting("max_features", conditions.max_features), conditions.max_features),
        ("the signs", conditions.signs is not None),
        ("the added blocks", not conditions.is_scale_free),
    ]
    return Joined([words for words, given in present if given], " and ")


def _with_integers(problem: MarginProblem) -> Refusal:
    """Advice on a problem with integers: whether the rates alone are at fault, and better ones."""
    asked, conditions = Rates(problem.max_fnr, problem.max_fpr), problem.conditions
    alone = _with_rates_alone(problem)
    cause: list[Phrase | str] = []
    if alone.plane is not None:
        cause = ["The rates alone can be met."]
    elif alone.status == Status.INFEASIBLE:
        cause = ["Even the rates alone cannot be met."]
    # Under a user's blocks, each step of a bisection would be a whole run of an integer solver.
    rates = conflict(problem)[1] if conditions.is_scale_free else None
    if rates is None:
        return Refusal(asked, Joined([*cause, "Loosen the rates or the conditions."]))
    workable = Rates(*by_rate(rates, problem.classes))
    finding = Message("What would work: {rates}.", rates=workable)
    return Refusal(asked, Joined([*cause, finding]), (workable,))


def _names(problem: MarginProblem) -> list[str]:
    """The names of the blocks that hold the rates."""
    return [member.name for member in problem.classes.members]


def _by_bisection(problem: MarginProblem, refusal: Refusal, culprits: str = "") -> Refusal:
    """The refusal, with the subgroups that conflict and with rates that would work.

    If none would, the rates that were asked for are not at fault, and it does not quote them.
    """
    members, rates = conflict(problem)
    restricted = _is_restricted(problem.conditions)
    under = f" under {culprits or 'the side conditions'}" if restricted else ""
    who = ""
    if any(member.divided for member in members):
        positives, negatives = (_listed(members, side) for side in Side)
        where = ", under the side conditions" if restricted else ""
        who = f"The {positives} conflict with the {negatives}{where}. "

    if rates is not None:
        workable = Rates(*by_rate(rates, problem.classes))
        finding = Message("{who}What would work: {rates}.", who=who, rates=workable)
        return _extended(refusal, Refusal(refusal.asked, finding, (workable,)))
    remedy = "Loosen the conditions." if restricted else "Merge those subgroups, or try a kernel."
    finding = Message(
        "{who}No rates would work, as no plane even parts the means{under}. {remedy}",
        who=who,
        under=under,
        remedy=remedy,
    )
    return replace(refusal, finding=finding)


def _listed(members: Sequence[Member], side: Side) -> str:
    """The members on one side, such as "positives of 'north', 'west'"."""
    names = [repr(member.subgroup) for member in members if member.side == side and member.divided]
    plural = f"{SIDES[side]}s"
    return f"{plural} of {', '.join(names)}" if names else plural

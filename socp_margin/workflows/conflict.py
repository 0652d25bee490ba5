"""Why subgroups' rates cannot be met, for a user who can give only one rate for each class."""

from typing import NamedTuple

from socp_margin.estimators.defaults import MAX_KAPPA, choose_rates
from socp_margin.margin.bounds import BOUNDS, rounded_up
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS
from socp_margin.margin.loosening import conflict, last_feasible
from socp_margin.margin.members import Member
from socp_margin.margin.problem import MarginProblem, problem_for

Rates = tuple[float | None, float | None]


class Conflict(NamedTuple):
    """An infeasible ``problem``, the ``members`` that conflict, and pairs of rates that can be met.

    Each rate binds every subgroup, and None is one that is left open. There are no ``remedies`` if
    no plane even parts the means.
    """

    problem: MarginProblem
    members: list[Member]
    remedies: list[Rates]


def find_conflict(classes: Classes, bound: str, asked: Rates) -> Conflict:
    """The conflict at these rates, which must be infeasible."""
    problem = problem_for(classes, *choose_rates(classes, bound, *asked), bound)
    members, each = conflict(problem)
    if each is None:
        return Conflict(problem, members, [])
    # A rate that is looser than a subgroup needs is met too.
    fnr, fpr = (
        max(rate for m, rate in zip(classes.members, each, strict=True) if m.side == side)
        for side in (0, 1)
    )
    if None in asked:  # the least that one rate can be leaves the other near guessing
        alone = None if asked[0] is None else fnr, None if asked[1] is None else fpr
        found = [_tightest(classes, bound, (None, None)), alone]
    else:
        kept = (asked[0], None), (None, asked[1])
        found = [(fnr, fpr), *(_tightest(classes, bound, rates) for rates in kept)]
    top = BOUNDS[bound].rate(0.0)
    usable = (pair for pair in found if pair and all(rate is None or rate < top for rate in pair))
    return Conflict(problem, members, list(dict.fromkeys(usable)))


def _tightest(classes: Classes, bound: str, kept: Rates) -> Rates | None:
    """The ``kept`` rates, with the least that the open ones can be beside them."""

    def least(share: float) -> float:
        return float(rounded_up(BOUNDS[bound].rate(share * MAX_KAPPA)))

    def of_members(share: float) -> list[float]:
        rate = BOUNDS[bound].rate(share * MAX_KAPPA)
        return [kept[member.side] or rate for member in classes.members]

    if (found := last_feasible(classes, bound, NO_CONDITIONS, of_members)) is None:
        return None
    return kept[0] or least(found[0]), kept[1] or least(found[0])

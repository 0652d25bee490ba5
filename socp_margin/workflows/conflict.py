"""Why subgroups' rates cannot be met, for a user who can give only one rate for each class."""

from typing import NamedTuple

from socp_margin.data.labels import Side
from socp_margin.estimators.defaults import MAX_KAPPA, choose_rates
from socp_margin.margin.advice import conflict, last_feasible
from socp_margin.margin.bounds import BOUNDS, rounded_up
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS
from socp_margin.margin.members import Member
from socp_margin.margin.problem import MarginProblem, problem_for

RatePair = tuple[float | None, float | None]


class Conflict(NamedTuple):
    """An infeasible ``problem``, the ``members`` that conflict, and pairs of rates that can be met.

    Each rate binds every subgroup, and None is one that is left open. There are no ``remedies`` if
    no plane even parts the means.
    """

    problem: MarginProblem
    members: list[Member]
    remedies: list[RatePair]


def find_conflict(classes: Classes, bound: str, asked: RatePair) -> Conflict:
    """The conflict at these rates, which must be infeasible."""
    problem = problem_for(classes, *choose_rates(classes, bound, *asked), bound)
    members, member_rates = conflict(problem)
    if member_rates is None:
        return Conflict(problem, members, remedies=[])

    # One rate must serve a whole class. The loosest of its subgroups' rates serves them all.
    pairs = list(zip(classes.members, member_rates, strict=True))
    fnr, fpr = (max(rate for member, rate in pairs if member.side == side) for side in Side)
    asked_fnr, asked_fpr = asked
    candidates: list[RatePair | None]
    if asked_fnr is None or asked_fpr is None:
        # The least that one rate can be leaves the other near guessing, so a balanced pair leads.
        loosened = (None if asked_fnr is None else fnr, None if asked_fpr is None else fpr)
        candidates = [_tightest(classes, bound, kept=(None, None)), loosened]
    else:
        candidates = [
            (fnr, fpr),
            _tightest(classes, bound, kept=(asked_fnr, None)),
            _tightest(classes, bound, kept=(None, asked_fpr)),
        ]

    loosest = BOUNDS[bound].rate(0.0)
    remedies: list[RatePair] = []
    for pair in candidates:
        if pair is None or pair in remedies:
            continue
        if all(rate is None or rate < loosest for rate in pair):
            remedies.append(pair)
    return Conflict(problem, members, remedies)


def _tightest(classes: Classes, bound: str, kept: RatePair) -> RatePair | None:
    """The ``kept`` rates, with the least that the open ones can be beside them."""

    def open_rate(share: float) -> float:
        return BOUNDS[bound].rate(share * MAX_KAPPA)

    def member_rates(share: float) -> list[float]:
        return [kept[member.side] or open_rate(share) for member in classes.members]

    found = last_feasible(classes, bound, NO_CONDITIONS, member_rates)
    if found is None:
        return None
    share, _ = found
    least = float(rounded_up(open_rate(share)))
    kept_fnr, kept_fpr = kept
    return kept_fnr or least, kept_fpr or least

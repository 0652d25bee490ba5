"""Open rates under ``max_features``: a step inside what forward selection's columns reach.

The frontier of the best columns would itself take many searches to find.
"""

from typing import Any

import numpy as np

from socp_margin._util.text import count_of
from socp_margin.conic.status import Status
from socp_margin.errors import InfeasibleError
from socp_margin.estimators.defaults import MAX_KAPPA, STEP, choose_rates
from socp_margin.estimators.search import solve_within_budget
from socp_margin.margin.advice import LEAST_SHARE
from socp_margin.margin.bounds import BOUNDS, rounded_up
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.feasible import FeasibleRates
from socp_margin.margin.problem import problem_for
from socp_margin.margin.refusal import Rates, Refusal
from socp_margin.margin.solve.subsets import forward_reach
from socp_margin.notes import Joined, Message, Setting, Text

# An open rate with a smaller κ than this promises nothing.
_LEAST_KAPPA = LEAST_SHARE * MAX_KAPPA


def rates_on_few_columns(
    classes: Classes, bound: str, asked: tuple[Any, Any], conditions: Conditions
) -> tuple[Any, Any]:
    """The given rates as they are, and open ones that some choice of columns is known to meet."""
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

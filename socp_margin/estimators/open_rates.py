"""Open rates under ``max_features``: a step inside what forward selection's columns reach.

The frontier of the best columns would itself take many searches to find.
"""

from typing import Any

import numpy as np

from socp_margin._util.text import count_of
from socp_margin.conic.status import Status
from socp_margin.errors import InfeasibleError
from socp_margin.estimators.defaults import MAX_KAPPA, STEP, choose_rates
from socp_margin.margin.advice import LEAST_SHARE
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.problem import problem_for
from socp_margin.margin.refusal import Rates, Refusal
from socp_margin.margin.solve.subsets import forward_reach
from socp_margin.notes import Message, Setting
from socp_margin.solving import solve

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

    # This refuses a rate that even all the columns together cannot meet, and says what they can.
    choose_rates(classes, bound, *asked, conditions.without_limit)
    # Columns that are useless one at a time may still meet the given rate together.
    loosest = _filled(asked, tail.rate(_LEAST_KAPPA))
    best = solve(problem_for(classes, *loosest, bound, conditions.for_feasibility))
    if best.status == Status.INFEASIBLE and any(rate is not None for rate in asked):
        raise InfeasibleError(_too_few_columns(asked, conditions))
    chosen = classes.restricted(np.flatnonzero(best.w))
    return choose_rates(chosen, bound, *asked, conditions.without_limit)


def _filled(asked: tuple[Any, Any], open_rate: float) -> tuple[float, float]:
    max_fnr, max_fpr = asked
    return max_fnr or open_rate, max_fpr or open_rate


def _too_few_columns(asked: tuple[Any, Any], conditions: Conditions) -> Refusal:
    finding = Message(
        "No classifier on {columns} meets {asked} for these moments, whatever the other rate is. "
        "Raise {setting}, loosen the rate, or leave it out to see what can be met.",
        columns=count_of(conditions.max_features or 0, "column"),
        asked=Rates(*asked),
        setting=Setting("max_features"),
    )
    return Refusal(Rates(*asked), finding)

"""A problem from a file, whose rates the user may have left open."""

from dataclasses import dataclass

from socp_margin.estimators.defaults import choose_rates
from socp_margin.margin.classes import Classes
from socp_margin.margin.problem import MarginProblem, problem_for


@dataclass(frozen=True)
class OpenProblem:
    """Two classes, the rates that were given, and whether the columns were ``standardised``."""

    classes: Classes
    max_fnr: float | None
    max_fpr: float | None
    bound: str
    standardised: bool

    def problem(self) -> MarginProblem:
        """The problem, with an open rate set just inside the frontier."""
        rates = choose_rates(self.classes, self.bound, self.max_fnr, self.max_fpr)
        return problem_for(self.classes, *rates, self.bound)

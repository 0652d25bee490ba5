"""From MarginClassifier's settings and its rows to a solution, by the route that suits the rows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from socp_margin._util.types import Data, Matrix
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.status import Status
from socp_margin.data import inputs
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.estimators.defaults import choose_rates, rates_by_direction, sparse_shrinkage
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.estimation import MomentEstimator, gram_floor
from socp_margin.margin.problem import problem_for
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.distance import is_settled, solve_by_matrices, solve_by_products
from socp_margin.moments.sparse_rows import worth_keeping
from socp_margin.moments.statistics import fit_densely
from socp_margin.moments.summary import Part, Summary
from socp_margin.solving import choose, solve

# Up to so many rows, their inner products are the quicker route, and the exact frontier is cheap.
_FEW_ROWS = 300


class Labelled(NamedTuple):
    """The arguments of ``fit``, in memory."""

    X: Matrix
    y: Data
    sample_weight: Data = None
    subgroups: Data = None


@dataclass(frozen=True)
class Fitting:
    """One fit of a ``model``, whose ``estimator`` of moments knows the positive class."""

    model: Any
    estimator: MomentEstimator
    names: tuple[str, ...] | None

    def of_rows(self, rows: Labelled) -> tuple[Solution, Summary | None]:
        """The solution, and the moments if more rows can be added to them."""
        weights = inputs.as_weights(rows.sample_weight, rows.X.shape[0])
        count = rows.X.shape[0] if weights is None else weights.sum()
        by_products = count > _FEW_ROWS and worth_keeping(rows.X)
        if not by_products and (solution := self._by_gram(rows, self._asked)):
            return solution, None
        summary, kept = self.estimator.summarise(*rows)
        if kept is not None:
            return self._solve(self.estimator.classes(summary, kept, self.names), self._asked), None
        return self.of_summary(summary, rows), summary

    def of_summary(self, summary: Summary, rows: Labelled | None = None) -> Solution:
        """The solution for the moments of a linear model."""
        if not _is_long_and_sparse(summary):
            return self._solve(self.estimator.classes(summary, None, self.names), self._asked)
        *first, last = (replace(self, estimator=each) for each in self.estimators(summary))
        for each in first:
            with suppress(InfeasibleError):
                if (solution := each.of_sparse(summary, rows)).status != Status.INFEASIBLE:
                    return solution
        return last.of_sparse(summary, rows)

    def estimators(self, summary: Summary) -> list[MomentEstimator]:
        """How to estimate the classes, and if that rules out the given rates, how else."""
        if self.model.shrinkage != "default" or not _is_long_and_sparse(summary):
            return [self.estimator]
        amounts = [sparse_shrinkage(summary, summary.count)]
        if self._asked != (None, None) and fit_densely(summary.values()):
            amounts += [amounts[0] / 100, 0.0]
        return [replace(self.estimator, shrinkage=amount) for amount in amounts]

    @property
    def _asked(self) -> tuple[Any, Any]:
        return self.model.max_fnr, self.model.max_fpr

    def of_sparse(self, summary: Summary, rows: Labelled | None) -> Solution:
        """By products with rows if that settles it, else by their inner products, or densely."""
        rates, model, found = self._asked, self.model, None
        if any(isinstance(key, Part) for key in summary):
            solution = None if rows is None else self._by_gram(rows, rates)
            return solution or self._solve(self.estimator.classes(summary, None, self.names), rates)
        classes = self.estimator.classes(summary, None, self.names)
        if (conditions := self._conditions(classes)).geometric:
            rates = rates_by_direction(classes, model.bound, *rates, conditions.mean_radius)
            if all(classes.shrinkage):
                rates = choose_rates(classes, model.bound, *rates, conditions)
        if None not in rates:
            problem = problem_for(classes, *rates, model.bound, conditions)
            calls = Calls(*choose(problem, model.backend), SolveArguments(None, None, None, {}))
            if (found := solve_by_products(problem, calls)) and is_settled(found):
                return found
        if rows is not None and (solution := self._by_gram(rows, rates)):
            return solution
        return solve_by_matrices(problem, calls) if found else self._solve(classes, rates)

    def _by_gram(self, rows: Labelled, rates: tuple[Any, Any]) -> Solution | None:
        """Fit wide sparse rows through their inner products, if those can settle the answer."""
        by_column = self.model.l1_ratio or self.model.signs is not None
        if self.model.kernel != "linear" or by_column or (floor := gram_floor(rows.X)) is None:
            return None
        summary, kept = self.estimator.summarise(*rows, by_gram=True)
        try:
            solution = self._solve(self.estimator.classes(summary, kept, self.names), rates)
        except SolverError:
            return None
        except InfeasibleError:
            if floor:
                return None
            raise
        if solution.status == Status.INFEASIBLE:
            return None if floor else solution
        return solution if solution.status == Status.OPTIMAL and solution.distance > floor else None

    def _conditions(self, classes: Classes) -> Conditions:
        model = self.model
        return Conditions.checked(classes, model.l1_ratio, model.signs, model.mean_radius)

    def _solve(self, classes: Classes, rates: tuple[Any, Any]) -> Solution:
        conditions, bound = self._conditions(classes), self.model.bound
        rates = choose_rates(classes, bound, *rates, conditions)
        return solve(problem_for(classes, *rates, bound, conditions), self.model.backend)


def _is_long_and_sparse(summary: Summary) -> bool:
    return summary.count > _FEW_ROWS and all(each.from_sparse for each in summary.values())

"""From MarginClassifier's settings and its rows to a solution, by the route that suits the rows.

There are three routes. The dense one forms each class's covariance. The Gram route works with the
rows' inner products, which suits few and wide sparse rows. The matrix-free route only multiplies
vectors by the rows, which suits many sparse rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from socp_margin._util.types import Data, Matrix
from socp_margin.conic.calling import Calls, SolveArguments
from socp_margin.conic.retrying import retry
from socp_margin.conic.status import Status
from socp_margin.data import inputs
from socp_margin.data.sparsity import MAX_GRAM_ROWS
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.estimators.defaults import choose_rates, rates_by_direction, sparse_shrinkage
from socp_margin.estimators.max_features import (
    MAX_NODES,
    ColumnSearch,
    rates_on_few_columns,
    solve_within_budget,
)
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.estimation import MomentEstimator, gram_floor
from socp_margin.margin.problem import problem_for
from socp_margin.margin.solution import Solution
from socp_margin.margin.solving import is_settled, solve_by_matrices, solve_by_products
from socp_margin.moments.sparse_rows import worth_keeping
from socp_margin.moments.statistics import fit_densely
from socp_margin.moments.summary import Part, Summary
from socp_margin.solving import choose, solve

# Shrinkage widens the classes in thin directions. If the default amount rules out the given rates,
# it is divided by this before it is given up altogether.
_SHRINKAGE_DIVISOR = 100


class LabelledRows(NamedTuple):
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
    search: ColumnSearch = field(default_factory=ColumnSearch)

    def solve_rows(self, rows: LabelledRows) -> tuple[Solution, Summary | None]:
        """The solution, and the moments if more rows can be added to them."""
        weights = inputs.as_weights(rows.sample_weight, rows.X.shape[0])
        count = rows.X.shape[0] if weights is None else weights.sum()
        matrix_free = count > MAX_GRAM_ROWS and worth_keeping(rows.X)
        if not matrix_free and (solution := self._solve_by_gram(rows, self._asked)):
            return solution, None
        summary, features = self.estimator.summarise(*rows)
        if features is not None:
            classes = self.estimator.classes(summary, features, self.names)
            return self._solve(classes, self._asked), None
        return self.solve_summary(summary, rows), summary

    def solve_summary(self, summary: Summary, rows: LabelledRows | None = None) -> Solution:
        """The solution for the moments of a linear model."""
        if not _is_long_and_sparse(summary):
            return self._solve(self._classes(summary), self._asked)
        outcome = retry(self._sparse_attempts(summary, rows), accept=_is_not_infeasible)
        if isinstance(outcome, InfeasibleError):
            raise outcome
        return outcome

    def estimators(self, summary: Summary) -> list[MomentEstimator]:
        """The ways to estimate the classes, in order. A later one shrinks less."""
        if self.model.shrinkage != "default" or not _is_long_and_sparse(summary):
            return [self.estimator]
        default = sparse_shrinkage(summary, summary.count)
        amounts = [default]
        # With little shrinkage, the matrix-free route may need the dense one to finish.
        if self._asked != (None, None) and fit_densely(summary.values()):
            amounts += [default / _SHRINKAGE_DIVISOR, 0.0]
        return [replace(self.estimator, shrinkage=amount) for amount in amounts]

    @property
    def _asked(self) -> tuple[Any, Any]:
        return self.model.max_fnr, self.model.max_fpr

    def _sparse_attempts(
        self, summary: Summary, rows: LabelledRows | None
    ) -> Iterator[Solution | InfeasibleError]:
        for estimator in self.estimators(summary):
            try:
                yield replace(self, estimator=estimator).solve_sparse(summary, rows)
            except InfeasibleError as error:
                yield error

    def solve_sparse(self, summary: Summary, rows: LabelledRows | None) -> Solution:
        """Try the matrix-free solver, then the Gram matrix, then dense covariances.

        This is no case for ``retry``, which judges every attempt by one test. Here a route may not
        apply at all, and each has its own test of whether it settled the problem.
        """
        has_subgroups = any(isinstance(key, Part) for key in summary)
        if has_subgroups:
            # The matrix-free solver takes just one ellipsoid for each class.
            solution = self._solve_by_gram(rows, self._asked)
            return solution or self._solve(self._classes(summary), self._asked)

        classes = self._classes(summary)
        conditions = self._conditions(classes)
        rates = self._matrix_free_rates(classes, conditions)
        if None in rates:
            return self._solve_by_gram(rows, rates) or self._solve(classes, rates)

        problem = problem_for(classes, *rates, self.model.bound, conditions)
        no_limits = SolveArguments(tol=None, max_iter=None, time_limit=None, extra={})
        calls = Calls(*choose(problem, self.model.backend), no_limits)
        attempt = solve_by_products(problem, calls)
        if attempt is not None and is_settled(attempt):
            return attempt
        if solution := self._solve_by_gram(rows, rates):
            return solution
        if attempt is None:
            return self._solve(classes, rates)
        return solve_by_matrices(problem, calls)

    def _matrix_free_rates(self, classes: Classes, conditions: Conditions) -> tuple[Any, Any]:
        """The rates, with open ones filled in as far as that takes no dense covariance."""
        if not conditions.is_plain_distance:
            return self._asked
        bound = self.model.bound
        rates = rates_by_direction(classes, bound, *self._asked, conditions.mean_radius)
        if all(classes.shrinkage):
            return choose_rates(classes, bound, *rates, conditions)
        return rates

    def _solve_by_gram(self, rows: LabelledRows | None, rates: tuple[Any, Any]) -> Solution | None:
        """Fit wide sparse rows through their inner products, if those can settle the answer."""
        # Inner products hide the columns, which an L1 term, signs and a limit on them refer to.
        model = self.model
        needs_columns = model.l1_ratio or model.signs is not None or model.max_features is not None
        if rows is None or model.kernel != "linear" or needs_columns:
            return None
        floor = gram_floor(rows.X)
        if floor is None:
            return None
        # A margin narrower than the floor may be lost, so only a floor of 0 proves infeasibility.
        summary, features = self.estimator.summarise(*rows, by_gram=True)
        try:
            solution = self._solve(self.estimator.classes(summary, features, self.names), rates)
        except SolverError:
            return None
        except InfeasibleError:
            if floor:
                return None
            raise
        if solution.status == Status.INFEASIBLE:
            return None if floor else solution
        if solution.status == Status.OPTIMAL and solution.distance > floor:
            return solution
        return None

    def _classes(self, summary: Summary) -> Classes:
        return self.estimator.classes(summary, None, self.names)

    def _conditions(self, classes: Classes) -> Conditions:
        model = self.model
        return Conditions.checked(
            classes,
            model.l1_ratio,
            model.signs,
            model.mean_radius,
            max_features=model.max_features,
            feature_columns=self.search.feature_columns,
            max_nodes=self.search.max_nodes or MAX_NODES,
            progress=self.search.progress,
        )

    def _solve(self, classes: Classes, rates: tuple[Any, Any]) -> Solution:
        bound, backend = self.model.bound, self.model.backend
        conditions = self._conditions(classes)
        if conditions.max_features is None:
            rates = choose_rates(classes, bound, *rates, conditions)
            return solve(problem_for(classes, *rates, bound, conditions), backend)
        rates = rates_on_few_columns(classes, bound, rates, conditions)
        return solve_within_budget(problem_for(classes, *rates, bound, conditions), backend)


def _is_not_infeasible(outcome: Solution | InfeasibleError) -> bool:
    return isinstance(outcome, Solution) and outcome.status != Status.INFEASIBLE


def _is_long_and_sparse(summary: Summary) -> bool:
    return summary.count > MAX_GRAM_ROWS and all(each.from_sparse for each in summary.values())

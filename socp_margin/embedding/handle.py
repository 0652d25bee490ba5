"""What an embedding gives back, in either language."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin._util.types import Array
from socp_margin.conic.status import Status
from socp_margin.errors import SolverError
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.problem import MarginProblem, kappas_of
from socp_margin.margin.solution import Solution, keeps_its_rates


class Embedding(ABC):
    """A problem's constraints inside a larger model. It adds no objective.

    Attributes
    ----------
    w, b, t
        Variables or expressions in the user's units, with t ≥ ‖w‖. Pyomo's w is indexed from 0,
        unless it is the user's own.
    constraints
        The list of constraints. A CVXPY problem must be given them; a Pyomo block has them.
    problem
        The problem, at the current rates.
    """

    w: Any
    b: Any
    t: Any
    constraints: list[Any]
    problem: MarginProblem
    _language: str

    def set_rates(self, max_fnr: float, max_fpr: float) -> None:
        """Change the rates in place. The model can then be solved again with no rebuild."""
        self.problem = self.problem.with_rates(max_fnr, max_fpr)
        self._reset(dict(zip(("positive", "negative"), kappas_of(self.problem), strict=True)))

    def solution(self) -> Solution:
        """The classifier in the model's latest result, with w and b as the solver left them.

        Its status is ``feasible`` if both constraints hold there, and ``inaccurate`` if not. It is
        never ``optimal``, as the objective is the user's. Raises ``SolverError`` if the model holds
        no current result.
        """
        w, b = self._values()
        plane = Plane(frozen(np.array(w, dtype=float)), float(b))

        def with_status(status: Status) -> Solution:
            return Solution(
                self.problem, status, self._language, "embedded", None, 0.0, None, plane
            )

        solution = with_status(Status.FEASIBLE)
        return solution if keeps_its_rates(solution) else with_status(Status.INACCURATE)

    @abstractmethod
    def _reset(self, weights: dict[str, float]) -> None:
        """Set the cones' weights, and forget the result for the old ones."""

    @abstractmethod
    def _values(self) -> tuple[Array, float]:
        """The current w and b."""


def no_result(
    reason: str = "it has not been solved at these rates, or its last solve found no solution",
) -> SolverError:
    """The error for a model whose variables hold no current result."""
    return SolverError(
        f"The model holds no result: {reason}. Solve it, and check the solver's status."
    )

"""What an embedding gives back, in either language."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin._util.types import Array
from socp_margin.conic import Cone
from socp_margin.conic.status import Status
from socp_margin.errors import InputError, SolverError
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.outcome import keeps_its_rates
from socp_margin.margin.problem import MarginProblem, Rate
from socp_margin.margin.solution import Solution

# Another solver's result may miss a side condition by this share of the size of its terms.
_TOLERANCE = 1e-5
# A weight is a solver's zero if it is below this share of the largest, and also adds less than
# this to any block and to a typical score, where the margin is 1.
_NEGLIGIBLE = 1e-8


class Constraints(list[Any]):
    """A list of constraints whose parts can also be reached by the names of their blocks."""

    def __init__(self, listed: Iterable[Any] = (), named: Mapping[str, Any] | None = None) -> None:
        super().__init__(listed)
        self._named = dict(named or {})

    @property
    def names(self) -> list[str]:
        return list(self._named)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._named:
            raise KeyError(f"There is no constraint {key!r}. The names are {self.names}.")
        return self._named[key]


class Embedding(ABC):
    """A margin problem's variables and constraints, inside your own model.

    ``embed_cvxpy`` and ``embed_pyomo`` return it. It adds no objective.

    Attributes
    ----------
    w : variable or expression of shape (n_features,)
        The weights, in the data's units. In Pyomo they are indexed from 0, unless they are yours.
    b : variable or expression
        The offset. A row x has the score wᵀx − b.
    t : variable or expression
        A bound on the norm of w. Minimise it for the widest margin.
    objective : expression
        What ``solve`` would minimise, which is t unless the problem has an ``l1_ratio``.
    variables : dict
        The variables that ``with_blocks`` added, by name. With ``max_features``, ``"chosen"`` has a
        binary for each column. In Pyomo, a vector is a list.
    constraints : list
        The constraints. A CVXPY problem must be given them, and a Pyomo block has them already.
        ``constraints["positive"]`` finds one by name, and ``constraints.names`` lists the names.
    problem : MarginProblem
        The problem, at the current rates.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import socp_margin as sm
    >>> positive, negative = sm.Moments([6.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(positive, negative, max_fnr=0.2, max_fpr=0.2)
    >>> embedding = sm.embed_cvxpy(problem)
    >>> model = cp.Problem(cp.Minimize(embedding.objective), embedding.constraints)
    >>> for rate in (0.2, 0.5):
    ...     embedding.set_rates(rate, rate)
    ...     print(rate, sm.solve(model).status, embedding.solution().w.round(3))
    0.2 optimal [1.]
    0.5 optimal [0.5]
    """

    w: Any
    b: Any
    t: Any
    objective: Any
    variables: dict[str, Any]
    constraints: Constraints
    problem: MarginProblem
    _language: str

    def set_rates(self, max_fnr: Rate, max_fpr: Rate) -> None:
        """Change the rates in place, so that the model can be solved again with no rebuild.

        The result for the old rates is forgotten.

        Parameters
        ----------
        max_fnr : float or mapping
            The tolerated false-negative rate, or one for each subgroup.
        max_fpr : float or mapping
            The tolerated false-positive rate, or one for each subgroup.

        Raises
        ------
        InputError
            If a rate is not valid, or if the problem has ``max_features``, whose constraints are
            derived from the rates.
        """
        if self.problem.conditions.max_features:
            raise InputError(
                "With max_features, the bounds on the weights are derived from the rates, so those "
                "cannot change in place. Embed problem.with_rates(...) in a new model."
            )
        self.problem = self.problem.with_rates(max_fnr, max_fpr)
        self._reset(self._kappas())

    def solution(self) -> Solution:
        """Read the classifier out of the model's latest result.

        Integers are rounded, and a weight that is not chosen, or is only rounding error, is zero.

        Returns
        -------
        Solution
            The classifier. Its status is ``feasible`` if the problem's constraints hold there, and
            ``inaccurate`` if not. It is never ``optimal``, because the objective is yours.

        Raises
        ------
        SolverError
            If the model has not been solved at these rates, or its last solve found no solution.
        """
        values = self.problem.conditions.rounded(self._values())
        values["w"] = _without_rounding_error(values["w"], self.problem)
        plane = Plane(frozen(np.array(values["w"], dtype=float)), float(values["b"]))
        solution = Solution(
            problem=self.problem,
            status=Status.FEASIBLE,
            backend=self._language,
            solver_status="embedded",
            iterations=None,
            seconds=0.0,
            iterates=None,
            plane=plane,
            certificate=Certificate(values={name: values[name] for name in self.variables}),
        )
        # A model without the norm's cone may leave t below ‖w‖, which the conditions must not see.
        point = {**values, "t": max(values["t"], solution.t), "abs_w": np.abs(plane.w)}
        if keeps_its_rates(solution) and self.problem.conditions.hold_at(point, _TOLERANCE):
            return solution
        return replace(solution, status=Status.INACCURATE)

    def _kappas(self) -> dict[str, float]:
        """The weight of each cone that holds a rate."""
        names = (member.name for member in self.problem.classes.members)
        return dict(zip(names, self.problem.kappas, strict=True))

    @abstractmethod
    def _reset(self, weights: dict[str, float]) -> None:
        """Set the cones' weights, and forget the result for the old ones."""

    @abstractmethod
    def _values(self) -> dict[str, Any]:
        """The current t, w, b and ``variables``. One that the solver never saw is zero."""


def _without_rounding_error(w: Array, problem: MarginProblem) -> Array:
    """The weights, with zeros where a user's constraint meant them and arithmetic left 1e-16."""
    sides = problem.classes.positive, problem.classes.negative
    sizes = sum(np.abs(side.mean) + side.covariance.deviations for side in sides)
    for block in problem.conditions.blocks:
        for part in (block.head, block.tail) if isinstance(block, Cone) else (block.body,):
            if "w" in part.terms:
                sizes = np.maximum(sizes, abs(part.terms["w"]).sum(axis=0))
    is_noise = np.abs(w) <= _NEGLIGIBLE * np.abs(w).max()
    return np.where(is_noise & (np.abs(w) * sizes <= _NEGLIGIBLE), 0.0, w)


def no_result(
    reason: str = "it has not been solved at these rates, or its last solve found no solution",
) -> SolverError:
    """The error for a model whose variables hold no current result."""
    return SolverError(
        f"The model holds no result: {reason}. Solve it, and check the solver's status."
    )

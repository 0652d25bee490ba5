"""The checked answer to any conic program."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from socp_margin._util.text import as_html, as_text
from socp_margin._util.types import Array
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.status import Status


@dataclass(frozen=True, eq=False, repr=False)
class ProgramSolution:
    """The checked answer to a conic program, or to a CVXPY or Pyomo model.

    ``solve`` returns it. Look at ``status`` before you use the values, which are in the program's
    own units and sense.

    Attributes
    ----------
    status : Status
        What the check established.
    message : str
        The same in a sentence, with a remedy if there is no verified answer.
    objective : float
        The objective at ``values``. It is infinite for an infeasible or unbounded program, and
        otherwise NaN if there is no point.
    values : mapping from str to ndarray or float
        The value of each variable, which is a float for a scalar. They are verified to be feasible
        only under ``optimal``, ``feasible`` and ``unbounded``. Empty if there is no point.
    duals : mapping from str to ndarray
        The multipliers of each block: one for each row, and for a cone the head's first. Those of
        inequalities and heads are not negative. Under ``infeasible`` they are the ray that proves
        it. Empty if the backend gave none.
    ray : mapping from str to ndarray or float, or None
        Under ``unbounded``, the direction from ``values`` in which the objective improves for ever.
    residuals : mapping from str to float
        How far ``values`` break each block: 0 where it holds.
    gap : float or None
        The duality gap relative to the objective, or None without duals. For an objective below
        about 1e-3 it is relative to that level instead, and ``message`` gives the absolute gap.
    claim : str or None
        What the solver says, which is not verified: "optimal", "infeasible", "unbounded", "limit"
        or "failed". It is "feasible" if an integer solver's optimum did not survive rounding, and
        ``values`` are a worse point.
    bound : float or None
        With integer variables, the value that the solver says no point improves on, if it gives
        one. It is not verified either.
    program : ConicProgram
        The program that was solved.
    backend : str
        The name of the backend.
    solver_status : str
        The solver's own words.
    iterations : int or None
        The solver's own count, over all its runs.
    seconds : float
        The time for the whole solve, with the check.
    solver_seconds : float or None
        The part of that time which the solver reports as its own.

    See Also
    --------
    Solution : The answer to a margin problem.

    Examples
    --------
    Minimise 2x subject to x ≥ 3. The dual says that raising the floor by 1 would cost 2.

    >>> import socp_margin as sm
    >>> from socp_margin.conic import Affine, Linear
    >>> floor = Linear("floor", Affine({"x": 1}, -3))
    >>> answer = sm.solve(sm.ConicProgram({"x": None}, Affine({"x": 2}), [floor]))
    >>> print(answer.status, f"{answer.objective:.3f}", f"{answer.values['x']:.3f}")
    optimal 6.000 3.000
    >>> answer.duals["floor"].round(3)
    array([2.])
    """

    program: ConicProgram
    status: Status
    message: str
    objective: float
    values: Mapping[str, Any]
    duals: Mapping[str, Array]
    ray: Mapping[str, Any] | None
    residuals: Mapping[str, float]
    gap: float | None
    backend: str
    solver_status: str
    iterations: int | None
    seconds: float
    solver_seconds: float | None
    claim: str | None = None
    bound: float | None = None

    def __repr__(self) -> str:
        return (
            f"ProgramSolution(status={self.status.value!r}, backend={self.backend!r}, "
            f"objective={self.objective:.9g})"
        )

    def __str__(self) -> str:
        return f"{as_text(self._summary())}\n{self.message}"

    def _repr_html_(self) -> str:
        return as_html(self._summary(), self.message, header=False)

    def _summary(self) -> list[tuple[str, str]]:
        objective = f"{self.objective:.9g}"
        rows = [("status", self.status.value), ("backend", self.backend), ("objective", objective)]
        if self.program.has_integers:
            rows.append(("solver's claim", str(self.claim)))
        if self.bound is not None:
            rows.append(("solver's bound", f"{self.bound:.9g}"))
        return rows

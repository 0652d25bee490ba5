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
    """The checked result of solving a ``ConicProgram``, in the program's own units and sense.

    Attributes
    ----------
    program, status, message
        What was solved, what the check established, and that in a sentence with any remedy.
    objective
        Its value at ``values``. It is infinite for an infeasible or unbounded program, and NaN if
        there is no point.
    values
        An array for each variable, or a float for a scalar. They are verified to be feasible only
        under ``optimal``, ``feasible`` and ``unbounded``. Empty if there is no point.
    duals
        The multipliers of each block: one for each row, and for a cone the head's first. They are
        not negative for inequalities and heads. Under ``infeasible`` they are the ray that proves
        it. Empty if the backend gave none.
    ray
        Under ``unbounded``, the direction from ``values`` in which the objective improves for ever.
    residuals
        How far ``values`` break each block: 0 where it holds.
    gap
        The duality gap relative to the objective, or None without duals. For an objective below
        about 1e-3 it is relative to that level instead, and ``message`` gives the absolute gap.
    backend, solver_status, iterations
        Who solved it, and the solver's own words and count.
    seconds, solver_seconds
        The whole time, and the part of it that the solver reports as its own, if it does.
    claim
        What the solver says, which is not verified: "optimal", "infeasible", "unbounded", "limit"
        or "failed". It is "feasible" if the solver's optimum did not survive rounding, and
        ``values`` are a worse point.
    bound
        With integer variables, the value that the solver says no point improves on, if it gives
        one. It is not verified either.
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

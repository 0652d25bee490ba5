"""Judge whether the backends' answers agree."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from socp_margin._util.linalg import norm
from socp_margin.conic.status import Status
from socp_margin.margin.solution import Solution

UNSUPPORTED = "unsupported"
VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE)
_ABSTAINING = (Status.LIMIT, UNSUPPORTED)


@dataclass(frozen=True)
class Row:
    """One backend on one problem. A figure that does not apply is None.

    Attributes
    ----------
    status
        A ``Status`` value, or ``"unsupported"`` if the backend declined the problem.
    w_difference, b_difference
        ‖Δw‖/‖w‖ and |Δb|/max(1, |b|), from the answer with the smallest verified gap.
    note
        Why there is no verified answer, if there is none.
    """

    problem: str
    backend: str
    status: str
    t: float | None = None
    w_difference: float | None = None
    b_difference: float | None = None
    violation: float | None = None
    gap: float | None = None
    iterations: int | None = None
    seconds: float | None = None
    note: str = ""


@dataclass(frozen=True, repr=False)
class Results:
    """The rows of a comparison, and what follows from them."""

    rows: tuple[Row, ...]
    versions: Mapping[str, str]
    _command: str = ""  # what repeats the comparison

    @property
    def agree(self) -> bool:
        """Whether every problem has a verified answer that no backend contradicts or fails on.

        A backend that reaches a limit, or declines a problem, abstains.
        """
        return not any(self._objections())

    @property
    def verdict(self) -> str:
        """The outcome in a sentence or two."""
        if objections := list(self._objections()):
            return f"The backends do not agree: {'; '.join(objections)}."
        absent = dict.fromkeys(row.backend for row in self.rows if row.status in _ABSTAINING)
        count = len({row.backend for row in self.rows if row.status in VERIFIED})
        if count == 1:
            verdict = "One backend gave a verified answer, so there is nothing to compare it with."
        else:
            verdict = (
                f"{'' if absent else 'All '}{count} backends agree, and every answer is verified."
            )
        return verdict + (
            f" Not every problem was answered by {', '.join(absent)}." if absent else ""
        )

    def _objections(self) -> Iterator[str]:
        for name, rows in by_problem(self.rows).items():
            statuses = {row.status for row in rows if row.status in VERIFIED}
            if len(statuses) != 1:
                yield f"{name} has {'conflicting answers' if statuses else 'no verified answer'}"
            for row in rows:
                if row.status not in VERIFIED + _ABSTAINING:
                    yield f"{row.backend} ended as {row.status} on {name}"
                elif row.status == Status.OPTIMAL and _too_far(row):
                    yield f"{row.backend} differs in w by {row.w_difference:.0e} on {name}"


def by_problem(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows of each problem."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.problem, []).append(row)
    return groups


def compared(outcomes: Sequence[tuple[Row, Solution | None]]) -> list[Row]:
    """One problem's rows, each measured against the best answer among them."""
    planes = [solution for _, solution in outcomes if solution and solution.gap is not None]
    # Gaps at rounding level are ties, which go to the backend named first.
    best = min(planes, key=lambda solution: max(solution.gap or 0.0, 1e-12), default=None)
    return [
        replace(
            row,
            t=solution.t,
            w_difference=norm(solution.w - best.w) / best.t,
            b_difference=abs(solution.b - best.b) / max(1.0, abs(best.b)),
            violation=solution.violation,
            gap=solution.gap,
        )
        if best and solution and solution in planes
        else row
        for row, solution in outcomes
    ]


def _too_far(row: Row) -> bool:
    # Each of two answers with a gap of at most g lies within √(2g) of the true w.
    return (row.w_difference or 0.0) > 3 * math.sqrt(2 * (row.gap or 0.0)) + 1e-6

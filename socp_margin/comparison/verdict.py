"""Judge whether the backends' answers agree."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.conic.status import Status

UNSUPPORTED, UNAVAILABLE = "unsupported", "unavailable"
VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED)
NOT_RUN = (UNSUPPORTED, UNAVAILABLE)
ABSTAINING = (Status.LIMIT, Status.FEASIBLE, *NOT_RUN)
_NAMED = 4  # items of a list in a sentence
# A point that is feasible only to tol can pass the optimum, by tol times its multipliers.
_SLACK = 10


@dataclass(frozen=True)
class Row:
    """One backend on one problem. A figure that does not apply is None.

    Attributes
    ----------
    backend
        Its label, which is its name unless you gave another.
    status
        A ``Status`` value, ``"unsupported"`` if the backend declined the problem, or
        ``"unavailable"`` if it is not installed.
    w_difference, b_difference
        ‖Δw‖/‖w‖ and |Δb|/max(1, |b|), from the answer with the smallest verified gap. With
        ``l1_ratio`` or blocks, w need not be unique, and only the objective is compared.
    note
        Why there is no verified answer, if there is none.
    objective, objective_difference
        Its value, and how much worse that is than the same answer's, over max(1, |objective|).
    tol
        The tolerance that the answer was held to.
    claim, refused
        The status that the solver claimed at its first attempt, and whether the check refused it.
    seconds, solver_seconds, modelling_seconds, checking_seconds
        The whole time, and its parts: what the solver reports as its own, the rest of the
        backend's, and conditioning and checking.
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
    objective: float | None = None
    objective_difference: float | None = None
    tol: float | None = None
    claim: str | None = None
    refused: bool = False
    solver_seconds: float | None = None
    modelling_seconds: float | None = None
    checking_seconds: float | None = None


class Outcome(NamedTuple):
    """A row before it is compared, with (w, b) if w is unique, and a sign of −1 to maximise."""

    row: Row
    plane: tuple[Array, float] | None = None
    sign: float = 1.0


@dataclass(frozen=True, repr=False)
class Results:
    """The rows of a comparison, and what follows from them."""

    rows: tuple[Row, ...]
    versions: Mapping[str, str]

    @property
    def agree(self) -> bool:
        """Whether every problem has a verified answer that no backend contradicts or fails on.

        A backend abstains if it reaches a limit, declines a problem, is not installed, or gives
        only a feasible point that contradicts no verified answer.
        """
        return not any(self._objections())

    @property
    def verdict(self) -> str:
        """The outcome in a sentence or two."""
        if objections := list(self._objections()):
            return f"The backends do not agree: {listed(objections, '; ')}."
        absent = dict.fromkeys(row.backend for row in self.rows if row.status in ABSTAINING)
        count = len({row.backend for row in self.rows if row.status in VERIFIED})
        if count == 1:
            verdict = "One backend gave a verified answer, so there is nothing to compare it with."
        elif any(row.status == Status.FEASIBLE for row in self.rows):
            verdict = f"{count} backends agree on their verified answers."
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
            best = reference(rows)
            for row in rows:
                worse = row.objective_difference or 0.0
                if row.t and best and best.objective:  # a small objective is only a wide margin
                    worse /= min(1.0, best.objective)
                allowed = _SLACK * max(row.tol or 0.0, (best or row).tol or 0.0)
                if row.status not in VERIFIED + ABSTAINING:
                    yield f"{row.backend} ended as {row.status} on {name}"
                elif row.status == Status.FEASIBLE and Status.INFEASIBLE in statuses:
                    yield f"{row.backend} has a feasible point of the infeasible {name}"
                elif row.status == Status.FEASIBLE and Status.OPTIMAL in statuses:
                    if -worse > allowed:
                        yield f"{row.backend} beats the verified optimum by {-worse:.0e} on {name}"
                elif row.status == Status.OPTIMAL and _too_far(row):
                    yield f"{row.backend} differs in w by {row.w_difference:.0e} on {name}"
                elif row.status == Status.OPTIMAL and _by_objective(row) and abs(worse) > allowed:
                    yield f"{row.backend} differs in the objective by {abs(worse):.0e} on {name}"


def by_problem(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows of each problem."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.problem, []).append(row)
    return groups


def _by_objective(row: Row) -> bool:
    """Whether the row has an answer that is compared by its objective alone."""
    return row.objective_difference is not None and row.w_difference is None


def listed(items: Sequence[str], between: str = ", ") -> str:
    """The first few items, and a count of the rest."""
    if len(items) > _NAMED + 1:
        items = [*items[:_NAMED], f"and {len(items) - _NAMED} more"]
    return between.join(items)


def reference(rows: Iterable[Row]) -> Row | None:
    """The answer that one problem's others are measured against: the smallest verified gap."""
    # A program's gap is verified only with its status. A classifier's always is.
    usable = (r for r in rows if r.gap is not None and (r.t or r.status == Status.OPTIMAL))
    # Gaps at rounding level are ties, which go to the backend named first.
    return min(usable, key=lambda row: max(row.gap or 0.0, 1e-12), default=None)


def compared(outcomes: Sequence[Outcome]) -> list[Row]:
    """One problem's rows, each measured against the best answer among them."""
    best = reference(each.row for each in outcomes)
    if best is None or best.objective is None:
        return [each.row for each in outcomes]
    best_plane = next(each.plane for each in outcomes if each.row is best)
    rows = []
    for outcome in outcomes:
        row, plane, sign = outcome
        if row.objective is not None:
            worse = sign * (row.objective - best.objective) / max(1.0, abs(best.objective))
            row = replace(row, objective_difference=worse + 0.0)
        if plane and best_plane:
            (w, b), (best_w, best_b) = plane, best_plane
            row = replace(
                row,
                w_difference=norm(w - best_w) / norm(best_w),
                b_difference=abs(b - best_b) / max(1.0, abs(best_b)),
            )
        rows.append(row)
    return rows


def _too_far(row: Row) -> bool:
    # Each of two answers with a gap of at most g lies within √(2g) of the true w.
    return (row.w_difference or 0.0) > 3 * math.sqrt(2 * (row.gap or 0.0)) + 1e-6

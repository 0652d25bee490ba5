"""Judge whether the backends' answers agree."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.conic.status import Status

UNSUPPORTED = "unsupported"
UNAVAILABLE = "unavailable"
VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED)
NOT_RUN = (UNSUPPORTED, UNAVAILABLE)
ABSTAINING = (Status.LIMIT, Status.FEASIBLE, *NOT_RUN)

# A sentence names this many items of a long list, and counts the rest.
_NAMED = 4
# A point that is feasible only to tol can pass the optimum, by tol times its multipliers. So two
# objectives may differ by this multiple of tol.
_OBJECTIVE_SLACK = 10
# Each of two answers with a gap of at most g lies within √(2g) of the true w. They may differ by
# this multiple of that distance, and by a little more for rounding.
_WEIGHT_SLACK = 3
_WEIGHT_ROUNDING = 1e-6
# Gaps below this are rounding error. They tie, and the backend that was named first wins.
_LEAST_GAP = 1e-12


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
        return not (self._unanswered() or any(self._disagreements()) or self._failures())

    @property
    def verdict(self) -> str:
        """The outcome in a sentence or two."""
        faults = [*self._unanswered(), *self._failures()]
        if disagreements := list(self._disagreements()):
            return f"The backends do not agree: {listed(disagreements + faults, '; ')}."
        if faults:
            verified = Counter(row.problem for row in self.rows if row.status in VERIFIED)
            can_agree = max(verified.values(), default=0) > 1
            opening = "The verified answers agree, but" if can_agree else "Nothing can be compared:"
            return f"{opening} {listed(faults, '; ')}."
        absent = dict.fromkeys(row.backend for row in self.rows if row.status in ABSTAINING)
        count = len({row.backend for row in self.rows if row.status in VERIFIED})
        if count == 1:
            verdict = "One backend gave a verified answer, so there is nothing to compare it with."
        elif any(row.status == Status.FEASIBLE for row in self.rows):
            verdict = f"{count} backends agree on their verified answers."
        elif absent:
            verdict = f"{count} backends agree, and every answer is verified."
        else:
            everyone = "Both" if count == 2 else f"All {count}"
            verdict = f"{everyone} backends agree, and every answer is verified."
        if absent:
            verdict += f" Not every problem was answered by {', '.join(absent)}."
        return verdict

    def _unanswered(self) -> list[str]:
        return [
            f"{name} has no verified answer"
            for name, rows in by_problem(self.rows).items()
            if not any(row.status in VERIFIED for row in rows)
        ]

    def _failures(self) -> list[str]:
        return [
            f"{row.backend} ended as {row.status} on {row.problem}"
            for row in self.rows
            if row.status not in VERIFIED + ABSTAINING
        ]

    def _disagreements(self) -> Iterator[str]:
        """Each way in which one checked answer contradicts another."""
        for name, rows in by_problem(self.rows).items():
            statuses = {row.status for row in rows if row.status in VERIFIED}
            if len(statuses) > 1:
                yield f"{name} has conflicting answers"
            best = reference(rows)
            for row in rows:
                if objection := _objection_to(row, best, statuses):
                    yield objection


def _objection_to(row: Row, best: Row | None, statuses: set[str]) -> str | None:
    """What is wrong with a row, beside its problem's best answer and verified statuses."""
    backend, name = row.backend, row.problem
    worse = row.objective_difference or 0.0
    if row.t and best and best.objective:
        # A classifier's small objective only means a wide margin, so it is compared relatively.
        worse /= min(1.0, best.objective)
    allowed = _OBJECTIVE_SLACK * max(row.tol or 0.0, (best or row).tol or 0.0)
    if row.status == Status.FEASIBLE:
        if Status.INFEASIBLE in statuses:
            return f"{backend} has a feasible point of the infeasible {name}"
        if Status.OPTIMAL in statuses and -worse > allowed:
            return f"{backend} beats the verified optimum by {-worse:.0e} on {name}"
    elif row.status == Status.OPTIMAL:
        if row.w_difference is None:
            if abs(worse) > allowed:
                return f"{backend} differs in the objective by {abs(worse):.0e} on {name}"
        elif row.w_difference > _WEIGHT_SLACK * math.sqrt(2 * (row.gap or 0.0)) + _WEIGHT_ROUNDING:
            return f"{backend} differs in w by {row.w_difference:.0e} on {name}"
    return None


def by_problem(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows of each problem."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.problem, []).append(row)
    return groups


def listed(items: Sequence[str], between: str = ", ") -> str:
    """The first few items, and a count of the rest."""
    if len(items) > _NAMED + 1:
        items = [*items[:_NAMED], f"and {len(items) - _NAMED} more"]
    return between.join(items)


def reference(rows: Iterable[Row]) -> Row | None:
    """The answer that one problem's others are measured against: the smallest verified gap."""
    # A program's gap is verified only with its status. A classifier's always is.
    usable = [
        row for row in rows if row.gap is not None and (row.t or row.status == Status.OPTIMAL)
    ]
    return min(usable, key=lambda row: max(row.gap or 0.0, _LEAST_GAP), default=None)


def compared(outcomes: Sequence[Outcome]) -> list[Row]:
    """One problem's rows, each measured against the best answer among them."""
    best = reference(each.row for each in outcomes)
    if best is None or best.objective is None:
        return [each.row for each in outcomes]
    best_plane = next(each.plane for each in outcomes if each.row is best)
    rows = []
    for row, plane, sign in outcomes:
        if row.objective is not None:
            worse = sign * (row.objective - best.objective) / max(1.0, abs(best.objective))
            row = replace(row, objective_difference=worse + 0.0)  # Adding 0 turns −0 into 0.
        if plane and best_plane:
            w, b = plane
            best_w, best_b = best_plane
            row = replace(
                row,
                w_difference=norm(w - best_w) / norm(best_w),
                b_difference=abs(b - best_b) / max(1.0, abs(best_b)),
            )
        rows.append(row)
    return rows

"""Judge whether the backends' answers agree."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from socp_margin._util.linalg import norm
from socp_margin._util.text import some_of
from socp_margin._util.types import Array
from socp_margin.conic.status import Status

UNSUPPORTED = "unsupported"
UNAVAILABLE = "unavailable"
VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED)
NOT_RUN = (UNSUPPORTED, UNAVAILABLE)
ABSTAINING = (Status.LIMIT, Status.FEASIBLE, Status.UNVERIFIED, *NOT_RUN)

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
    """One backend's answer to one problem, in ``Comparison.rows``.

    A figure that does not apply is None.

    Attributes
    ----------
    problem : str
        The problem's name.
    backend : str
        The backend's label, which is its name unless you gave another.
    status : str
        A ``Status`` value, ``"unsupported"`` if the backend declined the problem, or
        ``"unavailable"`` if it is not installed.
    note : str
        Why there is no verified answer, if there is none.
    t : float
        The norm of a classifier's weights.
    objective : float
        The objective's value.
    objective_difference : float
        How much worse that is than the answer with the smallest verified gap, divided by
        ``max(1, |objective|)``.
    w_difference, b_difference : float
        ``‖Δw‖/‖w‖`` and ``|Δb|/max(1, |b|)``, from that same answer. With ``l1_ratio`` or blocks, w
        need not be unique, and only the objective is compared.
    violation, gap : float
        By how much the point breaks its constraints, and how far it may be from the optimum.
    tol : float
        The tolerance that the answer was held to.
    iterations : int
        The solver's iterations, over all its attempts.
    claim : str
        The status that the solver claimed at its first attempt. With integers, it is what the
        solver says in the end.
    refused : bool
        Whether the check refused that claim.
    seconds, solver_seconds, modelling_seconds, checking_seconds : float
        The whole time, and its parts: what the solver reports as its own, the rest of the
        backend's, and conditioning and checking.
    integer : bool
        Whether the problem has integer variables or ``max_features``.
    bound : float
        The value that an integer solver says no point improves on. It is not verified.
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
    integer: bool = False
    bound: float | None = None


def is_claimed(row: Row) -> bool:
    """Whether an integer solver finished, with an answer that no check can prove."""
    claims_optimum = row.integer and row.status == Status.FEASIBLE and row.claim == Status.OPTIMAL
    return claims_optimum or row.status == Status.UNVERIFIED


def answer_of(row: Row) -> str | None:
    """Optimal, infeasible or unbounded, if that is verified or an integer solver claims it."""
    if row.status in VERIFIED:
        return row.status
    return row.claim if is_claimed(row) else None


def answers_in(rows: Iterable[Row]) -> set[str]:
    """The different answers that one problem was given."""
    return {answer for row in rows if (answer := answer_of(row))}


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
        only a feasible point that contradicts no verified answer. With integers, a solver's
        claim counts as an answer, and the ``verdict`` says where it is not verified.
        """
        return not (self._unanswered() or any(self._disagreements()) or self._failures())

    @property
    def verdict(self) -> str:
        """The outcome in a sentence or two."""
        faults = [*self._unanswered(), *self._failures()]
        answered = [row for row in self.rows if answer_of(row)]
        has_claims = any(map(is_claimed, answered))
        if disagreements := list(self._disagreements()):
            return f"The backends do not agree: {some_of(disagreements + faults, '; ')}."
        if faults:
            can_agree = max(Counter(row.problem for row in answered).values(), default=0) > 1
            answers = "answers" if has_claims else "verified answers"
            opening = f"The {answers} agree, but" if can_agree else "Nothing can be compared:"
            return f"{opening} {some_of(faults, '; ')}."
        absent = dict.fromkeys(row.backend for row in self.rows if not answer_of(row))
        count = len({row.backend for row in answered})
        everyone = "Both" if count == 2 else f"All {count}"
        if count == 1:
            answer = "an answer" if has_claims else "a verified answer"
            verdict = f"One backend gave {answer}, so there is nothing to compare it with."
        elif has_claims:
            verdict = f"{count if absent else everyone} backends agree."
        elif any(row.status == Status.FEASIBLE for row in self.rows):
            verdict = f"{count} backends agree on their verified answers."
        elif absent:
            verdict = f"{count} backends agree, and every answer is verified."
        else:
            verdict = f"{everyone} backends agree, and every answer is verified."
        if unproved := self._unproved():
            verdict += f" On {some_of(unproved)}, the answer is a solver's claim, not verified."
        if absent:
            verdict += f" Not every problem was answered by {', '.join(absent)}."
        return verdict

    def _unanswered(self) -> list[str]:
        return [
            f"no backend finished {name}"
            if any(row.integer for row in rows)
            else f"{name} has no verified answer"
            for name, rows in by_problem(self.rows).items()
            if not answers_in(rows)
        ]

    def _unproved(self) -> list[str]:
        return [
            name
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
            if len(answers_in(rows)) > 1:
                yield f"{name} has conflicting answers"
            for row in rows:
                if objection := _objection_to(row, rows):
                    yield objection


def _objection_to(row: Row, rivals: list[Row]) -> str | None:
    """What is wrong with a row, beside all the rows of its problem."""
    backend, name = row.backend, row.problem
    best = reference(rivals)
    statuses = {rival.status for rival in rivals}
    unit = 1.0
    if row.t and best and best.objective:
        # A classifier's small objective only means a wide margin, so it is compared relatively.
        unit = min(1.0, best.objective)
    worse = (row.objective_difference or 0.0) / unit
    allowed = _OBJECTIVE_SLACK * max(row.tol or 0.0, (best or row).tol or 0.0)
    if row.status == Status.FEASIBLE:
        if Status.INFEASIBLE in statuses:
            return f"{backend} has a feasible point of the infeasible {name}"
        if Status.INFEASIBLE in answers_in(rivals):
            return f"{backend} has a feasible point of {name}, which is claimed to be infeasible"
        if Status.OPTIMAL in statuses and -worse > allowed:
            return f"{backend} beats the verified optimum by {-worse:.0e} on {name}"
        points = [rival for rival in rivals if _has_checked_point(rival)]
        behind = worse - min(point.objective_difference or 0.0 for point in points) / unit
        if is_claimed(row) and behind > allowed:
            return f"the optimum that {backend} claims is beaten by {behind:.0e} on {name}"
    elif row.status == Status.OPTIMAL:
        if row.w_difference is None:
            if abs(worse) > allowed:
                return f"{backend} differs in the objective by {abs(worse):.0e} on {name}"
        elif row.w_difference > _WEIGHT_SLACK * math.sqrt(2 * (row.gap or 0.0)) + _WEIGHT_ROUNDING:
            return f"{backend} differs in w by {row.w_difference:.0e} on {name}"
    return None


def _has_checked_point(row: Row) -> bool:
    """Whether its objective is known to be attained. A classifier's is, even at a limit."""
    is_classifier_at_limit = row.status == Status.LIMIT and row.t is not None
    return is_classifier_at_limit or row.status in (Status.OPTIMAL, Status.FEASIBLE)


def by_problem(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows of each problem."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.problem, []).append(row)
    return groups


def backends_that_ran(rows: Iterable[Row]) -> set[str]:
    """The labels of those that are installed and took at least one problem."""
    return {row.backend for row in rows if row.status not in NOT_RUN}


def reference(rows: Sequence[Row]) -> Row | None:
    """The answer that one problem's others are measured against: the smallest verified gap.

    Where no gap is verified, as with integers, it is the first optimum that a solver claims.
    """
    # A program's gap is verified only with its status. A classifier's always is.
    usable = [
        row for row in rows if row.gap is not None and (row.t or row.status == Status.OPTIMAL)
    ]
    claimed = next((row for row in rows if answer_of(row) == Status.OPTIMAL), None)
    return min(usable, key=lambda row: max(row.gap or 0.0, _LEAST_GAP), default=claimed)


def compared(outcomes: Sequence[Outcome]) -> list[Row]:
    """One problem's rows, each measured against the best answer among them."""
    best = reference([each.row for each in outcomes])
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

"""How each backend did over all the problems."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from socp_margin._util.text import as_html, as_text
from socp_margin.comparison.verdict import NOT_RUN, VERIFIED, Row, by_problem

SHIFT = 0.01  # seconds, which keeps the quickest problems from deciding a mean
PENALTY = 10  # times the slowest verified answer, for a problem without one


@dataclass(frozen=True)
class Standing:
    """One backend's record over all the problems.

    Attributes
    ----------
    attempted
        The number of problems that it ran on: none if it is not installed, or declined them all.
    verified
        The share of the problems that it answered as optimal, infeasible or unbounded.
    refused
        The number on which the check refused the solver's first claim.
    seconds, solver_seconds
        Shifted geometric means of the whole time and of the solver's own. None if it verified no
        answer, or the solver reports no time.
    ratios
        Its performance profile: for each problem, its time over that of the fastest verified
        answer, or None where it has no such answer.
    """

    backend: str
    attempted: int
    verified: float
    refused: int
    seconds: float | None
    solver_seconds: float | None
    ratios: tuple[float | None, ...]


class Summary(dict[str, Standing]):
    """A ``Standing`` for each backend's label, which prints as a table."""

    def __repr__(self) -> str:
        return as_text(summary_cells(self))

    def _repr_html_(self) -> str:
        return as_html(summary_cells(self), "Summary")


def summarise(rows: Sequence[Row], time_limit: float | None) -> Summary:
    """The standings, from a row for each problem and backend."""
    problems, summary = list(by_problem(rows).values()), Summary()
    for label in dict.fromkeys(row.backend for row in rows):
        pairs = [(row, rivals) for rivals in problems for row in rivals if row.backend == label]
        summary[label] = Standing(
            label,
            sum(row.status not in NOT_RUN for row, _ in pairs),
            fmean(row.status in VERIFIED for row, _ in pairs),
            sum(row.refused for row, _ in pairs),
            _mean(pairs, "seconds", time_limit),
            _mean(pairs, "solver_seconds", time_limit),
            tuple(time_ratio(*pair) for pair in pairs),
        )
    return summary


def summary_cells(summary: Summary) -> list[list[str]]:
    """A header, then each standing as text, with three points of its profile."""
    least = min((each.seconds for each in summary.values() if each.seconds), default=1.0)
    header = ["backend", "verified", "refused", "seconds", "relative", "solver"]
    cells = [[*header, "fastest", "within 2×", "within 10×"]]
    for each in summary.values():
        if not each.attempted:  # a share of 0% would read as a verdict on the solver
            cells.append([each.backend, "not run", *"-" * (len(cells[0]) - 2)])
            continue
        relative = "-" if each.seconds is None else f"{each.seconds / least:,.1f}×"
        times = shown_time(each.seconds), relative, shown_time(each.solver_seconds)
        within = (fmean((r or math.inf) <= factor for r in each.ratios) for factor in (1, 2, 10))
        shares = map(_percent, within)
        cells.append([each.backend, _percent(each.verified), str(each.refused), *times, *shares])
    return cells


def shown_time(seconds: float | None) -> str:
    """Seconds to a tenth of a millisecond."""
    if seconds is None:
        return "-"
    return "<0.0001" if seconds < 5e-5 else f"{seconds:.4f}"


def _percent(share: float) -> str:
    """A share that reads as 0% or 100% only if it is."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _mean(pairs: list[tuple[Row, list[Row]]], clock: str, time_limit: float | None) -> float | None:
    """The shifted geometric mean of one clock, where giving up is never quicker than answering."""
    answered = [getattr(row, clock) for row, _ in pairs if row.status in VERIFIED]
    if not answered or None in answered:
        return None
    times = []
    for row, rivals in pairs:
        seconds = getattr(row, clock) or 0.0
        if row.status not in VERIFIED:
            verified = [rival for rival in rivals if rival.status in VERIFIED] or rivals
            slowest = max(getattr(rival, clock) or rival.seconds or 0.0 for rival in verified)
            seconds = max(seconds, PENALTY * slowest, time_limit or 0.0)
        times.append(seconds)
    return SHIFT * math.expm1(fmean(math.log1p(seconds / SHIFT) for seconds in times))


def time_ratio(row: Row, rivals: list[Row]) -> float | None:
    """The row's time over that of its problem's fastest verified answer."""
    if row.status not in VERIFIED or not row.seconds:
        return None
    return row.seconds / min(r.seconds for r in rivals if r.seconds and r.status in VERIFIED)

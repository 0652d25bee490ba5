"""How each backend did over all the problems."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from socp_margin._util.numbers import whole_percent
from socp_margin._util.text import as_html, as_text
from socp_margin.comparison.verdict import (
    NOT_RUN,
    UNSUPPORTED,
    VERIFIED,
    Row,
    answer_of,
    backends_that_ran,
    by_problem,
    is_claimed,
)

# A mean adds these seconds to each time, so that the quickest problems do not decide it.
SHIFT = 0.01
# A run without a verified answer counts as this many times the slowest run that has one.
PENALTY = 10
# The points of the performance profile that the table shows, as factors of the fastest time.
_PROFILE_COLUMNS = {"fastest": 1, "within 2×": 2, "within 10×": 10}
# A shorter time would be shown as zero.
_LEAST_SHOWN_SECONDS = 5e-5

# A backend's row for one problem, and all the rows for that problem.
_RowAndRivals = tuple[Row, list[Row]]


@dataclass(frozen=True)
class Standing:
    """One backend's record over all the problems, in ``Comparison.summary``.

    Attributes
    ----------
    backend : str
        Its label.
    attempted : int
        The number of problems that it ran on: none if it is not installed, or declined them all.
    verified : float
        The share of those that it answered as optimal, infeasible or unbounded.
    refused : int
        The number on which the check refused the solver's first claim.
    seconds, solver_seconds : float or None
        Shifted geometric means of the whole time and of the solver's own, over the problems that no
        backend declined. None if it verified none of them, or the solver reports no time.
    ratios : tuple of float or None
        For each problem, its time over that of the fastest verified answer, or None where it has no
        such answer.
    declined : int
        The number of problems of a kind that it does not take.
    profile : tuple of float or None
        Its performance profile: the ``ratios`` of the problems that no backend declined.
    claimed : float
        The share of the attempted problems that it finished with a claim that cannot be verified,
        as an integer solver does. In the times and ratios, those count as verified answers do.
    """

    backend: str
    attempted: int
    verified: float
    refused: int
    seconds: float | None
    solver_seconds: float | None
    ratios: tuple[float | None, ...]
    declined: int
    profile: tuple[float | None, ...]
    claimed: float = 0.0


class Standings(dict[str, Standing]):
    """A ``Standing`` for each backend's label, which prints as a table."""

    def __repr__(self) -> str:
        return as_text(summary_cells(self))

    def _repr_html_(self) -> str:
        return as_html(summary_cells(self), "Summary")


def summarise(rows: Sequence[Row], time_limit: float | None) -> Standings:
    """The standings, from a row for each problem and backend."""
    problems = by_problem(rows).values()
    untimed = declined_problems(rows)
    summary = Standings()
    for label in dict.fromkeys(row.backend for row in rows):
        runs = [(row, rivals) for rivals in problems for row in rivals if row.backend == label]
        attempted = [row for row, _ in runs if row.status not in NOT_RUN]
        timed = [(row, rivals) for row, rivals in runs if row.problem not in untimed]
        summary[label] = Standing(
            backend=label,
            attempted=len(attempted),
            verified=sum(row.status in VERIFIED for row in attempted) / (len(attempted) or 1),
            refused=sum(row.refused for row, _ in runs),
            seconds=_mean_time(timed, "seconds", time_limit),
            solver_seconds=_mean_time(timed, "solver_seconds", time_limit),
            ratios=tuple(time_ratio(row, rivals) for row, rivals in runs),
            declined=sum(row.status == UNSUPPORTED for row, _ in runs),
            profile=tuple(time_ratio(row, rivals) for row, rivals in timed),
            claimed=sum(map(is_claimed, attempted)) / (len(attempted) or 1),
        )
    return summary


def declined_problems(rows: Sequence[Row]) -> set[str]:
    """The problems that cannot be timed fairly, because a backend that ran others declined them."""
    ran = backends_that_ran(rows)
    return {row.problem for row in rows if row.status == UNSUPPORTED and row.backend in ran}


def summary_cells(summary: Standings) -> list[list[str]]:
    """A header, then each standing as text, with three points of its profile."""
    least = min((standing.seconds for standing in summary.values() if standing.seconds), default=1)
    header = ["backend", "verified", "refused", "seconds", "relative", "solver", *_PROFILE_COLUMNS]
    cells = [header]
    for standing in summary.values():
        if standing.attempted:
            cells.append(_standing_cells(standing, least))
        else:
            # A share of 0% would read as a verdict on the solver.
            blanks = ["-"] * (len(header) - 2)
            cells.append([standing.backend, "not run", *blanks])
    if any(standing.claimed for standing in summary.values()):
        shares = [
            whole_percent(each.claimed) if each.attempted else "-" for each in summary.values()
        ]
        for line, share in zip(cells, ["claimed", *shares], strict=True):
            line.insert(2, share)
    if any(standing.attempted and standing.declined for standing in summary.values()):
        counts = ["declined", *(str(standing.declined) for standing in summary.values())]
        for line, count in zip(cells, counts, strict=True):
            line.insert(1, count)
    return cells


def _standing_cells(standing: Standing, least_seconds: float) -> list[str]:
    cells = [
        standing.backend,
        whole_percent(standing.verified),
        str(standing.refused),
        shown_time(standing.seconds),
        "-" if standing.seconds is None else f"{standing.seconds / least_seconds:,.1f}×",
        shown_time(standing.solver_seconds),
    ]
    for factor in _PROFILE_COLUMNS.values():
        within = [ratio is not None and ratio <= factor for ratio in standing.profile]
        cells.append(whole_percent(fmean(within)) if within else "-")
    return cells


def shown_time(seconds: float | None) -> str:
    """Seconds to a tenth of a millisecond."""
    if seconds is None:
        return "-"
    return "<0.0001" if seconds < _LEAST_SHOWN_SECONDS else f"{seconds:.4f}"


def _mean_time(runs: list[_RowAndRivals], clock: str, time_limit: float | None) -> float | None:
    """The shifted geometric mean of one clock, where giving up is never quicker than answering."""
    answered = [getattr(row, clock) for row, _ in runs if answer_of(row)]
    if not answered or None in answered:
        return None
    times = []
    for row, rivals in runs:
        seconds = getattr(row, clock) or 0.0
        if not answer_of(row):
            finished = [rival for rival in rivals if answer_of(rival)] or rivals
            slowest = max(getattr(rival, clock) or rival.seconds or 0.0 for rival in finished)
            seconds = max(seconds, PENALTY * slowest, time_limit or 0.0)
        times.append(seconds)
    return SHIFT * math.expm1(fmean(math.log1p(seconds / SHIFT) for seconds in times))


def time_ratio(row: Row, rivals: list[Row]) -> float | None:
    """The row's time over that of its problem's fastest answer."""
    if not answer_of(row) or not row.seconds:
        return None
    fastest = min(rival.seconds for rival in rivals if rival.seconds and answer_of(rival))
    return row.seconds / fastest

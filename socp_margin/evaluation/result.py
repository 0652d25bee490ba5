"""A classifier's errors on fresh rows, and what they show of the rates that it states."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from socp_margin._util.text import as_html, as_text
from socp_margin.metrics import binomial

RATES = ("miss rate", "false-alarm rate")
_FINDINGS = 6  # that are spelt out
_ROWS = ("positive", "negative")


@dataclass(frozen=True)
class ErrorCounts:
    """The errors among some rows, with their rates. A rate of no rows is NaN.

    Each interval is exact (Clopper-Pearson), two-sided, and holds on its own with ``confidence``.
    """

    confidence: float
    n_positive: int
    n_negative: int
    false_negatives: int
    false_positives: int

    @property
    def fnr(self) -> float:
        """The share of positive rows that were missed."""
        return _share(self.false_negatives, self.n_positive)

    @property
    def fpr(self) -> float:
        """The share of negative rows that raised an alarm."""
        return _share(self.false_positives, self.n_negative)

    @property
    def precision(self) -> float:
        """The share of alarms that were right. It depends on how common the positives are."""
        return _share(*alarms_of(self))

    @property
    def fnr_interval(self) -> tuple[float, float]:
        """Where the true false-negative rate lies."""
        return interval(self.false_negatives, self.n_positive, self.confidence)

    @property
    def fpr_interval(self) -> tuple[float, float]:
        """Where the true false-positive rate lies."""
        return interval(self.false_positives, self.n_negative, self.confidence)


@dataclass(frozen=True, repr=False)
class Evaluation(ErrorCounts):
    """The result of ``evaluate``: the ``ErrorCounts`` of all the rows, and of each subgroup.

    Attributes
    ----------
    max_fnr, max_fpr
        The rates that the model states, or None. Of rates by subgroup, these are the loosest.
    subgroups
        The ``ErrorCounts`` of each subgroup. Rows that lack one are under None.
    stated_by_subgroup
        For each of the two rates, what the model states of these subgroups, if it was fitted with
        them.
    """

    max_fnr: float | None
    max_fpr: float | None
    subgroups: Mapping[Any, ErrorCounts]
    stated_by_subgroup: Sequence[Mapping[Any, float]] = ({}, {})

    @property
    def broken(self) -> bool:
        """Whether an exact one-sided test shows that a stated rate is exceeded.

        All the rates that the model states, overall or of these subgroups, share the risk,
        1 − confidence. False does not show that the rates hold.
        """
        return any(test.exceeded for test in stated_tests(self))

    def __str__(self) -> str:
        tables = [as_text(rows) for rows in (rate_rows(self), subgroup_rows(self)) if len(rows) > 1]
        return "\n\n".join([*tables, "\n".join([verdict(self), *remarks(self)])])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = as_html(rate_rows(self), verdict(self))
        if self.subgroups:
            parts += as_html(subgroup_rows(self), "By subgroup")
        return parts + "".join(as_html([], remark) for remark in remarks(self))


class RateTest(NamedTuple):
    """A one-sided test of the ``stated`` rate of the positive (0) or the negative (1) ``side``."""

    side: int
    stated: float
    errors: int
    rows: int
    risk: float
    divided: bool = False
    subgroup: Any = None

    @property
    def least(self) -> float:
        """The true rate is shown to be at least this."""
        return binomial.lower_bound(self.errors, self.rows, self.risk)

    @property
    def exceeded(self) -> bool:
        return self.least > self.stated

    @property
    def met(self) -> bool:
        return binomial.upper_bound(self.errors, self.rows, self.risk) <= self.stated


def sides_of(counts: ErrorCounts) -> tuple[tuple[int, int], tuple[int, int]]:
    """The errors and the rows of each class."""
    return (counts.false_negatives, counts.n_positive), (counts.false_positives, counts.n_negative)


def alarms_of(counts: ErrorCounts) -> tuple[int, int]:
    """The right alarms, and all of them."""
    right = counts.n_positive - counts.false_negatives
    return right, right + counts.false_positives


def interval(count: int, rows: int, confidence: float) -> tuple[float, float]:
    """The Clopper-Pearson interval of a share."""
    if not rows:
        return math.nan, math.nan
    risk = (1 - confidence) / 2
    return binomial.lower_bound(count, rows, risk), binomial.upper_bound(count, rows, risk)


def stated_tests(result: Evaluation) -> list[RateTest]:
    """A test of each stated rate: in each subgroup that it is stated of, or on all the rows."""
    tests = []
    for side, rate in _stated(result):
        tests += [
            RateTest(side, own, *sides_of(result.subgroups[name])[side], 1.0, True, name)
            for name, own in result.stated_by_subgroup[side].items()
        ] or [RateTest(side, rate, *sides_of(result)[side], 1.0)]
    return [test._replace(risk=(1 - result.confidence) / len(tests)) for test in tests]


def flagged(result: Evaluation) -> list[RateTest]:
    """The other subgroups' rates that are shown to be above a stated one. All share the risk."""
    tests = [
        RateTest(side, rate, *sides_of(counts)[side], 1 - result.confidence, True, name)
        for name, counts in result.subgroups.items()
        for side, rate in _stated(result)
        if sides_of(counts)[side][1] and name not in result.stated_by_subgroup[side]
    ]
    shared = (test._replace(risk=test.risk / len(tests)) for test in tests)
    return [test for test in shared if test.exceeded]


def verdict(result: Evaluation) -> str:
    """What the rows show of the stated rates, in a sentence for each."""
    if not (tests := stated_tests(result)):
        return "The model states no rate, so there is none to break."
    ordered = sorted(tests, key=lambda test: not test.exceeded)
    findings = " ".join(_finding(test, result.confidence) for test in ordered[:_FINDINGS])
    if rest := ordered[_FINDINGS:]:
        findings += f" Of {len(rest):,} more, {sum(test.exceeded for test in rest):,} are exceeded."
    return f"Broken. {findings}" if result.broken else findings


def remarks(result: Evaluation) -> Iterator[str]:
    """What else a reader must know: classes without rows, and subgroups that fare worse."""
    for side, (_, rows) in enumerate(sides_of(result)):
        if not rows:
            yield f"There are no {_ROWS[side]} rows, so the {RATES[side]} is unknown."
    for test in flagged(result):
        yield (
            f"In the subgroup {subgroup_name(test.subgroup)!r}, the {RATES[test.side]} is shown "
            f"to be above the stated {_percent(test.stated)}: {test.errors:,} of {test.rows:,}, or "
            f"{_percent(test.errors / test.rows)}. The model states no rate for this "
            "subgroup."
        )


def rate_rows(result: Evaluation) -> list[list[str]]:
    """The overall rates as a table."""
    level = f"{100 * result.confidence:.12g}% interval"
    rows = [["", "measured", "count", level, "stated"]]
    names, counts = ("missed", "false alarms", "precision"), (*sides_of(result), alarms_of(result))
    for name, (k, n), rate in zip(
        names, counts, (result.max_fnr, result.max_fpr, None), strict=True
    ):
        measured = _percent(k / n) if n else "no alarms" if name == "precision" else "no rows"
        stated = "" if rate is None else f"≤ {_percent(rate)}"
        rows.append([name, measured, f"{k:,}/{n:,}", _span(k, n, result.confidence), stated])
    return rows if _stated(result) else [row[:-1] for row in rows]


def subgroup_rows(result: Evaluation) -> list[list[str]]:
    """The subgroups' rates as a table."""
    level = f"{100 * result.confidence:.12g}% interval"
    rows = [["subgroup", "missed", level, "false alarms", level]]
    for name, counts in result.subgroups.items():
        rows.append([subgroup_name(name)])
        for k, n in sides_of(counts):
            measured = f"{_percent(k / n)} ({k:,}/{n:,})" if n else "no rows"
            rows[-1] += [measured, _span(k, n, result.confidence)]
    return rows


def subgroup_name(subgroup: Any) -> str:
    """A subgroup in words."""
    return "(missing)" if subgroup is None else str(subgroup)


def _finding(test: RateTest, confidence: float) -> str:
    subject = f"The stated {RATES[test.side]} of {_percent(test.stated)}"
    if test.divided:
        subject += f" in {subgroup_name(test.subgroup)!r}"
    if not test.rows:
        return f"{subject} could not be tested."
    if test.exceeded:
        return (
            f"{subject} is exceeded: {_percent(test.errors / test.rows)} was measured, which is "
            f"more than chance allows at {100 * confidence:.12g}% confidence."
        )
    if test.met:
        return f"{subject} is shown to hold."
    return f"{subject} is neither confirmed nor refuted by so few rows."


def _stated(result: Evaluation) -> list[tuple[int, float]]:
    return [
        (k, rate) for k, rate in enumerate((result.max_fnr, result.max_fpr)) if rate is not None
    ]


def _share(count: int, rows: int) -> float:
    return count / rows if rows else math.nan


def _span(count: int, rows: int, confidence: float) -> str:
    return " to ".join(map(_percent, interval(count, rows, confidence))) if rows else ""


def _percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"

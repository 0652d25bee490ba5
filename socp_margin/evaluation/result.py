"""A classifier's errors on fresh rows, and what they show of the rates that it states."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from socp_margin._util.numbers import at_most, counted, percent
from socp_margin._util.text import as_html, as_text, first_few
from socp_margin.data.labels import Side
from socp_margin.margin.strata import Stratum
from socp_margin.metrics import binomial
from socp_margin.metrics.counts import ErrorCounts
from socp_margin.notes import Message, Note, Setting

RATES = ("miss rate", "false-alarm rate")
# With many subgroups, a sentence for each would bury the verdict. Further ones are only counted.
_MOST_FINDINGS = 6


@dataclass(frozen=True)
class MeasuredRates(ErrorCounts):
    """The errors among some rows, with their rates and an interval for each.

    An ``Evaluation`` has one for each of its ``subgroups``. Each interval is exact
    (Clopper-Pearson) and two-sided. An interval of no rows is a pair of NaNs.

    Attributes
    ----------
    n_positive, n_negative : int
        The rows of each class.
    false_negatives, false_positives : int
        The misses and the false alarms among them.
    confidence : float
        The probability with which each interval, taken alone, covers the true rate.
    """

    confidence: float

    @property
    def fnr_interval(self) -> tuple[float, float]:
        """The confidence interval of the true miss rate, as ``(low, high)``."""
        return interval(self.false_negatives, self.n_positive, self.confidence)

    @property
    def fpr_interval(self) -> tuple[float, float]:
        """The confidence interval of the true false-alarm rate, as ``(low, high)``."""
        return interval(self.false_positives, self.n_negative, self.confidence)

    @property
    def referred_interval(self) -> tuple[float, float]:
        """The confidence interval of the true share in the grey zone, as ``(low, high)``."""
        return interval(*_referred(self), self.confidence)


@dataclass(frozen=True, repr=False)
class Evaluation(MeasuredRates):
    """A model's errors on fresh rows, beside the rates that it states.

    ``evaluate`` returns it. It prints as a table, with a verdict on each stated rate. Each interval
    is exact (Clopper-Pearson) and two-sided.

    Attributes
    ----------
    n_positive, n_negative : int
        The rows of each class.
    false_negatives, false_positives : int
        The misses and the false alarms among them.
    confidence : float
        The confidence of each interval, and of the test behind ``broken``.
    max_fnr, max_fpr : float or None
        The rates that the model states, if any. Of rates by subgroup, these are the loosest.
    subgroups : dict
        The ``MeasuredRates`` of each subgroup. Rows that lack a subgroup are under None.
    stated_by_subgroup : tuple of two dicts
        The miss rate, and then the false-alarm rate, that the model states for each of these
        subgroups. The dicts are empty unless it was fitted with them.
    """

    max_fnr: float | None
    max_fpr: float | None
    subgroups: Mapping[Any, MeasuredRates]
    stated_by_subgroup: Sequence[Mapping[Any, float]] = ({}, {})
    # The remaining fields serve only the printed report. For each rate, these are the subgroups
    # that the model states it of, and that have no rows here.
    unchecked: Sequence[Sequence[Any]] = ((), ())
    # This is the column that held the subgroups in training, if the model remembers it.
    subgroup_column: str | None = None
    has_zone: bool = False

    @property
    def broken(self) -> bool:
        """Whether the rows show that a stated rate is exceeded.

        Each rate that the model states, overall or of these subgroups, gets an exact one-sided
        test, and the tests share the risk 1 − ``confidence``. False does not show that the rates
        hold: the rows may be too few to tell.
        """
        return any(test.exceeded for test in stated_tests(self))

    def __str__(self) -> str:
        parts = [as_text(rate_rows(self))]
        if self.subgroups:
            parts.append(as_text(subgroup_rows(self)))
        parts.append("\n".join([verdict(self), *(note.words() for note in remarks(self))]))
        return "\n\n".join(parts)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        html = as_html(rate_rows(self), verdict(self))
        if self.subgroups:
            html += as_html(subgroup_rows(self), "By subgroup")
        return html + "".join(as_html([], note.words()) for note in remarks(self))


class RateTest(NamedTuple):
    """A one-sided test of the ``stated`` rate of a class, or of one subgroup of it."""

    stratum: Stratum
    stated: float
    errors: int
    rows: int
    risk: float

    @property
    def least(self) -> float:
        """The true rate is shown to be at least this."""
        return binomial.lower_bound(self.errors, self.rows, self.risk)

    @property
    def most(self) -> float:
        """The true rate is shown to be at most this."""
        return binomial.upper_bound(self.errors, self.rows, self.risk)

    @property
    def exceeded(self) -> bool:
        return self.least > self.stated

    @property
    def met(self) -> bool:
        return self.most <= self.stated


def interval(count: int, rows: int, confidence: float) -> tuple[float, float]:
    """The Clopper-Pearson interval of a share."""
    if not rows:
        return math.nan, math.nan
    risk = (1 - confidence) / 2
    return binomial.lower_bound(count, rows, risk), binomial.upper_bound(count, rows, risk)


def _referred(counts: ErrorCounts) -> tuple[int, int]:
    """The rows that were referred, and all the rows."""
    referred = counts.referred_positives + counts.referred_negatives
    return referred, counts.n_positive + counts.n_negative


def stated_tests(result: Evaluation) -> list[RateTest]:
    """A test of each stated rate on all the rows, and in each subgroup that it is stated of.

    All the rows together can break a rate where each subgroup has too few, or where rows lack one.
    """
    rates = {}
    for side, overall in _stated_rates(result).items():
        rates[Stratum(side)] = overall
        for name, rate in result.stated_by_subgroup[side].items():
            rates[Stratum(side, divided=True, subgroup=name)] = rate
    return _tests(result, rates)


def flagged(result: Evaluation) -> list[RateTest]:
    """The subgroups of which the model states nothing, and which exceed its overall rate."""
    rates = {
        Stratum(side, divided=True, subgroup=name): rate
        for name, counts in result.subgroups.items()
        for side, rate in _stated_rates(result).items()
        if counts.rows(side) and name not in result.stated_by_subgroup[side]
    }
    return [test for test in _tests(result, rates) if test.exceeded]


def _tests(result: Evaluation, rates: Mapping[Stratum, float]) -> list[RateTest]:
    """A test of each rate. They share the risk equally (Bonferroni), so all hold together."""
    tests = []
    for stratum, rate in rates.items():
        counts = result.subgroups[stratum.subgroup] if stratum.divided else result
        test = RateTest(
            stratum=stratum,
            stated=rate,
            errors=counts.errors(stratum.side),
            rows=counts.rows(stratum.side),
            risk=(1 - result.confidence) / len(rates),
        )
        tests.append(test)
    return tests


def _stated_rates(result: Evaluation) -> dict[Side, float]:
    rates = {Side.POSITIVE: result.max_fnr, Side.NEGATIVE: result.max_fpr}
    return {side: rate for side, rate in rates.items() if rate is not None}


def verdict(result: Evaluation) -> str:
    """What the rows show of the stated rates, in a sentence for each."""
    tests = _findings(result)
    if not tests:
        return "The model states no rate, so there is none to break."
    exceeded_first = sorted(tests, key=lambda test: not test.exceeded)
    sentences = ["Broken."] if result.broken else []
    sentences += [_finding(test, result) for test in exceeded_first[:_MOST_FINDINGS]]
    if rest := exceeded_first[_MOST_FINDINGS:]:
        exceeded = sum(test.exceeded for test in rest)
        sentences.append(f"Of {len(rest):,} more, {exceeded:,} are exceeded.")
    return " ".join(sentences)


def _findings(result: Evaluation) -> list[RateTest]:
    """The tests to speak of. Beside its subgroups, a whole class is news only if it fails."""
    return [
        test
        for test in stated_tests(result)
        if test.exceeded or test.stratum.divided or not result.stated_by_subgroup[test.stratum.side]
    ]


def _finding(test: RateTest, result: Evaluation) -> str:
    subject = f"The stated {RATES[test.stratum.side]} of {percent(test.stated)}"
    if test.stratum.divided:
        subject += f" in {subgroup_name(test.stratum.subgroup)!r}"
    if not test.rows:
        return f"{subject} could not be tested."
    level = f"{100 * result.confidence:.12g}% confidence"
    if test.exceeded:
        return (
            f"{subject} is exceeded: {percent(test.errors / test.rows)} was measured, which is "
            f"more than chance allows at {level}. Its one-sided lower bound is "
            f"{percent(test.least)}."
        )
    if not test.stratum.divided and result.unchecked[test.stratum.side]:
        return (
            f"{subject} is for each subgroup, and the subgroups were not checked. Over all the "
            f"rows together, its one-sided upper bound is {at_most(test.most)}."
        )
    bound = f"Its one-sided upper bound is {at_most(test.most)}."
    if test.met:
        return f"{subject} is shown to hold. {bound}"
    return f"{subject} is neither confirmed nor refuted by so few rows. {bound}"


def _on_the_bounds(result: Evaluation) -> Iterator[str]:
    """Why a verdict and the interval beside it differ, if a reader could take them to disagree."""
    tests = stated_tests(result)
    for test in _findings(result):
        low, high = interval(test.errors, test.rows, result.confidence)
        if test.rows and (test.exceeded, test.met) != (low > test.stated, high <= test.stated):
            level = f"{100 * result.confidence:.12g}% confidence"
            shared = f", with its risk shared among {len(tests):,} tests" if tests[1:] else ""
            yield (
                f"The verdict rests on a one-sided bound at {level}{shared}. The intervals are "
                "two-sided, so they end elsewhere."
            )
            return


def unchecked_warning(result: Evaluation) -> Message | None:
    """What to say if the model states rates of subgroups that these rows do not show."""
    names = dict.fromkeys(name for of_rate in result.unchecked for name in of_rate)
    if not names:
        return None
    listed = first_few([repr(subgroup_name(name)) for name in names])
    if any(result.stated_by_subgroup):
        return Message(
            "Some of the model's subgroups were not checked, as they have no rows here: {listed}.",
            listed=listed,
        )
    column = result.subgroup_column
    return Message(
        "The model's subgroups, such as {listed}, were not checked, and one may fare far worse "
        "than all the rows together. Give {setting} {column}.",
        listed=listed,
        setting=Setting("subgroups"),
        column="their column" if column is None else f"the column that was {column!r} in training",
    )


def remarks(result: Evaluation) -> Iterator[Note]:
    """What else a reader must know: what was not checked, and subgroups that fare worse."""
    if warning := unchecked_warning(result):
        yield Note(warning, is_warning=True)
    yield from map(Note, _asides(result))


def _asides(result: Evaluation) -> Iterator[str]:
    for side in Side:
        if not result.rows(side):
            yield f"There are no {side.name.lower()} rows, so the {RATES[side]} is unknown."
    if result.has_zone and result.n_positive and result.n_negative:
        yield referred_by_class(result)
    yield from _on_the_bounds(result)
    for test in flagged(result):
        yield (
            f"In the subgroup {subgroup_name(test.stratum.subgroup)!r}, the "
            f"{RATES[test.stratum.side]} is shown to be above the stated {percent(test.stated)}: "
            f"{test.errors:,} of {test.rows:,}, or {percent(test.errors / test.rows)}. The model "
            "states no rate for this subgroup."
        )


def referred_by_class(counts: ErrorCounts) -> str:
    """Whom the grey zone holds, and how they are counted."""
    return (
        f"The grey zone holds {counted(counts.referred_positives, counts.n_positive)} of the "
        f"positives and {counted(counts.referred_negatives, counts.n_negative)} of the negatives. "
        "They are neither misses nor false alarms."
    )


def rate_rows(result: Evaluation) -> list[list[str]]:
    """The overall rates as a table."""

    def figures(count: int, total: int, if_empty: str) -> list[str]:
        measured = percent(count / total) if total else if_empty
        return [measured, f"{count:,}/{total:,}", _interval_text(count, total, result.confidence)]

    alarms = result.true_positives + result.false_positives
    rows = [
        ["", "measured", "count", _interval_heading(result)],
        ["missed", *figures(result.false_negatives, result.n_positive, "no rows")],
        ["false alarms", *figures(result.false_positives, result.n_negative, "no rows")],
        ["precision", *figures(result.true_positives, alarms, "no alarms")],
    ]
    if result.has_zone:
        rows.append(["referred", *figures(*_referred(result), "no rows")])
    if stated := _stated_rates(result):
        limits = [f"≤ {percent(stated[side])}" if side in stated else "" for side in Side]
        for row, cell in zip(rows, ["stated", *limits, "", ""], strict=False):
            row.append(cell)
    return rows


def subgroup_rows(result: Evaluation) -> list[list[str]]:
    """The subgroups' rates as a table."""
    heading = _interval_heading(result)
    table = [["subgroup", "missed", heading, "false alarms", heading]]
    if result.has_zone:
        table[0] += ["referred", heading]
    for name, counts in result.subgroups.items():
        cells = [subgroup_name(name)]
        shares = [(counts.errors(side), counts.rows(side)) for side in Side]
        if result.has_zone:
            shares.append(_referred(counts))
        for count, rows in shares:
            cells.append(counted(count, rows) if rows else "no rows")
            cells.append(_interval_text(count, rows, result.confidence))
        table.append(cells)
    return table


def subgroup_name(subgroup: Any) -> str:
    """A subgroup in words."""
    return "(missing)" if subgroup is None else str(subgroup)


def _interval_heading(result: Evaluation) -> str:
    return f"{100 * result.confidence:.12g}% interval"


def _interval_text(count: int, rows: int, confidence: float) -> str:
    if not rows:
        return ""
    low, high = interval(count, rows, confidence)
    return f"{percent(low)} to {percent(high)}"

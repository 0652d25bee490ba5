"""A fit's answer in words: what is promised, how far that goes, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass

from socp_margin._util.numbers import at_most, counted, number
from socp_margin._util.text import count_of, some_of
from socp_margin.conic.status import Status
from socp_margin.data.groups import subgroup_order
from socp_margin.data.labels import Side
from socp_margin.margin.refusal import Refusal
from socp_margin.margin.solution import Solution
from socp_margin.margin.strata import RATE_NAMES
from socp_margin.metrics.held_out import weakness_warning
from socp_margin.notes import Joined, Message, Note, Phrase, Setting, Text, Wording
from socp_margin.report.outcome import FitReport
from socp_margin.report.practice import false_alarm_caveat, referred_sentence
from socp_margin.report.wording import ERROR_NAMES, natural_frequency, sentence
from socp_margin.workflows.conflict import Conflict, RatePair

_DISTRIBUTIONS = {
    "chebyshev": "any distribution",
    "unimodal": "any distribution with unimodal scores",
    "gaussian": "any distribution with normal scores",
}
_TUNE = Setting("tune")
_CERTIFY = Setting("confidence", 0.95)


@dataclass(frozen=True)
class _HowToTune(Phrase):
    """The end of a sentence that tells the reader how to tune for these rates."""

    rates: RatePair

    def words(self, wording: Wording) -> str:
        return wording.tuning(_settings(self.rates))


def verdict(report: FitReport, separator: str = " ") -> Phrase:
    """The refusal, or the claim and then its scope, with the ``separator`` between them."""
    if report.solution is not None:
        claims = sentence(_claims(report))
        return Joined([claims, _scope(report, report.solution), *_referrals(report)], separator)
    if report.conflict is not None:
        return _conflict(report, report.conflict)
    assert report.fit.error is not None
    refusal = report.fit.error.phrase
    is_bare = isinstance(refusal, Refusal) and refusal.remedy is None
    is_restricted = report.max_features or report.fit.signs
    if is_bare and is_restricted and report.promise == "worst case" and any(report.asked):
        return Joined([refusal, _how_to_tune(report)])
    return refusal


def is_good(report: FitReport) -> bool:
    """Whether there is a classifier, and the held-out rows say nothing against it."""
    if report.solution is None or _contradictions(report):
        return False
    counts = report.measured
    return counts is None or weakness_warning(counts) is None


def in_practice(report: FitReport) -> list[Note]:
    """How many rows are flagged and how many of those rightly, if the rates were measured."""
    practice = report.practice
    return [] if practice is None else [Note(practice.words(report.labels[Side.POSITIVE]))]


def caveat(report: FitReport) -> str:
    """What a reader who sees only that the rates are met would miss, or else ""."""
    return false_alarm_caveat(report.practice.precision) if report.practice else ""


def remarks(report: FitReport) -> list[Note]:
    """The verdict's limits, and the next step."""
    if report.solution is None:
        texts = _after_a_refusal(report)
    elif report.promise == "certified":
        texts = _after_certifying(report)
    elif report.promise == "cross-validated":
        texts = _after_tuning(report)
    elif contradictions := _contradictions(report):
        warning = Message(
            "cross-validation contradicts the worst case, with {contradictions}. New rows have "
            "other moments than these. For rates that hold on them, {tune}",
            contradictions=contradictions,
            tune=_HowToTune(report.asked),
        )
        return [Note(warning, is_warning=True)]
    else:
        texts = _after_the_worst_case(report)
    return [Note(text) for text in texts]


def choice(report: FitReport) -> list[Note]:
    """How the classifier was kept simple, if it was."""
    if report.solution is None:
        return []
    texts = [*_preference(report), *_signs(report), *_columns(report, report.solution)]
    return [Note(text) for text in texts]


def _preference(report: FitReport) -> Iterator[str]:
    if report.tuning is not None and (best := report.tuning.passed_over) is not None:
        yield (
            "The linear classifier was preferred, as it is simpler and within noise of the best. "
            f"The {best.candidate.kernel} kernel led by {number(100 * best.gain, digits=2)} "
            f"percentage points, with a standard error of {number(100 * best.noise, digits=2)}."
        )


def _signs(report: FitReport) -> Iterator[str]:
    """The signs that were asked for, and the columns that are of no use under them."""
    signs = report.fit.signs
    for sign, verb in ((1, "raise"), (-1, "lower")):
        if names := [repr(name) for name in signs if signs[name] == sign]:
            yield f"A larger value may only {verb} the score in: {', '.join(names)}."
    weighted = {each.column for each in report.weights if each.value is None and each.weight}
    if unused := [repr(name) for name in signs if name not in weighted]:
        yield f"Of those, the values of {', '.join(unused)} got no weight."


def _columns(report: FitReport, solution: Solution) -> Iterator[str]:
    """The columns that were chosen under a limit, if any, and how sure it is that they are best."""
    chosen = report.chosen
    if chosen is None:
        return
    names = ", ".join(map(repr, chosen))
    sentences = [f"Uses {len(chosen)} of {count_of(len(report.names), 'column')}: {names}."]
    if (limit := solution.problem.conditions.max_features) is not None:
        rows = "these rows" if report.certificate is None else "the rows that set the weights"
        best = f"no choice of {limit} gives a wider margin on {rows}"
        if solution.status == Status.OPTIMAL:
            sentences.append(f"It is proved that {best}.")
        elif solution.claim == "optimal":
            sentences.append(f"{solution.backend} claims that {best}, which cannot be verified.")
        else:
            sentences.append("They are the best that the search found, and are not proved best.")
        if report.validation is not None:
            sentences.append("Each fold of the cross-validation chose its own.")
    yield " ".join(sentences)


def _referrals(report: FitReport) -> Iterator[str]:
    """How many rows go to a person, if a grey zone was allowed."""
    practice = report.practice
    if practice is not None and practice.referred_interval is not None:
        yield referred_sentence(practice.referred, practice.referred_interval)
    elif report.fit.refer:
        yield "One threshold meets both rates, so nobody is referred."


def _claims(report: FitReport) -> str:
    """What is claimed of the two errors, and of which rows."""
    claims = [_claim(report, side) for side in Side]
    if report.subgroup is None:
        return "; ".join(claims)
    every = f"for every {report.subgroup!r}"
    if report.certificate is None or None not in report.asked:
        return f"{every}: {'; '.join(claims)}"
    # A certificate bounds a rate that was not asked for only over all rows.
    scopes = ["over all rows" if rate is None else every for rate in report.asked]
    return "; ".join(f"{scopes[side]}, {claims[side]}" for side in Side)


def _claim(report: FitReport, side: Side) -> str:
    if (bound := report.bounds[side]) is not None:
        return natural_frequency(bound, side, report.labels)
    return _measured(report, side)


def _measured(report: FitReport, side: Side) -> str:
    counts = report.measured
    assert counts is not None
    rate = counts.errors(side) / counts.rows(side)
    return natural_frequency(rate, side, report.labels, bound=False)


def _scope(report: FitReport, solution: Solution) -> str:
    """The kind of promise that the claims are."""
    new_rows = f"{'for a new subject' if report.group else 'on new rows'} from the same source"
    if report.certificate is not None:
        confidence = f"{100 * report.certificate.confidence:.12g}%"
        if None in report.asked:
            return f"Each rate is certified separately, with {confidence} confidence, {new_rows}."
        return f"This is certified with {confidence} confidence, {new_rows}."
    if report.promise == "cross-validated":
        return f"This is cross-validated: it holds approximately, {new_rows}."
    moments = "means and covariances"
    if any(solution.problem.classes.shrinkage):
        moments = f"shrunk {moments}"
    if report.kernel != "linear":
        moments += " under the kernel"
    distributions = _DISTRIBUTIONS[solution.problem.bound]
    return f"This is the worst case, for {distributions} that has these rows' {moments}."


def _conflict(report: FitReport, conflict: Conflict) -> Phrase:
    """Which subgroups conflict, and the rates that would work."""
    any_asked = report.asked != (None, None)
    sentences: list[Text] = [
        Message(
            "No classifier meets {rates} for every {column!r} in the worst case. The positives of "
            "{positives} conflict with the negatives of {negatives}.",
            rates=Joined(_settings(report.asked)) if any_asked else "any rates",
            column=report.subgroup,
            positives=_conflicting(conflict, Side.POSITIVE),
            negatives=_conflicting(conflict, Side.NEGATIVE),
        )
    ]
    if conflict.remedies:
        pairs = [Joined(_settings(rates)) for rates in conflict.remedies]
        sentences.append(Message("What would work: {pairs}.", pairs=Joined(pairs, "; or ")))
    else:
        sentences.append(
            "No rates would work, as no plane parts their means with room to spare. Merge those "
            "subgroups, or try a kernel."
        )
    if any_asked:
        sentences.append(_how_to_tune(report))
    return Joined(sentences)


def _how_to_tune(report: FitReport) -> Phrase:
    return Message(
        "Only the worst case is ruled out. To meet the rates on new rows like yours, {tune}",
        tune=_HowToTune(report.asked),
    )


def _conflicting(conflict: Conflict, side: Side) -> str:
    names = [member.subgroup for member in conflict.members if member.side == side]
    return some_of([repr(name) for name in sorted(names, key=subgroup_order)])


def _settings(rates: RatePair) -> list[Setting]:
    """The settings that ask for these rates. One that is None is left open."""
    return [Setting(RATE_NAMES[side], rates[side]) for side in Side if rates[side] is not None]


def _after_a_refusal(report: FitReport) -> Iterator[Text]:
    if report.status != "not certified" or report.fit.kernels:
        return
    if report.subgroup is not None:
        yield Message("With {tune}, the classifier may separate the classes better.", tune=_TUNE)
    else:
        yield Message(
            "A tuned classifier may separate the classes better, and {tune} without {confidence} "
            "holds out no rows, for an approximate promise.",
            tune=_TUNE,
            confidence=Setting("confidence"),
        )


def _after_certifying(report: FitReport) -> Iterator[Text]:
    if None in report.asked and report.subgroup is not None:
        yield "The subgroups' bounds hold together, and the other rate's holds on its own."


def _after_tuning(report: FitReport) -> Iterator[Text]:
    if report.asked == (None, None):
        yield Message(
            "The threshold balances the two errors. To bound the misses, add {rate}.",
            rate=Setting("max_fnr"),
        )
    else:
        yield Message(
            "For an exact promise, from rows that are held out, add {certify}.", certify=_CERTIFY
        )


def _after_the_worst_case(report: FitReport) -> Iterator[Text]:
    if report.measured is not None:
        yield f"In cross-validation: {'; '.join(_measured(report, side) for side in Side)}."
    ways = [Message("{certify} (exact)", certify=_CERTIFY)]
    # Tuning alone promises nothing for a subgroup.
    if report.subgroup is None:
        ways.insert(0, Message("{tune} (approximate)", tune=_TUNE))
    yield Message(
        "New rows have other moments. For rates that hold on them, fit with {ways}.",
        ways=Joined(ways, " or "),
    )


def _contradictions(report: FitReport) -> str:
    """The cross-validated rates that are above the worst case, in words."""

    def described(side: Side, errors: int, rows: int, where: str = "") -> str:
        bound = at_most(report.bounds[side] or 0.0)
        return f"{counted(errors, rows)} {ERROR_NAMES[side]}{where} against at most {bound}"

    found = []
    if (counts := report.measured) is not None:
        for side in report.contradicted:
            found.append(described(side, counts.errors(side), counts.rows(side)))
    for each in report.contradicted_subgroups:
        where = f" in {each.stratum.subgroup!r}"
        found.append(described(each.stratum.side, each.errors or 0, each.tested or 0, where))
    return some_of(found, " and " if len(found) == 2 else ", ")

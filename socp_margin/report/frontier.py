"""The frontier of feasible rates, as a document and as a file."""

from socp_margin._util.numbers import percent
from socp_margin.errors import InfeasibleError
from socp_margin.margin.bounds import rounded_up
from socp_margin.margin.frontier import Frontier
from socp_margin.notes import Joined, Message, Phrase, Setting, Text, Wording
from socp_margin.report.document import Document, TableSection
from socp_margin.report.drawing import drawn
from socp_margin.workflows.open_problem import OpenProblem

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
# Round rates that people commonly ask for.
_LISTED_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
_FNR = Setting("max_fnr")
_FPR = Setting("max_fpr")


def brief(frontier: Frontier, given: OpenProblem, wording: Wording) -> Document:
    """The smallest equal rates, what is known of the given ones, and some points of the curve."""
    region = frontier.region
    equal = region.tail.rate(region.shared_kappa())
    findings: list[Text] = [f"The smallest equal rates are {_limit(equal)}."]
    try:
        if (answer := _answer(frontier, given)) is not None:
            findings.append(answer)
    except InfeasibleError as error:
        findings.append(error.phrase)

    rows = [(_FNR.words(wording), f"smallest {_FPR.words(wording)}")]
    loosest = region.tail.rate(0.0)
    for rate in _LISTED_RATES:
        if rate > loosest:
            break
        try:
            rows.append((percent(rate), _limit(frontier.best_fpr(rate))))
        except InfeasibleError:
            rows.append((percent(rate), "none is feasible"))
    return Document(
        title="Feasible rates",
        verdict=Joined(findings, "\n"),
        is_good=True,
        sections=[TableSection("", rows)],
    )


def to_file(frontier: Frontier, given: OpenProblem, suffix: str) -> bytes:
    """The curve's points as CSV, or its picture with the given rates marked."""
    if suffix == ".csv":
        fnr, fpr = frontier.curve()
        rows = [("max_fnr", "max_fpr"), *zip(fnr.tolist(), fpr.tolist(), strict=True)]
        return "".join(f"{first},{second}\n" for first, second in rows).encode()
    from socp_margin import plots

    marked = frontier if None in (given.max_fnr, given.max_fpr) else given.problem()
    return drawn(suffix.removeprefix("."), plots.frontier, marked)


def _limit(rate: float) -> str:
    """A limiting rate, rounded up so that it can be typed in."""
    return f"{100 * float(rounded_up(rate)):.12g}%" if rate > 0 else "anything above 0%"


def _answer(frontier: Frontier, given: OpenProblem) -> Phrase | None:
    """What the frontier says of the rates that were given."""
    fnr, fpr = given.max_fnr, given.max_fpr
    if fnr is not None and fpr is not None:
        asked = Joined([Setting("max_fnr", fnr), Setting("max_fpr", fpr)], " with ")
        if frontier.region.allows(fnr, fpr):
            return Message("{asked} is feasible.", asked=asked)
        advice = frontier.region.advice(fnr, fpr)
        return Message("{asked} is infeasible. {advice}", asked=asked, advice=advice)
    template = "At {asked} the smallest {other} is {limit}."
    if fnr is not None:
        limit = _limit(frontier.best_fpr(fnr))
        return Message(template, asked=Setting("max_fnr", fnr), other=_FPR, limit=limit)
    if fpr is not None:
        limit = _limit(frontier.best_fnr(fpr))
        return Message(template, asked=Setting("max_fpr", fpr), other=_FNR, limit=limit)
    return None

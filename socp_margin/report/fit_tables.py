"""The tables of a fit's text and page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from socp_margin._util.numbers import counted, number, percent, worst_case
from socp_margin._util.text import count_of, some_of
from socp_margin.conic.status import Status
from socp_margin.data.labels import Side
from socp_margin.evaluation.result import referred_by_class
from socp_margin.margin.strata import SIDES
from socp_margin.notes import Joined, Message, Setting, Text
from socp_margin.report.document import TableSection
from socp_margin.report.outcome import FitReport
from socp_margin.report.subgroups import SubgroupRate
from socp_margin.report.wording import CLASS_PLURALS, ERROR_NAMES, in_full
from socp_margin.workflows.rule import Rule, is_short
from socp_margin.workflows.weights import Weight

# The usual rule of thumb: fewer rows than this give poor estimates of a mean and a covariance.
_SMALL_SUBGROUP = 30
_JSON = Setting("json")
_SCALES = {
    "standard": "standardised",
    "quantile": "mapped to normal scores",
    "none": "left unscaled",
}
_YES_OR_NO = {True: "yes", False: "no", None: ""}


def rates(report: FitReport) -> TableSection:
    """The two errors: tolerated, promised and measured."""
    tolerated = ["any" if rate is None else percent(rate) for rate in report.tolerated]
    columns = [["error", *ERROR_NAMES], ["tolerated", *tolerated]]
    if report.promise != "cross-validated":
        bounds = [bound or 0.0 for bound in report.bounds]
        columns.append([report.promise, *map(worst_case, bounds, report.tolerated)])
    if (counts := report.measured) is not None:
        validation = report.validation
        title = f"cross-validated, {validation.folds} folds" if validation else "held out"
        columns.append([title, *(counted(counts.errors(side), counts.rows(side)) for side in Side)])
    return TableSection(
        "Error rates", list(zip(*columns, strict=True)), list(_notes_on_rates(report))
    )


def _notes_on_rates(report: FitReport) -> Iterator[str]:
    if report.subgroup is not None:
        yield "A tolerated rate's bound is that of its worst subgroup."
    threshold = "two thresholds" if report.zone_width else "threshold"
    if report.promise == "certified":
        yield f"The held-out rows set the {threshold}, and the others set the weights."
    elif report.promise == "worst case" and None in report.asked:
        yield "A rate that was not given is set a little inside what is feasible."
    elif report.promise == "cross-validated" and report.asked != (None, None):
        leaves = "leave" if report.zone_width else "leaves"
        yield f"The {threshold} {leaves} room for sampling error, at 95% confidence."
    if report.zone_width and report.measured is not None:
        yield referred_by_class(report.measured)
    if report.group and report.measured is not None:
        yield f"Rows with the same {report.group!r} stayed on one side of every split."
    if report.validation is not None and (failed := report.validation.failed):
        listed = ", ".join(f"fold {fold} was {why}" for fold, why in failed.items())
        yield f"Left out of the cross-validation: {listed}."


def subgroups(report: FitReport, most: int | None = None) -> list[TableSection]:
    """For each error that has a rate, its subgroups. Of too many, the ``most`` tightest."""
    tables = []
    for side in Side:
        records = [each for each in report.subgroups if each.stratum.side == side]
        if any(each.tolerated for each in records):
            tables.append(_subgroup_table(report, side, records, most))
    if tables:
        tables[-1] = replace(tables[-1], notes=[*tables[-1].notes, *_notes_on_subgroups(report)])
    return tables


def _subgroup_table(
    report: FitReport, side: Side, records: list[SubgroupRate], most: int | None
) -> TableSection:
    by_tightness = sorted(records, key=lambda each: (not each.binds, -(each.bound or 0.0)))
    shown = {each.stratum for each in by_tightness[:most]}
    cells = [_subgroup_cells(report, each) for each in records if each.stratum in shown]
    titles = [title for title in cells[0] if any(row[title] for row in cells)]
    header = [report.subgroup or "", *titles[1:]]
    body = [[row[title] for title in titles] for row in cells]
    notes = []
    if len(shown) < len(records):
        template = "These are the {most} tightest of {total:,}. {json} has them all."
        notes.append(Message(template, most=most, total=len(records), json=_JSON))
    return TableSection(f"{ERROR_NAMES[side].capitalize()} by subgroup", [header, *body], notes)


def _subgroup_cells(report: FitReport, each: SubgroupRate) -> dict[str, str]:
    """A subgroup's cells, by the titles of their columns. An unknown figure is blank."""
    cost = ""
    if each.sensitivity and report.solution is not None:
        # The margin is 2/t, so its relative change is t's with the other sign.
        cost = f"{number(-each.sensitivity / report.solution.t)}%"
    measured = counted(each.errors or 0, each.tested) if each.tested else ""
    return {
        "subgroup": each.stratum.subgroup,
        CLASS_PLURALS[each.stratum.side]: f"{each.rows:,}",
        "tolerated": "" if each.tolerated is None else percent(each.tolerated),
        report.promise: "" if each.bound is None else worst_case(each.bound, each.tolerated),
        "cross-validated" if report.validation else "held out": measured,
        "conflicts" if report.conflict else "binds": _YES_OR_NO[each.binds],
        "cost": cost,
    }


def _notes_on_subgroups(report: FitReport) -> Iterator[str]:
    if any(each.sensitivity for each in report.subgroups):
        yield (
            "A rate that binds holds the margin in. Its cost is how fast the margin widens, for "
            "each percentage point that the rate is loosened."
        )
    small = [each for each in report.subgroups if 0 < each.rows < _SMALL_SUBGROUP]
    if small and report.promise == "worst case":
        names = dict.fromkeys(repr(each.stratum.subgroup) for each in small)
        yield (
            f"With under {_SMALL_SUBGROUP} rows in a class, the moments say little about new rows "
            f"of {some_of(list(names))}."
        )


def weights(report: FitReport, most: int) -> TableSection:
    """The ``most`` strongest weights of a linear classifier, strongest first."""
    used = report.used
    shown = sorted(used, key=lambda each: -abs(each.effect))[:most]
    rows = [["feature", "w", "per standard deviation"]]
    for each in shown:
        rows.append([each.name, number(each.weight), _effect(each)])
    units = "as normal scores" if report.has_normal_scores else "in the file's own units"
    b, *upper = map(number, report.thresholds)
    when = f"w·x > {upper[0]}, and else referred when w·x" if upper else "w·x"
    notes: list[Text] = [
        f"A row is {report.labels[Side.POSITIVE]!r} when {when} > b ≈ {b}, with x {units}."
    ]
    if any(each.value is not None for each in shown):
        notes.append(
            "Where a line with '=' or 'is missing' is true, its x is 1 and any missing number 0."
        )
    which = "rounded"
    if len(shown) < len(used):
        which = f"the {len(shown)} strongest of {len(used):,} weights, rounded"
    notes.append(Message("These are {which}. {next}", which=which, next=_to_get_the_rule(report)))
    return TableSection("Weights", rows, notes)


def _to_get_the_rule(report: FitReport) -> Message:
    if report.rule is not None:
        return Message("The page from {report} has the whole rule.", report=Setting("report"))
    may_shorten = report.fit.data.schema and report.max_features is None
    limit = [Setting("max_features", 5)] if may_shorten and not is_short(report.used) else []
    if report.has_normal_scores:
        # Without normal scores, a search might prefer a kernel. A limit rules that out too.
        linear = [Setting("kernel", "linear")] if report.tuning and not report.max_features else []
        settings = Joined([Setting("scale", "standard"), *(limit or linear)])
        return Message("For a rule in the file's own units, fit with {these}.", these=settings)
    template = "To apply the rule, take w and b from {json}."
    if limit:
        template += " For one that is short enough to print, fit with {limit}."
    return Message(template, json=_JSON, limit=Joined(limit))


def _effect(weight: Weight) -> str:
    return ("+" if weight.effect > 0 else "") + number(weight.effect)


def whole_rule(report: FitReport, rule: Rule) -> TableSection:
    """Every line of a short linear classifier, and how to apply them."""
    rows = [["term", "points", "per standard deviation"]]
    for each in rule.lines:
        points = in_full(each.weight)
        points = f"× {points}" if each.value is None else points
        rows.append([each.name, points, _effect(each) if each.effect else ""])
    return TableSection("The rule", rows, list(_how_to_apply(report, rule)))


def _how_to_apply(report: FitReport, rule: Rule) -> Iterator[str]:
    numbers = {each.column for each in rule.lines if each.value is None}
    has_gaps = any(each.value == "" and each.column in numbers for each in rule.lines)
    has_categories = any(each.column not in numbers for each in rule.lines)
    parts = ["each number × its points (in the file's own units)"] if numbers else []
    if has_gaps or has_categories:
        parts.append(f"the points of each {'other ' if numbers else ''}line that is true")
    yield f"Add up {', and '.join(parts)}."
    if has_gaps:
        yield "A missing number adds only the points of its 'is missing' line."
    if rule.medians:
        listed = ", ".join(f"{name} = {in_full(value)}" for name, value in rule.medians.items())
        which = "one that has no such line" if has_gaps else "a missing number"
        yield f"For {which}, use the median: {listed}."
    if has_categories:
        yield "A category's value that is not listed adds nothing."
    positive, negative = report.labels
    *lower, upper = map(in_full, rule.thresholds)
    zone = f" else referred if it is above {lower[0]}," if lower else ""
    yield f"A row is {positive!r} if its total is above {upper},{zone} and otherwise {negative!r}."
    agreeing = f"{rule.rows - rule.differing:,} of the" if rule.differing else "all"
    yield f"So rounded, it decides as the model does on {agreeing} {rule.rows:,} rows tried."


def candidates(report: FitReport) -> TableSection:
    """What tuning tried, in order of preference."""
    assert report.tuning is not None
    rows = [["kernel", "scale", "gamma", "shrinkage", "error", "AUC"]]
    for each in report.candidates:
        params = each["params"]
        mark = " ✓" if params == report.tuning.best._asdict() else ""
        gamma = params["relative_gamma"]
        failed = each["score"] is None
        rows.append(
            [
                params["kernel"] + mark,
                params["scale"],
                "" if gamma is None else number(gamma),
                number(params["shrinkage"]),
                "failed" if failed else f"{1 - each['score']:.1%}",
                "" if failed else f"{each['roc_auc']:.3f}",
            ]
        )
    error = "the least mean of the two rates"
    if report.fit.refer:
        error = "the mean share of rows referred over thresholds around the stated rates"
    elif report.asked != (None, None):
        other = "misses" if report.asked[Side.POSITIVE] is None else "false alarms"
        error = f"the mean rate of {other} over thresholds around the stated rate"
    note = (
        f"Each was cross-validated on {report.tuning.results['n_rows'][0]:,} rows, and ✓ marks the "
        f"choice. The error that ranks them is {error}, so it is not the final classifier's. "
        "Gamma is a multiple of 1 / the sum of the features' variances."
    )
    return TableSection("Candidates tried", rows, [note])


def data(report: FitReport, notes: Sequence[Text]) -> TableSection:
    """The rows of each class, and all that was done to them."""
    rows = [["class", "rows", "share"]]
    for side in Side:
        size = report.class_sizes[side]
        share = percent(size / sum(report.class_sizes))
        rows.append([f"{SIDES[side]}: {report.labels[side]}", f"{size:,}", share])
    return TableSection("What was done to the data", rows, [summary(report), *notes])


def summary(report: FitReport) -> str:
    """What was fitted to what, in a line."""
    sizes = report.class_sizes
    columns = count_of(len(report.names), "column")
    read = f"{sum(sizes):,} rows ({sizes[Side.POSITIVE]:,} positive) and {columns}"
    solution = report.solution
    if solution is None:
        return f"Read {read}."
    kernel = "a linear classifier" if report.kernel == "linear" else f"the {report.kernel} kernel"
    fitted = f"Fitted {kernel} to {read}, with numbers {_SCALES[report.scale]}."
    if report.tuning is not None:
        return f"{fitted} Cross-validation chose it from {len(report.candidates)} candidates."
    objective = number(solution.t, digits=5)
    # At a limit there is still a classifier that meets the rates.
    status = Status.FEASIBLE if solution.status == Status.LIMIT else solution.status
    return f"{fitted} The {solution.backend} backend's t = {objective} is {status}."

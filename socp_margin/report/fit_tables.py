"""The tables of a fit's text and page."""

from collections.abc import Sequence

from socp_margin._util.numbers import at_most, counted, number, percent
from socp_margin._util.text import some_of
from socp_margin.margin.solution import Solution
from socp_margin.report.outcome import ERRORS, FitReport
from socp_margin.report.page import Table
from socp_margin.report.subgroups import SubgroupRate

_SMALL_SUBGROUP = 30  # rows
_SCALES = {
    "standard": "standardised",
    "quantile": "mapped to normal scores",
    "none": "left unscaled",
}


def rates(fit: FitReport) -> Table:
    """The two errors: tolerated, promised and measured."""
    columns = [["error", *ERRORS]]
    columns.append(["tolerated", *("any" if r is None else percent(r) for r in fit.tolerated)])
    if fit.promise != "cross-validated":
        columns.append([fit.promise, *(at_most(bound or 0.0) for bound in fit.bounds)])
    if fit.errors:
        title = f"cross-validated, {fit.validation.folds} folds" if fit.validation else "held out"
        columns.append([title, *(counted(*errors) for errors in fit.errors)])
    notes = []
    if fit.subgroup is not None:
        notes.append("A tolerated rate's bound is that of its worst subgroup.")
    if fit.promise == "certified":
        notes.append("The held-out rows set the threshold, and the others set the weights.")
    elif fit.promise == "worst case" and None in fit.asked:
        notes.append("A rate that was not given is set a little inside what is feasible.")
    elif fit.promise == "cross-validated" and fit.asked != (None, None):
        notes.append("The threshold leaves room for sampling error, at 95% confidence.")
    if fit.group and fit.errors:
        notes.append(f"Rows with the same {fit.group!r} stayed on one side of every split.")
    if fit.validation is not None and (failed := fit.validation.failed):
        listed = ", ".join(f"fold {fold} was {why}" for fold, why in failed.items())
        notes.append(f"Left out of the cross-validation: {listed}.")
    return Table("Error rates", list(zip(*columns, strict=True)), notes)


def subgroups(fit: FitReport, most: int | None = None) -> list[Table]:
    """For each error that has a rate, its subgroups. Of too many, the ``most`` pressing."""
    tables = []
    for side, error in enumerate(ERRORS):
        own = [each for each in fit.subgroups if each.side == side]
        if not any(each.tolerated for each in own):
            continue
        pressing = sorted(own, key=lambda each: (not each.binds, -(each.bound or 0.0)))[:most]
        cells = [_subgroup_cells(fit, each) for each in own if each in pressing]
        titles = [title for title in cells[0] if any(row[title] for row in cells)]
        rows = [[fit.subgroup or "", *titles[1:]], *([row[t] for t in titles] for row in cells)]
        notes = []
        if len(pressing) < len(own):
            notes.append(f"These are the {most} tightest of {len(own):,}. --json has them all.")
        tables.append(Table(f"{error.capitalize()} by subgroup", rows, notes))
    if tables and any(each.sensitivity for each in fit.subgroups):
        tables[-1].notes.append(
            "A rate that binds holds the margin in. Its cost is how fast the margin widens, for "
            "each percentage point that the rate is loosened."
        )
    small = [f"{e.subgroup!r}" for e in fit.subgroups if 0 < e.rows < _SMALL_SUBGROUP]
    if tables and small and fit.promise == "worst case":
        tables[-1].notes.append(
            f"With under {_SMALL_SUBGROUP} rows in a class, the moments say little about new rows "
            f"of {some_of(list(dict.fromkeys(small)))}."
        )
    return tables


def _subgroup_cells(fit: FitReport, each: SubgroupRate) -> dict[str, str]:
    # The margin is 2/t, so its relative change is t's with the other sign.
    cost = -each.sensitivity / fit.solution.t / 100 if each.sensitivity and fit.solution else None
    measured = counted(each.errors or 0, each.tested) if each.tested else ""
    return {
        "subgroup": each.subgroup,
        ("positives", "negatives")[each.side]: f"{each.rows:,}",
        "tolerated": "" if each.tolerated is None else percent(each.tolerated),
        fit.promise: "" if each.bound is None else at_most(each.bound),
        "cross-validated" if fit.validation else "held out": measured,
        "conflicts" if fit.conflict else "binds": {True: "yes", False: "no", None: ""}[each.binds],
        "cost": "" if cost is None else f"{number(100 * cost)}%",
    }


def weights(fit: FitReport, most: int) -> Table:
    """The ``most`` strongest weights of a linear classifier, strongest first."""
    shown = sorted(fit.weights, key=lambda each: -abs(each.effect))[:most]
    rows = [[w.name, number(w.weight), "+" * (w.effect > 0) + number(w.effect)] for w in shown]
    units = "as normal scores" if fit.scale == "quantile" else "in the file's own units"
    notes = [f"A row is {fit.labels[0]!r} when w·x > b ≈ {number(fit.b or 0.0)}, with x {units}."]
    if any(each.value is not None for each in shown):
        notes.append(
            "Where a line with '=' or 'is missing' is true, its x is 1 and any missing number 0."
        )
    which = "These are rounded"
    if len(shown) < len(fit.weights):
        which = f"These are the {len(shown)} strongest of {len(fit.weights):,} weights, rounded"
    notes.append(f"{which}. To apply the rule, take w and b from --json.")
    return Table("Weights", [["feature", "w", "per standard deviation"], *rows], notes)


def candidates(fit: FitReport) -> Table:
    """What tuning tried, best first."""
    assert fit.tuning is not None
    rows = [["kernel", "scale", "gamma", "shrinkage", "error", "AUC"]]
    for each in fit.candidates:
        params, failed = each["params"], each["score"] is None
        gamma, chosen = params["relative_gamma"], params == fit.tuning.best._asdict()
        rows.append(
            [
                params["kernel"] + " ✓" * chosen,
                params["scale"],
                "" if gamma is None else number(gamma),
                number(params["shrinkage"]),
                "failed" if failed else f"{1 - each['score']:.1%}",
                "" if failed else f"{each['roc_auc']:.3f}",
            ]
        )
    error = "the least mean of the two rates"
    if fit.asked != (None, None):
        other = "false alarms" if fit.asked[0] is not None else "misses"
        error = f"the mean rate of {other} over thresholds around the stated rate"
    note = (
        f"Each was cross-validated on {fit.tuning.results['n_rows'][0]:,} rows, and ✓ marks the "
        f"choice. The error that ranks them is {error}, so it is not the final classifier's. "
        "Gamma is a multiple of 1 / the sum of the features' variances."
    )
    return Table("Candidates tried", rows, [note])


def data(fit: FitReport, notes: Sequence[str]) -> Table:
    """The rows of each class, and all that was done to them."""
    rows = [
        ["class", "rows", "share"],
        *(
            [f"{role}: {label}", f"{count:,}", percent(count / sum(fit.counts))]
            for role, label, count in zip(
                ("positive", "negative"), fit.labels, fit.counts, strict=True
            )
        ),
    ]
    return Table("What was done to the data", rows, [summary(fit), *notes])


def summary(fit: FitReport) -> str:
    """What was fitted to what, in a line."""
    columns = f"{len(fit.names):,} column{'s' * (len(fit.names) > 1)}"
    read = f"{sum(fit.counts):,} rows ({fit.counts[0]:,} positive) and {columns}"
    if fit.solution is None:
        return f"Read {read}."
    kernel = "a linear classifier" if fit.kernel == "linear" else f"the {fit.kernel} kernel"
    fitted = f"Fitted {kernel} to {read}, with numbers {_SCALES[fit.scale]}."
    if fit.tuning is not None:
        return f"{fitted} Cross-validation chose it from {len(fit.candidates)} candidates."
    return f"{fitted} {_solved(fit.solution)}"


def _solved(solution: Solution) -> str:
    return f"The {solution.backend} backend's t = {number(solution.t, 5)} is {solution.status}."

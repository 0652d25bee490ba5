"""The pictures on a fit's page."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone

from socp_margin import plots
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.estimators.wrapped import sign_of
from socp_margin.margin.frontier import Frontier
from socp_margin.margin.problem import classes_of, problem_for
from socp_margin.metrics.held_out import HeldOut
from socp_margin.plots import charts
from socp_margin.plots.tradeoff import tradeoff
from socp_margin.report.outcome import FitReport
from socp_margin.report.page import Picture, picture
from socp_margin.solving import solve
from socp_margin.workflows.cross_validation import cross_validate
from socp_margin.workflows.fit import TableFit
from socp_margin.workflows.importance import permutation_importance

_PICTURED = 1500  # rows of each class
_MOST_BARS = 12
_POOLED = "The curve is of all subgroups together, and one of them may fare worse."
_WORST_CASE = (
    "The worst case is the best that the training rows' means and covariances alone can promise."
)
_BAND = "The band holds at each threshold on its own"


def pictures(fit: TableFit, report: FitReport) -> Iterator[Picture]:
    """The pictures that are true of this outcome, the most telling first."""
    asked, solution, worst = fit.classifier, fit.solution, report.promise == "worst case"
    if solution is None and not worst:  # the moments are no limit on rates that are measured
        yield from _what_is_possible(fit, report, None)
        return
    if fit.conflict is not None:
        yield from _what_is_possible(fit, report, None)
        caption = "The ellipsoids of the subgroups that conflict leave no room for a plane."
        yield picture(caption, plots.ellipsoids, solve(fit.conflict.problem))
        return
    classes = classes_of(solution.problem) if solution else fit.classes()
    frontier = (
        None if report.subgroup or not classes.has_frontier else Frontier(classes, asked.bound)
    )
    if fit.trained is None:
        yield from _what_is_possible(fit, report, frontier)
    else:
        if fit.held is not None:
            yield _tradeoff(fit.held, report, frontier)
        if fit.data.schema:  # among so many sparse columns, no single one moves the AUC
            yield _importance(fit)
        yield from _of_the_rows(fit, fit.trained, report)
    if worst and frontier is not None:
        marked: Any = solution.problem if solution else frontier
        if asked.max_fnr is not None and asked.max_fpr is not None:
            marked = problem_for(classes, asked.max_fnr, asked.max_fpr, asked.bound)
        yield picture("The pairs of rates that the worst case allows.", plots.frontier, marked)


def _tradeoff(held: HeldOut, report: FitReport, frontier: Frontier | None) -> Picture:
    caption = (
        f"What other thresholds would give, measured on {sum(map(len, held)):,} rows that were "
        f"not trained on. {_BAND}{', if rows are independent' * bool(report.group)}. "
    )
    caption += _POOLED if report.subgroup else _WORST_CASE * (frontier is not None)
    return picture(caption, partial(tradeoff, stated=report.asked, frontier=frontier), held)


def _what_is_possible(
    fit: TableFit, report: FitReport, frontier: Frontier | None
) -> Iterator[Picture]:
    """For a refusal, the trade-off of a classifier whose rates are left open."""
    held, which = (fit.tuning.held, "the best candidate") if fit.tuning else (None, "")
    rows = replace(fit.data.rows, subgroups=None).at_most((_PICTURED, _PICTURED))
    if held is None and report.status != "failed" and (folds := min(5, *rows.counts)) > 1:
        classifier = clone(fit.classifier).set_params(max_fnr=None, max_fpr=None)
        trainer = Trainer(ColumnEncoder(fit.scale, fit.data.roles.impute), classifier)
        held = cross_validate(trainer, rows, folds, None, lambda _: None)[1]
        which = "an untuned classifier"
    if held is not None:
        caption = (
            f"What {which} does at each threshold, by cross-validation on "
            f"{sum(map(len, held)):,} rows. Rates above the band are within reach. {_BAND}."
        )
        caption += f" {_POOLED}" * bool(report.subgroup)
        draw = partial(tradeoff, stated=report.asked, frontier=frontier, point=False)
        yield picture(caption, draw, held)


def _importance(fit: TableFit) -> Picture:
    losses, rows = permutation_importance(fit.model, fit.data.rows)
    shown, columns = dict(list(losses.items())[:_MOST_BARS]), len(fit.data.names)
    caption = (
        f"Which columns matter: the AUC that is lost when one is shuffled, on {rows:,} of the "
        "file's rows. Columns that repeat each other share the credit."
    )
    if len(shown) < columns:
        caption += f" These are the first {len(shown)} of {len(losses)}"
        caption += " that differ most between the classes." if len(losses) < columns else "."
    return picture(caption, charts.importance, shown)


def _of_the_rows(fit: TableFit, trained: Trained, report: FitReport) -> Iterator[Picture]:
    rows, names, model = fit.data.rows, fit.data.names, fit.model
    X, positive = rows.at_most((_PICTURED, _PICTURED)).whole()
    y, scores, which = rows.y(positive), fit.held, "rows that were not trained on"
    if scores is None:
        values = sign_of(model) * model.decision_function(X)
        scores, which = HeldOut(values[positive], values[~positive]), "training rows"
    caption = f"The scores of {which}. A row right of the line is called positive."
    caption += " Each fold's class means are put 1 apart." * (fit.validation is not None)
    yield picture(caption, charts.scores, scores, rows.labels)
    planar = len(names) == 2 and all(c.kind == "number" and not c.gaps for c in fit.data.schema)
    worst = report.promise == "worst case"
    if planar and (not worst or report.kernel != "linear"):

        def boundary(ax: Any) -> None:
            plots.boundary(model, X, y, ax=ax)
            ax.set_xlabel(names[0], parse_math=False)
            ax.set_ylabel(names[1], parse_math=False)

        yield picture("The decision boundary.", boundary)
    elif worst:
        whose = "subgroup" if report.subgroup else "class"
        caption = f"Each {whose}'s ellipsoid grows as its rate tightens. The margin is the gap."
        caption += " Units are standardised." * (fit.scale != "none")
        X = X if trained.encoder is None else trained.encoder.transform(X)
        yield picture(caption, plots.ellipsoids, trained.solution, X, y)

"""The pictures on a fit's page."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from socp_margin import plots
from socp_margin.margin.frontier import Frontier
from socp_margin.metrics.held_out import HeldOut
from socp_margin.plots import charts
from socp_margin.plots.tradeoff import tradeoff
from socp_margin.report.document import Picture
from socp_margin.report.drawing import picture
from socp_margin.report.outcome import FitReport
from socp_margin.report.wording import ZONE_ON_THE_CURVE, how_to_read_scores
from socp_margin.workflows.diagnostics import Diagnostics, RowSample

# More bars than this leave no room for their names.
_MOST_BARS = 12
_POOLED = "The curve is of all subgroups together, and one of them may fare worse."
_WORST_CASE = (
    "The worst case is the best that the training rows' means and covariances alone can promise."
)
_BAND = "The band holds at each threshold on its own"


def pictures(report: FitReport, found: Diagnostics) -> Iterator[Picture]:
    """The pictures that are true of this outcome, the most telling first."""
    held = report.fit.held
    if found.attainable is not None:
        yield _attainable(report, found.attainable, found.frontier)
    if found.conflict is not None:
        caption = "The ellipsoids of the subgroups that conflict leave no room for a plane."
        yield picture(caption, plots.ellipsoids, found.conflict)
    if found.sample is not None:
        if held is not None:
            yield _tradeoff(report, held, found.frontier)
        scores = _scores(report, found.training_scores)
        importance = [_importance(report, *found.importance)] if found.importance else []
        yield from [scores, *importance] if report.zone_width else [*importance, scores]
        if (geometry := _geometry(report, found.sample)) is not None:
            yield geometry
    if report.promise == "worst case" and found.frontier is not None:
        caption = "The pairs of rates that the worst case allows."
        if report.chosen is not None:
            caption += " They are for the chosen columns."
        yield picture(caption, plots.frontier, found.requested or found.frontier)


def _tradeoff(report: FitReport, held: HeldOut, frontier: Frontier | None) -> Picture:
    condition = ", if rows are independent" if report.group else ""
    caption = (
        f"What other thresholds would give, measured on {sum(map(len, held)):,} rows that were "
        f"not trained on. {_BAND}{condition}."
    )
    if report.zone_width:
        caption += f" {ZONE_ON_THE_CURVE}"
    if report.subgroup:
        caption += f" {_POOLED}"
    elif frontier is not None:
        caption += f" {_WORST_CASE}"
    return picture(caption, partial(tradeoff, stated=report.asked, frontier=frontier), held)


def _attainable(report: FitReport, held: HeldOut, frontier: Frontier | None) -> Picture:
    """For a refusal, the trade-off of a classifier whose rates are left open."""
    classifier = "the best candidate" if report.tuning else "an untuned classifier"
    caption = (
        f"What {classifier} does at each threshold, by cross-validation on "
        f"{sum(map(len, held)):,} rows. Rates above the band are within reach. {_BAND}."
    )
    if report.subgroup:
        caption += f" {_POOLED}"
    draw = partial(tradeoff, stated=report.asked, frontier=frontier, point=False)
    return picture(caption, draw, held)


def _importance(report: FitReport, losses: dict[str, float], rows: int) -> Picture:
    used = [(name, loss) for name, loss in losses.items() if loss or report.chosen is None]
    shown = dict(used[:_MOST_BARS] or list(losses.items())[:_MOST_BARS])
    columns = len(report.names)
    caption = (
        f"Which columns matter: the AUC that is lost when one is shuffled, on {rows:,} rows "
        "that refits of the model were not trained on. Columns that repeat each other share the "
        "credit."
    )
    if report.chosen is not None:
        caption += " Each refit chose its own columns, which may not be the model's."
    elif len(shown) < columns:
        caption += f" These are the first {len(shown)} of {len(losses)}"
        caption += " that differ most between the classes." if len(losses) < columns else "."
    return picture(caption, charts.importance, shown)


def _scores(report: FitReport, training_scores: HeldOut | None) -> Picture:
    if training_scores is None:
        scores, rows = report.fit.held, "rows that were not trained on"
    else:
        scores, rows = training_scores, "training rows"
    caption = f"The scores of {rows}. {how_to_read_scores(has_zone=report.zone_width > 0)}"
    if report.validation is not None:
        caption += " Each fold's class means are put 1 apart."
    return picture(caption, charts.scores, scores, report.fit.data.rows.labels)


def _geometry(report: FitReport, sample: RowSample) -> Picture | None:
    """The ellipsoids, or the boundary where two columns make that the better picture."""
    schema = report.fit.data.schema
    is_worst_case = report.promise == "worst case"
    plain_numbers = all(column.kind == "number" and not column.gaps for column in schema)
    is_planar = len(report.names) == 2 and plain_numbers
    if is_planar and (not is_worst_case or report.kernel != "linear"):
        return picture("The decision boundary.", _boundary, report.fit.model, sample, report.names)
    if not is_worst_case:
        return None
    owner = "subgroup" if report.subgroup else "class"
    caption = f"Each {owner}'s ellipsoid grows as its rate tightens. The margin is the gap."
    if report.scale != "none":
        caption += " Units are standardised."
    return picture(caption, plots.ellipsoids, report.solution, sample.encoded, sample.y)


def _boundary(model: Any, sample: RowSample, names: Sequence[str], *, ax: Axes) -> None:
    plots.boundary(model, sample.X, sample.y, ax=ax)
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)

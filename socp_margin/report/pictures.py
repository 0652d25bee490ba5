"""The pictures on a fit's page."""

from collections.abc import Iterator
from typing import Any

from socp_margin import plots
from socp_margin.learn.parts import sign_of
from socp_margin.learn.tables import TableFit
from socp_margin.learn.training import Trained
from socp_margin.margin.frontier import Frontier
from socp_margin.margin.problem import classes_of, problem_for
from socp_margin.plots.charts import scores
from socp_margin.report.page import Picture, picture

_PICTURED = 1500  # rows of each class


def pictures(fit: TableFit) -> Iterator[Picture]:
    """The pictures that are true of this outcome."""
    asked, solution = fit.classifier, fit.solution
    if fit.trained is not None:
        yield from _of_the_rows(fit, fit.trained)
    if fit.confidence is None:  # the frontier is that of the moments, and no limit on a certificate
        classes = classes_of(solution.problem) if solution else fit.classes()
        marked: Any = solution.problem if solution else Frontier(classes, asked.bound)
        if asked.max_fnr is not None and asked.max_fpr is not None:
            marked = problem_for(classes, asked.max_fnr, asked.max_fpr, asked.bound)
        yield picture("The pairs of rates that these moments allow.", plots.frontier, marked)


def _of_the_rows(fit: TableFit, trained: Trained) -> Iterator[Picture]:
    rows, names, model = fit.data.rows, fit.data.names, fit.model
    first, second = (range(min(count, _PICTURED)) for count in rows.counts)
    X, positive = rows.split((first, second))[0].whole()
    y, values = rows.y(positive), sign_of(model) * model.decision_function(X)
    some = f"Up to {_PICTURED:,} rows of each class." if len(X) < rows.shape[0] else "All rows."
    caption = f"Scores: a row right of the line is called positive. {some}"
    yield picture(caption, scores, (values[positive], values[~positive]), rows.labels)
    planar = len(names) == 2 and all(c.kind == "number" and not c.gaps for c in fit.data.schema)
    if planar and (fit.confidence or fit.classifier.kernel != "linear"):

        def boundary(ax: Any) -> None:
            plots.boundary(model, X, y, ax=ax)
            ax.set_xlabel(names[0], parse_math=False)
            ax.set_ylabel(names[1], parse_math=False)

        yield picture("The decision boundary.", boundary)
    elif not fit.confidence:
        caption = "Each class's ellipsoid grows as its rate tightens. The margin is the gap."
        caption += " Units are standardised." * (fit.scale != "none")
        yield picture(caption, plots.ellipsoids, trained.solution, trained.encoder.transform(X), y)

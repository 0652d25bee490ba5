"""Where a classifier of two features says yes, and where no."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from socp_margin._util.linalg import dense
from socp_margin._util.types import Data
from socp_margin._util.wrappers import last_step
from socp_margin.data import inputs
from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.estimators.fitted import sign_of
from socp_margin.evaluation.decisions import zone_width
from socp_margin.margin.solution import Solution
from socp_margin.plots import _style
from socp_margin.plots._style import COLOURS, GREY, INK

# The score is computed at this many points along each axis, which is enough for a smooth contour.
_GRID = 160
# The share of the rows' range that is left free on each side.
_BORDER = 0.06


def boundary(fitted: Any, X: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier's decision boundary, and any grey zone, over rows of two features.

    Parameters
    ----------
    fitted : Solution or fitted estimator
        One of this library's estimators, with any kernel, alone or at the end of a pipeline.
    X : array-like of shape (n_rows, 2)
        The rows to draw.
    y : array-like of shape (n_rows,)
        Their labels.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If ``fitted`` is of another kind, or ``X`` has gaps or other than two features.
    """
    last = last_step(fitted)
    if isinstance(fitted, Solution):
        classes = fitted.problem.classes
        sign = 1
        labels = classes.labels
        names = classes.columns or inputs.column_names(X)
        rows = classes.rows(X)
    elif hasattr(last, "pos_label_"):
        # An estimator's scores favour classes_[1], which need not be the positive class.
        sign = sign_of(last)
        labels = last.classes_[::-1] if sign > 0 else last.classes_
        names = tuple(getattr(fitted, "feature_names_in_", ())) or inputs.column_names(X)
        rows = inputs.as_rows(X[list(names)] if names and inputs.column_names(X) else X)
    else:
        raise InputError(
            "Expected a Solution, or a fitted MarginClassifier or CertifiedClassifier."
        )
    if rows.shape[1] != 2:
        raise InputError(
            f"A boundary needs two features, but X has {rows.shape[1]}. plots.ellipsoids projects "
            "more."
        )
    inputs.require_finite(rows, "X")
    sides = _style.sides_of(y, rows.shape[0], labels)
    chosen = _style.thinned(sides)
    points = dense(rows[chosen]).astype(float)

    ranges = np.ptp(points, axis=0)
    room = _BORDER * np.where(ranges > 0, ranges, 1.0)
    ticks = np.linspace(points.min(axis=0) - room, points.max(axis=0) + room, _GRID)
    grid = np.meshgrid(*ticks.T)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        scores = sign * fitted.decision_function(np.column_stack([part.ravel() for part in grid]))
    scores = scores.reshape(_GRID, _GRID)

    ax = _style.axes(ax)
    reach = float(np.abs(scores).max()) + 1
    zone = zone_width(fitted)
    ax.contourf(*grid, scores, [-reach, 0], colors=COLOURS[Side.NEGATIVE], alpha=0.1)
    ax.contourf(*grid, scores, [zone, zone + reach], colors=COLOURS[Side.POSITIVE], alpha=0.1)
    if zone:
        ax.contourf(*grid, scores, [0, zone], colors=GREY, alpha=0.25)
        ax.fill([], [], color=GREY, alpha=0.25, lw=0, label="referred")
    _style.cloud(ax, points, sides[chosen], [_style.class_name(side, labels) for side in Side])
    lines = [("decision boundary", sorted({0.0, zone}), "-", 1.5)]
    # A threshold that was set on rows is not midway between the margins, so they would mislead.
    if not hasattr(last, "threshold_"):
        lines.append(("margins", [-1.0, 1.0], "--", 0.8))
    for label, levels, style, width in lines:
        ax.contour(*grid, scores, levels, colors=INK, linestyles=style, linewidths=width)
        ax.plot([], [], style, color=INK, lw=width, label=label)
    first, second = map(_style.literal, names or ("feature 1", "feature 2"))
    ax.set(xlabel=first, ylabel=second)
    _style.legend(ax, columns=2)
    return ax

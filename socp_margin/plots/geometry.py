"""The ellipsoids, and how the margin between them comes about."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from socp_margin._util.numbers import percent
from socp_margin._util.types import Array, Data
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.plots import _style
from socp_margin.plots._bodies import draw_bodies
from socp_margin.plots._style import GREEN, INK
from socp_margin.plots._view import View
from socp_margin.solving import sweep

# Later steps lie too close together to be numbered.
_NUMBERED_STEPS = 3


def ellipsoids(
    solution: Solution, X: Data = None, y: Data = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the classes' ellipsoids, their closest points, and the planes between them.

    More than two features are projected so that the margin keeps its width. For an infeasible
    problem, it shows the point that both ellipsoids hold. Each subgroup has its own ellipsoid,
    which is bold if it binds or conflicts. The points then belong to each class's convex hull.

    Parameters
    ----------
    solution : Solution
        What ``solve`` returned for a ``MarginProblem``.
    X : array-like of shape (n_rows, n_features), optional
        Rows to draw underneath.
    y : array-like of shape (n_rows,), optional
        Their labels. Without them, the rows are grey.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If ``solution`` is anything else, or the rows and labels do not match its problem.

    Examples
    --------
    >>> import numpy as np
    >>> import socp_margin as sm
    >>> sick, healthy = sm.Moments([4, 1], np.eye(2)), sm.Moments([0, 0], np.eye(2))
    >>> ax = sm.plots.ellipsoids(sm.solve(sm.MarginProblem(sick, healthy, 0.3, 0.4)))
    >>> ax.figure.savefig("ellipsoids.png")
    """
    view = _view_of(solution)
    ax = _style.axes(ax)
    view.rows(ax, X, y)
    draw_bodies(ax, view, solution)
    if solution.plane is not None:
        w, b = solution.plane
        ax.axline(*view.plane(w, b), color=INK, lw=1.5, label="decision plane")
        for offset, label in ((1, "margin planes"), (-1, None)):
            ax.axline(*view.plane(w, b + offset), color=INK, lw=0.9, ls="--", label=label)
    if (closest := _closest_points(solution)) is not None:
        points = view.of(closest)
        ax.plot(*points.T, "o-", color=INK, mfc="white", ms=5, lw=1, label="closest points")
    if solution.problem.conditions.is_plain_distance and solution.common_point is not None:
        ax.plot(*view.of(solution.common_point), "X", color=INK, label="in both: infeasible")
    view.finish(ax)
    return ax


def rates(
    problem: MarginProblem,
    rate_pairs: Iterable[tuple[Any, Any]],
    X: Data = None,
    y: Data = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw how the ellipsoids and the decision plane move as the rates change.

    More than two features are projected along the w of the narrowest margin. The other planes are
    then drawn where they cut the plane of the picture.

    Parameters
    ----------
    problem : MarginProblem
        The classes. Its own rates are not used.
    rate_pairs : iterable of (max_fnr, max_fpr)
        The rates to solve for and draw.
    X : array-like of shape (n_rows, n_features), optional
        Rows to draw underneath.
    y : array-like of shape (n_rows,), optional
        Their labels. Without them, the rows are grey.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If there is no pair, a rate is out of range, or the rows and labels do not match.
    """
    solutions = sweep(problem, rate_pairs)
    if not solutions:
        raise InputError("rate_pairs is empty. Give at least one (max_fnr, max_fpr).")
    solved = [solution for solution in solutions if solution.gap is not None]
    view = _view_of(max(solved, key=lambda solution: solution.t, default=solutions[0]))
    ax = _style.axes(ax)
    view.rows(ax, X, y)
    colours = colormaps["viridis"](np.linspace(0.75, 0, len(solutions)))
    for solution, colour in zip(solutions, colours, strict=True):
        each = solution.problem
        style = "-" if solution in solved else ":"
        label = f"FN {_span(each.max_fnr)}, FP {_span(each.max_fpr)}"
        if solution not in solved:
            label += f": {solution.status}"
        members = view.classes.members
        for member, kappa in zip(members, each.kappas, strict=True):
            outline = view.outline(member, kappa)
            width = 0.8 if member.divided else 1.5
            name = label if member is members[-1] else None
            ax.plot(*outline.T, style, color=colour, lw=width, label=name)
        if solution in solved:
            ax.axline(*view.plane(solution.w, solution.b), color=colour, lw=1)
        if (closest := _closest_points(solution)) is not None:
            ax.plot(*view.of(closest).T, "o", color=colour, mfc="white", ms=5, zorder=3)
    view.finish(ax, legend_columns=2)
    return ax


def iterates(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Draw the steps by which the ``spheres`` backend found the closest points.

    Parameters
    ----------
    solution : Solution
        What ``solve(problem, "spheres")`` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the solution is from another backend, since no other records its steps.
    """
    view = _view_of(solution)
    if view.classes.subgroups or not solution.problem.conditions.is_plain_distance:
        raise InputError(
            "Only the spheres backend records steps, and it takes no subgroups, signs, l1_ratio or "
            "blocks, nor max_features. Draw this solution with plots.ellipsoids."
        )
    if solution.iterates is None:
        raise InputError("This solution has no steps. Solve with backend='spheres' to record them.")
    ax = _style.axes(ax)
    draw_bodies(ax, view, solution)
    steps = view.of(solution.iterates)
    for i, pair in enumerate(steps[:-1]):
        label = None if i else f"steps ({solution.iterations} in all)"
        ax.plot(*pair.T, ".-", color=GREEN, lw=0.8, ms=5, alpha=0.7, label=label)
    for i, pair in enumerate(steps[:-1][:_NUMBERED_STEPS]):
        ax.annotate(str(i + 1), pair.mean(axis=0), color=INK, ha="center", va="bottom")
    ax.plot(*steps[-1].T, "o-", color=INK, mfc="white", ms=5, label="last step")
    view.finish(ax)
    return ax


def _view_of(solution: Solution) -> View:
    if not isinstance(solution, Solution):
        raise InputError(
            f"Expected a Solution, not {type(solution).__name__}. Pass sm.solve(problem), or draw "
            "an estimator with plots.boundary."
        )
    return View(solution.problem, None if solution.plane is None else solution.w)


def _closest_points(solution: Solution) -> Array | None:
    """The ends of the margin. With signs, an L1 norm or blocks, it is no distance between two."""
    if solution.gap is None or not solution.problem.conditions.is_plain_distance:
        return None
    return np.array(solution.closest_points)


def _span(rate: Any) -> str:
    """A rate, or the range of the subgroups' rates."""
    values = list(rate.values()) if isinstance(rate, dict) else [rate]
    low, high = percent(min(values)), percent(max(values))
    return high if low == high else f"{low.removesuffix('%')}–{high}"

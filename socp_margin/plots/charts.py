"""Charts of rates and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from socp_margin.data.labels import Side
from socp_margin.margin.frontier import Frontier
from socp_margin.margin.frontier import frontier as frontier_of
from socp_margin.margin.problem import MarginProblem
from socp_margin.metrics.held_out import HeldOut
from socp_margin.plots import _style
from socp_margin.plots._style import BLUE, COLOURS, GREEN, GREY, INK, ORANGE

_BINS = 40
# The most extreme scores go into the end bins, so that a few cannot squeeze the rest together.
_OUTLYING_SHARE = 0.002


def frontier(problem: MarginProblem | Frontier, *, ax: Axes | None = None) -> Axes:
    """Draw the pairs of rates that some classifier meets in the worst case.

    Parameters
    ----------
    problem : MarginProblem or Frontier
        A problem's own rates are marked on the picture.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the problem is of a kind that has no frontier, as for ``socp_margin.frontier``.
    """
    edge = problem if isinstance(problem, Frontier) else frontier_of(problem)
    ax = _style.axes(ax)
    top = edge.region.tail.rate(0.0)
    fnr, fpr = edge.curve(_style.CURVE_POINTS)
    ax.fill(
        [*fnr, top, top, fnr[0]],
        [*fpr, fpr[-1], top, top],
        color=GREEN,
        alpha=0.15,
        lw=0,
        label="feasible",
    )
    ax.plot(fnr, fpr, color=GREEN, lw=2, clip_on=False)
    best = edge.minimax_rate
    ax.plot(best, best, "o", color=GREEN, clip_on=False, label=f"best equal rates, {best:.1%}")
    if isinstance(problem, MarginProblem):
        met = edge.region.allows(problem.max_fnr, problem.max_fpr)
        label = f"requested, {'feasible' if met else 'infeasible'}"
        marker, colour = ("*", INK) if met else ("X", ORANGE)
        point = problem.max_fnr, problem.max_fpr
        ax.plot(*point, marker, color=colour, ms=11, clip_on=False, label=label)
    ax.set(xlim=(0, top), ylim=(0, top))
    ax.set(xlabel="tolerated false-negative rate", ylabel="tolerated false-positive rate")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    ax.grid(alpha=0.25)
    _style.legend(ax)
    return ax


def scores(held: HeldOut, labels: Sequence[Any], *, ax: Axes) -> Axes:
    """How the positive and the negative rows' scores lie about zero, and about any grey zone."""
    low, high = np.quantile(np.concatenate(list(held)), [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE])
    low, high = min(low, 0.0), max(high, held.width)
    step = (high - low) / _BINS or 1.0
    # An edge lies at each threshold, so that no bin holds two decisions, unless the zone is narrow.
    if bins_in_zone := round(held.width / step):
        step = held.width / bins_in_zone
    edges = step * np.arange(np.floor(low / step) - 1, np.ceil(high / step) + 2)
    for side, values in zip(Side, held, strict=True):
        shares = np.histogram(values.clip(low, high), edges)[0] / len(values)
        name = _style.class_name(side, labels)
        ax.stairs(shares, edges, fill=True, color=COLOURS[side], alpha=0.55, label=name)
    if held.width:
        ax.axvspan(0, held.width, color=GREY, alpha=0.25, lw=0, zorder=0, label="referred")
        ax.axvline(held.width, color=INK, lw=1.5)
    ax.axvline(0, color=INK, lw=1.5, label=None if held.width else "decision")
    ax.set(xlabel="score", ylabel="share of the class")
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    _style.legend(_style.axes(ax))
    return ax


def importance(losses: Mapping[str, float], *, ax: Axes) -> Axes:
    """A bar for each column, with the first at the top."""
    places = range(len(losses))
    _style.axes(ax).barh(places, list(losses.values()), color=BLUE, height=0.7)
    ax.set_yticks(places, [_style.literal(name, 28) for name in losses])
    ax.set(xlabel="AUC lost by shuffling", ylim=(max(len(losses), 5) - 0.4, -0.6))
    ax.locator_params("x", nbins=5)
    ax.grid(axis="x", alpha=0.25)
    return ax

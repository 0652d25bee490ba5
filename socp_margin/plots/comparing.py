"""Charts of a comparison of backends."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from socp_margin.errors import InputError
from socp_margin.plots import _style

# A logarithmic axis has no zero, so a gap of zero is drawn at the size of a rounding error.
_EXACT = 1e-16
# With this many marks, smaller ones overlap less.
_CROWDED = 60
# Over fewer decades than this, there is room for ticks at 2 and 5 as well.
_FEW_DECADES = 2.5
# About as many letters as fit across a legend, and those that an entry's mark takes up.
_LEGEND_WIDTH = 64
_MARK_WIDTH = 6
_MARKERS = "osD^vPX*"
_LINES = ("-", "--", "-.", ":")


def profile(comparison: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a performance profile: how often each backend is near the fastest.

    A backend's curve at τ is the share of the problems for which it had a verified answer within τ
    times the fastest, checking included (Dolan and Moré). It starts at the share that it won, and
    ends at the share that it verified. Problems that some backend declined are left out. An integer
    solver's claim counts as an answer.

    Parameters
    ----------
    comparison : Comparison
        What ``compare`` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If ``comparison`` is anything else.
    """
    places = _places(comparison)
    ax = _style.axes(ax)
    summary = comparison.summary
    ratios = {name: each.profile for name, each in summary.items() if any(each.profile)}
    has_declined = any(each.attempted and each.declined for each in summary.values())
    among = "\n(of those that none declined)" if has_declined else ""
    has_claims = any(each.claimed for each in summary.values())
    answered = "verified or claimed" if has_claims else "verified"
    largest = max([2.0, *(ratio for own in ratios.values() for ratio in own if ratio)])
    # The axis runs a little further, so that the last step can be seen.
    end = largest**1.1
    for name, own in ratios.items():
        steps = np.sort([ratio for ratio in own if ratio])
        x = np.unique([1.0, *steps, end])
        shares = np.searchsorted(steps, x, "right") / len(own)
        place = places[name]
        style = _LINES[place % len(_LINES)]
        ax.step(x, shares, where="post", color=f"C{place}", ls=style, lw=1.8, label=_label(name))
    ax.set(xscale="log", xlim=(1, end), ylim=(-0.02, 1.03))
    ax.set(xlabel="time as a multiple of the fastest", ylabel=f"problems {answered}{among}")
    multiples = (1, 2, 5) if math.log10(end) < _FEW_DECADES else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=multiples))
    ax.xaxis.set_major_formatter(lambda factor, _: f"{factor:,.0f}×")
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    nothing = "No backend gave a verified answer."
    if has_declined:
        nothing = "No problem was taken by all and verified."
    return _finished(ax, list(ratios), nothing)


def backends(comparison: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each backend's time against its verified accuracy, with a mark for each problem.

    Parameters
    ----------
    comparison : Comparison
        What ``compare`` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If ``comparison`` is anything else.
    """
    places = _places(comparison)
    ax = _style.axes(ax)
    # A program's gap bounds nothing unless its point and duals passed the check.
    timed = [r for r in comparison.rows if r.gap is not None and (r.t or r.status == "optimal")]
    names = [name for name in places if any(row.backend == name for row in timed)]
    size = 8 if len(timed) < _CROWDED else 4.5
    for name in names:
        rows = [row for row in timed if row.backend == name]
        place = places[name]
        ax.loglog(
            [row.seconds for row in rows],
            [max(row.gap, _EXACT) for row in rows],
            _MARKERS[place % len(_MARKERS)],
            color=f"C{place}",
            ms=size,
            alpha=0.8,
            label=_label(name),
        )
    ax.set(xlabel="seconds, checking included", ylabel="verified relative error of the objective")
    if timed:
        # The axis is stretched to reach powers of ten, or it might have no labels.
        low, high = np.log10(ax.get_xlim())
        ax.set_xlim(10 ** min(low, math.floor(high)), 10 ** max(high, math.ceil(low)))
    return _finished(ax, names, "No backend found an optimum.")


def _places(comparison: Any) -> dict[str, int]:
    """Each backend's place, which gives it the same colour in every chart."""
    if not hasattr(comparison, "verdict"):
        raise InputError(f"Expected the result of sm.compare, not {type(comparison).__name__}.")
    return {name: place for place, name in enumerate(comparison.summary)}


def _label(name: str) -> str:
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    return _style.literal(name).lstrip("_")


def _finished(ax: Axes, names: list[str], otherwise: str) -> Axes:
    if names:
        fitting = _LEGEND_WIDTH // (max(map(len, names)) + _MARK_WIDTH)
        _style.legend(ax, columns=min(3, max(1, fitting)))
    else:
        ax.text(0.5, 0.5, otherwise, ha="center", transform=ax.transAxes)
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.25)
    return ax

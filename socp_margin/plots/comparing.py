"""Charts of a comparison of backends."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from socp_margin.errors import InputError
from socp_margin.plots import _style

_EXACT = 1e-16  # where a gap of zero is drawn
_MARKERS, _LINES = "osD^vPX*", ("-", "--", "-.", ":")


def profile(comparison: Any, *, ax: Axes | None = None) -> Axes:
    """Dolan and Moré's performance profile of the whole time, checking included.

    A backend's curve at τ is the share of the problems for which it had a verified answer within τ
    times the fastest. It starts at the share that it won, and ends at the share that it verified.
    """
    places, ax = _places(comparison), _style.axes(ax)
    ratios = {name: each.ratios for name, each in comparison.summary.items() if each.verified}
    end = max([2.0, *(ratio for own in ratios.values() for ratio in own if ratio)]) ** 1.1
    for name, own in ratios.items():
        steps, k = np.sort([ratio for ratio in own if ratio]), places[name]
        x = np.unique([1.0, *steps, end])
        shares = np.searchsorted(steps, x, "right") / len(own)
        style = _LINES[k % len(_LINES)]
        ax.step(x, shares, where="post", color=f"C{k}", ls=style, lw=1.8, label=_label(name))
    ax.set(xscale="log", xlim=(1, end), ylim=(-0.02, 1.03))
    ax.set(xlabel="time as a multiple of the fastest", ylabel="problems verified")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if math.log10(end) < 2.5 else (1,)))
    ax.xaxis.set_major_formatter(lambda factor, _: f"{factor:,.0f}×")
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return _finished(ax, list(ratios), "No backend gave a verified answer.")


def backends(comparison: Any, *, ax: Axes | None = None) -> Axes:
    """Each backend's time against the gap in its objective, with a mark for each problem."""
    places, ax = _places(comparison), _style.axes(ax)
    # A program's gap bounds nothing unless its point and duals passed the check.
    timed = [r for r in comparison.rows if r.gap is not None and (r.t or r.status == "optimal")]
    names = [name for name in places if any(row.backend == name for row in timed)]
    for name in names:
        points = [(r.seconds, max(r.gap, _EXACT)) for r in timed if r.backend == name]
        k, size = places[name], 8 if len(timed) < 60 else 4.5
        marker = _MARKERS[k % len(_MARKERS)]
        ax.loglog(
            *np.array(points).T, marker, color=f"C{k}", ms=size, alpha=0.8, label=_label(name)
        )
    ax.set(xlabel="seconds, checking included", ylabel="verified relative error of the objective")
    if timed:  # a whole decade, so that the axis has labels
        low, high = np.log10(ax.get_xlim())
        ax.set_xlim(10 ** min(low, math.floor(high)), 10 ** max(high, math.ceil(low)))
    return _finished(ax, names, "No backend found an optimum.")


def _places(comparison: Any) -> dict[str, int]:
    """Each backend's place, which gives it the same colour in every chart."""
    if not hasattr(comparison, "verdict"):
        raise InputError(f"Expected the result of sm.compare, not {type(comparison).__name__}.")
    return {name: k for k, name in enumerate(comparison.summary)}


def _label(name: str) -> str:
    return _style.literal(name).lstrip("_")


def _finished(ax: Axes, names: list[str], otherwise: str) -> Axes:
    if names:
        _style.legend(ax, min(3, max(1, 64 // (max(map(len, names)) + 6))))
    else:
        ax.text(0.5, 0.5, otherwise, ha="center", transform=ax.transAxes)
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.25)
    return ax

"""The trade-off between the two errors, as measured on held-out rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from socp_margin._util.types import Array, Indices
from socp_margin.margin.frontier import Frontier
from socp_margin.metrics import binomial
from socp_margin.metrics.held_out import HeldOut
from socp_margin.plots import _style
from socp_margin.plots._style import BLUE, GREEN, GREY, INK, ORANGE

# The thresholds to take from the scores of each class, which are enough for a smooth curve.
_CUTS = 150
# With all marked rates below this, the curve would hide in the corner, so the axes are stretched.
_SMALL_RATE = 0.35
_STRETCHED_TICKS = (0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 1)


def tradeoff(
    held: HeldOut,
    *,
    confidence: float = 0.95,
    stated: tuple[float | None, float | None] = (None, None),
    frontier: Frontier | None = None,
    point: bool = True,
    ax: Axes,
) -> Axes:
    """The two rates at every threshold, with the ``stated`` ones and the classifier's ``point``.

    The band joins the ends of the rates' exact intervals. It holds at each threshold on its own.
    """
    ax = _style.axes(ax)
    _draw_curve(ax, held, confidence)
    counts = held.counts
    measured = counts.fnr, counts.fpr
    if point and held.width:
        _draw_zone(ax, held)
    if point:
        (dot,) = ax.plot(*measured, "o", color=INK, mec="white", ms=9, label="this classifier")
        dot.set(zorder=4, clip_on=False)
    max_fnr, max_fpr = stated
    if max_fnr is not None:
        ax.axvline(max_fnr, color=ORANGE, lw=1.2, ls="--", label="stated")
    if max_fpr is not None:
        label = "stated" if max_fnr is None else None
        ax.axhline(max_fpr, color=ORANGE, lw=1.2, ls="--", label=label)
    if frontier is not None:
        ax.plot(*frontier.curve(_style.CURVE_POINTS), color=GREEN, lw=2, label="worst case")
    # The line of guessing needs many points, because stretched axes bend it.
    coin = np.linspace(0, 1, 200)
    ax.plot(coin, 1 - coin, ":", color="grey", lw=1, label="guessing")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="positives missed", ylabel="false alarms")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    if all(rate < _SMALL_RATE for rate in (*measured, *stated) if rate is not None):
        _stretch_small_rates(ax)
    ax.grid(alpha=0.25)
    _style.legend(ax)
    return ax


def _draw_curve(ax: Axes, held: HeldOut, confidence: float) -> None:
    misses, alarms = _errors(held)
    n_positive, n_negative = len(held.positives), len(held.negatives)
    ax.plot(misses / n_positive, alarms / n_negative, color=BLUE, lw=2, label="measured")
    risk = (1 - confidence) / 2
    x = _band_edge(misses, n_positive, risk)
    y = _band_edge(alarms, n_negative, risk)
    ax.fill(x, y, color=BLUE, alpha=0.18, lw=0, label=f"{100 * confidence:.12g}% band")


def _draw_zone(ax: Axes, held: HeldOut) -> None:
    """The corner under the curve whose sides are the referred shares of the two classes."""
    counts = held.counts
    misses, alarms = _errors(held)
    within = (misses >= counts.false_negatives) & (alarms >= counts.false_positives)
    within &= misses <= counts.false_negatives + counts.referred_positives
    within &= alarms <= counts.false_positives + counts.referred_negatives
    x = [counts.fnr, *misses[within] / counts.n_positive]
    y = [counts.fpr, *alarms[within] / counts.n_negative]
    ax.fill(x, y, color=GREY, alpha=0.35, lw=0, label="grey zone")


def _band_edge(errors: Indices, rows: int, risk: float) -> list[float]:
    """One coordinate of the band's edge: out along the lower bounds, and back along the upper."""
    lower = [binomial.lower_bound(count, rows, risk) for count in errors.tolist()]
    upper = [binomial.upper_bound(count, rows, risk) for count in errors.tolist()]
    return lower + upper[::-1]


def _stretch_small_rates(ax: Axes) -> None:
    ax.set_xscale("function", functions=(_root, np.square))
    ax.set_yscale("function", functions=(_root, np.square))
    labels = [f"{tick:.0%}" for tick in _STRETCHED_TICKS]
    ax.set_xticks(_STRETCHED_TICKS, labels)
    ax.set_yticks(_STRETCHED_TICKS, labels)
    ax.set_xlabel("positives missed (both axes stretch small rates)")


def _errors(held: HeldOut) -> tuple[Indices, Indices]:
    """The false negatives and false positives at rising thresholds, the classifier's among them."""
    positives, negatives = map(np.sort, held)
    # Squaring puts the thresholds close together where the errors are few.
    shares = np.linspace(0, 1, _CUTS) ** 2
    tails = (
        np.quantile(positives, shares, method="lower"),
        np.quantile(negatives, 1 - shares, method="lower"),
    )
    cuts = np.unique(np.r_[-np.inf, 0.0, held.width, *tails])
    return (
        np.searchsorted(positives, cuts, "right"),
        len(negatives) - np.searchsorted(negatives, cuts, "right"),
    )


def _root(rates: Array) -> Array:
    return np.asarray(np.sign(rates) * np.sqrt(np.abs(rates)))

"""The trade-off between the two errors, as measured on held-out rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from socp_margin._util.types import Array, Indices
from socp_margin.margin.frontier import Frontier
from socp_margin.metrics import binomial
from socp_margin.metrics.held_out import HeldOut
from socp_margin.plots import _style
from socp_margin.plots._style import COLOURS, GREEN, INK

_CUTS = 150  # among the scores of each class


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
    sizes, risk = [len(side) for side in held], (1 - confidence) / 2
    counts = list(zip(_errors(held), sizes, strict=True))
    low, high = (
        [np.array([bound(e, size, risk) for e in errors.tolist()]) for errors, size in counts]
        for bound in (binomial.lower_bound, binomial.upper_bound)
    )
    ax, blue = _style.axes(ax), COLOURS[1]
    ax.plot(*(errors / size for errors, size in counts), color=blue, lw=2, label="measured")
    edge = (np.r_[below, above[::-1]] for below, above in zip(low, high, strict=True))
    ax.fill(*edge, color=blue, alpha=0.18, lw=0, label=f"{100 * confidence:.12g}% band")
    if point:
        (dot,) = ax.plot(*held.rates, "o", color=INK, mec="white", ms=9, label="this classifier")
        dot.set(zorder=4, clip_on=False)
    for index, (rate, line) in enumerate(zip(stated, (ax.axvline, ax.axhline), strict=True)):
        if rate is not None:
            label = None if index and stated[0] is not None else "stated"
            line(rate, color=COLOURS[0], lw=1.2, ls="--", label=label)
    if frontier is not None:
        ax.plot(*frontier.curve(300), color=GREEN, lw=2, label="worst case")
    coin = np.linspace(0, 1, 200)
    ax.plot(coin, 1 - coin, ":", color="grey", lw=1, label="guessing")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="positives missed", ylabel="false alarms")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    marked = (*held.rates, *(rate for rate in stated if rate is not None))
    if max(marked) < 0.35:  # a good classifier's curve would hide in the corner
        for scale in (ax.set_xscale, ax.set_yscale):
            scale("function", functions=(_root, np.square))
        ticks = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 1]
        ax.set_xticks(ticks, labels := [f"{tick:.0%}" for tick in ticks])
        ax.set_yticks(ticks, labels)
        ax.set_xlabel("positives missed (both axes stretch small rates)")
    ax.grid(alpha=0.25)
    _style.legend(ax)
    return ax


def _errors(held: HeldOut) -> tuple[Indices, Indices]:
    """The false negatives and false positives at rising thresholds, of which one is zero."""
    positives, negatives = map(np.sort, held)
    shares = np.linspace(0, 1, _CUTS) ** 2  # close together where the errors are few
    tails = (
        np.quantile(positives, shares, method="lower"),
        np.quantile(negatives, 1 - shares, method="lower"),
    )
    cuts = np.unique(np.r_[-np.inf, 0.0, *tails])
    return (
        np.searchsorted(positives, cuts, "right"),
        len(negatives) - np.searchsorted(negatives, cuts, "right"),
    )


def _root(rates: Array) -> Array:
    return np.asarray(np.sign(rates) * np.sqrt(np.abs(rates)))

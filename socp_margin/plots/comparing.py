"""Charts of a comparison of backends."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from socp_margin.errors import InputError
from socp_margin.plots import _style

_EXACT = 1e-16  # where a gap of zero is drawn


def backends(comparison: Any, *, ax: Axes | None = None) -> Axes:
    """Each backend's time against the verified bound on its error, with a mark for each problem."""
    if not hasattr(comparison, "verdict"):
        raise InputError(f"Expected the result of sm.compare, not {type(comparison).__name__}.")
    ax = _style.axes(ax)
    timed = [row for row in comparison.rows if row.gap is not None]
    for name, marker in zip(dict.fromkeys(row.backend for row in timed), cycle("osD^vPX*")):
        points = [(r.seconds, max(r.gap or 0.0, _EXACT)) for r in timed if r.backend == name]
        ax.loglog(
            *np.array(points).T, marker, ms=8, alpha=0.8, label=_style.literal(name).lstrip("_")
        )
    if timed:
        _style.legend(ax)
    else:
        ax.text(0.5, 0.5, "No backend found a classifier.", ha="center", transform=ax.transAxes)
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel="seconds, checking included", ylabel="verified relative error of t")
    ax.grid(alpha=0.25)
    return ax

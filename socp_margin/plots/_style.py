"""What the pictures share: colours, axes, legends and the cloud of rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from socp_margin._util.types import Array, Data, Indices
from socp_margin.data.labels import Side, as_labels
from socp_margin.errors import InputError
from socp_margin.margin.strata import SIDES

# The colours of the positive and the negative class, which colour-blind readers can tell apart.
COLOURS = ("#d1541a", "#1f6fb2")
ORANGE, BLUE = COLOURS
INK = "#1c2430"
GREEN = "#2e8b57"
GREY = "#7b8494"
# What stands in for a Side, for a row that has no label.
UNLABELLED = -1
# Enough points for a frontier to look smooth.
CURVE_POINTS = 300
# More dots than this of one class only hide each other.
_MOST_ROWS = 1500


def literal(text: object, width: int = 48) -> str:
    """A user's text, which matplotlib must not read as mathematics, cut to fit."""
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    words = " ".join(printable.split())
    if len(words) > width:
        words = words[: width - 1] + "…"
    return words.replace("$", r"\$")


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6.4, 4.8), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, columns: int = 3) -> None:
    """A legend above the axes, where it hides nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        columnspacing=1.2,
    )


def class_name(side: Side, labels: Sequence[Any]) -> str:
    """A class's role and label, such as "positive: sick"."""
    return f"{SIDES[side]}: {literal(labels[side], width=16)}"


def sides_of(y: Data, rows: int, labels: Sequence[Any]) -> NDArray[Any]:
    """The ``Side`` of each row."""
    found = as_labels(y, rows)
    negative = found == labels[Side.NEGATIVE]
    if not (negative | (found == labels[Side.POSITIVE])).all():
        raise InputError(f"y holds labels other than {labels[0]!r} and {labels[1]!r}. Use those.")
    return np.where(negative, Side.NEGATIVE, Side.POSITIVE)


def thinned(sides: NDArray[Any]) -> Indices:
    """Rows spread evenly through each class, and few enough to draw."""
    groups = (np.flatnonzero(sides == side) for side in np.unique(sides))
    return np.concatenate([rows[:: math.ceil(len(rows) / _MOST_ROWS)] for rows in groups])


def cloud(ax: Axes, points: Array, sides: NDArray[Any], names: Sequence[str | None]) -> None:
    """The rows as dots. The positives come last, so that the others do not hide them."""
    for side, marker in ((UNLABELLED, "."), (Side.NEGATIVE, "o"), (Side.POSITIVE, "^")):
        chosen = sides == side
        if chosen.any():
            ax.scatter(
                points[chosen, 0],
                points[chosen, 1],
                s=12,
                marker=marker,
                color="grey" if side == UNLABELLED else COLOURS[side],
                alpha=0.45,
                linewidths=0,
                rasterized=True,
                label=None if side == UNLABELLED else names[side],
            )

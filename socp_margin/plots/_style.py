"""What the pictures share: colours, axes, legends and the cloud of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from socp_margin._util.types import Array, Data, Indices
from socp_margin.data.labels import as_labels
from socp_margin.errors import InputError

COLOURS = ("#d1541a", "#1f6fb2")  # positive, negative: distinct to colour-blind readers too
INK, GREEN = "#1c2430", "#2e8b57"
ROLES = ("positive", "negative")
_MOST_ROWS = 1500  # of each class


def literal(text: object, width: int = 48) -> str:
    """A user's text, which matplotlib must not read as mathematics, cut to fit."""
    words = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    return (words if len(words) <= width else words[: width - 1] + "…").replace("$", r"\$")


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4.8), layout="constrained")[1]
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


def class_name(side: int, labels: Sequence[Any]) -> str:
    """The role and label of the positive (0) or negative (1) class."""
    return f"{ROLES[side]}: {literal(labels[side], 16)}"


def sides_of(y: Data, rows: int, labels: Sequence[Any]) -> NDArray[Any]:
    """For each row, 0 if it is positive and 1 if it is negative."""
    found = as_labels(y, rows)
    negative = found == labels[1]
    if not (negative | (found == labels[0])).all():
        raise InputError(f"y holds labels other than {labels[0]!r} and {labels[1]!r}. Use those.")
    return np.asarray(negative, dtype=int)


def thinned(sides: NDArray[Any]) -> Indices:
    """Rows spread evenly through each class, and few enough to draw."""
    groups = (np.flatnonzero(sides == side) for side in np.unique(sides))
    return np.concatenate([rows[:: -(-len(rows) // _MOST_ROWS)] for rows in groups])


def cloud(ax: Axes, points: Array, sides: NDArray[Any], names: Sequence[str | None]) -> None:
    """The rows as dots. Side −1 is a row without a label."""
    for side, marker in ((-1, "."), (1, "o"), (0, "^")):
        if (chosen := sides == side).any():
            ax.scatter(
                points[chosen, 0],
                points[chosen, 1],
                s=12,
                marker=marker,
                color="grey" if side < 0 else COLOURS[side],
                alpha=0.45,
                linewidths=0,
                rasterized=True,
                label=None if side < 0 else names[side],
            )

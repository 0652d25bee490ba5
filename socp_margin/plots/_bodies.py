"""A problem's ellipsoids: one for each class, or for each of its subgroups."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from socp_margin._util.types import Array
from socp_margin.conic.status import Status
from socp_margin.data.labels import Side
from socp_margin.margin.members import Member
from socp_margin.margin.solution import Solution
from socp_margin.plots import _style
from socp_margin.plots._style import COLOURS, INK
from socp_margin.plots._view import View

# As many names of one class, and as many letters of each, as fit at the edge of a picture.
_MOST_NAMES = 10
_NAME_WIDTH = 18
# The opacity of one filled ellipse. Several are each fainter, because they overlap.
_SHADE = 0.15
_BOLD: dict[str, Any] = {"lw": 1.8, "ls": "-"}
_DASHED: dict[str, Any] = {"lw": 0.9, "ls": (0, (4, 2))}


class _Ellipse(NamedTuple):
    """A member's outline. It is bold if it is a whole class, or if it binds or conflicts."""

    member: Member
    outline: Array
    is_bold: bool

    @property
    def centre(self) -> Array:
        # The outline's last point repeats its first.
        return np.asarray(self.outline[:-1].mean(axis=0))


def draw_bodies(ax: Axes, view: View, solution: Solution) -> None:
    """The ellipsoids. Subgroups are named, and those that bind or conflict stand out."""
    classes = view.classes
    infeasible = solution.status == Status.INFEASIBLE
    knows_binding = bool(classes.subgroups) and (infeasible or solution.plane is not None)
    binding: Sequence[list[Any]] = solution.binding if knows_binding else ([], [])
    by_side: tuple[list[_Ellipse], list[_Ellipse]] = ([], [])
    for member, kappa in zip(classes.members, solution.problem.kappas, strict=True):
        is_bold = not member.divided or member.subgroup in binding[member.side]
        by_side[member.side].append(_Ellipse(member, view.outline(member, kappa), is_bold))
    for side in Side:
        _draw_class(ax, by_side[side], COLOURS[side], _style.class_name(side, classes.labels))
    if not classes.subgroups:
        return

    # Empty shapes give the legend its entries.
    if knows_binding:
        verb = "conflicts" if infeasible else "binds"
        ax.fill([], [], fc=(INK, _SHADE), ec=INK, label=f"subgroup that {verb}", **_BOLD)
        if not all(ellipse.is_bold for ellipses in by_side for ellipse in ellipses):
            ax.fill([], [], fc="none", ec=INK, label="other subgroup", **_DASHED)
    mean_x = [np.mean([ellipse.centre[0] for ellipse in ellipses]) for ellipses in by_side]
    on_the_right = (
        Side.POSITIVE if mean_x[Side.POSITIVE] >= mean_x[Side.NEGATIVE] else Side.NEGATIVE
    )
    limits = ax.dataLim.frozen()
    for side in Side:
        if by_side[side][0].member.divided:
            _draw_names(ax, by_side[side], limits, right=side == on_the_right)


def _bold_first(ellipses: list[_Ellipse]) -> list[_Ellipse]:
    return sorted(ellipses, key=lambda ellipse: not ellipse.is_bold)


def _draw_class(ax: Axes, ellipses: list[_Ellipse], colour: str, name: str) -> None:
    shade = _SHADE / math.sqrt(max(1, sum(ellipse.is_bold for ellipse in ellipses)))
    dashed_opacity = 1.0 if len(ellipses) <= _MOST_NAMES else 0.4
    for index, ellipse in enumerate(_bold_first(ellipses)):
        line = _BOLD if ellipse.is_bold else _DASHED
        ax.fill(
            *ellipse.outline.T,
            fc=(colour, shade if ellipse.is_bold else 0.0),
            ec=(colour, 1.0 if ellipse.is_bold else dashed_opacity),
            label=name if index == 0 else None,
            **line,
        )
        ax.plot(*ellipse.centre, "+", color=colour, ms=9 if ellipse.is_bold else 6, mew=line["lw"])


def _draw_names(ax: Axes, ellipses: list[_Ellipse], limits: Bbox, *, right: bool) -> None:
    """A column of names at one edge, each with a line to its ellipse."""
    named = sorted(_bold_first(ellipses)[:_MOST_NAMES], key=lambda ellipse: ellipse.centre[1])
    texts = [_style.literal(ellipse.member.subgroup, _NAME_WIDTH) for ellipse in named]
    # Widen the picture by about the length of the longest name.
    room = limits.width * (0.08 + 0.024 * max(map(len, texts)))
    ax.update_datalim([(limits.x1 + room if right else limits.x0 - room, limits.y0)])

    # The names are placed in fractions of the axes, evenly about the middle.
    x = 0.99 if right else 0.01
    reach = min(0.42, 0.09 * (len(named) - 1))
    heights = 0.5 + np.linspace(-reach, reach, len(named))
    colour = COLOURS[ellipses[0].member.side]
    align = "right" if right else "left"
    size = np.maximum(limits.size, 1e-300)
    for ellipse, text, height in zip(named, texts, heights, strict=True):
        # Each line ends at another bearing, so that nested ellipses can be told apart.
        bearing = np.array([1 if right else -1, 3 * (height - 0.5)])
        end = ellipse.outline[((ellipse.outline / size) @ bearing).argmax()]
        ax.plot(*end, "o", color=INK, ms=2.5, zorder=4)
        line = {"arrowstyle": "-", "color": INK, "lw": 0.5, "shrinkB": 0}
        ax.annotate(
            text,
            xy=(end[0], end[1]),
            xytext=(x, height),
            textcoords="axes fraction",
            ha=align,
            va="center",
            color=colour,
            fontsize="small",
            fontweight="bold" if ellipse.is_bold else "normal",
            bbox={"fc": "white", "ec": "none", "alpha": 0.85, "pad": 1},
            arrowprops=line | {"relpos": (0 if right else 1, 0.5)},
        )
    if unnamed := len(ellipses) - len(named):
        more = f"and {unnamed:,} more"
        ax.text(x, 0.01, more, transform=ax.transAxes, ha=align, color=colour, fontsize="small")

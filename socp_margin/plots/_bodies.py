"""A problem's ellipsoids: one for each class, or for each of its subgroups."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from socp_margin._util.types import Array
from socp_margin.conic.status import Status
from socp_margin.margin.members import Member
from socp_margin.margin.problem import kappas_of
from socp_margin.margin.solution import Solution, plane_of
from socp_margin.plots import _style
from socp_margin.plots._style import COLOURS, INK
from socp_margin.plots._view import View

_MOST_NAMES = 10  # of each class
_NAME_WIDTH = 18


class _Body(NamedTuple):
    member: Member
    outline: Array
    tight: bool

    @property
    def centre(self) -> Array:
        return np.asarray(self.outline[:-1].mean(axis=0))


def draw_bodies(ax: Axes, view: View, solution: Solution) -> None:
    """The ellipsoids. Subgroups are named, and those that bind or conflict stand out."""
    classes, infeasible = view.classes, solution.status == Status.INFEASIBLE
    known = classes.subgroups and (infeasible or plane_of(solution))
    tight: Sequence[list[Any]] = solution.binding if known else ([], [])
    bodies = [
        _Body(m, view.outline(m, kappa), not m.divided or m.subgroup in tight[m.side])
        for m, kappa in zip(classes.members, kappas_of(solution.problem), strict=True)
    ]
    sides = [[body for body in bodies if body.member.side == side] for side in (0, 1)]
    for side, own in enumerate(sides):
        colour, shade = COLOURS[side], 0.15 / max(1, sum(body.tight for body in own)) ** 0.5
        name: str | None = _style.class_name(side, classes.labels)
        for body in sorted(own, key=lambda body: not body.tight):
            face, width, style = (shade, 1.8, "-") if body.tight else (0.0, 0.9, (0, (4, 2)))
            edge = colour, 1.0 if body.tight or len(own) <= _MOST_NAMES else 0.4
            ax.fill(*body.outline.T, fc=(colour, face), ec=edge, lw=width, ls=style, label=name)
            ax.plot(*body.centre, "+", color=colour, ms=9 if body.tight else 6, mew=width)
            name = None
    if not classes.subgroups:
        return
    if known:
        word = "conflicts" if infeasible else "binds"
        ax.fill([], [], fc=(INK, 0.15), ec=INK, lw=1.8, label=f"subgroup that {word}")
        if not all(body.tight for body in bodies):
            ax.fill([], [], fc="none", ec=INK, lw=0.9, ls=(0, (4, 2)), label="other subgroup")
    first, second = (np.mean([body.centre[0] for body in own]) for own in sides)
    limits = ax.dataLim.frozen()
    for side, own in enumerate(sides):
        if own[0].member.divided:
            _name(ax, own, limits, right=bool(first >= second) == (side == 0))


def _name(ax: Axes, bodies: list[_Body], limits: Any, *, right: bool) -> None:
    """A column of names at one edge, each with a line to its ellipse."""
    named = sorted(bodies, key=lambda body: not body.tight)[:_MOST_NAMES]
    named.sort(key=lambda body: body.centre[1])
    texts = [_style.literal(body.member.subgroup, _NAME_WIDTH) for body in named]
    room = limits.width * (0.08 + 0.024 * max(map(len, texts)))
    ax.update_datalim([(limits.x1 + room if right else limits.x0 - room, limits.y0)])
    reach = min(0.42, 0.09 * (len(named) - 1))
    heights = 0.5 + np.linspace(-reach, reach, len(named))
    colour, align = COLOURS[bodies[0].member.side], "right" if right else "left"
    x, size = 0.99 if right else 0.01, np.maximum(limits.size, 1e-300)
    for body, text, height in zip(named, texts, heights, strict=True):
        # Each line ends at another bearing, so that nested ellipses can be told apart.
        bearing = np.array([1 if right else -1, 3 * (height - 0.5)])
        end = body.outline[((body.outline / size) @ bearing).argmax()]
        ax.plot(*end, "o", color=INK, ms=2.5, zorder=4)
        line = {"arrowstyle": "-", "color": INK, "lw": 0.5, "shrinkB": 0}
        ax.annotate(
            text,
            (end[0], end[1]),
            (x, height),
            textcoords="axes fraction",
            ha=align,
            va="center",
            color=colour,
            fontsize="small",
            fontweight="bold" if body.tight else "normal",
            bbox={"fc": "white", "ec": "none", "alpha": 0.85, "pad": 1},
            arrowprops=line | {"relpos": (0 if right else 1, 0.5)},
        )
    if rest := len(bodies) - len(named):
        more = f"and {rest:,} more"
        ax.text(x, 0.01, more, transform=ax.transAxes, ha=align, color=colour, fontsize="small")

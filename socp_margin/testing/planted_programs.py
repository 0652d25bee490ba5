"""Random conic programs built around an optimum or a ray that is chosen first."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram
from socp_margin.conic.standard import Segment, StandardForm

# A program of this size has every kind of block, active and not, and is solved in milliseconds.
_VARIABLES = 12
_EQUALITIES = 3
_INEQUALITIES = 10
_CONES = 4
# There are fewer squares than variables, so that the objective is flat in some directions.
_SQUARES = 7


def plant_program(
    rng: np.random.Generator,
    infimum: float,
    *,
    decades: float = 0.0,
    offset: float = 0.0,
    squares: bool = False,
) -> ConicProgram:
    """A program with this infimum: inf makes it infeasible, and −inf unbounded.

    Variables and constraints are scaled by up to ``decades`` powers of ten either way, and the
    feasible points lie about ``offset`` from the origin. Rays lie strictly inside the cones, so
    that rounding the data cannot change the answer.
    """
    segments = _random_segments(rng)
    cones = [segment.rows for segment in segments if segment.kind == "cone"]
    m = segments[-1].rows.stop
    G = rng.standard_normal((m, _VARIABLES))
    x = offset + rng.standard_normal(_VARIABLES)
    slack, z = _complementary(rng, cones)
    inside = _inside(rng, cones)
    if infimum == math.inf:
        # Make Gᵀ·ray = 0 and hᵀ·ray < 0 for a ray of multipliers.
        ray = inside + np.pad(z[:_EQUALITIES], (0, m - _EQUALITIES))
        G -= np.outer(ray, ray @ G) / (ray @ ray)
        slack -= (1 + slack @ ray / (ray @ ray)) * ray
    c = G.T @ z
    F = rng.standard_normal((_SQUARES if squares else 0, _VARIABLES))
    squared = rng.standard_normal(len(F))  # This is Fx + f.
    if infimum == -math.inf:
        # Make G·ray point into the cones, F·ray = 0, and cᵀ·ray < 0.
        ray = rng.standard_normal(_VARIABLES)
        G += np.outer(inside - G @ ray, ray) / (ray @ ray)
        slack = _inside(rng, cones)
        F -= np.outer(F @ ray, ray) / (ray @ ray)
        c = c - (1 + c @ ray / (ray @ ray)) * ray
    c = c - 2 * F.T @ squared

    column_scales = 10 ** rng.uniform(-decades, decades, _VARIABLES)
    row_scales = 10 ** rng.uniform(-decades, decades, m)
    for rows in cones:
        row_scales[rows] = row_scales[rows.start]
    form = StandardForm(
        variables={"x": _VARIABLES},
        c=c * column_scales,
        offset=infimum - float(c @ x + squared @ squared) if math.isfinite(infimum) else 0.0,
        G=sparse.csr_array(row_scales[:, None] * G * column_scales),
        h=row_scales * (slack - G @ x),
        segments=segments,
        F=sparse.csr_array(F * column_scales),
        f=squared - F @ x,
    )
    return form.program()


def planted_programs(*, squares: bool = False) -> Iterator[tuple[str, ConicProgram, float]]:
    """Programs in several units and places, with their infima: finite, inf and −inf in each."""
    settings = {"plain": (0, 0), "scaled": (2, 0), "offset": (0, 1e3), "scaled, offset": (1, 1e2)}
    kinds = {"optimum": 1.0, "contradiction": math.inf, "descent": -math.inf}
    suffix = " with squares" if squares else ""
    for seed, (setting, (decades, offset)) in enumerate(settings.items()):
        for kind, infimum in kinds.items():
            rng = np.random.default_rng(seed)
            program = plant_program(rng, infimum, decades=decades, offset=offset, squares=squares)
            yield f"planted {kind} ({setting}){suffix}", program, infimum


def _random_segments(rng: np.random.Generator) -> list[Segment]:
    segments = [
        Segment("equalities", "zero", range(_EQUALITIES)),
        Segment("inequalities", "nonnegative", range(_EQUALITIES, _EQUALITIES + _INEQUALITIES)),
    ]
    for k, size in enumerate(rng.integers(2, 6, _CONES).tolist()):
        start = segments[-1].rows.stop
        segments.append(Segment(f"cone_{k}", "cone", range(start, start + size)))
    return segments


def _complementary(rng: np.random.Generator, cones: list[range]) -> tuple[Array, Array]:
    """Slacks and multipliers whose product is 0, which makes their point optimal."""
    active = rng.random(_INEQUALITIES) < 0.5
    sizes = rng.uniform(0.5, 1.5, _INEQUALITIES)
    slack = [np.zeros(_EQUALITIES), sizes * ~active]
    z = [rng.standard_normal(_EQUALITIES), sizes * active]
    for rows in cones:
        u = _direction(rng, len(rows) - 1)
        place = ("tip", "inside", "surface", "surface")[rng.integers(4)]
        if place == "tip":
            slack.append(np.zeros(len(rows)))
            z.append(np.r_[2, u])
        elif place == "inside":
            slack.append(np.r_[2, u])
            z.append(np.zeros(len(rows)))
        else:
            slack.append(np.r_[1, u])
            z.append(np.r_[1, -u])
    return np.concatenate(slack), np.concatenate(z)


def _inside(rng: np.random.Generator, cones: list[range]) -> Array:
    """A point that is 0 in the equalities, and strictly inside the other cones."""
    points = [np.r_[2, _direction(rng, len(rows) - 1)] for rows in cones]
    return np.concatenate([np.zeros(_EQUALITIES), rng.uniform(0.5, 1.5, _INEQUALITIES), *points])


def _direction(rng: np.random.Generator, n: int) -> Array:
    u = rng.standard_normal(n)
    return np.asarray(u / np.linalg.norm(u))

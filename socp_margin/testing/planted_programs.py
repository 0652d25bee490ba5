"""Random conic programs built around an optimum or a ray that is chosen first."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram
from socp_margin.conic.standard import Segment, StandardForm

_VARIABLES, _EQUALITIES, _INEQUALITIES, _CONES = 12, 3, 10, 4


def plant_program(
    rng: np.random.Generator, infimum: float, *, decades: float = 0.0, offset: float = 0.0
) -> ConicProgram:
    """A program with this infimum: inf makes it infeasible, and −inf unbounded.

    Variables and constraints are scaled by up to ``decades`` powers of ten either way, and the
    feasible points lie about ``offset`` from the origin. Rays lie strictly inside the cones, so
    that rounding the data cannot change the answer.
    """
    m = _EQUALITIES + _INEQUALITIES
    segments = [
        Segment("equalities", "zero", range(_EQUALITIES)),
        Segment("inequalities", "nonnegative", range(_EQUALITIES, m)),
    ]
    for k, size in enumerate(rng.integers(2, 6, _CONES).tolist()):
        segments.append(Segment(f"cone_{k}", "cone", range(m, m := m + size)))
    G, x = rng.standard_normal((m, _VARIABLES)), offset + rng.standard_normal(_VARIABLES)
    slack, z = _complementary(rng, segments)
    inside = _inside(rng, segments)
    if infimum == math.inf:
        ray = inside + np.pad(z[:_EQUALITIES], (0, m - _EQUALITIES))
        G -= np.outer(ray, ray @ G) / (ray @ ray)
        slack -= (1 + slack @ ray / (ray @ ray)) * ray
    c = G.T @ z
    if infimum == -math.inf:
        ray = rng.standard_normal(_VARIABLES)
        G += np.outer(inside - G @ ray, ray) / (ray @ ray)
        slack, c = _inside(rng, segments), c - (1 + c @ ray / (ray @ ray)) * ray

    columns, rows = (10 ** rng.uniform(-decades, decades, size) for size in (_VARIABLES, m))
    for _, _, span in segments[2:]:
        rows[span] = rows[span.start]
    constant = infimum - float(c @ x) if math.isfinite(infimum) else 0.0
    scaled, h = sparse.csr_array(rows[:, None] * G * columns), rows * (slack - G @ x)
    return StandardForm({"x": _VARIABLES}, c * columns, constant, scaled, h, segments).program()


def planted_programs() -> Iterator[tuple[str, ConicProgram, float]]:
    """Programs in several units and places, with their infima: finite, inf and −inf in each."""
    settings = {"plain": (0, 0), "scaled": (2, 0), "offset": (0, 1e3), "scaled, offset": (1, 1e2)}
    kinds = {"optimum": 1.0, "contradiction": math.inf, "descent": -math.inf}
    for seed, (setting, (decades, offset)) in enumerate(settings.items()):
        for kind, infimum in kinds.items():
            rng = np.random.default_rng(seed)
            program = plant_program(rng, infimum, decades=decades, offset=offset)
            yield f"planted {kind} ({setting})", program, infimum


def _complementary(rng: np.random.Generator, segments: list[Segment]) -> tuple[Array, Array]:
    """Slacks and multipliers whose product is 0. A cone is met inside, at its tip or its side."""
    active, sizes = rng.random(_INEQUALITIES) < 0.5, rng.uniform(0.5, 1.5, _INEQUALITIES)
    slack = [np.zeros(_EQUALITIES), sizes * ~active]
    z = [rng.standard_normal(_EQUALITIES), sizes * active]
    for _, _, span in segments[2:]:
        u, place = _direction(rng, len(span) - 1), rng.integers(4)
        slack.append(np.r_[2, u] * place if place < 2 else np.r_[1, u])
        z.append(np.r_[2, u] * (1 - place) if place < 2 else np.r_[1, -u])
    return np.concatenate(slack), np.concatenate(z)


def _inside(rng: np.random.Generator, segments: list[Segment]) -> Array:
    """A point that is 0 in the equalities, and strictly inside the other cones."""
    cones = [np.r_[2, _direction(rng, len(span) - 1)] for _, _, span in segments[2:]]
    return np.concatenate([np.zeros(_EQUALITIES), rng.uniform(0.5, 1.5, _INEQUALITIES), *cones])


def _direction(rng: np.random.Generator, n: int) -> Array:
    u = rng.standard_normal(n)
    return np.asarray(u / np.linalg.norm(u))

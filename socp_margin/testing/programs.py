"""Conic programs that are not classifiers, with answers in closed form."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from socp_margin.conic import Affine, Cone, ConicProgram, Linear


def general_programs() -> Iterator[tuple[str, ConicProgram, float | None]]:
    """Each program with its optimal value, which is None if it is infeasible."""
    identity = sparse.eye_array(3)
    ball = Cone("ball", Affine({}, 1.0), Affine({"x": identity}, [-1.0, -1.0, -1.0]), weight=0.5)
    slope = Affine({"x": [1.0, 2.0, 2.0]}, 10.0)
    yield "a linear function on a ball", ConicProgram({"x": 3}, slope, [ball]), 10 + 5 - 2 * 3

    wall = Linear("wall", Affine({"x": [1.0, 0.0, 0.0]}, -4.0))
    yield "a ball behind a wall", ConicProgram({"x": 3}, slope, [ball, wall]), None

    simplex: list[Cone | Linear] = [
        Cone("distance", Affine({"r": 1.0}), Affine({"x": identity}, [-1.0, -1.0, 2.0])),
        Linear("total", Affine({"x": np.ones(3)}, -1.0), equality=True),
        Linear("signs", Affine({"x": identity})),
    ]
    projection = ConicProgram({"r": None, "x": 3}, Affine({"r": 1.0}), simplex)
    yield "projection onto the simplex", projection, math.sqrt(4.5)

    corners = [
        Cone(f"corner_{i}", Affine({"r": 1.0}), Affine({"c": np.eye(2)}, -np.array(corner)))
        for i, corner in enumerate([(0.0, 0.0), (4.0, 0.0), (2.0, 3.0)])
    ]
    circle = ConicProgram({"r": None, "c": 2}, Affine({"r": 1.0}), corners)
    yield "the circle around a triangle", circle, 13 / 6

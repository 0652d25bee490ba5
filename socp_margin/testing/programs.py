"""Conic programs that are not classifiers, with answers in closed form."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from socp_margin.conic import Affine, Cone, ConicProgram, Linear


def general_programs() -> Iterator[tuple[str, ConicProgram, float]]:
    """Each program with its infimum, which is inf if it is infeasible."""
    identity = sparse.eye_array(3)
    ball = Cone("ball", Affine({}, 1.0), Affine({"x": identity}, [-1.0, -1.0, -1.0]), weight=0.5)
    slope = Affine({"x": [1.0, 2.0, 2.0]}, 10.0)
    yield "a linear function on a ball", ConicProgram({"x": 3}, slope, [ball]), 10 + 5 - 2 * 3

    wall = Linear("wall", Affine({"x": [1.0, 0.0, 0.0]}, -4.0))
    yield "a ball behind a wall", ConicProgram({"x": 3}, slope, [ball, wall]), math.inf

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


def known_duals() -> tuple[ConicProgram, dict[str, list[float]]]:
    """A program with every kind of block, and its only optimal duals. Its optimum is −22."""
    program = ConicProgram(
        {"x": 2, "u": None, "v": 2, "p": None, "q": None},
        Affine({"x": [3.0, 4.0], "u": 2.0, "v": [-5.0, 12.0], "p": 7.0, "q": 6.0}),
        [
            Cone("disc", Affine({}, 5.0), Affine({"x": np.eye(2)})),
            Linear("range", Affine({"q": [[1.0], [-1.0]]}, [-1.0, 3.0])),
            Cone("interval", Affine({}, 1.0), Affine({"u": 1.0}), weight=0.5),
            Cone("unit_disc", Affine({}, 1.0), Affine({"v": np.eye(2)})),
            Linear("fixed", Affine({"p": 1.0}, -2.0), equality=True),
        ],
    )
    return program, {
        "disc": [5, 3, 4],
        "range": [6, 0],
        "interval": [4, 4],
        "unit_disc": [13, -5, 12],
        "fixed": [7],
    }


def programs_without_optima() -> Iterator[tuple[str, ConicProgram, float]]:
    """Each program with its infimum: inf if it is infeasible, and −inf if it is unbounded."""
    funnel = Cone("funnel", Affine({"r": 1.0}), Affine({"x": np.eye(2)}))
    descent = Affine({"r": 1.0, "x": [-3.0, 4.0]})
    variables = {"r": None, "x": 2}
    yield "down an open cone", ConicProgram(variables, descent, [funnel]), -math.inf

    # This has a ray of descent, but no point to follow it from.
    crossed = Linear("crossed", Affine({"y": [[1.0], [-1.0]]}, [-2.0, 1.0]))
    both = ConicProgram({**variables, "y": None}, descent, [funnel, crossed])
    yield "infeasible, and so is its dual", both, math.inf


def quadratic_programs() -> Iterator[tuple[str, ConicProgram, float]]:
    """Each program with squares, and its infimum, which may be infinite."""
    program, _ = known_quadratic_duals()
    yield "squares under every kind of block", program, 30.0

    # The best line through (0, 0), (1, 1) and (2, 3) misses them by 1/6, 1/3 and 1/6.
    misses = Affine({"slope": [[0.0], [1.0], [2.0]], "level": np.ones((3, 1))}, [0.0, -1.0, -3.0])
    line = ConicProgram({"slope": None, "level": None}, Affine({}, 1.0), [], squares=misses)
    yield "least squares", line, 1 + 1 / 6

    # The costs fall in a direction that only the square stops, at x = (3, 1).
    floor = Linear("floor", Affine({"x": [0.0, 1.0]}, -1.0))
    difference = Affine({"x": [1.0, -1.0]})
    trough = ConicProgram({"x": 2}, Affine({"x": [-4.0, 5.0]}), [floor], squares=difference)
    yield "a trough that rises", trough, -3.0
    falling = trough.with_objective(Affine({"x": [-4.0, 3.0]}), squares=difference)
    yield "a trough that falls", falling, -math.inf
    ceiling = Linear("ceiling", Affine({"x": [0.0, -1.0]}))
    yield "a trough under its floor", trough.with_blocks(ceiling), math.inf


def known_quadratic_duals() -> tuple[ConicProgram, dict[str, list[float]]]:
    """Minimise ‖x − (3, 4)‖² + (p − 1)² + q + 4q², at x = (0.6, 0.8), p = 4 and q = 1."""
    rows = np.eye(4)
    program = ConicProgram(
        {"x": 2, "p": None, "q": None},
        Affine({"q": 1.0}),
        [
            Cone("disc", Affine({}, 1.0), Affine({"x": np.eye(2)})),
            Linear("range", Affine({"q": [[1.0], [-1.0]]}, [-1.0, 3.0])),
            Linear("fixed", Affine({"p": 1.0}, -4.0), equality=True),
        ],
        squares=Affine(
            {"x": rows[:, :2], "p": rows[:, 2:3], "q": 2 * rows[:, 3:]}, [-3.0, -4.0, -1.0, 0.0]
        ),
    )
    return program, {"disc": [8, -4.8, -6.4], "range": [9, 0], "fixed": [6]}

"""``solve`` with a rate for every subgroup, beside the same model written by hand."""

from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

import socp_margin as sm
from benchmarks.measure import duration, table, timed
from benchmarks.peers import kappa
from socp_margin.testing.planted import random_factor

RATE = 0.3


class Sites(NamedTuple):
    """The mean and Cholesky factor of each subgroup of each class. Both sides start from these."""

    classes: list[list[tuple[Any, Any]]]
    t: float

    @classmethod
    def planted(cls, n: int, ellipsoids: int) -> "Sites":
        """Half of each class's subgroups touch its margin plane, around the closest point."""
        rng = np.random.default_rng(n)
        u, each, distance = random_factor(rng, n, 1.0)[0], ellipsoids // 2, 0.5
        classes = []
        for sign in (1, -1):
            points = rng.standard_normal((each, n)) / np.sqrt(n)
            points -= np.outer(points @ u, u) + points[: each // 2].mean(axis=0) @ (
                np.eye(n) - np.outer(u, u)
            )
            points[each // 2 :] += sign * np.outer(rng.uniform(0.01, 0.2, each - each // 2), u)
            parts = []
            for point in points + sign * distance / 2 * u:
                factor = np.linalg.qr(random_factor(rng, n, 1e4).T)[1].T
                radius = factor @ (a := factor.T @ u) / np.linalg.norm(a)
                parts.append((point + sign * kappa(RATE) * radius, factor))
            classes.append(parts)
        return cls(classes, 2 / distance)

    def ours(self) -> float:
        sides = [
            {k: sm.Moments.from_factor(*part) for k, part in enumerate(parts)}
            for parts in self.classes
        ]
        solution = sm.solve(sm.MarginProblem(*sides, RATE, RATE), "native")
        assert solution.status == "optimal"
        return solution.t

    def by_cvxpy(self, solver: str) -> float:
        w, b = cp.Variable(len(self.classes[0][0][0])), cp.Variable()
        constraints = [
            sign * (mean @ w - b) >= 1 + kappa(RATE) * cp.norm(factor.T @ w)
            for sign, parts in zip((1, -1), self.classes, strict=True)
            for mean, factor in parts
        ]
        return float(cp.Problem(cp.Minimize(cp.norm(w)), constraints).solve(solver))


def main() -> None:
    solvers = [name for name in ("clarabel", "ecos", "scs") if name in sm.available_backends()]
    rows = []
    for n, ellipsoids in ((200, 8), (600, 8), (200, 40)):
        sites = Sites.planted(n, ellipsoids)
        native = timed(sites.ours, budget=2)
        peers = [timed(partial(sites.by_cvxpy, name.upper())) for name in solvers]
        cells = [f"{duration(s)} ({abs(t / sites.t - 1):.0e})" for s, t in (native, *peers)]
        rows.append([n, ellipsoids, *cells, f"{min(peers)[0] / native[0]:.0f}×"])
    header = ["features", "ellipsoids", "native", *solvers, "speed-up"]
    table("Subgroups: time (relative error in t) beside hand-written CVXPY", header, rows)

"""``solve`` under signs or the L1 norm, beside the same model written by hand."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

import socp_margin as sm
from benchmarks.measure import duration, table, timed
from benchmarks.peers import kappa

RATE = 0.3
# A peer gets so many seconds. One that is stopped counts as having taken the time that it used.
TIME_LIMIT = 6.0
WIDE_TIME_LIMIT = 20.0
LIMITS = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}
# ECOS takes no time limit, so it runs only up to this many features.
LARGEST_FOR_ECOS = 200


class Case(NamedTuple):
    """Each class's mean and a factor of its covariance. Both sides start from these."""

    classes: list[tuple[Any, Any]]
    l1_ratio: float
    signs: Any = None

    @classmethod
    def tall(cls, n: int, l1_ratio: float, *, signed: bool) -> "Case":
        """Correlated features with triangular factors. A third of the signs oppose the means."""
        rng = np.random.default_rng(n)
        shift = 8 * rng.standard_normal(n) / np.sqrt(n)
        classes = []
        for mean in (shift, np.zeros(n)):
            rows = rng.standard_normal((3 * n, n))
            rows += rng.standard_normal((3 * n, 5)) @ rng.standard_normal((5, n)) / 2
            classes.append((mean, np.linalg.cholesky(rows.T @ rows / len(rows))))
        signs = np.sign(shift) * rng.choice([1, 1, -1], n) if signed else None
        return cls(classes, l1_ratio, signs)

    @classmethod
    def wide(cls, m: int, n: int) -> "Case":
        """Few rows under a pure L1 norm. Twenty features tell the classes apart."""
        rng = np.random.default_rng(n)
        classes = []
        for shift in (1.0, 0.0):
            rows = rng.standard_normal((m // 2, n)) + shift * (np.arange(n) < 20)
            mean = rows.mean(axis=0)
            classes.append((mean, (rows - mean).T / np.sqrt(len(rows))))
        return cls(classes, 1.0)

    def ours(self) -> float:
        sides = [sm.Moments.from_factor(*side) for side in self.classes]
        problem = sm.MarginProblem(*sides, RATE, RATE, l1_ratio=self.l1_ratio, signs=self.signs)
        solution = sm.solve(problem, "native")
        assert solution.status == "optimal"
        return solution.objective

    def by_cvxpy(self, solver: str, limit: float) -> float | None:
        """The objective, or None if the solver did not finish."""
        w, b = cp.Variable(len(self.classes[0][0])), cp.Variable()
        constraints = [
            sign * (mean @ w - b) >= 1 + kappa(RATE) * cp.norm(factor.T @ w)
            for sign, (mean, factor) in zip((1, -1), self.classes, strict=True)
        ]
        if self.signs is not None:
            constraints.append(cp.multiply(self.signs, w) >= 0)
        norms = ((1 - self.l1_ratio, 2), (self.l1_ratio, 1))
        objective = sum(share * cp.norm(w, p) for share, p in norms if share)
        model = cp.Problem(cp.Minimize(objective), constraints)
        with warnings.catch_warnings(action="ignore"):
            try:
                model.solve(solver, **({LIMITS[solver]: limit} if solver in LIMITS else {}))
            except cp.SolverError:
                return None
        return float(model.value) if model.status == cp.OPTIMAL else None


def row(case: Case, solvers: list[str], limit: float) -> list[str]:
    """Our time, each peer's with its relative error, and the speed-up over the fastest."""
    seconds, objective = timed(case.ours)
    cells, times = [], []
    for solver in solvers:
        if solver not in LIMITS and len(case.classes[0][0]) > LARGEST_FOR_ECOS:
            cells.append("not run")
            continue
        taken, found = timed(partial(case.by_cvxpy, solver, limit), budget=0.5)
        error = "unfinished" if found is None else f"{abs(found / objective - 1):.0e}"
        cells.append(f"{duration(taken)} ({error})")
        times.append((taken, found is None))
    fastest, unfinished = min(times)
    return [duration(seconds), *cells, f"{'over ' if unfinished else ''}{fastest / seconds:.0f}×"]


def main(sizes: tuple[int, ...] = (200, 600), wide: tuple[int, int] = (100, 20_000)) -> None:
    solvers = [name for name in ("CLARABEL", "ECOS", "SCS") if name in cp.installed_solvers()]
    kinds = {"signs": (0.0, True), "l1_ratio=0.5": (0.5, False), "l1_ratio=1": (1.0, False)}
    rows = [
        [n, name, *row(Case.tall(n, l1_ratio, signed=signed), solvers, TIME_LIMIT)]
        for n in sizes
        for name, (l1_ratio, signed) in kinds.items()
    ]
    header = ["features", "condition", "native", *map(str.lower, solvers), "speed-up"]
    table("Signs and L1: time (relative error) beside hand-written CVXPY", header, rows)
    rows = [[*wide, *row(Case.wide(*wide), ["CLARABEL"], WIDE_TIME_LIMIT)]]
    table("Pure L1 on wide rows", ["rows", "features", "native", "clarabel", "speed-up"], rows)

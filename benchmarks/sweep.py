"""``sweep`` beside CVXPY re-solving a model whose κ are parameters."""

from functools import partial
from itertools import product

import cvxpy as cp
import numpy as np

import socp_margin as sm
from benchmarks.measure import duration, table, timed
from benchmarks.peers import Instance, cvxpy_model, kappa

Pairs = list[tuple[float, float]]

PAIRS: Pairs = list(product(np.linspace(0.3, 0.6, 20), np.linspace(0.2, 0.6, 20)))


def by_cvxpy(instance: Instance, solver: str, pairs: Pairs = PAIRS) -> list[float]:
    """The model is compiled once, and the solver may start from its last answer."""
    kappas = cp.Parameter(2, nonneg=True)
    model = cvxpy_model(instance, kappas)
    values = []
    for pair in pairs:
        kappas.value = [kappa(rate) for rate in pair]
        values.append(model.solve(solver, warm_start=True, enforce_dpp=True))
    return values


def on_native() -> None:
    """The peer is SCS, which starts from its last answer and so is the fastest here."""
    rows = []
    for condition in (1e2, 1e6):
        instance = Instance.planted(200, condition)
        seconds, solutions = timed(partial(sm.sweep, rate_pairs=PAIRS), instance.problem)
        assert all(solution.status == "optimal" for solution in solutions)
        t = np.array([solution.t for solution in solutions])
        row = [f"{condition:.0e}", f"{duration(seconds)} ({max(s.gap for s in solutions):.0e})"]
        theirs, values = timed(partial(by_cvxpy, instance, "SCS"))
        error = np.abs(values / t - 1).max()
        rows.append([*row, f"{duration(theirs)} ({error:.0e})", f"{theirs / seconds:.0f}×"])
    header = ["condition", "sweep", "scs", "speed-up"]
    table(f"{len(PAIRS)} rate pairs at 200 features: time (worst error in t)", header, rows)


def on_clarabel() -> None:
    """Both sides use the same solver, so the ratio is the cost of conditioning and checking."""
    rows = []
    for features, pairs in ((10, PAIRS[::2]), (30, PAIRS[::2]), (200, PAIRS[::21])):
        for condition in (1e2, 1e6):
            instance = Instance.planted(features, condition)
            sweep = partial(sm.sweep, rate_pairs=pairs, backend="clarabel")
            ours, solutions = timed(sweep, instance.problem)
            assert all(solution.status == "optimal" for solution in solutions)
            theirs, _ = timed(partial(by_cvxpy, instance, "CLARABEL", pairs))
            times = [duration(ours), duration(theirs), f"{ours / theirs:.1f}×"]
            rows.append([features, f"{condition:.0e}", len(pairs), *times])
    header = ["features", "condition", "pairs", "sweep", "CVXPY", "ratio"]
    table("sweep on clarabel, with its check, beside CVXPY with Clarabel", header, rows)


def main() -> None:
    on_native()
    on_clarabel()

"""Many chance constraints in one call, beside one vectorised ``cp.SOC`` written by hand.

The model is a soft margin with a cone for each row. Both sides start from arrays of means and
factors, and build and solve it on Clarabel.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

import socp_margin as sm
from benchmarks.measure import duration, in_turn, table
from socp_margin._util.types import Array

RATE = 0.2
# The number of rows, the number of features, and the share of the inputs that are uncertain.
SIZES = [(768, 8, 0.2), (768, 8, 1.0), (3000, 30, 0.1)]


def uncertain_rows(count: int, n: int, share: float) -> tuple[Array, list[Array], Array]:
    """Each row's mean and factor, turned to face the positive side, and its label of ±1."""
    rng = np.random.default_rng(0)
    side = rng.choice([-1.0, 1.0], count)
    means = side[:, None] * rng.normal(size=(count, n)) + 1.5 / math.sqrt(n)
    uncertain = rng.random((count, n)) < share
    factors = [0.1 * gaps[:, None] * rng.normal(size=(n, gaps.sum())) for gaps in uncertain]
    return means, factors, side


def in_one_call(means: Array, factors: Sequence[Array], w: Any, at_least: Any) -> Any:
    moments = list(map(sm.Moments.from_factor, means, factors))
    return sm.chance_cvxpy(moments, w, at_least, RATE)


def by_hand(means: Array, factors: Sequence[Array], w: Any, at_least: Any) -> Any:
    """The cones of one ``cp.SOC`` have one size, so the factors are padded with zeros."""
    count, n = means.shape
    rank = max(factor.shape[1] for factor in factors)
    padded = np.zeros((count, rank, n))
    for rows, factor in zip(padded, factors, strict=True):
        rows[: factor.shape[1]] = factor.T
    matrix = math.sqrt((1 - RATE) / RATE) * sparse.csr_array(padded.reshape(-1, n))
    return cp.SOC(means @ w - at_least, cp.reshape(matrix @ w, (rank, count), order="F"))


def optimum(write: Callable[..., Any], means: Array, factors: list[Array], side: Array) -> float:
    w, b, slack = cp.Variable(means.shape[1]), cp.Variable(), cp.Variable(len(side), nonneg=True)
    constraint = write(means, factors, w, side * b + 1 - slack)
    model = cp.Problem(cp.Minimize(cp.norm(w) + cp.sum(slack)), [constraint])
    return float(model.solve("CLARABEL"))


def main() -> None:
    rows = []
    for count, n, share in SIZES:
        data = uncertain_rows(count, n, share)
        calls = [partial(optimum, write, *data) for write in (in_one_call, by_hand)]
        (ours, found), (theirs, expected) = in_turn(calls, rounds=3)
        ranks = [factor.shape[1] for factor in data[1]]
        size = [f"{count:,}", n, f"{min(ranks)} to {max(ranks)}"]
        times = [duration(ours), duration(theirs), f"{ours / theirs:.2f}×"]
        rows.append([*size, *times, f"{abs(found / expected - 1):.0e}"])
    header = ["constraints", "features", "ranks", "ours", "by hand", "ratio", "optima differ by"]
    table("Chance constraints, built and solved", header, rows)

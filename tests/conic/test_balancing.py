"""Rotated cones whose two factors are far apart."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear


def truss(load):
    """The stiffest cantilever of volume 1 on a 5 × 3 grid, and its compliance.

    That is the square of the least Σ length·|force|, which a linear program finds.
    """
    nodes = np.array(list(itertools.product(range(5), range(3))))
    pairs = itertools.combinations(range(len(nodes)), 2)
    bars = [(a, b) for a, b in pairs if np.gcd(*(nodes[a] - nodes[b])) == 1]
    lengths = np.array([np.hypot(*(nodes[a] - nodes[b])) for a, b in bars])
    pulls = np.zeros((len(nodes), 2, len(bars)))
    for k, (a, b) in enumerate(bars):
        pulls[a, :, k] = (nodes[a] - nodes[b]) / lengths[k]
        pulls[b, :, k] = -pulls[a, :, k]
    pulls = pulls[3:].reshape(-1, len(bars))  # The first column of nodes is fixed to a wall.
    loads = load * np.eye(len(pulls))[-3]

    ones = np.ones(len(bars))
    blocks = [
        Linear("equilibrium", Affine({"force": pulls}, -loads), equality=True),
        Linear("budget", Affine({"volume": -ones}, 1.0)),
    ]
    for k, bar in enumerate(np.eye(len(bars))):
        first, second = np.outer([1, 0], bar), np.outer([0, 2 * lengths[k]], bar)
        tail = Affine({"energy": first, "volume": -first, "force": second})
        blocks.append(Cone(f"bar {k}", Affine({"energy": bar, "volume": bar}), tail))
    variables = dict.fromkeys(["force", "energy", "volume"], len(bars))
    least = linprog(np.r_[lengths, lengths], A_eq=np.c_[pulls, -pulls], b_eq=loads).fun
    return ConicProgram(variables, Affine({"energy": ones}), blocks), least**2


@pytest.mark.parametrize("load", [10, 60, 100])
def test_the_least_compliance_of_a_truss(load):
    program, compliance = truss(load)
    answer = sm.solve(program, "clarabel")
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(compliance, rel=1e-6))

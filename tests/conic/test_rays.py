"""Rays that are hard to verify, and near misses that must not pass for rays."""

import numpy as np
import pytest
from scipy import sparse

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin.conic.rays import descent_ray, infeasibility_ray
from socp_margin.conic.standard import StandardForm


def x(rows, constant=0.0):
    return Affine({"x": rows}, constant)


def touching(line):
    """A cone, and a plane that touches it along this line, which is then the only ray."""
    head, *tail = line
    eye = np.eye(len(line))
    plane = Linear("plane", x([-head, *tail], 1.0))
    return ConicProgram({"x": len(line)}, x(-eye[0]), [Cone("cone", x(eye[0]), x(eye[1:])), plane])


@pytest.mark.parametrize("line", [(5, 3, 4), (3, 1, -2, 2), (13, -5, 0, 12), (1, 0, 1)])
def test_the_only_ray_lies_on_a_cones_surface(line):
    rough = line + 1e-4 * np.random.default_rng(0).normal(size=len(line))
    ray = descent_ray(StandardForm.of(touching(line)), rough)
    np.testing.assert_allclose(ray, np.divide(line, line[0]), atol=1e-12)
    assert sm.solve(touching(line), "clarabel").status == "unbounded"


@pytest.mark.parametrize("drift", [1e-4, 1e-7, 1e-9])
def test_a_drift_along_a_slanted_parabola_is_no_ray(drift):
    """The plane cuts a parabola from the cone, and no line in that lowers the objective."""
    sideways = np.array([0.0, 4, -3])
    form = StandardForm.of(touching((5, 3, 4)).with_objective(x(-sideways)))
    assert descent_ray(form, [5, 3, 4] + drift * sideways) is None


def test_a_ray_may_not_move_a_square():
    free = ConicProgram({"x": 2}, x([-1, -1]), [], squares=x([1, 0]))
    assert descent_ray(StandardForm.of(free), np.array([1.0, 1.0])) is None
    answer = sm.solve(free, "clarabel")
    assert (answer.status, answer.ray["x"].tolist()) == ("unbounded", [0, 1])


def test_a_ray_through_a_long_chain_of_rows():
    """1 ≤ x₀ ≤ x₁ ≤ … ≤ 0 is too ill-conditioned for a few hundred iterations to refine."""
    n = 5000
    rows = sparse.eye_array(n + 1, n) - sparse.eye_array(n + 1, n, k=-1)
    chain = ConicProgram({"x": n}, Affine({}), [Linear("chain", x(rows, -np.eye(1, n + 1)[0]))])
    rough = 1 + 1e-3 * np.linspace(0, 1, n + 1) ** 2
    np.testing.assert_allclose(infeasibility_ray(StandardForm.of(chain), rough), 1, rtol=1e-9)


def test_a_ray_whose_small_entry_is_far_too_small():
    rows = Linear("rows", x([[1, 1], [-1, -1 - 1e-7], [0, 1]], [-1, 0, 0]))
    form = StandardForm.of(ConicProgram({"x": 2}, Affine({}), [rows]))
    ray = infeasibility_ray(form, np.array([1, 1, 1e-10]))
    np.testing.assert_allclose(ray, [1, 1, 1e-7], rtol=1e-5)


def test_the_message_names_the_blocks_that_take_part():
    blocks = [
        Linear("floor", x([1, 0], -2.0)),
        Linear("idle", x([0, 1])),
        Linear("ceiling", x([-1, 0], 1.0)),
    ]
    message = sm.solve(ConicProgram({"x": 2}, x([1, 1]), blocks), "clarabel").message
    assert "'floor' and 'ceiling'" in message
    assert "idle" not in message

"""Clarabel as a backend of its own, on programs that no Pyomo model stands behind."""

from types import SimpleNamespace

import clarabel
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear, Options, Termination
from socp_margin_backends.direct_clarabel import LoggedClarabel

# The least 3x + 4y in a disc of radius 5 is −25, at (−3, −4).
DISC = ConicProgram(
    {"x": 2}, Affine({"x": [3, 4]}), [Cone("disc", Affine({}, 5.0), Affine({"x": np.eye(2)}))]
)


def test_the_answer_is_verified():
    solution = sm.solve(DISC, LoggedClarabel())
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(-25)
    assert solution.values["x"] == pytest.approx([-3, -4], rel=1e-3)


@pytest.fixture
def settings_seen(monkeypatch):
    """Make Clarabel break down after 7 iterations of its first run. Lists each run's settings."""
    real_solver = clarabel.DefaultSolver
    seen = []
    breakdown = SimpleNamespace(
        status="NumericalError", x=[0.0] * 2, z=[0.0] * 3, iterations=7, solve_time=0.0
    )

    def solver(*arguments):
        seen.append(arguments[-1])
        if len(seen) > 1:
            return real_solver(*arguments)
        return SimpleNamespace(
            print_to_buffer=lambda: None, get_print_buffer=lambda: "", solve=lambda: breakdown
        )

    monkeypatch.setattr(clarabel, "DefaultSolver", solver)
    return seen


def test_a_breakdown_is_retried_within_the_same_limit(settings_seen):
    raw = LoggedClarabel().solve(DISC, Options(max_iter=50))
    first, second = settings_seen
    assert raw.termination == Termination.CONVERGED
    assert raw.iterations > 7
    assert second.max_iter == 43
    assert second.static_regularization_constant > first.static_regularization_constant


def test_a_rerun_that_claims_infeasibility_keeps_the_first_point(settings_seen):
    apart = DISC.with_blocks(Linear("far", Affine({"x": [1, 0]}, -6.0)))
    raw = LoggedClarabel().solve(apart, Options())
    assert (len(settings_seen), raw.termination) == (2, Termination.INFEASIBLE)
    assert raw.values["x"].tolist() == [0, 0]


def test_the_users_own_regularisation_is_not_retried(settings_seen):
    raw = LoggedClarabel().solve(DISC, Options(extra={"static_regularization_constant": 1e-9}))
    assert raw.termination == Termination.FAILED
    assert len(settings_seen) == 1


@pytest.mark.parametrize("bound", [1.0, 1.02, 1.04, 1.06, 1.08])
def test_the_default_backend_proves_a_plain_infeasibility(bound):
    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    classes = (sm.Moments(X[y == k].mean(axis=0), np.cov(X[y == k].T)) for k in (0, 1))
    box = Linear("box", Affine({"w": np.vstack([np.eye(30), -np.eye(30)])}, bound))
    answer = sm.solve(sm.MarginProblem(*classes, 0.3, 0.3).with_blocks(box))
    assert (answer.backend, answer.status) == ("clarabel", "infeasible")


def test_it_prints_only_when_asked_and_names_a_bad_option(capfd):
    assert sm.solve(DISC, "clarabel", use_quad_obj=False).solver_status == "Solved"
    assert not capfd.readouterr().out
    sm.solve(DISC, "clarabel", verbose=True)
    assert "pcost" in capfd.readouterr().out
    with pytest.raises(sm.InputError, match=r"rejected the options.*no_such_option"):
        sm.solve(DISC, "clarabel", no_such_option=1)

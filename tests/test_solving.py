import pickle
import subprocess
import sys

import numpy as np
import pytest

import socp_margin as sm
from tests.support import BACKENDS, CANCER_DISTANCES, ROBUST, blobs, line_problem

DISTANCE = CANCER_DISTANCES[0.3, 0.3][0]


def test_a_solution_in_closed_form():
    solution = pickle.loads(pickle.dumps(sm.solve(line_problem())))
    assert (solution.t, solution.distance, solution.b) == pytest.approx((2, 1, 3))
    np.testing.assert_allclose(solution.closest_points, [[2], [1]])
    assert solution.worst_case_fnr == solution.worst_case_fpr == pytest.approx(1 / (1 + 1.5**2))
    assert solution.decision_function([[0], [2]]) == pytest.approx([-3, 1])
    assert solution.predict([[0], [2]]).tolist() == [0, 1]
    assert solution.common_point is None
    assert "30.77%" in str(solution)


def test_an_infeasible_solution_has_no_w():
    solution = sm.solve(line_problem(0.2, 0.2))
    assert 1 <= solution.common_point[0] <= 2
    assert solution.gap is None
    for name in ("w", "b", "t", "closest_points", "worst_case_fnr"):
        with pytest.raises(sm.InfeasibleError, match=r"max_fnr=0\.2 and max_fpr=0\.2"):
            getattr(solution, name)
    for error in (sm.InfeasibleError, sm.InputError):
        assert issubclass(error, ValueError)
        assert issubclass(error, sm.MarginError)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_iteration_limit_is_kept_and_reported(problem, backend):
    solution = sm.solve(problem, backend, max_iter=2)
    assert solution.status == "limit"
    assert solution.iterations <= 2
    lower, upper = solution.distance_bounds
    assert lower <= DISTANCE <= upper * (1 + 1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_time_limit_is_reported(problem, backend):
    assert sm.solve(problem, backend, time_limit=1e-9).status == "limit"


def test_a_limit_that_cannot_be_honoured_warns(problem):
    with pytest.warns(UserWarning, match="time_limit cannot be passed on to CVXOPT"):
        assert sm.solve(problem, "cvxpy:cvxopt", time_limit=60).status == "optimal"


@pytest.mark.parametrize("backend", BACKENDS)
def test_tol_is_the_verified_error_in_t(problem, backend):
    loose = sm.solve(problem, backend, tol=1e-2)
    assert loose.status == "optimal"
    assert 1 - loose.distance / DISTANCE <= loose.gap + 1e-11
    assert loose.gap <= 1e-2
    assert sm.solve(problem, backend, tol=1e-17).status in ("inaccurate", "limit")


@pytest.mark.parametrize("backend", ROBUST)
def test_solvers_print_nothing(backend, capfd, recwarn):
    X, y = blobs(shift=0.2)
    problem = sm.MarginProblem.from_data(np.c_[X, np.ones(len(X))], y, 0.3, 0.3)
    for max_iter in (None, 1, 2):
        sm.solve(problem, backend, max_iter=max_iter)
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


def test_options_reach_the_solver(problem, capfd):
    sm.solve(problem, "Clarabel", verbose=True)
    assert "Clarabel.rs" in capfd.readouterr().out


def test_spheres_keeps_its_iterates_on_the_surfaces():
    solution = sm.solve(sm.MarginProblem.from_data(*blobs(features=2), 0.5, 0.5), "spheres")
    sides = solution.problem.positive, solution.problem.negative
    for points, side in zip(solution.iterates.swapaxes(0, 1), sides, strict=True):
        ball = np.linalg.solve(side.factor, (points - side.mean).T)
        np.testing.assert_allclose(np.linalg.norm(ball, axis=0), 1)
    lengths = np.linalg.norm(solution.iterates[:, 0] - solution.iterates[:, 1], axis=1)
    assert (np.diff(lengths) <= 1e-14).all()
    assert lengths[-1] == pytest.approx(solution.distance, rel=1e-6)


@pytest.mark.usefixtures("faulty")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"backend": "sedumi"}, "Unknown backend 'sedumi'.*native, spheres, clarabel"),
        ({"backend": "cvxpy:MOSEK"}, r"pip install 'cvxpy\[MOSEK\]'"),
        ({"backend": "cvxpy:OSQP"}, "no cone solver OSQP"),
        ({"backend": "absent"}, "pip install absent"),
        ({"backend": None}, "must be a name"),
        ({"tol": 0}, "tol"),
        ({"max_iter": 1.5}, "max_iter"),
        ({"time_limit": -1}, "time_limit"),
        ({"speed": 11}, "Unknown options"),
        ({"backend": "clarabel", "speed": 11}, "Clarabel rejected"),
        ({"backend": "scs", "speed": 11}, "SCS rejected"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.solve(line_problem(), **arguments)


def test_import_and_native_solve_load_nothing_heavy():
    script = (
        "import sys, socp_margin as sm;"
        "sm.solve(sm.MarginProblem.from_data([[0], [1], [5], [7]], [0, 0, 1, 1], 0.5, 0.5));"
        "print({'cvxpy', 'pyomo', 'sklearn', 'matplotlib', 'pandas', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"

"""A wrong backend is caught by the check, by the conformance suite and by `compare`."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.testing import check_backend
from tests.support import assert_meets_constraints, relative

pytestmark = pytest.mark.usefixtures("faulty")


@pytest.mark.parametrize(
    ("backend", "status"),
    [
        ("tilted", "inaccurate"),
        ("pessimist", "inaccurate"),
        ("garbage", "inaccurate"),
        ("crashing", "failed"),
    ],
)
def test_false_claims_are_not_believed(problem, backend, status):
    assert sm.solve(problem, backend).status == status
    assert not sm.compare(problem, ["native", backend]).agree
    with pytest.raises(AssertionError, match=f"plain: {status}, not optimal"):
        check_backend(backend)


def test_the_check_measures_a_wrong_direction_and_leaves_it_wrong(problem):
    right, wrong = sm.solve(problem), sm.solve(problem, "tilted")
    tilted = right.w + 0.01 * np.roll(right.w, 1)
    assert relative(wrong.w / wrong.t, tilted / np.linalg.norm(tilted)) < 1e-12
    assert wrong.gap == pytest.approx(1 - right.t / wrong.t, rel=1e-6)
    assert_meets_constraints(wrong)


def test_a_crash_is_no_proof_of_infeasibility(problem):
    solution = sm.solve(problem.with_rates(0.1, 0.1), "crashing")
    assert solution.status == "failed"
    with pytest.raises(sm.SolverError, match="segment"):
        _ = solution.w


def test_printing_is_a_fault():
    with pytest.raises(AssertionError, match="it printed 'iteration 1"):
        check_backend("chatty")


def test_another_package_adds_a_backend_by_entry_point(tmp_path):
    (tmp_path / "acme.py").write_text(
        textwrap.dedent("""
        import numpy as np
        import cvxpy as cp
        from socp_margin.conic import Backend, Cone, RawResult, Termination

        class Acme(Backend):
            def solve(self, program, options):
                x = {name: cp.Variable(size or 1) for name, size in program.variables.items()}
                def value(e):
                    return sum(m @ x[name] for name, m in e.terms.items()) + cp.Constant(e.constant)
                constraints = [
                    b.weight * cp.norm(value(b.tail)) <= value(b.head) if isinstance(b, Cone)
                    else value(b.body) == 0 if b.equality else value(b.body) >= 0
                    for b in program.blocks
                ]
                model = cp.Problem(cp.Minimize(value(program.objective)), constraints)
                if model.solve("CLARABEL") == np.inf:
                    return RawResult(Termination.INFEASIBLE)
                return RawResult(Termination.CONVERGED, {name: v.value for name, v in x.items()})
        """)
    )
    info = tmp_path / "acme-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[socp_margin.backends]\nacme = acme:Acme\nbroken = nowhere:Nothing\n"
    )
    script = (
        "import socp_margin as sm; from socp_margin.testing import check_backend;"
        "check_backend('acme'); print(sm.available_backends()[-1])"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert result.stdout == "acme\n", result.stderr

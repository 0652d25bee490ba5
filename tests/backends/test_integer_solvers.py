"""Every route to HiGHS and SCIP, on small programs whose answers can be counted by hand."""

import os
import sys

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin_backends.quiet import quiet_library

HIGHS = ["highs", "cvxpy:HIGHS", "pyomo:highs"]
SCIP = ["scip", "cvxpy:SCIP", "pyomo:scip_direct"]


def linear(costs, G, h, integers=True):
    """Maximise costs·x + 100 with Gx + h ≥ 0."""
    rows = Linear("rows", Affine({"x": np.array(G, dtype=float)}, h))
    objective = Affine({"x": costs}, 100.0)
    return ConicProgram(
        {"x": len(costs)}, objective, [rows], maximise=True, integers={"x": integers}
    )


def textbook(integers=True):
    """The relaxation's best is 121 at (3, 1.5)."""
    return linear([5, 4], [[-6, -4], [-1, -2], [1, 0], [0, 1]], [24, 6, 0, 0], integers)


def in_a_disc():
    disc = Cone("disc", Affine({}, 2.5), Affine({"x": np.eye(2)}))
    return textbook().with_blocks(disc)


@pytest.mark.parametrize("backend", HIGHS + SCIP)
def test_the_optimum_and_its_bound_in_silence(backend, capfd):
    for integers, x in ((True, [4, 0]), ([False, True], [10 / 3, 1])):
        answer = sm.solve(textbook(integers), backend)
        assert (answer.status, answer.claim) == ("feasible", "optimal")
        assert answer.values["x"] == pytest.approx(x)
        assert answer.bound == pytest.approx(100 + np.dot([5, 4], x))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("backend", HIGHS + SCIP)
def test_infeasible_and_unbounded_are_told_apart(backend):
    between = linear([1, 1], [[1, 0], [-1, 0]], [-0.2, 0.8])
    endless = linear([1, 1], [[1, -1], [-1, 1]], [0.5, 0.5])
    assert sm.solve(between, backend).claim == "infeasible"
    assert sm.solve(endless, backend).claim == "unbounded"


@pytest.mark.parametrize("backend", ["highs", "scip"])
def test_a_limit_on_nodes_keeps_the_best_point(backend):
    weights = np.random.default_rng(0).integers(100, 1000, (4, 25))
    G = np.vstack([-weights, np.eye(25), -np.eye(25)])
    h = np.concatenate([weights.sum(axis=1) // 2, np.zeros(25), np.ones(25)])
    answer = sm.solve(linear(weights.sum(axis=0), G, h), backend, max_iter=1)
    assert (answer.status, answer.claim) == ("feasible", "limit")
    assert 100 <= answer.objective < answer.bound <= 100 + weights.sum() / 2


@pytest.mark.parametrize("backend", ["auto", *SCIP])
def test_scip_takes_cones(backend):
    assert list(sm.solve(in_a_disc(), backend).values["x"]) == [2, 1]


@pytest.mark.parametrize("backend", HIGHS)
def test_highs_declines_cones(backend):
    with pytest.raises(sm.InputError, match=r"no cones and no squares\. Use 'scip'"):
        sm.solve(in_a_disc(), backend)


@pytest.mark.parametrize("backend", ["clarabel", "scs", "pyomo", "cvxpy:CVXOPT"])
def test_a_continuous_solver_declines_by_name(backend):
    with pytest.raises(sm.InputError, match=f"'{backend}' cannot .* integer"):
        sm.solve(textbook(), backend)


def test_scip_holds_a_cone_at_its_tip():
    # Each unit of z buys a length of 1, which is worth only 0.5, so the best is to buy none.
    cone = Cone("length", Affine({"z": 1.0}), Affine({"x": np.eye(2)}))
    objective = Affine({"x": [0.3, -0.4], "z": 1.0})
    program = ConicProgram({"x": 2, "z": None}, objective, [cone], integers={"z": True})
    answer = sm.solve(program, "scip", tol=1e-7)
    assert answer.status == "feasible"
    assert answer.values["x"] == pytest.approx([0, 0], abs=1e-7)


def test_a_librarys_own_writes_are_held_back_only_inside(capfd):
    with quiet_library():
        os.write(2, b"inside")
    os.write(2, b"after")
    assert capfd.readouterr().err == "after"


def test_highs_proves_each_status_of_a_linear_program():
    assert sm.solve(textbook(False), "highs").objective == pytest.approx(121)
    programs = {
        "optimal": textbook(False),
        "infeasible": linear([1, 1], [[1, 1], [-1, -1]], [-2, 1], False),
        "unbounded": linear([1, 1], [[1, -1], [-1, 1]], [0.5, 0.5], False),
    }
    assert [sm.solve(each, "highs").status for each in programs.values()] == list(programs)


@pytest.mark.parametrize("backend", ["highs", "scip"])
def test_an_unknown_option_is_named(backend):
    with pytest.raises(sm.InputError, match="rejected the option haste=1"):
        sm.solve(textbook(), backend, haste=1)


def test_without_scip_auto_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyscipopt", None)
    monkeypatch.delitem(sys.modules, "socp_margin_backends.direct_scip", raising=False)
    assert sm.solve(textbook()).backend == "highs"
    with pytest.raises(sm.InputError, match=r"pip install 'socp-margin\[scip\]'"):
        sm.solve(in_a_disc())


def test_they_join_no_default_list():
    assert not {"highs", "scip"} & set(sm.available_backends())

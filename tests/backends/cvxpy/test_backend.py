from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear, Options
from socp_margin.conic.registry import load_backend
from socp_margin.testing.programs import known_duals
from socp_margin_backends.cvxpy.solvers import SOLVERS

EYE = np.eye(2)
DISC = Cone("disc", Affine({}, 5.0), Affine({"x": EYE}))
SLOPE = Affine({"x": [3.0, 4.0]})
each_solver = pytest.mark.parametrize("backend", ["clarabel", "cvxpy:CLARABEL", "ecos", "scs"])


def over_x(*blocks, objective=SLOPE, **others):
    return ConicProgram({"x": 2, **others}, objective, blocks)


def constant(value, equality=False):
    return Linear("constant", Affine({}, value), equality)


@each_solver
def test_duals_go_to_their_blocks_when_cones_of_one_size_are_stacked(backend):
    program, duals = known_duals()
    answer = sm.solve(program, backend)
    assert answer.status == "optimal"
    assert answer.objective == pytest.approx(-25 - 4 - 13 + 14 + 6)
    assert 0 < answer.solver_seconds < answer.seconds
    for name, expected in duals.items():
        assert answer.duals[name] == pytest.approx(expected, rel=1e-5, abs=1e-7)


@each_solver
def test_rays(backend):
    apart = over_x(
        Linear("a", Affine({"x": [1, 1]}, -3.0), True), Linear("b", Affine({"x": -EYE}, 1.0))
    )
    answer = sm.solve(apart, backend)
    assert answer.status == "infeasible"
    assert [*answer.duals["a"], *answer.duals["b"]] == pytest.approx([1, 1, 1])

    answer = sm.solve(over_x(Linear("line", Affine({"x": [1, -1]}, 1.0), True)), backend)
    assert answer.status == "unbounded"
    assert answer.ray["x"] == pytest.approx([-1 / 7, -1 / 7])


DEGENERATE = {
    "nothing": (ConicProgram({}, Affine({}, 2.0), []), 2),
    "no variables": (ConicProgram({}, Affine({}), [constant(-1.0)]), np.inf),
    "no constraints": (over_x(), -np.inf),
    "no constraints or costs": (over_x(objective=Affine({}, 2.0)), 2),
    "only equalities": (over_x(Linear("at", Affine({"x": EYE}, -1.0), True)), 7),
    "unused variable": (over_x(DISC, y=3), -25),
    "unused variable with a cost": (over_x(DISC, objective=Affine({"y": 1.0}), y=None), -np.inf),
    "true inequality": (over_x(DISC, constant(1.0)), -25),
    "false inequality": (over_x(DISC, constant(-1.0)), np.inf),
    "true equality": (over_x(DISC, constant(0.0, True)), -25),
    "false equality": (over_x(DISC, constant(1.0, True)), np.inf),
    "no rows": (over_x(DISC, Linear("none", Affine({"x": np.empty((0, 2))}))), -25),
    "constant cone": (over_x(DISC, Cone("c", Affine({}, 2.0), Affine({}, [1.0, 1.0]))), -25),
    "false cone": (over_x(Cone("c", Affine({}, 1.0), Affine({}, [1.0, 1.0]))), np.inf),
    "zero weight": (over_x(Cone("c", Affine({"x": [3, 4]}, 1.0), DISC.tail, weight=0.0)), -1),
}


@each_solver
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_programs(case, backend):
    program, optimum = DEGENERATE[case]
    answer = sm.solve(program, backend)
    assert answer.status == {np.inf: "infeasible", -np.inf: "unbounded"}.get(optimum, "optimal")
    assert answer.objective == pytest.approx(optimum)


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_programs_as_complete_models(case):
    program, optimum = DEGENERATE[case]
    if optimum == np.inf:  # with costs as well, "unbounded" may be the solver's verdict on the dual
        program = program.with_objective(Affine({}))
    model = sm.to_cvxpy(program)
    model.solve("CLARABEL")
    assert model.status == {np.inf: "infeasible", -np.inf: "unbounded"}.get(optimum, "optimal")
    assert optimum == np.inf or model.value == pytest.approx(optimum)
    assert model.var_dict.keys() == program.variables.keys()


def test_a_complete_model_keeps_names_shapes_and_sense():
    program = over_x(DISC, Linear("at", Affine({"r": 1.0}, -2.0), True), r=None)
    objective = Affine({"x": [3, 4], "r": 1.0}, 10.0)
    model = sm.to_cvxpy(program.with_objective(objective, maximise=True))
    assert model.solve("CLARABEL") == pytest.approx(37)
    assert model.var_dict["x"].value == pytest.approx([3, 4])
    assert model.var_dict["r"].shape == ()


def test_cones_of_one_size_are_one_constraint():
    discs = [Cone(f"disc_{r}", Affine({}, float(r)), DISC.tail) for r in range(5, 200)]
    model = sm.to_cvxpy(over_x(*discs))
    assert len(model.constraints) == 1
    assert model.solve("CLARABEL") == pytest.approx(-25)


def test_cvxopt_gives_duals_and_tells_a_limit_from_a_failure(capsys):
    program, duals = known_duals()
    assert sm.solve(program, "cvxpy:CVXOPT", max_iter=50).status == "optimal"
    assert sm.solve(program, "cvxpy:CVXOPT").duals["disc"] == pytest.approx(duals["disc"])
    stopped = sm.solve(program, "cvxpy:CVXOPT", max_iter=2)
    assert (stopped.status, stopped.iterations) == ("limit", 2)
    assert not capsys.readouterr().out
    assert sm.solve(program, "cvxpy:CVXOPT", max_iter=2, verbose=True).status == "limit"
    assert "pcost" in capsys.readouterr().out


def test_multipliers_outside_their_cones_are_withheld_from_a_solver_that_squares_them(monkeypatch):
    program, _ = known_duals()
    squaring = replace(SOLVERS["CLARABEL"], duals="off the tip")
    monkeypatch.setitem(SOLVERS, "CLARABEL", squaring)
    assert sm.solve(program, "cvxpy:CLARABEL").status == "optimal"
    outside = replace(squaring, read_vectors=lambda output: (output.x, np.negative(output.z)))
    monkeypatch.setitem(SOLVERS, "CLARABEL", outside)
    answer = sm.solve(program, "cvxpy:CLARABEL")
    assert (answer.status, answer.objective) == ("feasible", pytest.approx(-22))


def test_scip_gives_no_duals_and_takes_a_time_limit():
    program, _ = known_duals()
    answer = sm.solve(program, "cvxpy:SCIP")
    assert (answer.status, answer.objective) == ("feasible", pytest.approx(-22))
    raw = load_backend("cvxpy:SCIP").solve(program, Options(time_limit=1e-9))
    assert (raw.termination, raw.solver_status) == ("limit", "timelimit")
    with pytest.raises(sm.InputError, match="rejected the options"):
        sm.solve(program, "cvxpy:SCIP", no_such_option=1)


@pytest.mark.parametrize(
    ("name", "group", "keys"),
    [
        ("GUROBI", None, ("BarQCPConvTol", "BarIterLimit", "TimeLimit")),
        (
            "CPLEX",
            "cplex_params",
            ("barrier.qcpconvergetol", "barrier.limits.iteration", "timelimit"),
        ),
        (
            "MOSEK",
            "mosek_params",
            (
                "MSK_DPAR_INTPNT_CO_TOL_REL_GAP",
                "MSK_IPAR_INTPNT_MAX_ITERATIONS",
                "MSK_DPAR_OPTIMIZER_MAX_TIME",
            ),
        ),
    ],
)
def test_limits_are_passed_on_and_the_users_own_options_win(name, group, keys):
    own = {keys[2]: 1.0}
    for extra, seconds in (({}, 4.0), ({group: own} if group else own, 1.0)):
        settings = SOLVERS[name].settings(name, Options(5e-4, 7, 4.0, extra))
        assert [settings.get(group, settings)[key] for key in keys] == pytest.approx(
            [1e-6, 7, seconds]
        )


def test_what_cannot_be_passed_on_is_warned_of(monkeypatch):
    with pytest.warns(UserWarning, match="time_limit cannot be passed on to QOCO"):
        SOLVERS["QOCO"].settings("QOCO", Options(time_limit=4.0))
    monkeypatch.delitem(SOLVERS, "CLARABEL")
    with pytest.warns(UserWarning, match="tol cannot be passed on to cvxpy:CLARABEL"):
        assert sm.solve(over_x(DISC), "cvxpy:CLARABEL", tol=1e-4).status == "optimal"


@each_solver
def test_duals_at_a_limit_do_not_depend_on_the_names_of_the_blocks(backend):
    def duals_at_the_limit(first, second):
        blocks = replace(DISC, name=first), Linear(second, Affine({"x": EYE}, 3.5))
        answer = sm.solve(over_x(*blocks), backend, max_iter=2)
        assert answer.status == "limit"
        return [*answer.duals[first], *answer.duals[second]]

    assert duals_at_the_limit("positive", "negative") == duals_at_the_limit("disc", "floor")


def test_a_tolerance_that_the_user_did_not_set_is_not_warned_of(monkeypatch, recwarn):
    monkeypatch.delitem(SOLVERS, "CLARABEL")
    assert sm.conflict(over_x(DISC), "cvxpy:CLARABEL") == []
    assert not recwarn

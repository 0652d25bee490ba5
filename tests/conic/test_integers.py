"""Integer programs, on a solver by enumeration and on backends that are wrong on purpose."""

import math
from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Backend, ConicProgram, Linear, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.standard import StandardForm
from tests.conic.direct import Clarabel, Enumerator

M = 1e7


class Scripted(Backend):
    """It gives these results for integer programs, the last for ever, and solves the others."""

    takes = frozenset({Capability.INTEGERS})

    def __init__(self, *results):
        self.results = list(results)
        self.time_limits = []

    def solve(self, program, options):
        self.time_limits.append(options.time_limit)
        if not program.has_integers:
            return Clarabel().solve(program, options)
        return self.results.pop(0) if len(self.results) > 1 else self.results[0]


def says(claim="converged", bound=None, **values):
    values = {name: np.atleast_1d(np.array(value, float)) for name, value in values.items()}
    return RawResult(Termination(claim), values, "its words", bound=bound)


def fixed_charge(demand=0.0):
    """Opening costs 3, and lets x earn 1 a unit up to 5. The optimum is −2, at z = 1 and x = 5."""
    blocks = [
        Linear("open", Affine({"z": M, "x": -1.0})),
        Linear("range", Affine({"x": [[1.0], [-1.0]]}, [-demand, 5.0])),
        Linear("binary", Affine({"z": [[1.0], [-1.0]]}, [0.0, 1.0])),
    ]
    objective = Affine({"z": 3.0, "x": -1.0})
    return ConicProgram({"z": None, "x": None}, objective, blocks, integers={"z": True})


def test_integers_survive_every_change_to_a_program():
    program = ConicProgram(
        {"x": 3, "y": None}, Affine({}), [], integers={"x": [True, False, False]}
    )
    more = program.with_blocks(variables={"z": 2}, integers={"z": True, "x": [False, False, True]})
    stacked = StandardForm.of(more).program()
    for each in (more, stacked):
        for changed in (each, each.with_objective(Affine({"y": 1.0})), replace(each, blocks=[])):
            assert StandardForm.of(changed).integers.tolist() == [1, 0, 1, 0, 1, 1]
            assert "x ∈ R^3 (2 in Z), y, z ∈ Z^2" in repr(changed)
    assert program.integers["x"].tolist() == [True, False, False]
    assert not replace(program, integers={"x": False}).needs


@pytest.mark.parametrize(
    ("integers", "words"),
    [
        (["x"], "must map names"),
        ({"y": True}, "not declared"),
        ({"x": [0, 1]}, "True or False"),
        ({"x": [True]}, "length 2"),
    ],
)
def test_bad_integers_are_refused(integers, words):
    with pytest.raises(sm.InputError, match=words):
        ConicProgram({"x": 2}, Affine({}), [], integers=integers)


@pytest.mark.parametrize("backend", ["clarabel", "native", Clarabel()])
def test_a_continuous_backend_declines_by_name(backend):
    with pytest.raises(sm.InputError, match=r"does not take integer variables.*'auto'"):
        sm.solve(fixed_charge(), backend)


def test_rescaling_keeps_integers_whole_and_gives_the_objective_back():
    form = StandardForm.of(replace(fixed_charge(), squares=Affine({"x": 2.0, "z": 1.0}, 3.0)))
    rescaling = Rescaling.around(form, np.array([0.7, 2.5]), equilibrate=True)
    scaled, point = rescaling.apply(form), np.array([2.0, 0.3])
    assert scaled.program().integers.keys() == {"z"}
    assert rescaling.point(point)[0] == 3
    value = rescaling.value(form, scaled.objective_at(point))
    assert value == pytest.approx(form.objective_at(rescaling.point(point)))


def test_a_checked_point_is_whole_and_only_feasible():
    # These duals prove the relaxation's optimum, which is this point too.
    floor = Linear("floor", Affine({"z": 1.0}, -2.0))
    program = ConicProgram({"z": None}, Affine({"z": 1.0}), [floor], integers={"z": True})
    raw = replace(says(z=2 - 1e-9, bound=2.0), duals={"floor": np.ones(1)})
    answer = sm.solve(program, Scripted(raw))
    assert (answer.status, answer.claim, answer.bound) == ("feasible", "optimal", 2)
    assert (answer.values, answer.objective, answer.gap, answer.duals) == ({"z": 2}, 2, None, {})
    assert "not verified" in str(answer)


def test_the_bound_is_in_the_programs_own_sense_through_every_rewrite():
    # The whole point nearest to (1.4, 2.8) is (1, 3), at a squared distance of 0.2.
    squares = Affine({"z": np.eye(2)}, [-1.4, -2.8])
    program = ConicProgram(
        {"z": 2}, Affine({}, 7.0), [], maximise=True, squares=squares, integers={"z": True}
    )
    answer = sm.solve(program, Enumerator())
    assert answer.values["z"].tolist() == [1, 3]
    assert (answer.objective, answer.bound) == pytest.approx((6.8, 6.8))


def test_a_point_that_leaks_through_a_big_m_is_mended_and_loses_its_claim():
    answer = sm.solve(fixed_charge(), Scripted(says(z=5 / M, x=5, bound=-5.0)))
    assert (answer.status, answer.claim, answer.bound) == ("feasible", "feasible", -5)
    assert answer.values == pytest.approx({"z": 0, "x": 0}, abs=1e-7)
    assert "big-M" in answer.message


def test_a_second_search_may_stop_the_leak():
    answer = sm.solve(fixed_charge(), Scripted(says(z=5 / M, x=5), says(z=1, x=5)))
    assert (answer.status, answer.claim, answer.objective) == ("feasible", "optimal", -2)


def test_a_checked_point_outlives_a_later_claim_that_there_is_none():
    answer = sm.solve(fixed_charge(), Scripted(says(z=5 / M, x=5), says("infeasible")))
    assert (answer.status, answer.values["z"]) == ("feasible", 0)


def test_a_leak_that_cannot_be_mended_is_inaccurate():
    answer = sm.solve(fixed_charge(demand=1.0), Scripted(says(z=5 / M, x=5)))
    assert (answer.status, answer.claim) == ("inaccurate", "optimal")
    assert "rounded point breaks 'open' by 5.0e+00" in answer.message


def test_a_big_m_excuses_no_error_where_it_cancels():
    # This says that x ≥ 5 if z = 1.
    blocks = [Linear("if", Affine({"x": 1.0, "z": -M}, M - 5))]
    program = ConicProgram({"z": None, "x": None}, Affine({"x": 1.0}), blocks, integers={"z": True})
    assert sm.solve(program, Scripted(says(z=1, x=4))).values["x"] == pytest.approx(5)


@pytest.mark.parametrize(
    ("weights", "room", "status"),
    [([M, 1.0], M, "inaccurate"), ([0.1, 0.2], 0.3, "feasible"), ([1e-9] * 2, 1e-9, "inaccurate")],
)
def test_a_row_of_integers_alone_is_held_to_its_own_steps(weights, room, status):
    blocks = [Linear("room", Affine({"z": -np.array(weights)}, room))]
    program = ConicProgram({"z": 2}, Affine({}), blocks, integers={"z": True})
    assert sm.solve(program, Scripted(says(z=[1, 1]))).status == status


@pytest.mark.parametrize("z", [math.nan, 1e308, [1, 1]])
def test_a_wild_point_is_inaccurate(z):
    assert sm.solve(fixed_charge(), Scripted(says(z=z, x=1))).status == "inaccurate"


@pytest.mark.parametrize("bound", [-1.0, -math.inf, math.nan])
def test_a_bound_that_is_useless_or_that_the_point_refutes_is_left_out(bound):
    assert sm.solve(fixed_charge(), Scripted(says(z=1, x=5, bound=bound))).bound is None


def test_a_limit_keeps_the_best_point_and_time_to_mend_it():
    backend = Scripted(says("limit", z=1, x=5.01, bound=-4.0))
    answer = sm.solve(fixed_charge(), backend, time_limit=100)
    assert (answer.status, answer.claim, answer.bound) == ("feasible", "limit", -4)
    assert answer.objective == pytest.approx(-2)
    assert backend.time_limits[0] <= 90
    assert "time_limit" in answer.message


def test_a_limit_without_a_point_keeps_the_bound():
    answer = sm.solve(fixed_charge(), Scripted(says("limit", bound=-4.0)))
    assert (answer.status, answer.values, answer.bound) == ("limit", {}, -4)


@pytest.mark.parametrize(
    "raw",
    [
        says("infeasible"),
        replace(says("infeasible"), duals={"open": [1], "range": [1, 1], "binary": [1, 1]}),
        says("unbounded"),
        says("unbounded", z=1, x=1),
    ],
)
def test_a_false_claim_is_never_a_status(raw):
    answer = sm.solve(fixed_charge(), Scripted(raw))
    assert (answer.status, answer.claim) == (sm.Status.UNVERIFIED, raw.termination)
    assert math.isnan(answer.objective)


def test_a_ray_of_the_relaxation_proves_infeasibility():
    answer = sm.solve(fixed_charge(demand=6.0), Scripted(says("infeasible")))
    assert (answer.status, answer.objective) == ("infeasible", math.inf)
    assert "'range'" in answer.message


@pytest.mark.parametrize(("slope", "status"), [(1.5, "unbounded"), (math.pi, "unverified")])
def test_a_ray_proves_unboundedness_only_in_whole_steps(slope, status):
    line = Linear("line", Affine({"z": [slope, -1.0]}), equality=True)
    program = ConicProgram({"z": 2}, Affine({"z": [-1.0, 0.0]}), [line], integers={"z": True})
    answer = sm.solve(program, Scripted(says("unbounded", z=[1, slope]), says(z=[0, 0])))
    assert answer.status == status
    assert status == "unverified" or answer.ray["z"].tolist() == [2, 3]


def test_a_conflict_is_sought_among_fractions_and_says_so():
    with pytest.warns(sm.MarginWarning, match="may be spare"):
        found = sm.conflict(fixed_charge().with_blocks(Linear("more", Affine({"x": 1.0}, -6.0))))
    assert found == ["range", "more"]
    half = Linear("half", Affine({"z": 2.0}, -1.0), equality=True)
    with pytest.raises(sm.SolverError, match="fractional"):
        sm.conflict(fixed_charge().with_blocks(half))

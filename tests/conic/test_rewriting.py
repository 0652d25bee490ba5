from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Backend, ConicProgram, Linear, Options, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.program import DeferredProgram
from socp_margin.conic.rewriting import squares_as_cone
from socp_margin.conic.transform import scaled
from socp_margin.testing.planted_programs import planted_programs
from socp_margin.testing.programs import known_quadratic_duals, quadratic_programs
from tests.conic.direct import Clarabel

X = Affine({"x": 1.0})
AT_MOST_TWO = Linear("cap", Affine({"x": -1.0}, 2.0))


class Spy(Backend):
    def solve(self, program, options):
        self.seen = program
        return RawResult(Termination.CONVERGED, {"x": [2.0]}, duals={"cap": [1.0]})


@pytest.mark.parametrize("takes_it", [False, True])
def test_a_capability_is_rewritten_only_for_a_backend_that_lacks_it(takes_it):
    backend = Spy()
    if takes_it:
        backend.takes = frozenset({Capability.MAXIMISATION})
    answer = sm.solve(ConicProgram({"x": None}, X, [AT_MOST_TWO], maximise=True), backend)
    assert (answer.status, answer.objective) == ("optimal", 2.0)
    assert backend.seen.maximise is takes_it
    assert backend.seen.objective.at({"x": 1.0}) == (1.0 if takes_it else -1.0)


def test_a_capability_that_has_no_rewrite_is_declined_by_name():
    class ByProducts(ConicProgram):
        needs = frozenset({Capability.MATRIX_FREE})

    with pytest.raises(sm.InputError, match=r"'Spy' cannot .* only by their products"):
        sm.solve(ByProducts({"x": None}, X, [AT_MOST_TWO]), Spy())


def test_deferred_blocks_are_written_once_and_only_when_read():
    calls = []

    def write():
        calls.append(1)
        return [AT_MOST_TWO]

    program = DeferredProgram({"x": None}, X, write)
    assert not program.needs
    assert not calls
    assert program.blocks == replace(program, maximise=True).blocks == (AT_MOST_TWO,)
    assert len(calls) == 1


@pytest.mark.parametrize("maximise", [False, True])
def test_squares_reach_a_linear_backend_as_a_cone_that_leaves_no_trace(maximise):
    program, duals = known_quadratic_duals()
    sense = -1 if maximise else 1
    program = replace(program, objective=scaled(program.objective, sense), maximise=maximise)
    answer = sm.solve(program, Clarabel())
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(30 * sense))
    assert list(answer.values) == ["x", "p", "q"]
    assert answer.duals.keys() == duals.keys()
    for name, expected in duals.items():
        np.testing.assert_allclose(answer.duals[name], expected, atol=1e-3)


def test_optima_and_rays_come_back_through_the_cone():
    for case, program, infimum in [*quadratic_programs(), *planted_programs(squares=True)]:
        answer = sm.solve(program, Clarabel())
        assert answer.status in ("optimal", "infeasible", "unbounded"), case
        assert answer.objective == pytest.approx(infimum, rel=1e-6), case


def test_the_cone_is_balanced_at_a_point_and_takes_names_that_are_free():
    floor = Linear("squares", Affine({"epigraph": 1.0}, -1e4))
    program = ConicProgram({"epigraph": None}, Affine({}), [floor], squares=Affine({"epigraph": 1}))
    linear, invert = squares_as_cone(program, near={"epigraph": [1e4]})
    raw = Clarabel().solve(linear, Options())
    assert raw.values["epigraph_"] == pytest.approx([1e4], rel=1e-6)
    # The slope of x² at 1e4 is also the price of the floor.
    duals = invert(raw).duals
    assert [*duals["squares"], *duals["squares_"]] == pytest.approx([2e4, 2e4], rel=1e-4)

from dataclasses import replace

import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Backend, ConicProgram, Linear, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.program import DeferredProgram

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

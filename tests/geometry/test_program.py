from dataclasses import replace

from socp_margin.conic import Affine, ConicProgram, Linear
from socp_margin.conic.capabilities import Capability
from socp_margin.geometry.program import DistanceProgram
from tests.geometry.bodies import ByProducts, balls


def test_blocks_are_written_once_and_only_when_read():
    block, calls = Linear("sign", Affine({"t": 1.0})), []

    def write():
        calls.append(1)
        return ConicProgram({"t": None}, Affine({"t": 1.0}), [block])

    program = DistanceProgram.of(write, balls([3, 0], 1, 1), ["sign"])
    assert program.variables == {"t": None, "w": 2, "b": None}
    assert not program.needs
    assert not calls
    assert program.blocks == program.blocks == (block,)
    assert len(calls) == 1
    assert replace(program, objective=Affine({"b": 1.0})).bodies is None


def test_bodies_without_matrices_need_a_matrix_free_backend():
    program = DistanceProgram.of(None, balls([3, 0], 1, 1, ByProducts), [])
    assert program.needs == {Capability.MATRIX_FREE}

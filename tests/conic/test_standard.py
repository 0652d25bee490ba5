from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin._util.uncached import uncached
from socp_margin.conic import Affine
from socp_margin.conic.standard import StandardForm
from socp_margin.testing.programs import known_quadratic_duals
from tests.conic.direct import Clarabel

FORM = StandardForm.of(known_quadratic_duals()[0])


def test_a_program_from_a_form_is_solved_without_writing_its_blocks():
    program = FORM.program()
    assert sm.solve(program, Clarabel()).objective == pytest.approx(30)
    highest = program.with_objective(Affine({"q": 1.0}), maximise=True)
    assert sm.solve(highest, Clarabel()).objective == pytest.approx(3)
    assert "blocks" not in vars(program) | vars(highest)


def test_the_form_is_no_cache():
    for program in (FORM.program(), replace(FORM.program(), maximise=False)):
        assert sm.solve(uncached(program), Clarabel()).objective == pytest.approx(30)


def test_an_altered_copy_does_not_keep_the_form():
    program = FORM.program()
    loose = replace(program, blocks=[block for block in program.blocks if block.name != "fixed"])
    assert sm.solve(loose, Clarabel()).objective == pytest.approx(30 - 9)


@pytest.mark.parametrize("part", ["c", "offset", "G", "h", "F", "f"])
def test_a_form_that_is_not_finite_is_no_program(part):
    with pytest.raises(sm.InputError, match="NaN or infinite"):
        replace(FORM, **{part: getattr(FORM, part) * np.nan}).program()

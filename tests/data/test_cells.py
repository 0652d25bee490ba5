import pytest
from hypothesis import given
from hypothesis import strategies as st

from socp_margin.data import cells

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


def in_both_notations(written):
    return [(written, "."), (written.translate(str.maketrans(".,", ",.")), ",")]


@given(FLOATS, st.sampled_from(["", ",.3f", ".6e"]))
def test_any_number_in_either_notation(value, style):
    written = format(value, style)
    for cell, mark in in_both_notations(written):
        assert cells.number(cell, mark) == float(written.replace(",", ""))


@given(FLOATS, st.sampled_from(["", ".3f", ".6e"]))
def test_the_fast_parser_reads_every_ungrouped_number(value, style):
    written = format(value, style)
    for cell, mark in in_both_notations(written):
        assert cells.plain_numbers([cell], mark).tolist() == [float(written)]


@pytest.mark.parametrize("written", ["1,250", "1,250.5", "1_250", "١٢", "inf", "5%", ""])
def test_the_fast_parser_declines_what_it_would_misread(written):
    for cell, mark in in_both_notations(written):
        assert cells.plain_numbers(["1", cell], mark) is None

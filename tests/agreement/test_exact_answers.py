"""The hard cases' answers can be derived again. Running exact_answers.py derives all of them."""

import pytest

from tests.agreement.exact_answers import CASES, exact_weights, mp, reproduces

BY_NAME = {case["name"]: case for case in CASES}


@pytest.mark.parametrize(
    "name", ["plain, 2 features", "flat contact (1, 0)", "apart by 1e-07", "overlap by 1e-07"]
)
def test_a_stored_answer_is_derived_again(name):
    assert reproduces(BY_NAME[name], exact_weights(BY_NAME[name]))


def test_a_closed_form_is_met_beyond_double_precision():
    # At rates of 1/4, κ = √3, so the classes are the intervals 5 ± √3 and 0 ± √3.
    case = {"positive_mean": [5], "negative_mean": [0], "max_fnr": 0.25, "max_fpr": 0.25}
    (w,) = exact_weights(case | {"positive_factor": [[1]], "negative_factor": [[1]]})
    assert abs(w - 2 / (5 - 2 * mp.sqrt(3))) < 1e-35


def test_a_wrong_answer_is_noticed():
    case = BY_NAME["plain, 2 features"]
    w = mp.matrix(case["w"])
    assert not reproduces(case, w * (1 + 1e-15))
    assert not reproduces(case | {"t": case["t"] * (1 + 1e-15)}, w)
    assert not reproduces(case | {"feasible": False}, w)
    assert not reproduces(case, None)

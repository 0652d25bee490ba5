"""The conformance suite catches what the check of an integer solve has to take on trust."""

from dataclasses import replace

import numpy as np
import pytest

from socp_margin.conic import RawResult, Termination
from socp_margin.testing import check_backend
from socp_margin.testing.integers import integer_faults
from tests.conic.direct import Clarabel, Enumerator


class Altered(Enumerator):
    def __init__(self, change):
        self.change = change

    def solve(self, program, options):
        return self.change(super().solve(program, options))


class Relaxing(Clarabel):
    takes = Enumerator.takes


def test_a_backend_that_ignores_the_integers_does_not_conform():
    with pytest.raises(AssertionError, match="a knapsack: the integers are"):
        check_backend(Relaxing())


def test_enumeration_conforms():
    assert not list(integer_faults(Enumerator(), 1e-6))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda raw: replace(raw, bound=raw.bound and raw.bound + 100), "its bound is 20,"),
        (lambda raw: replace(raw, values={"z": np.zeros(4)}), "objective off by"),
        (lambda raw: RawResult(Termination.INFEASIBLE), "infeasible, not converged"),
    ],
)
def test_a_wrong_claim_or_bound_is_caught(change, words):
    assert words in next(integer_faults(Altered(change), 1e-6))

import pytest

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket
from socp_margin.geometry.pair.newton import first_guess, offer
from socp_margin.geometry.pair.subspace import Subspace
from tests.geometry.bodies import assert_found, planted_pair


@pytest.mark.parametrize(("n", "capacity"), [(60, 96), (60, 4), (360, 96)])
@pytest.mark.parametrize("distance", [2, 0.01])
def test_it_finds_a_planted_optimum_even_if_it_must_restart(n, capacity, distance, monkeypatch):
    monkeypatch.setattr(Subspace, "capacity", capacity)
    pair, u = planted_pair(n, distance)
    kappas = pair.first.kappa, pair.second.kappa
    bracket = Bracket(pair)
    offer(bracket, Subspace(pair, pair.d).solve(kappas, first_guess(pair, pair.d), Budget()))
    assert_found(bracket, distance, u)

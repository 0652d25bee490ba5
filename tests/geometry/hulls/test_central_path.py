import pytest

from socp_margin.geometry.budget import Budget
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin.geometry.hulls.central_path import follow
from tests.geometry.bodies import assert_found, planted_hulls


@pytest.mark.parametrize("distance", [2, 0.05])
@pytest.mark.parametrize("n", [2, 12])
def test_the_path_leads_to_a_planted_optimum_within_true_bounds(n, distance):
    hulls, u = planted_hulls(n, distance)
    bracket = HullBracket(hulls)
    for _ in follow(bracket, Budget()):
        assert bracket.lower - 1e-13 <= distance <= bracket.upper + 1e-13
    assert_found(bracket, distance, u, rel=1e-7)


def test_an_overlap_gives_a_common_point():
    bracket = HullBracket(planted_hulls(5, -0.1)[0])
    assert any(bracket.touching for _ in follow(bracket, Budget()))

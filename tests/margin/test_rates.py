"""The one check of rates against the strata that they apply to."""

import pytest

import socp_margin as sm
from socp_margin.data.labels import Side
from socp_margin.margin.rates import ByRate, rates_for
from socp_margin.margin.strata import Stratum

STRATA = [
    Stratum(Side.POSITIVE, divided=True, subgroup="north"),
    Stratum(Side.POSITIVE, divided=True, subgroup=None),
    Stratum(Side.NEGATIVE),
]


def test_a_number_applies_to_every_subgroup_and_a_mapping_to_each():
    assert rates_for(ByRate(0.1, None), STRATA) == (0.1, 0.1, None)
    assert rates_for(ByRate({None: 0.2, "north": 0.1}, 0.3), STRATA) == (0.1, 0.2, 0.3)


def test_a_mapping_may_name_a_known_subgroup_that_its_class_lacks():
    rates = ByRate({"north": 0.1, None: 0.2, "south": 0.4}, 0.3)
    assert rates_for(rates, STRATA, known=["north", None, "south"]) == (0.1, 0.2, 0.3)


@pytest.mark.parametrize(
    ("rates", "cause"),
    [
        (ByRate({None: 0.2}, 0.3), "max_fnr has no rate for the subgroup 'north'"),
        (ByRate({"north": 0.1, None: 0.2, "south": 0.4}, 0.3), "has a rate for 'south'"),
        (ByRate(0.1, {"north": 0.3}), "max_fpr is a mapping, but its class has no subgroups"),
    ],
)
def test_a_mapping_that_does_not_fit_is_refused(rates, cause):
    with pytest.raises(sm.InputError, match=cause):
        rates_for(rates, STRATA)

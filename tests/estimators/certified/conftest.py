from functools import cache

import pytest

from socp_margin.metrics import binomial


@pytest.fixture(autouse=True)
def remembered_quantiles(monkeypatch):
    """The simulations ask SciPy for the same few quantiles in each of hundreds of draws."""
    for name in ("errors_allowed", "upper_bound"):
        monkeypatch.setattr(binomial, name, cache(getattr(binomial, name)))

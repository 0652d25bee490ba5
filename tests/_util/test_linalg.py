import math

import numpy as np
import pytest

from socp_margin._util.linalg import absolute_sum


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("size", [1, 7, 333])
def test_the_absolute_sum_shows_a_bad_entry_in_any_place(size, bad):
    assert absolute_sum(np.full(size, -2.0)) == 2 * size
    for place in np.eye(size, dtype=bool):
        assert not math.isfinite(absolute_sum(np.where(place, bad, 1.0)))

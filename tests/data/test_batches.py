from dataclasses import replace

import numpy as np
import pytest

from socp_margin.data.batches import Batches
from socp_margin.data.groups import Groups

ROWS = np.arange(100)


def numbered(groups=None):
    """Rows in batches of 7, each of which holds its number and is in subgroup number % 3."""
    X, positive = ROWS[:, None] * 1.0, ROWS % 5 < 2
    rows = Batches.of(X, positive, np.array([1, 0]), (), groups, Groups(ROWS % 3, list("abc")))
    return replace(rows, read=lambda: ((X[i : i + 7], positive[i : i + 7]) for i in ROWS[::7]))


@pytest.mark.parametrize("groups", [None, ROWS // 4])
@pytest.mark.parametrize(
    "select",
    [
        lambda rows: rows.where(ROWS > 30),
        lambda rows: rows.split((range(9), range(20, 31)))[1],
        lambda rows: rows.sample(25),
        lambda rows: rows.without_fold(1, 4).at_most((5, 9)),
    ],
)
def test_each_row_keeps_its_subgroup_in_a_selection(select, groups):
    rows = select(numbered(groups))
    following = rows.batch_subgroups()
    assert 0 < rows.shape[0] == len(rows.subgroups.codes) < 100
    for X, positive in rows.read():
        assert following(len(positive)).codes.tolist() == (X[:, 0] % 3).tolist()

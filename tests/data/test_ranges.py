import numpy as np
import pytest
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from socp_margin.data.profile import RowCheck, Usual
from socp_margin.data.ranges import Range
from socp_margin.data.reservoir import Reservoir
from socp_margin.data.schema import Column
from socp_margin.estimators.familiar import training_profile

NAMES = ["level", "centred", "skewed", "rare", "flag", "negative"]


def far_warning(names, profile, rows):
    check = RowCheck([Column(name) for name in names], profile)
    check.add(rows)
    return " ".join(note.words() for note in check.notes())


def draw(rows, rng):
    """The first column has zeros that stand for gaps."""
    return np.column_stack(
        [
            rng.normal(120, 25, rows) * (rng.random(rows) > 0.01),
            rng.normal(size=rows),
            rng.lognormal(0, 1, rows),
            rng.lognormal(8, 1, rows) * (rng.random(rows) < 0.08),
            rng.random(rows) < 0.3,
            rng.normal(-70, 5, rows),
        ]
    )


TRAINING = draw(800, np.random.default_rng(0))
KNOWN = {
    "ranges": [[Usual(800, range=Range.of(column))] for column in TRAINING.T],
    "moments": training_profile(StandardScaler().fit(TRAINING)),
    "quantiles": training_profile(QuantileTransformer(n_quantiles=800).fit(TRAINING)),
}


@pytest.mark.parametrize("known", KNOWN)
@pytest.mark.parametrize("rows", [1, 3, 10, 1000])
def test_fresh_rows_raise_no_warning(known, rows):
    rng = np.random.default_rng(rows)
    assert sum(bool(far_warning(NAMES, KNOWN[known], draw(rows, rng))) for _ in range(200)) <= 1


@pytest.mark.parametrize("known", KNOWN)
@pytest.mark.parametrize(
    ("column", "factor", "rows"),
    [
        (0, 18, 3),
        (0, 1 / 18, 3),
        (0, 2.2, 20),
        (1, 100, 5),
        (2, 0.1, 200),
        (2, 10, 200),
        (5, 0.3, 3),
    ],
)
def test_a_change_of_unit_is_named(known, column, factor, rows):
    new = draw(rows, np.random.default_rng(1))
    new[:, column] *= factor
    warning = far_warning(NAMES, KNOWN[known], new)
    assert [name for name in NAMES if repr(name) in warning] == [NAMES[column]]


def test_one_row_is_enough_and_both_typical_values_are_given():
    known = Range.of(np.r_[0.0, np.nan, 70:171])
    warning = far_warning(["glucose"], [[Usual(103, range=known)]], np.array([[6.5]]))
    assert "'glucose' is typically 6.5 here, and was 120 in training" in warning


def test_a_reservoir_draws_evenly_from_a_stream():
    reservoir = Reservoir(1000)
    for block in np.array_split(np.arange(100_000.0), 37):
        reservoir.add(block)
    assert len(set(reservoir.rows)) == 1000
    assert np.histogram(reservoir.rows, 4, (0, 100_000))[0] == pytest.approx(250, abs=45)

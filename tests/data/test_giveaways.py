import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from socp_margin.data.giveaways import checking_columns
from socp_margin.notes import MarginWarning

RNG = np.random.default_rng(0)
Y = RNG.random(5000) < 0.1
NOISE = RNG.normal(size=5000)


def said(X, y=Y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with checking_columns(X, y), checking_columns(X, y):
            pass
    assert all(each.category is MarginWarning for each in caught)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("column", "words"),
    [
        (NOISE - 20 * Y, "one cut"),
        (Y ^ (np.arange(5000) % 400 == 0), "one cut"),
        (np.where(Y, "b", np.where(NOISE > 0, "a", "c")), "its value"),
        (np.where(Y, NOISE, np.nan), "its gaps"),
        (np.arange(5000) + 1000, "row id"),
    ],
)
def test_the_column_is_named_once(frame, column, words):
    (warning,) = said(frame({"x": NOISE, "status": column}))
    assert warning.startswith("'status'")
    assert words in warning


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas]
)
@pytest.mark.parametrize("positive", ["20", None])
def test_declared_codes_are_judged_as_a_category(form, positive):
    codes = pd.Categorical(np.where(Y, positive, np.where(NOISE > 0, "10", "30")))
    (warning,) = said(form(pd.DataFrame({"x": NOISE, "code": codes})))
    assert warning.startswith("'code' alone gives the class away")


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.coo_matrix])
def test_a_column_without_a_name_is_given_by_position(form):
    (warning,) = said(form(np.column_stack([NOISE, Y])))
    assert warning.startswith("Column 1 of X")


def test_honest_columns_pass(raw_cancer):
    assert not said(*raw_cancer)
    columns = {"strong": NOISE + 3 * Y, "MarriedID": NOISE > 0, "DeptID": np.arange(5000) % 9}
    assert not said(pd.DataFrame({**columns, "name": [f"P{i}" for i in range(5000)]}))


def test_chance_is_not_taken_for_a_leak():
    rng = np.random.default_rng(1)
    for rows in (4, 8, 12, 16):
        assert not said(rng.normal(size=(rows, 20_000)), np.arange(rows) % 2)

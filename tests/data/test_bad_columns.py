import numpy as np
import pandas as pd
import pytest

import socp_margin as sm

Y = np.arange(40) % 2
NUMBERS = pd.DataFrame({"x": np.arange(40) / 7, "a": np.inf, "b": [np.nan, *range(39)]})
TEXT = NUMBERS.assign(a=["K 4", *range(39)], b=[f"person {i}" for i in range(40)])


@pytest.mark.parametrize(("X", "listed"), [(NUMBERS.to_numpy(), "1, 2"), (TEXT, "'a', 'b'")])
def test_one_error_names_every_bad_column(X, listed):
    with pytest.raises(sm.InputError, match=f"2 columns .*: {listed}"):
        sm.MarginClassifier().fit(X, Y)
    with pytest.raises(sm.InputError, match=f"2 columns .*: {listed}"):
        sm.MarginProblem.from_data(X, Y, 0.3, 0.3)

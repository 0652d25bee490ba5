import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import socp_margin as sm
from socp_margin.data.kinds import ColumnKind, kind_of
from socp_margin.data.schema import Levels
from socp_margin.estimators.encoder import ColumnEncoder

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": np.where(rng.random(60) < 0.2, np.nan, rng.lognormal(3, 1, 60)),
        "job": ["clerk", "nurse", "smith"] * 20,
        "dose": rng.normal(5, 2, 60),
    }
)


def test_the_features_are_those_of_scikit_learns_transformers():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    theirs = make_column_transformer(
        (numbers, ["age", "dose"]),
        (MissingIndicator(), ["age"]),
        (OneHotEncoder(sparse_output=False), ["job"]),
    ).fit_transform(FRAME)
    encoder = ColumnEncoder().fit(FRAME)
    np.testing.assert_allclose(encoder.transform(FRAME), theirs * [1, 1, 2, 2, 2, 2], atol=1e-12)
    assert encoder.get_feature_names_out().tolist() == [
        *("age", "dose", "age is missing"),
        *("job = clerk", "job = nurse", "job = smith"),
    ]


def test_normal_scores_are_those_of_the_mid_ranks():
    """The first column is mostly zeros, which must not be sent to the far tail."""
    X = np.column_stack([np.r_[np.zeros(50), 2.0 ** np.arange(15)], rng.lognormal(0, 3, 65)])
    scores = stats.norm.ppf((stats.rankdata(X, axis=0) - 0.5) / 65)
    encoder = ColumnEncoder("quantile").fit(X)
    np.testing.assert_allclose(encoder.transform(X), stats.zscore(scores), atol=1e-9)
    beyond = encoder.transform([[-1, 1e300]])[0]
    assert beyond.tolist() == [encoder.transform(X)[:, 0].min(), encoder.transform(X)[:, 1].max()]


def test_every_kind_of_table_gives_the_same_features():
    expected = ColumnEncoder().fit_transform(FRAME)
    for table in (
        FRAME.to_numpy(),
        FRAME.to_numpy().tolist(),
        FRAME.convert_dtypes(),
        FRAME.astype({"job": "category"}),
        FRAME.assign(age=FRAME["age"].map(lambda age: "?" if np.isnan(age) else repr(age))),
        FRAME.assign(nothing=None),
        pa.table(FRAME),
    ):
        np.testing.assert_array_equal(ColumnEncoder().fit_transform(table), expected)
    np.testing.assert_array_equal(
        ColumnEncoder().fit(FRAME).transform(FRAME.iloc[:, ::-1]), expected
    )


def test_an_unseen_value_is_none_of_the_known_ones():
    new = FRAME[:3].assign(job=["NURSE", "pilot", None])
    with pytest.warns(UserWarning, match="2 in 'job'"):
        features = ColumnEncoder("none").fit(FRAME).transform(new)
    assert features[:, 3:].tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
)
def test_feature_names_pass_scikit_learns_checks(check):
    check("ColumnEncoder", ColumnEncoder())


def test_spellings_of_one_value():
    values = [
        "Yes",
        "yes ",
        "NO",
        "no",
        1.0,
        "01",
        "1.50",
        "1.5",
        "?",
        "",
        "Aa",
        "aa",
        "-0.5",
        "0.5",
    ]
    assert Levels().codes(values).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2.5", "?", "oops"], ColumnKind.NUMBER),
        ([f"{k} mg" for k in range(30)] * 9, ColumnKind.NUMBER),
        (["<5"] * 99 + [str(k) for k in range(5, 40)], ColumnKind.NUMBER),
        (["yes", "no", "?"] * 9, ColumnKind.CATEGORY),
        (["none", "mild", "severe"] * 9, ColumnKind.CATEGORY),
        ([f"{k}0-{k}9" for k in range(1, 9)] * 9, ColumnKind.CATEGORY),
        ([f"A{k}" for k in range(40, 60)] * 9, ColumnKind.CATEGORY),
        (["", "?", "NA"], ColumnKind.EMPTY),
        (["2024-01-05", "2024-01-06"] * 9, ColumnKind.DATE),
        (["5 Jan 2024", "Feb 6, 2024", "7.3.24", "12:30"] * 9, ColumnKind.DATE),
        ([f"P{k}" for k in range(40)], ColumnKind.ID),
        ([f"P{k}" for k in range(300)] * 9, ColumnKind.ID),
    ],
)
def test_kinds(cells, kind):
    assert kind_of({cell: cells.count(cell) for cell in cells}) == kind


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (
            FRAME.assign(id=[f"P{k}" for k in range(60)], day=pd.Timestamp("2024-01-05")),
            r"'id' \(ids or free text\), 'day' \(dates",
        ),
        (FRAME.assign(dose=[*range(59), "high"]), "'high' at row 59 .* of 'dose'"),
        (FRAME.assign(dose=np.inf), "'inf' at row 0"),
        (pd.DataFrame({"zip": pd.Categorical(range(1001))}), "1,001 values"),
    ],
)
def test_unusable_columns(frame, words):
    with pytest.raises(sm.InputError, match=words):
        ColumnEncoder().fit(frame)

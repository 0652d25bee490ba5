"""What a format declares is not guessed at again, and every format gives the same scores."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import socp_margin as sm
from socp_margin.estimators.encoder import ColumnEncoder

ROWS = 120
FIT = "--label y --max-fnr 0.3 --max-fpr 0.3 -o model.json"
X = np.random.default_rng(0).normal(size=ROWS).round(3)


def planted(values):
    """Rows whose class is told by every second value, and so by no line through the values."""
    places = np.arange(ROWS) % len(values)
    return pd.DataFrame({"x": X, "k": pd.Series([values[k] for k in places]), "y": places % 2})


def write(frame, name, categorical=False):
    if name.endswith("csv"):
        frame.to_csv(name, index=False)
    elif name.endswith("parquet"):
        frame.astype({"k": "category"} if categorical else {}).to_parquet(name)
    else:
        quoted = frame.k.map(repr, na_action="ignore")
        kind = "{" + ",".join(quoted.dropna().unique()) + "}" if categorical else "string"
        head = f"@attribute x real\n@attribute k {kind}\n@attribute y {{0,1}}\n@data\n"
        rows = frame.assign(k=quoted).to_csv(index=False, header=False, na_rep="?")
        Path(name).write_text(head + rows)
    return name


def scores(run, name):
    ran = run(f"predict model.json {name}")
    assert "Unseen" not in ran.err
    return pd.read_csv(io.StringIO(ran.out))["score"].to_numpy()


def levels():
    return sm.load("model.json")[0].columns_[1].levels


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("t.parquet", ["10", "20", "30"]),
        ("t.parquet", [10, 20, 30]),
        ("t.parquet", ["NA", None, "1.1", "1.10", "01", "1"]),
        ("t.arff", ["null", None, "?", "nan", "Red", "red"]),
    ],
)
def test_declared_levels_are_values_in_every_kind_of_file(values, name, run):
    frame = planted(values)
    run(f"fit {write(frame, name, categorical=True)} {FIT}")
    assert levels() == tuple("" if value is None else str(value) for value in values)
    found = scores(run, name)
    assert ((found > 0) == frame.y).all()
    for other in ("u.csv", "u.parquet"):
        np.testing.assert_allclose(scores(run, write(frame, other)), found)
    np.testing.assert_allclose(sm.load("model.json").decision_function(frame[["x", "k"]]), found)


@pytest.mark.parametrize("name", ["t.parquet", "t.arff"])
def test_a_string_is_no_gap_where_the_format_has_its_own(name, run):
    ran = run(f"fit {write(planted(['NA', None, 'EU']), name)} {FIT}")
    assert levels() == ("NA", "", "EU")
    assert "Merged" not in ran.out + ran.err


def test_a_text_file_says_what_it_merged_and_its_model_merges_it_everywhere(run):
    frame = planted(["NA", "EU", None, "AS"])
    ran = run(f"fit {write(frame, 't.csv')} {FIT}")
    assert "Merged with the gaps: 'NA' in k." in ran.out + ran.err
    assert levels() == ("", "EU", "AS")
    for other in ("u.arff", "u.parquet"):
        found = scores(run, write(frame, other, categorical=True))
        np.testing.assert_allclose(found, scores(run, "t.csv"))


@pytest.mark.parametrize("name", ["t.parquet", "t.arff"])
def test_a_declared_class_may_be_called_na(name, run):
    write(planted(["NA", "EU"]), name, categorical=True)
    run(f"fit {name} {FIT.replace('y', 'k')} --positive NA")
    assert sm.load("model.json").classes_.tolist() == ["EU", "NA"]
    as_text = write(planted(["NA", "EU"]), "u.csv")
    found = run(f"evaluate model.json {as_text} --label k")
    assert (found.status, found.err) == (0, "")


@pytest.mark.parametrize(
    "dates",
    [
        pd.period_range("1900", periods=ROWS, freq="Y"),
        pd.to_timedelta(np.arange(ROWS), "s"),
        pd.date_range("2020", periods=ROWS, tz="UTC"),
    ],
)
def test_typed_dates_are_dates(dates, run):
    frame = planted([0, 1]).assign(k=dates)
    assert "'k' (dates or times)" in run(f"fit {write(frame, 't.parquet')} {FIT}").err
    for table in (frame, parquet.read_table("t.parquet")):
        with pytest.raises(sm.InputError, match=r"'k' \(dates or times\)"):
            ColumnEncoder().fit(table)


def test_a_date_attribute_of_digits_is_a_date(run):
    path = Path(write(planted([20210624, 20190222]), "t.arff"))
    path.write_text(path.read_text().replace("string", "date yyyyMMdd"))
    assert "'k' (dates or times)" in run(f"fit t.arff {FIT}").err
    run(f"fit t.arff {FIT} --categorical k")
    assert levels() == ("20210624", "20190222")


@pytest.mark.parametrize("values", [["10", None, "30"], ["NA", None, "null"]])
@pytest.mark.parametrize("kind", ["pandas", "arrow", "pandas on arrow", "polars", "polars enum"])
def test_every_library_declares_a_category(kind, values):
    column = values * 4
    table = pa.table({"k": pa.array(column).dictionary_encode()})
    if kind == "pandas":
        table = pd.DataFrame({"k": pd.Categorical(column)})
    elif kind == "pandas on arrow":
        table = table.to_pandas(types_mapper=pd.ArrowDtype)
    elif kind != "arrow":
        pl = pytest.importorskip("polars")
        dtype = pl.Categorical if kind == "polars" else pl.Enum(values[::2])
        table = pl.DataFrame({"k": pl.Series(column, dtype=dtype)})
    encoder = ColumnEncoder("none").fit(table)
    assert encoder.columns_[0].levels == (values[0], "", values[2])
    np.testing.assert_array_equal(encoder.transform(table), np.tile(np.eye(3), (4, 1)))


@pytest.mark.parametrize("values", [["NA", None, "EU"], ["NA", None]])
def test_a_frames_string_is_a_value(values):
    encoder = ColumnEncoder().fit(pd.DataFrame({"k": values * 4}))
    assert encoder.columns_[0].levels == tuple(value or "" for value in values)


def test_one_refusal_names_every_bad_column_of_a_frame():
    frame = planted(["Jan-2018", "Feb-2018"]).assign(
        broken=["#NAME?"] * (ROWS - 1) + [1.5], ratio=[*X[1:], "#DIV/0!"], dose=[*X[1:], "high"]
    )
    with pytest.raises(sm.InputError) as refusal:
        ColumnEncoder().fit(frame)
    kinds, ratio, dose = str(refusal.value).splitlines()
    assert "'k' (dates or times), 'broken' (spreadsheet errors)" in kinds
    assert "'ratio', which is a spreadsheet error" in ratio
    assert "'dose', which is not a finite number" in dose


def test_a_spreadsheet_error_among_new_rows_is_named(run):
    frame = planted(["a", "b"])
    run(f"fit {write(frame, 't.csv')} {FIT}")
    write(frame.assign(x=[*X[1:], "#REF!"]), "u.csv")
    assert "'#REF!', which is a spreadsheet error" in run("predict model.json u.csv").err

"""Saving the steps that turn a table with text and gaps into features."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
)

import socp_margin as sm
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.fitted import TrainingLayout, layout_of, remember_layout
from tests.release.commands import PROJECT
from tests.saving.damage import damaged
from tests.support import DATA

pytestmark = [
    pytest.mark.filterwarnings(f"ignore:{words}")
    for words in ("Skipping features", "Found unknown categories", "Unseen categories", "All-NaN")
]


def table(seed, jobs, rows=120):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2

    def with_gaps(values, gap=np.nan):
        return pd.Series(np.where(rng.random(rows) < 0.15, gap, values), dtype=values.dtype)

    columns = {
        "age": with_gaps(rng.normal(40 + 20 * y, 5)),
        "dose": rng.lognormal(2 * y, 0.3).astype("f4"),
        "code": rng.integers(1, 4, rows),
        "job": with_gaps(rng.choice(np.array(jobs, object), rows, p=[0.5, 0.4, 0.06, 0.04])),
        "smokes": with_gaps(rng.choice(np.array(["yes", "no"], object), rows), None),
        "insured": rng.random(rows) < 0.5,
        "empty": np.nan,
    }
    return pd.DataFrame(columns), y


TRAIN, Y = table(0, ["clerk", "cook", "pilot", "größe"])
NEW, _ = table(1, ["clerk", "cook", "pilot", "unseen"])
NUMBERS, TEXT = ["age", "dose"], ["job", "smokes"]


def hot(**options):
    return OneHotEncoder(**{"handle_unknown": "ignore"} | options)


def quantiles(**options):
    return QuantileTransformer(n_quantiles=12, **options)


def usual(encoder=None, imputer=None, **options):
    numbers = make_pipeline(imputer or SimpleImputer(strategy="median"), StandardScaler())
    return ColumnTransformer(
        [("num", numbers, NUMBERS), ("cat", encoder or hot(), TEXT)], **options
    )


def filled(strategy, **options):
    return make_pipeline(SimpleImputer(strategy=strategy, **options), hot())


def everything():
    return make_column_transformer(
        (make_pipeline(quantiles(), SimpleImputer(add_indicator=True)), ["age", "empty"]),
        (hot(min_frequency=10, drop="first"), slice("job", "smokes")),
        ("drop", [5]),
        remainder="passthrough",
    )


ALL = slice(None)
CASES = {
    "usual": (usual(), ALL),
    "sparse": (usual(sparse_threshold=1.0), ALL),
    "weights": (usual(transformer_weights={"num": 2, "cat": np.float64(0.3)}), ALL),
    "short names": (usual(verbose_feature_names_out=False), ALL),
    "name format": (usual(verbose_feature_names_out="{feature_name}/{transformer_name}"), ALL),
    "indicator": (usual(imputer=SimpleImputer(add_indicator=True)), ALL),
    "first": (usual(hot(drop="first", dtype=np.float32)), ALL),
    "binary": (
        make_column_transformer(
            (hot(drop="if_binary"), ["insured", "code"]), (StandardScaler(), ["dose"])
        ),
        ALL,
    ),
    "drop given": (usual(hot(drop=["cook", None])), ALL),
    "categories given": (usual(hot(categories=[["pilot", "cook", np.nan], ["yes"]])), ALL),
    "infrequent": (usual(hot(min_frequency=0.2, handle_unknown="infrequent_if_exist")), ALL),
    "most": (usual(hot(max_categories=2, drop="if_binary")), ALL),
    "all infrequent": (usual(hot(max_categories=1)), ALL),
    "commonest text": (
        make_column_transformer(
            (filled("most_frequent", add_indicator=True), ["job"]), remainder=SimpleImputer()
        ),
        ["job", *NUMBERS],
    ),
    "constant text": (
        make_column_transformer(
            (filled("constant", missing_values=None), ["smokes"]), ("passthrough", ["dose"])
        ),
        ALL,
    ),
    "everything": (everything(), ALL),
    "selectors": (
        make_column_transformer(
            (SimpleImputer(), make_column_selector(dtype_include="number")),
            (hot(), make_column_selector(pattern="job|smokes")),
            (
                make_pipeline(SimpleImputer(), StandardScaler()),
                make_column_selector(pattern="none"),
            ),
        ),
        ALL,
    ),
    "mask": (make_column_transformer((SimpleImputer(), np.arange(7) < 2), (hot(), [-4])), ALL),
    "index": (make_column_transformer((SimpleImputer(), TRAIN.columns[:3])), ALL),
    "nested": (make_column_transformer((usual(), NUMBERS + TEXT), ("passthrough", ["code"])), ALL),
    "pandas": (
        make_pipeline(
            usual(hot(sparse_output=False), remainder="passthrough"),
            make_column_transformer((MinMaxScaler(), ["num__age"]), remainder="passthrough"),
        ).set_output(transform="pandas"),
        [*NUMBERS, *TEXT, "code"],
    ),
    "empty dropped": (SimpleImputer(add_indicator=True), [*NUMBERS, "empty"]),
    "empty kept": (SimpleImputer(keep_empty_features=True), [*NUMBERS, "empty"]),
    "constant": (SimpleImputer(strategy="constant", fill_value=-1), NUMBERS),
    "NA": (SimpleImputer(missing_values=pd.NA, add_indicator=True), NUMBERS),
    "code for a gap": (SimpleImputer(missing_values=1, add_indicator=True), ["dose", "code"]),
    "normal": (make_pipeline(quantiles(output_distribution="normal"), SimpleImputer()), NUMBERS),
    **{
        f"encoder {scale}": (ColumnEncoder(scale), ALL)
        for scale in ("standard", "quantile", "none")
    },
    "encoder without numbers": (ColumnEncoder(impute=False), TEXT),
}


def classified(steps):
    return make_pipeline(clone(steps), sm.MarginClassifier(0.99, 0.99, shrinkage=0.01))


def certified(estimator):
    return sm.CertifiedClassifier(estimator, max_fnr=0.3, random_state=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, new, path):
    sm.save(model, path)
    loaded = sm.load(path)
    assert loaded.decision_function(new).tobytes() == model.decision_function(new).tobytes()
    return loaded


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_pipeline_is_the_same_bit_for_bit(case, path):
    steps, columns = CASES[case]
    train, new = TRAIN.loc[:, columns], NEW.loc[:, columns]
    model = classified(steps).fit(train, Y)
    loaded = reloaded(model, new, path)
    assert type(loaded[0].transform(new)) is type(model[0].transform(new))
    assert list(loaded[:-1].get_feature_names_out()) == list(model[:-1].get_feature_names_out())
    assert getattr(loaded[0], "output_indices_", None) == getattr(model[0], "output_indices_", None)
    refitted = clone(loaded).fit(train, Y)
    np.testing.assert_allclose(refitted.decision_function(new), model.decision_function(new))


def test_columns_are_found_by_name_and_unknown_categories_stay_errors(path):
    model = certified(classified(usual(OneHotEncoder()))).fit(TRAIN, Y)
    loaded = reloaded(model, TRAIN[[*TEXT, *NUMBERS]], path)
    with pytest.raises(ValueError, match="unseen"):
        loaded.predict(NEW)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_arrays(form, path):
    steps = make_column_transformer((SimpleImputer(), slice(0, 2)), remainder="passthrough")
    train, new = (rows[[*NUMBERS, "code"]].to_numpy() for rows in (TRAIN, NEW))
    model = classified(steps).fit(form(train), Y)
    reloaded(model, new, path)
    reloaded(model, form(new), path)


def test_a_model_of_named_columns_opens_without_pandas(path):
    sm.save(classified(usual()).fit(TRAIN, Y), path)
    script = (
        "from tests.release.default_install import hide_the_extras; hide_the_extras(); "
        "import sys, socp_margin as sm; "
        "print(sm.load(sys.argv[1])[0].get_feature_names_out()[0])"
    )
    command = [sys.executable, "-c", script, path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT)
    assert done.stdout == "num__age\n", done.stderr


def test_the_layout_counts_columns_before_they_are_expanded(path):
    model = certified(classified(ColumnEncoder())).fit(TRAIN, Y)
    remember_layout(
        model, layout := TrainingLayout(9, [1, 2, 3, 4, 5, 7, 8], "outcome", ["a", "b"])
    )
    assert layout_of(reloaded(model, NEW, path).estimator_[-1]) == layout


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (usual(imputer=FunctionTransformer(np.nan_to_num)), "'num'.*a FunctionTransformer"),
        (usual(imputer=SimpleImputer(strategy=np.max)), "'num'.*strategy of a SimpleImputer"),
        (usual(hot(feature_name_combiner="{}{}".format)), "'cat'.*feature_name_combiner"),
        (usual(verbose_feature_names_out="{}{}".format), "verbose_feature_names_out.*function"),
        (
            make_column_transformer((hot(), ["day"]), ("passthrough", ["dose"])),
            "'onehotencoder'.*datetime64",
        ),
    ],
)
def test_what_cannot_be_saved_is_named(steps, cause, path):
    model = classified(steps).fit(TRAIN.assign(day=np.datetime64("2020-01-01")), Y)
    with pytest.raises(sm.InputError, match=cause):
        sm.save(model, path)
    assert not path.exists()


@pytest.mark.parametrize("name", ["columns", "encoder"])
def test_version_2_still_opens(name, path):
    """The scores were recorded from the fitted models, before they were saved."""
    recorded = json.loads((DATA / "model-v2-scores.json").read_text())
    rows = pd.DataFrame(recorded["rows"], dtype=object).astype(recorded["dtypes"])
    rows["job"] = rows["job"].where(rows["job"].notna(), np.nan)
    model = sm.load(fixture := DATA / f"model-v2-{name}.json")
    np.testing.assert_allclose(model.decision_function(rows), recorded[name], atol=1e-9)
    sm.save(model, path)
    assert json.loads(path.read_text())["model"] == json.loads(fixture.read_text())["model"]


@pytest.mark.parametrize("name", ["columns", "encoder"])
def test_damage_to_any_field_is_a_clear_error_or_harmless(name, path):
    refused = 0
    for change, text in damaged(
        (DATA / f"model-v2-{name}.json").read_text(), ("delete", "text", -1)
    ):
        path.write_text(text)
        try:
            loaded = sm.load(path)
        except sm.InputError:
            refused += 1
        else:
            same_table = list(getattr(loaded, "feature_names_in_", ())) == list(NEW)
            if same_table and not {"name", "missing_values"} & set(change):
                assert np.isfinite(loaded.decision_function(NEW[:4])).all(), change
    assert refused > 200


@pytest.mark.parametrize("dtype", [object, float])
def test_a_constant_imputer_loads_as_any_release_of_scikit_learn_saved_it(dtype, path):
    X = np.array([[0, 1], [1, np.nan], [0.5, 0], [8, 9], [9, np.nan], [9, 7]])
    model = make_pipeline(SimpleImputer(strategy="constant", fill_value=4), sm.MarginClassifier())
    expected = model.fit(X, [0, 0, 0, 1, 1, 1]).decision_function(X)
    model[0].statistics_ = model[0].statistics_.astype(dtype)
    sm.save(model, path)
    np.testing.assert_array_equal(sm.load(path).decision_function(X), expected)

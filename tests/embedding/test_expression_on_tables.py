from contextlib import chdir

import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.pipeline import make_pipeline

import socp_margin as sm
from socp_margin.cli import main
from socp_margin.estimators.encoder import ColumnEncoder

rng = np.random.default_rng(0)
y = np.arange(300) % 2
JOBS = ["clerk", "cook", "nurse"]
TABLE = pd.DataFrame(
    {
        "job": np.where(rng.random(300) < 0.6 * y, "cook", rng.choice([*JOBS, None], 300)),
        "noise": rng.normal(size=300),
        "age": 40 + 9 * (rng.normal(size=300) + 1.5 * y),
        "grade": pd.Categorical(rng.integers(1, 4, 300)),
        "debt": np.where(rng.random(300) < 0.1 + 0.1 * y, np.nan, rng.normal(size=300) - 2 * y),
    }
)
ROW = {"job": "nurse", "noise": 0.5, "age": 51.0, "grade": 2, "debt": -1.0}


def encoded(scale="standard", **settings):
    return make_pipeline(ColumnEncoder(scale), sm.MarginClassifier(shrinkage=0.1, **settings))


def score(model, row):
    return pytest.approx(model.decision_function(pd.DataFrame([row]))[0])


@pytest.fixture(scope="module")
def plain():
    return encoded().fit(TABLE, y)


@pytest.fixture(scope="module", params=["tuned", "certified", "command line"])
def model(request, tmp_path_factory):
    if request.param == "tuned":
        linear = {"kernels": ("linear",), "scales": ("standard",)}
        return sm.MarginClassifierCV(0.2, cv=2, pos_label=0, random_state=0, **linear).fit(TABLE, y)
    if request.param == "certified":
        return sm.CertifiedClassifier(max_fnr=0.2, random_state=0).fit(TABLE, y)
    with chdir(tmp_path_factory.mktemp("fit")):
        TABLE.assign(y=y).to_csv("rows.csv", index=False)
        command = "fit rows.csv --label y --positive 0 --max-fnr 20% --categorical grade"
        flags = "--tune --folds 2 --scale standard --kernel linear -o model.json"
        with pytest.raises(SystemExit, match=r"^0$"):
            main([*command.split(), *flags.split()])
        return sm.load("model.json")


def test_fixed_rows_score_as_the_model_does_with_their_gaps(model):
    rows = TABLE[:40]
    assert rows.job.isna().any()
    assert rows.debt.isna().any()
    expected = pytest.approx(model.decision_function(rows))
    assert [sm.decision_expression(model, row) for _, row in rows.iterrows()] == expected
    assert [sm.decision_expression(model, row) for row in rows.to_numpy()] == expected


def test_a_category_is_a_mapping_to_cvxpy_expressions(model):
    jobs = dict(zip([*JOBS, None], cp.Variable(4, value=[0, 0, 1, 0]), strict=True))
    x = {**ROW, "job": jobs, "debt": cp.Variable(value=-1.0), "unrelated": "text"}
    assert sm.decision_expression(model, x).value == score(model, ROW)


def test_a_pyomo_model_finds_the_job_that_scores_least(plain):
    m = pyo.ConcreteModel()
    m.job = pyo.Var(JOBS, bounds=(0, 1))
    m.age = pyo.Var(bounds=(30, 60))
    m.one = pyo.Constraint(expr=sum(m.job.values()) == 1)
    m.score = pyo.Objective(expr=sm.decision_expression(plain, {**ROW, "job": m.job, "age": m.age}))
    corners = pd.DataFrame([{**ROW, "job": job, "age": age} for job in JOBS for age in (30, 60)])
    assert sm.solve(m).objective == pytest.approx(plain.decision_function(corners).min())


def test_a_value_is_spelt_as_in_a_row(plain):
    x = {**ROW, "job": " Nurse", "grade": "2.0"}
    assert sm.decision_expression(plain, x) == score(plain, ROW)


@pytest.mark.filterwarnings("ignore:Unseen categories")
@pytest.mark.parametrize("job", ["vet", {"cook": 0, "vet": 1}])
def test_a_value_that_training_never_saw_scores_as_in_a_row_with_a_warning(plain, job):
    with pytest.warns(sm.MarginWarning, match="never saw 'vet' in 'job'.*'cook'"):
        found = sm.decision_expression(plain, {**ROW, "job": job})
    assert found == score(plain, {**ROW, "job": "vet"})


def test_only_the_chosen_columns_are_needed():
    model = encoded(max_features=2).fit(TABLE, y)
    expected = score(model, ROW)
    assert sm.decision_expression(model, {"debt": -1, "age": 51}) == expected
    assert sm.decision_expression(model, {2: 51, 4: -1}) == expected
    assert sm.decision_expression(model, [None, None, 51, "any", -1]) == expected
    assert sm.decision_expression(model, cp.Constant([51, -1])).value == expected
    assert sm.decision_expression(model, cp.Constant([9, 9, 51, 9, -1])).value == expected
    for wrong in ({"Age": 51, "Debt": -1}, {1: 51, 4: -1}, [1, 2, 3], cp.Variable(3)):
        with pytest.raises(sm.InputError, match=r"chose:? 'age', 'debt'"):
            sm.decision_expression(model, wrong)


def test_a_column_that_was_empty_is_not_needed():
    model = encoded().fit(TABLE.assign(notes=np.nan), y)
    assert sm.decision_expression(model, ROW) == score(model, ROW)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (cp.Variable(5), "categories: 'job', 'grade'"),
        ({**ROW, "job": {"cook": "yes"}}, "holds 'yes' for 'job'"),
        ({**ROW, "job": cp.Variable()}, "'job' is a category"),
        ({**ROW, "job": pyo.Var()}, "'job' is a category"),
        ({**ROW, "age": "old"}, "holds 'old' for 'age'"),
        ({**ROW, "age": np.inf}, "holds inf for 'age'"),
        ({"age": 3}, "lacks .'job'"),
    ],
)
def test_bad_entries_are_named(plain, x, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.decision_expression(plain, x)


@pytest.mark.parametrize(
    ("settings", "cause"), [({"scale": "quantile"}, "normal scores"), ({"kernel": "rbf"}, "kernel")]
)
def test_a_refusal_names_the_arguments_that_avoid_it(settings, cause):
    with pytest.raises(sm.InputError, match=cause) as caught:
        sm.decision_expression(encoded(**settings).fit(TABLE, y), ROW)
    for remedy in 'scales=("standard",)', 'kernels=("linear",)', "--scale standard --kernel linear":
        assert remedy in str(caught.value)

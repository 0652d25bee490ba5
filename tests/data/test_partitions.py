"""Dask input, on a real cluster of two worker processes."""

import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import socp_margin as sm
from tests.patients import by_hand
from tests.support import blobs, relative

X, Y = blobs(rows=200)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(y=np.array(["well", "sick"])[Y])
W = by_hand(X, Y == 1, scale=False)[1]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def fit(X, y, **options):
    return sm.MarginClassifier(0.3, 0.4, **options).fit(X, y)


@pytest.mark.parametrize("labels", ["dask", "numpy"])
def test_arrays_chunked_any_way(client, labels):
    order = np.argsort(Y)  # so that most chunks hold one class
    rows = da.from_array(X[order], chunks=((0, 1, 99, 250, 50), (3, 1)))
    model = fit(rows, da.from_array(Y[order], chunks=70) if labels == "dask" else Y[order])
    assert relative(model.coef_[0], W) < 1e-7
    assert (model.predict(rows).compute() == model.predict(X[order])).all()


def test_frames(client):
    frame = dd.from_pandas(FRAME, npartitions=7)
    rows = frame[list("abcd")]
    model = fit(rows, frame["y"], pos_label="sick")
    assert relative(-model.coef_[0], W) < 1e-7
    assert model.feature_names_in_.tolist() == list("abcd")
    solution = sm.solve(sm.MarginProblem.from_data(rows, frame["y"], 0.3, 0.4, pos_label="sick"))
    assert relative(solution.w, W) < 1e-7
    assert (solution.predict(frame).compute() == solution.predict(X)).all()
    np.testing.assert_allclose(
        model.decision_function(rows).compute(), -solution.decision_function(X)
    )


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kind", ["frame", "array"])
def test_score(client, kind):
    columns, flipped = list("abcd"), np.arange(400) % 4 == 0
    model = fit(FRAME[columns] if kind == "frame" else X, FRAME["y"], pos_label="sick")
    said = model.predict(FRAME[columns] if kind == "frame" else X)
    truth = FRAME.assign(y=np.where(flipped, np.where(said == "sick", "well", "sick"), said))
    frame = dd.from_pandas(truth.assign(weight=1 + 2 * flipped), npartitions=7)
    rows = frame[columns] if kind == "frame" else da.from_array(X, chunks=(90, 4))
    assert model.score(rows, frame["y"]) == model.score(rows, truth["y"]) == 0.75
    assert model.score(rows, frame["y"], frame["weight"]) == 0.5


def test_weighted_moments_far_from_zero(client):
    rows, weights = np.round(X * 1024) / 1024, np.arange(400) // 100
    moments = sm.Moments.from_data(da.from_array(rows + 1e9, chunks=(20, 4)), weights)
    np.testing.assert_allclose(
        moments.covariance, np.cov(rows.T, fweights=weights, bias=True), rtol=1e-12
    )


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_each_partition_is_read_once_and_no_rows_travel(client, tmp_path, kind):
    def read(i):
        with (tmp_path / str(i)).open("a") as log:
            log.write("read")
        y = np.arange(50_000) % 2
        return np.column_stack(
            [np.random.default_rng(i).normal(size=(50_000, 4)) + 3 * y[:, None], y]
        )

    if kind == "array":
        data = da.concatenate(
            [da.from_delayed(dask.delayed(read)(i), (50_000, 5), float) for i in range(8)]
        )
        rows, labels = data[:, :4], data[:, 4]
    else:
        columns = list("abcdy")
        data = dd.from_map(
            lambda i: pd.DataFrame(read(i), columns=columns),
            range(8),
            meta=dict.fromkeys(columns, float),
        )
        rows, labels = data[columns[:4]], data["y"]
    before = sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())
    assert fit(rows, labels).distance_ == pytest.approx(6 - np.sqrt(7 / 3) - np.sqrt(1.5), rel=0.01)
    after = sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["read"] * 8
    assert after - before < 50_000  # one partition's labels alone are eight times that


def test_a_worker_lost_midway(client, tmp_path):
    died = str(tmp_path / "died")

    def read(block, block_info=None):
        if block_info[0]["chunk-location"][0] == 10 and not Path(died).exists():
            Path(died).touch()
            os._exit(1)
        return block

    rows = da.from_array(X, chunks=(20, 4)).map_blocks(read, meta=np.empty((0, 0)))
    assert relative(fit(rows, Y).coef_[0], W) < 1e-7
    assert Path(died).exists()
    client.wait_for_workers(2, timeout=60)


def test_errors_name_the_partition_or_the_remedy(client):
    holed = X.copy()
    holed[205, 1] = np.nan
    with pytest.raises(sm.InputError, match="partition 2: X holds NaN at row 5, column 1"):
        fit(da.from_array(holed, chunks=(100, 4)), Y)
    rows = da.from_array(X, chunks=(100, 4))
    with pytest.raises(sm.InputError, match="X has 400 rows"):
        fit(rows, Y[1:])
    with pytest.raises(sm.InputError, match="4 classes"):
        fit(rows, np.arange(400) // 100)
    with pytest.raises(sm.InputError, match="not partitioned as X is"):
        fit(dd.from_pandas(FRAME[["a"]], npartitions=3), Y)
    with pytest.raises(sm.InputError, match="linear kernel"):
        fit(rows, Y, kernel="rbf")
    with pytest.raises(sm.InputError, match="y is None"):
        fit(rows, None)
    with pytest.raises(sm.InputError, match="No row has any weight"):
        sm.MarginClassifier().fit(rows, Y, sample_weight=np.zeros(400))


def test_lazy_scores_are_those_of_the_model_as_it_was(client):
    rows, model = da.from_array(X, chunks=(100, 4)), fit(X, Y)
    expected, scores, labels = (
        model.decision_function(X),
        model.decision_function(rows),
        model.predict(rows),
    )
    model.fit(X, 1 - Y)
    np.testing.assert_allclose(scores.compute(), expected)
    assert (labels.compute() == (expected > 0)).all()


def test_partial_fit_reduces_on_the_workers(client, monkeypatch):
    monkeypatch.setattr(da.Array, "__array__", None)  # which would collect the rows here
    model = sm.MarginClassifier(0.3, 0.4).partial_fit(X[:100], Y[:100])
    model.partial_fit(da.from_array(X[100:], chunks=(100, 4)), Y[100:])
    assert relative(model.coef_[0], W) < 1e-7


def shuffled(how):
    """A frame whose rows lie in another order at each run, with classes that are far apart."""
    table = pd.DataFrame(X + 20 * Y[:, None], columns=list("abcd"))
    frame = dd.from_pandas(table.assign(y=Y, key=np.arange(400) % 7, weight=1.0 + Y), npartitions=4)
    if how == "set_index":
        return table, frame.set_index("key", shuffle_method="disk")
    keys = dd.from_pandas(pd.DataFrame({"key": range(7)}), npartitions=3)
    return table, frame.merge(keys, on="key", broadcast=False, shuffle_method="disk")


@pytest.mark.parametrize("how", ["set_index", "merge"])
@pytest.mark.filterwarnings("ignore:.*gives the class away")
def test_rows_stay_paired_through_a_shuffle(how):
    table, frame = shuffled(how)
    rows = frame[list("abcd")]
    with dask.config.set(scheduler="threads"):
        models = [
            fit(rows, frame["y"]),
            sm.MarginClassifierCV(kernels=("linear",), cv=2, random_state=0).fit(table, Y),
            sm.CertifiedClassifier(max_fnr=0.1, max_fpr=0.1, random_state=0).fit(table, Y),
        ]
        for model in models:
            expected = np.average(model.predict(table) == Y, weights=1 + Y)
            assert model.score(rows, frame["y"], frame["weight"]) == expected > 0.95
        both = frame[[*"abcd", "y"]].to_dask_array(lengths=True)
        assert relative(fit(both[:, :4], both[:, 4]).coef_, models[0].coef_) < 1e-7


@pytest.mark.parametrize("how", ["set_index", "merge"])
@pytest.mark.filterwarnings("ignore:.*gives the class away")
def test_rows_from_two_runs_of_a_shuffle_are_refused(how):
    table, frame = shuffled(how)
    model = fit(table.to_numpy(), Y)

    def problem(X, y):
        return sm.MarginProblem.from_data(X, y, 0.3, 0.4)

    def arrays(frame):
        return [frame[each].to_dask_array(lengths=True) for each in (list("abcd"), "y")]

    with dask.config.set(scheduler="threads"):
        rows, labels = arrays(frame)
        for pair in [(rows, labels), (rows, Y), (table.to_numpy(), frame["y"])]:
            for call in (fit, model.score, model.partial_fit, problem):
                with pytest.raises(sm.InputError, match=r"X and y cannot be paired.*persist"):
                    call(*pair)
        assert relative(fit(*arrays(frame.persist())).coef_, model.coef_) < 1e-7

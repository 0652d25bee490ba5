"""The command and the estimators, given the same rows, train the same model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm

FIT = "fit t.csv --label y --max-fnr 10% -o m.json --json"
TUNE = "--tune --kernel linear"


def sites(rows, seed):
    """Illness shows strongly in a, but at the small site only in b."""
    rng = np.random.default_rng(seed)
    y, small = rng.random(rows) < 0.5, rng.random(rows) < 0.12
    X = rng.standard_normal((rows, 2)) + y[:, None] * np.where(small[:, None], [0, 3], [5, 0])
    return pd.DataFrame(X, columns=["a", "b"]), y.astype(int), np.where(small, "small", "large")


X, y, SITE = sites(4000, seed=0)
SUBJECT = np.arange(len(y)) // 2
NEW_X, NEW_Y, NEW_SITE = sites(40_000, seed=1)


class CommandsSeed(np.random.RandomState):
    """Shuffles as the command does, so that both hold out the same rows."""

    def __init__(self):
        super().__init__()
        self.permutation = np.random.default_rng(0).permutation


def by_command(run, flags, **columns):
    X.assign(y=y, **columns).to_csv("t.csv", index=False)
    flags += "".join(f" --{name} {name}" for name in columns)
    assert run(f"{FIT} {flags}").status == 0
    return sm.load("m.json")


def false_alarms(model):
    return model.predict(NEW_X)[NEW_Y == 0].mean()


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("divided", [False, True])
def test_both_certify_the_same_model(run, tuned, grouped, divided):
    columns = {}
    if grouped:
        columns["group"] = SUBJECT
    if divided:
        columns["subgroup"] = SITE
    command = by_command(run, f"--confidence 95% {TUNE if tuned else ''}", **columns)

    if tuned:
        scorer = sm.MarginClassifierCV(kernels=["linear"], random_state=0)
    else:
        scorer = make_pipeline(StandardScaler(), sm.MarginClassifier())
    python = sm.CertifiedClassifier(scorer, max_fnr=0.1, random_state=CommandsSeed())
    python.fit(X, y, groups=columns.get("group"), subgroups=columns.get("subgroup"))

    assert type(command.estimator_) is type(python.estimator_)
    assert command.certificate_.n_positive == python.certificate_.n_positive
    assert command.certificate_.n_negative == python.certificate_.n_negative
    if not tuned:
        assert hasattr(command.estimator_[-1], "binding_") == divided
        assert hasattr(python.estimator_[-1], "binding_") == divided
    if columns:
        np.testing.assert_allclose(
            command.decision_function(NEW_X), python.decision_function(NEW_X), atol=1e-4
        )
    else:
        # A plain file is divided by a stride, in constant memory, so other rows are held out.
        assert (command.predict(NEW_X) == python.predict(NEW_X)).mean() > 0.97


def test_the_command_trains_for_the_subgroups(run):
    """A plane for the classes as wholes ignores b, and must alarm often to catch the small site."""
    model = by_command(run, "--confidence 95% --report r.html", subgroup=SITE)
    assert false_alarms(model) < 0.25
    assert model.predict(NEW_X)[(NEW_Y == 1) & (NEW_SITE == "small")].mean() > 0.9


@pytest.mark.parametrize("columns", [{}, {"group": SUBJECT}])
def test_both_tune_the_same_model(run, columns):
    command = by_command(run, TUNE, **columns)
    python = sm.MarginClassifierCV(0.1, kernels=["linear"], random_state=0)
    python.fit(X, y, groups=columns.get("group"))
    assert command.best_params_ == python.best_params_
    np.testing.assert_allclose(
        command.decision_function(NEW_X), python.decision_function(NEW_X), atol=1e-6
    )

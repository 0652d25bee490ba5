import threading

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from tests.support import blobs

X, y = blobs(rows=150, shift=0.7)
OTHER = blobs(rows=60, shift=0.7)


def margin(pos_label=0):
    return sm.MarginClassifier(pos_label=pos_label)


def search(estimator, **grid):
    return GridSearchCV(estimator, grid, cv=2)


def certified(scorer, **options):
    return sm.CertifiedClassifier(scorer, max_fnr=0.1, random_state=0, **options)


NESTED = {
    "search": lambda: search(margin()),
    "grid": lambda: search(margin(None), pos_label=[0]),
    "step in a grid": lambda: GridSearchCV(
        make_pipeline(margin(None)), [{"marginclassifier": [margin()]}], cv=2
    ),
    "calibrated": lambda: CalibratedClassifierCV(make_pipeline(StandardScaler(), margin()), cv=2),
    "fitted search": lambda: search(margin(None), pos_label=np.array([0])).fit(*OTHER),
    "frozen": lambda: FrozenEstimator(search(margin()).fit(*OTHER)),
    "tuned": lambda: sm.MarginClassifierCV(pos_label=0, kernels=("linear",), cv=2),
}


@pytest.mark.parametrize("name", NESTED)
def test_pos_label_is_found_at_any_depth(name):
    model = certified(NESTED[name]()).fit(X, y)
    assert model.pos_label_ == 0
    assert (model.predict(X[y == 0]) != 0).mean() < 0.1


def test_an_ensemble_recodes_its_members_labels():
    voting = VotingClassifier([("only", CalibratedClassifierCV(margin(1), cv=2))], voting="soft")
    assert certified(voting).fit(X, y + 1).pos_label_ == 2


def test_labels_that_conflict_must_be_settled():
    scorer = search(margin(None), pos_label=[0, 1])
    with pytest.raises(sm.InputError, match="names both 0 and 1"):
        certified(scorer).fit(X, y)
    assert certified(scorer, pos_label=1).fit(X, y).pos_label_ == 1


@pytest.mark.parametrize("wrap", [lambda fitted: fitted, FrozenEstimator])
def test_refitting_the_scorer_leaves_the_certified_model_alone(wrap):
    scorer = LogisticRegression().fit(*OTHER)
    model = certified(wrap(scorer)).fit(X, y)
    before = model.decision_function(X)
    scorer.fit(X, 1 - y)
    assert (model.decision_function(X) == before).all()


def test_a_scorer_that_cannot_be_copied_is_warned_of():
    scorer = LogisticRegression().fit(*OTHER)
    scorer.lock = threading.Lock()
    with pytest.warns(UserWarning, match="cannot be copied"):
        certified(scorer).fit(X, y)


def test_groups_reach_a_search_inside_a_pipeline():
    scorer = make_pipeline(StandardScaler(), GridSearchCV(margin(), {}, cv=GroupKFold(2)))
    assert certified(scorer).fit(X, y, np.arange(300) // 2).estimator_[-1].n_splits_ == 2


def test_a_tuned_scorer_takes_text_gaps_groups_and_the_certified_rate():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "kind": np.where(X[:, 2] > 0, "a", None)})
    frame.loc[::7, "x"] = np.nan
    tuned = sm.MarginClassifierCV(kernels=("linear",), cv=2, random_state=0)
    model = certified(tuned, pos_label=0).fit(frame, y, np.arange(300) // 2)
    assert (model.estimator_.max_fnr, model.estimator_.pos_label_) == (0.1, 0)
    assert (model.predict(frame)[y == 0] != 0).mean() < 0.1


def solution_for(labels, pos_label):
    rows, sick = blobs(rows=60)
    y = np.where(sick, *labels)
    return sm.solve(sm.MarginProblem.from_data(rows, y, 0.45, 0.45, pos_label=pos_label))


@pytest.mark.parametrize("wrap", [lambda solution: solution, FrozenEstimator])
@pytest.mark.parametrize("labels", [(0, 1), ("ill", "well"), (-1, 1)])
@pytest.mark.parametrize("named", [True, False])
def test_a_solution_whose_positive_label_sorts_first(tmp_path, wrap, labels, named):
    rows, sick = blobs(rows=150)
    swapped = certified(solution_for((1, 0), 1)).fit(rows, sick)
    model = certified(wrap(solution_for(labels, labels[0])), pos_label=labels[0] if named else None)
    model.fit(rows, np.where(sick, *labels))
    assert model.certificate_ == swapped.certificate_
    sm.save(model, tmp_path / "model.json")
    for each in (model, sm.load(tmp_path / "model.json")):
        assert (each.predict(rows) == np.where(swapped.predict(rows), *labels)).all()


def test_a_solution_from_moments_scores_pos_label_high(tmp_path):
    rows, sick = blobs(rows=150)
    moments = (sm.Moments.from_data(rows[sick == k]) for k in (1, 0))
    solution = sm.solve(sm.MarginProblem(*moments, 0.45, 0.45))
    expected = np.where(certified(solution).fit(rows, sick).predict(rows), "ill", "well")
    model = certified(solution, pos_label="ill").fit(rows, np.where(sick, "ill", "well"))
    sm.save(model, tmp_path / "model.json")
    assert (model.predict(rows) == expected).all()
    assert (sm.load(tmp_path / "model.json").predict(rows) == expected).all()
    assert set(solution.predict(rows)) == {0, 1}


@pytest.mark.parametrize("kind", [int, bool])
def test_a_solution_from_moments_whose_positive_class_is_labelled_0(kind):
    rows, sick = blobs(rows=150)
    moments = (sm.Moments.from_data(rows[sick == k]) for k in (1, 0))
    solution = sm.solve(sm.MarginProblem(*moments, 0.45, 0.45))
    with pytest.raises(sm.InputError, match=r"label 0 higher.*swap the labels"):
        certified(solution, pos_label=kind(0)).fit(rows, (1 - sick).astype(kind))
    # With the labels as the solution has them, either class may be the one that is certified.
    assert (
        certified(solution, pos_label=kind(0)).fit(rows, sick.astype(kind)).score(rows, sick) > 0.7
    )


def test_a_scorer_whose_classes_are_not_sorted():
    scorer = LogisticRegression().fit(OTHER[0], 1 - OTHER[1])
    scorer.classes_ = np.array([1, 0])
    expected = certified(LogisticRegression().fit(*OTHER)).fit(X, y).predict(X)
    assert (certified(scorer).fit(X, y).predict(X) == expected).all()


def test_an_unfitted_pipeline_that_ends_frozen():
    frozen = FrozenEstimator(LogisticRegression().fit(*OTHER))
    model = certified(make_pipeline(StandardScaler(), frozen)).fit(X, y)
    assert model.estimator_[0].n_samples_seen_ + model.certificate_.n_positive < 300
    assert (model.estimator_[-1].coef_ == frozen.coef_).all()
    fitted = make_pipeline(StandardScaler().fit(OTHER[0]), frozen)
    assert certified(fitted).fit(X, y).certificate_.n_positive == 150


class Recording(LogisticRegression):
    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return super().fit(X, y)


@pytest.mark.parametrize(("routing", "asked"), [(False, None), (True, None), (True, "subject")])
@pytest.mark.parametrize("searched", [False, True])
def test_groups_reach_a_step_that_takes_them(routing, asked, searched):
    with config_context(enable_metadata_routing=routing):
        step = Recording().set_fit_request(groups=asked) if asked else Recording()
        scorer = make_pipeline(StandardScaler(), make_pipeline(step))
        scorer = GridSearchCV(scorer, {}, cv=GroupKFold(2)) if searched else scorer
        fitted = certified(scorer).fit(X, y, np.arange(300) // 2).estimator_
    fitted = fitted.best_estimator_ if searched else fitted
    assert len(fitted[-1][-1].groups_) == fitted[0].n_samples_seen_


def test_routed_groups_reach_a_tuned_step():
    tuned = sm.MarginClassifierCV(kernels=("linear",), cv=GroupKFold(2))  # It fails without them.
    with config_context(enable_metadata_routing=True):
        model = certified(make_pipeline(StandardScaler(), tuned)).fit(X, y, np.arange(300) // 2)
    assert model.certificate_.fnr_bound <= 0.1


def test_groups_that_cannot_be_passed_are_warned_of():
    with pytest.warns(UserWarning, match="groups cannot reach the Recording"):
        certified(CalibratedClassifierCV(Recording(), cv=2)).fit(X, y, np.arange(300) // 2)


def test_a_pipeline_that_ends_in_a_solution_is_refused():
    scorer = make_pipeline(StandardScaler().fit(X), solution_for((0, 1), 0))
    with pytest.raises(sm.InputError, match="cannot end in a Solution"):
        certified(scorer).fit(X, y)

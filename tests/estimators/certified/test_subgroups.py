import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from socp_margin.data.batches import Batches
from socp_margin.data.groups import as_groups
from socp_margin.estimators.certified.calibration import Calibration
from tests.estimators.certified.test_calibration import Unfitted
from tests.estimators.certified.test_classifier import FirstColumn

pytestmark = pytest.mark.filterwarnings("ignore:This classifier is hardly better")


def cells(sizes, rng=None):
    """Scores N(mean, 1), from {(subgroup, label): (rows, mean)}."""
    rng, rows = rng or np.random.default_rng(0), [size for size, _ in sizes.values()]
    means = np.repeat([mean for _, mean in sizes.values()], rows)
    site, y = (np.repeat(each, rows) for each in zip(*sizes, strict=True))
    return rng.normal(means)[:, None], y, site


def is_broken(model, means):
    found, cut = model.certificate_, model.threshold_
    return any(stats.norm.cdf(cut - means[k, 1]) > b for k, b in found.fnr_bounds.items()) or any(
        stats.norm.sf(cut - means[k, 0]) > b for k, b in found.fpr_bounds.items()
    )


def chance_of_passing(rows, rate, risk, true_rate):
    """That so few held-out rows are errors at a threshold with this true rate as are allowed."""
    allowed = np.flatnonzero(stats.binom.cdf(np.arange(rows), rows, rate) <= risk)[-1]
    return stats.binom.cdf(allowed, rows, true_rate)


@pytest.mark.parametrize("side", ["max_fnr", "max_fpr"])
@pytest.mark.parametrize("others", [0.0, 0.1, 6.0])
def test_how_often_any_rate_is_broken_follows_the_closed_form(side, others):
    """A rate is broken if every subgroup's order statistic is beyond the lowest true quantile.

    With one hard subgroup that spends the whole risk, so none was wasted on the others.
    """
    rng, trials, rows, rate, risk = np.random.default_rng(0), 300, 200, 0.2, 0.4
    label, sign = (1, 1) if side == "max_fnr" else (0, -1)
    means = {"a": 0.0, "b": others, "c": others}
    sizes = {(k, label): (rows, sign * mean) for k, mean in means.items()}
    # The other class is dense near the order statistic, and keeps the threshold close to it.
    sizes["a", 1 - label] = (2000, -sign * 0.8)
    model = sm.CertifiedClassifier(FirstColumn(), confidence=1 - risk, **{side: rate})
    quantile, broken = stats.norm.ppf(rate), 0
    for _ in range(trials):
        X, y, site = cells(sizes, rng)
        broken += sign * model.fit(X, y, subgroups=site).threshold_ > quantile
    true_rates = stats.norm.cdf(quantile - np.array(list(means.values())))
    exact = np.prod(chance_of_passing(rows, rate, risk, true_rates))
    low, high = stats.binom.interval(0.99, trials, exact)
    assert exact <= risk
    assert low <= broken <= high


def test_the_bounds_of_both_classes_hold_together():
    means = {(k, label): 3.0 * label for k in "abc" for label in (0, 1)}
    rng, trials, broken, certified = np.random.default_rng(0), 200, 0, 0
    rates = {"max_fnr": {"a": 0.2, "b": 0.3, "c": 0.2}, "max_fpr": 0.25}
    model = sm.CertifiedClassifier(FirstColumn(), **rates, confidence=0.8)
    for _ in range(trials):
        X, y, site = cells({key: (50, mean) for key, mean in means.items()}, rng)
        with suppress(sm.InfeasibleError):
            broken += is_broken(model.fit(X, y, subgroups=site), means)
            certified += 1
    assert certified > 0.8 * trials
    assert broken <= stats.binom.ppf(0.99, trials, 0.2)


@pytest.mark.parametrize("scorer", [FirstColumn(), Unfitted()])
def test_the_bounds_hold_for_a_new_subject_who_is_in_several_subgroups(scorer):
    rng, trials, broken = np.random.default_rng(0), 100, 0
    means = {("left", 1): 1.0, ("right", 1): 2.0}
    for seed in range(trials):
        effect = rng.normal(size=160)
        subjects = np.repeat(np.arange(160), np.where(effect > 0, 24, 4))
        y, right = np.arange(len(subjects)) % 2, np.arange(len(subjects)) // 2 % 2
        X = (0.96 * effect[subjects] + rng.normal(0, 0.28, len(y)) + y * (1 + right))[:, None]
        model = sm.CertifiedClassifier(scorer, max_fnr=0.2, confidence=0.8, random_state=seed)
        broken += is_broken(model.fit(X, y, subjects, np.where(right, "right", "left")), means)
    assert 0 < broken <= stats.binom.ppf(0.99, trials, 0.2)


SITES = {
    ("a", 1): (200, 4),
    ("b", 1): (80, 4),
    ("c", 1): (30, 4),
    ("a", 0): (90, 0),
    ("d", 0): (9, 0),
}


def test_each_subgroup_gives_a_size_that_wastes_no_rows():
    """At 10% and 95%, 29 rows allow no miss, 46 one and 129 seven."""
    X, y, site = cells(SITES)
    model = sm.CertifiedClassifier(max_fnr=0.1, random_state=0).fit(X, y, subgroups=site)
    found = model.certificate_
    assert {each.subgroup: each.rows for each in found.subgroups} == {"a": 129, "b": 46, "c": 29}
    assert found.fnr_bounds["c"] == pytest.approx(1 - 0.05 ** (1 / 29))
    assert (found.fnr_bound, found.fpr_bounds) == (max(found.fnr_bounds.values()), {})
    assert "In 'c': false negatives at most 9.82% (0 of 29)." in str(found)


def test_batches_are_held_out_by_subgroup_too():
    X, y, site = cells(SITES)
    rows = Batches.of(X, y == 1, np.array([1, 0]), None, None, as_groups(site, len(y)))
    _, held = Calibration.checked(0.1, None, 0.95, "auto").batch_splits(rows)[0]
    assert np.bincount(held.subgroups.codes[held.positive]).tolist() == [129, 46, 29]


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: pd.DataFrame(X, columns=["x"])])
def test_frames_and_sparse_rows_give_the_same_certificate(form):
    X, y, site = cells(SITES)
    model = sm.CertifiedClassifier(max_fnr=0.1, random_state=0)
    expected = model.fit(X, y, subgroups=site).certificate_
    shuffled_index = pd.Series(site, index=np.arange(len(y))[::-1], dtype="category")
    assert model.fit(form(X), y, subgroups=shuffled_index).certificate_ == expected


@pytest.mark.parametrize("scorer", [None, FirstColumn()])
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_fnr": 0.05}, "subgroup 'c' .* needs 59 held-out positive rows, but there are 30"),
        ({"max_fpr": 0.1}, "subgroup 'd' .* needs 29 held-out negative rows, but there are 9"),
        ({"max_fnr": {"a": 0.1, "b": 0.1}}, "no rate for the subgroup 'c'"),
        ({"max_fpr": {"a": 0.5, "d": 0.5, "e": 0.5}}, "has a rate for 'e'"),
        ({"max_fnr": {}}, "empty mapping"),
        ({"max_fnr": {"a": 5}}, r"max_fnr\['a'\] must lie"),
    ],
)
def test_refusals(scorer, settings, cause):
    X, y, site = cells(SITES)
    with pytest.raises(sm.InputError, match=cause):
        sm.CertifiedClassifier(scorer, **settings).fit(X, y, subgroups=site)


def test_a_mapping_needs_subgroups():
    with pytest.raises(sm.InputError, match="no subgroups"):
        sm.CertifiedClassifier(max_fnr=pd.Series({"a": 0.1})).fit(*cells(SITES)[:2])


def test_a_conflict_names_the_subgroups_and_rates_that_work():
    sizes = {("a", 1): (99, 2), ("b", 1): (99, 7), ("a", 0): (99, -3), ("b", 0): (99, 1)}
    X, y, site = cells(sizes)
    model = sm.CertifiedClassifier(FirstColumn(), max_fnr=0.1, max_fpr=0.1)
    with pytest.raises(
        sm.InfeasibleError, match=r"lower for .* 'a', and higher for .* 'b'"
    ) as error:
        model.fit(X, y, subgroups=site)
    fpr, fnr = map(float, re.findall(r"is ([\d.]+) in", str(error.value)))
    for rates in ((0.1, {"a": 0.1, "b": fpr}), ({"a": fnr, "b": 0.1}, 0.1)):
        model.set_params(max_fnr=rates[0], max_fpr=rates[1]).fit(X, y, subgroups=site)
    with pytest.raises(sm.InfeasibleError):
        model.set_params(max_fnr=fnr - 0.02).fit(X, y, subgroups=site)


@pytest.mark.parametrize("scorer", [None, make_pipeline(StandardScaler(), sm.MarginClassifier())])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_the_scorer_serves_a_small_subgroup(scorer, pos_label):
    """Only the second column shows the small site's positives. The plain fit favours the first."""
    rng = np.random.default_rng(0)
    small, sick = rng.random(6000) < 0.08, rng.random(6000) < 0.5
    X = rng.normal(size=(6000, 2)) + sick[:, None] * np.where(small[:, None], [0, 3], [4, 1.5])
    model = sm.CertifiedClassifier(scorer, max_fnr=0.1, pos_label=pos_label, random_state=0)
    model.fit(X, np.where(sick, pos_label, 1 - pos_label), subgroups=small)
    assert model.certificate_.fpr_bound < 0.35


def test_subgroups_that_no_plane_separates_get_the_plain_scorer():
    X, y, site = cells({("a", 1): (200, 3), ("b", 1): (99, -2), ("a", 0): (200, 0)})
    model = sm.CertifiedClassifier(max_fnr=0.1, random_state=0).fit(X, y, subgroups=site)
    assert not hasattr(model.estimator_, "binding_")
    assert np.mean(model.predict(X[site == "b"])) > 0.9


@pytest.mark.parametrize("routing", [False, True])
def test_a_scorer_with_its_own_rates_by_subgroup_gets_those_that_are_left_to_train(routing):
    X, y, site = cells(SITES | {("c", 1): (29, 4)})
    scorer = make_pipeline(StandardScaler(), sm.MarginClassifier({"a": 0.3, "b": 0.4, "c": 0.3}))
    with config_context(enable_metadata_routing=routing):
        model = sm.CertifiedClassifier(scorer, max_fnr=0.1, random_state=0)
        assert model.fit(X, y, subgroups=site).estimator_[-1].max_fnr_ == {"a": 0.3, "b": 0.4}

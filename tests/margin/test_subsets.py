"""The search for the best columns, against trying every subset, and its check."""

import math
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import socp_margin as sm
from socp_margin.geometry.subsets import search
from socp_margin.geometry.subsets.proof import Branch, Leaves, Prune
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.solve.subsets import forward_reach
from socp_margin_backends.geometric.native import NativeBackend

KINDS = ["plain", "units", "duplicates", "constants", "wide", "flat", "categories", "extreme"]


def drawn(kind, seed):
    """Rows with correlated features, their labels, and the column of each feature."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    rows, n = (6 if kind == "wide" else 80), 7
    y = np.arange(rows) % 2
    X = rng.normal(size=(rows, n)) @ (np.eye(n) + 0.5 * rng.normal(size=(n, n)))
    X += y[:, None] * (1.5 * rng.normal(size=n) + 0.3 * X)
    owners = np.arange(n)
    if kind == "units":
        X *= 10.0 ** rng.uniform(-4, 4, n)
    elif kind == "duplicates":
        X[:, 4:] = X[:, 0, None] * [1, -1, 0] + X[:, 1, None] * [0, 0, 1]
    elif kind == "constants":
        X[:, :3] = [0.0, 0.1, 1e6]
    elif kind == "flat":
        X[y == 0, :3] = 0.0
    elif kind == "categories":
        codes = [np.digitize(X[:, 0], [-1, 0, 1]), np.digitize(X[:, 1], [0])]
        X = np.c_[np.eye(4)[codes[0]], X[:, 2:], np.eye(2)[codes[1]]]
        order = rng.permutation(X.shape[1])
        X, owners = X[:, order], np.array([0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 6])[order]
    elif kind == "extreme":
        X *= 10.0 ** rng.choice([-100, 100])
    return X, y, owners, rng


def limited(problem, **changes):
    problem.conditions = replace(problem.conditions, **changes)
    return problem


def exhaustive(problem, owners, k):
    """The widest margin of any k columns, each solved from its own moments. 0 if there is none."""
    widest = 0.0
    for chosen in combinations(range(owners.max() + 1), k):
        part = problem.with_rates(problem.max_fnr, problem.max_fpr)
        features, signs = np.flatnonzero(np.isin(owners, chosen)), problem.conditions.signs
        part.classes = problem.classes.restricted(features)
        signs = None if signs is None else signs[features]
        part.conditions = replace(problem.conditions.without_limit, signs=signs)
        solution = sm.solve(part)
        assert solution.status in ("optimal", "infeasible")
        widest = max(widest, solution.distance_bounds[0])
    return widest


@pytest.mark.parametrize(("seed", "signed"), [(0, False), (1, False), (2, False), (3, True)])
@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_what_trying_every_subset_finds(kind, seed, signed):
    X, y, owners, rng = drawn(kind, seed)
    k, rates = int(rng.integers(1, 6)), rng.uniform(0.1, 0.8, 2)
    options = {"shrinkage": rng.choice([None, None, 0.1]), "mean_radius": rng.choice([0, 0.1])}
    options["signs"] = signed * rng.integers(-1, 2, len(owners))
    problem = sm.MarginProblem.from_data(X, y, *rates, max_features=k, **options)
    solution = sm.solve(limited(problem, feature_columns=owners))

    widest = exhaustive(problem, owners, k)
    assert solution.backend == "native"
    assert solution.status == ("optimal" if widest else "infeasible")
    if widest:
        assert solution.distance == pytest.approx(widest, rel=1e-8)
        assert len(set(owners[solution.w != 0])) <= k
        assert (options["signs"] * solution.w >= 0).all()
        assert solution.violation < 1e-8


@pytest.mark.parametrize("kind", ["plain", "categories"])
def test_working_sets_and_exchanges_change_no_answer(kind, monkeypatch):
    monkeypatch.setattr(search, "_WORKING", 1)
    monkeypatch.setattr(search, "_NODES_BEFORE_EXCHANGES", 1)
    X, y, owners, _ = drawn(kind, 0)
    problem = sm.MarginProblem.from_data(X, y, 0.85, 0.85, max_features=2)
    solution = sm.solve(limited(problem, feature_columns=owners))
    assert solution.status == "optimal"
    assert solution.distance == pytest.approx(exhaustive(problem, owners, 2), rel=1e-8)


def cancer(k, rate=0.35):
    X, y = load_breast_cancer(return_X_y=True)
    return sm.MarginProblem.from_data((X - X.mean(0)) / X.std(0), y, rate, rate, max_features=k)


@pytest.mark.parametrize(("k", "t"), [(3, 5.929171), (5, 4.240632)])
def test_it_finds_the_optima_that_scip_proves(k, t):
    solution = sm.solve(cancer(k))
    assert solution.status == "optimal"
    assert solution.t == pytest.approx(t, abs=1e-6)
    assert np.count_nonzero(solution.w) == k


def test_rates_that_need_more_columns_are_infeasible():
    problem = cancer(2, rate=0.24)
    assert sm.solve(problem).status == "infeasible"
    assert sm.solve(limited(problem, max_features=None)).status == "optimal"


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_iter": 12}, {"time_limit": 0.005}])
def test_a_limit_keeps_the_best_subset_and_true_bounds(limit, monkeypatch):
    # Each look at the clock takes a millisecond, whatever the machine is.
    ticks = iter(range(10**9))
    monkeypatch.setattr("time.perf_counter", lambda: next(ticks) / 1000)
    solution = sm.solve(cancer(5), **limit)
    lower, upper = solution.distance_bounds
    assert solution.status == "limit"
    assert 0 < lower <= 2 / 4.240631
    assert 2 / 4.240632 < upper < 2 * lower
    assert np.count_nonzero(solution.w) == 5
    assert solution.violation < 1e-9


def test_a_budget_of_nodes_gives_the_same_classifier_each_time():
    first, second = sm.solve(cancer(5), max_iter=9), sm.solve(limited(cancer(5), max_nodes=9))
    assert first.iterations == second.iterations == 9
    assert np.array_equal(first.w, second.w)


def test_progress_rises_to_one():
    shares = []
    sm.solve(limited(cancer(3), progress=lambda work: nullcontext(shares.append)))
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1


def test_native_declines_the_l1_norm_by_name():
    X, y, _, _ = drawn("plain", 0)
    problem = sm.MarginProblem.from_data(X, y, 0.5, 0.5, max_features=2, l1_ratio=0.5)
    with pytest.raises(sm.InputError, match="max_features together with l1_ratio"):
        sm.solve(problem, "native")


@pytest.mark.parametrize("kappas", [(None, None), (1.0, None), (None, 1.0)])
@pytest.mark.parametrize("kind", ["plain", "units", "duplicates", "flat"])
def test_forward_selection_reaches_what_it_says_on_any_budget(kind, kappas):
    X, y, _, _ = drawn(kind, 1)
    problem = sm.MarginProblem.from_data(X, y, 0.5, 0.5, max_features=3, mean_radius=0.05)
    reach = forward_reach(problem.classes, problem.conditions, kappas)

    def rates(share):
        return [BOUNDS["chebyshev"].rate(k or share * min(reach.kappa, 1e3)) for k in kappas]

    assert sm.solve(problem.with_rates(*rates(0.99)), max_iter=1).violation < 1e-8
    beyond = sm.MarginProblem.from_data(X[:, reach.features], y, *rates(1.01), mean_radius=0.05)
    assert reach.kappa == math.inf or sm.solve(beyond).status == "infeasible"


def tampered(change):
    """A backend that alters the result of the true search."""

    class Tampered(NativeBackend):
        def solve(self, program, options):
            return change(super().solve(program, options))

    return Tampered()


def with_each(kind, change):
    def alter(raw):
        return replace(raw, proof=[change(s) if isinstance(s, kind) else s for s in raw.proof])

    return alter


WRONG = {
    "no proof": lambda raw: replace(raw, proof=[]),
    "cut short": lambda raw: replace(raw, proof=raw.proof[:-1]),
    "other branches": with_each(Branch, lambda step: Branch((step.column + 1) % 30)),
    "no such column": with_each(Branch, lambda step: Branch(30)),
    "centres": with_each(Prune, lambda step: step._replace(first=0 * step.first)),
    "not a number": with_each(Prune, lambda step: step._replace(first=np.nan * step.first)),
    "wrong size": with_each(Prune, lambda step: step._replace(first=step.first[1:])),
    "a leaf left out": with_each(
        Leaves, lambda s: Leaves(s.columns[1:], s.y[1:], s.weights[:, 1:])
    ),
    "leaves mixed up": with_each(Leaves, lambda step: step._replace(y=step.y[::-1])),
    "a worse direction": lambda raw: replace(raw, values={"w": np.sign(raw.values["w"])}),
    "too many columns": lambda raw: replace(raw, values={"w": raw.values["w"] + 1e-12}),
    "false infeasibility": lambda raw: replace(
        raw, termination=type(raw.termination).INFEASIBLE, values={}
    ),
}


@pytest.mark.parametrize("change", WRONG.values(), ids=WRONG)
def test_a_wrong_answer_or_proof_is_caught(change):
    solution = sm.solve(cancer(3), tampered(change))
    assert solution.status == "inaccurate"
    assert solution.distance_bounds[1] >= 2 / 5.929172


def test_a_direction_that_breaks_a_sign_is_caught():
    free = sm.solve(cancer(3))
    signed = limited(cancer(3), signs=-np.sign(free.w))
    solution = sm.solve(signed, tampered(lambda raw: replace(raw, values={"w": free.w})))
    assert solution.status == "inaccurate"
    assert solution.plane is None


def test_points_outside_the_ellipsoids_prove_nothing():
    problem = cancer(3)
    pair = problem.classes.pair(problem.kappas)
    # This point of the first ellipsoid, were it large enough, is the centre of the second.
    far = np.linalg.solve(pair.first.kappa * pair.first.dense.factor, pair.d)
    proof = [Prune(np.arange(30), far, np.zeros(30))]
    solution = sm.solve(problem, tampered(lambda raw: replace(raw, values={}, proof=proof)))
    assert solution.status == "inaccurate"

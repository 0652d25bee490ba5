"""``max_features`` and integer variables on SCIP, against every subset of a hand-written model."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Linear, RawResult, Termination
from socp_margin.conic.registry import load_backend
from socp_margin.margin.conditions import Conditions
from tests.agreement.richer import by_hand, hospitals
from tests.support import kappa

X, y, SITE = hospitals(features=4)
RATES = 0.3, 0.4
CASES = {
    "plain": (X, {}),
    "raw units": (X * [1e3, 30, 1e-2, 1e2], {}),
    "a copy and a constant": (np.column_stack([X[:, :2], X[:, 0], np.full(len(y), 3.0)]), {}),
    "signs": (X, {"signs": [1, -1, 0, 0]}),
    "all": (X, {"signs": [1, 0, 0, -1], "l1_ratio": 0.3, "mean_radius": 0.1, "subgroups": SITE}),
}


def problem_with(rows=X, rates=RATES, max_features=2, **options):
    return sm.MarginProblem.from_data(rows, y, *rates, max_features=max_features, **options)


def best_of(subsets, rows=X, signs=None, **options):
    """The least objective of the hand-written model on any of these subsets."""
    return min(
        by_hand(rows[:, s], y, *RATES, signs=signs and [signs[i] for i in s], **options)[0]
        for s in map(list, subsets)
    )


def pairs():
    return itertools.combinations(range(4), 2)


@pytest.mark.parametrize("name", CASES)
def test_the_best_of_all_subsets(name):
    rows, options = CASES[name]
    best = pytest.approx(best_of(pairs(), rows, **options), rel=2e-6)
    solution = sm.solve(problem_with(rows + 1e3, **options), "scip")
    assert (solution.status, solution.claim) == ("feasible", "optimal")
    assert (solution.objective, solution.bound) == (best, best)
    assert "not verified" in solution.message
    assert not solution.w[solution.values["chosen"] == 0].any()
    assert solution.values["chosen"].sum() <= 2
    assert solution.violation < 1e-9
    assert (solution.w * options.get("signs", 0) >= 0).all()
    assert solution.duals == {}
    if not options:
        assert sm.solve(solution.problem).objective == best


def test_the_program_has_the_same_optimum():
    answer = sm.solve(problem_with().program)
    assert answer.objective == pytest.approx(best_of(pairs()), rel=2e-6)


@pytest.mark.parametrize("backend", ["native", "scip"])
def test_a_group_of_features_counts_once(backend):
    problem = problem_with(max_features=None)
    conditions = Conditions.checked(
        problem.classes, 0.0, None, 0.0, max_features=1, feature_columns=["a", "b", "c", "a"]
    )
    solution = sm.solve(problem.with_conditions(conditions), backend)
    assert solution.objective == pytest.approx(best_of([(0, 3), (1,), (2,)]), rel=2e-6)


def test_a_block_may_rule_out_the_best_column():
    """The bound on t that forward selection gives would leave this problem no point."""
    rates = 0.5, 0.5
    without_first = Linear("cost", Affine({"chosen": [-1, 0, 0, 0]}))
    solution = sm.solve(problem_with(rates=rates).with_blocks(without_first))
    best = min(by_hand(X[:, s], y, *rates)[0] for s in ([1, 2], [1, 3], [2, 3]))
    assert (solution.w[0], solution.objective) == (0, pytest.approx(best, rel=2e-6))


def test_whole_weights_and_a_whole_threshold():
    rows = X[:, :2] + 10.3
    positive, negative = rows[y == 1], rows[y == 0]

    def has_threshold(w):
        highest = (positive @ w).mean() - kappa(0.3) * (positive @ w).std() - 1
        return np.floor(highest) >= (negative @ w).mean() + kappa(0.4) * (negative @ w).std() + 1

    best = min(np.hypot(*w) for w in itertools.product(range(-3, 4), repeat=2) if has_threshold(w))
    problem = problem_with(rows, max_features=None).with_blocks(integers={"w": True, "b": True})
    solution = sm.solve(problem)
    assert (solution.status, solution.t) == ("feasible", pytest.approx(best))
    assert all(value == round(value) for value in [*solution.w, solution.b])
    assert solution.violation == 0


def needing_both_features():
    """Each feature alone gives κ < 1 to the rates of one half, and both together give κ > 1."""
    classes = (sm.Moments(mean, np.eye(2)) for mean in ([1.8, 1.8], [0.0, 0.0]))
    return sm.MarginProblem(*classes, 0.5, 0.5, max_features=1)


@pytest.mark.parametrize(("backend", "status"), [("native", "infeasible"), ("scip", "unverified")])
def test_too_few_features_for_the_rates(backend, status):
    solution = sm.solve(needing_both_features(), backend)
    assert solution.status == status
    # One feature allows κ = 0.9, which is a rate of 1/1.81 = 0.5525.
    assert "The rates alone can be met. What would work: max_fnr=0.552" in solution.message
    with pytest.raises(sm.InfeasibleError if status == "infeasible" else sm.SolverError):
        solution.predict([[0.0, 0.0]])


def test_a_common_point_proves_a_solvers_claim():
    assert sm.solve(needing_both_features().with_rates(0.1, 0.1), "scip").status == "infeasible"


def test_the_conflict_names_the_limit_only_if_it_takes_part():
    problem = needing_both_features()
    assert sm.conflict(problem, "native") == ["positive", "negative", "max_features"]
    assert sm.conflict(problem.with_rates(0.1, 0.1), "native") == ["positive", "negative"]
    assert sm.conflict(problem.with_rates(0.6, 0.6), "native") == []


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (lambda raw: RawResult(Termination.INFEASIBLE), "unverified"),
        (lambda raw: replace(raw, values={**raw.values, "chosen": np.ones(2)}), "inaccurate"),
    ],
)
def test_a_wrong_solver_gets_no_verified_status(result, status):
    class Wrong(type(load_backend("scip"))):
        def solve(self, program, options):
            raw = super().solve(program, options)
            if raw.values.get("chosen") is not None:
                raw = replace(raw, values={**raw.values, "w": np.ones(2)})
            return result(raw)

    assert sm.solve(needing_both_features().with_rates(0.6, 0.6), Wrong()).status == status


def test_what_has_no_answer_declines_by_name():
    with pytest.raises(sm.InputError, match="max_features"):
        sm.frontier(problem_with())
    with pytest.raises(sm.InputError, match="integer"):
        sm.solve(problem_with(), "clarabel")
    with pytest.raises(sm.InputError, match=r"max_features .* kernel"):
        problem_with(kernel="rbf")


@pytest.mark.parametrize("count", [0, -1, 2.5, True, "3"])
def test_the_limit_is_a_count(count):
    with pytest.raises(sm.InputError, match="max_features must be a whole number"):
        problem_with(max_features=count)


def test_a_limit_that_cannot_bind_leaves_the_plain_problem():
    assert not problem_with(max_features=4).program.integers

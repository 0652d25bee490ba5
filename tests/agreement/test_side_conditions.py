"""Signs, the L1 norm, uncertain means and a user's blocks, alone and together."""

import re

import numpy as np
import pandas as pd
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Cone, Linear
from tests.agreement.richer import by_hand, hospitals
from tests.support import BACKENDS, kappa, line_problem, relative

GENERAL = [name for name in BACKENDS if name not in ("native", "spheres")]
X, y, SITE = hospitals()
SIGNS = [1, 0, -1, 1, 1]
CASES = {
    "signs": {"signs": SIGNS},
    "lasso": {"l1_ratio": 1.0},
    "elastic net": {"l1_ratio": 0.5},
    "radius": {"mean_radius": 0.3},
    "all": {"signs": SIGNS, "l1_ratio": 0.7, "mean_radius": 0.1, "subgroups": SITE},
}
SOLVERS = ["native", *GENERAL]
PAIRINGS = [(n, b) for n in CASES for b in SOLVERS if (n, b) != ("all", "native")]


def problem_with(rows=X, rates=(0.3, 0.4), **options):
    return sm.MarginProblem.from_data(rows, y, *rates, **options)


def assert_keeps_its_rates(solution, rows, options, rates=(0.3, 0.4)):
    scores, parts = solution.decision_function(rows), options.get("subgroups", 0 * y)
    for label, sign, rate in zip((1, 0), (1, -1), rates, strict=True):
        for name in np.unique(parts):
            own = sign * scores[(y == label) & (parts == name)]
            reach = kappa(rate) + options.get("mean_radius", 0)
            assert own.mean() - reach * own.std() >= 1 - 1e-6


@pytest.mark.parametrize(("name", "backend"), PAIRINGS)
def test_the_hand_written_model(name, backend):
    objective, w, b = by_hand(X, y, 0.3, 0.4, **CASES[name])
    solution = sm.solve(problem_with(**CASES[name]), backend)
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(objective, rel=1e-6))
    assert relative([*solution.w, solution.b], [*w, b]) < 1e-3
    assert solution.t == pytest.approx(np.linalg.norm(solution.w))
    assert_keeps_its_rates(solution, X, CASES[name])
    assert (solution.w * CASES[name].get("signs", 0) >= 0).all()
    assert ((solution.w == 0) == (np.abs(w) < 1e-6)).all()


@pytest.mark.parametrize(("name", "backend"), PAIRINGS)
def test_raw_data_far_from_the_origin(name, backend):
    """The answer does not depend on the origin, so the reference may be found near it."""
    raw = X * [1e3, 1, 1e-2, 30, 0.1]
    objective = by_hand(raw, y, 0.3, 0.4, **CASES[name])[0]
    solution = sm.solve(problem_with(raw + 1e6, **CASES[name]), backend)
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(objective, rel=2e-6))
    assert_keeps_its_rates(solution, raw + 1e6, CASES[name])


@pytest.mark.parametrize("backend", SOLVERS)
def test_the_lasso_on_wide_rows_has_clean_zeros(backend):
    rng = np.random.default_rng(1)
    labels = np.arange(30) % 2
    rows = rng.standard_normal((30, 120)) + 3 * np.outer(labels, np.arange(120) < 3)
    objective, w, _ = by_hand(rows, labels, 0.3, 0.3, l1_ratio=1.0)
    solution = sm.solve(sm.MarginProblem.from_data(rows, labels, 0.3, 0.3, l1_ratio=1.0), backend)
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(objective, rel=1e-6))
    assert np.count_nonzero(solution.w) == (np.abs(w) > 1e-6).sum() < 30
    assert max(solution.worst_case_fnr, solution.worst_case_fpr) <= 0.3


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_radius_adds_to_kappa_and_counts_in_the_worst_case(backend):
    """Means 3 and 0, and unit variances: κ + ν = 1.25 leaves a gap of 0.5, and b = 1.5w."""
    problem = line_problem(mean_radius=0.25)
    solution = sm.solve(problem, backend)
    assert solution.t == pytest.approx(4, rel=1e-6)
    assert solution.worst_case_fnr == pytest.approx(1 / (1 + 1.25**2), rel=1e-6)
    assert sm.frontier(problem).minimax_rate == pytest.approx(1 / (1 + 1.25**2))
    assert sm.frontier(problem).best_fpr(0.5) == pytest.approx(1 / (1 + 1.5**2))


@pytest.mark.parametrize("backend", GENERAL)
def test_blocks_in_the_users_units(backend):
    """A cap on b, a tie between two weights, and a variable of the user's own."""
    rows = X + 5
    objective, w, b = by_hand(
        rows, y, 0.4, 0.5, l1_ratio=0.3, more=lambda w, b: [w[0] == w[1], b <= 2, w[4] ** 2 <= 0.09]
    )
    problem = problem_with(rows, (0.4, 0.5), l1_ratio=0.3).with_blocks(
        Linear("tie", Affine({"w": [1, -1, 0, 0, 0]}), equality=True),
        Linear("spare", Affine({"b": 1.0, "room": 1.0}, -3.0), equality=True),
        variables={"room": None},
    )
    problem = problem.with_blocks(
        Linear("floor", Affine({"room": 1.0}, -1.0)),
        Cone("small", Affine({}, 0.3), Affine({"w": [0, 0, 0, 0, 1]})),
    )
    solution = sm.solve(problem, backend)
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(objective, rel=1e-6))
    assert relative([*solution.w, solution.b, solution.values["room"]], [*w, b, 3 - b]) < 1e-3
    assert sm.solve(problem.program, backend).objective == pytest.approx(objective, rel=1e-6)


@pytest.mark.parametrize("backend", SOLVERS)
def test_conditions_that_rule_the_rates_out_come_with_rates_that_work(backend):
    problem = problem_with(signs=[-1, -1, 0, 0, 0])
    assert by_hand(X, y, 0.3, 0.4, signs=[-1, -1, 0, 0, 0])[0] == np.inf
    solution = sm.solve(problem, backend)
    assert solution.status == "infeasible"
    rates = [
        float(r) for r in re.findall(r"=([\d.]+\d)", solution.message.partition("would work")[2])
    ]
    assert sm.solve(problem.with_rates(*rates)).status == "optimal"
    assert sm.solve(problem.with_rates(*np.subtract(rates, 0.003))).status == "infeasible"


def test_signs_that_no_rates_can_meet():
    assert "No rates would work" in sm.solve(line_problem(signs=[-1])).message


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("bound", ["chebyshev", "unimodal", "gaussian"])
def test_sensitivity_is_the_finite_difference(bound, backend):
    problem = problem_with(rates=(0.15, 0.4), bound=bound, mean_radius=0.1)
    found = sm.solve(problem, backend).sensitivity
    for slope, step in zip((found.max_fnr, found.max_fpr), 1e-5 * np.eye(2), strict=True):
        up, down = (
            sm.solve(problem.with_rates(*(np.add((0.15, 0.4), s)))).t for s in (step, -step)
        )
        assert slope == pytest.approx((up - down) / 2e-5, rel=1e-3)


@pytest.mark.parametrize("backend", GENERAL)
def test_sensitivity_under_every_condition(backend):
    rates = {"north": 0.3, "south": 0.3, "west": 0.3}
    found = sm.solve(problem_with(rates=(rates, 0.4), **CASES["all"]), backend).sensitivity.max_fnr
    for site in rates:
        up, down = (
            by_hand(X, y, rates | {site: 0.3 + s}, 0.4, **CASES["all"])[0] for s in (1e-3, -1e-3)
        )
        assert found[site] == pytest.approx((up - down) / 2e-3, rel=2e-3, abs=1e-4)
    assert min(found.values()) < 0 == max(found.values())


def test_the_published_sensitivity(problem):
    assert sm.solve(problem).sensitivity.max_fnr == pytest.approx(-60.9946, abs=1e-4)


def test_signs_by_name():
    frame = pd.DataFrame(X, columns=list("abcde"))
    named = sm.solve(problem_with(frame, signs={"a": 1, "c": -1, "d": 1, "e": 1}))
    assert named.backend == "native"
    np.testing.assert_allclose(named.w, sm.solve(problem_with(signs=SIGNS)).w)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"signs": SIGNS, "kernel": "rbf"}, "with a kernel no column"),
        ({"l1_ratio": 0.5, "kernel": "rbf"}, "with a kernel no column"),
        ({"signs": [1, 2, 0, 0, 0]}, "each of the 5 features"),
        ({"signs": {"age": 1}}, "'age'"),
        ({"l1_ratio": 2}, "from 0 to 1"),
        ({"mean_radius": -1}, "from 0 up"),
    ],
)
def test_conditions_that_make_no_sense(options, cause):
    with pytest.raises(sm.InputError, match=cause):
        problem_with(**options)


def test_what_declines_says_why():
    problem = problem_with(signs=SIGNS)
    divided = problem_with(**CASES["all"])
    for declined, backend in ((divided, "native"), (problem, "spheres")):
        with pytest.raises(sm.InputError, match="general backend"):
            sm.solve(declined, backend)
    assert sm.solve(divided).backend == "clarabel"
    with pytest.raises(sm.InputError, match="only for two ellipsoids"):
        sm.frontier(problem)
    with pytest.raises(sm.InputError, match="'z' is used in extra but is not declared"):
        problem.with_blocks(Linear("extra", Affine({"z": 1.0})))

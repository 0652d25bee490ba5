"""Signs and the L1 norm on `native`, held to CVXPY, to closed forms and to their own evidence."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import socp_margin as sm
from socp_margin.geometry.orthant import systems
from socp_margin_backends.geometric.native import NativeBackend
from tests.agreement.richer import by_hand
from tests.support import relative


def drawn(seed, rows, features):
    """Correlated rows with a repeated and a constant column, and conditions to put on them."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    X = rng.standard_normal((rows, features)) + rng.standard_normal((rows, 1))
    X += np.outer(y, 1.5 * rng.standard_normal(features) * (np.arange(features) < 8))
    X[:, 1], X[:, 2] = X[:, 0], 3.0
    l1_ratio = [0.0, 0.3, 1.0][seed % 3]
    signs = rng.choice([-1, 0, 1], features) if seed % 2 or not l1_ratio else None
    return X, y, {"l1_ratio": l1_ratio, "signs": signs}


def words(rows, features):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 2
    columns = (features * rng.random((rows, 8)) ** 3).astype(int)
    columns[:, 0] = 5 * y + rng.integers(5, size=rows)
    places = np.repeat(np.arange(rows), 8), columns.ravel()
    return sparse.csr_array((np.ones(8 * rows), places), (rows, features)), y


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("shape", "rate"), [((80, 12), 0.5), ((80, 12), 0.05), ((12, 130), 0.2)])
def test_random_problems_match_the_hand_written_model(seed, shape, rate):
    X, y, options = drawn(seed, *shape)
    objective, w, _ = by_hand(X, y, rate, rate, **options)
    solution = sm.solve(sm.MarginProblem.from_data(X, y, rate, rate, **options))
    assert solution.backend == "native"
    assert solution.status == ("infeasible" if objective == np.inf else "optimal")
    if solution.status == "optimal":
        assert solution.objective == pytest.approx(objective, rel=1e-6)
        assert solution.violation < 1e-9
        assert options["signs"] is None or (options["signs"] * solution.w >= 0).all()
        # The reference leaves the weights of the repeated and the constant column undecided.
        assert ((solution.w == 0) == (np.abs(w) < 1e-6))[3:].all()
        assert solution.w[2] == 0


@pytest.mark.parametrize("unit", [1e-40, 1.0, 1e40])
def test_the_closed_form_in_any_unit(unit):
    """Unit balls whose centres differ by (5, 0, −7): the sign leaves only 5 − 2 between them."""
    balls = (sm.Moments(unit * np.array(m), unit**2 * np.eye(3)) for m in ([5, 0, -7], [0, 0, 0]))
    solution = sm.solve(sm.MarginProblem(*balls, 0.5, 0.5, signs=[0, 0, 1], l1_ratio=0.4))
    assert solution.status == "optimal"
    assert list(unit * solution.w) == [pytest.approx(2 / 3), 0, 0]


@pytest.mark.parametrize("seed", range(8))
def test_a_handful_of_rows_in_raw_units_reach_a_fine_tolerance(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((6, 200)) * 10 ** rng.uniform(-3, 4, 200)
    problem = sm.MarginProblem.from_data(X, np.arange(6) % 2, 0.05, 0.05, l1_ratio=1.0)
    solution = sm.solve(problem, tol=1e-8)
    assert solution.status == "optimal"
    assert np.count_nonzero(solution.w) < 6


def test_a_start_that_does_not_separate():
    """Only the difference of two nearly equal columns tells the classes apart."""
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2
    X = 30 * rng.standard_normal((100, 1)) + 0.1 * rng.standard_normal((100, 3))
    X[:, 0] += y
    options = {"signs": [1, -1, 1], "l1_ratio": 0.5}
    solution = sm.solve(sm.MarginProblem.from_data(X, y, 0.2, 0.2, **options))
    assert solution.objective == pytest.approx(by_hand(X, y, 0.2, 0.2, **options)[0], rel=1e-6)


@pytest.mark.parametrize("by_products", [False, True])
@pytest.mark.parametrize("options", [{"l1_ratio": 1.0}, {"signs": [1, -1, 0] * 200}])
def test_sparse_rows_give_the_dense_answer(options, by_products, monkeypatch):
    monkeypatch.setattr(systems, "_LARGEST_WITH_RIDGE", 0 if by_products else 600)
    X, y = words(40, 600)
    found, dense = (
        sm.solve(sm.MarginProblem.from_data(rows, y, 0.6, 0.6, shrinkage=0.2, **options))
        for rows in (X, X.toarray())
    )
    assert found.status == dense.status == "optimal"
    assert relative(found.w, dense.w) < 1e-5


@pytest.mark.parametrize("options", [{"l1_ratio": 0.5}, {"signs": [1, 0] * 10_000}])
def test_sparse_rows_stay_sparse(options):
    X, y = words(2000, 20_000)
    problem = sm.MarginProblem.from_data(X, y, 0.5, 0.5, shrinkage=0.3, **options)
    tracemalloc.start()
    status = sm.solve(problem).status
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert status == "optimal"
    assert peak < 8 * 2000 * 2000


def test_a_limit_keeps_true_bounds():
    X, y, options = drawn(2, 12, 130)
    problem = sm.MarginProblem.from_data(X, y, 0.2, 0.2, **options)
    stopped = sm.solve(problem, max_iter=6)
    lower, upper = stopped.distance_bounds
    assert (stopped.status, stopped.iterations, stopped.duals) == ("limit", 6, {})
    assert lower < 2 / sm.solve(problem).objective < upper


@pytest.mark.parametrize(
    "lie",
    [
        lambda raw: replace(raw, values={"w": raw.values["w"] + 0.05 * raw.values["w"] ** 2}),
        lambda raw: replace(raw, values={"w": np.where(raw.values["w"], raw.values["w"], -1e-30)}),
        lambda raw: replace(raw, duals={name: -a for name, a in raw.duals.items()}),
        lambda raw: replace(
            raw,
            termination=sm.conic.Termination.INFEASIBLE,
            values={},
            duals={name: 10 * a for name, a in raw.duals.items()},
        ),
    ],
    ids=["a worse direction", "a broken sign", "other points", "points outside"],
)
def test_the_check_believes_no_wrong_answer(lie):
    class Liar(NativeBackend):
        def solve(self, program, options):
            return lie(super().solve(program, options))

    X, y, _ = drawn(0, 80, 12)
    problem = sm.MarginProblem.from_data(X, y, 0.8, 0.8, signs=np.ones(12), l1_ratio=0.5)
    assert sm.solve(problem).status == "optimal"
    assert sm.solve(problem, Liar()).status == "inaccurate"


@pytest.mark.parametrize("options", [{"l1_ratio": 0.5}, {"signs": [1, -1, 0] * 4, "l1_ratio": 1}])
def test_multipliers_are_those_of_a_general_solver(options):
    X, y, _ = drawn(1, 80, 12)
    problem = sm.MarginProblem.from_data(X, y, 0.6, 0.7, shrinkage=0.1, **options)
    ours, theirs = sm.solve(problem, "native"), sm.solve(problem, "clarabel")
    assert ours.sensitivity == pytest.approx(theirs.sensitivity, rel=1e-4)
    assert ours.duals.keys() == theirs.duals.keys()
    for name in ("norm", "positive", "negative"):
        assert ours.duals[name] == pytest.approx(theirs.duals[name], abs=1e-3)

"""Users' own CVXPY models: which answers are verified, and what that costs beside CVXPY alone.

The standard programs come from the folder that DATA names. The other models are generated.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

import socp_margin as sm
from benchmarks import standard_programs
from benchmarks.measure import duration, table, timed
from benchmarks.peers import Instance, cvxpy_model, kappa

BACKENDS = ("clarabel", "ecos", "scs", "pyomo")
PEER = "CVXPY and Clarabel, unchecked"
TIME_LIMITS = {"scs": 2.0}
# The known optima are good to about 1e-5, so only an answer further off than this is called false.
FALSE_FROM = 2e-5
# Times are compared on the models for which CVXPY takes at least this many seconds.
SLOW_FROM = 0.1
SOLVES = 200

Build = Callable[[], cp.Problem]


class Outcome(NamedTuple):
    """An answer to a standard program, and the answer that is known."""

    name: str
    status: str
    value: float
    known: float | str

    @property
    def is_claim(self) -> bool:
        return self.status in ("optimal", "infeasible", "unbounded")

    @property
    def error(self) -> float:
        """The relative error, which is absolute below 1, and infinite for a wrong status."""
        if isinstance(self.known, str):
            return 0.0 if self.status == self.known else np.inf
        if self.status != "optimal":
            return np.inf
        return abs(self.value - self.known) / max(1.0, abs(self.known))


def outcome(path: Path, known: float | str, backend: str) -> Outcome:
    model = standard_programs.model(path)
    if backend == PEER:
        try:
            model.solve("CLARABEL")
        except cp.SolverError:
            return Outcome(path.stem, "failed", np.nan, known)
        return Outcome(path.stem, model.status, model.value, known)
    try:
        answer = sm.solve(model, backend, time_limit=TIME_LIMITS.get(backend))
    except sm.InputError:
        return Outcome(path.stem, "refused", np.nan, known)
    return Outcome(path.stem, str(answer.status), answer.objective, known)


def answers(collection: str) -> None:
    optima = standard_programs.optima(collection)
    if not optima:
        print(f"\nDATA has no {collection} programs with an optima.json, so they are left out.")
        return
    rows = []
    for backend in (*BACKENDS, PEER):
        found = [outcome(path, known, backend) for path, known in optima.items()]
        right = [each.error for each in found if each.is_claim and each.error <= FALSE_FROM]
        false = [each for each in found if each.is_claim and not each.error <= FALSE_FROM]
        open_ = [each for each in found if not each.is_claim]
        rows.append(
            [backend, len(right), f"{max(right, default=0):.0e}", named(false), named(open_)]
        )
    header = ["Backend", "Right", "Off by, at most", "False", "No claim"]
    table(f"The {len(optima)} {collection} programs, as models", header, rows)


def named(outcomes: list[Outcome]) -> str:
    """Their number, and what each one was if they are few."""
    if not 0 < len(outcomes) <= 3:
        return str(len(outcomes))
    return f"{len(outcomes)}: " + ", ".join(f"{each.name} ({each.status})" for each in outcomes)


def lasso(rows: int, columns: int, penalty: Any = 20.0) -> cp.Problem:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    y = X[:, :10].sum(axis=1) + rng.standard_normal(rows)
    w = cp.Variable(columns)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) + penalty * cp.norm1(w)))


def portfolio(assets: int, risk: Any = 0.05) -> cp.Problem:
    """The best return, without short sales, at a limit on the risk under a model of 20 factors."""
    rng = np.random.default_rng(0)
    loadings, own = rng.normal(0, 0.05, (20, assets)), rng.uniform(0.05, 0.15, assets)
    x = cp.Variable(assets, nonneg=True)
    deviation = cp.norm(cp.hstack([loadings @ x, cp.multiply(own, x)]))
    gain = rng.uniform(0, 0.1, assets) @ x
    return cp.Problem(cp.Maximize(gain), [cp.sum(x) == 1, deviation <= risk])


def denoising(side: int) -> cp.Problem:
    """Total variation on a square picture: a matrix variable, with a cone for each pixel."""
    picture = np.tri(side) + np.random.default_rng(0).normal(0, 0.2, (side, side))
    U = cp.Variable((side, side))
    return cp.Problem(cp.Minimize(cp.sum_squares(U - picture) + 0.3 * cp.tv(U)))


def inventory(periods: int) -> cp.Problem:
    """A linear program written in a loop, with three small constraints for each period."""
    rng = np.random.default_rng(0)
    demand, price = rng.uniform(0, 2, periods), rng.uniform(1, 2, periods)
    bought, stock = cp.Variable(periods, nonneg=True), cp.Variable(periods + 1, nonneg=True)
    constraints = [stock[0] == 0]
    for k in range(periods):
        balance = stock[k + 1] == stock[k] + bought[k] - demand[k]
        constraints += [balance, bought[k] <= 3, stock[k + 1] <= 5]
    return cp.Problem(cp.Minimize(price @ bought + 0.1 * cp.sum(stock)), constraints)


def margin(features: int, k: Any = None) -> cp.Problem:
    instance = Instance.planted(features, 1e2)
    return cvxpy_model(instance, instance.kappas if k is None else [k, k])


def single_solves() -> None:
    builds: dict[str, Build] = {
        "lasso, 600 × 200": partial(lasso, 600, 200),
        "portfolio, 3,000 assets": partial(portfolio, 3_000),
        "denoising, 50 × 50": partial(denoising, 50),
        "inventory, 600 constraints": partial(inventory, 200),
        "margin, 250 features": partial(margin, 250),
    }
    for collection in ("quadratic", "linear"):
        for path in standard_programs.optima(collection):
            builds[path.stem] = partial(standard_programs.model, path)
    rows = []
    for name, build in builds.items():
        # Each call gets a new model, because both sides keep what they compile.
        time = partial(timed, setup=lambda build=build: (build(),), budget=0)
        with suppress(cp.SolverError, sm.InputError):  # The tables of answers name these.
            theirs, _ = time(lambda model: model.solve("CLARABEL"))
            if theirs >= SLOW_FROM:
                ours, answer = time(lambda model: sm.solve(model, "clarabel"))
                rows.append([name, answer.status, *compared(ours, theirs)])
    header = ["Model", "Status", "sm.solve", "CVXPY", "Ratio"]
    table(f"One solve of a new model, where CVXPY takes {SLOW_FROM:g} s or more", header, rows)


def repeated_solves() -> None:
    kappas = [kappa(rate) for rate in np.linspace(0.3, 0.6, SOLVES)]
    cases = {
        "margin, 30 features": (partial(margin, 30), kappas),
        "portfolio, 100 assets": (partial(portfolio, 100), np.linspace(0.04, 0.1, SOLVES)),
        "lasso, 100 × 30": (partial(lasso, 100, 30), np.geomspace(1, 100, SOLVES)),
    }
    rows = []
    for name, (build, values) in cases.items():
        ours, checked = timed(partial(path_of, build, values, by_us), budget=0)
        theirs, optima = timed(partial(path_of, build, values, by_cvxpy), budget=0)
        verified = np.isfinite(checked)
        difference = np.abs(checked / optima - 1)[verified].max()
        rows.append([name, verified.sum(), f"{difference:.0e}", *compared(ours, theirs)])
    header = ["Model", "Verified", "Differ by, at most", "sm.solve", "CVXPY", "Ratio"]
    table(f"{SOLVES} solves of a model with a parameter", header, rows)


def path_of(build: Callable[..., cp.Problem], values: Any, solve: Callable[..., float]) -> Any:
    """The optimum at each value of the parameter, from a new model."""
    parameter = cp.Parameter(nonneg=True)
    model = build(parameter)
    optima = []
    for value in values:
        parameter.value = value
        optima.append(solve(model))
    return np.array(optima)


def by_us(model: cp.Problem) -> float:
    """The optimum, or NaN if it is not verified."""
    answer = sm.solve(model, "clarabel")
    return answer.objective if answer.status == "optimal" else np.nan


def by_cvxpy(model: cp.Problem) -> float:
    return float(model.solve("CLARABEL", enforce_dpp=True))


def compared(ours: float, theirs: float) -> list[str]:
    return [duration(ours), duration(theirs), f"{ours / theirs:.1f}×"]


def main() -> None:
    with warnings.catch_warnings():
        # Both sides warn of each inaccurate answer, which the tables count.
        warnings.simplefilter("ignore", sm.MarginWarning)
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        answers("quadratic")
        answers("linear")
        single_solves()
        repeated_solves()

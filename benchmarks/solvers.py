"""A first ``solve`` beside the same model written by hand. Each side builds its own model.

For other numbers of features, name them: ``python -m benchmarks.solvers 100 150``.
"""

import sys
from collections.abc import Iterable
from functools import partial
from itertools import product

import socp_margin as sm
from benchmarks.measure import duration, in_turn, machine, table, timed
from benchmarks.peers import Instance, by_clarabel, by_cvxpy, by_scs, cone_data

SIZES = (30, 100, 200, 1000)
CONDITIONS = (1e2, 1e6)


def main() -> None:
    against_general_solvers(SIZES)
    cost_of_checking()


def from_factors(instance: Instance, backend: str = "native") -> float:
    return _solved(instance, map(sm.Moments.from_factor, instance.means, instance.factors), backend)


def from_covariances(instance: Instance) -> float:
    return _solved(instance, map(sm.Moments, instance.means, instance.covariances), "native")


def _solved(instance: Instance, sides: Iterable[sm.Moments], backend: str) -> float:
    solution = sm.solve(sm.MarginProblem(*sides, *instance.rates), backend)
    assert solution.status == "optimal"
    return solution.t


def cell(instance: Instance, seconds: float, t: float) -> str:
    return f"{duration(seconds)} ({abs(t / instance.t - 1):.0e})"


def against_general_solvers(sizes: Iterable[int]) -> None:
    solvers = [name for name in ("clarabel", "ecos", "scs") if name in sm.available_backends()]
    rows, leads = [], []
    for n, condition in product(sizes, CONDITIONS):
        instance = Instance.planted(n, condition)
        rounds = 5 if n < 1000 else 1
        ours = partial(from_factors, instance)
        modelled = [partial(by_cvxpy, instance, name.upper()) for name in solvers]
        results = in_turn([ours, *modelled], rounds)
        start = [n, f"{condition:.0e}"]
        rows.append([*start, *(cell(instance, *each) for each in results), speed_up(results)])
        fastest = solvers[results.index(min(results[1:])) - 1].upper()
        leads.append([*start, *other_speed_ups(instance, fastest, rounds)])
    start = ["features", "condition"]
    table("Beside hand-written CVXPY", [*start, "native", *solvers, "speed-up"], rows)
    others = ["CVXPY, from covariances", "solver called directly", "on ready matrices"]
    table("The speed-up over other peers", [*start, *others], leads)


def other_speed_ups(instance: Instance, fastest: str, rounds: int) -> list[str]:
    """With both sides factorising; and beside Clarabel and SCS with no modelling language."""
    ours, ready = partial(from_factors, instance), cone_data(instance)
    direct = (by_clarabel, by_scs)
    contests = [
        [partial(from_covariances, instance), lambda: by_cvxpy(instance.factorised(), fastest)],
        [ours, *(lambda solve=solve: solve(*cone_data(instance)) for solve in direct)],
        [ours, *(partial(solve, *ready) for solve in direct)],
    ]
    return [speed_up(in_turn(calls, rounds)) for calls in contests]


def speed_up(results: list[tuple[float, float]]) -> str:
    """Of the first, over the fastest of the others."""
    return f"{min(results[1:])[0] / results[0][0]:.1f}×"


def cost_of_checking() -> None:
    rows = []
    for condition in CONDITIONS:
        instance = Instance.planted(200, condition)
        checked = timed(partial(from_factors, instance, "clarabel"), budget=2)
        by_hand = timed(partial(by_cvxpy, instance, "CLARABEL"), budget=2)
        cells = [cell(instance, *result) for result in (checked, by_hand)]
        rows.append([f"{condition:.0e}", *cells, f"{checked[0] / by_hand[0]:.2f}×"])
    table("The clarabel backend at 200 features", ["condition", "ours", "by hand", "ratio"], rows)


if __name__ == "__main__":
    print(machine())
    against_general_solvers([int(size) for size in sys.argv[1:]] or SIZES)

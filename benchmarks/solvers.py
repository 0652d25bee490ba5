"""A first ``solve`` beside the same model written by hand. Each side builds its own model.

For other numbers of features, name them: ``python -m benchmarks.solvers 100 150``.
"""

import sys
from collections.abc import Iterable
from functools import partial

import socp_margin as sm
from benchmarks.measure import duration, in_turn, machine, table, timed
from benchmarks.peers import Instance, by_clarabel, by_cvxpy, by_scs, cone_data

SIZES = (30, 100, 200, 1000)
CONDITIONS = (1e2, 1e4, 1e6)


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
    cold, direct, whole = [], [], []
    for n in sizes:
        for condition in CONDITIONS:
            instance = Instance.planted(n, condition)
            modelled = [partial(by_cvxpy, instance, name.upper()) for name in solvers]
            called = [lambda i=instance, s=s: s(*cone_data(i)) for s in (by_clarabel, by_scs)]
            rounds = 7 if n < 1000 else 1
            native, *peers = in_turn([partial(from_factors, instance), *modelled, *called], rounds)
            best = solvers[peers.index(min(peers[:-2]))].upper()
            factorising = [
                partial(from_covariances, instance),
                lambda i=instance, s=best: by_cvxpy(i.factorised(), s),
            ]
            for out, results in (
                (cold, [native, *peers[:-2]]),
                (direct, [native, *peers[-2:]]),
                (whole, in_turn(factorising, rounds)),
            ):
                cells = [cell(instance, *result) for result in results]
                out.append(
                    [n, f"{condition:.0e}", *cells, f"{min(results[1:])[0] / results[0][0]:.0f}×"]
                )
    start = ["features", "condition", "native"]
    table("From Cholesky factors, beside hand-written CVXPY", [*start, *solvers, "speed-up"], cold)
    table("Beside solvers called directly", [*start, "clarabel", "scs", "speed-up"], direct)
    table("From covariances", [*start, "fastest in CVXPY", "speed-up"], whole)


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

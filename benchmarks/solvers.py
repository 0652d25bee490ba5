"""``solve`` beside the same model written by hand."""

from functools import partial

from scipy.linalg import lapack

import socp_margin as sm
from benchmarks.measure import duration, table, timed
from benchmarks.peers import Instance, by_clarabel, by_cvxpy, by_scs, cone_data

CONDITIONS = (1e2, 1e4, 1e6)


def main() -> None:
    against_general_solvers()
    against_one_cholesky()
    cost_of_checking()


def ours(instance: Instance, backend: str = "native") -> tuple[float, float]:
    seconds, solution = timed(partial(sm.solve, backend=backend), instance.problem, budget=2)
    assert solution.status == "optimal"
    return seconds, solution.t


def cell(instance: Instance, seconds: float, t: float) -> str:
    return f"{duration(seconds)} ({abs(t / instance.t - 1):.0e})"


def against_general_solvers() -> None:
    solvers = [name for name in ("clarabel", "ecos", "scs") if name in sm.available_backends()]
    rows, direct_rows = [], []
    for n in (30, 200, 1000):
        for condition in CONDITIONS:
            instance = Instance.planted(n, condition)
            native, data = ours(instance), cone_data(instance)
            modelled = [timed(partial(by_cvxpy, instance, name.upper())) for name in solvers]
            direct = [timed(partial(solver, *data)) for solver in (by_clarabel, by_scs)]
            for peers, out in ((modelled, rows), (direct, direct_rows)):
                cells = [cell(instance, *result) for result in (native, *peers)]
                out.append([n, f"{condition:.0e}", *cells, f"{min(peers)[0] / native[0]:.0f}×"])
    start = ["features", "condition", "native"]
    title = "Time (relative error in t) beside"
    table(f"{title} hand-written CVXPY", [*start, *solvers, "speed-up"], rows)
    table(f"{title} solvers called directly", [*start, "clarabel", "scs", "speed-up"], direct_rows)


def against_one_cholesky() -> None:
    rows = []
    for condition in CONDITIONS:
        instance = Instance.planted(2000, condition)
        native = ours(instance)
        building = timed(instance.problem)[0]
        cholesky = timed(partial(lapack.dpotrf, instance.covariances[0].T, lower=1))[0]
        ratio = f"{native[0] / cholesky:.1f}×"
        rows.append(
            [
                f"{condition:.0e}",
                cell(instance, *native),
                duration(cholesky),
                ratio,
                duration(building),
            ]
        )
    header = ["condition", "native", "one Cholesky", "ratio", "building both Moments"]
    table("2,000 features", header, rows)


def cost_of_checking() -> None:
    rows = []
    for condition in CONDITIONS:
        instance = Instance.planted(200, condition)
        checked = ours(instance, "clarabel")
        by_hand = timed(partial(by_cvxpy, instance, "CLARABEL"), budget=2)
        cells = [cell(instance, *result) for result in (checked, by_hand)]
        rows.append([f"{condition:.0e}", *cells, f"{checked[0] / by_hand[0]:.2f}×"])
    table("The clarabel backend at 200 features", ["condition", "ours", "by hand", "ratio"], rows)

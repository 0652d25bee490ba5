"""The integer programs in the folder that DATA names, on SCIP through CVXPY and through Pyomo."""

import json
import math

import socp_margin as sm
from benchmarks.datasets import public_file
from benchmarks.measure import duration, table

TIME_LIMIT = 20.0
# The known optima are given to about this relative accuracy.
ACCURACY = 1e-5
BACKENDS = ["cvxpy:SCIP", "pyomo:scip_direct"]


def outcome(answer: sm.ProgramSolution, known: float | str | None) -> str:
    """How the answer stands to the known optimum or "infeasible", if either is known."""
    has_point = answer.status == "feasible"
    if known == "infeasible":
        is_wrong = has_point
    elif known is None:
        is_wrong = False
    else:
        best = float(known)
        sense = -1 if answer.program.maximise else 1
        slack = ACCURACY * max(1.0, abs(best))
        excess = sense * (answer.objective - best) if has_point else math.inf
        is_cut_off = answer.bound is not None and sense * (answer.bound - best) > slack
        is_wrong = excess < -slack or is_cut_off or (answer.claim == "optimal" and excess > slack)
    if is_wrong or (answer.status == "unverified" and known not in (None, answer.claim)):
        return "WRONG"
    if answer.status == "unverified" or (has_point and answer.claim == "optimal"):
        return "finished" if known is None else "known answer"
    return "limit" if answer.claim == "limit" else "unsolved"


def _number(value: float | None) -> str:
    return "-" if value is None or not math.isfinite(value) else f"{value:.8g}"


def main() -> None:
    listing = public_file("optima.json")
    if listing is None:
        return
    optima = json.loads(listing.read_text())
    rows = []
    for path in sorted((listing.parent / "integer").glob("*.cbf*")):
        known = optima.get(f"integer/{path.name}")
        for backend in BACKENDS:
            answer = sm.solve(sm.read_program(path), backend, time_limit=TIME_LIMIT)
            figures = _number(answer.objective), _number(answer.bound), duration(answer.seconds)
            verdict = outcome(answer, known)
            rows.append([path.name, backend, verdict, answer.status, answer.claim, *figures])
    header = ["File", "Backend", "Outcome", "Status", "Claim", "Objective", "Bound", "Time"]
    table(f"Integer programs, with a limit of {TIME_LIMIT:g} s", header, rows)

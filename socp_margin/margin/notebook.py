"""The tables that a notebook shows for a solution."""

import numpy as np

from socp_margin._util.numbers import at_most, worst_case
from socp_margin._util.text import Cells, as_html, count_of, some_of
from socp_margin.data.labels import Side
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.outcome import Outcome, worst_cases
from socp_margin.margin.problem import MarginProblem

# A notebook shows this many weights, or as many as max_features allows.
_SHOWN_WEIGHTS = 12


def notebook_tables(outcome: Outcome, summary: list[tuple[str, str]], headline: str) -> str:
    """The summary under its headline, then the rates and the weights, as HTML."""
    first = as_html([*summary, *_particulars(outcome)], headline, header=False)
    tables = [_rates_table(outcome)]
    if outcome.plane:
        tables.append(_weights_table(outcome.problem, outcome.plane))
    return first + "".join(as_html(rows, caption) for caption, rows in tables if rows)


def _particulars(outcome: Outcome) -> list[tuple[str, str]]:
    """What a notebook adds to the summary: the conditions, a solver's claims, and the effort."""
    conditions = outcome.problem.conditions
    rows = []
    if conditions.max_features:
        rows.append(("max_features", str(conditions.max_features)))
    if outcome.plane:
        if conditions.l1_ratio:
            rows.append(("objective", f"{conditions.objective(outcome.plane.w):.9g}"))
        for name in conditions.variables:
            entries = np.ravel((outcome.certificate.values or {}).get(name, []))
            rows.append((name, some_of([f"{entry + 0.0:.6g}" for entry in entries])))
    if outcome.claim is not None:
        rows.append(("solver's claim, not verified", outcome.claim))
    if outcome.bound is not None:
        rows.append(("solver's bound, not verified", f"{outcome.bound:.9g}"))
    return [*rows, ("seconds", f"{outcome.seconds:.3g}")]


def _rates_table(outcome: Outcome) -> tuple[str, Cells]:
    """Each member's rate as it was asked for, and as the classifier holds it."""
    problem = outcome.problem
    errors = {Side.POSITIVE: "false negatives", Side.NEGATIVE: "false positives"}
    rows = [["error", "among", "at most"]]
    for member, rate in zip(problem.classes.members, problem.member_rates, strict=True):
        among = f"class {problem.classes.labels[member.side]}"
        if member.divided:
            among += f", subgroup {member.subgroup}"
        rows.append([errors[member.side], among, at_most(rate)])
    if outcome.plane:
        worst = ["worst case", *map(worst_case, worst_cases(outcome), problem.member_rates)]
        rows = [[*row, cell] for row, cell in zip(rows, worst, strict=True)]
    return f"Rates, by the {problem.bound} bound", rows


def _weights_table(problem: MarginProblem, plane: Plane) -> tuple[str, Cells]:
    """The largest weights and the threshold. With a kernel, no column has a weight."""
    classes, w = problem.classes, plane.w
    if classes.features is not None:
        return "", []
    count = int(np.count_nonzero(w))
    most = max(_SHOWN_WEIGHTS, problem.conditions.max_features or 0)
    shown = np.argsort(-np.abs(w), kind="stable")[: min(count, most)]
    rows = [[classes.columns[j] if classes.columns else f"x[{j}]", f"{w[j]:.6g}"] for j in shown]
    caption = f"Positive when wᵀx > {plane.b:.6g}, on {count:,} of {count_of(len(w), 'feature')}"
    if count > len(shown):
        caption += f". The {len(shown)} largest weights"
    return caption, [["feature", "weight"], *rows]
